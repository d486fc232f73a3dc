import { LRUCache } from 'lru-cache';
import { Fault } from '../core/fault.ts';
import type { Infrastructure } from '../store/open.ts';
import { laneOf } from '../store/runs/lane.ts';
import type { Runs, Subject } from '../store/runs/runs.ts';

/** The runs of one workflow, agent or connection in this process. */
interface Lane {
  active: number;
  waiting: Set<string>;
}

/**
 * Limits how many runs this process has in memory, in total and for each workflow. The others wait in the store, in one
 * queue (a "lane") for each workflow. Free slots go to the lanes in rotation, so a flood on one workflow leaves room
 * for the others. This limits only the number of runs: their data is limited by the budgets in `core/memory.ts`.
 */
export class Admission {
  readonly #runs: Runs;
  readonly #maxRuns: number;
  readonly #maxPerLane: number;
  readonly #maxQueued: number;
  readonly #admit: (id: string, lane: string) => void;
  readonly #lanes = new Map<string, Lane>();
  /**
   * The number of queued runs in each lane. It is read from the store, to include all processes, and cached for a
   * second.
   */
  readonly #queued = new LRUCache<string, Promise<{ count: number }>>({ max: 1_000, ttl: 1_000 });
  readonly #roomWaiters: (() => void)[] = [];
  #active = 0;

  /** `admit` is called for a run that waited, with its slot already taken. */
  constructor(infra: Infrastructure, runs: Runs, admit: (id: string, lane: string) => void) {
    this.#runs = runs;
    this.#maxRuns = infra.settings.get('max_runs');
    this.#maxPerLane = infra.settings.get('max_runs_per_workflow');
    this.#maxQueued = infra.settings.get('max_backlog');
    this.#admit = admit;
  }

  /** Takes a slot, unless there is none or other runs of the lane are waiting for one. */
  enter(name: string): boolean {
    const lane = this.#lanes.get(name) ?? { active: 0, waiting: new Set() };
    if (this.#active >= this.#maxRuns || lane.active >= this.#maxPerLane || lane.waiting.size > 0) return false;
    this.#take(name, lane);
    return true;
  }

  /**
   * Puts a stored run at the end of its lane. While the whole process is full this does not resolve, so that on Postgres
   * it stops taking runs that another process could start.
   */
  async defer(name: string, id: string): Promise<void> {
    const lane = this.#lanes.get(name) ?? { active: 0, waiting: new Set() };
    this.#lanes.set(name, lane);
    lane.waiting.add(id);
    if (this.#active >= this.#maxRuns) await new Promise<void>((resolve) => this.#roomWaiters.push(resolve));
  }

  leave(name: string): void {
    const left = this.#lanes.get(name) as Lane;
    left.active--;
    this.#active--;
    if (left.active === 0 && left.waiting.size === 0) this.#lanes.delete(name);
    for (const [next, lane] of this.#lanes) {
      const [id] = lane.waiting;
      if (id === undefined || lane.active >= this.#maxPerLane) continue;
      lane.waiting.delete(id);
      // The map keeps its order of insertion, so this lane is now the last to be served.
      this.#lanes.delete(next);
      this.#take(next, lane);
      this.#admit(id, next);
      break;
    }
    const freed = this.#active < this.#maxRuns ? this.#roomWaiters.length : 1;
    for (const resolve of this.#roomWaiters.splice(0, freed)) resolve();
  }

  /** Counts a new queued run, or throws `rate_limited` if its lane's backlog is full. */
  async joinBacklog(run: Subject): Promise<void> {
    const counting = this.#queued.get(laneOf(run)) ?? this.#runs.countQueued(run).then((count) => ({ count }));
    this.#queued.set(laneOf(run), counting, { noUpdateTTL: true });
    if ((await counting).count++ < this.#maxQueued) return;
    const message = `${run.subject} has ${this.#maxQueued} runs waiting for their turn, which is the limit, so none was started. Try again shortly.`;
    throw new Fault('rate_limited', message, { details: { retry_after_seconds: 5 } });
  }

  #take(name: string, lane: Lane): void {
    this.#lanes.set(name, lane);
    lane.active++;
    this.#active++;
  }
}
