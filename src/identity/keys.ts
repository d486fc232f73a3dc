import { isoTime } from '../core/clock.ts';
import { Fault } from '../core/fault.ts';
import { digest, newId, newSecret } from '../core/ids.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Change } from '../store/store.ts';
import type { Audit } from './audit.ts';
import { type Caller, type Principal, SCOPES, type Scope } from './caller.ts';
import type { Principals } from './principals.ts';
import { DEFAULT_SCOPES, requireCanGrant } from './roles.ts';

export type KeyView = {
  id: string;
  name: string;
  kind: 'key' | 'oauth';
  scopes: string[];
  person: { id: string; name: string };
  created_at: string;
};

type NewKey = { id: string; name: string; scopes: readonly Scope[] };

/** API keys. An MCP client's OAuth consent is stored as a key too, but has no secret of its own. */
export class Keys {
  readonly #infra: Infrastructure;
  readonly #deps: { audit: Audit; principals: Principals };

  constructor(infra: Infrastructure, deps: { audit: Audit; principals: Principals }) {
    this.#infra = infra;
    this.#deps = deps;
  }

  async create(caller: Caller, name: string, wanted?: readonly Scope[]): Promise<NewKey & { key: string }> {
    requireCanManageKeys(caller.principal);
    const scopes = wanted
      ? SCOPES.filter((scope) => wanted.includes(scope))
      : DEFAULT_SCOPES.filter((scope) => caller.principal.scopes.has(scope));
    const key = `cs_key_${newSecret(32)}`;
    const created = { id: newId('key'), name, scopes };
    await this.#infra.store.commit(this.insert(caller, created, digest(key)));
    return { key, ...created };
  }

  insert(caller: Caller, { id, name, scopes }: NewKey, hash: string | null): Change[] {
    const { store, clock } = this.#infra;
    const { space, personId } = caller.principal;
    requireCanGrant(caller.principal, scopes);
    return [
      store.db
        .insertInto('keys')
        .values({ id, space, person_id: personId, name, hash, scopes: scopes.join(), created_at: clock.now() }),
      this.#deps.audit.entry(caller, 'key.created', id, { name, scopes: [...scopes], kind: kindOf(hash) }),
    ];
  }

  /** A person's own keys, or for an admin all of the space's. Newest first. */
  async list(principal: Principal): Promise<KeyView[]> {
    requireCanManageKeys(principal);
    let query = this.#infra.store.db
      .selectFrom('keys')
      .innerJoin('people', 'people.id', 'keys.person_id')
      .selectAll('keys')
      .select('people.name as person_name')
      .where('space', '=', principal.space);
    if (!principal.scopes.has('admin')) query = query.where('person_id', '=', principal.personId);
    const rows = await query.orderBy('keys.id', 'desc').execute();
    return rows.map((row) => ({
      id: row.id,
      name: row.name,
      kind: kindOf(row.hash),
      scopes: row.scopes.split(','),
      person: { id: row.person_id, name: row.person_name },
      created_at: isoTime(row.created_at),
    }));
  }

  async revoke(caller: Caller, reference: string): Promise<{ id: string }> {
    const found = (await this.list(caller.principal)).filter(({ id, name }) => reference === id || reference === name);
    const [key] = found;
    if (!key)
      throw new Fault('not_found', `There is no key "${reference}".`, {
        next: [{ to: 'see them all', call: 'list_keys' }],
      });
    if (found.length > 1) {
      const candidates = found.map(({ id }) => id);
      throw new Fault('ambiguous', `Several keys are named "${reference}". Use one of ${candidates.join(', ')}.`, {
        details: { candidates },
      });
    }
    const { store } = this.#infra;
    await store.commit([
      store.db.deleteFrom('keys').where('id', '=', key.id),
      ...this.deleteOrphanedTokens(),
      this.#deps.audit.entry(caller, 'key.revoked', key.id, { name: key.name, person: key.person.id }),
      ...this.#deps.principals.changed(),
    ]);
    return { id: key.id };
  }

  /**
   * Deletes the OAuth tokens and consents whose key no longer exists. Commit it after deleting keys, so that their MCP
   * clients cannot refresh and must ask for consent again.
   */
  deleteOrphanedTokens(): Change[] {
    const { db } = this.#infra.store;
    return (['oauth_access_token', 'oauth_refresh_token', 'oauth_consent'] as const).map((table) =>
      db.deleteFrom(table).where('reference_id', 'not in', db.selectFrom('keys').select('id')),
    );
  }
}

function kindOf(hash: string | null): KeyView['kind'] {
  return hash === null ? 'oauth' : 'key';
}

/**
 * Only a key with the scope `admin` may manage keys. Otherwise its holder could create another key and keep access
 * after the first is revoked.
 */
function requireCanManageKeys({ key, scopes }: Principal): void {
  if (key === undefined || scopes.has('admin')) return;
  throw new Fault(
    'insufficient_scope',
    'A key manages keys only if it has the scope "admin". Sign in to the web app to manage your own.',
    { details: { scope: 'admin' } },
  );
}
