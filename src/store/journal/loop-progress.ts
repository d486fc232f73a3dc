import type { Json } from '../../core/json.ts';
import { LARGE_BYTES, type LargeValue, Packed, type Recorded, sizeOf } from '../values/packed.ts';
import type { Path } from './path.ts';

/**
 * All that a run remembers of a loop's finished items. Its size does not grow with their number, so neither does the cost
 * of a wake.
 */
export interface LoopProgress {
  /** Every item below this index has finished, except those in `open`. */
  next: number;
  /** Unfinished items below `next`. There are at most as many as the loop's concurrency. */
  open: number[];
  /** The size of the finished items' outputs, as a JSON list. */
  bytes: number;
  /** Those outputs by index, for as long as they are small. After that they are only in the journal. */
  outputs?: Json[];
  /** No entry of an item is at an earlier position in the journal. The first one to finish says so. */
  since: number;
}

export function newProgress(since = 0): LoopProgress {
  return { next: 0, open: [], bytes: 1, outputs: [], since };
}

export function finishItem(progress: LoopProgress, index: number, output: Recorded): void {
  if (index < progress.next) progress.open.splice(progress.open.indexOf(index), 1);
  for (; progress.next <= index; progress.next++) if (progress.next < index) progress.open.push(progress.next);
  progress.bytes += sizeOf(output) + 1;
  if (progress.bytes > LARGE_BYTES) progress.outputs = undefined;
  else if (progress.outputs) progress.outputs[index] = output as Json;
}

/** The indexes of the items that have not finished, in order, without end. Later progress does not change them. */
export function* unfinishedItems({ next, open }: LoopProgress = newProgress()): Generator<number, never> {
  yield* [...open];
  for (let index = next; ; index++) yield index;
}

/** The outputs of a loop whose items have all finished. A long list is gathered only if something reads it. */
export function loopOutput(
  run: string,
  path: Path,
  { next, bytes, outputs, since }: LoopProgress = newProgress(),
): Recorded {
  if (outputs) return outputs;
  const preview = [`… [${next} more items]`];
  const value: LargeValue = {
    run,
    type: 'items',
    id: path.text,
    length: next,
    chunkLength: next,
    bytes,
    preview,
    since,
  };
  return new Packed(null, [{ at: [], value }]);
}
