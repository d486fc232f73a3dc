/** Parses a Retry-After header, which holds seconds or a date, into whole seconds from now. */
export function retryAfterSeconds(header: string | string[] | undefined): number | undefined {
  const text = String(header).trim();
  const seconds = /^\d+(\.\d+)?$/.test(text) ? Number(text) : (Date.parse(text) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(Math.ceil(seconds), 0);
}
