/**
 * Back-pressure for results whose size is not known until they arrive: a reply, the rows of a query, what code returns.
 *
 * A small result is taken at once. A large one stays where it is, in the socket or in the worker, until there is room
 * for it in `MEMORY.results`, and holds that room until it has been stored. An HTTP body must be received whole before
 * it can be parsed, so it first takes room in `MEMORY.downloads`, which is outside the heap.
 *
 * The trade-off is that the other side is kept waiting, and may give up on a connection that is not read for long.
 */
import type { Release } from './fair-slots.ts';
import { LIMITS } from './limits.ts';
import { MEMORY } from './memory.ts';

/** What is reserved for a large result that does not announce its size. */
const ASSUMED_BYTES = LIMITS.outputBytes / 4;
/** A call that holds room may itself be waiting for a worker that waits for room. This limit ends such a circle. */
const MAX_WAIT_MS = 120_000;

/** The memory that the results of one call hold. */
export class ResultMemory {
  readonly #key: string;
  readonly #held: Release[] = [];
  #download: Release | undefined;
  #isReleased = false;

  /** Memory is shared fairly between keys, which are workflows. */
  constructor(key: string) {
    this.#key = key;
  }

  get isHeld(): boolean {
    return this.#held.length > 0;
  }

  /** Waits until a body may be received. The room is held until `reserve` has found room to parse it. */
  async reserveDownload(bytes = ASSUMED_BYTES): Promise<void> {
    // A call that waited for more while it held some could deadlock with another that does the same.
    if (this.isHeld || this.#download) return;
    const release = await MEMORY.downloads.take(this.#key, undefined, Math.min(bytes, LIMITS.outputBytes));
    if (this.#isReleased || this.#download) release();
    else this.#download = release;
  }

  /** Waits until a result with this much JSON may be brought onto the heap. */
  async reserve(bytes = ASSUMED_BYTES): Promise<void> {
    const { results } = MEMORY;
    const size = Math.min(bytes, LIMITS.outputBytes);
    const charge = (): Release => results.charge(this.#key, size);
    const mustWait = !this.isHeld && !results.hasRoom(this.#key, size);
    this.#held.push(
      mustWait ? await results.take(this.#key, AbortSignal.timeout(MAX_WAIT_MS), size).catch(charge) : charge(),
    );
    this.#download?.();
    this.#download = undefined;
    if (this.#isReleased) this.release();
  }

  release(): void {
    this.#isReleased = true;
    this.#download?.();
    for (const release of this.#held.splice(0)) release();
  }
}
