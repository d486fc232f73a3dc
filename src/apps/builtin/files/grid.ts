import { Fault, isFault } from '../../../core/fault.ts';

/** A cell as a step reads or writes it. A date is ISO text, and an empty cell is null. */
export type CellValue = string | number | bigint | boolean | null;

/**
 * Text that the file marks as text, such as a workbook's cell formatted so. It is returned unchanged, and is
 * ignored when we infer its column's type or the file's way of writing numbers and dates.
 */
export class TextCell {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  toString(): string {
    return normalizeText(this.text);
  }
}

/**
 * A CSV field in quotes that it does not need. That usually marks text, but many exports quote numbers and dates too. So
 * a quoted number in a column of numbers is still read as a number, and likewise for dates and booleans.
 */
export class QuotedCell extends TextCell {}

/** A plain string is text that may still turn out to spell a number, a date or a boolean. */
export type Cell = CellValue | TextCell;

/** A row of the file that is not empty. `number` counts from 1, as an editor or spreadsheet shows it. */
export interface Line {
  number: number;
  cells: Cell[];
  /** Cells that are merged across several columns, as the first and last index of each. */
  spans?: [first: number, last: number][];
}

/** The parameters with which a step says how to read a file that is ambiguous. */
export interface ReadOptions {
  sheet?: string;
  headerRow?: number;
  decimalMark?: DecimalMark;
  dateOrder?: DateOrder;
  separator?: string;
  encoding?: string;
  /**
   * The language of the workflow's version. In language 1, neither quotes nor a cell's style mark text, and a first row of words
   * is data, since the files that those versions were published for must read as they did.
   */
  language?: number;
}

/** Those versions know fewer units, and leave a date's serial number a number. */
export function isBeforeLanguage4({ language }: ReadOptions): boolean {
  return language !== undefined && language < 4;
}

/** Those versions read a code such as 1.10 as a number, and read UTF-8 as the code page that they state. */
export function isBeforeLanguage5({ language }: ReadOptions): boolean {
  return language !== undefined && language < 5;
}

export const SEPARATORS = [',', ';', '\t', '|'] as const;
export const ENCODINGS = ['utf-8', 'utf-16le', 'utf-16be', 'windows-1250', 'windows-1251', 'windows-1252'] as const;

export type DecimalMark = '.' | ',';
export type DateOrder = 'day_first' | 'month_first';

/** A CSV file or one sheet of a workbook. */
export interface Grid {
  lines: Line[];
  /** Only a CSV file has one. */
  separator?: string;
  /** Only a workbook has one. */
  sheet?: string;
  /** The time of a workbook's day number 0. */
  epoch?: number;
}

export const MAX_FILE_BYTES = 50 * 1024 * 1024;
const MAX_CELLS = 5_000_000;
export const MAX_COLUMNS = 16_384;

/** Collects the lines that are not empty, and enforces the limits on cells and columns. */
export class LineList {
  readonly lines: Line[] = [];
  #cells: number;

  /** `earlier` holds the lines that come before these, which count against the same limits. */
  constructor(earlier?: LineList) {
    this.#cells = earlier ? earlier.#cells : 0;
  }

  add(number: number, given: readonly Cell[]): void {
    this.count(given.length);
    const cells = new Array<Cell>(given.length);
    for (let index = 0; index < given.length; index++) {
      const cell = given[index];
      cells[index] = typeof cell === 'string' ? normalizeText(cell) || null : (cell ?? null);
    }
    if (cells.some(isFilled)) this.lines.push({ number, cells });
  }

  /** Counts cells of one row against the limits. */
  count(cells: number): void {
    this.#cells += cells;
    if (this.#cells > MAX_CELLS || cells > MAX_COLUMNS) {
      throw new Fault('too_large', `The file has over ${MAX_CELLS} cells or ${MAX_COLUMNS} columns. Split it.`);
    }
  }
}

/** Trims the text and composes its accents (NFC), which some systems save as separate characters. */
export function normalizeText(text: string): string {
  // No character below U+0300 combines with another, and the test is several times quicker than `normalize`.
  return /[\u0300-\uffff]/.test(text) ? text.trim().normalize() : text.trim();
}

export function isFilled(cell: Cell | undefined): cell is Exclude<Cell, null> {
  return cell !== null && cell !== undefined;
}

export function widthOf({ cells }: Line): number {
  return cells.filter(isFilled).length;
}

/** A, B, … Z, AA, for an index from 0. */
export function columnLetters(index: number): string {
  const letter = String.fromCharCode(65 + (index % 26));
  return index < 26 ? letter : columnLetters(Math.floor(index / 26) - 1) + letter;
}

/** The file could be read in more than one way, and `message` says which parameter settles it. */
export function ambiguous(message: string): Fault {
  return new Fault('ambiguous_file', message);
}

export function unreadable(message: string): Fault {
  return new Fault('unreadable_file', message);
}

export function unlessAmbiguous<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (isFault(error) && error.code === 'ambiguous_file') return undefined;
    throw error;
  }
}
