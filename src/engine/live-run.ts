/**
 * A run in memory. Its program starts as one task, and forks more for branches and loop items that run side by side.
 * Each task is either at work or waiting for an answer or a time. When no task is at work, the run pauses: what it
 * waits for is stored, and it is dropped from memory. So a paused run costs rows and no memory, at the price of a replay
 * when it wakes.
 */

import { type Answer, type Ask, type AskDraft, answerOf, type RecordedAnswer } from '../asks/ask.ts';
import type { Asks } from '../asks/asks.ts';
import type { Clock } from '../core/clock.ts';
import { Fault } from '../core/fault.ts';
import type { Json, JsonObject } from '../core/json.ts';
import { MEMORY, UNCOUNTED_BYTES } from '../core/memory.ts';
import { isTimeSliceOver } from '../core/time-slice.ts';
import type { Execution } from '../effects/execution.ts';
import type { AskKey, Entry, StepChange } from '../store/journal/entries.ts';
import type { Path } from '../store/journal/path.ts';
import { type PathRecord, type Records, type StepRecord, unansweredAsks } from '../store/journal/records.ts';
import type { RunRow } from '../store/schema/runs.ts';
import type { Change } from '../store/store.ts';
import { type KeyPath, Packed, type Recorded } from '../store/values/packed.ts';
import type { RunData } from '../store/values/run-data.ts';
import { laneOf } from './admission.ts';
import { HEAVY_BYTES } from './crashes.ts';
import type { JournalWriter } from './journal-writer.ts';

/** What a task waits for. */
type Awaited =
  { kind: 'answer'; ask: string } | { kind: 'time'; until: number; isOver?(): Promise<boolean> } | { kind: 'restart' };

interface Wait {
  awaited: Awaited;
  resume(answer?: RecordedAnswer): void;
  cancelTimer?(): void;
}

// A shorter sleep is waited out in memory, which spares a loop of short delays a replay for each.
const SHORTEST_PAUSE_MS = 5_000;
const NEVER = (): Promise<never> => new Promise(() => {});

export interface LiveRunParts {
  asks: Asks;
  clock: Clock;
  data: RunData;
  /** The limit on what one run may store. */
  maxRunMegabytes: number;
}

export class LiveRun implements Execution {
  readonly #writer: JournalWriter;
  readonly #parts: LiveRunParts;
  readonly #waits = new Set<Wait>();
  readonly #holdings = new Set<() => void>();
  /** The memory that its tasks have reserved, and how many tasks wait for some. */
  readonly #reservations = new Map<() => void, Path>();
  #tasksReserving = 0;
  #tasksAtWork = 1;
  #isDraining = false;
  #abort: AbortController | undefined;
  /** A signal has come since the run last checked what its tasks wait for. */
  isSignalled = false;
  /** The asks that a new run has raised before its first commit. */
  readonly raised: Ask[] = [];

