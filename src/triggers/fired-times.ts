// Remembers which times of a schedule have had their run, so that none runs twice when the clock passes it again.
//
// The times are kept as ranges. A schedule that never missed a time has one, and each outage or jump of the clock adds
// another. Beyond `MAX_RANGES` the two oldest are joined, so the missed times between them then count as fired.

/** Every scheduled time that is at least `from`, and earlier than `until`, has had its run. */
export type TimeRange = { from: number; until: number };

const MAX_RANGES = 20;

export function findRange(ranges: readonly TimeRange[], time: number): TimeRange | undefined {
  return ranges.find(({ from, until }) => from <= time && time < until);
}

/** Returns sorted ranges that neither overlap nor touch. */
export function addRange(ranges: readonly TimeRange[], added: TimeRange): TimeRange[] {
  const sorted = [...ranges, added].sort((one, other) => one.from - other.from);
  const joined: TimeRange[] = [];
  for (const { from, until } of sorted) {
    const last = joined.at(-1);
    if (last && from <= last.until) last.until = Math.max(last.until, until);
    else joined.push({ from, until });
  }
  const [oldest, second, ...rest] = joined;
  return oldest && second && joined.length > MAX_RANGES
    ? [{ from: oldest.from, until: second.until }, ...rest]
    : joined;
}
