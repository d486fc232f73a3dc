import type { Apps } from '../apps/apps.ts';
import { Fault, type FaultBody, isFault } from '../core/fault.ts';
import { givesInlineFiles } from '../core/files.ts';
import { digest } from '../core/ids.ts';
import { asText, isObject, type Json, own, quote, valueAt } from '../core/json.ts';
import type { Engine, NewRun, Started } from '../engine/engine.ts';
import type { WorkflowInput } from '../engine/programs.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Runs } from '../store/runs/runs.ts';
import type { FileScope } from '../store/values/file-scope.ts';
import type { Intake } from '../store/values/files.ts';
import { variablesOutsideRun } from '../workflows/outside-run.ts';
import { queryWithoutSecrets } from '../workflows/query-reads.ts';
import { fillReply } from '../workflows/reply.ts';
import type { SignatureRule, TriggerOf } from '../workflows/trigger.ts';
import { methodsOf, withMethod } from '../workflows/trigger-data.ts';
import type { Workflows } from '../workflows/workflows.ts';
import { parseUrlEncoded } from './body.ts';
import type { Deliveries } from './deliveries.ts';
import { type LiveTrigger, triggeredRun } from './live-trigger.ts';
import { hookReplyOf } from './replies.ts';
import {
  cannotReceiveFault,
  type HookReply,
  type HookRequest,
  headersWithoutSecrets,
  readHookHeader,
  requireUncompressed,
} from './request.ts';
import { beginSignatureCheck, type SignatureCheck } from './signatures.ts';
import { receiveBody, receiveInline } from './uploads.ts';

type Webhook = TriggerOf<'webhook'>;
type IdSource = NonNullable<Webhook['deduplicate']>;
type Dependencies = { engine: Engine; runs: Runs; apps: Apps; deliveries: Deliveries; workflows: Workflows };

const WAIT_MS = 30_000;

/** The `webhook` trigger. For an accepted request it reads nothing from the store and writes only the run and its files. */
export class Webhooks {
  readonly #infra: Infrastructure;
  readonly #deps: Dependencies;

  constructor(infra: Infrastructure, deps: Dependencies) {
    this.#infra = infra;
    this.#deps = deps;
  }

  /** The ids of deliveries are unique within `scope`. */
  async receive(live: LiveTrigger<'webhook'>, scope: string, request: HookRequest): Promise<HookReply> {
    requireAcceptableRequest(live.trigger, request);
    const files = this.#deps.runs.files.intake(live.space);
    try {
      return await this.#start(live, scope, request, files);
    } catch (error) {
      await files.discard();
      // A sender would repeat a request that got an error, and so undo the skip.
      if (isFault(error, 'key_busy') && live.trigger.respond !== 'when_finished')
        return { status: 200, body: { skipped: true } };
      throw error;
    }
  }

  async #start(live: LiveTrigger<'webhook'>, scope: string, request: HookRequest, files: Intake): Promise<HookReply> {
    const { trigger } = live;
    const { engine, deliveries, workflows } = this.#deps;
    const { signature } = trigger;
    const beginCheck = signature && (await this.#signatureCheckOf(live, signature, request));
    const body = await (givesInlineFiles(live.language)
      ? receiveInline(request, beginCheck)
      : receiveBody(request, files, beginCheck));
    // Slack sends no events to a URL until it has echoed this challenge.
    if (signature?.scheme === 'slack' && isObject(body) && body.type === 'url_verification')
      return { status: 200, body: { challenge: body.challenge } };

    const data = withMethod(trigger, request.method, {
      body,
      headers: headersWithoutSecrets(request, signature?.header),
      query: await queryWithoutSecrets(parseUrlEncoded(request.query), live, workflows, request.secret),
    });
    const newRun = await triggeredRun(live, data, this.#infra.clock.now());
    if (!files.isEmpty) newRun.files = files;
    const { deduplicate } = trigger;
    if (deduplicate) newRun.idempotency_key = deliveryKey(scope, deduplicate, request, body);
    const waits = trigger.respond === 'when_finished';
    // A reply that does not wait is made first, so that a request which gets an error has started nothing.
    const early = trigger.compiledReply && !waits ? await this.#reply(live, newRun, undefined, files) : undefined;
    const started = await engine.start(newRun, waits ? WAIT_MS : 0);
    if (!started.isNew) {
      await files.discard();
      await deliveries.note(live, { outcome: 'duplicate', run: started.run.id });
    }
    // A request without an id is taken as new, since dropping it could lose an event.
    if (deduplicate && !newRun.idempotency_key)
      await deliveries.note(live, { outcome: 'no_id', run: started.run.id, reason: missingId(deduplicate) });
    if (waits) return this.#resultOf(live, newRun, started);
    return early ? withRunId(early, started.run.id) : { status: 202, body: { run_id: started.run.id } };
  }

  async #signatureCheckOf(
    { space, bindings }: LiveTrigger,
    rule: SignatureRule,
    { headers }: HookRequest,
  ): Promise<() => SignatureCheck> {
    const { connection: name } = rule;
    const now = this.#infra.clock.now();
    try {
      const { connection } = await this.#deps.apps.bound(space, own(bindings.connections, name) ?? name);
      return () => beginSignatureCheck(rule, asText(connection.settings.secret), { headers, now });
    } catch (error) {
      throw cannotReceiveFault(error);
    }
  }

