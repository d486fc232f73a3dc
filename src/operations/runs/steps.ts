import type * as Result from '../../catalogue/results/index.ts';
import { errorFor, withNextSteps } from '../../catalogue/wording.ts';
import { isoTime } from '../../core/clock.ts';
import { divisible, shortenable } from '../../core/cuts.ts';
import type { JsonObject } from '../../core/json.ts';
import { LIMITS } from '../../core/limits.ts';
import { shorten } from '../../core/shorten.ts';
import type { RecordsView, StepRecord } from '../../store/journal/records.ts';
import { isFinished } from '../../store/runs/states.ts';
import type { RunRow } from '../../store/schema/runs.ts';
import type { Allowance } from '../../store/values/run-data.ts';
import type { Call } from '../call.ts';
import type { Abridge } from './abridged.ts';

const STEPS_SHOWN = 500;

/** A result is cut to `LIMITS.pageCharacters` anyway, so a view loads at most that much of a run's large values. */
export function pageAllowance(): Allowance {
  return { bytes: LIMITS.pageCharacters };
}

export function statusOf({ status, inDoubt, mocked }: StepRecord, run: RunRow): Result.Step['status'] {
  if (inDoubt && status !== 'failed' && (status !== 'begun' || isFinished(run.state))) return 'outcome_unknown';
  if (status === 'completed' || status === 'failed' || status === 'skipped')
    return mocked && status === 'completed' ? 'mocked' : status;
  return run.state === 'cancelled' ? 'cancelled' : status === 'begun' ? 'processing' : status;
}

/** A step as a run lists it, without its times. */
async function stepSummary(
  record: StepRecord,
  run: RunRow,
  allowance: Allowance,
  { services, reader }: Call,
): Promise<Result.StepSummary> {
  const { path, status, error, mocked, attempt, awaits, until, rules } = record;
  const isWaiting = (status === 'waiting' || status === 'retrying') && !isFinished(run.state);
  const input = await services.runs.data.preview(record.input, allowance);
  const output = await services.runs.data.preview(record.output, allowance);
  const view = {
    id: path.text,
    status: statusOf(record, run),
    input: input.value,
    output: output.value,
    shortened: input.isWhole && output.isWhole ? undefined : (true as const),
    error:
      error && status !== 'completed'
        ? errorFor({ code: error.code, message: shorten(error.message, 1_000), next: error.next }, reader)
        : undefined,
    ...(mocked as JsonObject | undefined),
    rules: rules ?? undefined,
    attempt,
    waits_for: isWaiting ? awaits : undefined,
    waits_until: isWaiting && until ? isoTime(until) : undefined,
  };
  return shortenable(view, ['input', 'output'], { shortened: true });
}

export async function stepView(
  record: StepRecord,
  run: RunRow,
  allowance: Allowance,
  call: Call,
): Promise<Result.Step> {
  const { startedAt, at, idleMs = 0 } = record;
  const summary = await stepSummary(record, run, allowance, call);
  return Object.assign(summary, {
    started_at: isoTime(startedAt),
    ms: at - startedAt - idleMs,
    idle_ms: idleMs || undefined,
  });
}

/** The last steps, which tell most about where a run stands. A step's input is shown only if the step was mocked. */
export async function latestSteps(
  run: RunRow,
  records: RecordsView,
  call: Call,
  abridge?: Abridge,
): Promise<Pick<Result.Run, 'steps' | 'omitted'>> {
  const latest: StepRecord[] = [];
  const total = await call.services.runs.journals.visitSteps(run.id, records, (step, index) => {
    latest[index % STEPS_SHOWN] = step;
  });
  const allowance = pageAllowance();
  const whole: Result.StepSummary[] = [];
  for (let index = total - 1; index >= total - latest.length; index--) {
    const step = latest[index % STEPS_SHOWN] as StepRecord;
    whole.push(await stepSummary(step.mocked ? step : { ...step, input: undefined }, run, allowance, call));
  }
  whole.reverse();
  const views = abridge?.(whole) ?? whole;
  const hasGaps = views.length < whole.length;
  const isAbridged = views.some((view, index) => view !== whole[index]);
  const shortenedNote = withNextSteps(
    'Some steps are marked shortened.',
    [{ to: 'read one in full', call: 'fetch', input: { id: `${run.id}#step:ID` } }],
    call.reader,
  );
  const allSteps = { to: 'page through all', call: 'fetch', input: { id: `${run.id}#steps` } };
  const leftOut = (count: number): string =>
    hasGaps && count + whole.length - views.length === total
      ? `${total - count} steps are left out: later rounds of loops, with no write or ask.`
      : `${hasGaps ? '' : 'The first '}${total - count} steps are left out.`;
  const take = (count: number) => {
    const steps = views.slice(views.length - count);
    const notes = [
      ...(count < total ? [withNextSteps(leftOut(count), [allSteps], call.reader)] : []),
      ...(isAbridged ? ['Output that no step uses. fetch this id for all.'] : []),
      ...(steps.some(({ shortened }) => shortened) ? [shortenedNote] : []),
    ];
    return { steps, omitted: notes.length > 0 ? notes : undefined };
  };
  return divisible(views.length, take, { shortensItemsFirst: true, shortenedNote });
}
