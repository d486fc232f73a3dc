import { createHash } from 'node:crypto';
import Database from 'better-sqlite3';
import { LRUCache } from 'lru-cache';
import { Fault, messageOf } from '../../../core/fault.ts';
import { serveJobs } from '../../../workers/serve.ts';
import { requireAsShown } from '../../shown-row.ts';
import { resolveLocalFile } from '../local-file.ts';
import { inRow, RowList } from '../rows.ts';
import {
  firstKeyword,
  insertAfterCheck,
  notExactlyOneRow,
  type QueryResult,
  type RowCheck,
  type SqlQuery,
} from '../sql/driver.ts';
import { type BulkJob, insertRows, refusedColumn } from './insert-rows.ts';
import { decode, kindOf } from './values.ts';

export interface BoundStatement extends Pick<SqlQuery, 'sql' | 'single'> {
  values: unknown[] | Record<string, unknown>;
}

export interface SqliteJob extends BoundStatement, Omit<SqlQuery, 'values' | 'check'> {
  check?: RowCheck<BoundStatement>;
  /** If set, these rows are inserted in place of running `sql`. */
  bulk?: BulkJob;
  /** `BulkInsert.check`. */
  overwritten?: { finds: BoundStatement[]; shownRow: string };
  path: string;
  home: string;
  /** How long a write that has begun may wait for readers, so that it can commit. Nothing else waits for a lock here. */
  lockWaitMs: number;
}

interface Handle {
  db: Database.Database;
  statements: LRUCache<string, Database.Statement<unknown[], unknown[]>>;
  /** The results of cacheable queries, each with the `data_version` that it was read at. */
  results: LRUCache<string, { version: unknown; result: QueryResult }>;
}

const handles = new LRUCache<string, Handle>({ max: 20, dispose: ({ db }) => db.close() });

serveJobs((job: SqliteJob): QueryResult => {
  const { path, stats } = resolveLocalFile(job.path, job.home);
  if (!stats.isFile()) throw new Fault('invalid_path', `${job.path} is not a file. Give the database file's path.`);
  // A file that has been replaced is another database, whatever its name.
  const key = `${job.writes ? 'write' : 'read'} ${stats.ino} ${path}`;
  try {
    const handle = handles.get(key) ?? open(path, job);
    handles.set(key, handle);
    if (job.isCacheable) return runCached(handle, job);
    return job.writes ? write(handle, job) : run(handle, job);
  } catch (error) {
    throw faultOf(error, job);
  } finally {
    // A temporary table or trigger would otherwise outlive its step.
    if (job.isUserSql && firstKeyword(job.sql) === 'CREATE') handles.delete(key);
  }
});

function open(path: string, { writes }: SqliteJob): Handle {
  const db = new Database(path, { fileMustExist: true, timeout: 0 }).defaultSafeIntegers();
  try {
    // A handle opened read-only could not roll back what a stopped write left behind.
    db.pragma(writes ? 'synchronous = FULL' : 'query_only = ON');
  } catch (error) {
    db.close();
    throw error;
  }
  db.function('countersign_digest', { varargs: true, directOnly: true }, digestOf);
  return { db, statements: new LRUCache({ max: 200 }), results: new LRUCache({ max: 2_000 }) };
}

/** Lets a poll see that a row has changed, without carrying the row's values out of this process. */
function digestOf(...cells: unknown[]): string {
  const hash = createHash('sha256');
  for (const cell of cells) {
    const content = Buffer.isBuffer(cell) ? cell : String(cell);
    hash.update(`${typeof cell} ${content.length} `).update(content);
  }
  return hash.digest('base64url').slice(0, 11);
}

function write(handle: Handle, job: SqliteJob): QueryResult {
  const { db } = handle;
  const begun = (): QueryResult => {
    // Giving up at the commit would let new readers in, and a busy file could then keep a write out for ever.
    db.pragma(`busy_timeout = ${job.lockWaitMs}`);
    const { bulk, check, overwritten } = job;
    if (overwritten)
      requireAsShown(
        overwritten.shownRow,
        overwritten.finds.flatMap((find) => run(handle, find).rows),
      );
    if (bulk) {
      const refused = (error: unknown, row: number): Fault => inRow(faultOf(error, job), row, refusedColumn(error));
      return { rows: [], changes: insertRows(db, bulk, refused) };
    }
    const insert = check && insertAfterCheck(check, run(handle, check.find).rows);
    return insert ? { ...run(handle, insert), inserted: true } : run(handle, job);
  };
  try {
    return db.transaction(begun).immediate();
  } finally {
    db.pragma('busy_timeout = 0');
  }
}

/** `data_version` changes whenever another connection commits, and a handle for reading never writes itself. */
function runCached(handle: Handle, job: SqliteJob): QueryResult {
  const version = handle.db.pragma('data_version', { simple: true });
  const cached = handle.results.get(job.sql);
  if (cached && cached.version === version) return cached.result;
  const result = run(handle, job);
  handle.results.set(job.sql, { version, result });
  return result;
}

function run({ db, statements }: Handle, { sql, values, single }: BoundStatement): QueryResult {
  const statement = statements.get(sql) ?? db.prepare<unknown[], unknown[]>(sql);
  statements.set(sql, statement);
  if (!statement.reader) return { rows: [], changes: statement.run(values).changes };

  let list: RowList | undefined;
  let kinds: ReturnType<typeof kindOf>[] = [];
  for (const cells of statement.raw().iterate(values)) {
    // A cached statement learns of an altered table only when it fetches its first row, so the columns are read here.
    if (!list) {
      const columns = statement.columns();
      list = new RowList(columns.map(({ name }) => name));
      kinds = columns.map(({ type }) => kindOf(type));
    } else if (single) throw notExactlyOneRow(2);
    list.add(cells.map((cell, index) => decode(cell, kinds[index])));
  }
  const rows = list?.rows ?? [];
  if (single && rows.length === 0) throw notExactlyOneRow(0);
  return { rows, changes: statement.readonly ? 0 : rows.length };
}

function faultOf(error: unknown, { path, writes }: SqliteJob): Fault {
  if (error instanceof Fault) return error;
  const code = error instanceof Database.SqliteError ? error.code : '';
  const said = `SQLite says: ${messageOf(error)}.`;
  if (code.startsWith('SQLITE_BUSY')) {
    return new Fault('unavailable', `Another program keeps ${path} locked. Nothing was changed. Try again later.`);
  }
  if (code === 'SQLITE_READONLY' && !writes) {
    return new Fault('invalid_sql', 'select is read-only, and this statement writes. Use execute to change data.');
  }
  if (code.startsWith('SQLITE_CONSTRAINT')) {
    return new Fault('constraint_failed', `${said} Nothing was changed. Correct the values.`);
  }
  if (/^SQLITE_(IOERR|FULL|CORRUPT|NOTADB|CANTOPEN|READONLY)/.test(code)) {
    const uncertain = code.startsWith('SQLITE_IOERR');
    return new Fault('app_error', `${said} Check ${path}, its permissions and its disk.`, { uncertain });
  }
  return new Fault('invalid_sql', `${said} Nothing was changed. Correct the statement or its values.`);
}
