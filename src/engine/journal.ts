import { setTimeout as delay } from 'node:timers/promises';
import { Fault, type FaultBody, Outage } from '../core/fault.ts';
import { stringifyJson } from '../core/json.ts';
import { LIMITS, megabytes } from '../core/limits.ts';
import { Conflict } from '../store/database.ts';
import type { Base } from '../store/open.ts';
import { addEntry, type Entry, isFinished, LEASE_MS, type Records, RUN_DUE_TIMER, type Runs } from '../store/runs.ts';
import type { RunRow, RunState } from '../store/schema/runs.ts';
import type { Change } from '../store/store.ts';

/** How a run leaves this process. */
export interface Ending {
  state: Exclude<RunState, 'processing' | 'cancelled'>;
  error?: FaultBody;
  wakeAt?: number;
}

/** Someone waits for the first commit, which holds what they asked for: the run itself, or their answers to it. */
export interface Opening {
  stored(): void;
  /** It is not tried again, and all that was recorded on the strength of it is dropped. */
  refused(error: unknown): void;
}

export interface JournalHooks {
  opening?: Opening;
  /** What goes in the same commit as a change of the run's state. */
  changesFor(run: RunRow, isFirst: boolean): Change[];
  /** Nothing more will be committed: the ending is on disk, or the run was lost, or could never be stored. */
  closed(error?: unknown): void;
}

/** What one commit carries. */
interface Batch {
  lines: string[];
  changes: Change[];
  savers: (() => void)[];
}

const RETRY_MS = 1_000;

/**
 * The journal of a run in memory, and its way to the disk. One commit is under way at a time, and is put together at
 * the last moment, so a run of plain steps costs one commit and a write's result shares one with the next write's
 * beginning. A new run's row is made by its first commit.
 */
export class Journal {
  readonly base: Base;
  readonly run: RunRow;
  readonly records: Records;
  /** No further work may begin. */
  isClosed = false;
  readonly #runs: Runs;
  readonly #hooks: JournalHooks;
  #batch: Batch = { lines: [], changes: [], savers: [] };
  #opening: Opening | undefined;
  #ending: Ending | undefined;
  #isCommitting = false;
  #isOver = false;
  /** The stored row names this process as its owner. */
  #isClaimed = false;
  #bytes = 0;
  #storedState: RunState;

  constructor(parts: { base: Base; runs: Runs }, run: RunRow, records: Records, hooks: JournalHooks) {
    this.base = parts.base;
    this.#runs = parts.runs;
    this.run = run;
    this.records = records;
    this.#hooks = hooks;
    this.#opening = hooks.opening;
    this.#storedState = run.state;
  }

  get isOpening(): boolean {
    return this.#opening !== undefined;
  }

  record(entry: Entry, changes?: readonly Change[]): void {
    const timed = Object.assign(entry, { at: this.base.clock.now() });
    const line = stringifyJson(timed);
    if (entry.output !== undefined || entry.input !== undefined) this.#checkSize(entry.path, line.length);
    this.#bytes += line.length;
    addEntry(this.records, timed);
    this.#batch.lines.push(line);
    if (changes) this.carry(changes);
  }

  /** Adds to the next commit. */
  carry(changes: readonly Change[]): void {
    this.#batch.changes.push(...changes);
  }

  save(): Promise<void> {
    return new Promise((resolve) => {
      this.#batch.savers.push(resolve);
      void this.#commitAll();
    });
  }

