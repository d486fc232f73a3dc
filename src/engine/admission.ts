import { LRUCache } from 'lru-cache';
import { FairSlots, type Release } from '../core/fair-slots.ts';
import { Fault } from '../core/fault.ts';
import type { Infrastructure } from '../store/open.ts';
import { laneOf } from '../store/runs/lane.ts';
import type { Runs, Subject } from '../store/runs/runs.ts';
import type { RunRow } from '../store/schema/runs.ts';

/**
 * Limits how many runs this process has in memory, in total and for each workflow. The others wait in the store, in one
 * queue (a "lane") for each workflow. Free slots are shared fairly between lanes, so a flood on one workflow leaves room
 * for the others. This limits only the number of runs: their data is limited by the budgets in `core/memory.ts`.
 */
export class Admission {
  readonly #runs: Runs;
  readonly #slots: FairSlots;
  readonly #maxQueued: number;
  /** The runs that wait for a slot. One that is woken again meanwhile keeps its position. */
  readonly #waiting = new Set<string>();
  /**
   * The number of queued runs in each lane. It is read from the store, to include all processes, and cached for a
   * second.
   */
  readonly #queued = new LRUCache<string, Promise<{ count: number }>>({ max: 1_000, ttl: 1_000 });

  constructor({ settings }: Infrastructure, runs: Runs) {
    this.#runs = runs;
    this.#slots = new FairSlots({
      total: settings.get('max_runs'),
      reserved: 0,
      perKey: settings.get('max_runs_per_workflow'),
    });
    this.#maxQueued = settings.get('max_backlog');
  }

  /** Takes a slot, unless there is none or other runs of the lane are waiting for one. */
  enter(run: Subject): Release | undefined {
    const lane = laneOf(run);
    return this.#slots.hasRoom(lane) ? this.#slots.charge(lane, 1) : undefined;
  }

  /**
   * Puts a stored run at the end of its lane, and calls `admit` with its slot. If the whole process is full, this resolves
   * only then, so that on Postgres the process stops taking runs that another could start.
   */
  async defer(run: RunRow, admit: (slot: Release) => void): Promise<void> {
    const { id } = run;
    if (this.#waiting.has(id)) return;
    this.#waiting.add(id);
    const admitted = this.#slots.take(laneOf(run)).then((slot) => {
      this.#waiting.delete(id);
      admit(slot);
    });
    if (this.#slots.isFull) await admitted;
  }

  /** Counts a new queued run, or throws `rate_limited` if its lane's backlog is full. */
  async joinBacklog(run: Subject): Promise<void> {
    const counting = this.#queued.get(laneOf(run)) ?? this.#runs.countQueued(run).then((count) => ({ count }));
    this.#queued.set(laneOf(run), counting, { noUpdateTTL: true });
    if ((await counting).count++ < this.#maxQueued) return;
    const message = `${run.subject} has ${this.#maxQueued} runs waiting for their turn, which is the limit, so none was started. Try again shortly.`;
    throw new Fault('rate_limited', message, { details: { retry_after_seconds: 5 } });
  }
}
