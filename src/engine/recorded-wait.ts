import { isFromFuture } from '../core/clock.ts';
import type { Execution } from '../effects/execution.ts';
import type { Path } from '../store/journal/path.ts';

/**
 * The end of the wait that a step has recorded with `status`, or undefined if it has none. Use it for a wait of some length,
 * not for one until a date: if the clock has been set back since the wait began, its length is counted again from `now`.
 */
export function endOfRecordedWait(
  execution: Execution,
  path: Path,
  status: 'waiting' | 'retrying',
  now: number,
): number | undefined {
  const record = execution.recall(path);
  if (record?.status !== status || record.until === undefined) return undefined;
  if (!isFromFuture(record.at, now)) return record.until;
  const until = now + (record.until - record.at);
  execution.record(
    status === 'waiting' ? { path, status, until } : { path, status, until, attempt: record.attempt ?? 1 },
  );
  return until;
}