  close(ending: Ending): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.#ending = ending;
    void this.#commitAll();
  }

  /** Takes in the signals that have come. False when the run turns out to be cancelled. */
  async refresh(): Promise<boolean> {
    const stored = await this.#runs.get(this.run.id);
    if (stored?.state === 'cancelled') void this.save();
    // Once the ending is decided, a later count would hide a signal that the run has not acted on.
    else if (stored && !this.isClosed) this.run.signals = stored.signals;
    return stored?.state !== 'cancelled';
  }

  #checkSize(path: string, size: number): void {
    if (size > LIMITS.outputBytes) {
      throw new Fault(
        'too_large',
        `The data of ${path} is over the limit of ${megabytes(LIMITS.outputBytes)} for one step. Fetch or keep less at a time.`,
      );
    }
    if (this.#bytes + size > LIMITS.journalBytes) {
      throw new Fault(
        'too_large',
        `With ${path}, the run holds more than the limit of ${megabytes(LIMITS.journalBytes)}. Split the work over several runs.`,
      );
    }
  }

  async #commitAll(): Promise<void> {
    if (this.#isCommitting) return;
    this.#isCommitting = true;
    while (!this.#isOver && (this.#batch.savers.length > 0 || this.#ending)) await this.#commit();
    if (this.#isOver && !this.#ending && !this.#opening) await this.#keepResults();
    this.#isCommitting = false;
  }

  async #commit(): Promise<void> {
    const { run } = this;
    let taken: Batch | undefined;
    let ending: Ending | undefined;
    const began = performance.now();
    try {
      await this.base.store.commitLatest(() => {
        taken = this.#batch;
        ending = this.#ending;
        this.#batch = { lines: [], changes: [], savers: [] };
        return this.#changesOf(taken, ending);
      });
    } catch (error) {
      this.#putBack(taken);
      run.state = this.#storedState;
      // A stored run may hold the only record of what a write did, so it keeps trying while the disk is full.
      if (!this.#opening && error instanceof Outage) return void (await delay(RETRY_MS));
      if (!this.#opening && !(error instanceof Conflict))
        this.base.log.error({ err: error, run: run.id }, 'A run could not be stored');
      this.#ending = undefined;
      this.#end(error);
      return this.#opening?.refused(error);
    }
    this.#storedState = run.state;
    this.#isClaimed = true;
    run.commits++;
    this.#opening?.stored();
    this.#opening = undefined;
    // After a stall the run may have passed to another process, so a write waits for a commit that is still fresh.
    if (!ending && performance.now() - began > LEASE_MS / 2) this.#batch.savers.push(...(taken?.savers ?? []));
    else for (const resolve of taken?.savers ?? []) resolve();
    if (ending) this.#end();
  }

  #putBack(taken: Batch | undefined): void {
    const { lines, changes, savers } = this.#batch;
    if (taken)
      this.#batch = {
        lines: [...taken.lines, ...lines],
        changes: [...taken.changes, ...changes],
        savers: [...taken.savers, ...savers],
      };
  }

  #end(error?: unknown): void {
    this.isClosed = true;
    this.#isOver = true;
    this.#hooks.closed(error);
  }

  #changesOf({ lines, changes }: Batch, ending: Ending | undefined): Change[] {
    const { run, base } = this;
    const isFirst = run.commits === 0;
    run.state = ending?.state ?? 'processing';
    run.owner = ending ? null : base.dispatch.worker;
    run.error = ending?.error ? stringifyJson(ending.error) : null;
    run.finished_at = isFinished(run.state) ? base.clock.now() : null;
    const all: Change[] = [
      isFirst
        ? this.#runs.insert({ ...run, commits: 1 })
        : this.#runs[this.#isClaimed && !ending ? 'goOn' : 'advance'](run),
      ...changes,
    ];
    if (lines.length > 0)
      all.push(this.#runs.append({ run_id: run.id, position: run.commits, entries: `[${lines.join(',')}]` }));
    if (ending?.wakeAt !== undefined) all.push(...base.dispatch.at(RUN_DUE_TIMER, run.id, ending.wakeAt));
    if (ending?.state === 'queued') all.push(...base.dispatch.wake(run.id));
    if (isFirst || ending || run.state !== this.#storedState) all.push(...this.#hooks.changesFor(run, isFirst));
    return all;
  }

  /** A write that was in flight when its run was cancelled has still happened, and the record should say how it went. */
  async #keepResults(): Promise<void> {
    const { run, base } = this;
    const lines = this.#batch.lines
      .splice(0)
      .filter((line) => /^\{"path":"[^"]*","status":"(completed|failed)"/.test(line));
    try {
      if (lines.length === 0 || (await this.#runs.get(run.id))?.state !== 'cancelled') return;
      await base.store.commit([
        this.#runs.append({ run_id: run.id, position: run.commits++, entries: `[${lines.join(',')}]` }),
      ]);
    } catch (error) {
      base.log.warn({ err: error, run: run.id }, "A cancelled run's last result could not be stored");
    }
  }
}
