/**
 * Runs templates and conditions without holding the event loop.
 *
 * An evaluation is a generator that asks its `Pacer` between operations whether to pause. It passes through up to four
 * states:
 *
 * - unwatched: it has done few operations, all on small values. It reads no clock and cannot pause, so an ordinary
 *   template is synchronous.
 * - inline: it goes on in its caller's stack for one slice. It skips this state if inline work has already used up its
 *   share of the current pass of the event loop.
 * - queued: it gets one slice at a time, and its caller gets a promise. There is one queue for each owner (a version of
 *   a workflow) and the queues take slices in rotation, so 150 heavy runs of one workflow get the share of one.
 * - away: it has left its queue until a worker thread has done one operation on a long text (see `long-text.ts`).
 *
 * Only the time inside slices and workers counts against the time limit. The trade-off against running all of it in a thread is that heavy
 * templates share one core with the server. In return their data is never copied, and copying 100,000 rows to a thread
 * would itself hold the event loop for longer than most filters take.
 */
import { jsonSize } from '../../core/json-size.ts';
import { LIMITS } from '../../core/limits.ts';

/** Work that yields wherever it may be paused. If it yields a promise, which must not reject, it waits for that. */
export type Sliced<T> = Generator<Promise<void> | undefined, T, undefined>;

/** Data holds no functions, so only a generator has this one. */
export function isSliced(result: unknown): result is Sliced<unknown> {
  return typeof result === 'object' && typeof (result as Sliced<unknown> | null)?.next === 'function';
}

/** The result of something that gives either its result or the work for it, as a filter does. */
export function* finish(outcome: unknown): Sliced<unknown> {
  return isSliced(outcome) ? yield* outcome : outcome;
}

/** The signal is read only when an evaluation has to wait, so that it can be made on first use. */
export interface Cancellation {
  readonly signal: AbortSignal;
}

const SLICE_MS = 1;
/** How much of one pass of the event loop all inline evaluations may take together. */
const INLINE_MS = 5;
const UNWATCHED_OPERATIONS = 100;
const SMALL_VALUE_BYTES = 2048;
/** How many of a queue's evaluations take slices. The others wait, and so hold no half-built results in memory. */
const ACTIVE_PER_QUEUE = 3;
/** A slice overruns when one operation cannot be divided. Past this, the server gets as long again before the next. */
const OVERRUN_MS = 20;

export class TimeLimitExceeded extends Error {}

/** Tells one evaluation when to pause, and adds up the time that it has used. */
export class Pacer {
  /** Evaluations with the same owner share one queue. */
  readonly owner: string;
  /** Once this aborts, the evaluation is dropped and its promise never settles, like all that its run waits for. */
  readonly cancellation: Cancellation | undefined;
  #unwatchedLeft = UNWATCHED_OPERATIONS;
  #sliceStart: number | undefined;
  #sliceEnd = 0;
  /** What counts against the time limit. The few milliseconds before the first pause do not. */
  usedMs = 0;

  constructor(owner: string, cancellation?: Cancellation) {
    this.owner = owner;
    this.cancellation = cancellation;
  }

  /** Call this before each operation, and yield if it is true. */
  shouldPause(): boolean {
    if (this.#unwatchedLeft-- > 0) return false;
    const now = performance.now();
    if (this.#sliceStart === undefined) this.startSlice(now, inlineMs < INLINE_MS ? SLICE_MS : 0);
    return now >= this.#sliceEnd;
  }

  /** Starts watching the clock if the next operation's input is large, since that one operation may then take long. */
  expect(input: unknown): void {
    if (this.#unwatchedLeft > 0 && !isSmall(input)) this.#unwatchedLeft = 0;
  }

  startSlice(now: number, lengthMs: number): void {
    this.#sliceStart = now;
    this.#sliceEnd = now + lengthMs;
  }

  /** How long the current slice has lasted, which is 0 for an evaluation that was never watched. */
  sliceMs(): number {
    return this.#sliceStart === undefined ? 0 : performance.now() - this.#sliceStart;
  }
}

function isSmall(value: unknown): boolean {
  if (typeof value === 'string') return value.length <= SMALL_VALUE_BYTES;
  return typeof value !== 'object' || jsonSize(value, SMALL_VALUE_BYTES) <= SMALL_VALUE_BYTES;
}

interface Job {
  work: Sliced<unknown>;
  pacer: Pacer;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/** By owner. The first queue is the next to get a slice, and no queue is empty. */
const queues = new Map<string, Job[]>();
let inlineMs = 0;
let isScheduled = false;

/** Gives the result at once if the work ends without a pause, and otherwise a promise of it. */
export function runInSlices<T>(work: Sliced<T>, pacer: Pacer): T | Promise<T> {
  try {
    const first = work.next();
    if (first.done) return first.value;
    return new Promise<T>((resolve, reject) => enqueue({ work, pacer, resolve, reject }, Infinity, first.value));
  } finally {
    const lengthMs = pacer.sliceMs();
    inlineMs += lengthMs;
    if (lengthMs > 0 || queues.size > 0) schedule(0);
  }
}

/** Puts a job at `position` in its owner's queue, after `awaited` if there is one. */
function enqueue(job: Job, position: number, awaited?: Promise<void>): void {
  if (awaited) {
    void awaited.then(() => {
      enqueue(job, ACTIVE_PER_QUEUE - 1);
      schedule(0);
    });
    return;
  }
  const queue = queues.get(job.pacer.owner) ?? [];
  queue.splice(position, 0, job);
  queues.set(job.pacer.owner, queue);
}

function schedule(delayMs: number): void {
  if (isScheduled) return;
  isScheduled = true;
  if (delayMs > 0) setTimeout(runNextSlice, delayMs);
  else setImmediate(runNextSlice);
}

function runNextSlice(): void {
  isScheduled = false;
  inlineMs = 0;
  const [next] = queues;
  if (!next) return;
  const [owner, queue] = next;
  const job = queue.shift() as Job;
  // Taking the queue out and putting it back moves it to the end of the rotation.
  queues.delete(owner);
  if (queue.length > 0) queues.set(owner, queue);
  const lengthMs = job.pacer.cancellation?.signal.aborted ? 0 : runSlice(job);
  if (queues.size > 0) schedule(lengthMs > OVERRUN_MS ? lengthMs : 0);
}

/** Runs a job up to its next pause, and gives the time that this took. */
function runSlice(job: Job): number {
  const { work, pacer } = job;
  const cpuBefore = process.cpuUsage();
  pacer.startSlice(performance.now(), SLICE_MS);
  try {
    if (pacer.usedMs > LIMITS.templateMs) throw new TimeLimitExceeded();
    const step = work.next();
    if (step.done) job.resolve(step.value);
    else enqueue(job, ACTIVE_PER_QUEUE - 1, step.value);
  } catch (error) {
    job.reject(error);
  }
  // On a busy machine a slice also waits for a core, which is not the template's doing.
  const { user, system } = process.cpuUsage(cpuBefore);
  const lengthMs = pacer.sliceMs();
  pacer.usedMs += Math.min(lengthMs, (user + system) / 1000);
  return lengthMs;
}
