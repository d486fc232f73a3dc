import { type CellKind, type Interpretations, isCode, kindOf, parseDate, parseNumber } from './cell-parsing.ts';
import { beginDecimalStats, countDecimal, type DecimalStats } from './decimal-codes.ts';
import { type Cell, type DateOrder, type DecimalMark, isFilled, TextCell } from './grid.ts';

/** 555.123.456 or 912 345 678: a telephone or account number, unless its neighbours show that it is an amount. */
const DIGIT_GROUPS = /^\d{3}([ .]\d{3}){2,}$/;

/** The commonest cell of all, which shows no convention. */
const SHORT_INTEGER = /^(?:0|[1-9]\d{0,14})$/;

/** € 2,50 or 7,5 %. It stays text, but shows that the file was saved where decimals follow a comma. */
const COMMA_AMOUNT = /^-?[$€£]\s?-?[\d.\s]+,\d\d$|^-?[\d.\s]+,\d\d?\s?[€%]$/;

/** Evidence gathered from one column's cells, from which we infer its type, decimal mark and date order. */
export interface ColumnStats {
  counts: Record<CellKind, number>;
  /** How many of the texts have no digit, such as "n/a". */
  words: number;
  /** How many of the numbers are only groups of digits. */
  digitGroups: number;
  /** A code such as 01234, and one such as 1.2.3. */
  hasPaddedCode: boolean;
  hasDottedCode: boolean;
  decimals: DecimalStats;
  hasTextCell: boolean;
  /** The conventions of the cells that can be read in one way only. */
  marks: Set<DecimalMark>;
  orders: Set<DateOrder>;
  /** The marks that really stand before decimals. 1.234.567 implies a comma too, but may not be a number at all. */
  decimalMarks: Set<DecimalMark>;
  /** A number such as 1.234,5 or 7,00 or -1,5, which cannot be a comma-separated list. */
  hasSureDecimalComma: boolean;
  hasCommaAmount: boolean;
  /** The last date, as it is written. */
  lastDate?: string;
}

/** The statistics of `cells`, added to a copy of `before`, which holds those of the cells above them. */
export function collectStats(cells: (Cell | undefined)[], before?: ColumnStats): ColumnStats {
  const stats: ColumnStats = {
    words: 0,
    digitGroups: 0,
    hasPaddedCode: false,
    hasDottedCode: false,
    hasTextCell: false,
    hasSureDecimalComma: false,
    hasCommaAmount: false,
    ...before,
    counts: { number: 0, date: 0, boolean: 0, text: 0, ...before?.counts },
    decimals: beginDecimalStats(before?.decimals),
    marks: new Set(before?.marks),
    orders: new Set(before?.orders),
    decimalMarks: new Set(before?.decimalMarks),
  };
  for (const cell of cells) {
    const text = cell instanceof TextCell ? cell.text : cell;
    stats.hasCommaAmount ||= typeof text === 'string' && text.includes(',') && COMMA_AMOUNT.test(text);
    if (cell instanceof TextCell) stats.hasTextCell = true;
    else if (isFilled(cell)) count(stats, cell);
  }
  return stats;
}

function count(stats: ColumnStats, cell: Cell): void {
  if (typeof cell === 'string' && SHORT_INTEGER.test(cell)) {
    stats.counts.number++;
    return;
  }
  const kind = kindOf(cell) as CellKind;
  stats.counts[kind]++;
  if (typeof cell !== 'string') return;
  if (kind === 'text' && !/\d/.test(cell)) stats.words++;
  else if (kind === 'text' && isCode(cell)) stats[cell.includes('.') ? 'hasDottedCode' : 'hasPaddedCode'] = true;
  else if (kind === 'date') {
    stats.lastDate = cell;
    const order = /^\d{4}/.test(cell) ? undefined : onlyConvention(parseDate(cell));
    if (order) stats.orders.add(order);
  } else if (kind === 'number') {
    countDecimal(stats.decimals, cell);
    if (DIGIT_GROUPS.test(cell)) stats.digitGroups++;
    const mark = /[.,]/.test(cell) ? onlyConvention(parseNumber(cell)) : undefined;
    if (mark) stats.marks.add(mark);
    if (mark && cell.includes(mark)) stats.decimalMarks.add(mark);
    stats.hasSureDecimalComma ||= mark === ',' && /\.\d{3},|,0\d|^-/.test(cell);
  }
}

function onlyConvention<Convention extends string>(
  interpretations: Interpretations<Convention>,
): Convention | undefined {
  const readable = (Object.keys(interpretations) as Convention[]).filter((convention) => interpretations[convention]);
  return readable.length === 1 ? readable[0] : undefined;
}

/** Infers a column's type, or undefined while it is empty. `usualMark` is the decimal mark that the step states or the separator suggests. */
export function kindFrom(
  stats: ColumnStats,
  usualMark: DecimalMark | undefined,
  hasDecimalCodes: boolean,
): CellKind | undefined {
  const { counts, words, marks, decimalMarks } = stats;
  const filled = counts.number + counts.date + counts.boolean + counts.text;
  if (filled === 0) return stats.hasTextCell ? 'text' : undefined;
  if (counts.boolean * 2 >= filled) return 'boolean';
  // A column of figures may hold many an "n/a", but a column of words only the odd figure.
  const isMostly = (count: number): boolean => count * 2 >= filled - words && count * 10 >= filled;
  // One code such as 01234 or 1.2.3 shows that its neighbours are codes too. Among decimal commas, 1.2.3 is a typo.
  const holdsCodes =
    hasDecimalCodes ||
    stats.hasPaddedCode ||
    (stats.hasDottedCode && !decimalMarks.has(',')) ||
    (stats.digitGroups === counts.number && usualMark !== ',') ||
    (usualMark === '.' && marks.has(',') && !decimalMarks.has(','));
  if (isMostly(counts.number) && !holdsCodes) return 'number';
  return isMostly(counts.date) ? 'date' : 'text';
}
