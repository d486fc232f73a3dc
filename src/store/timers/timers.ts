// Fires the stored timers.
//
// Each process keeps one alarm, for the earliest timer that it knows of. When the alarm rings, the process finds the
// queues in which something has become due. It then works through each queue separately, as slots allow (see
// `queues.ts`), so a long backlog in one queue is never read on the way to another.
//
// A timer is in one of these states:
// - Waiting: it has no owner. Any process may claim it once it is due and a slot is free.
// - Firing: its owner is running the handler. Afterwards the row is deleted, unless the timer was set again meanwhile.
//   If the handler throws, the timer waits again for a few seconds.
// - Repeating: the handler had nothing to store and asked to be called again. The owner keeps the timer, and the next
//   time only in its memory. The stored time stays in the past.
//
// When an owner dies, its timers wait again and fire at once. The trade-off of repeating is therefore an early call
// after a restart, in return for polls that write nothing while nothing happens.
import { type Clock, isFromFuture, isoTime } from '../../core/clock.ts';
import type { Release } from '../../core/fair-slots.ts';
import type { Log } from '../../core/log.ts';
import { Conflict } from '../database.ts';
import type { TimerRow } from '../schema/runs.ts';
import type { Change, Store } from '../store.ts';
import { ClockChanges } from './clock-changes.ts';
import { callOfQueue, type OutsideCall, QueueSlots, queueOf, STORE_QUEUE } from './queues.ts';
import { REPEATING, type TimerKey, TimerTable } from './table.ts';

const RETRY_MS = 5_000;
const CLOCK_CHECK_MS = 1_000;
/** The store is also checked this often, in case a process whose clock was ahead has ended. */
const STORED_CLOCK_CHECK_MS = 60_000;

/** Asks for another call at `repeatAt`, without storing that time. A restart may make that call come early. */
export type TimerOutcome = { repeatAt: number } | undefined;

/** How late the timers are, for monitoring. */
export interface TimerBacklog {
  /** Of the timers that only use the store. */
  lagMs: number;
  /** The call to an outside service that has waited longest for a slot. */
  outside?: OutsideCall & { lagMs: number };
  /** See `ClockChanges.timeReached`. */
  clockReached?: number;
}

interface TimerDependencies {
  store: Store;
  clock: Clock;
  log: Log;
  worker: string;
  fire(kind: string, id: string): Promise<TimerOutcome>;
}

const nameOf = ({ kind, id }: TimerKey): string => `${kind} ${id}`;

export class Timers {
  readonly clockChanges: ClockChanges;
  readonly #deps: TimerDependencies;
  readonly #table: TimerTable;
  readonly #slots = new QueueSlots();
  readonly #stopping = new AbortController();
  /** The queues that are being worked through, each with whether it has to be read once more. */
  readonly #activeQueues = new Map<string, boolean>();
  readonly #firing = new Map<string, { mark: string; ended: Promise<void> }>();
  /** The timers that this process will return to by itself: repeating ones, and those that met a store error. */
  readonly #kept = new Map<string, { timer: TimerRow; time: number; cancel: () => void }>();
  #alarm: { time: number; cancel: () => void } | undefined;
  /** The queues of all timers up to this time have been found already. */
  #scannedUntil = -1;
  /** The latest time that this process has based a timer on. */
  #latestTimeUsed = 0;
  #clockCheck: NodeJS.Timeout | undefined;
  #storedClockCheckAt = 0;

  constructor(deps: TimerDependencies) {
    this.#deps = deps;
    this.#table = new TimerTable(deps.store, deps.worker);
    this.clockChanges = new ClockChanges(deps.store);
  }

  /** No timer is firing in this process, and none that it keeps in memory is due. */
  get isIdle(): boolean {
    const now = this.#deps.clock.now();
    return this.#firing.size === 0 && ![...this.#kept.values()].some(({ time }) => time <= now);
  }

