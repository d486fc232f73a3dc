import ms from 'ms';

/** All stored times come from here, so that a test can move time. */
export interface Clock {
  now(): number;
  /** Calls `fire` when `time` is reached. Returns a function that cancels this. */
  at(time: number, fire: () => void): () => void;
}

// Long waits are split up, because `setTimeout` would fire late after the machine sleeps or its clock is changed.
const MAX_TIMER_MS = 30_000;

export const systemClock: Clock = {
  now: () => Date.now(),
  at(time, fire) {
    const arm = (): NodeJS.Timeout =>
      setTimeout(
        () => {
          if (Date.now() >= time) fire();
          else timer = arm();
        },
        Math.max(0, Math.min(time - Date.now(), MAX_TIMER_MS)),
      );
    let timer = arm();
    return () => clearTimeout(timer);
  },
};

/** A smaller step of the clock is ignored. It delays little, and the clocks of two machines may differ by that much. */
export const CLOCK_TOLERANCE_MS = 30_000;

/** Whether something that was done at `time` shows that the clock has been set back since. */
export function isFromFuture(time: number, now: number): boolean {
  return time > now + CLOCK_TOLERANCE_MS;
}

export function isoTime(time: number): string {
  return new Date(time).toISOString();
}

/** Parses "90s", "3d" or "2 hours" to milliseconds. A number without a unit is not a duration. */
export function parseDuration(text: unknown): number | undefined {
  if (typeof text !== 'string' || text.length > 50 || !/[a-z]$/i.test(text.trim())) return undefined;
  const value: number | undefined = ms(text.trim() as ms.StringValue);
  return value !== undefined && value >= 0 && value <= ms('10y') ? Math.round(value) : undefined;
}
