/**
 * The one way for a call to wait until something stored reaches a state, such as a run that pauses or ends.
 *
 * A watch alternates between reading the state and sleeping until it is notified or its time is over. It is registered
 * before its first read, and a notification that comes during a read is remembered, so no change is missed. A
 * notification says only that the state may have changed: one too many costs a read, and nothing else.
 */

export interface Watch<State> {
  read(): Promise<State>;
  /** How long to wait in all, counted from the start of the watch, while it is in this state. Zero ends the watch. */
  waitMs(state: State): number;
  /** Where a notification is sure to come, the first read can be put off until then, but at most this long. */
  firstReadAfterMs?: number;
}

/** The watches on one kind of thing, by its id. A notifier that has the new state at hand passes it as `Known`. */
export class Watchers<Known = never> {
  readonly #byId = new Map<string, Set<Sleeper<Known>>>();
  #isClosed = false;

  /** Gives the last state that was seen. */
  async watch<State>(id: string, watch: Watch<State | Known>): Promise<State | Known> {
    const began = performance.now();
    const sleeper = new Sleeper<Known>();
    const sleepers = this.#byId.get(id) ?? new Set();
    this.#byId.set(id, sleepers.add(sleeper));
    try {
      let leftMs = this.#isClosed ? 0 : (watch.firstReadAfterMs ?? 0);
      for (;;) {
        const state = (await sleeper.sleep(leftMs)) ?? (await watch.read());
        leftMs = watch.waitMs(state) - (performance.now() - began);
        if (leftMs < 1 || this.#isClosed) return state;
      }
    } finally {
      sleepers.delete(sleeper);
      if (sleepers.size === 0) this.#byId.delete(id);
    }
  }

  /** Without `known`, each watch reads the state for itself. */
  notify(id: string, known?: Known): void {
    for (const sleeper of this.#byId.get(id) ?? []) sleeper.wake(known);
  }

  /** Has every watch read its state again, as is needed when notifications may have been lost. */
  notifyAll(): void {
    for (const id of this.#byId.keys()) this.notify(id);
  }

  /** Ends every watch, present and future, with the state as it is. */
  close(): void {
    this.#isClosed = true;
    this.notifyAll();
  }
}

class Sleeper<Known> {
  /** The latest notification that has not been acted on. */
  #notification: { known: Known | undefined } | undefined;
  #resume: (() => void) | undefined;

  wake(known: Known | undefined): void {
    this.#notification = { known };
    this.#resume?.();
  }

  async sleep(ms: number): Promise<Known | undefined> {
    if (!this.#notification && ms >= 1) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.#resume = resolve;
        timer = setTimeout(resolve, ms).unref();
      });
      clearTimeout(timer);
    }
    const known = this.#notification?.known;
    this.#notification = undefined;
    return known;
  }
}
