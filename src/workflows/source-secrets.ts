// A source is no place for a secret. The checker says so, and one that has been taken out is no longer given with its history.
import { findSecrets, replaceSecrets } from '../core/written-secrets.ts';
import type { Source } from './source.ts';

const MASK = '‹secret›';
const MAX_REPORTED = 20;

export function checkSecrets(source: Source): void {
  const { text } = source;
  for (const { start, end } of findSecrets(text).slice(0, MAX_REPORTED))
    source.reportAt([start, end], {
      severity: 'warning',
      code: 'secret_in_source',
      message: 'This looks like a secret. Every member and their agents can read it here, and in the records of runs.',
      fix: 'Keep it in a connection, take it out of the source, and have its service replace it.',
    });
  const masked = text.indexOf(MASK);
  if (masked >= 0)
    source.reportAt([masked, masked + MASK.length], {
      code: 'masked_secret',
      message: 'An earlier text had a secret here, which is now masked.',
      fix: `Remove ${MASK}, and keep the secret in a connection.`,
    });
}

/** Masks the secrets that none of the `present` texts has. What is stored never changes, since a version may still run. */
export function withoutFormerSecrets(text: string, ...present: string[]): string {
  const kept = new Set(present.flatMap((each) => findSecrets(each).map(({ start, end }) => each.slice(start, end))));
  return replaceSecrets(text, findSecrets(text), (secret) => (kept.has(secret) ? secret : MASK));
}
