/**
 * Heuristics that find the row of column names in files that people made for people, with titles and notes above it.
 *
 * We take the first line that is wide enough, then look for a later line that competes with it. If the evidence does not
 * clearly favour one of the two, the step fails and asks for `headerRow`. A wrong guess would silently misname every
 * column, which is worse than an error.
 */
import { quote } from '../../../core/json.ts';
import { isData } from './cell-parsing.ts';
import { ambiguous, type Cell, type Grid, isFilled, type Line, TextCell, widthOf } from './grid.ts';

/** The header is looked for within this many lines. */
const TOP = 30;
const YEAR = /^(19|20)\d\d$/;
/** What people put where a figure is missing. It is never the name of a column. */
const PLACEHOLDER = /^(#?n\/?a|null|nil|nan|inf|none|unknown|missing|absent|tb[acd]|pending|unlimited|[-–—?]+)$/i;
const ADDRESS = /^(https?:\/\/\S+|[^\s@]+@[^\s@.]+\.\S+)$/i;

interface Search {
  /** Below the top, we look only for the header of a second table. Lines before this index have been checked for that. */
  checked: number;
  language: number | undefined;
}

/**
 * The line of column names. Lines above it are skipped only on evidence that they are titles, export details or
 * group names: an empty row or merged cells set them off, or the names under them stand over numbers or dates.
 */
export function findHeader(grid: Grid, search: Search): Line {
  const { lines } = grid;
  const widths = lines
    .slice(0, TOP)
    .map(widthOf)
    .sort((a, b) => a - b);
  const usual = Math.max(widths[Math.floor(widths.length / 2)] ?? 1, Math.min(widths.at(-1) ?? 1, 2));
  // The first line that is wide enough to belong to the table, and any later one that could also be its header.
  const start = Math.max(
    lines.findIndex((line) => widthOf(line) > usual / 2 && !isMarkup(line)),
    0,
  );
  const competitor = findCompetingHeader(lines, start, search);

  const likeliest = Math.max(start, competitor);
  if (likeliest <= start + 1 && lacksOnlyFirstName(lines, likeliest - 1)) {
    if (followsGap(lines, likeliest)) throw ambiguousHeader(lines[likeliest - 1] as Line, lines[likeliest] as Line);
    return confirmHeader(lines, likeliest - 1);
  }
  if (competitor >= 0 && outranks(grid, competitor, start)) return lines[competitor] as Line;
  // A row with a remark beside it is wider than the header, but also than the rows that follow.
  const hasRemark = competitor >= 0 && !followsGap(lines, competitor) && isWiderThanRest(lines, competitor);
  if (competitor >= 0 && !hasRemark) throw ambiguousHeader(lines[start] as Line, lines[competitor] as Line);
  return confirmHeader(lines, start);
}

/** The line at `index`, provided that it holds names and that the narrow lines above it are titles. */
function confirmHeader(lines: Line[], index: number): Line {
  const header = lines[index] as Line;
  const below = lines[index + 1]?.cells ?? [];
  const value = header.cells.find((cell, column) => spellsData(cell) || (isAddress(cell) && isAddress(below[column])));
  if (value !== undefined) {
    throw ambiguous(
      `Row ${header.number} holds ${quote(String(value))}, so it may be data rather than column names. Set headerRow to the row of names, or to 0 if there is none.`,
    );
  }
  const above = lines[index - 1];
  if (!above || above.spans || followsGap(lines, index) || columnsOverData(lines, index).length > 0) return header;
  // A single name cannot be the header of three or more columns. It can be for two, if the other holds remarks.
  const isInCorner = widthOf(above) === 1 && above.cells.findIndex(isFilled) <= header.cells.findIndex(isFilled);
  const isTitle = isInCorner && widthOf(header) > 2 && (index === 1 || !isWiderThanRest(lines, index));
  if (isTitle || (isInCorner && standsOverCodes(lines, index)) || !isNames(above) || isLabel(above) || isMarkup(above))
    return header;
  throw ambiguousHeader(lines[0] as Line, header);
}

function findCompetingHeader(lines: Line[], start: number, { checked, language }: Search): number {
  const after = (index: number): number => (index < TOP ? index + 1 : Math.max(index + 1, checked));
  for (let index = start + 1; index < lines.length; index = after(index))
    if (isCompetingHeader(lines, start, index, language)) return index;
  return -1;
}

function isCompetingHeader(lines: Line[], start: number, index: number, language: number | undefined): boolean {
  const [first, line] = [lines[start] as Line, lines[index] as Line];
  const isSetOff = followsGap(lines, index);
  if ((index >= TOP && !isSetOff) || !isNames(line) || repeats(line, first)) return false;
  if (line.cells.some((cell) => PLACEHOLDER.test(String(cell ?? '')))) return false;
  const overData = columnsOverData(lines, index).length;
  // This far down, a competing line could only be the header of a second table.
  if (index >= TOP) return overData > 1;
  if (widthOf(line) > widthOf(first)) return isSetOff || overData > 0 || index === start + 1;
  if (widthOf(line) < widthOf(first)) return false;
  if (isSetOff && overData > 0) return true;
  return language !== 1 && index === start + 1 && isNames(first) && isSecondHeader(lines, index);
}

/** Whether the line directly under a possible header, and as wide as it, looks like a header too. */
function isSecondHeader(lines: Line[], index: number): boolean {
  const names = (lines[index] as Line).cells.filter(isFilled);
  const isAllWords = names.every((cell) => typeof cell === 'string' && /^\p{L}[\p{L} _()-]*$/u.test(cell));
  const below = lines.slice(index + 1, TOP);
  if (!isAllWords || new Set(names).size < names.length || below.length < 2) return false;
  const isFigures = (column: number): boolean =>
    below.every(({ cells }) => !isFilled(cells[column]) || isData(cells[column]));
  if (columnsOverData(lines, index).some(isFigures)) return true;
  // Over a single column of text, all that shows a title is that it is a phrase with an empty row under it.
  const isPhrase = String(lines[index - 1]?.cells.find(isFilled)).includes(' ');
  return names.length === 1 && isPhrase && followsGap(lines, index) && !followsGap(lines, index + 1);
}

/** Whether the competing line is certainly the header, and the line at `start` certainly is not. */
function outranks({ lines, separator }: Grid, competitor: number, start: number): boolean {
  const [first, line] = [lines[start] as Line, lines[competitor] as Line];
  if (competitor >= TOP) return false;
  if (!isNames(first) || isLabel(first)) return true;
  if (widthOf(line) === widthOf(first) || columnsOverData(lines, start).length > 0) return false;
  // A spreadsheet saves group names with a separator for every column. Without those, this may be a short header.
  if (separator && competitor === start + 1 && !followsGap(lines, competitor) && first.cells.length < line.cells.length)
    return false;
  const overData = columnsOverData(lines, competitor);
  if (first.spans || overData.length > 1 || overData.some((column) => !isFilled(first.cells[column]))) return true;
  const isBlockAbove = competitor > 1 && competitor < lines.length - 1 && !isWiderThanRest(lines, competitor);
  return followsGap(lines, competitor) && (overData.length > 0 || isBlockAbove);
}

/** As pandas and pivot tables write a header: the column of row labels has no name. */
function lacksOnlyFirstName(lines: Line[], index: number): boolean {
  const [line, next] = [lines[index], lines[index + 1]];
  if (!line || !next || !isNames(line) || line.spans) return false;
  const corner = next.cells.findIndex(isFilled);
  const isAligned = next.cells.every(
    (cell, column) => !isFilled(cell) || isFilled(line.cells[column]) === column > corner,
  );
  if (!isAligned || widthOf(next) < 2) return false;
  return !isNames(next) || columnsOverData(lines, index + 1).every((column) => column === corner);
}

/** The columns in which the line has something, and the next line a number, a date or a boolean. */
function columnsOverData(lines: Line[], index: number): number[] {
  const below = lines[index + 1]?.cells ?? [];
  return (lines[index] as Line).cells.flatMap((cell, column) =>
    isFilled(cell) && isData(below[column]) ? column : [],
  );
}

/** Whether one of the line's cells is a word, where the next two lines have an address or text with digits. */
function standsOverCodes(lines: Line[], index: number): boolean {
  const below = lines.slice(index + 1, index + 3);
  const isCoded = (cell: Cell | undefined): boolean => isAddress(cell) || /\d/.test(String(cell));
  const isOverCodes = (cell: Cell, column: number): boolean =>
    isFilled(cell) && !isCoded(cell) && below.every(({ cells }) => isCoded(cells[column]));
  return below.length > 1 && (lines[index] as Line).cells.some(isOverCodes);
}

/** An email address or a URL. */
function isAddress(cell: Cell | undefined): boolean {
  return ADDRESS.test(String(cell));
}

function isWiderThanRest(lines: Line[], index: number): boolean {
  const rest = lines.slice(index + 1, TOP);
  return rest.filter((line) => widthOf(line) < widthOf(lines[index] as Line)).length * 2 > rest.length;
}

/** Whether an empty row lies directly above. */
export function followsGap(lines: Line[], index: number): boolean {
  return lines[index]?.number !== (lines[index - 1]?.number ?? 0) + 1;
}

/** Whether a line says the same as the header, as where exports have been joined. */
export function repeats(line: Line, header: Line): boolean {
  return (
    header.cells.every((cell, column) => cell === (line.cells[column] ?? null)) && widthOf(line) === widthOf(header)
  );
}

/** The line that opens or closes a block of code, in a table that was copied from a chat. */
export function isCodeFence(line: Line): boolean {
  return /^```\w*$/.test(String(line.cells[0])) && widthOf(line) === 1;
}

/** A code fence, or a comment such as "# Source: the shop". Neither names a column, even where there is only one. */
function isMarkup(line: Line): boolean {
  return isCodeFence(line) || (widthOf(line) === 1 && /^#.*: /.test(String(line.cells[0])));
}

/** "Exported by:" or "# comment", with whatever follows it. */
function isLabel({ cells }: Line): boolean {
  const [first, ...others] = cells.filter(isFilled).map(String);
  return /^# \S|:( |$)/.test(first ?? '') && others.length <= 1 && !others[0]?.endsWith(':');
}

function spellsData(cell: Cell): boolean {
  return isData(cell instanceof TextCell ? String(cell) : cell) && !YEAR.test(String(cell));
}

function isNames({ cells }: Line): boolean {
  return !cells.some(spellsData);
}

export function ambiguousHeader(one: { number: number }, other: { number: number }): Error {
  return ambiguous(`Both row ${one.number} and row ${other.number} could hold the column names. Set headerRow.`);
}
