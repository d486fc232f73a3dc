// Repairs the timers after the clock has been set back.
//
// A timer that was set while the clock ran a day ahead would be a day late. So each timer stores when it was set, and
// one that was set "in the future" is moved. A clock that jumps forward needs no repair, and cannot be told apart from
// a machine that slept: everything that has become due simply fires.
import { sql } from 'kysely';
import { CLOCK_TOLERANCE_MS } from '../../core/clock.ts';
import type { Change, Store } from '../store.ts';

/**
 * What becomes of a timer that was set before the clock went back:
 * - `restart`: it keeps its length, counted from now. This suits a pause or a retry.
 * - `fire`: it fires now, and its handler works out the right time.
 * - `keep`: it keeps its date, because that is stored elsewhere or was promised to someone.
 */
export type AfterClockBack = 'restart' | 'fire' | 'keep';

/** A timer without a handler, which records the repair for `doctor`. Its id is the time that the clock had reached. */
const RECORD = 'clock-set-back';
const MAX_RECORD_MS = 7 * 86_400_000;

export class ClockChanges {
  readonly #store: Store;
  readonly #kinds: Record<'fire' | 'keep', string[]> = { fire: [], keep: [RECORD] };

  constructor(store: Store) {
    this.#store = store;
  }

  define(kind: string, rule: AfterClockBack): void {
    if (rule !== 'restart') this.#kinds[rule].push(kind);
  }

  /** If any timer was set in the future, returns the changes that repair them all, and the time that was reached. */
  async findRepair(
    now: number,
    setTimer: (kind: string, id: string, time: number) => Change[],
  ): Promise<{ reached: number; changes: Change[] } | undefined> {
    const { db } = this.#store;
    const isAffected = sql<boolean>`set_at > ${now + CLOCK_TOLERANCE_MS}`;
    const { reached } = await db
      .selectFrom('timers')
      .select(sql<number | null>`max(set_at)`.as('reached'))
      .where(isAffected)
      .executeTakeFirstOrThrow();
    if (reached === null) return undefined;
    const move = (time: ReturnType<typeof sql<number>>) =>
      db.updateTable('timers').set({ time, set_at: now }).where(isAffected);
    const { fire, keep } = this.#kinds;
    const changes = [
      ...fire.map((kind) => move(sql`${now}`).where('kind', '=', kind)),
      move(sql`time`).where('kind', 'in', keep),
      move(sql`time - set_at + ${now}`),
      ...setTimer(RECORD, String(reached), Math.min(reached, now + MAX_RECORD_MS)),
    ];
    return { reached, changes };
  }

  /** The latest time that the clock showed before it was set back, unless it has caught up or a week has passed. */
  async timeReached(): Promise<number | undefined> {
    const records = await this.#store.db.selectFrom('timers').select('id').where('kind', '=', RECORD).execute();
    return records.length > 0 ? Math.max(...records.map(({ id }) => Number(id))) : undefined;
  }
}
