// Cuts a document into passages for search. A passage never crosses a heading or a page, and within those it ends at the
// largest border that fits: a paragraph, a line, a sentence or a word.
import { CsvFile } from '../apps/builtin/files/csv.ts';
import { isFilled } from '../apps/builtin/files/grid.ts';
import { findHeader } from '../apps/builtin/files/header.ts';
import { Fault, isFault } from '../core/fault.ts';
import { quote } from '../core/json.ts';
import { LIMITS } from '../core/limits.ts';
import type { NewPassage } from '../store/knowledge/documents.ts';
import { type Document, formatOf } from './formats.ts';
import { htmlOf, readDocument } from './read.ts';
import { termsOf } from './terms.ts';

type Section = Omit<NewPassage, 'terms'>;

const PASSAGE_CHARACTERS = 1_200;
const HEADING_CHARACTERS = 300;
/** Enough of a table to find its columns' names in. */
const HEADER_ROWS = 50;
/** As many as every provider embeds in one request, and few enough for a short commit. */
const BATCH_PASSAGES = 64;
const PARAGRAPH = /(?<=\n[ \t]*\n)/;
const LINE = /(?<=\n)/;
const SENTENCE = /(?<=[.!?।؟]["'”’)]?\s|[。！？])/;
const WORD = /(?<=[\s,，、])/;
const CHARACTER = /(?:)/u;
const PROSE = [PARAGRAPH, SENTENCE, LINE, WORD, CHARACTER];
const ROWS = [LINE, SENTENCE, WORD, CHARACTER];

/** Each batch is the JSON of its passages, so that the server never has to take in a large document at once. */
export async function passageBatches(document: Document, scope: string, name: string) {
  const passages = await passagesOf(document);
  if (passages.length === 0) throw new Fault('no_text', `${quote(name)} has no text. Give a document that has some.`);
  if (passages.length > LIMITS.documentPassages)
    throw new Fault('too_large', `${quote(name)} has over ${LIMITS.documentPassages} passages. Split it.`);
  const title = name.replace(/\.\w{1,5}$/, '');
  const batches: Buffer[] = [];
  for (let start = 0; start < passages.length; start += BATCH_PASSAGES) {
    const batch = passages.slice(start, start + BATCH_PASSAGES).map((passage) => {
      const terms = termsOf(`${title}\n${passage.heading ?? ''}\n${passage.text}`, scope);
      return { ...passage, terms: terms.join(' ') };
    });
    batches.push(Buffer.from(JSON.stringify(batch)));
  }
  return { count: passages.length, batches };
}

async function passagesOf(document: Document): Promise<Section[]> {
  const format = formatOf(document);
  const cutAll = (sections: Section[], borders: RegExp[]): Section[] =>
    sections.flatMap((section) =>
      cut(section.text, borders).flatMap((text) => (text.trim() ? { ...section, text: text.trim() } : [])),
    );
  if (format === 'pdf') {
    const pages = await (await import('./pdf.ts')).pdfPages(document);
    return cutAll(
      pages.map((text, index) => ({ heading: null, page: index + 1, text })),
      PROSE,
    );
  }
  if (format === 'html' || format === 'docx') {
    const html = await htmlOf(document, format, { as: 'text' });
    const marked = html.replace(/<h([1-6])(?:\s[^<>]*)?>/gi, (tag, level) => `${tag}${'#'.repeat(level)} `);
    return cutAll(underHeadings((await import('../core/html-text.ts')).htmlText(marked)), PROSE);
  }
  const text = (await readDocument(document, { as: 'text' })) as string;
  if (format === 'text') return cutAll(underHeadings(text), PROSE);
  if (format === 'csv' || format === 'xlsx') return cutAll(tables(text), ROWS);
  return cutAll([{ heading: null, page: null, text: format === 'xml' ? text : withoutJsonEscapes(text) }], ROWS);
}

/** Many programs write "café" as "caf\u00e9", which no search would find. A line break would join the next word as an n. */
function withoutJsonEscapes(text: string): string {
  const spelled = (written: string, hex?: string): string =>
    hex ? String.fromCharCode(Number.parseInt(hex, 16)).replace(/\p{Cc}/u, ' ') : written === '\\\\' ? written : ' ';
  return text.replace(/\\(?:u([\da-fA-F]{4})|[\\bfnrt])/g, spelled).toWellFormed();
}

/** Splits at Markdown's headings, of both styles. A line in a block of code is never one. */
function underHeadings(text: string): Section[] {
  const sections: Section[] = [];
  const headings: string[] = [];
  let lines: string[] = [];
  let isCode = false;
  const close = (level: number): void => {
    const body = lines.join('\n');
    // A heading with nothing below it is all that its section says, and must not be lost.
    const own = body.trim() || (level <= headings.length ? (headings.at(-1) ?? '') : '');
    sections.push({ heading: shortened(headings.filter(Boolean).join(' > ')), page: null, text: own });
    lines = [];
  };
  for (const line of text.split('\n')) {
    if (/^ {0,3}(```|~~~)/.test(line)) isCode = !isCode;
    const marks = /^#{1,6}(?=[ \t]+\S)/.exec(line)?.[0];
    const isUnderline = /^(={3,}|-{3,})\s*$/.test(line) && lines.at(-1)?.trim() && !lines.at(-2)?.trim();
    const title = marks ? line.slice(marks.length) : isUnderline ? lines.at(-1) : undefined;
    if (isCode || title === undefined || title.length > HEADING_CHARACTERS) {
      lines.push(line);
      continue;
    }
    if (!marks) lines.pop();
    const level = marks?.length ?? (line.startsWith('=') ? 1 : 2);
    close(level);
    headings.length = level - 1;
    headings.push(title.trim());
  }
  close(0);
  return sections;
}

/** A row means little without its columns' names, so they are the heading of all its passages. */
function tables(text: string): Section[] {
  return text.split(/^(?=\[Sheet .*\]$)/m).map((table) => {
    const [label = '', sheet] = /^\[Sheet (.*)\]\n/.exec(table) ?? [];
    const columns = columnNames(table.slice(label.length).trimStart());
    return { heading: shortened([sheet, columns].filter(Boolean).join(' > ')), page: null, text: table };
  });
}

/** Where a `read` step would ask which row has the names, the first line will do. */
function columnNames(table: string): string {
  try {
    const file = new CsvFile(Buffer.from(table), {}, HEADER_ROWS);
    if (file.lines.length > 0)
      return findHeader(file, { checked: 0, language: undefined }).cells.filter(isFilled).join();
  } catch (error) {
    if (!isFault(error)) throw error;
  }
  return table.split('\n', 1)[0] ?? '';
}

function shortened(heading: string): string | null {
  return [...heading.slice(0, 2 * HEADING_CHARACTERS)].slice(0, HEADING_CHARACTERS).join('') || null;
}

/** Pieces that together are `text`. Neighbours are joined while they fit, and a part that is too long is cut further. */
function cut(text: string, [border, ...finer]: RegExp[]): string[] {
  if (text.length <= PASSAGE_CHARACTERS || !border) return [text];
  // Aim at pieces of equal length, so that the last is not a sentence without its context.
  const aim = text.length / Math.ceil(text.length / PASSAGE_CHARACTERS);
  const pieces = [''];
  for (const part of text.split(border).flatMap((each) => cut(each, finer))) {
    const last = pieces.at(-1) as string;
    if (last.length >= aim || last.length + part.length > PASSAGE_CHARACTERS) pieces.push(part);
    else pieces[pieces.length - 1] = last + part;
  }
  return pieces;
}
