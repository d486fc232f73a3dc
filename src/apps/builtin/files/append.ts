/**
 * What a cell reads as depends on its column and on the rest of the file, so a new row could be misread, or could
 * change how the others are read: one "01234" makes a whole column text. A row is therefore drafted and read back
 * before it is added. Each value is first written plainly, and is marked as text only where that fails.
 *
 * This needs the table of the whole file. An append returns the table with its new row, for the next one to use.
 */
import { Fault } from '../../../core/fault.ts';
import { asText, type JsonObject, quote } from '../../../core/json.ts';
import { didYouMean } from '../../../core/suggest.ts';
import { isData } from './cell-parsing.ts';
import { type CellValue, type Line, normalizeText, unlessAmbiguous } from './grid.ts';
import type { SkippedRow } from './layout.ts';
import type { DataColumn, DataTable } from './table.ts';

export interface NewCell {
  column: DataColumn;
  given: Exclude<CellValue, null>;
  /** What it should read back as. It differs from `given` for text such as "12.50" in a column of numbers. */
  expected: Exclude<CellValue, null>;
  /** `escaped` is for the places in a CSV file where quotes alone do not mark text. */
  marking: 'none' | 'text' | 'escaped';
}

export interface RowDraft {
  /** The new row as it would be read. Undefined if it would not be one line, or would change how the others are split. */
  line: Line | undefined;
  /** Adds the row to the file in memory. If it throws a `Fault`, nothing has changed. */
  add(): void;
}

/** Adds the row, and returns it as it now reads. `table` is then out of date, and the one that is returned replaces it. */
export function appendRow(
  table: DataTable,
  fields: JsonObject,
  draftOf: (cells: NewCell[]) => RowDraft,
): { row: JsonObject; table: DataTable } {
  const { footer } = table.layout;
  if (footer) throw footerFault(footer);
  const cells = newCells(table, fields);
  for (;;) {
    const { line, add } = draftOf(cells);
    const after = line && unlessAmbiguous(() => table.withRow(line));
    const faulty = after ? misreadCells(cells, line, table, after) : cellsToMark(cells);
    if (after && faulty.length === 0) {
      add();
      after.layout.add(line);
      const row = Object.fromEntries(after.columns.map((column) => [column.name, after.valueAt(line, column)]));
      return { row, table: after };
    }
    for (const cell of faulty) {
      if (cell.marking === 'escaped') {
        throw cannotAppend(
          `${quote(cell.given)} in column ${quote(cell.column.name)} would be misread, or would change how the rest of the file is read.`,
          after
            ? 'Save the file with quotes only where they are needed, or set decimalMark if it is an amount.'
            : 'Set headerRow, or give more columns a value.',
        );
      }
      cell.marking = cell.marking === 'none' ? 'text' : 'escaped';
    }
  }
}

export function footerFault({ row, reason }: SkippedRow): Fault {
  return reason === 'totals'
    ? cannotAppend(`Row ${row} holds totals, which would leave out a row under it.`, 'Move the totals elsewhere.')
    : cannotAppend(`Row ${row} is a note that ends the table.`, 'Move it above the column names, or delete it.');
}

export function cannotAppend(cause: string, next: string): Fault {
  return new Fault('cannot_append', `${cause} Nothing was added. ${next}`);
}

function newCells(table: DataTable, fields: JsonObject): NewCell[] {
  const names = new Set(table.columns.map(({ name }) => name));
  const unknown = Object.keys(fields).find((name) => !names.has(name));
  if (unknown !== undefined) {
    throw new Fault('invalid_parameters', `The file has no column "${unknown}".${didYouMean(unknown, names)}`);
  }
  const values = new Map(Object.entries(fields));
  const cells = table.columns.flatMap((column): NewCell[] => {
    const value = values.get(column.name) ?? '';
    if (value === '') return [];
    const given = typeof value === 'object' ? asText(value) : value;
    const expected = typeof given === 'string' ? table.interpret(given, column) : given;
    return [{ column, given, expected, marking: 'none' }];
  });
  if (cells.some(({ given }) => String(given).trim())) return cells;
  throw new Fault('invalid_parameters', 'fields is empty. Give at least one column a value.');
}

/** The cells that would be misread, or would change how other rows are read. */
function misreadCells(cells: NewCell[], line: Line, before: DataTable, after: DataTable): NewCell[] {
  const keeps = ({ given }: NewCell, columns: DataColumn[]): boolean =>
    // If a number would decide how ambiguous cells are read, the error asks for decimalMark. We do not store it as text.
    typeof given === 'number'
      ? before.readsAlike(after, columns)
      : unlessAmbiguous(() => before.readsAlike(after, columns)) === true;
  const faulty = cells.filter((cell) => !readsBack(cell, line, after) || !keeps(cell, [cell.column]));
  if (faulty.length > 0) return faulty;
  // A cell can affect other columns only by revealing a decimal mark or a date order.
  return cells.filter((cell) => after.showsOtherConventions(cell.column) && !keeps(cell, before.columns));
}

function readsBack({ column, given, expected, marking }: NewCell, line: Line, after: DataTable): boolean {
  const read = unlessAmbiguous(() => after.valueAt(line, after.columnLike(column)));
  // A CSV file has no types, so 5 in a column of text can only read as "5". The reverse is avoided where it can be.
  const mayChangeType = typeof given !== 'string' || marking !== 'none';
  return read === expected || (mayChangeType && read !== undefined && String(read) === String(given));
}

/** The cell to mark next where the row would not be read as one more row of the same table. */
function cellsToMark(cells: NewCell[]): NewCell[] {
  // A figure can make the row above it look like a header, and a word can make its own row look like totals or a note.
  const plain = cells.filter(({ marking }) => marking === 'none');
  const suspect =
    plain.find(({ given }) => typeof given === 'string') ??
    plain[0] ??
    cells.find(({ given, marking }) => marking === 'text' && isData(normalizeText(String(given))));
  return suspect ? [suspect] : cells;
}
