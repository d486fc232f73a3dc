import { notWorkbook } from './xlsx-parts.ts';
import { Segment } from './zip.ts';

/** Twice the window of deflate. Shorter segments would compress worse, and longer ones cost more to replace. */
const SEGMENT_CHARACTERS = 65_536;
const ROW = /<((?:\w+:)?)row\b([^>]*?)(?:\/>|>.*?<\/\1row>)/gs;

/**
 * A sheet's XML, held in a form in which writing a row costs the same however many rows there are.
 *
 * The text is split into segments: what comes before the rows, the rows in pieces, and what comes after them. A write
 * replaces only the segments that it touches. Rows are found with a cursor that only moves down, as appends do.
 */
export class SheetXml {
  /** The namespace prefix of the sheet's elements, with its colon. Usually empty. */
  readonly prefix: string;
  readonly #segments: Segment[];
  /** A position between two rows, and the number of the row above it. */
  #cursor = { segment: 1, offset: 0, rowAbove: 0 };

  constructor(xml: string) {
    const closing = /<\/((?:\w+:)?)sheetData>/.exec(xml);
    if (!closing) throw notWorkbook('its sheet is cut short');
    this.prefix = closing[1] ?? '';
    const rowStart = new RegExp(`<${this.prefix}row[\\s/>]`, 'g');
    const rowAfter = (from: number): number => {
      rowStart.lastIndex = from;
      return Math.min(rowStart.exec(xml)?.index ?? closing.index, closing.index);
    };
    let from = rowAfter(0);
    this.#segments = [new Segment(xml.slice(0, from))];
    do {
      const to = rowAfter(from + SEGMENT_CHARACTERS);
      this.#segments.push(new Segment(xml.slice(from, to)));
      from = to;
    } while (from < closing.index);
    this.#segments.push(new Segment(xml.slice(from)));
  }

  get segments(): readonly Segment[] {
    return this.#segments;
  }

  /** The text above the rows, which declares the namespaces. */
  get head(): string {
    return this.#textOf(0);
  }

  /** The XML of the row with this number, or an empty string. It must not be above a row that was asked for earlier. */
  rowAt(number: number): string {
    for (;;) {
      const { segment, offset } = this.#cursor;
      ROW.lastIndex = offset;
      const match = ROW.exec(this.#textOf(segment));
      if (!match) {
        if (segment === this.#segments.length - 2) return '';
        this.#cursor = { segment: segment + 1, offset: 0, rowAbove: this.#cursor.rowAbove };
        continue;
      }
      const found = Number(/\sr=["'](\d+)/.exec(match[2] ?? '')?.[1] ?? this.#cursor.rowAbove + 1);
      this.#cursor.offset = match.index;
      if (found >= number) return found === number ? match[0] : '';
      this.#cursor = { segment, offset: match.index + match[0].length, rowAbove: found };
    }
  }

  /** Inserts the row, or replaces the one that has its number. The sheet's ranges that end just above it grow. */
  writeRow(number: number, row: string): void {
    const replaced = this.rowAt(number);
    const { segment, offset } = this.#cursor;
    const text = this.#textOf(segment);
    const [upper, lower] = [text.slice(0, offset) + row, text.slice(offset + replaced.length)];
    const pieces = upper.length > SEGMENT_CHARACTERS ? [upper, lower] : [upper + lower];
    this.#segments.splice(segment, 1, ...pieces.map((piece) => new Segment(piece)));
    this.#cursor = { segment, offset: upper.length, rowAbove: number };
    for (const index of [0, this.#segments.length - 1]) {
      const grown = growRanges(this.#textOf(index), number);
      if (grown !== this.#textOf(index)) this.#segments[index] = new Segment(grown);
    }
  }

  #textOf(segment: number): string {
    return (this.#segments[segment] as Segment).text;
  }
}

const RANGE = /(<(?:\w+:)?(?:dimension|autoFilter|table)\s(?:[^>]*?\s)?ref="[A-Z]+\d+:[A-Z]+)(\d+)"/g;

/** Extends the used range, filters and tables that end in the row above `row`. */
export function growRanges(xml: string, row: number): string {
  return xml.replace(RANGE, (range, start, last) => (Number(last) === row - 1 ? `${start}${row}"` : range));
}
