const ISO = /^(\d{4}-\d{2}-\d{2})(?:[T ](\d{2}:\d{2}(?::\d{2}(?:\.\d+)?)?) ?(Z|[+-]\d{2}(?::?\d{2})?)?)?$/i;

export interface IsoDate {
  /** Milliseconds since 1970. A value that names no zone is read as UTC, never in the host's zone. */
  time: number;
  hasZone: boolean;
}

/** Parses an ISO 8601 date or date-time. Other formats are ambiguous, so they return `undefined`. */
export function readIsoDate(value: unknown): IsoDate | undefined {
  const [, day, clock = '00:00', zone] = (typeof value === 'string' && ISO.exec(value.trim())) || [];
  if (!day) return undefined;
  const offset = zone
    ?.toUpperCase()
    .replace(/^([+-]\d{2}):?(\d{2})?$/, (_, hours, minutes = '00') => `${hours}:${minutes}`);
  const time = Date.parse(`${day}T${clock}${offset ?? 'Z'}`);
  // Date.parse rolls 30 February over into March.
  if (Number.isNaN(time) || !new Date(day).toISOString().startsWith(day)) return undefined;
  return { time, hasZone: zone !== undefined };
}

export function isTimeZone(name: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en-US', { timeZone: name }));
  } catch {
    return false;
  }
}
