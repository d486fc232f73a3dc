import type { Apps } from '../apps/apps.ts';
import type { AppCaller } from '../apps/caller.ts';
import type { Asks } from '../asks/asks.ts';
import type { Notices } from '../asks/notices.ts';
import type { Secrets } from '../connections/secrets.ts';
import { isoTime } from '../core/clock.ts';
import { Fault, isFault } from '../core/fault.ts';
import { digest } from '../core/ids.ts';
import { type JsonObject, parseJson, stringifyJson } from '../core/json.ts';
import type { Engine } from '../engine/engine.ts';
import { workflowRun } from '../engine/programs.ts';
import type { Identity } from '../identity/identity.ts';
import type { Resolver } from '../parameters/resolver.ts';
import type { Base } from '../store/open.ts';
import type { Runs } from '../store/runs/runs.ts';
import type { UrlKind, WatchRow } from '../store/schema/triggers.ts';
import type { Change } from '../store/store.ts';
import type { Finding } from '../workflows/source.ts';
import type { TriggerOf } from '../workflows/trigger.ts';
import type { Version, Workflows } from '../workflows/workflows.ts';
import { AppEvents, everyOf } from './app-events.ts';
import { Deliveries } from './deliveries.ts';
import { Failures } from './failures.ts';
import { Polls } from './polls.ts';
import type { HookReply, HookRequest } from './request.ts';
import { Schedules, scheduleOf } from './schedules.ts';
import { Subscriptions } from './subscriptions.ts';
import { noSuchUrl, TriggerUrls } from './urls.ts';
import { approverWarnings, reachWarnings, recipientWarnings, silenceWarnings } from './warnings.ts';
import { type Wanted, Watches } from './watches.ts';
import { Webhooks } from './webhooks.ts';

interface Parts {
  secrets: Secrets;
  identity: Identity;
  apps: Apps;
  appCaller: AppCaller;
  resolver: Resolver;
  runs: Runs;
  asks: Asks;
  notices: Notices;
  workflows: Workflows;
  engine: Engine;
}

/** Everything that starts a run without a caller of `run_workflow`. */
export class Triggers {
  readonly deliveries: Deliveries;
  readonly #base: Base;
  readonly #parts: Parts;
  readonly #urls: TriggerUrls;
  readonly #watches: Watches;
  readonly #appEvents: AppEvents;
  readonly #webhooks: Webhooks;
  readonly #schedules: Schedules;
  readonly #polls: Polls;
  readonly #subscriptions: Subscriptions;

