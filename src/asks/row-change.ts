// How every interface words the row that an ask would change, and the rows of a bulk write. The browser loads this file.
import { isObject, type Json, type JsonObject, own, stringifyJson } from '../core/json.ts';

export type RowChange = {
  kind: 'update' | 'delete' | 'insert' | 'no_row' | 'several_rows' | 'overwrite';
  before: JsonObject | null;
  after: JsonObject | null;
  /** For `overwrite`: how many stored rows a bulk write overwrites, and the first of them as they are now. */
  count?: number;
  rows?: Json[];
};

export interface CellChange {
  column: string;
  /** Undefined where there is no such row. */
  before: Json | undefined;
  after: Json | undefined;
  isChanged: boolean;
}

/** The `reason` of an ask that replaces one whose row has changed. */
export const ROW_CHANGED = 'The row is no longer as it was shown, so nothing was written. This is how it is now.';

const CHANGE_TITLES: Record<Exclude<RowChange['kind'], 'overwrite'>, string> = {
  update: 'This row will be changed.',
  delete: 'This row will be deleted.',
  insert: 'No row matches, so this one will be added.',
  no_row: 'No row matches now. Unless that changes, the call will fail.',
  several_rows: 'Several rows match now. Unless that changes, the call will fail.',
};

export function titleOfChange({ kind, count = 0, rows = [] }: RowChange): string {
  if (kind !== 'overwrite') return CHANGE_TITLES[kind];
  if (count === 0) return 'No stored row will be overwritten.';
  const shown =
    rows.length < count
      ? `These are ${rows.length} of them now, beginning with those that get other values`
      : 'These values are there now';
  return `${countOfRows(count)} will be overwritten. ${shown}.`;
}

export function cellChanges({ kind, before, after }: RowChange): CellChange[] {
  return columnsIn([before, after]).map((column) => {
    const [was, is] = [own(before ?? {}, column), own(after ?? {}, column)];
    return { column, before: was, after: is, isChanged: kind === 'update' && stringifyJson(was) !== stringifyJson(is) };
  });
}

/** The change as lines of plain text. Values are JSON, so none can pass for another line. */
export function changeLines(change: RowChange): string[] {
  const lines = cellChanges(change).map(({ column, before, after, isChanged }) =>
    isChanged
      ? `* ${stringifyJson(column)}: ${stringifyJson(before ?? null)} → ${stringifyJson(after)}`
      : `  ${stringifyJson(column)}: ${stringifyJson(before === undefined ? after : before)}`,
  );
  return [titleOfChange(change), ...lines, ...(change.rows ?? []).map((row) => `  ${stringifyJson(row)}`)];
}

/** Every name that any of the rows has, in the order in which they first appear. */
export function columnsIn(rows: readonly Json[]): string[] {
  return [...new Set(rows.flatMap((row) => (isObject(row) ? Object.keys(row) : [])))];
}

export function countOfRows(count: number): string {
  return `${count.toLocaleString('en-US')} ${count === 1 ? 'row' : 'rows'}`;
}

/** More rows than this are too many to edit as text in a form. */
export const MAX_ROWS_IN_FORM = 100;

/** The arguments that a form offers for editing. `count` is the number of rows under `key`. */
export function formArguments(values: JsonObject, key: string | undefined, count = 0): JsonObject {
  return count > MAX_ROWS_IN_FORM ? withoutRows(values, key) : values;
}

/** The arguments of a bulk write without its rows, which are shown in pages. */
export function withoutRows(values: JsonObject, key: string | undefined): JsonObject {
  return Object.fromEntries(Object.entries(values).filter(([name]) => name !== key));
}
