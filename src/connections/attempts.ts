import { Fault } from '../core/fault.ts';
import { digest, newSecret } from '../core/ids.ts';
import { parseJson, stringifyJson } from '../core/json.ts';
import type { Infrastructure } from '../store/open.ts';
import { guard, retryOnConflict } from '../store/store.ts';
import type { Connection } from './connections.ts';
import type { Challenge } from './oauth.ts';
import type { Secrets } from './secrets.ts';

export const CALLBACK_PATH = '/oauth/callback';
const LIFETIME_MS = 15 * 60_000;

/** A sign-in that is under way. */
export interface Attempt {
  challenge: Challenge;
  /** The connection that will be saved when the person returns from the provider. */
  connection: Connection;
  /** The stored connection when the sign-in began. Absent for a new one. */
  before?: Connection;
}

type Person = { space: string; personId: string };

/** The state begins with the app's key, so that the callback can redirect to that app's page without reading the attempt. */
export function appOfState(state: string): string {
  return state.slice(0, Math.max(state.lastIndexOf('.'), 0));
}

/** The OAuth sign-ins that have been started and not yet finished. */
export class Attempts {
  readonly #infra: Infrastructure;
  readonly #secrets: Secrets;

  constructor(infra: Infrastructure, secrets: Secrets) {
    this.#infra = infra;
    this.#secrets = secrets;
  }

  async begin({ space, personId }: Person, connection: Connection, before?: Connection): Promise<Challenge> {
    const { store, clock, link } = this.#infra;
    const state = `${connection.app}.${newSecret(32)}`;
    const challenge = { state, verifier: newSecret(48), redirectUrl: link(CALLBACK_PATH) };
    await store.commit([
      store.db.deleteFrom('oauth_attempts').where('expires_at', '<=', clock.now()),
      store.db.insertInto('oauth_attempts').values({
        state: digest(state),
        space,
        person_id: personId,
        attempt: this.#secrets.seal(stringifyJson({ challenge, connection, before })),
        expires_at: clock.now() + LIFETIME_MS,
      }),
    ]);
    return challenge;
  }

  /** An attempt can be taken once, and only by who began it, so nobody can be lured into signing in for another's connection. */
  take({ space, personId }: Person, state: string): Promise<Attempt> {
    const { store, clock } = this.#infra;
    return retryOnConflict(async () => {
      const row = await store.db
        .selectFrom('oauth_attempts')
        .select(['state', 'attempt'])
        .where('state', '=', digest(state))
        .where('space', '=', space)
        .where('person_id', '=', personId)
        .where('expires_at', '>', clock.now())
        .executeTakeFirst();
      if (!row) {
        throw new Fault(
          'invalid_state',
          `This sign-in is finished already, is over ${LIFETIME_MS / 60_000} minutes old, or was begun by someone else. Start again.`,
        );
      }
      await store.commit([guard(store.db.deleteFrom('oauth_attempts').where('state', '=', row.state))]);
      return parseJson<Attempt>(this.#secrets.open(row.attempt));
    });
  }
}
