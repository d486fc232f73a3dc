/** The action `insertRows`, and the parts of it that the drivers share. */
import { setImmediate as nextTick } from 'node:timers/promises';
import { Fault, isFault } from '../../../core/fault.ts';
import { type Json, type JsonObject, own, quote } from '../../../core/json.ts';
import { isTimeSliceOver } from '../../../core/time-slice.ts';
import type { Action, AppContext, Field } from '../../app.ts';
import { inRow, rowsFields } from '../rows.ts';
import type { BulkInsert, Column, ColumnBinding, Driver, SqlQuery, Table } from './driver.ts';
import { findOverwritten, inOrderOfInterest, overwrittenQueries } from './overwritten.ts';
import { columnOf, type SqlTables } from './tables.ts';
import { invalidValue, requireLossless, requireUnicode } from './values.ts';

/** The rows as a driver binds them. A flat list is much cheaper than objects to build and to send to a worker. */
export interface EncodedRows {
  columns: Column[];
  /** Row after row, with one cell for each column. It is `undefined` where the row leaves the column out. */
  cells: unknown[];
}

const ON_CONFLICT: Field = {
  key: 'on_conflict',
  label: 'When a row exists',
  type: 'dropdown',
  options: ['fail', 'skip', 'update'].map((id) => ({ id, label: id })),
  default: 'fail',
  destination: true,
  description: 'For a row whose unique key is taken: fail and write nothing, skip it, or update the stored row.',
};

export function insertRowsAction(tables: SqlTables): Action {
  const { driver } = tables;
  const key: Field = {
    key: 'key',
    label: 'Unique key',
    type: 'multi_dropdown',
    dependsOn: ['table'],
    lookup: tables.column.lookup,
    filter: true,
    description: 'For update: the columns of the unique index that identifies a row, if the rows hold several.',
  };
  const insertOf = async (context: AppContext, values: JsonObject): Promise<BulkInsert | undefined> => {
    const rows = values.rows as JsonObject[];
    const onConflict = (values.on_conflict ?? 'fail') as BulkInsert['onConflict'];
    const chosen = (values.key ?? []) as string[];
    if (chosen.length > 0 && onConflict !== 'update') {
      throw new Fault('invalid_parameters', 'key goes only with on_conflict: update. Set that, or remove key.');
    }
    if (rows.length === 0) return undefined;
    const table = await tables.describeCached(context, values);
    const key = onConflict === 'update' ? await keyToUpdateBy(driver, context, table, rows, chosen) : [];
    return { table, rows, onConflict, key };
  };
  const findsOf = async (context: AppContext, insert: BulkInsert): Promise<SqlQuery[]> => {
    const comparands = (await driver.keyComparands?.(context, insert)) ?? insert.key.map(driver.quote);
    return overwrittenQueries(driver, insert, columnsGiven(insert), comparands);
  };
  return {
    title: 'Insert rows',
    description: 'Adds many rows in one transaction: all of them, or none if one is refused. Gives {written, skipped}.',
    parameters: [tables.table, ON_CONFLICT, key, ...rowsFields(tables.newValues)],
    output: { written: 1, skipped: 0 },
    async preview(context, values) {
      const insert = values.on_conflict === 'update' && (await insertOf(context, values));
      if (!insert) return undefined;
      const found = await findOverwritten(await findsOf(context, insert), (query) => driver.query(context, query));
      return { found, overwrites: inOrderOfInterest(insert, found) };
    },
    async run(context, values, { shownRow }) {
      const insert = await insertOf(context, values);
      if (!insert) return { written: 0, skipped: 0 };
      if (shownRow !== undefined && insert.onConflict === 'update')
        insert.check = { finds: await findsOf(context, insert), shownRow };
      const written = await driver.insertRows(context, insert);
      return { written, skipped: insert.rows.length - written };
    },
  };
}

async function keyToUpdateBy(
  driver: Driver,
  context: AppContext,
  table: Table,
  rows: readonly JsonObject[],
  chosen: readonly string[],
): Promise<string[]> {
  const idOf = (key: readonly string[]): string => JSON.stringify(key.toSorted());
  const all = [...new Map((await driver.uniqueKeys(context, table)).map((key) => [idOf(key), key])).values()];
  const isGiven = (name: string): boolean => rows.some((row) => (own(row, name) ?? null) !== null);
  const usable = all.filter((key) => (chosen.length > 0 ? idOf(key) === idOf(chosen) : key.every(isGiven)));
  const primary = idOf(table.columns.filter(({ key }) => key).map(({ name }) => name));
  const key = usable.length === 1 ? usable[0] : usable.find((each) => idOf(each) === primary);
  if (key) return key;
  const known = `The unique keys of ${table.id} are ${all.map(quote).join(', ')}.`;
  const problem =
    all.length === 0
      ? `${table.id} has no unique index, so no row can conflict. Add one, or use upsertRow, which needs none.`
      : chosen.length > 0
        ? `key is ${quote(chosen)}, which no unique index covers exactly. ${known} Choose one.`
        : usable.length === 0
          ? `The rows hold no unique key to update by. ${known} Give one in each row.`
          : `The rows hold several unique keys. ${known} Set key to the one that identifies a row.`;
  throw new Fault('invalid_parameters', problem);
}

/** The columns that any row has a value for, in the table's order. */
export function columnsGiven({ table, rows }: BulkInsert): Column[] {
  const names = new Set<string>();
  for (const row of rows) for (const name in row) names.add(name);
  for (const name of names) columnOf(table, name);
  return table.columns.filter(({ name }) => names.has(name));
}

/** Checks and encodes every cell, as the action that writes one row does, before anything is written. */
export async function encodeRows(
  { rows, key }: BulkInsert,
  columns: Column[],
  encode: (binding: ColumnBinding, position: number) => unknown,
): Promise<EncodedRows> {
  const cells: unknown[] = [];
  // One binding serves all the cells of a column.
  const bindings = columns.map((column): ColumnBinding => ({ column, name: 'The value', value: null }));
  const isKey = columns.map(({ name }) => key.includes(name));
  for (let index = 0; index < rows.length; index++) {
    if (index % 256 === 0 && isTimeSliceOver()) await nextTick();
    for (let position = 0; position < bindings.length; position++) {
      const binding = bindings[position] as ColumnBinding;
      const value = own(rows[index] as JsonObject, binding.column.name) as Json | undefined;
      binding.value = value ?? null;
      try {
        if (binding.value === null && isKey[position] && !binding.column.autoIncrement) {
          throw invalidValue(binding, 'identifies no row, so each run would add this one again. Give it a value.');
        }
        requireUnicode(binding);
        requireLossless(binding);
        cells.push(value === undefined ? undefined : encode(binding, position));
      } catch (error) {
        throw isFault(error) ? inRow(error, index, binding.column.name) : error;
      }
    }
  }
  return { columns, cells };
}
