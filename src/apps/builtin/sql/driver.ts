import type { Connection } from '../../../connections/connections.ts';
import type { Queue } from '../../../core/fair-slots.ts';
import { Fault } from '../../../core/fault.ts';
import type { Json, JsonObject } from '../../../core/json.ts';
import type { AppContext } from '../../app.ts';
import { requireAsShown } from '../../shown-row.ts';

export type ColumnKind =
  'text' | 'integer' | 'decimal' | 'float' | 'boolean' | 'date' | 'timestamp' | 'json' | 'list' | 'bytes' | 'other';

export interface Column {
  name: string;
  /** As the table declares it. */
  type: string;
  kind: ColumnKind;
  notNull: boolean;
  /** Its default, as SQL. */
  default: string | null;
  /** The database assigns the next number when no value is given. */
  autoIncrement: boolean;
  /** A computed column, which cannot be written. */
  generated: boolean;
  /** It is part of the primary key. */
  key: boolean;
  choices?: string[];
  /** How many digits it keeps after the decimal point, where the database rounds to that. */
  scale?: number;
  /** How many characters it holds, where the database enforces that. */
  length?: number;
  /** The width to which the database pads its text with spaces. Rows are given without them. */
  width?: number;
}

export interface Table {
  id: string;
  /** Its quoted name, ready to be put in a statement. */
  sql: string;
  columns: Column[];
  /** The column, perhaps a hidden one, that numbers new rows. */
  autoKey?: string;
  /** Where the database may give a new row the key of a deleted one: SQL for a digest of a row's values. */
  rowDigest?: string;
}

/** A value that is bound to a statement. Each driver encodes it for the type that it goes into. */
export interface Binding {
  value: Json;
  /** How an error refers to it, such as `fields.price` or `values[0]`. */
  name: string;
  /** The column that it is written to or compared with. Unknown in SQL that a user wrote. */
  column?: Column;
  /** The database may round or truncate the value. Workflow language 1 allowed that, so its versions may rely on it. */
  allowsLoss?: boolean;
}

export type ColumnBinding = Binding & { column: Column };

/** An insert, update or delete of exactly one row. */
export interface RowChange {
  kind: 'insert' | 'update' | 'delete';
  table: Table;
  fields: ColumnBinding[];
  conditions: ColumnBinding[];
  /** For an update or a delete: `ActionCall.shownRow`. */
  shownRow?: string;
  /** An update that inserts the row, with the values of its conditions, if there is none. */
  upserts?: boolean;
}

/** An insert of many rows in one transaction. */
export interface BulkInsert {
  table: Table;
  rows: readonly JsonObject[];
  /** What happens to a row whose key is taken. */
  onConflict: 'fail' | 'skip' | 'update';
  /** The columns of a unique index. If empty, a conflict on any of them counts. */
  key: readonly string[];
  /** If an approver was shown the rows that it overwrites: the queries that give them, and `ActionCall.shownRow`. */
  check?: { finds: SqlQuery[]; shownRow: string };
}

/** A read of the row that a statement changes. It comes first, in the same transaction. */
export interface RowCheck<Statement = SqlQuery> {
  find: Statement;
  shownRow?: string;
  /** What to run instead if there is no such row. */
  insert?: Statement;
}

export interface SqlQuery {
  sql: string;
  values: Binding[];
  /** The values are bound by name, not by position. */
  named?: boolean;
  /** If this is not set, the query runs read-only, and the database itself enforces that. */
  writes?: boolean;
  /** Roll the query back unless it returns exactly one row. */
  single?: boolean;
  check?: RowCheck & { change: RowChange };
  /** A user wrote the SQL, so any state that it leaves in the session must be cleared before the next query. */
  isUserSql?: boolean;
  /** Its result is small and depends only on `sql` and the data, so a driver may reuse it while the data is unchanged. */
  isCacheable?: boolean;
}

export interface QueryResult {
  rows: JsonObject[];
  changes: number;
  /** The query's `RowCheck.insert` was run. */
  inserted?: boolean;
}

