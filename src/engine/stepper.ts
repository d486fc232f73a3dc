import type { Ask } from '../asks/ask.ts';
import type { Asks } from '../asks/asks.ts';
import { Fault, Outage, toFault } from '../core/fault.ts';
import type { Json } from '../core/json.ts';
import type { Execution } from '../effects/execution.ts';
import { Conflict } from '../store/database.ts';
import type { Base } from '../store/open.ts';
import {
  INPUT,
  isAtWork,
  isFinished,
  OUTPUT,
  type RecordedRun,
  type Records,
  RUN_DUE_TIMER,
  type Runs,
} from '../store/runs.ts';
import type { RunRow } from '../store/schema/runs.ts';
import { HELD } from '../store/schema/upkeep.ts';
import type { Change } from '../store/store.ts';
import { Admission, laneOf } from './admission.ts';
import { Journal, type Opening } from './journal.ts';
import { LiveRun } from './live-run.ts';
import { type Snapshot, Waiters } from './waiters.ts';

/** A kind of run: a workflow, one effect, or a session's turn. */
export interface Program {
  /** Gives the run's output, or throws its fault. See `Execution` for what it must allow for. */
  run(execution: Execution, input: Json): Promise<Json | undefined>;
  /** It heeds `Execution.isAhead`, so it may be stepped with answers that are not on disk yet. */
  readonly mayRunAhead?: boolean;
  /** What to commit together with a change of the run's state, which `run` already has. */
  changesFor?(run: RunRow, records?: Readonly<Records>): Change[];
}

/** The topic on which a stored run's id is told when it pauses or ends. */
export const RUN_SETTLED = 'run-settled';
/** The topic on which a run's owner is told to look at it again. */
export const RUN_NUDGED = 'run-nudged';

const OUTAGE_RETRY_MS = 2_000;
const FAILURE_RETRY_MS = 30_000;

interface Held {
  /** Absent while the run is being read in. */
  live?: LiveRun;
  isSignalled?: boolean;
}

/** The runs that this process is stepping. */
export class Stepper {
  readonly programs = new Map<string, Program>();
  readonly admission: Admission;
  readonly waiters: Waiters;
  /** The runs that have ended in this process. */
  readonly ended = { completed: 0, failed: 0, cancelled: 0 };
  readonly #base: Base;
  readonly #runs: Runs;
  readonly #asks: Asks;
  readonly #held = new Map<string, Held>();
  #drained: (() => void) | undefined;

