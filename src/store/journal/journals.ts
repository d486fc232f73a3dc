import { parseJson, stringifyJson } from '../../core/json.ts';
import type { Statement } from '../database.ts';
import { typedEntriesOf, type UntypedEntry } from '../migrations/untyped-entries.ts';
import type { RunTables } from '../schema/runs.ts';
import type { Query, Store } from '../store.ts';
import type { TimedEntry } from './entries.ts';
import { Path } from './path.ts';
import { Records } from './records.ts';

/** An entry as JSON gives it back, with its path as text. */
type StoredEntry = { kind: TimedEntry['kind']; path?: string | Path };

/** The owner of the table `journal`, which has one row for each commit of a run. */
export class Journals {
  readonly #store: Store;
  readonly #append: (row: RunTables['journal']) => Statement;
  readonly #rows: (run: { id: string }) => Query<{ entries: string }>;

  constructor(store: Store) {
    const { db } = store;
    this.#store = store;
    this.#append = store.prepare(({ run_id, position, entries }: RunTables['journal']) =>
      db.insertInto('journal').values({ run_id, position, entries }),
    );
    this.#rows = store.prepare(({ id }: { id: string }) =>
      db.selectFrom('journal').select('entries').where('run_id', '=', id).orderBy('position'),
    );
  }

  /** Conflicts when `position` is taken. */
  append(id: string, position: number, entries: readonly TimedEntry[]): Statement {
    return this.#append({ run_id: id, position, entries: stringifyJson(entries) });
  }

  /** Read the run's row first. The records are then at least as new as it, and a commit based on a stale row is refused. */
  async read(id: string): Promise<Records> {
    const records = new Records();
    for (const row of await this.#store.rows(this.#rows({ id }))) {
      for (const entry of entriesOf(row.entries)) records.apply(entry);
    }
    return records;
  }
}

function entriesOf(text: string): TimedEntry[] {
  return parseJson<(StoredEntry | UntypedEntry)[]>(text).flatMap((entry) => {
    if (entry.kind === undefined) return typedEntriesOf(entry).map((typed) => Object.assign(typed, { at: entry.at }));
    if (typeof entry.path === 'string') entry.path = Path.parse(entry.path);
    return entry as TimedEntry;
  });
}
