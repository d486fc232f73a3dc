import { isAscii } from 'node:buffer';
import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'csv-stringify/sync';
import { quote } from '../../../core/json.ts';
import type { NewCell, RowDraft } from './append.ts';
import { distinct, parseNumber } from './cell-parsing.ts';
import { escapeFormula } from './csv-fields.ts';
import { type CsvDialect, dialectOf, type ParsedCsv, parseLines } from './csv-lines.ts';
import { HEAD_CHARACTERS, hasSeparator } from './csv-separator.ts';
import { decode, encode, encodingOf, mayBeUtf8 } from './encoding.ts';
import { ambiguous, type Grid, type Line, type ReadOptions, unlessAmbiguous } from './grid.ts';
import type { DataTable } from './table.ts';

/** A spreadsheet in another country may split at another separator, and find a formula behind it. */
export const ALWAYS_QUOTED = /[\r\n]|[,;\t]\s*[=+\-@]/;

export class CsvFile implements Grid {
  readonly lines: Line[];
  readonly separator: string;
  readonly #options: ReadOptions;
  readonly #encoding: string;
  readonly #dialect: CsvDialect;
  readonly #lineEnd: string;
  /** The line end that the last line lacks, if it does. */
  #missingEnd: string;
  /** The start of the text, which decides the dialect. */
  #head: string;
  /** So far the bytes show no encoding, and a new row must not make them show the wrong one. */
  #isAscii: boolean;
  #parsed: ParsedCsv;
  readonly #unsaved: Uint8Array[] = [];

  /** Reads no more than `most` rows. */
  constructor(bytes: Buffer, options: ReadOptions, most?: number) {
    this.#options = options;
    this.#encoding = encodingOf(bytes, options);
    this.#isAscii = isAscii(bytes);
    const text = decode(bytes, this.#encoding);
    this.#head = text.slice(0, HEAD_CHARACTERS);
    this.#lineEnd = /\r?\r\n|\n|\r/.exec(this.#head.replace(/^(?:"[^"]*"|[^"\r\n]+)*/, ''))?.[0] ?? '\n';
    this.#missingEnd = text.endsWith('\n') || text.endsWith('\r') ? '' : this.#lineEnd;
    this.#dialect = dialectOf(text, options);
    this.separator = this.#dialect.separator;
    this.#parsed = parseLines(text + this.#missingEnd, this.#dialect, { most });
    this.lines = this.#parsed.list.lines;
  }

  draftRow(table: DataTable, cells: NewCell[]): RowDraft {
    const width = Math.max(table.layout.width, ...table.columns.map(({ index }) => index + 1));
    const record = new Array<string>(width).fill('');
    for (const cell of cells) record[cell.column.index] = this.#fieldOf(cell, table, width);
    const row = record.join(this.separator) + this.#lineEnd;
    const bytes = encode(this.#missingEnd + row, this.#encoding);

    if (this.#isAscii && mayBeUtf8(bytes, this.#encoding, this.#options)) {
      throw ambiguous(
        `In ${this.#encoding}, ${quote(row.trim())} would make the file look like UTF-8. Nothing was added. Set encoding to utf-8.`,
      );
    }

    const isInHead = this.#head.length < HEAD_CHARACTERS;
    const head = isInHead ? this.#head + this.#missingEnd + row : this.#head;
    const dialect = isInHead ? unlessAmbiguous(() => dialectOf(head, this.#options)) : this.#dialect;
    const parsed = parseLines(row, this.#dialect, { earlier: this.#parsed });
    const [line, ...others] = parsed.list.lines;
    return {
      line: others.length === 0 && isDeepStrictEqual(dialect, this.#dialect) ? line : undefined,
      add: () => {
        this.#unsaved.push(bytes);
        this.#isAscii &&= isAscii(bytes);
        this.#missingEnd = '';
        this.#head = head;
        this.#parsed = parsed;
      },
    };
  }

  /** The bytes of the rows that have been added since the last call. */
  takeUnsaved(): Buffer {
    return Buffer.concat(this.#unsaved.splice(0));
  }

  #fieldOf(cell: NewCell, table: DataTable, width: number): string {
    const { given, expected, marking } = cell;
    const isNumber = marking === 'none' && (typeof expected === 'number' || typeof expected === 'bigint');
    // A negative number is no formula, even in quotes.
    const asText = typeof given === 'string' ? escapeFormula(given) : String(given);
    let text = isNumber ? this.#spell(cell, table) : asText;
    if (marking === 'escaped' && text === String(given)) text = `'${text}`;
    // In a single-column file, quote any value with a separator, which could otherwise make the file look like several
    // columns.
    const quoted = marking !== 'none' || (width === 1 && !isNumber && hasSeparator(text));
    return stringify([[text]], { delimiter: this.separator, eof: false, quoted, quoted_match: ALWAYS_QUOTED });
  }

  /** A number with the file's decimal mark, and with the digits that it was given in. */
  #spell({ given, column }: NewCell, table: DataTable): string {
    const plain = String(given);
    if (parseNumber(plain)['.'] !== plain) return plain;
    const stated = table.markOf(column);
    const written = plain.replace('.', stated ?? (this.separator === ';' ? ',' : '.'));
    // 1,125 could also be read as a thousands separator, so write 1,1250 instead.
    return !stated && distinct(parseNumber(written)).length > 1 ? `${written}0` : written;
  }
}
