import { setTimeout as delay } from 'node:timers/promises';
import { isFromFuture } from '../core/clock.ts';
import { Fault, isFault } from '../core/fault.ts';
import { newId } from '../core/ids.ts';
import { parseJson, stringifyJson } from '../core/json.ts';
import { Conflict } from '../store/database.ts';
import type { Infrastructure } from '../store/open.ts';
import type { ConnectionRow, GrantRow } from '../store/schema/connections.ts';
import { type Change, guard } from '../store/store.ts';
import type { Connection } from './connections.ts';
import { type OAuthClient, refresh, TOKEN_REQUEST_MS, type Tokens } from './oauth.ts';
import type { Secrets } from './secrets.ts';

const REFRESH_MARGIN_MS = 60_000;
// Longer than a token request can take, so that a claim lapses only when its process has died.
const CLAIM_MS = TOKEN_REQUEST_MS + 10_000;
const CLAIM_POLL_MS = 100;

/**
 * The tokens of OAuth connections. They are stored separately, so that a refresh does not change the connection's
 * revision, which keys caches and guards edits.
 *
 * A provider that rotates refresh tokens revokes the grant when one is used twice. So callers in a process share one
 * refresh, a process must claim the row before it refreshes, and a refresh is stored even if everyone has stopped waiting.
 */
export class Grants {
  readonly #infra: Infrastructure;
  readonly #secrets: Secrets;
  readonly #refreshing = new Map<string, Promise<Tokens>>();

  constructor(infra: Infrastructure, secrets: Secrets) {
    this.#infra = infra;
    this.#secrets = secrets;
  }

  /** Returns valid tokens, refreshing them if needed. `rejected` is an access token that the service has just refused. */
  async tokens(connection: Connection, oauth: OAuthClient, rejected?: string): Promise<Tokens> {
    const { row, tokens } = await this.#read(connection);
    const now = this.#infra.clock.now();
    const expiresAt = row.expires_at ?? Number.POSITIVE_INFINITY;
    const isGood = tokens.access !== rejected && now < expiresAt;
    // If the clock has been set back since the token was issued, its age is unknown, so it is refreshed if it can be.
    const isRenewable = tokens.refresh !== undefined || oauth.grant === 'client_credentials';
    const isAgeUnknown = isRenewable && isFromFuture((row.expires_at ?? 0) - (tokens.lifetimeMs ?? 0), now);
    const early = tokens.refresh === undefined ? 0 : Math.min(REFRESH_MARGIN_MS, (tokens.lifetimeMs ?? 0) / 2);
    if (isGood && !isAgeUnknown && now + early < expiresAt) return tokens;

    const key = `${connection.id} ${tokens.access}`;
    let renewed = this.#refreshing.get(key);
    if (!renewed) {
      renewed = this.#renew(connection, oauth, row.tokens).finally(() => this.#refreshing.delete(key));
      this.#refreshing.set(key, renewed);
    }
    return renewed.catch((error) => {
      if (isGood && !isFault(error, 'reconnect_needed')) return tokens;
      throw error;
    });
  }

  async isHeld(connection: Connection): Promise<boolean> {
    return typeof (await this.#row(connection))?.tokens === 'string';
  }

  keep({ space, key }: Connection, tokens: Tokens): Change {
    const columns = { ...this.#columnsOf(tokens), mark: newId('grant'), claimed_until: null };
    return this.#infra.store.db
      .insertInto('oauth_grants')
      .values({ space, connection: key, ...columns })
      .onConflict((conflict) => conflict.columns(['space', 'connection']).doUpdateSet(columns));
  }

  drop({ space, key }: Connection): Change {
    return this.#infra.store.db.deleteFrom('oauth_grants').where('space', '=', space).where('connection', '=', key);
  }

  /** Returns the tokens that replace `stale` (which is sealed), whether this process or another fetches them. */
  async #renew(connection: Connection, oauth: OAuthClient, stale: string | null): Promise<Tokens> {
    const { clock } = this.#infra;
    for (;;) {
      const { row, tokens } = await this.#read(connection);
      if (row.tokens !== stale) return tokens;
      const claimedUntil = row.claimed_until ?? 0;
      if (claimedUntil > clock.now() && !isFromFuture(claimedUntil - CLAIM_MS, clock.now())) {
        await delay(CLAIM_POLL_MS);
        continue;
      }
      const claim = await this.#change(row, { claimed_until: clock.now() + CLAIM_MS });
      if (claim) await this.#refresh(claim, oauth, tokens);
    }
  }

  async #refresh(claim: GrantRow, oauth: OAuthClient, old: Tokens): Promise<void> {
    let outcome: Partial<GrantRow> = {};
    try {
      const tokens = await refresh(oauth, old);
      outcome = tokens ? this.#columnsOf(tokens) : { tokens: null };
    } finally {
      // If the owner has signed in again meanwhile, this conflicts and leaves the new tokens as they are.
      await this.#change(claim, { ...outcome, claimed_until: null });
    }
  }

  /** Returns the updated row, or undefined if someone else changed it first. */
  async #change(row: GrantRow, changes: Partial<GrantRow>): Promise<GrantRow | undefined> {
    const { store } = this.#infra;
    const columns = { ...changes, mark: newId('grant') };
    const update = store.db
      .updateTable('oauth_grants')
      .set(columns)
      .where('space', '=', row.space)
      .where('connection', '=', row.connection)
      .where('mark', '=', row.mark);
    try {
      await store.commit([guard(update)]);
      return { ...row, ...columns };
    } catch (error) {
      if (error instanceof Conflict) return undefined;
      throw error;
    }
  }

  #columnsOf(tokens: Tokens): Pick<GrantRow, 'tokens' | 'expires_at'> {
    return {
      tokens: this.#secrets.seal(stringifyJson(tokens)),
      expires_at: tokens.lifetimeMs === undefined ? null : Math.round(this.#infra.clock.now() + tokens.lifetimeMs),
    };
  }

  /** The grant, with the connection as it is stored at the same moment. */
  #row({ space, key }: Connection): Promise<(GrantRow & Pick<ConnectionRow, 'revision' | 'settings'>) | undefined> {
    return this.#infra.store.db
      .selectFrom('oauth_grants')
      .innerJoin('connections', (join) =>
        join.onRef('connections.space', '=', 'oauth_grants.space').onRef('connections.key', '=', 'connection'),
      )
      .selectAll('oauth_grants')
      .select(['revision', 'settings'])
      .where('oauth_grants.space', '=', space)
      .where('connection', '=', key)
      .executeTakeFirst();
  }

  async #read(connection: Connection): Promise<{ row: GrantRow; tokens: Tokens }> {
    const row = await this.#row(connection);
    // The tokens belong to the current settings. A call that began with older settings could send them to another host.
    if (
      row &&
      row.revision !== connection.revision &&
      this.#secrets.open(row.settings) !== stringifyJson(connection.settings)
    ) {
      throw new Fault(
        'destination_changed',
        `The settings of "${connection.name}" changed during this call. Try again.`,
      );
    }
    if (row?.tokens) return { row, tokens: parseJson<Tokens>(this.#secrets.open(row.tokens)) };
    throw reconnectNeeded(connection, `The sign-in of "${connection.name}" has run out or was revoked.`);
  }
}

export function reconnectNeeded({ app, name }: Connection, cause: string): Fault {
  return new Fault('reconnect_needed', `${cause} Its owner must connect it again.`, {
    next: [{ to: 'do that', call: 'connect_app', input: { app, connection: name } }],
    details: { reason: cause },
  });
}
