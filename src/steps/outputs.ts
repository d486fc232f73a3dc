import { Stop } from '../engine/frame.ts';

/**
 * If several tasks failed, we throw the failure that comes first in the source and not the one that happened first, so
 * that a replay gives the same result. A failure takes precedence over a `stop`.
 */
export function throwFirst(reasons: readonly unknown[]): void {
  if (reasons.length > 0) throw reasons.find((reason) => !(reason instanceof Stop)) ?? reasons[0];
}

/** The outputs of tasks that have all ended. */
export function outputsOf<T>(results: PromiseSettledResult<T>[]): T[] {
  throwFirst(results.flatMap((result) => (result.status === 'rejected' ? [result.reason] : [])));
  return results.map((result) => (result as PromiseFulfilledResult<T>).value);
}
