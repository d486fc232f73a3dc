/** The wait that a Retry-After header names, as seconds or as a date, in whole seconds. */
export function retryAfterSeconds(header: string | string[] | undefined): number | undefined {
  const text = String(header).trim();
  const seconds = /^\d+(\.\d+)?$/.test(text) ? Number(text) : (Date.parse(text) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(Math.ceil(seconds), 0);
}
