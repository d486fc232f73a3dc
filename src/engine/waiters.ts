import type { Ask } from '../asks/ask.ts';
import { Fault } from '../core/fault.ts';
import type { Records } from '../store/journal/records.ts';
import type { Runs } from '../store/runs/runs.ts';
import { isAtWork } from '../store/runs/states.ts';
import type { RunRow } from '../store/schema/runs.ts';

/** A run as it is on disk, with its journal where that is still at hand. */
export interface Snapshot {
  run: RunRow;
  records?: Records;
  /** Its pending asks, where they are known without a read. */
  pending?: Ask[];
}

type Waiter = (settled?: Snapshot) => void;

/** The callers that wait for a run to pause or end. */
export class Waiters {
  readonly #runs: Runs;
  readonly #isHere: (id: string) => boolean;
  readonly #byRun = new Map<string, Set<Waiter>>();
  #isReleased = false;

  /** `isHere` says whether this process is stepping a run, and so will tell of its end without being asked. */
  constructor(runs: Runs, isHere: (id: string) => boolean) {
    this.#runs = runs;
    this.#isHere = isHere;
  }

  async wait(id: string, waitMs: number): Promise<Snapshot> {
    const deadline = performance.now() + waitMs;
    for (let leftMs = waitMs; leftMs >= 1 && !this.#isReleased; leftMs = deadline - performance.now()) {
      // Listening begins before the state is read, so that an ending between the two is not missed.
      const { told, stop } = this.#listen(id, leftMs);
      try {
        const stored = this.#isHere(id) ? undefined : await this.#read(id);
        const settled = stored && !isAtWork(stored.run.state) ? stored : await told;
        if (settled) return settled;
      } finally {
        stop();
      }
    }
    return this.#read(id);
  }

  /** Without `settled`, those who wait read the run again. */
  tell(id: string, settled?: Snapshot): void {
    for (const waiter of this.#byRun.get(id) ?? []) waiter(settled);
  }

  /** Ends every wait, as the server stops. */
  release(): void {
    this.#isReleased = true;
    for (const id of this.#byRun.keys()) this.tell(id);
  }

  async #read(id: string): Promise<Snapshot> {
    const run = await this.#runs.get(id);
    if (run) return { run };
    throw new Fault('not_found', `There is no run "${id}".`, {
      next: [{ to: 'see the runs', call: 'list', input: { type: 'run' } }],
    });
  }

  #listen(id: string, waitMs: number): { told: Promise<Snapshot | undefined>; stop(): void } {
    let waiter!: Waiter;
    const told = new Promise<Snapshot | undefined>((resolve) => {
      waiter = resolve;
    });
    const waiters = this.#byRun.get(id) ?? new Set();
    this.#byRun.set(id, waiters.add(waiter));
    const timer = setTimeout(waiter, waitMs);
    return {
      told,
      stop: () => {
        clearTimeout(timer);
        waiters.delete(waiter);
        if (waiters.size === 0) this.#byRun.delete(id);
      },
    };
  }
}
