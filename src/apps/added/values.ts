import { createHmac, timingSafeEqual } from 'node:crypto';
import type { Secrets } from '../../connections/secrets.ts';
import { digest } from '../../core/ids.ts';
import { type Json, parseJson, stringifyJson } from '../../core/json.ts';
import type { Infrastructure } from '../../store/open.ts';
import type { Change } from '../../store/store.ts';

export type AppValueKey = { space: string; app: string; scope: string; key: string };

/**
 * A sealed key-value store. It holds the state that apps keep between calls, and the payloads of callbacks for paused
 * calls.
 */
export class AppValues {
  readonly #infra: Infrastructure;
  readonly #secrets: Secrets;

  constructor(infra: Infrastructure, secrets: Secrets) {
    this.#infra = infra;
    this.#secrets = secrets;
  }

  async get(name: AppValueKey): Promise<Json | undefined> {
    const values = this.#infra.store.db.selectFrom('app_values').select('value');
    const row = await values.where((where) => where.and(name)).executeTakeFirst();
    return row && parseJson(this.#secrets.open(row.value));
  }

  /** Deletes the entry if `value` is omitted. */
  put(name: AppValueKey, value?: Json): Change[] {
    const removal = this.#infra.store.db.deleteFrom('app_values').where((where) => where.and(name));
    if (value === undefined) return [removal];
    const sealed = this.#secrets.seal(stringifyJson(value));
    const insert = this.#infra.store.db.insertInto('app_values').values({ ...name, value: sealed });
    return [insert.onConflict((on) => on.columns(['space', 'app', 'scope', 'key']).doUpdateSet({ value: sealed }))];
  }

  /** Stores the value unless the entry already exists. */
  putOnce(name: AppValueKey, value: Json): Change {
    const row = { ...name, value: this.#secrets.seal(stringifyJson(value)) };
    return this.#infra.store.db
      .insertInto('app_values')
      .values(row)
      .onConflict((on) => on.doNothing());
  }

  /**
   * The secret token in a paused call's callback URL. Pass the same `seed` for every attempt of one wait, so that the
   * URL stays the same.
   */
  callbackToken(run: string, seed: string): string {
    return this.#signed(run, digest(seed).slice(0, 16));
  }

  isCallbackToken(run: string, token: string): boolean {
    const expected = this.#signed(run, token.slice(0, 16));
    return timingSafeEqual(Buffer.from(digest(token)), Buffer.from(digest(expected)));
  }

  #signed(run: string, nonce: string): string {
    const signature = createHmac('sha256', this.#secrets.derive('callback')).update(`${run}/${nonce}`);
    return nonce + signature.digest('hex').slice(0, 32);
  }
}

/** The entry that holds a callback's payload until the paused call has resumed. */
export function callbackValueKey(space: string, token: string): AppValueKey {
  return { space, app: '', scope: 'callback', key: digest(token) };
}
