/**
 * Sheets has no conditional write, and a row's number may belong to another row by the time that a write arrives. So we put
 * a tag on the row, check that it landed on the right one, and write to the tag, which Google moves with its row.
 */
import { isDeepStrictEqual } from 'node:util';
import { Fault, isFault } from '../../../core/fault.ts';
import { type Json, type JsonObject, quote, stringifyJson } from '../../../core/json.ts';
import { shorten } from '../../../core/shorten.ts';
import type { AppContext } from '../../app.ts';
import { requireAsShown } from '../../shown-row.ts';
import { rethrowAsNotWritten } from '../hosted-api.ts';
import { readCell, type SheetCell } from './cells.ts';
import { enteredCells, matchingRows } from './matching.ts';
import { readRow, rowOf, type SheetGrid, type SheetRow, type Sheets } from './sheets.ts';
import { type CellWrite, cellWritesOf, formatRequest } from './writing.ts';

const ATTEMPTS = 3;
const SHOWN_CHARACTERS = 1_000;

export async function updateRow(
  sheets: Sheets,
  context: AppContext,
  values: JsonObject,
  shownRow: string | undefined,
): Promise<JsonObject> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const grid = await sheets.grid(context, values).catch(rethrowAsNotWritten);
    const { index } = requireSingleRow(matchingRows(grid, values), values);
    requireAsShown(shownRow, [enteredCells(grid, grid.lines[index])]);
    const writes = cellWritesOf(grid, values.fields);
    const { tag, header, line } = await tagRow(sheets, context, values, grid, index, writes).catch(rethrowAsNotWritten);
    if (!hasSameColumns(grid, header) || !isMatch(grid, line, values)) continue;
    requireAsShown(shownRow, [enteredCells(grid, line)]);
    if (!(await sheets.writeTagged(context, values, tag, valuesOf(writes)))) continue;
    // The write has been made, so a failure to look at it again is not the step's failure.
    const written = await sheets.readTagged(context, values, tag).catch((error) => {
      if (!isFault(error)) throw error;
    });
    if (written) requireSameRow(grid, line, written, values);
    return { row: { ...rowOf(grid, readRow(grid, index, line)), ...(values.fields as JsonObject) } };
  }
  throw new Fault('conflict', "The sheet's rows keep moving, so nothing was written. Try again later.");
}

function requireSingleRow(rows: readonly SheetRow[], { column, value }: JsonObject): SheetRow {
  if (rows[0] && rows.length === 1) return rows[0];
  throw new Fault(
    rows.length === 0 ? 'not_found' : 'ambiguous',
    `${rows.length} rows have ${quote(value)} in ${quote(column)}, so nothing was changed. Give a value that exactly one has.`,
  );
}

/** A write to a tag cannot set a format, which a date needs, so the request that puts the tag does. */
async function tagRow(
  sheets: Sheets,
  context: AppContext,
  values: JsonObject,
  grid: SheetGrid,
  index: number,
  writes: readonly CellWrite[],
): ReturnType<Sheets['tag']> {
  const formatOf = ({ column }: CellWrite): SheetCell['effectiveFormat'] =>
    grid.lines[index]?.[column.index]?.effectiveFormat;
  const reformatted = writes.filter(
    (each) => each.format && !isDeepStrictEqual(each.format, formatOf(each)?.numberFormat),
  );
  const requests = reformatted.map((write) => formatRequest(values.sheet, index, write));
  const tagged = await sheets.tag(context, values, grid, index, requests);
  // A format decides how a cell is read, and our own must not pass for someone else's change.
  for (const write of reformatted)
    tagged.line[write.column.index] = { ...tagged.line[write.column.index], effectiveFormat: formatOf(write) };
  return tagged;
}

function hasSameColumns({ columns, lines, headerRow }: SheetGrid, header: readonly SheetCell[]): boolean {
  return columns.every(({ index }) => readCell(header[index]) === readCell(lines[headerRow - 1]?.[index]));
}

function isMatch(grid: SheetGrid, line: readonly SheetCell[], values: JsonObject): boolean {
  return matchingRows({ ...grid, rows: [readRow(grid, 0, line)] }, values).length > 0;
}

/** Google leaves a cell alone for null, and empties it for empty text. */
function valuesOf(writes: readonly CellWrite[]): Json[] {
  const cells = new Array<Json>(Math.max(...writes.map(({ column }) => column.index)) + 1).fill(null);
  for (const { column, value = {} } of writes) cells[column.index] = Object.values(value)[0] ?? '';
  return cells;
}

/** Google does not promise that a tag follows cells that are sorted or pasted, so we check which row got the write. */
function requireSameRow(grid: SheetGrid, before: SheetCell[], after: SheetCell[], values: JsonObject): void {
  const kept = grid.columns.filter(
    ({ name, index }) =>
      !Object.hasOwn(values.fields as JsonObject, name) && !before[index]?.userEnteredValue?.formulaValue,
  );
  const isLikeAfter = (line: readonly SheetCell[] = []): boolean =>
    kept.every(({ index }) => readCell(line[index]) === readCell(after[index]));
  if (isLikeAfter(before)) return;
  const other = grid.rows.find(({ index }) => isLikeAfter(grid.lines[index]));
  // Someone may also have edited the right row. Its key tells, or if we wrote the key, that no other row was like this.
  const isKeyKept = kept.some(({ name }) => name === values.column);
  if (isKeyKept ? isMatch(grid, after, values) : !other) return;
  const was = other && shorten(enteredCells(grid, grid.lines[other.index]), SHOWN_CHARACTERS);
  throw new Fault(
    'conflict',
    `Someone sorted or moved the sheet's cells during the write, so it may have changed another row.${was ? ` Until then, that row was ${stringifyJson(was)}.` : ''}`,
    { uncertain: true },
  );
}
