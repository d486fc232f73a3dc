// The statements on the `timers` table. `timers.ts` explains the states that they move a timer through.
import { sql } from 'kysely';
import { newId } from '../../core/ids.ts';
import type { TimerRow } from '../schema/runs.ts';
import { HELD } from '../schema/upkeep.ts';
import { type Change, guard, type Query, type Store } from '../store.ts';
import { STORE_QUEUE } from './queues.ts';

/** The `mark` of a timer whose owner repeats it from memory. */
export const REPEATING = 'repeating';

const PAGE_SIZE = 200;

export type TimerKey = Pick<TimerRow, 'kind' | 'id'>;

const isTimer = ({ kind, id }: TimerKey) => sql<boolean>`kind = ${kind} and id = ${id}`;
/** False once the timer has been set again, so that the end of one firing cannot undo the next. */
const isUnchanged = (timer: TimerRow) => sql<boolean>`${isTimer(timer)} and mark = ${timer.mark}`;

export class TimerTable {
  readonly #store: Store;
  readonly #worker: string;
  readonly #get: (key: TimerKey) => Query<TimerRow>;
  readonly #due: (values: { queue: string; now: number }) => Query<TimerRow>;

  constructor(store: Store, worker: string) {
    this.#store = store;
    this.#worker = worker;
    const timers = store.db.selectFrom('timers').selectAll();
    this.#get = store.prepare((key: TimerKey) => timers.where(isTimer(key)));
    this.#due = store.prepare(({ queue, now }: { queue: string; now: number }) =>
      timers
        .where('queue', '=', queue)
        .where('time', '<=', now)
        .where('owner', 'is', null)
        .orderBy('time')
        .limit(sql.lit(PAGE_SIZE)),
    );
  }

  async get(key: TimerKey): Promise<TimerRow | undefined> {
    return (await this.#store.rows(this.#get(key)))[0];
  }

  /** The oldest unclaimed timers of one queue that are due. */
  due(queue: string, now: number): Promise<TimerRow[]> {
    return this.#store.rows(this.#due({ queue, now }));
  }

  /** The queues with an unclaimed timer whose time is later than `after`, and not later than `until`. */
  async queuesDueBetween(after: number, until: number): Promise<string[]> {
    const rows = await this.#store.db
      .selectFrom('timers')
      .select('queue')
      .where('time', '>', after)
      .where('time', '<=', until)
      .where('owner', 'is', null)
      .distinct()
      .execute();
    return rows.map(({ queue }) => queue);
  }

  async firstTimeAfter(time: number): Promise<number | undefined> {
    const later = this.#store.db.selectFrom('timers').select('time').where('time', '>', time);
    return (await later.orderBy('time').limit(1).executeTakeFirst())?.time;
  }

  /** The unclaimed timer that has been due for longest, either in the store's own queue or in any other. */
  oldestDue(inStoreQueue: boolean, now: number): Promise<TimerRow | undefined> {
    return this.#store.db
      .selectFrom('timers')
      .selectAll()
      .where('queue', inStoreQueue ? '=' : '<>', STORE_QUEUE)
      .where('time', '<=', now)
      .where('owner', 'is', null)
      .orderBy('time')
      .limit(1)
      .executeTakeFirst();
  }

  /** A timer that is firing keeps its owner, so that no second process fires it at once. A repeating one is freed. */
  set({ kind, id }: TimerKey, time: number, set_at: number, queue: string | undefined): Change {
    const mark = newId('timer');
    // A restore holds timers under an owner that is no process, and setting one again must not release it.
    const owner = sql<string | null>`case when timers.mark = ${sql.lit(REPEATING)} and timers.owner <> ${sql.lit(HELD)}
      then null else timers.owner end`;
    return this.#store.db
      .insertInto('timers')
      .values({ kind, id, time, mark, set_at, queue: queue ?? STORE_QUEUE })
      .onConflict((conflict) => conflict.columns(['kind', 'id']).doUpdateSet({ time, mark, set_at, queue, owner }));
  }

  cancel(key: TimerKey): Change {
    return this.#store.db.deleteFrom('timers').where(isTimer(key));
  }

  /** Conflicts if another process was first, or the timer has been set again. */
  claim(timer: TimerRow): Change {
    return guard(this.#update().set({ owner: this.#worker }).where(isUnchanged(timer)).where('owner', 'is', null));
  }

  release(key: TimerKey): Change {
    return this.#update().set({ owner: null }).where(isTimer(key)).where('owner', '=', this.#worker);
  }

  remove(timer: TimerRow): Change {
    return this.#store.db.deleteFrom('timers').where(this.#isStillOurs(timer));
  }

  postpone(timer: TimerRow, time: number, set_at: number): Change {
    return this.#update().set({ time, set_at }).where(this.#isStillOurs(timer));
  }

  /** Conflicts if the timer has been set again. */
  keepRepeating(timer: TimerRow): Change {
    return guard(this.#update().set({ mark: REPEATING }).where(this.#isStillOurs(timer)));
  }

  #isStillOurs(timer: TimerRow) {
    return sql<boolean>`${isUnchanged(timer)} and owner = ${this.#worker}`;
  }

  #update() {
    return this.#store.db.updateTable('timers');
  }
}
