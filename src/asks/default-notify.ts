import { parseJson, stringifyJson } from '../core/json.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Change } from '../store/store.ts';

type CacheEntry = { reading: Promise<string[]>; keys?: string[] };

const CHANGED_TOPIC = 'default-notify';

/**
 * Each space's default connections for notices, used when an ask or a workflow names none. Cached, because every new
 * ask reads it.
 */
export class DefaultNotify {
  readonly #infra: Infrastructure;
  readonly #bySpace = new Map<string, CacheEntry>();

  constructor(infra: Infrastructure) {
    this.#infra = infra;
    infra.dispatch.invalidates(CHANGED_TOPIC, this.#bySpace);
  }

  get(space: string): Promise<string[]> {
    return this.#entry(space).reading;
  }

  /** A synchronous check for `Asks.raise`, which cannot await. Returns false while the default is still being read. */
  isKnownEmpty(space: string): boolean {
    return this.#entry(space).keys?.length === 0;
  }

  #entry(space: string): CacheEntry {
    const known = this.#bySpace.get(space);
    if (known) return known;
    const row = this.#infra.store.db.selectFrom('spaces').select('notify').where('id', '=', space).executeTakeFirst();
    const entry: CacheEntry = { reading: row.then((found) => parseJson<string[]>(found?.notify ?? '[]')) };
    this.#bySpace.set(space, entry);
    entry.reading.then(
      (keys) => Object.assign(entry, { keys }),
      () => this.#bySpace.delete(space),
    );
    return entry;
  }

  set(space: string, keys: readonly string[]): Change[] {
    const { store, dispatch } = this.#infra;
    return [
      store.db
        .updateTable('spaces')
        .set({ notify: stringifyJson(keys) })
        .where('id', '=', space),
      ...dispatch.publish(CHANGED_TOPIC, space),
    ];
  }
}
