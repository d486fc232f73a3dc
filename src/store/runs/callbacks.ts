/**
 * The callbacks of `wait` steps. Each wait has one slot, which the first to insert its row decides: a request fills it,
 * and a wait that expires closes it. So a request that was accepted is never passed over for the expiry.
 *
 * A row stays for as long as its run does, so that a repeat of the request is known as one.
 */
import { sql } from 'kysely';
import { type JsonObject, parseJson, stringifyJson } from '../../core/json.ts';
import type { RunTables } from '../schema/runs.ts';
import type { Change, Store } from '../store.ts';

export type CallbackKey = Omit<RunTables['callbacks'], 'payload'>;

export class Callbacks {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  async status(key: CallbackKey): Promise<'open' | 'filled' | 'closed'> {
    const row = await this.#row(key).select(sql<boolean>`payload is null`.as('isClosed')).executeTakeFirst();
    return row ? (row.isClosed ? 'closed' : 'filled') : 'open';
  }

  async payload(key: CallbackKey): Promise<JsonObject | undefined> {
    const row = await this.#row(key).select('payload').executeTakeFirst();
    return row?.payload ? parseJson<JsonObject>(row.payload) : undefined;
  }

  /** Conflicts unless the slot is open. */
  fill({ run_id, slot }: CallbackKey, payload: JsonObject): Change {
    return this.#store.db.insertInto('callbacks').values({ run_id, slot, payload: stringifyJson(payload) });
  }

  /** For a slot that is filled. */
  replace({ run_id, slot }: CallbackKey, payload: JsonObject): Change {
    const update = this.#store.db.updateTable('callbacks').set({ payload: stringifyJson(payload) });
    return update.where((where) => where.and({ run_id, slot }));
  }

  /** Does nothing unless the slot is open. */
  close({ run_id, slot }: CallbackKey): Change {
    return this.#store.db
      .insertInto('callbacks')
      .values({ run_id, slot, payload: null })
      .onConflict((on) => on.doNothing());
  }

  /** Does nothing unless the slot is closed. */
  reopen({ run_id, slot }: CallbackKey): Change {
    return this.#store.db
      .deleteFrom('callbacks')
      .where((where) => where.and({ run_id, slot }))
      .where('payload', 'is', null);
  }

  #row({ run_id, slot }: CallbackKey) {
    return this.#store.db.selectFrom('callbacks').where((where) => where.and({ run_id, slot }));
  }
}
