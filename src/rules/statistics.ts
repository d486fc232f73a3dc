/** How the gate has been doing, counted from the audit log. */
import { isoTime } from '../core/clock.ts';
import type { Audit } from '../identity/audit.ts';

const DAY_MS = 86_400_000;
/** For each kind of entry. It bounds the time of one report. */
const MAX_ENTRIES = 200_000;

const EVENTS = {
  accepted: 'ask.accepted',
  rejected: 'ask.rejected',
  expired: 'ask.expired',
  allowed: 'rule.allowed',
  denied: 'rule.denied',
} as const;

type Counts = Record<keyof typeof EVENTS, number>;

export interface GateStatistics {
  days: (Counts & { day: string; median_answer_seconds: number | null })[];
  answerSeconds: number[];
  /** Calls by `CONNECTION RULE`. An ask counts once it has been decided. */
  byRule: Map<string, number>;
  isPartial: boolean;
}

/** Days are those of UTC, and the last is today. */
export async function gateStatistics(
  audit: Audit,
  space: string,
  { now, dayCount, connection }: { now: number; dayCount: number; connection?: string },
): Promise<GateStatistics> {
  const since = (Math.floor(now / DAY_MS) - dayCount + 1) * DAY_MS;
  const days = Array.from({ length: dayCount }, () => ({
    counts: { accepted: 0, rejected: 0, expired: 0, allowed: 0, denied: 0 },
    seconds: [] as number[],
  }));
  const byRule = new Map<string, number>();
  const filter = { since, containing: connection && `"connection":"${connection}"` };
  let isPartial = false;
  for (const [kind, event] of Object.entries(EVENTS) as [keyof Counts, string][]) {
    let count = 0;
    for await (const batch of audit.scanDetails(space, event, filter, ['connection', 'asked_at', 'rules'])) {
      if (count >= MAX_ENTRIES) {
        isPartial = true;
        break;
      }
      for (const [at, [itsConnection, askedAt, rules]] of batch) {
        const day = days[Math.floor((at - since) / DAY_MS)];
        if (!day || (connection !== undefined && itsConnection !== connection)) continue;
        count++;
        day.counts[kind]++;
        if (kind !== 'expired' && typeof askedAt === 'string') day.seconds.push((at - Date.parse(askedAt)) / 1000);
        for (const id of Array.isArray(rules) ? rules : []) {
          const key = `${itsConnection} ${id}`;
          byRule.set(key, (byRule.get(key) ?? 0) + 1);
        }
      }
    }
  }
  return {
    days: days.map(({ counts, seconds }, index) => ({
      day: isoTime(since + index * DAY_MS).slice(0, 10),
      ...counts,
      median_answer_seconds: percentileOf(seconds, 0.5),
    })),
    answerSeconds: days.flatMap(({ seconds }) => seconds),
    byRule,
    isPartial,
  };
}

export function percentileOf(values: readonly number[], share: number): number | null {
  return Float64Array.from(values).sort()[Math.ceil(values.length * share) - 1] ?? null;
}
