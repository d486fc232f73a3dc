import { isData } from './cell-parsing.ts';
import { ambiguous, type ReadOptions } from './grid.ts';
import { ambiguousHeader } from './header.ts';

/** On a tie the comma loses, since it is the one that also turns up inside values. */
const SEPARATORS = ['\t', ';', '|', ','];
/** Used for a single-column file that contains every real separator. No CSV file contains this character. */
const NO_SEPARATOR = '\0';
export const SEPARATOR_LINE = /^sep=(.)[\r\n]/i;
const QUOTED = /(^|[\r\n,;|\t]) *"[^"]*(?:""[^"]*)*"/g;
/** How much of a file's text decides its dialect. */
export const HEAD_CHARACTERS = 100_000;
const HEAD_LINES = 50;

interface TextLine {
  number: number;
  text: string;
}

export function hasSeparator(text: string): boolean {
  return SEPARATORS.some((separator) => text.includes(separator));
}

/** The separator that splits the most lines into the same number of cells. A single column gets one that splits none. */
export function separatorOf(text: string, { separator, headerRow = 0 }: ReadOptions): string {
  const stated = separator ?? SEPARATOR_LINE.exec(text)?.[1];
  if (stated) return stated;
  const lines = withoutQuoted(text.slice(0, HEAD_CHARACTERS))
    .split(/\r?\r\n|\n|\r/)
    .map((line, index) => ({ number: index + 1, text: line }))
    .filter((line) => line.number >= headerRow && line.text.trim() !== '')
    .slice(0, HEAD_LINES);
  const best = SEPARATORS.filter((each) => headerRow === 0 || lines[0]?.text.includes(each))
    .map((each) => ({ each, rows: rowsSplitAlike(lines, each) }))
    .filter(({ rows }) => rows > 0)
    .sort((a, b) => b.rows - a.rows)
    .find(({ each }) => makesTable(lines, each));
  if (best && headerRow === 0) checkTitle(lines, best.each);
  if (best) return best.each;
  const unquoted = withoutQuoted(text);
  return SEPARATORS.findLast((each) => !unquoted.includes(each)) ?? NO_SEPARATOR;
}

/** A title such as "Sales, March" splits like a header. The space, which the table lacks, casts doubt on that. */
function checkTitle([first, second]: TextLine[], separator: string): void {
  if (!first || !second || second.number === first.number + 1) return;
  const isProse = first.text.includes(`${separator} `) && !second.text.includes(`${separator} `);
  if (isProse && first.text.split(separator).length === second.text.split(separator).length)
    throw ambiguousHeader(first, second);
}

/** Replaces each quoted field with one character, so that separators and line ends inside quotes are not counted. */
function withoutQuoted(text: string): string {
  return text.replace(QUOTED, (field, before: string) => {
    const inside = field.slice(field.indexOf('"') + 1, -1);
    return before + (isData(inside) ? '0' : 'x');
  });
}

function rowsSplitAlike(lines: TextLine[], separator: string): number {
  const counts = new Map<number, number>();
  for (const { text } of lines) {
    const { length } = text.split(separator);
    if (length > 1) counts.set(length, (counts.get(length) ?? 0) + 1);
  }
  return Math.max(0, ...counts.values());
}

/** Tells a table under a title from a single column of which some values hold the separator, as "Doe, Jane" does. */
function makesTable(lines: TextLine[], separator: string): boolean {
  const start = lines.findIndex(({ text }) => text.includes(separator));
  const [header, above] = [lines[start] as TextLine, lines[start - 1]];
  if (!above || above.text.startsWith('```')) return true;
  const split = lines.filter(({ text }) => text.includes(separator));
  const isProse = split.every(({ text }) => text.includes(`${separator} `));
  const isSetOff = header.number > above.number + 1 || /^#|:$/.test(above.text);
  if (isSetOff && !isProse) return true;
  const isContinued = lines[start + 1]?.text.includes(separator) ?? false;
  const hasFigures = split.slice(1).some(({ text }) => text.split(separator).some((cell) => isData(cell.trim())));
  if (split.length * 2 <= lines.length - start || split.length === 1 || (!isContinued && !hasFigures)) return false;
  if (hasFigures || !isProse) return true;
  throw ambiguous(
    `The file could be one column named in row ${lines[0]?.number}, or a table whose names are in row ${header.number}. Set headerRow.`,
  );
}
