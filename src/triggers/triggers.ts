import type { Apps } from '../apps/apps.ts';
import type { AppCaller } from '../apps/caller.ts';
import type { Asks } from '../asks/asks.ts';
import type { Notices } from '../asks/notices.ts';
import type { Secrets } from '../connections/secrets.ts';
import { isoTime } from '../core/clock.ts';
import type { FaultBody } from '../core/fault.ts';
import { Fault, isFault } from '../core/fault.ts';
import { digest } from '../core/ids.ts';
import { type JsonObject, parseJson, stringifyJson } from '../core/json.ts';
import type { Engine } from '../engine/engine.ts';
import { workflowRun } from '../engine/programs.ts';
import type { Identity } from '../identity/identity.ts';
import type { Resolver } from '../parameters/resolver.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Runs } from '../store/runs/runs.ts';
import type { UrlKind, WatchRow } from '../store/schema/triggers.ts';
import type { Change } from '../store/store.ts';
import type { Finding } from '../workflows/source.ts';
import type { TriggerOf } from '../workflows/trigger.ts';
import type { Version, Workflows } from '../workflows/workflows.ts';
import { AppEvents, pollIntervalMs } from './app-events.ts';
import { Deliveries } from './deliveries.ts';
import { Failures } from './failures.ts';
import { Polls } from './polls.ts';
import type { HookReply, HookRequest } from './request.ts';
import { Schedules, scheduleOf } from './schedules.ts';
import { Subscriptions } from './subscriptions.ts';
import { noSuchUrl, TriggerUrls } from './urls.ts';
import { approverWarnings, reachWarnings, recipientWarnings, silenceWarnings } from './warnings.ts';
import { Watches, type WatchSpec } from './watches.ts';
import { Webhooks } from './webhooks.ts';

interface Dependencies {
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

/** The entry point for everything that starts a run automatically: webhooks, forms, schedules and app triggers. */
export class Triggers {
  readonly deliveries: Deliveries;
  readonly #infra: Infrastructure;
  readonly #deps: Dependencies;
  readonly #urls: TriggerUrls;
  readonly #watches: Watches;
  readonly #appEvents: AppEvents;
  readonly #webhooks: Webhooks;
  readonly #schedules: Schedules;
  readonly #polls: Polls;
  readonly #subscriptions: Subscriptions;

