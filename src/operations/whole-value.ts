/**
 * Serves a stored value of any size in full: as it is where that fits the reader, and otherwise as JSON text in pieces.
 *
 * A value of 60 MB is over 3,000 pieces for a model, so its text is kept for a while after each. Without that every
 * piece would load and serialise all of it. The text is the same whenever it is written, so a cursor stays valid when
 * the next piece is asked of another process, or after the text has been dropped.
 */

import { LRUCache } from 'lru-cache';
import type { Json } from '../core/json.ts';
import { JsonText } from '../core/json-text.ts';
import { LIMITS } from '../core/limits.ts';
import { withMemory } from '../core/memory.ts';
import type { LongText } from '../core/page.ts';
import { fitsIn } from '../core/shorten.ts';
import type { Call } from './call.ts';

const CACHE_BYTES = 4 * LIMITS.outputBytes;
const CACHE_MS = 60_000;

const texts = new LRUCache<string, JsonText>({
  maxSize: CACHE_BYTES,
  sizeCalculation: (text) => text.bytes,
  ttl: CACHE_MS,
  ttlAutopurge: true,
  updateAgeOnGet: true,
});

/** A stored value that is not loaded yet, with the size of its JSON. */
export interface Loadable<Value extends Json> {
  bytes: number;
  load(): Promise<Value>;
}

/**
 * The value or, if it is larger than any page, its JSON text. Pass either to `inFull` or `wholeOrPieces`. `key` must
 * change whenever the value may have, and the caller must have checked the reader's access.
 */
export async function valueOrText<Value extends Json>(
  key: string,
  find: () => Loadable<Value> | Promise<Loadable<Value>>,
  { space }: Call,
): Promise<Value | LongText> {
  const cached = texts.get(key);
  if (cached) return cached;
  const { bytes, load } = await find();
  return withMemory(space, bytes, async () => {
    // Another reader may have written it while this one waited for memory.
    const written = texts.get(key);
    if (written) return written;
    const value = await load();
    if (fitsIn(value, LIMITS.pageCharacters)) return value;
    const text = await JsonText.of(value);
    texts.set(key, text);
    return text;
  });
}
