/** A spreadsheet stores a date as a count of days. That number shows wherever the cell has lost its format. */
import { wordsOfName } from '../../../core/credential-names.ts';
import { quote } from '../../../core/json.ts';
import { type CellValue, type Line, unreadable } from './grid.ts';
import type { DataColumn, DataTable } from './table.ts';

export const DAY_MS = 86_400_000;
export const EPOCH_1900 = Date.parse('1899-12-30');
export const DAYS_TO_YEAR_10000 = 2_958_466;

/** "Date", "Date paid", "due_date", "Lieferdatum" or "created_at", but not "Sales to date" or "Price at date". */
const DATE_NAME =
  /^(date|fecha)\b|(?<!\b(to|at|on|by|per|of|after|before)) date$|datum$|^(created|updated|modified) (at|on)$/;
/** Other punctuation is part of the name, so "Sales/date" names no date. */
const SEPARATORS = /[\s_-]+/g;
/** Beside real dates, any number of five digits up to the year 2099. */
const AMONG_DATES = { from: 10_000, to: 73_051 };
/** With only a name to go by, the years 1990 to 2049. Unix days, YYDDD and modified Julian dates of today are outside them. */
const UNDER_NAME = { from: 32_874, to: 54_789 };

/** The moment as `2027-03-01T09:00:00`. `epoch` is the time of day number 0. */
export function momentOfSerial(serial: number, epoch: number): string {
  // Excel counts a 29 February 1900 that never was, so the days before it are numbered one too low.
  const days = epoch === EPOCH_1900 && serial >= 1 && serial < 60 ? serial + 1 : serial;
  return new Date(epoch + Math.round((days * DAY_MS) / 1000) * 1000).toISOString().slice(0, 19);
}

export function dateOfSerial(serial: number, epoch = EPOCH_1900): string {
  return momentOfSerial(serial, epoch).replace('T00:00:00', '');
}

/** Kept so that each further page of a file costs only its own rows. A table with one more row has new columns. */
const verdicts = new WeakMap<DataColumn, boolean>();

/** Whether the column's numbers are dates: its other cells or its name say so, and each of them could be one. */
export function holdsSerials(table: DataTable, column: DataColumn): boolean {
  const verdict = verdicts.get(column) ?? judge(table, column);
  verdicts.set(column, verdict);
  return verdict;
}

function judge(table: DataTable, column: DataColumn): boolean {
  const { number, date } = column.stats.counts;
  if (number === 0) return false;
  const range =
    date >= number ? AMONG_DATES : DATE_NAME.test(wordsOfName(column.name, SEPARATORS)) ? UNDER_NAME : undefined;
  if (!range) return false;
  return table.layout.rows.every((line) => {
    const serial = serialIn(table.rawAt(line, column));
    return serial === undefined || (serial >= range.from && serial < range.to);
  });
}

/** A cell of a column that holds serial numbers. */
export function dateAt(table: DataTable, line: Line, column: DataColumn): CellValue {
  const serial = serialIn(table.rawAt(line, column));
  if (serial === undefined) return table.valueAt(line, column);
  if (serial >= 1 && serial < DAYS_TO_YEAR_10000) return dateOfSerial(serial, table.layout.grid.epoch);
  throw unreadable(
    `${serial} in row ${line.number}, column ${quote(column.name)}, is not a date's serial number. Correct it, or dateColumns.`,
  );
}

/** The number in a cell as it is written. A serial has no thousands separator, so a comma in it is a decimal mark. */
function serialIn(cell: CellValue): number | undefined {
  if (typeof cell === 'number') return cell;
  return typeof cell === 'string' && /^\d+([.,]\d+)?$/.test(cell) ? Number(cell.replace(',', '.')) : undefined;
}
