import { sql } from 'kysely';
import { migrate } from '../store/migrate.ts';
import { openSqlite } from '../store/sqlite/database.ts';
import { Store } from '../store/store.ts';

export interface StoreTable {
  name: string;
  columns: string[];
  key: string[];
}

// Tables that are left out of backups. Most describe the database and its processes, not the user's data. Confirmations
// are left out because each link must work only once, and a restored copy could be used again. A bot's position would
// have it answer again what the old server has answered since.
const EXCLUDED_TABLES = ['formats', 'workers', 'app_locks', 'rate_turns', 'news', 'confirmations', 'chat_positions'];
// The full-text index, with the tables that SQLite keeps for it. Restoring the passages builds it again.
const DERIVED_TABLES = /^knowledge_index/;

/**
 * Lists the tables that hold user data in the given format, by default the latest. The list comes from migrating a new
 * in-memory store. So a new table is included automatically, and another program's tables in the same Postgres database
 * are never touched.
 */
export async function listDataTables(format?: number): Promise<StoreTable[]> {
  const store = new Store(openSqlite(':memory:'));
  try {
    await migrate(store, format);
    const { rows } = await sql<{ owner: string; name: string; pk: number }>`
      select tables.name as owner, columns.name, columns.pk
      from sqlite_schema tables, pragma_table_info(tables.name) columns
      where tables.type = 'table' order by tables.name, columns.cid`.execute(store.db);
    const names = new Set(
      rows.map(({ owner }) => owner).filter((name) => !EXCLUDED_TABLES.includes(name) && !DERIVED_TABLES.test(name)),
    );
    return Array.from(names, (name) => {
      const columns = rows.filter(({ owner }) => owner === name);
      const key = columns.filter(({ pk }) => pk > 0);
      return { name, columns: columns.map((column) => column.name), key: key.map((column) => column.name) };
    });
  } finally {
    await store.close();
  }
}

export function quoteNames(names: readonly string[]): string {
  return names.map((name) => `"${name}"`).join(', ');
}