  async #resultOf(live: LiveTrigger, newRun: NewRun, { run, records }: Started): Promise<HookReply> {
    const headers = { 'countersign-run-id': run.id };
    const brief = { run_id: run.id, state: run.state };
    if (run.state !== 'completed') return { status: run.finished_at === null ? 202 : 500, headers, body: brief };
    const output = await this.#deps.runs.data.outputOf(run, records);
    const files = this.#deps.runs.files.of(run);
    if (!live.trigger.compiledReply)
      return { status: 200, headers, content: await files.jsonBody(output === undefined ? brief : output) };
    try {
      return withRunId(await this.#reply(live, newRun, output ?? null, files), run.id);
    } catch (error) {
      if (!isFault(error) || !isFault(error.cause)) throw error;
      await this.#deps.deliveries.note(live, { outcome: 'failed', run: run.id, reason: error.cause });
      return { status: 500, headers, body: brief };
    }
  }

  /** The sender is not told why a reply cannot be made. That is the fault's `cause`, for the delivery log. */
  async #reply(live: LiveTrigger, { input }: NewRun, output: Json | undefined, files: FileScope): Promise<HookReply> {
    const { trigger } = input as WorkflowInput;
    const variables = { ...variablesOutsideRun(live.definition, trigger, this.#infra.clock.now()), output };
    try {
      return await hookReplyOf(await fillReply(live.trigger.compiledReply ?? {}, variables), files);
    } catch (error) {
      if (!isFault(error)) throw error;
      const cause = error.with({ message: `The reply cannot be made: ${error.message}` });
      throw new Fault(
        'invalid_request',
        "The reply to this request cannot be made. Its workflow's delivery log says why.",
        { cause },
      );
    }
  }
}

function withRunId(reply: HookReply, id: string): HookReply {
  return { ...reply, headers: { ...reply.headers, 'countersign-run-id': id } };
}

function requireAcceptableRequest(trigger: Webhook, { method, headers }: HookRequest): void {
  const allow = [...methodsOf(trigger)];
  if (!allow.includes(method)) {
    throw new Fault('method_not_allowed', `This webhook takes ${allow.join(', ')}, so a ${method} starts nothing.`, {
      details: { allow },
    });
  }
  requireUncompressed(headers);
}

function deliveryKey(
  scope: string,
  { header, field = '' }: IdSource,
  { headers }: HookRequest,
  body: Json,
): string | undefined {
  const id = header ? readHookHeader(headers, header) : valueAt(body, field);
  return id === undefined || id === null || id === '' ? undefined : `delivery:${digest(scope + asText(id))}`;
}

function missingId({ header, field }: IdSource): FaultBody {
  const place = header ? `header ${header}` : `field ${quote(field)} in its body`;
  return {
    code: 'missing_delivery_id',
    message: `The request has no ${place}, so a repeat of it would start another run. Check deduplicate against the run's trigger data.`,
  };
}
