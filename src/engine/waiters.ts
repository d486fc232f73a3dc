import type { Ask } from '../asks/ask.ts';
import { Fault } from '../core/fault.ts';
import { Watchers } from '../core/watchers.ts';
import type { Records } from '../store/journal/records.ts';
import type { Runs } from '../store/runs/runs.ts';
import { isFinished, isRunnable } from '../store/runs/states.ts';
import type { RunRow } from '../store/schema/runs.ts';
import { HELD } from '../store/schema/upkeep.ts';

/** A run's stored row, with its records if they are still in memory. */
export interface LoadedRun {
  run: RunRow;
  records?: Records;
  /** Its pending asks, where they are known without a read. */
  pending?: Ask[];
}

/** The callers that wait for a run to pause or end. */
export class Waiters {
  readonly #runs: Runs;
  readonly #isHere: (id: string) => boolean;
  readonly #watchers = new Watchers<LoadedRun>();

  /** `isHere` says whether this process is stepping a run, and so will notify us when it pauses or ends. */
  constructor(runs: Runs, isHere: (id: string) => boolean) {
    this.#runs = runs;
    this.#isHere = isHere;
  }

  /** Waits for up to `waitMs` while the run is executing, and for up to `pausedMs` while it is paused. */
  wait(id: string, waitMs: number, pausedMs = 0): Promise<LoadedRun> {
    return this.#watchers.watch(id, {
      read: () => this.#read(id),
      waitMs: ({ run }) => (isExecuting(run) ? waitMs : isFinished(run.state) ? 0 : pausedMs),
      firstReadAfterMs: this.#isHere(id) ? waitMs : 0,
    });
  }

  /** Without `settled`, those who wait read the run again. */
  notify(id: string, settled?: LoadedRun): void {
    this.#watchers.notify(id, settled);
  }

  /** Ends every wait, as the server stops. */
  close(): void {
    this.#watchers.close();
  }

  async #read(id: string): Promise<LoadedRun> {
    const run = await this.#runs.get(id);
    if (run) return { run };
    throw new Fault('not_found', `There is no run "${id}".`, {
      next: [{ to: 'see the runs', call: 'list', input: { type: 'run' } }],
    });
  }
}

/** A run that is held after a restore is queued, but like a paused one it goes on only when a person says so. */
function isExecuting({ state, owner }: RunRow): boolean {
  return isRunnable(state) && owner !== HELD;
}
