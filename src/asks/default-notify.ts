import { parseJson, stringifyJson } from '../core/json.ts';
import type { Base } from '../store/open.ts';
import type { Change } from '../store/store.ts';

type Entry = { reading: Promise<string[]>; keys?: string[] };

const CHANGED = 'default-notify';

/** For each space, the keys of the connections that announce what names none of its own. Every new ask reads it. */
export class DefaultNotify {
  readonly #base: Base;
  readonly #bySpace = new Map<string, Entry>();

  constructor(base: Base) {
    this.#base = base;
    base.dispatch.invalidates(CHANGED, this.#bySpace);
  }

  get(space: string): Promise<string[]> {
    return this.#entry(space).reading;
  }

  /** For raising an ask, which cannot wait for a read. Until the default has been read, there may be one. */
  isKnownEmpty(space: string): boolean {
    return this.#entry(space).keys?.length === 0;
  }

  #entry(space: string): Entry {
    const known = this.#bySpace.get(space);
    if (known) return known;
    const row = this.#base.store.db.selectFrom('spaces').select('notify').where('id', '=', space).executeTakeFirst();
    const entry: Entry = { reading: row.then((found) => parseJson<string[]>(found?.notify ?? '[]')) };
    this.#bySpace.set(space, entry);
    entry.reading.then(
      (keys) => Object.assign(entry, { keys }),
      () => this.#bySpace.delete(space),
    );
    return entry;
  }

  set(space: string, keys: readonly string[]): Change[] {
    const { store, dispatch } = this.#base;
    return [
      store.db
        .updateTable('spaces')
        .set({ notify: stringifyJson(keys) })
        .where('id', '=', space),
      ...dispatch.publish(CHANGED, space),
    ];
  }
}
