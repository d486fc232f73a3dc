import { type Compilable, type CreateIndexBuilder, type CreateTableBuilder, type Expression, sql } from 'kysely';
import type { Store } from '../store.ts';

/**
 * The column types that behave the same on both databases. Times are `bigint` milliseconds, flags are `integer` 0 or 1,
 * and JSON is `text`. A trailing `?` allows null.
 */
type ColumnType = `${'text' | 'integer' | 'bigint' | 'blob'}${'' | '?'}`;

export interface Schema {
  readonly dialect: 'sqlite' | 'postgres';
  /** Set `narrow` for a table of small rows. SQLite then stores it `without rowid`, clustered by its primary key. */
  table(name: string, key: string[], columns: Record<string, ColumnType>, options?: { narrow: boolean }): Compilable;
  /** Adds a column to a table that may have rows, which is why it must allow null. */
  column(table: string, name: string, type: ColumnType & `${string}?`): Compilable;
  index(name: string, table: string, columns: string[]): CreateIndexBuilder<string>;
}

/**
 * Returns the statements that move a store to the next format. They are applied afterwards in one commit, so anything
 * that the migration reads from `store` is still in the previous format.
 */
export type Migration = (schema: Schema, store: Store) => Compilable[] | Promise<Compilable[]>;

// SQLite orders text by its bytes, and paging by id needs Postgres to do the same.
const POSTGRES_TYPES: Record<string, string> = { text: 'text collate "C"', blob: 'bytea' };

export function createSchemaBuilder({ db, database: { dialect } }: Store): Schema {
  const sqlType = (type: ColumnType): Expression<unknown> => {
    const name = type.replace('?', '');
    return sql.raw((dialect === 'postgres' && POSTGRES_TYPES[name]) || name);
  };
  return {
    dialect,
    table(name, key, columns, options) {
      let table: CreateTableBuilder<string, string> = db.schema.createTable(name);
      for (const [column, type] of Object.entries(columns)) {
        table = table.addColumn(column, sqlType(type), (built) => (type.endsWith('?') ? built : built.notNull()));
      }
      table = table.addPrimaryKeyConstraint(`${name}_key`, key);
      return options?.narrow && dialect === 'sqlite' ? table.modifyEnd(sql`without rowid`) : table;
    },
    column: (table, name, type) => db.schema.alterTable(table).addColumn(name, sqlType(type)),
    index: (name, table, columns) => db.schema.createIndex(name).on(table).columns(columns),
  };
}
