/**
 * A limit on how much work is in progress at once, shared fairly between keys such as workflows, connections or files.
 *
 * A request is either waiting or holding a slot. The requests of one key are served in order. A free slot goes to the
 * waiting key that holds the fewest, and among equals to the one that has waited longest since it was last served.
 *
 * That order alone would still make a newcomer wait until some long job ends, so the last free slots are reserved:
 *
 * - A key that holds none may take any free slot, except that a key known to be slow does not get the very last one.
 * - A key that holds some must leave two free for each that it holds, up to `reserved`.
 *
 * A request may take many slots at once, as it does where each slot is a byte of memory. A key that holds none gets its
 * request as soon as any slot is free, so one that is larger than the whole limit is served too, and the limit can be
 * passed by one request.
 *
 * The trade-off is that reserved slots stay unused while a single key has work waiting.
 */
import { setMaxListeners } from 'node:events';
import { LRUCache } from 'lru-cache';

export interface SlotLimits {
  total: number;
  /** How many of `total` a busy key must leave to the others. Must be less than `total`. */
  reserved: number;
  /** The most that one key may hold. */
  perKey?: number;
  /** A key that holds none gets up to this many even when none are free. Default: 0. */
  alwaysGranted?: number;
}

/** Gives a slot back. Calling it again does nothing. */
export type Release = () => void;

interface Request {
  slots: number;
  grant(): void;
}

export class FairSlots {
  readonly #limits: Required<SlotLimits>;
  readonly #held = new Map<string, number>();
  /** In the order in which the keys were last served. */
  readonly #waiting = new Map<string, Set<Request>>();
  /** The mark expires, so that a steady stream of quick work cannot keep a slow key out for ever. */
  #slowKeys: LRUCache<string, true> | undefined;
  #free: number;

  constructor({ total, reserved, perKey = total, alwaysGranted = 0 }: SlotLimits) {
    this.#limits = { total, reserved, perKey, alwaysGranted };
    this.#free = total;
  }

  /** No slot is held or waited for. */
  get isUnused(): boolean {
    return this.#held.size === 0;
  }

  get isFull(): boolean {
    return this.#free <= 0;
  }

  /** Waits for a slot. If `signal` aborts first, the request leaves the queue and rejects with the signal's reason. */
  async take(key: string, signal?: AbortSignal, slots = 1): Promise<Release> {
    signal?.throwIfAborted();
    if (this.hasRoom(key, slots)) return this.charge(key, slots);
    await this.#wait(key, slots, signal);
    return this.#releaseOf(key, slots);
  }

  /** Whether `take` would not have to wait. */
  hasRoom(key: string, slots = 1): boolean {
    return !this.#waiting.has(key) && this.#mayTake(key, slots);
  }

  /** Takes slots whether or not they are free, for what is already in use. Others then wait until it is given back. */
  charge(key: string, slots: number): Release {
    this.#count(key, slots);
    return this.#releaseOf(key, slots);
  }

  /** Records whether the key's latest work was slow. A slow key does not get the last free slot. */
  markSlow(key: string, isSlow: boolean): void {
    if (!isSlow) return void this.#slowKeys?.delete(key);
    this.#slowKeys ??= new LRUCache({ max: 1_000, ttl: 60_000 });
    this.#slowKeys.set(key, true);
  }

  #releaseOf(key: string, slots: number): Release {
    let isHeld = true;
    return () => {
      if (!isHeld) return;
      isHeld = false;
      this.#count(key, -slots);
      this.#serve();
    };
  }

  #mayTake(key: string, slots: number): boolean {
    const { reserved, perKey, alwaysGranted } = this.#limits;
    const held = this.#held.get(key) ?? 0;
    if (held > 0) return held + slots <= perKey && this.#free - slots >= Math.min(2 * held, reserved);
    return slots <= alwaysGranted || this.#free > (reserved > 0 && this.#slowKeys?.has(key) ? 1 : 0);
  }

  #count(key: string, change: number): void {
    const held = (this.#held.get(key) ?? 0) + change;
    if (held === 0) this.#held.delete(key);
    else this.#held.set(key, held);
    this.#free -= change;
  }

  #wait(key: string, slots: number, signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve, reject) => {
      const queue = this.#waiting.get(key) ?? new Set();
      const grant = (): void => {
        signal?.removeEventListener('abort', leave);
        resolve();
      };
      const request = { slots, grant };
      const leave = (): void => {
        queue.delete(request);
        if (queue.size === 0) this.#waiting.delete(key);
        reject(signal?.reason);
        // The request behind it may be smaller, and fit.
        this.#serve();
      };
      this.#waiting.set(key, queue.add(request));
      // All the items of a loop wait with their run's one signal, which Node would report as a leak.
      if (signal) setMaxListeners(0, signal);
      signal?.addEventListener('abort', leave, { once: true });
    });
  }

  #serve(): void {
    for (let key = this.#nextKey(); key !== undefined; key = this.#nextKey()) {
      const queue = this.#waiting.get(key) as Set<Request>;
      const request = firstOf(queue);
      queue.delete(request);
      this.#waiting.delete(key);
      if (queue.size > 0) this.#waiting.set(key, queue);
      this.#count(key, request.slots);
      request.grant();
    }
  }

  #nextKey(): string | undefined {
    if (this.isFull && this.#limits.alwaysGranted === 0) return undefined;
    let next: string | undefined;
    let fewest = Number.POSITIVE_INFINITY;
    for (const [key, queue] of this.#waiting) {
      const held = this.#held.get(key) ?? 0;
      if (held >= fewest || !this.#mayTake(key, firstOf(queue).slots)) continue;
      if (held === 0) return key;
      [next, fewest] = [key, held];
    }
    return next;
  }
}

function firstOf(queue: Set<Request>): Request {
  return queue.values().next().value as Request;
}

/** The slots of one shared thing, such as a connection or a file. A name must always come with the same limits. */
export interface Queue extends SlotLimits {
  name: string;
}

/** `FairSlots` for any number of things. Those of a thing exist only while they are in use. */
export class Queues {
  readonly #byName = new Map<string, FairSlots>();

  async take(queue: Queue, key: string, signal?: AbortSignal): Promise<Release> {
    signal?.throwIfAborted();
    const slots = this.#byName.get(queue.name) ?? new FairSlots(queue);
    this.#byName.set(queue.name, slots);
    const release = await slots.take(key, signal);
    return () => {
      release();
      if (slots.isUnused && this.#byName.get(queue.name) === slots) this.#byName.delete(queue.name);
    };
  }
}