/** What differs between databases. */
export interface Driver {
  /** How placeholders are written, such as `?`. It is shown in the description of the `sql` field. */
  readonly placeholderSyntax: string;
  /** The keywords that a user's statement may begin with. If a list is absent, any is allowed. */
  readonly allowedKeywords: { select: readonly string[]; execute?: readonly string[] };
  /** Where the actions of a connection wait for each other. */
  queue(connection: Connection, writes: boolean): Queue;
  quote(name: string): string;
  placeholder(position: number, column?: Column): string;
  /** The condition that a column holds the value at `placeholder`, where a plain `=` would not do. */
  equals?(column: Column, placeholder: string): string | undefined;
  /** What follows the table's name in an insert that gives no value. Default: `DEFAULT VALUES`. */
  readonly emptyInsert?: string;
  /** An aggregate whose short result changes when any of these columns changes in any row, or a row comes or goes. */
  checksum(columns: string[]): string;
  tables(context: AppContext): Promise<string[]>;
  describe(context: AppContext, id: string): Promise<Table | undefined>;
  /** Runs one statement in a transaction of its own. */
  query(context: AppContext, query: SqlQuery): Promise<QueryResult>;
  /** For a database without `RETURNING`: makes the change in one transaction, and gives the row. */
  changeRow?(context: AppContext, change: RowChange): Promise<QueryResult>;
  /** The columns of each unique index that covers the whole table. */
  uniqueKeys(context: AppContext, table: Table): Promise<string[][]>;
  /** The key's columns as SQL that compares as its index does, where their plain names may not. */
  keyComparands?(context: AppContext, insert: BulkInsert): Promise<string[]>;
  /** What `IN` compares a key with, where a plain list of `tuples` would be slow. */
  keyList?(table: Table, key: readonly string[], tuples: readonly string[]): string;
  /** Returns how many rows were not skipped. */
  insertRows(context: AppContext, insert: BulkInsert): Promise<number>;
  /** Ids of the open transactions that could still commit a value of `column` lower than one that is already visible. */
  openWriters?(context: AppContext, table: Table, column: string): Promise<string[]>;
}

/** The bindings of a statement whose columns are not known. */
export function bindingsOf(values: readonly Json[]): Binding[] {
  return values.map((value, index) => ({ value, name: `values[${index}]` }));
}

/** The values of a query for a database that takes them only in order. */
export function positionalValues({ values, named }: SqlQuery): Binding[] {
  if (named) throw new Fault('invalid_parameters', 'values needs a list, in the order of the marks in the statement.');
  return values;
}

/** Quotes a name as standard SQL does. */
export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** The fault for a `single` query that matched no row, or several. */
export function notExactlyOneRow(count: number): Fault {
  return count === 0
    ? new Fault('row_not_found', 'No row was affected, so nothing was changed. Check the values with findRows.')
    : new Fault(
        'several_rows',
        'More than one row matches, so nothing was changed. Match on a unique column, or add to "where".',
      );
}

/** Throws unless the change may go ahead on the rows that its check found. Returns the insert, if that is what to run. */
export function insertAfterCheck<Statement>(
  { shownRow, insert }: Omit<RowCheck<Statement>, 'find'>,
  found: readonly JsonObject[],
): Statement | undefined {
  if (found.length > 1 || (found.length === 0 && !insert)) throw notExactlyOneRow(found.length);
  requireAsShown(shownRow, found);
  return found.length === 0 ? insert : undefined;
}

// The databases disagree on nested comments and on a lone carriage return, and MySQL runs the text of a comment that
// begins with /*! or /*M!, so we stop at any of these and do not guess what follows.
const COMMENT_OR_WORD = /[ \t\r\n(]+|--[^\r\n]*\r?\n|\/\*.*?\*\/|(\w+)/gsy;

/** The first word of a statement, in upper case, or an empty string if databases could disagree about it. */
export function firstKeyword(sql: string): string {
  for (const [text, word] of sql.matchAll(COMMENT_OR_WORD)) {
    if (word) return word.toUpperCase();
    if (/^\/\*(M?!|.*\/\*)/s.test(text)) break;
  }
  return '';
}
