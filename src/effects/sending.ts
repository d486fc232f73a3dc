/**
 * One attempt at an effect, from its turn under the connection's rate to its last request.
 *
 * A write is in doubt only while a request that changes something may be under way. An action may read before it writes,
 * or write in batches, and wait for a turn in between. The doubt is lifted for such a wait, so a crash in it loses nothing.
 */
import type { Batch } from '../apps/app.ts';
import type { Pacer } from '../apps/pacing.ts';
import type { OutboundRequest } from '../connections/outbound.ts';
import type { Rate } from '../connections/rate.ts';
import type { EndTurn, RateLimiter } from '../connections/rate-limiter.ts';
import { Fault } from '../core/fault.ts';
import type { Json } from '../core/json.ts';
import { defineNote, type Note } from '../store/journal/entries.ts';
import { laneOf } from '../store/runs/lane.ts';
import type { Effect } from './effect.ts';
import { type Execution, noteEntry } from './execution.ts';

/** The latest batch that a bulk write has begun. */
export const ROWS_WRITTEN = defineNote<Batch>('rows_written');

/** The results of the batch that ends before row `end`. Each batch has its own note, so none is stored twice. */
function resultsBefore(end: number): Note<Json[]> {
  return defineNote(`row_results:${end}`);
}

export class Sending implements Pacer {
  readonly #execution: Execution;
  readonly #effect: Effect;
  readonly #rates: RateLimiter;
  readonly #turn: EndTurn | undefined;
  /** True for a write that has sent nothing which the journal does not know the result of. */
  #isClear: boolean;

  /** Make it before the attempt is recorded as begun. `turn` is the one that the attempt has taken. */
  constructor(execution: Execution, effect: Effect, isWrite: boolean, rates: RateLimiter, turn: EndTurn | undefined) {
    this.#execution = execution;
    this.#effect = effect;
    this.#rates = rates;
    this.#turn = turn;
    this.#isClear = isWrite && !execution.recall(effect.path)?.inDoubt;
  }

  async begin(): Promise<EndTurn | undefined> {
    return this.#turn;
  }

  async request(
    { method, isRead = method === 'GET' }: OutboundRequest,
    hasTurn: boolean,
  ): Promise<EndTurn | undefined> {
    const wasClear = this.#isClear;
    this.#isClear &&= isRead;
    if (hasTurn) return undefined;
    const turn = await this.#take(0);
    if (typeof turn !== 'number') return turn;
    if (wasClear) await this.#saveDoubt(false);
    const waitedFor = (await this.#take(Number.POSITIVE_INFINITY)) as EndTurn;
    if (wasClear) await this.#saveDoubt(true);
    return waitedFor;
  }

  /** This is also where a long bulk write stops when its run is cancelled or its server shuts down. */
  async beginBatch(batch: Batch, previous?: Json[]): Promise<void> {
    const { path } = this.#effect;
    if (previous) this.#execution.append(noteEntry(path, resultsBefore(batch.done), previous));
    this.#execution.append(noteEntry(path, ROWS_WRITTEN, batch));
    this.#execution.record({ path, status: 'begun', inDoubt: false });
    await this.#whileOwned(this.#execution.yieldIfNeeded());
    await this.#saveDoubt(true);
    this.#isClear = true;
  }

  rowResults(): Json[] {
    const { records } = this.#execution;
    const { path } = this.#effect;
    const results = new Array<Json>(records.note(path, ROWS_WRITTEN)?.done ?? 0).fill(null);
    for (let end = 1; end <= results.length; end++) {
      const batch = records.note(path, resultsBefore(end));
      if (batch) results.splice(end - batch.length, batch.length, ...batch);
    }
    return results;
  }

  #take(until: number): Promise<EndTurn | number> {
    const { connection } = this.#effect.connected;
    const { run, signal } = this.#execution;
    return this.#whileOwned(
      this.#rates.take(connection, connection.rate as Rate, { lane: laneOf(run), until, signal }),
    );
  }

  #saveDoubt(inDoubt: boolean): Promise<void> {
    this.#execution.record({ path: this.#effect.path, status: 'begun', inDoubt });
    return this.#whileOwned(this.#execution.save());
  }

  /** A promise of a run that has left this process never settles, but the call into the app has to end. */
  #whileOwned<T>(wait: Promise<T> | T): Promise<T> {
    return new Promise((resolve, reject) => {
      const stop = (): void => reject(new Fault('cancelled', 'The run was stopped before its next request.'));
      if (this.#execution.signal.aborted) stop();
      let isWaiting = true;
      const release = this.#execution.hold(() => isWaiting && stop());
      Promise.resolve(wait)
        .then(resolve, (error) => (this.#execution.signal.aborted ? stop() : reject(error)))
        .finally(() => {
          isWaiting = false;
          release();
        });
    });
  }
}
