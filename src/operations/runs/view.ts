import type { Ask } from '../../asks/ask.ts';
import { pendingView } from '../../asks/view.ts';
import { isoTime } from '../../core/clock.ts';
import { Fault } from '../../core/fault.ts';
import { type Json, type JsonObject, stringifyJson } from '../../core/json.ts';
import { countFitting } from '../../core/page.ts';
import { shorten } from '../../core/shorten.ts';
import { errorOf } from '../../engine/engine.ts';
import type { WorkflowInput } from '../../engine/programs.ts';
import type { Snapshot } from '../../engine/waiters.ts';
import { INPUT, isFinished, OUTPUT, type Records, type StepRecord, subjectOf } from '../../store/runs.ts';
import type { RunRow, RunState } from '../../store/schema/runs.ts';
import { HELD } from '../../store/schema/upkeep.ts';
import type { Call } from '../call.ts';

const STEPS_SHOWN = 500;

/**
 * Another person's test or mocked run may have read through a private connection, and nobody has published that.
 * A turn is as private as its session.
 */
export async function isPrivate(run: RunRow, { services, principal }: Call): Promise<boolean> {
  if (run.session_id !== null) return !(await services.agents.sessions.isTurnReadable(principal, run));
  return (run.cause === 'test' || run.cause === 'mock') && run.started_by !== principal.personId;
}

export async function findRun(id: string, call: Call): Promise<RunRow> {
  const run = await call.services.runs.get(id);
  if (run?.space === call.space && !(await isPrivate(run, call))) return run;
  throw new Fault('not_found', `There is no run "${id.slice(0, 80)}". list({type: "run"}) shows the runs.`);
}

/** The pending asks of a session or run. They have first call on a result's room. */
export async function pendingOf(
  sessionId: string,
  { services, budget }: Call,
  known?: Ask[],
): Promise<{ pending_approvals: JsonObject[]; more_pending?: string }> {
  const asks = known ?? (await services.asks.pending(sessionId));
  const room = budget * 0.75;
  const first = asks.slice(0, 100);
  const shortfalls = await services.announcer.shortfalls(first);
  const views = first.map((ask) =>
    Object.assign(pendingView(services, ask, Math.max(room / asks.length - 2_500, 300)), {
      stalled: shortfalls.get(ask.id),
    }),
  );
  const shown = views.slice(0, countFitting(views, room));
  const more = asks.length - shown.length;
  return {
    pending_approvals: shown,
    more_pending: more ? `${more} more: list({type: "ask", parent: "${sessionId}"}) gives them all.` : undefined,
  };
}

export function stepsOf(records: Records): StepRecord[] {
  return [...records.values()].filter(({ path }) => !path.includes('#'));
}

function statusOf({ status, inDoubt, mocked }: StepRecord, run: RunRow): string {
  if (inDoubt && status !== 'failed' && (status !== 'begun' || isFinished(run.state))) return 'outcome_unknown';
  if (status === 'completed' || status === 'failed' || status === 'skipped')
    return mocked && status === 'completed' ? 'mocked' : status;
  return run.state === 'cancelled' ? 'cancelled' : status === 'begun' ? 'processing' : status;
}

/** A step, with its input and output each within `room` characters. */
export function stepView(record: StepRecord, run: RunRow, room: number, isBrief = false): JsonObject {
  const { path, status, input, output, error, mocked, attempt, startedAt, at } = record;
  const cut = (value: Json | undefined): Json | undefined => (value === undefined ? undefined : shorten(value, room));
  const shown = { input: isBrief && !mocked ? undefined : cut(input), output: cut(output) };
  return {
    id: path,
    status: statusOf(record, run),
    ...shown,
    shortened: shown.output !== output || (shown.input !== undefined && shown.input !== input) || undefined,
    error: error && status !== 'completed' ? { code: error.code, message: shorten(error.message, 1_000) } : undefined,
    ...(mocked as JsonObject | undefined),
    attempt,
    ...(!isBrief && { started_at: isoTime(startedAt), ms: at - startedAt }),
  };
}

