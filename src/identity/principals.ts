import { LRUCache } from 'lru-cache';
import { digest } from '../core/ids.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Change } from '../store/store.ts';
import type { Principal } from './caller.ts';
import { isGranted, parseRoles, scopesOf } from './roles.ts';

const TOPIC = 'principals';

/**
 * Resolves a person or a key to a principal with its current scopes. Every request needs this, so results are cached.
 * Any change to people, roles or keys clears the whole cache in every process.
 */
export class Principals {
  readonly #infra: Infrastructure;
  // The cache holds promises, so clearing it also discards a read that was in flight during the change.
  readonly #cache = new LRUCache<string, Promise<Principal | undefined>>({ max: 10_000 });

  constructor(infra: Infrastructure) {
    this.#infra = infra;
    const clear = (): void => this.#cache.clear();
    infra.dispatch.invalidates(TOPIC, { delete: clear, clear });
  }

  /**
   * Include these changes in every commit that changes or removes a person, their roles or a key. They clear the cache.
   */
  changed(): Change[] {
    return this.#infra.dispatch.publish(TOPIC, '');
  }

  /** Resolves a person in `space`, or by default in the oldest space that they belong to. */
  ofPerson(personId: string, space?: string): Promise<Principal | undefined> {
    return this.#cached(`person:${personId}:${space ?? ''}`, () => this.#readPerson(personId, space));
  }

  /** A key's effective scopes are those that it was granted and that its person's roles still allow. */
  ofKey(by: 'token' | 'id', value: string): Promise<Principal | undefined> {
    return this.#cached(`${by}:${value}`, async () => {
      const keys = this.#infra.store.db.selectFrom('keys').selectAll();
      const key = await keys
        .where((where) => where.and(by === 'id' ? { id: value } : { hash: digest(value) }))
        .executeTakeFirst();
      const person = key && (await this.#readPerson(key.person_id, key.space));
      if (!key || !person) return undefined;
      const granted = key.scopes.split(',');
      return {
        ...person,
        key: key.name,
        keyId: key.id,
        scopes: new Set([...person.scopes].filter((scope) => isGranted(scope, granted))),
      };
    });
  }

  async #readPerson(personId: string, space: string | undefined): Promise<Principal | undefined> {
    let query = this.#infra.store.db
      .selectFrom('members')
      .innerJoin('people', 'people.id', 'members.person_id')
      .innerJoin('spaces', 'spaces.id', 'members.space')
      .select(['space', 'roles', 'people.name', 'email'])
      .where('person_id', '=', personId);
    if (space !== undefined) query = query.where('space', '=', space);
    const row = await query.orderBy('spaces.created_at').orderBy('space').executeTakeFirst();
    if (!row) return undefined;
    const scopes = new Set(scopesOf(parseRoles(row.roles)));
    return { space: row.space, personId, name: row.name, email: row.email ?? undefined, scopes };
  }

  async #cached(id: string, read: () => Promise<Principal | undefined>): Promise<Principal | undefined> {
    await this.#infra.dispatch.catchUp();
    const known = this.#cache.get(id);
    if (known) return known;
    const reading = read();
    this.#cache.set(id, reading);
    const forget = (): boolean => this.#cache.delete(id);
    reading.then((principal) => principal ?? forget(), forget);
    return reading;
  }
}
