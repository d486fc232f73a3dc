// The key-value store that a piece's actions share.
//
// Pieces change a stored value by reading it and then writing it back, so two calls at once would lose one change.
// A call therefore locks its connection's store when it first uses it, and holds the lock until it ends. There is one
// lock for the whole store, because locks for single keys could deadlock. Calls that use no store never wait.
//
// The lock is a row, so it holds across server processes. It is a lease that its holder keeps extending, and it lapses
// if that process dies. Each write commits only while the lease is still its own.

import { setTimeout as delay } from 'node:timers/promises';
import { sql } from 'kysely';
import { CLOCK_TOLERANCE_MS } from '../../core/clock.ts';
import { Fault } from '../../core/fault.ts';
import { newId } from '../../core/ids.ts';
import { type Json, stringifyJson } from '../../core/json.ts';
import { Conflict } from '../../store/database.ts';
import { type Change, guard } from '../../store/store.ts';
import type { AdapterHost } from '../added/adapter.ts';
import type { AppContext } from '../app.ts';
import type { StoreRequest } from './protocol.ts';

const MAX_VALUE_CHARACTERS = 512 * 1024;
const MAX_KEY_CHARACTERS = 256;
const LEASE_MS = 15_000;
const RETRY_MS = 15;

/**
 * One call's access to the store. Each connection has its own store, so one person's piece cannot read another's
 * values.
 */
export class PieceStore {
  readonly #host: AdapterHost;
  readonly #context: AppContext;
  readonly #subject: string;
  readonly #holder = newId('lock');
  #locking: Promise<void> | undefined;
  #leaseTimer: NodeJS.Timeout | undefined;
  #isClosed = false;

  /** `subject` names the workflow or agent, which has values of its own besides those of the whole space. */
  constructor(host: AdapterHost, context: AppContext, subject: string) {
    this.#host = host;
    this.#context = context;
    this.#subject = subject;
  }

  async use({ action, scope, key, value }: StoreRequest): Promise<Json> {
    if (key.length > MAX_KEY_CHARACTERS || stringifyJson(value).length > MAX_VALUE_CHARACTERS) {
      const text = `A piece may store values of up to ${MAX_VALUE_CHARACTERS} characters, under keys of up to ${MAX_KEY_CHARACTERS}. Store less.`;
      throw new Fault('too_large', text, { uncertain: true });
    }
    this.#locking ??= this.#lock();
    await this.#locking;
    const { infra, added } = this.#host;
    const { connection } = this.#context;
    const owner = scope === 'space' ? connection.key : `${connection.key}/${this.#subject}`;
    const name = { space: connection.space, app: connection.app, scope: owner, key };
    if (action === 'get') return (await added.values.get(name)) ?? null;
    await infra.store.commit([this.#extendLease(), ...added.values.put(name, value)]).catch((error) => {
      if (!(error instanceof Conflict)) throw error;
      const text =
        'The server stalled, and another call may have changed the stored value meanwhile, so it was not overwritten. Try again.';
      throw new Fault('conflict', text, { uncertain: true });
    });
    return value ?? null;
  }

  /**
   * Releases the lock. It never throws, because the call's result is still valid and an unreleased lock expires by
   * itself.
   */
  async close(): Promise<void> {
    this.#isClosed = true;
    if (!this.#locking) return;
    await this.#locking.catch(() => {});
    clearInterval(this.#leaseTimer);
    const { store } = this.#host.infra;
    const release = store.db.deleteFrom('app_locks').where((where) => where.and(this.#row()));
    await store.commit([release]).catch(() => {});
  }

  async #lock(): Promise<void> {
    while (!(await this.#tryToLock())) {
      if (this.#isClosed) throw new Fault('timed_out', 'The call ended while it waited for the store. Try again.');
      await delay(RETRY_MS);
    }
    // Ignore a failure here: the next write detects a lost lease.
    const extend = (): void => void this.#host.infra.store.commit([this.#extendLease()]).catch(() => {});
    this.#leaseTimer = setInterval(extend, LEASE_MS / 3).unref();
  }

  async #tryToLock(): Promise<boolean> {
    const { store, clock } = this.#host.infra;
    const now = clock.now();
    const { space, connection } = this.#row();
    // A lease that reaches further than any can was taken before the clock was set back, and has not been renewed since.
    const isLeased = sql<boolean>`app_locks.expires_at between ${now} and ${now + LEASE_MS + CLOCK_TOLERANCE_MS}`;
    const locks = store.db.selectFrom('app_locks').select('holder').where(isLeased);
    // Read before trying to write, to avoid a failed commit for every attempt.
    if (await locks.where((where) => where.and({ space, connection })).executeTakeFirst()) return false;
    const lease = { holder: this.#holder, expires_at: now + LEASE_MS };
    const take = store.db
      .insertInto('app_locks')
      .values({ ...this.#row(), ...lease })
      .onConflict((on) =>
        on.columns(['space', 'connection']).doUpdateSet(lease).where(sql<boolean>`not (${isLeased})`),
      );
    try {
      await store.commit([guard(take)]);
      return true;
    } catch (error) {
      if (error instanceof Conflict) return false;
      throw error;
    }
  }

  /** Conflicts when the lock has passed to another call. */
  #extendLease(): Change {
    const { store, clock } = this.#host.infra;
    const update = store.db.updateTable('app_locks').set({ expires_at: clock.now() + LEASE_MS });
    return guard(update.where((where) => where.and(this.#row())));
  }

  #row(): { space: string; connection: string; holder: string } {
    const { space, key } = this.#context.connection;
    return { space, connection: key, holder: this.#holder };
  }
}
