import type { Ask } from '../../asks/ask.ts';
import { pendingView } from '../../asks/view.ts';
import type * as Result from '../../catalogue/results/index.ts';
import { isoTime } from '../../core/clock.ts';
import { divisible, merge, shortenable } from '../../core/cuts.ts';
import { Fault } from '../../core/fault.ts';
import type { JsonObject } from '../../core/json.ts';
import { shorten } from '../../core/shorten.ts';
import { errorOf } from '../../engine/engine.ts';
import type { WorkflowInput } from '../../engine/programs.ts';
import type { Snapshot } from '../../engine/waiters.ts';
import { Records, type StepRecord } from '../../store/journal/records.ts';
import { subjectOf } from '../../store/runs/runs.ts';
import { isFinished } from '../../store/runs/states.ts';
import type { RunRow, RunState } from '../../store/schema/runs.ts';
import { HELD } from '../../store/schema/upkeep.ts';
import type { Call } from '../call.ts';

const STEPS_SHOWN = 500;
const ASKS_SHOWN = 100;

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

/** The pending asks of a session or run. They are the last part of a result to be cut. */
export async function pendingOf(
  sessionId: string,
  { services }: Call,
  known?: Ask[],
): Promise<{ pending_approvals: Result.PendingAsk[]; more_pending?: string }> {
  const asks = known ?? (await services.asks.pending(sessionId));
  const first = asks.slice(0, ASKS_SHOWN);
  const shortfalls = await services.announcer.shortfalls(first);
  const views = first.map((ask) => Object.assign(pendingView(services, ask), { stalled: shortfalls.get(ask.id) }));
  const take = (count: number) => ({
    pending_approvals: views.slice(0, count),
    more_pending:
      count < asks.length
        ? `${asks.length - count} more: list({type: "ask", parent: "${sessionId}"}) gives them all.`
        : undefined,
  });
  return divisible(views.length, take, { isCutLast: true, shortensItemsFirst: true });
}

function statusOf({ status, inDoubt, mocked }: StepRecord, run: RunRow): Result.Step['status'] {
  if (inDoubt && status !== 'failed' && (status !== 'begun' || isFinished(run.state))) return 'outcome_unknown';
  if (status === 'completed' || status === 'failed' || status === 'skipped')
    return mocked && status === 'completed' ? 'mocked' : status;
  return run.state === 'cancelled' ? 'cancelled' : status === 'begun' ? 'processing' : status;
}

/** A step as a run lists it: without its times, and without its input unless the step was mocked. */
function stepSummary(record: StepRecord, run: RunRow): Result.StepSummary {
  const { path, status, input, output, error, mocked, attempt } = record;
  const view = {
    id: path.text,
    status: statusOf(record, run),
    input: mocked ? input : undefined,
    output,
    error: error && status !== 'completed' ? { code: error.code, message: shorten(error.message, 1_000) } : undefined,
    ...(mocked as JsonObject | undefined),
    attempt,
  };
  return shortenable(view, ['input', 'output'], { shortened: true });
}

export function stepView(record: StepRecord, run: RunRow): Result.Step {
  const { input, startedAt, at } = record;
  return Object.assign(stepSummary(record, run), { input, started_at: isoTime(startedAt), ms: at - startedAt });
}

export function runSummary(run: RunRow): Omit<Result.RunSummary, 'error'> {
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
  const asks = await pendingOf(run.session_id ?? run.id, call, known);
  const output = shortenable(
    { output: records.output ?? null },
    ['output'],
    shortenedNotice('output', `${run.id}#output`),
    { isCutLast: true },
  );
  return merge(asks, output, shortenable({ error: errorOf(run) }, ['error']));
}

/** Says that a field is shortened, and which view has it in full. */
export function shortenedNotice(field: string, view: string): { omitted: string[] } {
  return { omitted: [`${field} is shortened. fetch({id: "${view}"}) gives it in full.`] };
}

/** The last steps, which tell most about where a run stands. */
function latestSteps(run: RunRow, all: StepRecord[]): Pick<Result.Run, 'steps' | 'omitted'> {
  const views = all.slice(-STEPS_SHOWN).map((record) => stepSummary(record, run));
  const take = (count: number) => ({
    steps: views.slice(views.length - count),
    omitted:
      count < all.length
        ? [`The first ${all.length - count} steps are left out. fetch({id: "${run.id}#steps"}) pages through all.`]
        : undefined,
  });
  const shortenedNote = `Steps marked shortened are given in full by fetch({id: "${run.id}#step:ID"}).`;
  return divisible(views.length, take, { shortensItemsFirst: true, shortenedNote });
}

export async function runView({ run, records, pending }: Snapshot, call: Call): Promise<Result.Run> {
  records ??= await call.services.runs.journals.read(run.id);
  // What a run was given is the first thing to look at when it has failed.
  const given = run.state === 'failed' && run.program === 'workflow' ? (records.input as WorkflowInput) : undefined;
  return merge(
    runSummary(run),
    await outcomeOf({ run, records, pending }, call),
    shortenable({ trigger: given?.trigger }, ['trigger'], shortenedNotice('trigger', `${run.id}#input`)),
    latestSteps(run, records.steps()),
  );
}

/** Sessions have Gumloop's states, which include neither `waiting` nor `cancelled`. */
export function sessionStateOf(state: RunState): Result.SessionState {
  if (state === 'waiting') return 'processing';
  return state === 'cancelled' ? 'failed' : state;
}

/** A run in the shape of a session. */
export async function runSessionView({ run, records }: Snapshot, call: Call): Promise<Result.RunSession> {
  records ??= run.state === 'completed' ? await call.services.runs.journals.read(run.id) : new Records();
  return {
    id: run.id,
    agent_id: subjectOf(run).id,
    name: run.subject,
    type: run.program,
    state: sessionStateOf(run.state),
    messages: [],
    created_at: isoTime(run.created_at),
    ...(await outcomeOf({ run, records }, call)),
  };
}
