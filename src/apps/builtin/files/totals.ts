import { isData, kindOf, parseNumber } from './cell-parsing.ts';
import { type Cell, isFilled, type Line, widthOf } from './grid.ts';

const WORD =
  '(grand |sub[- ]?)?(totals?|totale|totaal|totalt|sum|summe|gesamt|gesamtsumme|zwischensumme|suma|somme|razem|итого|合計|合计)';
const TOTAL = new RegExp(`^${WORD} ?:?$`, 'i');
/** "Total sales" or "North total", which may as well be the name of a product. */
const TOTAL_PHRASE = new RegExp(`^${WORD} | ${WORD}:?$`, 'i');
const CURRENCY = /^[$€£¥] ?| ?[$€£¥%]$/g;

/** For each column, its sum with a decimal point and with a decimal comma. */
type Sums = { rows: number; columns: [number, number][] };

/** Recognises rows of totals. The word alone would not do, since a customer may be called Total. */
export class TotalsFinder {
  readonly #rows: Line[] = [];
  readonly #all: Sums = { rows: 0, columns: [] };
  #sinceLastTotals: Sums = { rows: 0, columns: [] };

  addRow(line: Line): void {
    this.#rows.push(line);
  }

  /** Called after a row of totals, since the next one may add up only the rows between the two. */
  startSection(): void {
    this.#catchUp();
    this.#sinceLastTotals = { rows: 0, columns: [] };
  }

  holdsTotals(line: Line, { isLast, isSetOff }: { isLast: boolean; isSetOff: boolean }): boolean {
    const column = line.cells.findIndex(isFilled);
    const label = line.cells[column];
    const previous = this.#rows.at(-1);
    if (!previous) return false;
    if (typeof label !== 'string' || isData(label)) return isLast && this.#addsUpWithoutLabel(line);
    const isPlainLabel = TOTAL.test(label);
    if (!isPlainLabel && !TOTAL_PHRASE.test(label)) return false;
    const figures = line.cells.slice(column + 1).filter(isFilled);
    if (!figures.some(isFigure)) return false;

    this.#catchUp();
    const isUnlikeData =
      isData(previous.cells[column]) || widthOf(line) < widthOf(previous) - 1 || (isLast && isSetOff);
    // Usually require two rows to sum, because one row may equal the next by chance.
    const leastRows = isPlainLabel && isLast ? 1 : 2;
    const hasFormula = figures.some((cell) => /^=(sum|subtotal)\(/i.test(String(cell)));
    const isOnlyFigures = figures.every(isFigure);
    if (isPlainLabel && isOnlyFigures && (isUnlikeData || hasFormula)) return true;
    // One figure in a row such as "Colgate Total" may also equal the sum above it by chance, but most of them will not.
    const leastSums = isPlainLabel ? 1 : Math.floor(figures.length / 2) + 1;
    return [this.#all, this.#sinceLastTotals].some(
      (sums) => sums.rows >= (isOnlyFigures ? leastRows : 2) && sumsIn(line, sums) >= leastSums,
    );
  }

  /** The first column, which every row fills, is empty, and each of two or more figures is its column's sum. */
  #addsUpWithoutLabel(line: Line): boolean {
    const first = this.#rows[0]?.cells.findIndex(isFilled) ?? 0;
    if (isFilled(line.cells[first]) || widthOf(line) < 2 || this.#rows.length < 2) return false;
    this.#catchUp();
    return sumsIn(line, this.#all) === widthOf(line) && this.#rows.every(({ cells }) => isFilled(cells[first]));
  }

  /** Adds the rows that are not in the sums yet. Most files have no totals, so this is put off until a line may hold some. */
  #catchUp(): void {
    for (const row of this.#rows.slice(this.#all.rows))
      for (const sums of [this.#all, this.#sinceLastTotals]) add(sums, row);
  }
}

/** A number, an amount of money, or what stands for one in a row of totals. */
export function isFigure(cell: Cell): boolean {
  const text = String(cell).replace(CURRENCY, '');
  return kindOf(text) === 'number' || text.startsWith('=') || text === '-';
}

function readingsOf(cell: Cell): [number, number] {
  if (typeof cell === 'number') return [cell, cell];
  const interpretations = parseNumber(String(cell).replace(CURRENCY, ''));
  return [Number(interpretations['.']), Number(interpretations[','])];
}

function add(sums: Sums, { cells }: Line): void {
  sums.rows++;
  for (const [column, cell] of cells.entries()) {
    const [point, comma] = readingsOf(cell);
    const [pointSum, commaSum] = sums.columns[column] ?? [0, 0];
    sums.columns[column] = [pointSum + (point || 0), commaSum + (comma || 0)];
  }
}

/** How many of the line's cells are their column's sum. A sum of zero proves nothing. */
function sumsIn({ cells }: Line, { columns }: Sums): number {
  return cells.filter((cell, column) =>
    readingsOf(cell).some((total, mark) => total !== 0 && Math.abs(total - (columns[column]?.[mark] ?? 0)) < 0.01),
  ).length;
}
