/**
 * Takes the journal of a run in memory to the disk. It has three phases:
 *
 *   open      The run's program may record entries and ask for them to be saved.
 *   closing   The run's next state is decided, and its last commit is under way. No new work may begin.
 *   closed    That commit is on disk, or the run was cancelled or taken over by another process.
 *
 * One commit is under way at a time, and it is put together at the last moment. So a run of plain steps costs one
 * commit, and a write's result shares one with the beginning of the next write. The price is that a plain step can be
 * lost in a crash and be run again, which is harmless because it has no effect.
 */
import { setTimeout as delay } from 'node:timers/promises';
import { Fault, Outage } from '../core/fault.ts';
import { jsonSize } from '../core/json-size.ts';
import { LIMITS, megabytes } from '../core/limits.ts';
import { Conflict } from '../store/database.ts';
import type { Entry, TimedEntry } from '../store/journal/entries.ts';
import type { Records } from '../store/journal/records.ts';
import type { Base } from '../store/open.ts';
import { LEASE_MS, type Runs } from '../store/runs/runs.ts';
import type { RunRow } from '../store/schema/runs.ts';
import type { Change } from '../store/store.ts';
import type { Lifecycle, Transition } from './lifecycle.ts';

export interface WriterParts {
  base: Base;
  runs: Runs;
  lifecycle: Lifecycle;
}

export interface WriterHooks {
  /** A commit is on disk. */
  committed?(): void;
  /** Nothing more will be committed. Without an `error`, the run's next state is on disk. */
  closed(error?: unknown): void;
}

/** What one commit carries, and who waits for it. */
interface Batch {
  entries: TimedEntry[];
  changes: Change[];
  waiters: (() => void)[];
}

type Phase = { name: 'open' } | { name: 'closing'; to: Transition } | { name: 'closed' };

const RETRY_MS = 1_000;
const GO_ON: Transition = { state: 'processing' };

export class JournalWriter {
  /** The run as of its latest commit. A new run's row is made by its first commit. */
  run: RunRow;
  readonly records: Records;
  readonly #parts: WriterParts;
  readonly #hooks: WriterHooks;
  #phase: Phase = { name: 'open' };
  #batch: Batch = { entries: [], changes: [], waiters: [] };
  #isCommitting = false;
  /** How many of the run's signals it has taken in. */
  #signals: number;
  #bytes = 0;

  constructor(parts: WriterParts, run: RunRow, records: Records, hooks: WriterHooks) {
    this.#parts = parts;
    this.run = run;
    this.records = records;
    this.#hooks = hooks;
    this.#signals = run.signals;
  }

  get isOpen(): boolean {
    return this.#phase.name === 'open';
  }