  constructor(infra: Infrastructure, deps: Dependencies) {
    this.#infra = infra;
    this.#deps = deps;
    this.deliveries = new Deliveries(infra);
    this.#urls = new TriggerUrls(infra, deps);
    const failures = new Failures(infra, deps);
    this.#watches = new Watches(infra, { ...deps, failures });
    const shared = { ...deps, deliveries: this.deliveries, urls: this.#urls, watches: this.#watches };
    const appEvents = new AppEvents(infra, { ...shared, failures });
    this.#appEvents = appEvents;
    this.#webhooks = new Webhooks(infra, shared);
    this.#schedules = new Schedules(infra, shared);
    this.#polls = new Polls(infra, { ...shared, appEvents });
    this.#subscriptions = new Subscriptions(infra, { ...shared, appEvents });
  }

  /** Handles a request to a `/hooks/` URL. A refused request is recorded in its workflow's delivery log. */
  async receive(request: HookRequest): Promise<HookReply> {
    const version = await this.#urls.versionAt(request.secret);
    const { trigger } = version.definition;
    if (trigger.type === 'form') throw noSuchUrl();
    try {
      if (trigger.type === 'webhook') return await this.#webhooks.receive(version, trigger, request);
      return await this.#subscriptions.receive(version, request);
    } catch (error) {
      const reason = isFault(error) ? (error.cause ?? error) : undefined;
      // Do not log refusals caused by overload or shutdown, which would add a write for every request.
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

  /**
   * `page` identifies one rendering of the form. Submitting it again with the same answers does not start a second run.
   */
  async submitForm(version: Version, page: string | undefined, input: JsonObject): Promise<void> {
    const idempotency_key = page ? `form:${digest(stringifyJson([page, input]))}` : undefined;
    await this.#deps.engine.start({ ...workflowRun(version, 'form', { input }), idempotency_key });
  }

  /**
   * Returns the trigger changes to commit when `version` becomes the workflow's live one. Pass null to unpublish, or
   * `deleted` to delete.
   */
  async changesFor(space: string, key: string, version: Version | null | 'deleted'): Promise<Change[]> {
    if (version === 'deleted')
      return [
        ...(await this.changesFor(space, key, null)),
        ...this.#urls.delete(space, key),
        this.deliveries.delete(space, key),
      ];
    const spec = version && (await this.#watchSpecOf(version));
    const watch = await this.#watches.get(space, key);
    if (spec && watch?.kind === spec.kind && watch.watched === spec.watched)
      return this.#watches.carryOver(watch, version);
    const kind = version?.definition.trigger.type;
    return [
      ...this.#end(watch),
      ...(spec ? await this.#watches.begin(version, spec) : []),
      ...(kind === 'webhook' || kind === 'form' ? [this.#urls.ensure({ space, workflow: key, kind })] : []),
    ];
  }

  /**
   * Replaces a live version's trigger URL, and revokes the old one. An app trigger subscribes again with the new URL.
   */
  async rotateUrl(version: Version): Promise<Change[]> {
    const { space, key: workflow, definition } = version;
    const watch = await this.#watches.get(space, workflow);
    const kind = urlKindOf(version, watch);
    if (!kind)
      throw new Fault(
        'invalid_request',
        `The trigger of "${definition.name}" has no address, so there is none to rotate.`,
      );
    const spec = await this.#watchSpecOf(version);
    return spec
      ? [...this.#end(watch), ...(await this.#watches.begin(version, spec))]
      : this.#urls.rotate({ space, workflow, kind });
  }

  /**
   * Describes a live version's trigger. The URL lets anyone start runs, so it is included only if `withSecrets` is set.
   */
  async describe(version: Version, withSecrets: boolean) {
    const { space, key: workflow, definition } = version;
    const watch = await this.#watches.getLatest(space, workflow);
    const kind = withSecrets ? urlKindOf(version, watch) : undefined;
    return [
      {
        type: definition.trigger.type,
        url: kind && (await this.#urls.urlOf({ space, workflow, kind })),
        ...optionsOf(version, watch),
        next_at: watch?.due_at ? isoTime(watch.due_at) : undefined,
        checked_at: watch?.checked_at ? isoTime(watch.checked_at) : undefined,
        failures: watch?.failures || undefined,
        error: watch?.error ? parseJson<FaultBody>(watch.error) : undefined,
      },
    ];
  }

  async warnings(version: Version): Promise<Finding[]> {
    const hasUrl = urlKindOf(version, await this.#watches.get(version.space, version.key)) !== undefined;
    const defaultNotify = await this.#deps.asks.defaultNotify.get(version.space);
    return [
      ...reachWarnings(this.#infra, version, hasUrl),
      ...silenceWarnings(version, defaultNotify),
      ...(await recipientWarnings(this.#deps, version)),
      ...(await approverWarnings(this.#deps, version, defaultNotify)),
    ];
  }

  /** Whether any workflow waits for something other than a manual start, or a notice waits to be sent. */
  async hasLive(): Promise<boolean> {
    const live = await this.#deps.workflows.allLive();
    return live.some(({ definition }) => definition.trigger.type !== 'manual') || this.#deps.notices.hasPending();
  }

  #end(watch: WatchRow | undefined): Change[] {
    if (!watch) return [];
    return [...this.#watches.end(watch), ...(watch.kind === 'subscription' ? this.#subscriptions.end(watch) : [])];
  }

  async #watchSpecOf(version: Version): Promise<WatchSpec | undefined> {
    const { type } = version.definition.trigger;
    if (type === 'schedule') return this.#schedules.watchSpec(version);
    if (type !== 'app') return undefined;
    const resolved = await this.#appEvents.resolveTrigger(version);
    if (resolved.trigger.poll) return this.#polls.watchSpec(version, resolved);
    if (!resolved.trigger.webhook) {
      throw new Fault(
        'unsupported_trigger',
        `Nothing was published: ${resolved.name} can be sampled, but neither polled nor subscribed to. Use a webhook or a schedule.`,
      );
    }
    return this.#subscriptions.watchSpec(version, resolved);
  }
}

function urlKindOf({ definition: { trigger } }: Version, watch?: WatchRow): UrlKind | undefined {
  if (trigger.type === 'webhook' || trigger.type === 'form') return trigger.type;
  return watch?.kind === 'subscription' ? 'app' : undefined;
}

function optionsOf(version: Version, watch: WatchRow | undefined) {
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
          ? { every_seconds: pollIntervalMs(version) / 1000 }
          : { subscribed: Boolean(watch?.progress) }),
      };
    default:
      return {};
  }
}