  constructor(base: Base, { runs, asks }: { runs: Runs; asks: Asks }) {
    const { dispatch, store } = base;
    this.#base = base;
    this.#runs = runs;
    this.#asks = asks;
    this.admission = new Admission(base, (id, lane) => this.#wakeLogged(id, lane));
    this.waiters = new Waiters(runs, (id) => this.#held.has(id));
    dispatch.handle('run', (id) => this.#wake(id));
    dispatch.handle(RUN_DUE_TIMER, (id) => store.commit(runs.signal(id)));
    dispatch.listen(RUN_NUDGED, (id) => void (this.#held.has(id) && this.#wakeLogged(id)));
    // A run in this process tells its waiters itself, and can hand them its journal.
    dispatch.listen(RUN_SETTLED, (id) => void (this.#held.has(id) || this.waiters.tell(id)));
  }

  get isStopping(): boolean {
    return this.#drained !== undefined;
  }

  /** Steps a run that is not stored yet and has its place. Resolves once its first commit is on disk. */
  begin(run: RunRow, input: Json, changes?: readonly Change[]): Promise<Snapshot> {
    return new Promise((resolve, reject) => {
      const records: Records = new Map();
      const live: LiveRun = this.#hold(run, records, {
        // Nobody can have answered an ask that was stored with the run itself.
        stored: () => resolve(isAtWork(run.state) ? { run: { ...run } } : { run, records, pending: live.raised }),
        refused: reject,
      });
      try {
        live.record({ path: INPUT, status: 'completed', output: input }, changes);
      } catch (error) {
        this.#release(run.id, laneOf(run));
        throw error;
      }
      void this.#step(live);
    });
  }

  /**
   * Steps a paused run with the answers that `changes` store, so that they share a commit with what they lead to.
   * Resolves once that is on disk. Gives nothing where this run cannot carry them, or their commit failed.
   */
  async runAhead(id: string, closed: readonly Ask[], changes: readonly Change[]): Promise<RecordedRun | undefined> {
    const run = this.#held.has(id) ? undefined : await this.#runs.get(id);
    if (run?.state !== 'approval_required' || run.owner !== null) return undefined;
    if (!this.programs.get(run.program)?.mayRunAhead) return undefined;
    const records = await this.#runs.records(id);
    if (this.#drained || this.#held.has(id) || !this.admission.enter(laneOf(run))) return undefined;
    return new Promise((resolve) => {
      const live = this.#hold(run, records, {
        stored: () => resolve({ run: { ...run }, records }),
        refused: () => resolve(undefined),
      });
      live.runAhead(closed, changes);
      void this.#step(live);
    });
  }

  /** Lets effects in flight end, for up to `graceMs`, and leaves their runs queued for the next start. */
  async stop(graceMs: number): Promise<void> {
    await new Promise<void>((resolve) => {
      this.#drained = resolve;
      setTimeout(resolve, graceMs).unref();
      for (const { live } of this.#held.values()) live?.drain();
      if (this.#held.size === 0) resolve();
    });
    this.waiters.release();
  }

  #hold(run: RunRow, records: Records, opening?: Opening): LiveRun {
    const program = this.programs.get(run.program);
    const journal = new Journal({ base: this.#base, runs: this.#runs }, run, records, {
      changesFor: (_, isFirst) => [
        ...(program?.changesFor?.(run, records) ?? []),
        // Nobody can be waiting for a run that is not stored yet.
        ...(isFirst || isAtWork(run.state) ? [] : this.#base.dispatch.tell(RUN_SETTLED, run.id)),
      ],
      opening,
      closed: (error) => {
        live.drop();
        this.#release(run.id, laneOf(run));
        if (!error && (run.state === 'completed' || run.state === 'failed')) this.ended[run.state]++;
        // What came while it was pausing, or whatever took it from us, is in the store for a fresh look.
        if (error) this.#wakeAfter(run.id, error);
        else if (run.state === 'queued' || (live.isSignalled && !isFinished(run.state))) this.#wakeLogged(run.id);
        // Only an end is certain. A pause may have been stored as queued, for a signal from another process.
        this.waiters.tell(run.id, !error && isFinished(run.state) ? { run, records } : undefined);
      },
    });
    const live: LiveRun = new LiveRun(journal, this.#asks);
    this.#held.set(run.id, { live });
    return live;
  }

  #release(id: string, lane: string | undefined): void {
    this.#held.delete(id);
    if (lane !== undefined && !this.#drained) this.admission.leave(lane);
    if (this.#held.size === 0) this.#drained?.();
  }

  async #step(live: LiveRun): Promise<void> {
    // Stores or claims the run. Where the rest of it is quick, that shares this commit.
    void live.save();
    try {
      const program = this.programs.get(live.run.program) as Program;
      const output = await program.run(live, live.recall(INPUT)?.output ?? null);
      if (output !== undefined) live.record({ path: OUTPUT, status: 'completed', output });
      live.end('completed');
    } catch (error) {
      if (error instanceof Outage) return live.end('queued');
      if (!(error instanceof Fault))
        this.#base.log.error({ err: error, run: live.run.id }, 'A run failed unexpectedly');
      live.end('failed', toFault(error).toJSON());
    }
  }

  #wakeAfter(id: string, cause: unknown): void {
    const delayMs = cause instanceof Conflict ? 0 : cause instanceof Outage ? OUTAGE_RETRY_MS : FAILURE_RETRY_MS;
    setTimeout(() => this.#wakeLogged(id), delayMs).unref();
  }

  #wakeLogged(id: string, lane?: string): void {
    this.#wake(id, lane).catch((error) => {
      if (!(error instanceof Outage))
        this.#base.log.error({ err: error, run: id }, 'A run could not be woken, and will be tried again');
      this.#wakeAfter(id, error);
    });
  }

  /**
   * Safe to call for any run at any time: the stored state says whether there is anything to do.
   * `place` is the lane in which the run already has its place, if it has one.
   */
  async #wake(id: string, place?: string): Promise<void> {
    if (this.#drained) return;
    const known = this.#held.get(id);
    if (known) {
      if (place !== undefined) queueMicrotask(() => this.admission.leave(place));
      known.isSignalled = true;
      return known.live?.nudge();
    }
    const held: Held = {};
    this.#held.set(id, held);
    let lane = place;
    let deferral: Promise<void> | undefined;
    try {
      const run = await this.#takeable(id);
      if (run && lane === undefined) {
        if (this.admission.enter(laneOf(run))) lane = laneOf(run);
        else deferral = this.admission.defer(laneOf(run), id);
      }
      if (run && !deferral) {
        const live = this.#hold(run, await this.#runs.records(id));
        live.isSignalled = held.isSignalled ?? false;
        if (this.#drained) live.drain();
        void this.#step(live);
      }
    } finally {
      if (this.#held.get(id) === held) {
        this.#release(id, lane);
        this.waiters.tell(id);
        if (held.isSignalled && !deferral) this.#wakeLogged(id);
      }
    }
    return deferral;
  }

  /** The run, if it has work to do and no live process is doing it. One that is gets a nudge. */
  async #takeable(id: string): Promise<RunRow | undefined> {
    const { dispatch, store } = this.#base;
    const run = await this.#runs.get(id);
    if (!run || !isAtWork(run.state) || run.owner === HELD) return undefined;
    if (run.owner === null || run.owner === dispatch.worker || !(await dispatch.isAlive(run.owner))) return run;
    await store.commit(dispatch.tell(RUN_NUDGED, id));
    return undefined;
  }
}