  append(entry: Entry, changes?: readonly Change[]): void {
    this.#checkSize(entry);
    const timed = Object.assign(entry, { at: this.#parts.base.clock.now() });
    this.records.apply(timed);
    this.#batch.entries.push(timed);
    if (changes) this.carry(changes);
  }

  /** Adds to the next commit. */
  carry(changes: readonly Change[]): void {
    this.#batch.changes.push(...changes);
  }

  save(): Promise<void> {
    return new Promise((resolve) => {
      this.#batch.waiters.push(resolve);
      void this.#commitAll();
    });
  }

  close(to: Transition): void {
    if (!this.isOpen) return;
    this.#phase = { name: 'closing', to };
    void this.#commitAll();
  }

  /** Takes in the signals that have come. False when the run turns out to be cancelled. */
  async refresh(): Promise<boolean> {
    const stored = await this.#parts.runs.get(this.run.id);
    // This commit will conflict, which closes the writer.
    if (stored?.state === 'cancelled') void this.save();
    // Once a pause is decided, a later count would hide a signal that the run has not acted on.
    else if (stored && this.isOpen) this.#signals = stored.signals;
    return stored?.state !== 'cancelled';
  }

  #checkSize(entry: Entry): void {
    const size = jsonSize(entry, LIMITS.outputBytes);
    const what = 'path' in entry ? entry.path : `the run's ${entry.kind}`;
    const hasData = entry.kind !== 'step' || 'input' in entry || 'output' in entry;
    if (hasData && size > LIMITS.outputBytes) {
      throw new Fault(
        'too_large',
        `The data of ${what} is over the limit of ${megabytes(LIMITS.outputBytes)} for one step. Fetch or keep less at a time.`,
      );
    }
    if (hasData && this.#bytes + size > LIMITS.journalBytes) {
      throw new Fault(
        'too_large',
        `With ${what}, the run holds more than the limit of ${megabytes(LIMITS.journalBytes)}. Split the work over several runs.`,
      );
    }
    this.#bytes += size;
  }

  async #commitAll(): Promise<void> {
    if (this.#isCommitting) return;
    this.#isCommitting = true;
    while (this.#phase.name === 'closing' || (this.isOpen && this.#batch.waiters.length > 0)) await this.#commit();
    while (this.#phase.name === 'closed' && this.#batch.entries.length > 0) await this.#keepResults();
    this.#isCommitting = false;
  }

  async #commit(): Promise<void> {
    const { base, runs, lifecycle } = this.#parts;
    let taken: Batch | undefined;
    let next = this.run;
    const began = performance.now();
    try {
      await base.store.commitLatest(() => {
        const { entries, changes } = this.#batch;
        taken = this.#batch;
        this.#batch = { entries: [], changes: [], waiters: [] };
        const { id, commits } = this.run;
        const carried = entries.length > 0 ? [...changes, runs.journals.append(id, commits, entries)] : changes;
        this.run.signals = this.#signals;
        const moved = lifecycle.transition(this.run, this.#phase.name === 'closing' ? this.#phase.to : GO_ON, carried);
        next = moved.run;
        return moved.changes;
      });
    } catch (error) {
      if (taken) this.#putBack(taken);
      return this.#afterFailure(error);
    }
    this.run = next;
    this.#hooks.committed?.();
    const waiters = taken?.waiters ?? [];
    // After a stall the run may have passed to another process, so a write waits for a commit that is still fresh.
    const isStale = next.state === 'processing' && performance.now() - began > LEASE_MS / 2;
    if (isStale) this.#batch.waiters.push(...waiters);
    else for (const resolve of waiters) resolve();
    if (next.state !== 'processing') this.#close();
  }

  async #afterFailure(error: unknown): Promise<void> {
    // Whoever starts a run hears why it could not be stored, and decides whether to try again.
    if (this.run.commits === 0) return this.#close(error);
    // A stored run may hold the only record of what a write did, so it keeps trying while the store is down.
    if (error instanceof Outage) return delay(RETRY_MS);
    if (!(error instanceof Conflict))
      this.#parts.base.log.error({ err: error, run: this.run.id }, 'A run could not be stored');
    this.#close(error);
  }

  #putBack(taken: Batch): void {
    const { entries, changes, waiters } = this.#batch;
    this.#batch = {
      entries: [...taken.entries, ...entries],
      changes: [...taken.changes, ...changes],
      waiters: [...taken.waiters, ...waiters],
    };
  }

  #close(error?: unknown): void {
    this.#phase = { name: 'closed' };
    this.#hooks.closed(error);
  }

  /** A write that was in flight when its run was cancelled has still happened, and the record should say how it went. */
  async #keepResults(): Promise<void> {
    const { base, runs } = this.#parts;
    const { run } = this;
    const results = this.#batch.entries
      .splice(0)
      .filter((entry) => entry.kind === 'step' && (entry.status === 'completed' || entry.status === 'failed'));
    try {
      if (results.length === 0 || (await runs.get(run.id))?.state !== 'cancelled') return;
      await base.store.commit([runs.journals.append(run.id, run.commits++, results)]);
    } catch (error) {
      base.log.warn({ err: error, run: run.id }, "A cancelled run's last result could not be stored");
    }
  }
}
