import { isDeepStrictEqual } from 'node:util';
import { readIsoDate } from '../../../core/dates.ts';
import { quote } from '../../../core/json.ts';
import { readNumber } from '../../../core/numbers.ts';
import { type CellKind, distinct, type Interpretations, kindOf, parseDate, parseNumber } from './cell-parsing.ts';
import { type ColumnStats, collectStats, kindFrom } from './column-stats.ts';
import { holdsDecimalCodes, isDecimalCode } from './decimal-codes.ts';
import {
  ambiguous,
  type CellValue,
  type DateOrder,
  type DecimalMark,
  type Grid,
  isBeforeLanguage5,
  type Line,
  QuotedCell,
  type ReadOptions,
  TextCell,
  unlessAmbiguous,
} from './grid.ts';
import { Layout } from './layout.ts';

export interface DataColumn {
  name: string;
  index: number;
  /** Undefined while the column is empty. */
  kind: CellKind | undefined;
  stats: ColumnStats;
}

const EXACT_DIGITS = 15;
const SHORT_DECIMAL = /^-?[\d.]+$/;

/**
 * A grid's rows under their column names, with numbers and dates parsed by the conventions that each column uses.
 *
 * Those conventions are inferred from `ColumnStats` alone, which can be updated one cell at a time. So `withRow` can build
 * the table with one more row without reading the other rows again.
 */
export class DataTable {
  readonly columns: DataColumn[];
  readonly layout: Layout;
  readonly #options: ReadOptions;
  readonly #byIndex: Map<number, DataColumn>;
  /** The conventions for a column that shows none of its own. */
  readonly #fileMark: DecimalMark | undefined;
  readonly #fileOrder: DateOrder | undefined;
  /** For a column and two ways to read it, how many rows from the top are known to read alike in both. */
  readonly #rowsAlike: Map<string, number>;

  /** `from` is passed only by `withRow`: the table to extend, and its new line. */
  constructor(grid: Grid, options: ReadOptions, from?: { table: DataTable; line: Line }) {
    this.layout = from?.table.layout ?? new Layout(grid, options);
    this.#rowsAlike = from ? from.table.#rowsAlike : new Map();
    this.#options = options;
    const newLines = from ? [from.line] : this.layout.rows;
    // Programs that write decimal commas do not use the comma as their separator.
    const usualMark = options.decimalMark ?? (grid.separator === ',' ? '.' : undefined);
    this.columns = this.layout.columns.map(({ name, index }, at) => {
      const cells = newLines.map((line) => line.cells[index]);
      const stats = collectStats(cells, from?.table.columns[at]?.stats);
      const hasDecimalCodes = !isBeforeLanguage5(options) && holdsDecimalCodes(name, stats.decimals);
      return { name, index, stats, kind: kindFrom(stats, usualMark, hasDecimalCodes) };
    });
    this.#byIndex = new Map(this.columns.map((column) => [column.index, column]));
    const statsOf = (kind: CellKind): ColumnStats[] =>
      this.columns.flatMap((each) => (each.kind === kind ? each.stats : []));
    const hasCommaAmount = this.columns.some(({ stats }) => stats.hasCommaAmount);
    this.#fileMark = fileMarkOf(statsOf('number'), hasCommaAmount ? options.decimalMark : usualMark);
    this.#fileOrder = only(new Set(statsOf('date').flatMap(({ orders }) => [...orders])));
  }

  /** The cell as it is written, even where it spells a number or a date. */
  rawAt(line: Line, column: DataColumn): CellValue {
    const cell = line.cells[column.index] ?? null;
    return cell instanceof TextCell ? cell.text : cell;
  }

  valueAt(line: Line, column: DataColumn): CellValue {
    const written = line.cells[column.index];
    const cell = written instanceof QuotedCell && kindOf(written.text) === column.kind ? written.text : written;
    if (typeof cell !== 'string') return this.rawAt(line, column);
    // In a template the text "false" is truthy, so it must become a real boolean.
    if (column.kind === 'boolean' && kindOf(cell) === 'boolean') return cell.toLowerCase() === 'true';
    if (column.kind === 'date') return this.#date(cell, line, column);
    return column.kind === 'number' ? this.#number(cell, line, column) : cell;
  }

  /** The decimal mark that the step or the file states for a column. */
  markOf({ kind, stats: { marks } }: DataColumn): DecimalMark | undefined {
    return this.#options.decimalMark ?? (kind === 'number' && marks.size > 0 ? only(marks) : this.#fileMark);
  }