export function runSummary(run: RunRow): JsonObject & { id: string; title: string } {
  const { id, subject, version, state, cause, started_by, session_id, created_at, finished_at } = run;
  const of = subjectOf(run);
  return {
    id,
    title: subject,
    state,
    workflow: of.type === 'workflow' ? of.id : undefined,
    connection: of.type === 'connection' ? of.id : undefined,
    agent: of.type === 'agent' ? of.id : undefined,
    version,
    session_id: session_id ?? undefined,
    cause,
    started_by,
    created_at: isoTime(created_at),
    finished_at: finished_at === null ? null : isoTime(finished_at),
    held: run.owner === HELD ? 'Held since a restore. It goes on once an admin runs `countersign release`.' : undefined,
  };
}

/** What a run has come to: all of its view but the steps. */
async function outcomeOf({ run, records, pending }: Snapshot & { records: Records }, call: Call) {
  const known = isFinished(run.state) ? [] : pending;
  const { pending_approvals, more_pending } = await pendingOf(run.session_id ?? run.id, call, known);
  const error = errorOf(run);
  const whole = records.get(OUTPUT)?.output ?? null;
  const output = shorten(whole, call.budget * 0.6);
  return {
    outcome: { pending_approvals, more_pending, output, error: error && shorten(error, call.budget * 0.2) },
    omitted: output === whole ? [] : [`output is shortened. fetch({id: "${run.id}#output"}) gives it in full.`],
  };
}

export async function runView({ run, records, pending }: Snapshot, call: Call): Promise<JsonObject> {
  records ??= await call.services.runs.records(run.id);
  const { omitted, outcome } = await outcomeOf({ run, records, pending }, call);
  const all = stepsOf(records);
  // What a run was given is the first thing to look at when it has failed.
  const given =
    run.state === 'failed' && run.program === 'workflow' ? (records.get(INPUT)?.output as WorkflowInput) : undefined;
  const trigger = given && shorten(given.trigger, call.budget * 0.1);
  const left = call.budget - stringifyJson([outcome, trigger]).length;
  const room = Math.min(Math.max(left / Math.max(all.length, 1) / 2, 100), call.budget / 10);
  // The last steps tell most about where a run stands.
  const views = all
    .slice(-STEPS_SHOWN)
    .map((record) => stepView(record, run, room, true))
    .reverse();
  const steps = views.slice(0, countFitting(views, left)).reverse();
  if (steps.length < all.length)
    omitted.push(
      `The first ${all.length - steps.length} steps are left out. fetch({id: "${run.id}#steps"}) pages through all.`,
    );
  if (steps.some(({ shortened }) => shortened))
    omitted.push(`Steps marked shortened are given in full by fetch({id: "${run.id}#step:ID"}).`);
  if (trigger !== given?.trigger)
    omitted.push(`trigger is shortened. fetch({id: "${run.id}#input"}) gives it in full.`);
  return Object.assign(runSummary(run), outcome, { trigger, steps, omitted: omitted.length > 0 ? omitted : undefined });
}

const SESSION_STATES: Partial<Record<RunState, string>> = { waiting: 'processing', cancelled: 'failed' };

/** Sessions have Gumloop's states, which know no `waiting` and no `cancelled`. */
export function sessionStateOf(state: RunState): string {
  return SESSION_STATES[state] ?? state;
}

/** A run in the shape of a session. */
export async function runSessionView({ run, records }: Snapshot, call: Call): Promise<JsonObject> {
  records ??= run.state === 'completed' ? await call.services.runs.records(run.id) : new Map();
  const { omitted, outcome } = await outcomeOf({ run, records }, call);
  return {
    id: run.id,
    agent_id: subjectOf(run).id,
    name: run.subject,
    type: run.program,
    state: sessionStateOf(run.state),
    messages: [],
    created_at: isoTime(run.created_at),
    ...outcome,
    omitted: omitted.length > 0 ? omitted : undefined,
  };
}