  constructor(base: Base, parts: Parts) {
    this.#base = base;
    this.#parts = parts;
    this.deliveries = new Deliveries(base);
    this.#urls = new TriggerUrls(base, parts);
    const failures = new Failures(base, parts);
    this.#watches = new Watches(base, { ...parts, failures });
    const shared = { ...parts, deliveries: this.deliveries, urls: this.#urls, watches: this.#watches };
    const appEvents = new AppEvents(base, { ...shared, failures });
    this.#appEvents = appEvents;
    this.#webhooks = new Webhooks(base, shared);
    this.#schedules = new Schedules(base, shared);
    this.#polls = new Polls(base, { ...shared, appEvents });
    this.#subscriptions = new Subscriptions(base, { ...shared, appEvents });
  }

  /** Takes a request to a `/hooks/` address. One that is refused is noted in its workflow's delivery log. */
  async receive(request: HookRequest): Promise<HookReply> {
    const version = await this.#urls.versionAt(request.secret);
    const { trigger } = version.definition;
    if (trigger.type === 'form') throw noSuchUrl();
    try {
      if (trigger.type === 'webhook') return await this.#webhooks.receive(version, trigger, request);
      return await this.#subscriptions.receive(version, request);
    } catch (error) {
      const reason = isFault(error) ? (error.cause ?? error) : undefined;
      // A server that is busy or stopping is not given one more thing to write for each request.
      if (isFault(reason) && (reason !== error || ![429, 503].includes(reason.status)))
        await this.deliveries.note(version, { outcome: 'refused', reason });
      throw error;
    }
  }

  async formAt(secret: string): Promise<{ version: Version; form: TriggerOf<'form'> }> {
    const version = await this.#urls.versionAt(secret);
    const form = version.definition.trigger;
    if (form.type === 'form') return { version, form };
    throw noSuchUrl();
  }

  /** `page` names one showing of the form. Sent again with the same answers, it starts no second run. */
  async submitForm(version: Version, page: string | undefined, input: JsonObject): Promise<void> {
    const idempotency_key = page ? `form:${digest(stringifyJson([page, input]))}` : undefined;
    await this.#parts.engine.start({ ...workflowRun(version, 'form', { input }), idempotency_key });
  }

  /** What to commit together with making `version` the workflow's live one. Null unpublishes, and `deleted` deletes. */
  async changesFor(space: string, key: string, version: Version | null | 'deleted'): Promise<Change[]> {
    if (version === 'deleted')
      return [
        ...(await this.changesFor(space, key, null)),
        ...this.#urls.delete(space, key),
        this.deliveries.delete(space, key),
      ];
    const wanted = version && (await this.#wantedBy(version));
    const watch = await this.#watches.get(space, key);
    if (wanted && watch?.kind === wanted.kind && watch.watched === wanted.watched)
      return this.#watches.carryOver(watch, version);
    const kind = version?.definition.trigger.type;
    return [
      ...this.#end(watch),
      ...(wanted ? await this.#watches.begin(version, wanted) : []),
      ...(kind === 'webhook' || kind === 'form' ? [this.#urls.ensure({ space, workflow: key, kind })] : []),
    ];
  }

  /** Gives a live version's trigger a new address, and ends the old one. An app's service is subscribed to afresh. */
  async rotateUrl(version: Version): Promise<Change[]> {
    const { space, key: workflow, definition } = version;
    const watch = await this.#watches.get(space, workflow);
    const kind = urlKindOf(version, watch);
    if (!kind)
      throw new Fault(
        'invalid_request',
        `The trigger of "${definition.name}" has no address, so there is none to rotate.`,
      );
    const wanted = await this.#wantedBy(version);
    return wanted
      ? [...this.#end(watch), ...(await this.#watches.begin(version, wanted))]
      : this.#urls.rotate({ space, workflow, kind });
  }

  /** How a live version is set off. `withSecrets` allows a URL that lets its holder start runs. */
  async describe(version: Version, withSecrets: boolean): Promise<JsonObject[]> {
    const { space, key: workflow, definition } = version;
    const watch = await this.#watches.get(space, workflow);
    const kind = withSecrets ? urlKindOf(version, watch) : undefined;
    return [
      {
        type: definition.trigger.type,
        url: kind && (await this.#urls.urlOf({ space, workflow, kind })),
        ...optionsOf(version, watch),
        next_at: watch?.due_at ? isoTime(watch.due_at) : undefined,
        checked_at: watch?.checked_at ? isoTime(watch.checked_at) : undefined,
        failures: watch?.failures || undefined,
        error: watch?.error ? parseJson(watch.error) : undefined,
      },
    ];
  }

  async warnings(version: Version): Promise<Finding[]> {
    const hasUrl = urlKindOf(version, await this.#watches.get(version.space, version.key)) !== undefined;
    const defaultNotify = await this.#parts.asks.defaultNotify.get(version.space);
    return [
      ...reachWarnings(this.#base, version, hasUrl),
      ...silenceWarnings(version, defaultNotify),
      ...(await recipientWarnings(this.#parts, version)),
      ...(await approverWarnings(this.#parts, version, defaultNotify)),
    ];
  }

  /** Whether any workflow waits for something other than a manual start, or a notice waits to be sent. */
  async hasLive(): Promise<boolean> {
    const live = await this.#parts.workflows.allLive();
    return live.some(({ definition }) => definition.trigger.type !== 'manual') || this.#parts.notices.hasPending();
  }

  #end(watch: WatchRow | undefined): Change[] {
    if (!watch) return [];
    return [...this.#watches.end(watch), ...(watch.kind === 'subscription' ? this.#subscriptions.end(watch) : [])];
  }

  async #wantedBy(version: Version): Promise<Wanted | undefined> {
    const { type } = version.definition.trigger;
    if (type === 'schedule') return this.#schedules.wanted(version);
    if (type !== 'app') return undefined;
    const feed = await this.#appEvents.feedOf(version);
    if (feed.trigger.poll) return this.#polls.wanted(version, feed);
    if (!feed.trigger.webhook) {
      throw new Fault(
        'unsupported_trigger',
        `Nothing was published: ${feed.name} can be sampled, but neither polled nor subscribed to. Use a webhook or a schedule.`,
      );
    }
    return this.#subscriptions.wanted(version, feed);
  }
}

function urlKindOf({ definition: { trigger } }: Version, watch?: WatchRow): UrlKind | undefined {
  if (trigger.type === 'webhook' || trigger.type === 'form') return trigger.type;
  return watch?.kind === 'subscription' ? 'app' : undefined;
}

function optionsOf(version: Version, watch: WatchRow | undefined): JsonObject {
  const { trigger } = version.definition;
  switch (trigger.type) {
    case 'webhook':
      return { methods: trigger.methods, signature: trigger.signature?.scheme ?? trigger.signature?.header };
    case 'schedule':
      return scheduleOf(version);
    case 'app':
      return {
        app: trigger.app,
        trigger: trigger.trigger,
        ...(watch?.kind === 'poll'
          ? { every_seconds: everyOf(version) / 1000 }
          : { subscribed: Boolean(watch?.progress) }),
      };
    default:
      return {};
  }
}
