/**
 * A run in memory. Its program starts as one task, and forks more for parallel arms and concurrent loop items. Each
 * task is either running or waiting for an answer or a time. When no task is running, the run pauses: we store what it
 * waits for and drop it from memory. So a paused run uses no memory, at the price of a replay when it wakes.
 */

import { type Answer, type Ask, type AskDraft, answerOf, type RecordedAnswer } from '../asks/ask.ts';
import type { Asks } from '../asks/asks.ts';
import type { Clock } from '../core/clock.ts';
import { Fault } from '../core/fault.ts';
import type { Json, JsonObject } from '../core/json.ts';
import { MEMORY, UNCOUNTED_BYTES } from '../core/memory.ts';
import { isTimeSliceOver } from '../core/time-slice.ts';
import type { Execution } from '../effects/execution.ts';
import type { AskKey, JournalEntry, StepChange } from '../store/journal/entries.ts';
import type { Path } from '../store/journal/path.ts';
import { type PathRecord, type Records, type StepRecord, unansweredAsks } from '../store/journal/records.ts';
import { laneOf } from '../store/runs/lane.ts';
import type { RunRow } from '../store/schema/runs.ts';
import type { Change } from '../store/store.ts';
import { type KeyPath, Packed, type Recorded } from '../store/values/packed.ts';
import type { RunData } from '../store/values/run-data.ts';
import { HEAVY_BYTES } from './crashes.ts';
import type { JournalWriter } from './journal-writer.ts';

/** What a task waits for. */
type WaitTarget =
  { kind: 'answer'; ask: string } | { kind: 'time'; until: number; isOver?(): Promise<boolean> } | { kind: 'restart' };

interface Wait {
  awaited: WaitTarget;
  resume(answer?: RecordedAnswer): void;
  cancelTimer?(): void;
}

// A shorter sleep stays in memory, so that a loop of short delays does not need a replay for each.
const MIN_PAUSE_MS = 5_000;
const NEVER = (): Promise<never> => new Promise(() => {});

export interface LiveRunDependencies {
  asks: Asks;
  clock: Clock;
  data: RunData;
  /** The limit on what one run may store. */
  maxRunMegabytes: number;
}

export class LiveRun implements Execution {
  readonly #writer: JournalWriter;
  readonly #deps: LiveRunDependencies;
  readonly #waits = new Set<Wait>();
  readonly #heldResources = new Set<() => void>();
  /** The memory that its tasks have reserved, and how many tasks wait for some. */
  readonly #reservations = new Map<() => void, Path>();
  #tasksReserving = 0;
  #runningTasks = 1;
  #isDraining = false;
  #abort: AbortController | undefined;
  /** True if a signal has arrived since the run last checked what its tasks are waiting for. */
  isSignalled = false;
  /** The asks that a new run has raised before its first commit. */
  readonly raised: Ask[] = [];

  constructor(writer: JournalWriter, deps: LiveRunDependencies) {
    this.#writer = writer;
    this.#deps = deps;
  }

  get run(): RunRow {
    return this.#writer.run;
  }

  get records(): Records {
    return this.#writer.records;
  }

