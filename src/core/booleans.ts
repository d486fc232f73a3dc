const BOOLEANS = new Map([
  ['true', true],
  ['false', false],
  ['yes', true],
  ['no', false],
  ['1', true],
  ['0', false],
]);

/** Reads a boolean, or a number or string that clearly means one, such as 1 or "yes". */
export function readBoolean(value: unknown): boolean | undefined {
  if (typeof value === 'boolean') return value;
  return typeof value === 'object' ? undefined : BOOLEANS.get(String(value).trim().toLowerCase());
}