  constructor(writer: JournalWriter, parts: LiveRunParts) {
    this.#writer = writer;
    this.#parts = parts;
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

  append(entry: Entry, changes?: readonly Change[]): void {
    this.#writer.append(entry, changes);
  }

  save(): Promise<void> {
    return this.#writer.save();
  }

  hold(release: () => void): () => void {
    this.#holdings.add(release);
    return () => {
      this.#holdings.delete(release);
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
    return this.#parts.data.load(value, paths);
  }

  member(value: Recorded | undefined, key: string | number): Promise<Recorded | undefined> {
    return this.#parts.data.member(value, key);
  }

  async reserve(path: Path, bytes: number): Promise<() => void> {
    if (bytes < UNCOUNTED_BYTES) return () => {};
    // The steps around this one cannot end before it does, so it must not wait for their memory.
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
      const raised = this.#parts.asks.raise(this.run, draft());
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
    if (ids.length > 0) this.#writer.carry(this.#parts.asks.withdraw(this.run, ids));
  }

  async sleep(until: number, isOver?: () => Promise<boolean>): Promise<void> {
    if (until <= this.#parts.clock.now() || (await isOver?.())) return;
    void this.save();
    await this.#wait({ kind: 'time', until, isOver });
  }

  async together<T>(tasks: readonly (() => Promise<T>)[]): Promise<PromiseSettledResult<T>[]> {
    let left = tasks.length;
    this.#tasksAtWork += Math.max(left - 1, 0);
    // The last one to end hands its count back to the task that forked them.
    return Promise.allSettled(tasks.map((task) => task().finally(() => --left > 0 && this.#stopWorking())));
  }

  /** Something that the run waits for may have happened. */
  async nudge(): Promise<void> {
    this.isSignalled = true;
    await this.#checkWaits();
  }

  /** Lets what is in flight end, begins nothing new, and leaves the run queued. */
  drain(): void {
    this.#isDraining = true;
    if (this.#tasksAtWork === 0) void this.#pause();
  }

  /** Frees what the run holds, once it has left this process. */
  drop(): void {
    for (const wait of this.#waits) wait.cancelTimer?.();
    this.#waits.clear();
    this.#abort?.abort();
    for (const release of [...this.#holdings, ...this.#reservations.keys()]) release();
  }

  /** The limit is met before a step begins, so the result of a write is stored whatever it brings the run to. */
  #checkSize(): void {
    const { maxRunMegabytes } = this.#parts;
    if ((this.run.stored_bytes ?? 0) <= maxRunMegabytes * 2 ** 20) return;
    throw new Fault(
      'too_large',
      `The run has stored over ${maxRunMegabytes} MB, which is the limit, so its next step was not begun. Raise COUNTERSIGN_MAX_RUN_MEGABYTES, and the run can go on where it is.`,
      { next: [{ to: 'go on', call: 'retry_run', input: { id: this.run.id } }] },
    );
  }

  /** A loop's output is gathered from the stored journal. And a crash counts against a run only if its claim is stored. */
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
    const ask = await this.#parts.asks.get(id);
    return ask && answerOf(ask);
  }

  #wait(awaited: Awaited): Promise<RecordedAnswer | undefined> {
    if (!this.#writer.isOpen) return NEVER();
    return new Promise((resolve) => {
      const wait: Wait = {
        awaited,
        resume: (answer) => {
          if (!this.#writer.isOpen || !this.#waits.delete(wait)) return;
          wait.cancelTimer?.();
          this.#tasksAtWork++;
          resolve(answer);
        },
      };
      if (awaited.kind === 'time') wait.cancelTimer = this.#parts.clock.at(awaited.until, wait.resume);
      this.#waits.add(wait);
      this.#avoidDeadlock();
      this.#stopWorking();
    });
  }

  #stopWorking(): void {
    if (--this.#tasksAtWork === 0) void this.#pause();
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
    while (this.isSignalled && this.#tasksAtWork === 0 && this.#writer.isOpen) {
      this.isSignalled = false;
      await this.#checkWaits().catch(() => {
        readFailed = true;
      });
    }
    if (this.#tasksAtWork > 0 || !this.#writer.isOpen) return;
    const awaited = Array.from(this.#waits, (wait) => wait.awaited);
    const wakeAt = awaited.reduce((time, each) => (each.kind === 'time' ? Math.min(time, each.until) : time), Infinity);
    if (!this.#isDraining && wakeAt - this.#parts.clock.now() < SHORTEST_PAUSE_MS) return;
    // A signal that could not be checked may be an answer, so the run is left to be woken again.
    if (readFailed || awaited.some(({ kind }) => kind === 'restart')) return this.#writer.close({ state: 'queued' });
    this.#writer.close({
      state: awaited.some(({ kind }) => kind === 'answer') ? 'approval_required' : 'waiting',
      wakeAt: Number.isFinite(wakeAt) ? wakeAt : undefined,
    });
  }
}
