import type { JsonObject } from '../../../core/json.ts';
import type { App, AppContext } from '../../app.ts';
import { sqlActions } from '../sql/actions.ts';
import { columnsGiven, encodeRows } from '../sql/bulk.ts';
import { keysFrom } from '../sql/conflicts.ts';
import { bindingsOf, type Column, type Driver, quoteName, type SqlQuery, type Table } from '../sql/driver.ts';
import { withFiles } from '../sql/files.ts';
import { LAST_ROW_CHANGED, newRowTrigger } from '../sql/new-row.ts';
import { SqlTables } from '../sql/tables.ts';
import { fileQueue, runQuery, sqlitePool } from './pool.ts';
import type { BoundStatement } from './sqlite.worker.ts';
import { encode, kindOf } from './values.ts';

const TABLES = `
  SELECT name FROM pragma_table_list
  WHERE schema = 'main' AND type <> 'shadow' AND name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY name`;

// A primary key has an index of its own unless it is the row id under another name.
const COLUMNS = `
  SELECT c.name, c.type, c."notnull", c.dflt_value, c.pk, c.hidden,
    t.type <> 'view' AND NOT t.wr AS has_rowid,
    c.pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(t.name) WHERE origin = 'pk') AS is_rowid,
    (SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = t.name AND c.cid = 0) AS definition
  FROM pragma_table_list(?) AS t, pragma_table_xinfo(t.name) AS c
  WHERE c.hidden <> 1 ORDER BY c.cid`;

const UNIQUE_KEYS = `
  SELECT i.name AS id, c.name, c.coll FROM pragma_index_list(?) AS i, pragma_index_xinfo(i.name) AS c
  WHERE c.key AND i."unique" AND NOT i.partial ORDER BY i.seq DESC, c.seqno`;

const QUOTED_OR_COMMENT = /'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--[^\n]*|\/\*.*?\*\//gs;
const DIGEST_ARGUMENTS = 100;
const QUERIES = ['SELECT', 'WITH', 'VALUES'];

const driver: Driver = {
  placeholderSyntax: '?',
  // ATTACH, VACUUM, PRAGMA and BEGIN are left out, because they reach other files or affect later statements.
  allowedKeywords: {
    select: QUERIES,
    execute: ['INSERT', 'UPDATE', 'DELETE', 'REPLACE', 'CREATE', 'ALTER', 'DROP', 'ANALYZE', 'REINDEX', ...QUERIES],
  },
  queue: fileQueue,
  quote: quoteName,
  placeholder: () => '?',
  checksum: (columns) => `countersign_digest(${columns.map((name) => `group_concat(quote(${name}))`)})`,
  async query(context, query) {
    const { find, insert, shownRow } = query.check ?? {};
    const check = find && { find: bound(find), insert: insert && bound(insert), shownRow };
    return runQuery({ ...query, values: bound(query).values, check }, context);
  },
  async uniqueKeys(context, { id, columns }) {
    const { rows } = await driver.query(context, { sql: UNIQUE_KEYS, values: bindingsOf([id]) });
    return [...columns.filter(({ autoIncrement }) => autoIncrement).map(({ name }) => [name]), ...keysFrom(rows)];
  },
  // An index may ignore case although its column does not.
  async keyComparands(context, { table, key }) {
    const { rows } = await driver.query(context, { sql: UNIQUE_KEYS, values: bindingsOf([table.id]) });
    const isKey = ({ id }: JsonObject): boolean => {
      const parts = rows.filter((row) => row.id === id);
      return parts.length === key.length && parts.every(({ name }) => key.includes(String(name)));
    };
    return key.map((name) => {
      const collation = rows.find((row) => row.name === name && isKey(row))?.coll ?? 'BINARY';
      // COLLATE keeps SQLite from using an index of several columns, so the default is left unsaid.
      return collation === 'BINARY' ? quoteName(name) : `${quoteName(name)} COLLATE ${quoteName(String(collation))}`;
    });
  },
  async insertRows(context, insert) {
    const { table, onConflict, key, check } = insert;
    const { columns, cells } = await encodeRows(insert, columnsGiven(insert), encode);
    const bulk = { table: table.sql, names: columns.map(({ name }) => name), cells, onConflict, key };
    const overwritten = check && { finds: check.finds.map(bound), shownRow: check.shownRow };
    return (await runQuery({ sql: '', values: [], writes: true, bulk, overwritten }, context)).changes;
  },
  tables: async (context) =>
    (await driver.query(context, { sql: TABLES, values: [] })).rows.map(({ name }) => `${name}`),
  describe,
};

function bound({ sql, values, named, single }: SqlQuery): BoundStatement {
  const byName = (): Record<string, unknown> =>
    Object.fromEntries(values.map((binding) => [binding.name, encode(binding)]));
  return { sql, values: named ? byName() : values.map(encode), single };
}

async function describe(context: AppContext, id: string): Promise<Table | undefined> {
  const { rows } = await driver.query(context, { sql: COLUMNS, values: bindingsOf([id]) });
  const [first] = rows;
  if (!first) return undefined;
  const columns = rows.map(columnOf);
  const table = { id, sql: quoteName(id), columns };
  if (!first.has_rowid) return table;
  const autoKey = columns.find(({ autoIncrement }) => autoIncrement)?.name;
  const hasAutoincrement = /\bAUTOINCREMENT\b/i.test(String(first.definition).replace(QUOTED_OR_COMMENT, ' '));
  const reusesKeys = autoKey === undefined ? !columns.some(({ key }) => key) : !hasAutoincrement;
  return { ...table, autoKey: autoKey ?? '_rowid_', rowDigest: reusesKeys ? digestSql(columns) : undefined };
}

/** A function takes fewer arguments than a table may have columns, so a wide table needs several calls. */
function digestSql(columns: readonly Column[]): string {
  const calls: string[] = [];
  for (let start = 0; start < columns.length; start += DIGEST_ARGUMENTS) {
    calls.push(
      `countersign_digest(${columns.slice(start, start + DIGEST_ARGUMENTS).map(({ name }) => quoteName(name))})`,
    );
  }
  return calls.join(' || ');
}

function columnOf(row: JsonObject): Column {
  const fallback = row.dflt_value as string | null;
  return {
    name: String(row.name),
    type: String(row.type),
    kind: kindOf(String(row.type)),
    notNull: row.notnull === 1,
    default: fallback?.toUpperCase() === 'NULL' ? null : fallback,
    autoIncrement: row.is_rowid === 1,
    generated: row.hidden !== 0,
    key: row.pk !== 0,
  };
}

const tables = new SqlTables(driver);

export const sqlite: App = {
  key: 'sqlite',
  name: 'SQLite',
  description: 'Finds, adds and changes rows in an SQLite database file.',
  settings: [{ key: 'path', label: 'Database file', type: 'path', required: true }],
  destination: ({ path }) => String(path),
  check: async (context) => void (await driver.query(context, { sql: `${TABLES} LIMIT 1`, values: [] })),
  actions: withFiles(tables, sqlActions(tables)),
  triggers: { newRow: newRowTrigger(tables, [LAST_ROW_CHANGED]) },
  close: async () => sqlitePool.close(),
};
