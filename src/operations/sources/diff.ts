import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import { withoutFormerSecrets } from '../../workflows/source-secrets.ts';

const DIFF_MS = 500;

export function diffOf(before: string, after: string, names: [string, string] = ['before', 'after']): string {
  const patch = createTwoFilesPatch(...names, before, after, undefined, undefined, {
    context: 1,
    timeout: DIFF_MS,
    headerOptions: FILE_HEADERS_ONLY,
  });
  return patch ?? 'The two differ in too many lines to show. Read the source of each.';
}

/** A change that takes a secret out does not repeat it. */
export function diffOfSources(before: string, after: string): string {
  return diffOf(withoutFormerSecrets(before, after), after);
}
