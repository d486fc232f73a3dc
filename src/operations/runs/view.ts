import type { Ask } from '../../asks/ask.ts';
import { bytesToLoad } from '../../asks/large-arguments.ts';
import { pendingView } from '../../asks/view.ts';
import type * as Result from '../../catalogue/results/index.ts';
import { errorFor, withNextSteps } from '../../catalogue/wording.ts';
import { isoTime } from '../../core/clock.ts';
import type { CutOptions } from '../../core/cuts.ts';
import { divisible, merge, shortenable } from '../../core/cuts.ts';
import { Fault } from '../../core/fault.ts';
import type { Json } from '../../core/json.ts';
import { errorOf } from '../../engine/engine.ts';
import type { LoadedRun } from '../../engine/waiters.ts';
import type { CallInterface } from '../../identity/caller.ts';
import { Records } from '../../store/journal/records.ts';
import { subjectOf } from '../../store/runs/runs.ts';
import { isFinished } from '../../store/runs/states.ts';
import type { RunRow, RunState } from '../../store/schema/runs.ts';
import { HELD } from '../../store/schema/upkeep.ts';
import type { Call } from '../call.ts';
import { withFilesShown } from '../files/shown.ts';
import type { Services } from '../services.ts';
import type { Abridge } from './abridged.ts';
import { latestSteps, pageAllowance } from './steps.ts';

const ASKS_SHOWN = 100;

/**
 * Whether a run is hidden from the caller. Another person's test or mocked run may have read through a private
 * connection without anyone publishing that. A turn is as private as its session.
 */
export async function isPrivate(
  run: RunRow,
  { services, principal }: Pick<Call, 'services' | 'principal'>,
): Promise<boolean> {
  if (run.session_id !== null) return !(await services.agents.sessions.isTurnReadable(principal, run));
  return (run.cause === 'test' || run.cause === 'mock') && run.started_by !== principal.personId;
}

export async function findRun(id: string, call: Call): Promise<RunRow> {
  const run = await call.services.runs.get(id);
  if (run?.space === call.space && !(await isPrivate(run, call))) return run;
  throw new Fault('not_found', `There is no run "${id.slice(0, 80)}".`, {
    next: [{ to: 'see the runs', call: 'list', input: { type: 'run' } }],
  });
}

/** Loads large arguments for as long as a page could show them. The other asks keep their previews. */
export async function withArgumentsThatFit(asks: readonly Ask[], services: Services): Promise<Ask[]> {
  let { bytes: left } = pageAllowance();
  const shown: Ask[] = [];
  for (const ask of asks) {
    const bytes = bytesToLoad(ask);
    const isLoaded = bytes > 0 && bytes <= left;
    if (isLoaded) left -= bytes;
    shown.push(isLoaded ? await services.asks.withArguments(ask) : ask);
  }
  return shown;
}

/** The pending asks of a session or run. They are the last part of a result to be cut. */
export async function pendingOf(
  sessionId: string,
  { services, reader }: Call,
  known?: Ask[],
): Promise<{ pending_approvals: Result.PendingAsk[]; more_pending?: string }> {
  const { asks, total } = known
    ? { asks: known.slice(0, ASKS_SHOWN), total: known.length }
    : await services.asks.pending(sessionId, ASKS_SHOWN);
  const shown = await withArgumentsThatFit(asks, services);
  const shortfalls = await services.announcer.shortfalls(shown);
  const views = shown.map((ask) => Object.assign(pendingView(services, ask), { stalled: shortfalls.get(ask.id) }));
  const take = (count: number) => ({
    pending_approvals: views.slice(0, count),
    more_pending:
      count < total
        ? withNextSteps(
            `There are ${total - count} more.`,
            [{ to: 'see them all', call: 'list', input: { type: 'ask', parent: sessionId } }],
            reader,
          )
        : undefined,
  });
  return divisible(views.length, take, { isCutLast: true, shortensItemsFirst: true });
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

export function queuedBehind(
  { id, state, concurrency_key }: RunRow,
  { services }: Call,
): Promise<string | undefined> | undefined {
  return state === 'queued' && concurrency_key !== null ? services.engine.queuedBehind(id) : undefined;
}

/** The outcome of a run: its pending asks, output and error. */
async function outcomeOf({ run, records, pending }: LoadedRun & { records: Records }, call: Call) {
  const known = isFinished(run.state) ? [] : pending;
  const asks = await pendingOf(run.session_id ?? run.id, call, known);
  const preview = await call.services.runs.data.preview(records.output ?? null, pageAllowance());
  const { value, isWhole } = await withFilesShown(preview.value ?? null, run, call);
  const shown = { value, isWhole: isWhole && preview.isWhole };
  const output = previewField('output', shown, `${run.id}#output`, call, { isCutLast: true });
  const error = errorOf(run);
  return merge(asks, output, shortenable({ error: error && errorFor(error, call.reader) }, ['error']));
}

/** A preview under `field`. Where it is shortened, now or when the result is fitted, a note names `view`. */
function previewField<Field extends string>(
  field: Field,
  { value, isWhole }: { value?: Json; isWhole: boolean },
  view: string,
  { reader }: Call,
  options?: CutOptions,
): Record<Field, Json> & { omitted?: string[] } {
  const notice = shortenedNotice(field, view, reader);
  return shortenable({ [field]: value, ...(!isWhole && notice) } as Record<Field, Json>, [field], notice, options);
}

/** Says that a field is shortened, and which view has it in full. */
export function shortenedNotice(field: string, view: string, reader: CallInterface): { omitted: string[] } {
  return {
    omitted: [
      withNextSteps(`${field} is shortened.`, [{ to: 'read it in full', call: 'fetch', input: { id: view } }], reader),
    ],
  };
}

export async function runView(
  { run, records, pending }: LoadedRun,
  call: Call,
  abridge?: Abridge,
): Promise<Result.Run> {
  records ??= await call.services.runs.journals.read(run);
  // What a run was given is the first thing to look at when it has failed.
  const showsTrigger = run.state === 'failed' && run.program === 'workflow';
  const trigger = showsTrigger ? await call.services.runs.data.member(records.input, 'trigger') : undefined;
  return merge(
    { ...runSummary(run), queued_behind: await queuedBehind(run, call) },
    await outcomeOf({ run, records, pending }, call),
    trigger === undefined
      ? {}
      : previewField(
          'trigger',
          await call.services.runs.data.preview(trigger, pageAllowance()),
          `${run.id}#input`,
          call,
        ),
    await latestSteps(run, records, call, abridge),
  );
}

/** Sessions have Gumloop's states, which include neither `waiting` nor `cancelled`. */
export function sessionStateOf(state: RunState): Result.SessionState {
  if (state === 'waiting') return 'processing';
  return state === 'cancelled' ? 'failed' : state;
}

/** A run in the shape of a session. */
export async function runSessionView({ run, records }: LoadedRun, call: Call): Promise<Result.RunSession> {
  records ??= run.state === 'completed' ? await call.services.runs.journals.read(run) : new Records();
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
