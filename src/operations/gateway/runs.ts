import { gatewayKeyPrefix } from '../../asks/gateway-caller.ts';
import { askUrl } from '../../asks/view.ts';
import { isoTime } from '../../core/clock.ts';
import { Fault } from '../../core/fault.ts';
import { digest } from '../../core/ids.ts';
import { type Json, type JsonObject, sortedKeys, stringifyJson } from '../../core/json.ts';
import { shorten } from '../../core/shorten.ts';
import { errorOf, type NewRun, RUN_SETTLED } from '../../engine/engine.ts';
import { type EffectInput, workflowRun } from '../../engine/programs.ts';
import { isAtWork, isFinished } from '../../store/runs/states.ts';
import type { RunRow } from '../../store/schema/runs.ts';
import { type Change, retryOnConflict } from '../../store/store.ts';
import { triggerData } from '../../workflows/trigger.ts';
import type { Call } from '../call.ts';
import type { Target } from './offers.ts';

const WORK_MS = 20_000;
const _PERSON_SECONDS = 10;
/** After this long, a result that nobody came for no longer answers the same call. */
const UNCOLLECTED_MS = 86_400_000;
const MOST_ASKS = 10;

export type Outcome =
  | { status: 'completed'; run_id: string; output: Json }
  | { status: Exclude<RunRow['state'], 'completed'>; run_id: string; pending_approvals: JsonObject[]; next: string };

/**
 * Starts the call's run, or joins the one that the same credential began with the same call. A run holds that call's
 * digest in its idempotency key until its result is collected, so the store's unique index makes it run once.
 */
export async function gatewayCall(target: Target, values: JsonObject, call: Call): Promise<Outcome> {
  const { store, runs, engine, audit, clock, settings } = call.services;
  const action = 'action' in target ? target.action : undefined;
  const idempotency_key = gatewayKeyPrefix(call.principal) + digest(stringifyJson([action, sortedKeys(values)]));
  const newRun = { ...runOf(target, values, call), idempotency_key };
  const { space, program, subject } = newRun;
  const id = await retryOnConflict(async () => {
    const earlier = await runs.withKey({ space, program, subject, idempotency_key });
    if (earlier && clock.now() - (earlier.finished_at ?? clock.now()) < UNCOLLECTED_MS) return earlier.id;
    const queued = engine.queue(newRun);
    const details = 'version' in target ? { workflow: subject } : { connection: target.connection.name, action };
    await store.commit([
      ...(earlier ? [collected(earlier, call)] : []),
      ...queued.changes,
      audit.entry(call.caller, 'gateway.called', queued.id, details),
    ]);
    return queued.id;
  });
  const personMs = settings.get('gateway_wait_seconds') * 1000;
  return outcomeOf(id, { workMs: Math.max(WORK_MS, personMs), personMs }, call);
}

/** The run's result, which is then collected, or what it waits for. A failure is thrown. */
export async function outcomeOf(id: string, waits: { workMs: number; personMs: number }, call: Call): Promise<Outcome> {
  const { store, runs, asks } = call.services;
  const run = await settled(id, waits, call);
  if (!isFinished(run.state)) {
    // Not their arguments, which in a workflow may hold data that the caller was never given.
    const pending_approvals = (await asks.pending(id)).slice(0, MOST_ASKS).map((ask) => ({
      action_request_id: ask.id,
      type: ask.type,
      title: shorten(ask.title, 300),
      url: askUrl(call.services, ask),
      expires_at: ask.expires_at === null ? null : isoTime(ask.expires_at),
    }));
    const lead =
      pending_approvals.length > 0 ? 'A person must decide, and you cannot. Give them the url. Then call' : 'Call';
    const next = `${lead} get_result with this run_id. Repeating this call does the same, and does not run it twice.`;
    return { status: run.state as 'waiting', run_id: id, pending_approvals, next };
  }
  const output = (await runs.data.outputOf(run)) ?? null;
  // A caller that has given up will repeat its call, and must then find this result.
  if (!call.caller.hasLeft?.()) await store.commit([collected(run, call)]);
  if (run.state === 'completed') return { status: run.state, run_id: id, output };
  const error = errorOf(run) ?? {
    code: 'cancelled',
    message: 'A person cancelled this call. Ask them before you repeat it.',
  };
  throw Fault.from({ ...error, details: { ...error.details, run_id: id } });
}

function runOf(target: Target, values: JsonObject, { services, space, principal }: Call): NewRun {
  if ('version' in target) {
    const trigger = triggerData(target.version.definition.trigger, values, services.clock.now());
    return workflowRun(target.version, 'gateway', trigger, principal.personId);
  }
  const input: EffectInput = { kind: 'action', name: target.action, input: values };
  const subject = target.connection.key;
  return { space, program: 'effect', subject, version: null, cause: 'gateway', started_by: principal.personId, input };
}

function collected({ id }: RunRow, { services, principal }: Call): Change {
  return services.runs.setKey(id, gatewayKeyPrefix(principal) + id);
}

/** Unlike the engine's wait, this one goes on through a pause, for up to `personMs`. */
async function settled(
  id: string,
  { workMs, personMs }: { workMs: number; personMs: number },
  call: Call,
): Promise<RunRow> {
  const { engine, dispatch } = call.services;
  const began = performance.now();
  const left = (limit: number): number => Math.max(limit - (performance.now() - began), 0);
  for (;;) {
    let wake!: () => void;
    const woken = new Promise<void>((resolve) => {
      wake = resolve;
    });
    const stop = dispatch.subscribe(RUN_SETTLED, (each) => void (each === id && wake()));
    let timer: NodeJS.Timeout | undefined;
    try {
      const { run } = await engine.wait(id, left(workMs));
      if (isFinished(run.state) || isAtWork(run.state) || left(personMs) < 1) return run;
      timer = setTimeout(wake, left(personMs)).unref();
      await woken;
    } finally {
      stop();
      clearTimeout(timer);
    }
  }
}
