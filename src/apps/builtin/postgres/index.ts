import { unescape as percentDecode } from 'node:querystring';
import { Fault } from '../../../core/fault.ts';
import type { JsonObject } from '../../../core/json.ts';
import type { App, AppContext } from '../../app.ts';
import { sqlActions } from '../sql/actions.ts';
import { keysFrom } from '../sql/conflicts.ts';
import { Databases, urlSetting } from '../sql/databases.ts';
import { bindingsOf, type Driver, quoteName } from '../sql/driver.ts';
import { withFiles } from '../sql/files.ts';
import { newRowTrigger } from '../sql/new-row.ts';
import { sessionQueue } from '../sql/session-slots.ts';
import { SqlTables } from '../sql/tables.ts';
import { ALL_WRITERS, COLUMNS, columnFrom, TABLE_WRITERS, TABLES, UNIQUE_KEYS } from './catalog.ts';

const databases = new Databases(['sslrootcert', 'sslcert', 'sslkey'], async ({ connection: { settings }, network }) => {
  const { PostgresDatabase } = await import('./database.ts');
  return new PostgresDatabase(String(settings.url), passwordOf(urlOf(settings)), network);
});

function urlOf({ url: text }: JsonObject): URL {
  const url = URL.parse(String(text));
  if (url && /^postgres(ql)?:$/.test(url.protocol) && url.hostname && url.username) return url;
  throw new Fault(
    'invalid_settings',
    'url needs the form postgres://user:password@host:5432/database. Percent-encode any / ? # or @ in the password.',
  );
}

function passwordOf(url: URL): string {
  return url.searchParams.get('password') ?? percentDecode(url.password);
}

async function ids(context: AppContext, sql: string, values: string[] = []): Promise<string[]> {
  return (await driver.query(context, { sql, values: bindingsOf(values) })).rows.map(({ id }) => String(id));
}

const driver: Driver = {
  placeholderSyntax: '$1, $2 and so on',
  // A read-only transaction still allows COPY to a file or program, and DO.
  queue: sessionQueue,
  allowedKeywords: { select: ['SELECT', 'WITH', 'VALUES', 'TABLE', 'SHOW', 'EXPLAIN'] },
  placeholder: (position) => `$${position}`,
  quote: quoteName,
  checksum: (columns) => `encode(sha256(convert_to(string_agg(ROW(${columns})::text, ''), 'UTF8')), 'hex')`,
  // The `json` type has no equality operator, but `jsonb` does.
  equals: ({ name, type }, placeholder) => (type === 'json' ? `${quoteName(name)}::jsonb = ${placeholder}` : undefined),
  query: async (context, query) => (await databases.of(context)).query(context, query),
  uniqueKeys: async (context, { sql }) =>
    keysFrom((await driver.query(context, { sql: UNIQUE_KEYS, values: bindingsOf([sql]) })).rows),
  // A list of tuples is planned as one OR for each. The first row, of nulls, gives the others their types.
  keyList: ({ sql }, key, tuples) =>
    `VALUES (${key.map((name) => `(SELECT ${quoteName(name)} FROM ${sql} LIMIT 0)`)}), ${tuples}`,
  insertRows: async (context, insert) => (await databases.of(context)).insertRows(driver, context, insert),
  tables: (context) => ids(context, TABLES),
  async describe(context, id) {
    const { rows } = await driver.query(context, { sql: COLUMNS, values: bindingsOf([id]) });
    const columns = rows.map(columnFrom);
    const autoKey = columns.find(({ autoIncrement }) => autoIncrement)?.name;
    return rows[0] && { id, sql: String(rows[0].sql), columns, autoKey };
  },
  openWriters: (context, table, column) =>
    table.autoKey === column ? ids(context, TABLE_WRITERS, [table.sql]) : ids(context, ALL_WRITERS),
};

const tables = new SqlTables(driver);

export const postgres: App = {
  key: 'postgres',
  name: 'PostgreSQL',
  description: 'Finds, adds and changes rows in a PostgreSQL database.',
  settings: [
    urlSetting(
      'postgres://user:password@host:5432/database. Add ?sslmode=verify-full to have its certificate checked.',
    ),
  ],
  destination(settings) {
    const { username, host, pathname, searchParams } = urlOf(settings);
    const moved = ['host', 'port', 'user'].filter((key) => searchParams.has(key));
    const notes = moved.map((key) => `, ${key} ${searchParams.get(key)}`).join('');
    return `${host}${pathname} as ${percentDecode(username)}${notes}`;
  },
  secrets: (settings) => [passwordOf(urlOf(settings))],
  check: async (context) => void (await ids(context, 'SELECT 1 AS id')),
  actions: withFiles(tables, sqlActions(tables)),
  triggers: { newRow: newRowTrigger(tables) },
  close: () => databases.close(),
};
