// Fills a stopped server's store by copying rows that the server itself wrote.
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import pg from 'pg';

export interface OpenStore {
  run(statements: string): Promise<unknown>;
  /** The first column of the first row. */
  value(query: string): Promise<string | undefined>;
  columnsOf(table: string): Promise<string[]>;
  close(): Promise<unknown>;
}

export async function openStore(environment: Record<string, string>): Promise<OpenStore> {
  const { COUNTERSIGN_HOME: home = '', COUNTERSIGN_DATABASE_URL: url } = environment;
  return url ? openPostgres(url) : openSqlite(join(home, 'countersign.db'));
}

function openSqlite(path: string): OpenStore {
  const db = new Sqlite(path);
  db.pragma('synchronous = OFF');
  db.pragma('journal_mode = OFF');
  db.pragma('cache_size = -500000');
  return {
    run: async (statements) => db.exec(statements),
    value: async (query) => db.prepare<[], string>(query).pluck().get(),
    columnsOf: async (table) => (db.pragma(`table_info(${table})`) as { name: string }[]).map(({ name }) => name),
    close: async () => db.close(),
  };
}

async function openPostgres(url: string): Promise<OpenStore> {
  const client = new pg.Client(url);
  await client.connect();
  return {
    run: (statements) => client.query(statements),
    value: async (text) => (await client.query({ text, rowMode: 'array' })).rows[0]?.[0],
    columnsOf: async (table) => (await client.query(`select * from ${table} limit 0`)).fields.map(({ name }) => name),
    async close() {
      // Autovacuum would have done this for a store that grew slowly.
      await client.query('vacuum analyze');
      await client.end();
    },
  };
}

/** Makes `count` copies of the rows that meet `where`. `changed` gives SQL for some columns, in which `i` counts from 1. */
export async function copyRows(
  db: OpenStore,
  table: string,
  where: string,
  count: number,
  changed: Record<string, string>,
): Promise<void> {
  const columns = (await db.columnsOf(table)).map((name) => changed[name] ?? `model."${name}"`);
  await db.run(`create temp table model as select * from ${table} where ${where};
    insert into ${table} with recursive numbers(i) as (select 1 union all select i + 1 from numbers where i < ${count})
    select ${columns} from numbers cross join model; drop table model`);
}

/** SQL for a number with zeros before it. */
export function padded(number: string, digits: number): string {
  return `substr('${'0'.repeat(digits)}' || (${number}), length('' || (${number})) + 1)`;
}

/** SQL for an id of the usual length that sorts by `position`, and before any that is made today. */
export function idOf(prefix: string, position: string, tail: string): string {
  return `'${prefix}_00' || ${padded(position, 11)} || '${tail.padEnd(10, '0')}'`;
}

/** How many positions there are. Copies are spread over them, so that different kinds lie among each other. */
export const POSITIONS = 1_000_000;

/** Copies a run with its journal and its ask, if it has one. `tail` is a hex digit that no other kind of copy has. */
export async function copyRun(db: OpenStore, id: string, count: number, tail: string): Promise<void> {
  const position = `i * ${POSITIONS / count}`;
  const [run, ask] = [idOf('run', position, tail), idOf('areq', position, tail)];
  const asked = (await db.value(`select id from asks where session_id = '${id}'`)) ?? 'none';
  await copyRows(db, 'runs', `id = '${id}'`, count, { id: run });
  await copyRows(db, 'journal', `run_id = '${id}'`, count, {
    run_id: run,
    entries: `replace(entries, '${asked}', ${ask})`,
  });
  await copyRows(db, 'asks', `session_id = '${id}'`, count, { id: ask, run_id: run, session_id: run });
  await copyRows(db, 'audit', `subject in ('${id}', '${asked}')`, count, {
    id: `${idOf('aud', position, tail)} || substr(id, 14, 4)`,
    subject: `case subject when '${id}' then ${run} else ${ask} end`,
    details: `replace(details, '${id}', ${run})`,
  });
}