  get signal(): AbortSignal {
    this.#abort ??= new AbortController();
    if (!this.#writer.isOpen) this.#abort.abort();
    return this.#abort.signal;
  }

  recall(path: Path): StepRecord | undefined {
    return this.#writer.records.step(path);
  }

  record(change: StepChange, changes?: readonly Change[]): void {
    this.#writer.append(Object.assign(change, { kind: 'step' } as const), changes);
  }

  append(entry: JournalEntry, changes?: readonly Change[]): void {
    this.#writer.append(entry, changes);
  }

  save(): Promise<void> {
    return this.#writer.save();
  }

  hold(release: () => void): () => void {
    this.#heldResources.add(release);
    return () => {
      this.#heldResources.delete(release);
      release();
    };
  }

  yieldIfNeeded(): Promise<void> | undefined {
    if (!this.#writer.isOpen) return NEVER();
    if (this.#isDraining) return this.#wait({ kind: 'restart' }).then(() => {});
    this.#checkSize();
    if (this.#writer.isBehind) return this.save().then(() => this.yieldIfNeeded());
    if (!isTimeSliceOver()) return undefined;
    return new Promise(setImmediate).then(() => this.yieldIfNeeded());
  }

  async load(value: Recorded | undefined, paths?: readonly KeyPath[]): Promise<Json> {
    await this.#prepareToRead(value);
    return this.#deps.data.load(value, paths);
  }

  member(value: Recorded | undefined, key: string | number): Promise<Recorded | undefined> {
    return this.#deps.data.member(value, key);
  }

  async reserve(path: Path, bytes: number): Promise<() => void> {
    if (bytes < UNCOUNTED_BYTES) return () => {};
    // Release the reservations of the enclosing steps. They cannot end before this step does, so waiting for their
    // memory would deadlock.
    for (const [free, holder] of this.#reservations) if (path.isInside(holder)) free();
    this.#tasksReserving++;
    this.#avoidDeadlock();
    const release = await MEMORY.steps.take(laneOf(this.run), this.signal, bytes).catch(NEVER);
    this.#tasksReserving--;
    const free = (): void => {
      this.#reservations.delete(free);
      release();
    };
    this.#reservations.set(free, path);
    if (this.#writer.isOpen && !this.#isDraining) return free;
    free();
    await this.yieldIfNeeded();
    return free;
  }

  async ask(key: AskKey, draft: () => AskDraft): Promise<Answer> {
    const known = this.records.ask(key);
    if (known?.answer !== undefined) return (await this.load(known.answer)) as Answer;
    const { path, purpose, round } = key;
    let id = known?.id;
    let answer = id === undefined ? undefined : await this.#answerTo(id);
    if (id === undefined) {
      const raised = this.#deps.asks.raise(this.run, draft());
      id = raised.ask.id;
      if (this.run.commits === 0) this.raised.push(raised.ask);
      this.append({ kind: 'ask_raised', path, purpose, round, id, value: raised.ask.content.packed_arguments });
      this.#writer.carry([{ deferred: raised.changes }]);
      void this.save();
    }
    answer ??= (await this.#wait({ kind: 'answer', ask: id })) as RecordedAnswer;
    this.append({ kind: 'ask_answered', path, purpose, round, value: answer });
    if (!(answer.arguments instanceof Packed)) return answer as Answer;
    return { ...answer, arguments: (await this.load(answer.arguments)) as JsonObject };
  }

  withdrawAsks(records: readonly PathRecord[]): void {
    const ids = unansweredAsks(records);
    if (ids.length > 0) this.#writer.carry(this.#deps.asks.withdraw(this.run, ids));
  }

  async sleep(until: number, isOver?: () => Promise<boolean>): Promise<void> {
    if (until <= this.#deps.clock.now() || (await isOver?.())) return;
    void this.save();
    await this.#wait({ kind: 'time', until, isOver });
  }

  async together<T>(tasks: readonly (() => Promise<T>)[]): Promise<PromiseSettledResult<T>[]> {
    let left = tasks.length;
    this.#runningTasks += Math.max(left - 1, 0);
    // The last task to end does not decrement the count, because the forking task resumes in its place.
    return Promise.allSettled(tasks.map((task) => task().finally(() => --left > 0 && this.#stopWorking())));
  }

  /** Called when something that the run waits for may have happened. */
  async nudge(): Promise<void> {
    this.isSignalled = true;
    await this.#checkWaits();
  }

  /** For shutdown: lets work in flight finish, starts nothing new, and leaves the run queued. */
  drain(): void {
    this.#isDraining = true;
    if (this.#runningTasks === 0) void this.#pause();
  }

  /** Frees what the run holds, once it has left this process. */
  drop(): void {
    for (const wait of this.#waits) wait.cancelTimer?.();
    this.#waits.clear();
    this.#abort?.abort();
    for (const release of [...this.#heldResources, ...this.#reservations.keys()]) release();
  }

  /** Checked before a step begins, so that the result of a write is always stored, even if it exceeds the limit. */
  #checkSize(): void {
    const { maxRunMegabytes } = this.#deps;
    if ((this.run.stored_bytes ?? 0) <= maxRunMegabytes * 2 ** 20) return;
    throw new Fault(
      'too_large',
      `The run has stored over ${maxRunMegabytes} MB, which is the limit, so its next step was not begun. Raise COUNTERSIGN_MAX_RUN_MEGABYTES, and the run can go on where it is.`,
      { next: [{ to: 'go on', call: 'retry_run', input: { id: this.run.id } }] },
    );
  }

  /**
   * Saves first in two cases. A loop's output is read from the stored journal, so that must be up to date. And before
   * we load a heavy value, the run must be stored as ours, so that a crash is counted against it.
   */
  async #prepareToRead(value: Recorded | undefined): Promise<void> {
    if (!(value instanceof Packed)) return;
    const isUnclaimed = this.run.state !== 'processing' && this.run.commits > 0;
    if (value.parts.some(({ value: { type, bytes } }) => type === 'items' || (isUnclaimed && bytes >= HEAVY_BYTES)))
      await this.save();
  }

  /**
   * A task that waits for a person keeps its memory until the run pauses, and the run cannot pause while another task
   * waits for memory. In that case the run's reservations are given up, though the data stays loaded until the pause.
   */
  #avoidDeadlock(): void {
    if (this.#tasksReserving > 0 && this.#waits.size > 0) for (const free of this.#reservations.keys()) free();
  }

  async #answerTo(id: string): Promise<RecordedAnswer | undefined> {
    const ask = await this.#deps.asks.get(id);
    return ask && answerOf(ask);
  }

  #wait(awaited: WaitTarget): Promise<RecordedAnswer | undefined> {
    if (!this.#writer.isOpen) return NEVER();
    return new Promise((resolve) => {
      const wait: Wait = {
        awaited,
        resume: (answer) => {
          if (!this.#writer.isOpen || !this.#waits.delete(wait)) return;
          wait.cancelTimer?.();
          this.#runningTasks++;
          resolve(answer);
        },
      };
      if (awaited.kind === 'time') wait.cancelTimer = this.#deps.clock.at(awaited.until, wait.resume);
      this.#waits.add(wait);
      this.#avoidDeadlock();
      this.#stopWorking();
    });
  }

  #stopWorking(): void {
    if (--this.#runningTasks === 0) void this.#pause();
  }

  /** Resumes each task whose wait is over. */
  async #checkWaits(): Promise<void> {
    if (!(await this.#writer.refresh())) return;
    for (const { awaited, resume } of this.#waits) {
      const answer = awaited.kind === 'answer' ? await this.#answerTo(awaited.ask) : undefined;
      if (answer || (awaited.kind === 'time' && (await awaited.isOver?.()))) resume(answer);
    }
  }

  async #pause(): Promise<void> {
    let readFailed = false;
    while (this.isSignalled && this.#runningTasks === 0 && this.#writer.isOpen) {
      this.isSignalled = false;
      await this.#checkWaits().catch(() => {
        readFailed = true;
      });
    }
    if (this.#runningTasks > 0 || !this.#writer.isOpen) return;
    const awaited = Array.from(this.#waits, (wait) => wait.awaited);
    const wakeAt = awaited.reduce((time, each) => (each.kind === 'time' ? Math.min(time, each.until) : time), Infinity);
    if (!this.#isDraining && wakeAt - this.#deps.clock.now() < MIN_PAUSE_MS) return;
    // If a signal could not be checked it may have been an answer, so leave the run queued to be woken again.
    if (readFailed || awaited.some(({ kind }) => kind === 'restart')) return this.#writer.close({ state: 'queued' });
    this.#writer.close({
      state: awaited.some(({ kind }) => kind === 'answer') ? 'approval_required' : 'waiting',
      wakeAt: Number.isFinite(wakeAt) ? wakeAt : undefined,
    });
  }
}