  /**
   * The value that text should have once it is appended to a column. Forms and webhooks give every value as text, so text
   * that is spelled plainly, or as the column's own values are, is such a value. Anything else is just that text.
   */
  interpret(text: string, column: DataColumn): Exclude<CellValue, null> {
    if (kindOf(text) !== column.kind || text !== text.trim()) return text;
    if (column.kind === 'boolean') return text.toLowerCase() === 'true';
    if (column.kind === 'number') {
      if (!isBeforeLanguage5(this.#options) && isDecimalCode(column.name, text)) return text;
      const interpretations = parseNumber(text);
      const mark = interpretations['.'] === text ? '.' : this.markOf(column);
      const plain = mark && /^-?\d[\d.,]*$/.test(text) ? interpretations[mark] : undefined;
      return plain === undefined ? text : numberOf(plain);
    }
    if (column.kind !== 'date') return text;
    if (!readIsoDate(text) && shapeOf(text) !== shapeOf(column.stats.lastDate ?? '')) return text;
    return parseDate(text)[this.#orderOf(column, text) ?? 'day_first'] ?? text;
  }

  /**
   * The table as it would be read with `line` at its end, provided that this would be one more row of it.
   * The two tables share their layout, to which the caller adds the line once it is saved.
   */
  withRow(line: Line): DataTable | undefined {
    return this.layout.acceptsRow(line)
      ? new DataTable(this.layout.grid, this.#options, { table: this, line })
      : undefined;
  }

  /** This table's column at the same position as a column of another table. */
  columnLike({ index }: DataColumn): DataColumn {
    return this.#byIndex.get(index) as DataColumn;
  }

  /** Whether a column shows other conventions in this table than `column` does in its own. */
  showsOtherConventions(column: DataColumn): boolean {
    return !isDeepStrictEqual(conventionsOf(this.columnLike(column)), conventionsOf(column));
  }

  /** Whether `other` gives this table's rows the same values in `columns`. Throws if this table is ambiguous. */
  readsAlike(other: DataTable, columns: DataColumn[]): boolean {
    return columns.every((column) => {
      const theirs = other.columnLike(column);
      const rules = [this.#rulesOf(column), other.#rulesOf(theirs)];
      if (isDeepStrictEqual(rules[0], rules[1])) return true;
      // A loop may try the same change with each of its rows, so no row is compared twice.
      const key = JSON.stringify([column.index, rules]);
      const { rows } = this.layout;
      for (let at = this.#rowsAlike.get(key) ?? 0; at < rows.length; at++) {
        const line = rows[at] as Line;
        if (this.valueAt(line, column) !== unlessAmbiguous(() => other.valueAt(line, theirs))) return false;
        this.#rowsAlike.set(key, at + 1);
      }
      return true;
    });
  }

  /** All that decides how a column's text is read. */
  #rulesOf(column: DataColumn): unknown[] {
    const { kind } = column;
    return [kind, kind === 'number' && this.markOf(column), kind === 'date' && this.#orderOf(column, '')];
  }

  #orderOf({ stats: { orders } }: DataColumn, text: string): DateOrder | undefined {
    const shown = orders.size > 0 ? only(orders) : this.#fileOrder;
    return this.#options.dateOrder ?? shown ?? (/^\d+\./.test(text) ? 'day_first' : undefined);
  }

  #number(text: string, line: Line, column: DataColumn): CellValue {
    const plain = choose(parseNumber(text), this.markOf(column), (both) =>
      ambiguous(`${describeCell(text, line, column)} could be ${both}. Set decimalMark to "." or ",".`),
    );
    if (plain === undefined) return text;
    const number = numberOf(plain);
    // A workbook says which cells are text, and there 1.10 may be meant to differ from 1.1.
    return this.layout.grid.sheet !== undefined && plain === text && String(number) !== text ? text : number;
  }

  #date(text: string, line: Line, column: DataColumn): CellValue {
    const date = choose(parseDate(text), this.#orderOf(column, text), (both) =>
      ambiguous(`${describeCell(text, line, column)} could be ${both}. Set dateOrder to day_first or month_first.`),
    );
    return date ?? text;
  }
}

/** The evidence from this column that can change how other columns are read. */
function conventionsOf({ kind, stats }: DataColumn): unknown[] {
  const ofNumbers = kind === 'number' ? [stats.marks, stats.decimalMarks, stats.hasSureDecimalComma] : [];
  return [ofNumbers, kind === 'date' ? [...stats.orders] : [], stats.hasCommaAmount];
}

function fileMarkOf(statsOf: ColumnStats[], usualMark: DecimalMark | undefined): DecimalMark | undefined {
  const shown = new Set(statsOf.flatMap(({ decimalMarks }) => [...decimalMarks]));
  // With no decimals anywhere, 1.234.567 in a column of numbers shows the mark too.
  if (shown.size === 0) return usualMark ?? only(new Set(statsOf.flatMap(({ marks }) => [...marks])));
  // In a comma-separated file, "1,2" may well be a list, which says nothing about 1.250 in another column.
  const isDoubtful = usualMark === '.' && shown.has(',') && !statsOf.some((each) => each.hasSureDecimalComma);
  return isDoubtful ? undefined : only(shown);
}

/** A decimal that a number cannot hold exactly stays text. */
function numberOf(plain: string): Exclude<CellValue, null> {
  if (plain.length <= EXACT_DIGITS && SHORT_DECIMAL.test(plain)) return Number(plain);
  const isLong = plain.includes('.') && plain.replace(/e.*|\D/gi, '').length > EXACT_DIGITS;
  return isLong && String(Number(plain)) !== plain ? plain : (readNumber(plain) ?? plain);
}

/** The same for 25/03/2024 and 1/2/24, but not for 25.03.2024. */
function shapeOf(date: string): string {
  return date.replace(/\d+/g, '0').replace(/[a-z]+/gi, 'a');
}

function only<T>(shown: Set<T>): T | undefined {
  return shown.size === 1 ? [...shown][0] : undefined;
}

function choose<Convention extends string>(
  interpretations: Interpretations<Convention>,
  convention: Convention | undefined,
  ambiguity: (both: string) => Error,
): string | undefined {
  const all = distinct(interpretations);
  if (all.length < 2) return all[0];
  if (convention) return interpretations[convention];
  throw ambiguity(all.join(' or '));
}

function describeCell(text: string, line: Line, column: DataColumn): string {
  return `${quote(text)} in row ${line.number}, column ${quote(column.name)},`;
}
