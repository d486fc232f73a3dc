/** Regular expressions for `matches`. RE2 never backtracks, so a match takes time in proportion to the text. */
import { createRequire } from 'node:module';
import { LRUCache } from 'lru-cache';
import type { RE2JS } from 're2js';
import { messageOf } from '../../core/fault.ts';
import { quote } from '../../core/json.ts';
import { LIMITS } from '../../core/limits.ts';

const compiled = new LRUCache<string, RE2JS>({ max: 100 });
let library: typeof import('re2js') | undefined;

/** Throws an error that says what is wrong with the pattern. */
export function compilePattern(pattern: string): RE2JS {
  const known = compiled.get(pattern);
  if (known) return known;
  if (pattern.length > LIMITS.patternCharacters)
    throw new Error(`a pattern has at most ${LIMITS.patternCharacters} characters`);
  library ??= createRequire(import.meta.url)('re2js') as typeof import('re2js');
  try {
    const expression = library.RE2JS.compile(pattern);
    compiled.set(pattern, expression);
    return expression;
  } catch (error) {
    const cause = messageOf(error).replace('error parsing regexp: ', '').slice(0, 200);
    throw new Error(
      `${quote(pattern)} is not a pattern in RE2's syntax, which has no lookaround or backreferences: ${cause}`,
    );
  }
}

/** Whether the pattern occurs anywhere in the text. */
export function matchesPattern(text: string, pattern: string): boolean {
  return compilePattern(pattern).test(text);
}
