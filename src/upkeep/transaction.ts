// Long transactions for backup, restore and key rotation. The server's store offers no interactive transactions, so
// these commands open their own connection, in one of two modes:
// - `snapshot` reads a consistent view while servers keep running.
// - `exclusive` writes, and requires that no server is using the store.
import { existsSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { LRUCache } from 'lru-cache';
import { Fault, messageOf } from '../core/fault.ts';
import type { Settings } from '../settings/settings.ts';
import { FORMAT } from '../store/migrate.ts';
import { SQLITE_FILE } from '../store/sqlite/database.ts';
import { listDataTables, quoteNames, type StoreTable } from './tables.ts';

export type SqlValue = string | number | Buffer | null;

/** In the SQL, `?` marks a parameter on both databases. */
export interface Transaction {
  run(sql: string, values?: readonly SqlValue[]): Promise<void>;
  all(sql: string, values?: readonly SqlValue[]): Promise<SqlValue[][]>;
  /** Fetches rows in small batches. Send no other query until the stream has ended. */
  stream(sql: string): AsyncIterable<SqlValue[]> | Iterable<SqlValue[]>;
}

type Mode = 'snapshot' | 'exclusive';
type Connection = Transaction & { close(): unknown };

const FETCH_CHARACTERS = 4_000_000;
const FETCH_ROWS = 200;

/**
 * Commits if `work` returns, and rolls back if it throws. `onSqlite` opens the data folder's SQLite file even if
 * `database_url` is set. Throws if the data's format is not `format`.
 */
export async function inTransaction<T>(
  settings: Settings,
  mode: Mode,
  work: (transaction: Transaction, tables: StoreTable[]) => Promise<T>,
  { onSqlite = false, format = FORMAT } = {},
): Promise<T> {
  const tables = await listDataTables(format);
  const url = onSqlite ? undefined : settings.get('database_url');
  const connection = url ? await beginOnPostgres(url, mode, tables) : beginOnSqlite(settings, mode);
  try {
    const found = (await connection.all('select max(format) from formats'))[0]?.[0];
    if (found !== format) {
      throw new Fault(
        'other_format',
        `This data has format ${found}, and this command needs format ${format}. Nothing was done. Use the version that the server runs.`,
      );
    }
    const result = await work(connection, tables);
    await connection.run('commit');
    return result;
  } finally {
    await connection.close();
  }
}

function noDataFault(location: string): Fault {
  const next = 'Set COUNTERSIGN_HOME and COUNTERSIGN_DATABASE_URL as the server has them.';
  return new Fault('not_found', `There is no Countersign data in ${location}. ${next}`);
}

function beginOnSqlite(settings: Settings, mode: Mode): Connection {
  const path = settings.file(SQLITE_FILE);
  if (!existsSync(path)) throw noDataFault(settings.home);
  const sqlite = new Sqlite(path);
  sqlite.pragma('synchronous = FULL');
  // Overwrite deleted content, so that secrets sealed with an old key do not remain in free pages.
  sqlite.pragma('secure_delete = ON');
  sqlite.exec(mode === 'snapshot' ? 'begin' : 'begin immediate');
  const statements = new LRUCache<string, Sqlite.Statement>({ max: 20, memoMethod: (sql) => sqlite.prepare(sql) });
  return {
    run: async (sql, values = []) => void statements.memo(sql).run(values),
    all: async (sql, values = []) => statements.memo(sql).raw().all(values) as SqlValue[][],
    stream: (sql) => sqlite.prepare<[], SqlValue[]>(sql).raw().iterate(),
    close: () => sqlite.close(),
  };
}

async function beginOnPostgres(url: string, mode: Mode, tables: StoreTable[]): Promise<Connection> {
  const { newClient } = await import('../store/postgres/database.ts');
  const own = { application_name: 'countersign-upkeep', idle_in_transaction_session_timeout: undefined };
  const client = newClient(url, own);
  // Safe to ignore: a lost connection also fails the next query.
  client.on('error', () => {});
  const query = async (sql: string, given: readonly SqlValue[] = []): Promise<SqlValue[][]> => {
    let count = 0;
    const text = sql.replaceAll('?', () => `$${++count}`);
    // Postgres text cannot hold NUL, and the store makes the same replacement.
    const values = given.map((value) => (typeof value === 'string' ? value.replaceAll('\0', '\uFFFD') : value));
    try {
      return (await client.query<SqlValue[]>({ text, values, rowMode: 'array' })).rows;
    } catch (error) {
      throw postgresFault(error);
    }
  };
  const connection: Connection = {
    run: async (sql, values) => void (await query(sql, values)),
    all: query,
    async *stream(sql) {
      await query(`declare stream no scroll cursor for ${sql}`);
      for (let count = 1; count > 0; ) {
        const rows = await query(`fetch ${count} from stream`);
        yield* rows;
        const rowsThatFit = Math.ceil((rows.length * FETCH_CHARACTERS) / Math.max(estimateSize(rows.flat()), 1));
        count = Math.min(rowsThatFit, 2 * count, FETCH_ROWS);
      }
      await query('close stream');
    },
    close: () => client.end(),
  };
  try {
    await client.connect().catch((error) => Promise.reject(postgresFault(error)));
    if (!(await query("select to_regclass('formats')"))[0]?.[0]) throw noDataFault('that database');
    await query(mode === 'snapshot' ? 'begin isolation level repeatable read read only' : 'begin');
    if (mode === 'exclusive') await lockOutOtherProcesses(connection, tables);
    return connection;
  } catch (error) {
    await client.end();
    throw error;
  }
}

/**
 * Fails if a server or worker is connected, even a stalled one. Then locks every table, so that a process that starts
 * meanwhile blocks on its first read.
 */
async function lockOutOtherProcesses(connection: Connection, tables: StoreTable[]): Promise<void> {
  const others =
    "select 1 from pg_stat_activity where datname = current_database() and application_name = 'countersign'";
  // A connection that has just been closed is listed for a moment longer.
  for (let tries = 1; (await connection.all(others)).length > 0; tries++) {
    await connection.run('select pg_sleep(0.1), pg_stat_clear_snapshot()');
    if (tries < 20) continue;
    throw new Fault(
      'already_running',
      'A server or worker is using this database, so nothing was done. Stop them all, then try again.',
    );
  }
  await connection.run(`lock table ${quoteNames(tables.map(({ name }) => name))} in access exclusive mode`);
}

function postgresFault(error: unknown): Fault {
  return new Fault(
    'unavailable',
    `Postgres failed: ${messageOf(error) || 'no connection'}. Mend that, then try again.`,
  );
}

export function estimateSize(cells: readonly SqlValue[]): number {
  return cells.reduce<number>((size, cell) => size + (typeof cell === 'number' ? 8 : (cell?.length ?? 0)), 0);
}
