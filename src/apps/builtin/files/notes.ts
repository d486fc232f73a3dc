import { isData } from './cell-parsing.ts';
import { type Grid, isFilled, type Line, TextCell, widthOf } from './grid.ts';
import { followsGap } from './header.ts';

const NOTE =
  /^([#*©] |\(?\d+ (rows?|records?)\b|page \d|end of |confidential$|copyright |(sources?|notes?|quelle|stand|fuente) ?:|(generated|exported|printed|created|last updated)(:|$| (on|by|at|from|with)\b| \d))/i;

/** One cell under several names, or a label with its value such as "Exported:" and a date. */
export function isNarrow(line: Line, header: Line): boolean {
  const width = widthOf(line);
  return widthOf(header) > 1 && (width === 1 || (width === 2 && NOTE.test(String(line.cells.find(isFilled)))));
}

/** What the lines above show about a line that is narrower than the table. */
export interface LinesAbove {
  /** The last line that is not narrow. */
  lastWide?: Line;
  /** The first line that has a single cell. */
  firstSingle?: Line;
}

/** Whether the line at `index` begins the notes under the table. Only one below the last wide line can. */
export function beginsNotes({ lines, separator }: Grid, index: number, { lastWide, firstSingle }: LinesAbove): boolean {
  const line = lines[index] as Line;
  if (!lastWide || line.number <= lastWide.number) return false;
  const column = line.cells.findIndex(isFilled);
  const cell = line.cells[column];
  const isSetOff = followsGap(lines, index);
  // A note that contains a comma has to be quoted, so these quotes are no evidence that the line is data.
  if (cell instanceof TextCell) return isSetOff && cell.text.includes(',') && NOTE.test(cell.text);
  if (typeof cell !== 'string' || isData(cell)) return false;
  if (isSetOff && NOTE.test(cell)) return true;
  // No data row lacks its separators, is merged across the table, or has a sentence in a column of figures.
  const isUnlikeData =
    (separator !== undefined && line.cells.length === 1) || line.spans !== undefined || isData(lastWide.cells[column]);
  if (!isSetOff) return isUnlikeData && NOTE.test(cell);
  const hasNarrowRows = firstSingle !== undefined && firstSingle.number < lastWide.number;
  return !hasNarrowRows && cell.split(' ').length >= (isUnlikeData ? 3 : 5);
}
