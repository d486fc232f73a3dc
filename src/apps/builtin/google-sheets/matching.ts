/** Finds rows by a value, and gives a row as an approver sees it. */
import { readBoolean } from '../../../core/booleans.ts';
import { readIsoDate } from '../../../core/dates.ts';
import { Fault } from '../../../core/fault.ts';
import { asText, type JsonObject } from '../../../core/json.ts';
import { readNumber } from '../../../core/numbers.ts';
import { readCell, type SheetCell } from './cells.ts';
import { positionOf, type SheetGrid, type SheetRow } from './sheets.ts';

export function matchingRows(grid: SheetGrid, { column, value }: JsonObject): SheetRow[] {
  if (column === undefined && value === undefined) return grid.rows;
  if (column === undefined || value === undefined) {
    throw new Fault('invalid_parameters', 'column and value go together. Give both, or neither for all rows.');
  }
  const position = positionOf(grid, column);
  const text = asText(value);
  const number = readNumber(value);
  const boolean = readBoolean(value);
  const date = readIsoDate(value);
  // Compare by the cell's type: "7" matches the number 7, but 7 does not match the text "007".
  return grid.rows.filter(({ cells: { [position]: cell } }) => {
    if (typeof cell === 'number') return cell === number;
    if (typeof cell === 'boolean') return cell === boolean;
    return cell === text || (date?.hasZone === false && readIsoDate(cell)?.time === date.time);
  });
}

/** A formula stands in place of its result, which may change by itself, as that of NOW() does. */
export function enteredCells({ columns }: SheetGrid, line: readonly SheetCell[] = []): JsonObject {
  return Object.fromEntries(
    columns.map(({ name, index }) => [name, line[index]?.userEnteredValue?.formulaValue ?? readCell(line[index])]),
  );
}
