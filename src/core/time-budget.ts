/** How often a paused budget looks whether it has been resumed, at most. */
const PAUSED_CHECK_MS = 20;

/**
 * A time limit whose clock stops while the work waits in a queue.
 *
 * A step's limit is meant to catch work that hangs. If it also counted the time spent behind other work, a step would
 * fail because its neighbours are busy, and a write could begin with no time left to finish.
 */
export class TimeBudget {
  readonly totalMs: number;
  readonly #now: () => number;
  #endsAt: number;
  #waits = 0;
  #pausedAt = 0;

  /** `now` gives milliseconds, and may run slower than real time but never faster. */
  constructor(totalMs: number, now: () => number = realTime) {
    this.totalMs = totalMs;
    this.#now = now;
    this.#endsAt = now() + totalMs;
  }

  /** Negative once the time is overspent. */
  get leftMs(): number {
    return this.#endsAt - (this.#waits > 0 ? this.#pausedAt : this.#now());
  }

  extend(ms: number): void {
    this.#endsAt += ms;
  }

  /** Stops the clock until `wait` settles. Whatever is waited for must have a limit of its own. */
  async excluding<T>(wait: Promise<T>): Promise<T> {
    if (this.#waits++ === 0) this.#pausedAt = this.#now();
    try {
      return await wait;
    } finally {
      if (--this.#waits === 0) this.#endsAt += this.#now() - this.#pausedAt;
    }
  }

  /** Calls `callback` when the time, and `graceMs` more, has been spent. Returns a function that cancels this. */
  whenSpent(callback: () => void, { graceMs = 0, keepsAlive = true } = {}): () => void {
    let timer: NodeJS.Timeout;
    const schedule = (): void => {
      timer = setTimeout(check, Math.max(this.leftMs + graceMs, this.#waits > 0 ? PAUSED_CHECK_MS : 0));
      if (!keepsAlive) timer.unref();
    };
    const check = (): void => (this.leftMs + graceMs > 0 ? schedule() : callback());
    schedule();
    return () => clearTimeout(timer);
  }

  /** A new signal that aborts as `AbortSignal.timeout` does, when the time has been spent. */
  signal(): AbortSignal {
    const controller = new AbortController();
    const abort = (): void =>
      controller.abort(new DOMException('The operation was aborted due to timeout', 'TimeoutError'));
    this.whenSpent(abort, { keepsAlive: false });
    return controller.signal;
  }
}

function realTime(): number {
  return performance.now();
}
