// What stands for a secret in a coding agent's call. It is one word to a shell, and its tag tells two secrets apart.

/** Each secret of a call, by its mask. */
export type MaskedSecrets = Record<string, string>;

export const MASKS = /‹secret:[\da-f]{12}›/g;

export function maskWith(hexDigest: string): string {
  return `‹secret:${hexDigest.slice(0, 12)}›`;
}

export function hasMask(value: unknown): boolean {
  if (typeof value === 'string') return value.search(MASKS) >= 0;
  return typeof value === 'object' && value !== null && Object.values(value).some(hasMask);
}
