/** The requests that write a row, and where a new row belongs. */
import { Fault } from '../../../core/fault.ts';
import type { Json, JsonObject } from '../../../core/json.ts';
import type { AppContext } from '../../app.ts';
import { type NumberFormat, readCell, type SheetCell, toCellValue } from './cells.ts';
import { positionOf, type SheetColumn, type SheetGrid, type Sheets } from './sheets.ts';

/**
 * How many rows below the header an append reads first. A new sheet has no more than this, so it needs only one read.
 */
export const FIRST_ROWS = 1_000;
const VALUE_ONLY = 'userEnteredValue';
const FORMAT_ONLY = 'userEnteredFormat.numberFormat';
const WITH_FORMAT = `${VALUE_ONLY},${FORMAT_ONLY}`;

/** A value to write to one column. `format` is the number format that it needs to display correctly. */
export type CellWrite = { column: SheetColumn; value?: JsonObject; format?: NumberFormat };

interface AppendPosition {
  /** The 0-based index of the row below the last one in use. */
  index: number;
  /** The current contents of that row. */
  cells: readonly SheetCell[];
  /** Whether that row or one below it holds anything, such as an unticked box, a formula or a note beside the table. */
  hasMoreBelow: boolean;
}

export function cellWritesOf(grid: SheetGrid, fields: Json | undefined): CellWrite[] {
  const given = Object.entries(fields as JsonObject);
  if (given.length === 0) throw new Fault('invalid_parameters', 'fields is empty. Give a value for some column.');
  return given.map(([name, value]) => {
    const column = grid.columns[positionOf(grid, name)] as SheetColumn;
    // Without a date format, a date would display as a number.
    const format = column.type === 'date' ? column.format : undefined;
    return { column, value: toCellValue(value, column.type, grid.timeZone), format };
  });
}

/**
 * Writes `values` down one column. Google clears every property that `fields` lists and the cell lacks, so we list the
 * format only if there is one.
 */
function updateRequest(
  sheetId: Json | undefined,
  rowIndex: number,
  { column, format }: CellWrite,
  values: readonly (JsonObject | undefined)[],
): JsonObject {
  const start = { sheetId, rowIndex, columnIndex: column.index };
  const rows = values.map((each) => ({ values: [cellOf(each, format)] }));
  return { updateCells: { start, rows, fields: format ? WITH_FORMAT : VALUE_ONLY } };
}

export function formatRequest(sheetId: Json | undefined, rowIndex: number, { column, format }: CellWrite): JsonObject {
  const start = { sheetId, rowIndex, columnIndex: column.index };
  return { updateCells: { start, rows: [{ values: [cellOf(undefined, format)] }], fields: FORMAT_ONLY } };
}

function cellOf(userEnteredValue: JsonObject | undefined, numberFormat: NumberFormat | undefined): JsonObject {
  return { userEnteredValue, userEnteredFormat: numberFormat && { numberFormat } };
}

/** Searches from the bottom of the sheet upwards, so that a long sheet is not read whole. */
export async function findAppendPosition(
  sheets: Sheets,
  context: AppContext,
  values: JsonObject,
  grid: SheetGrid,
  written: ReadonlySet<SheetColumn>,
): Promise<AppendPosition> {
  // People often fill in checkboxes and formulas far below their data. A formula counts as data only in a column that
  // we would write.
  const isInUse = (line: readonly SheetCell[]): boolean =>
    grid.columns.some((column) => {
      const cell = line[column.index];
      const value = readCell(cell);
      return value !== null && value !== false && (written.has(column) || !cell?.userEnteredValue?.formulaValue);
    });
  const firstUnread = Math.max(grid.lines.length, grid.headerRow + FIRST_ROWS);
  let below: Omit<AppendPosition, 'index'> = { cells: [], hasMoreBelow: false };
  for (let end = grid.rowCount, size = FIRST_ROWS; ; size *= 2) {
    const isTop = end <= firstUnread;
    const start = isTop ? grid.headerRow : Math.max(end - size, firstUnread);
    const lines = isTop ? grid.lines.slice(start) : (await sheets.lines(context, values, start, end)).lines;
    const used = lines.findLastIndex(isInUse) + 1;
    const holdsAnything = lines
      .slice(used)
      .some((line) => line.some((cell) => cell.effectiveValue || cell.userEnteredValue));
    const cells = start + used === end ? below.cells : (lines[used] ?? []);
    below = { cells, hasMoreBelow: below.hasMoreBelow || holdsAnything };
    if (used > 0 || isTop) return { index: start + used, ...below };
    end = start;
  }
}

/**
 * Builds the requests that add rows. `appendCells` writes below the last row with any content, so if there is content
 * below the table we insert rows instead. Neither can overwrite a row that someone else adds at the same moment.
 */
export function appendRequests(
  sheetId: Json | undefined,
  grid: SheetGrid,
  position: AppendPosition,
  rows: readonly (readonly CellWrite[])[],
): JsonObject[] {
  const { index, cells, hasMoreBelow } = position;
  const presetOf = (at: number): NumberFormat | undefined => cells[at]?.effectiveFormat?.numberFormat;
  // Keep a cell's existing format, unless a date needs another. A cell without one gets its column's format.
  const formatOf = ({ column, format }: CellWrite): NumberFormat | undefined =>
    format ?? (presetOf(column.index) ? undefined : column.format);
  const byColumn = rows.map((entries) => new Map(entries.map((entry) => [entry.column.index, entry])));
  const written = new Map(byColumn.flatMap((entries) => [...entries]));
  if (hasMoreBelow) {
    const range = { sheetId, dimension: 'ROWS', startIndex: index, endIndex: index + rows.length };
    const updates = grid.columns.flatMap((column): JsonObject[] => {
      const [entry, below] = [written.get(column.index), cells[column.index]];
      const unticked =
        readCell(below) === false && !below?.userEnteredValue?.formulaValue ? { boolValue: false } : undefined;
      if (!entry && !unticked) return [];
      const values = byColumn.map((entries) =>
        entries.has(column.index) ? entries.get(column.index)?.value : unticked,
      );
      return [updateRequest(sheetId, index, { column, format: entry && formatOf(entry) }, values)];
    });
    return [{ insertDimension: { range, inheritFromBefore: false } }, ...updates];
  }
  // One field mask applies to the whole row, so every cell must be sent with its existing format to keep it.
  const width = Math.max(cells.length, ...[...written.keys()].map((at) => at + 1));
  const lines = byColumn.map((entries) => ({
    values: Array.from({ length: width }, (_, at) => {
      const entry = entries.get(at);
      return cellOf(entry?.value, (entry && formatOf(entry)) ?? presetOf(at));
    }),
  }));
  return [{ appendCells: { sheetId, rows: lines, fields: WITH_FORMAT } }];
}