  set(kind: string, id: string, time: number, call?: OutsideCall): Change[] {
    return [this.#table.set({ kind, id }, time, this.#useNow(), call && queueOf(call)), () => this.#expect(time)];
  }

  cancel(kind: string, id: string): Change[] {
    return [this.#table.cancel({ kind, id })];
  }

  /** Reads all the stored timers now, including those that other processes set, and goes on firing them when due. */
  check(): void {
    if (this.#stopping.signal.aborted) return;
    if (!this.#clockCheck) {
      this.#clockCheck = setInterval(() => this.#checkClock(), CLOCK_CHECK_MS).unref();
      setImmediate(() => this.#checkClock());
    }
    this.#scannedUntil = -1;
    this.#setAlarm(this.#deps.clock.now());
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    clearInterval(this.#clockCheck);
    this.#alarm?.cancel();
    for (const { cancel } of this.#kept.values()) cancel();
    await Promise.all(Array.from(this.#firing.values(), ({ ended }) => ended));
  }

  async backlog(): Promise<TimerBacklog> {
    const now = this.#deps.clock.now();
    const own = await this.#table.oldestDue(true, now);
    let oldest: { queue: string; time: number } | undefined = await this.#table.oldestDue(false, now);
    for (const { timer, time } of this.#kept.values()) {
      if (timer.queue !== STORE_QUEUE && time < (oldest?.time ?? now)) oldest = { queue: timer.queue, time };
    }
    return {
      lagMs: now - (own?.time ?? now),
      outside: oldest && { ...callOfQueue(oldest.queue), lagMs: now - oldest.time },
      clockReached: await this.clockChanges.timeReached(),
    };
  }

  get #isRunning(): boolean {
    return this.#clockCheck !== undefined && !this.#stopping.signal.aborted;
  }

  #useNow(): number {
    const now = this.#deps.clock.now();
    this.#latestTimeUsed = Math.max(this.#latestTimeUsed, now);
    return now;
  }

  /** Makes sure that a timer stored for `time` is found. */
  #expect(time: number): void {
    this.#scannedUntil = Math.min(this.#scannedUntil, time - 1);
    this.#setAlarm(time);
  }

  #setAlarm(time: number): void {
    if (!this.#isRunning || (this.#alarm && this.#alarm.time <= time)) return;
    this.#alarm?.cancel();
    const cancel = this.#deps.clock.at(time, () => {
      this.#alarm = undefined;
      this.#scan().catch((error) => this.#readAgainLater(error));
    });
    this.#alarm = { time, cancel };
  }

  #readAgainLater(error: unknown): void {
    if (!this.#isRunning) return;
    this.#deps.log.warn({ err: error }, 'Timers could not be read, and will be read again');
    this.#scannedUntil = -1;
    this.#setAlarm(this.#deps.clock.now() + RETRY_MS);
  }

  async #scan(): Promise<void> {
    const [after, now] = [this.#scannedUntil, this.#useNow()];
    this.#scannedUntil = now;
    for (const queue of await this.#table.queuesDueBetween(after, now)) void this.#workThrough(queue);
    const next = await this.#table.firstTimeAfter(now);
    if (next !== undefined) this.#setAlarm(next);
  }

  /** Fires a page of a queue's due timers. Each one that ends calls this again, which is how the next page is reached. */
  async #workThrough(queue: string): Promise<void> {
    const isActive = this.#activeQueues.has(queue);
    this.#activeQueues.set(queue, true);
    if (isActive) return;
    try {
      while (this.#isRunning && this.#activeQueues.get(queue)) {
        this.#activeQueues.set(queue, false);
        for (const timer of await this.#table.due(queue, this.#deps.clock.now())) {
          // The slot comes before the claim, so that a process with room can take what this one would only hold.
          const release = await this.#slots.take(queue, this.#stopping.signal);
          this.#begin(timer, release, () => this.#claimAndFire(timer));
        }
      }
    } catch (error) {
      this.#readAgainLater(error);
    } finally {
      this.#activeQueues.delete(queue);
    }
  }

  /** Runs `work` in the slot that was taken for `timer`, unless that timer is firing already. */
  #begin(timer: TimerRow, release: Release, work: () => Promise<void>): void {
    const name = nameOf(timer);
    const earlier = this.#firing.get(name);
    if (earlier || !this.#isRunning) {
      release();
      // It was set again while it was firing, perhaps in another queue.
      if (earlier?.mark !== timer.mark) void earlier?.ended.then(() => this.#workThrough(timer.queue));
      return;
    }
    this.#forget(name);
    const ended = work()
      .finally(() => {
        this.#firing.delete(name);
        release();
      })
      .then(
        () => void this.#workThrough(timer.queue),
        (error) => {
          if (error instanceof Conflict) void this.#workThrough(timer.queue);
          else this.#returnAt(timer, this.#deps.clock.now() + RETRY_MS);
        },
      );
    this.#firing.set(name, { mark: timer.mark, ended });
  }

  async #claimAndFire(timer: TimerRow): Promise<void> {
    await this.#deps.store.commit([this.#table.claim(timer)]);
    await this.#fire(timer);
  }

  async #fire(timer: TimerRow): Promise<void> {
    const { store, log, fire } = this.#deps;
    const { kind, id } = timer;
    let ending = [this.#table.remove(timer)];
    try {
      const outcome = await fire(kind, id);
      if (outcome && (await this.#keepRepeating(timer))) return this.#returnAt(timer, outcome.repeatAt);
    } catch (error) {
      log.warn({ err: error, kind, id }, 'Due work failed, and will be tried again');
      const now = this.#useNow();
      ending = [this.#table.postpone(timer, now + RETRY_MS, now), () => this.#expect(now + RETRY_MS)];
    }
    await store.commit([...ending, this.#table.release(timer)]);
  }

  /** Returns false if the timer was set again while it fired, in which case that time stands. */
  async #keepRepeating(timer: TimerRow): Promise<boolean> {
    try {
      if (timer.mark !== REPEATING) await this.#deps.store.commit([this.#table.keepRepeating(timer)]);
      return true;
    } catch (error) {
      if (error instanceof Conflict) return false;
      throw error;
    }
  }

  #returnAt(timer: TimerRow, time: number): void {
    if (!this.#isRunning) return;
    const name = nameOf(timer);
    this.#forget(name);
    this.#useNow();
    const cancel = this.#deps.clock.at(time, () => {
      this.#slots.take(timer.queue, this.#stopping.signal).then(
        (release) => this.#begin(timer, release, () => this.#resume(timer)),
        // The process is stopping.
        () => {},
      );
    });
    this.#kept.set(name, { timer, time, cancel });
  }

  #forget(name: string): void {
    this.#kept.get(name)?.cancel();
    this.#kept.delete(name);
  }

  /** The row is read again, since the timer may have been set, cancelled or taken over since this process last saw it. */
  async #resume(key: TimerKey): Promise<void> {
    const { store, worker } = this.#deps;
    const timer = await this.#table.get(key);
    if (timer?.owner !== worker) return;
    if (timer.mark === REPEATING) return this.#fire(timer);
    await store.commit([this.#table.release(timer), () => this.#expect(timer.time)]);
  }

  #checkClock(): void {
    const now = this.#deps.clock.now();
    const hasGoneBack = isFromFuture(this.#latestTimeUsed, now);
    if (!this.#isRunning || (!hasGoneBack && performance.now() < this.#storedClockCheckAt)) return;
    this.#storedClockCheckAt = performance.now() + STORED_CLOCK_CHECK_MS;
    if (hasGoneBack) {
      this.#latestTimeUsed = now;
      for (const { timer } of [...this.#kept.values()]) this.#returnAt(timer, now);
      this.check();
    }
    this.#repair(now).catch((error) => this.#readAgainLater(error));
  }

  async #repair(now: number): Promise<void> {
    const { store, log } = this.#deps;
    const repair = await this.clockChanges.findRepair(now, (kind, id, time) => this.set(kind, id, time));
    if (!repair || !this.#isRunning) return;
    await store.commit([...repair.changes, () => this.check()]);
    log.warn({ reached: isoTime(repair.reached) }, 'The clock was set back, so timers were moved');
  }
}
