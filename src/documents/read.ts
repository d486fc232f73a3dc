import { stringify } from 'csv-stringify/sync';
import { CsvFile } from '../apps/builtin/files/csv.ts';
import { encodingOf } from '../apps/builtin/files/encoding.ts';
import { ambiguous, type Grid, isFilled, type ReadOptions } from '../apps/builtin/files/grid.ts';
import { pageOf, type RowPage, type RowRange } from '../apps/builtin/files/page.ts';
import { DataTable } from '../apps/builtin/files/table.ts';
import { Workbook } from '../apps/builtin/files/xlsx.ts';
import { charsetOfXml, decodeText } from '../core/charsets.ts';
import { Fault } from '../core/fault.ts';
import { isObject, type Json, quote, readJson } from '../core/json.ts';
import { parseMediaType } from '../core/media-types.ts';
import { type Document, FORMAT_NAMES, type Format, formatOf, unreadableFile } from './formats.ts';

export interface ReadRequest extends ReadOptions, RowRange {
  as: 'text' | 'rows' | 'json';
  /** Which table of a web page or a Word document, from 1. */
  table?: number;
}

/** Where a page states its own charset. Browsers look at this many bytes. */
const META_CHARSET = /<meta[^>]+charset\s*=\s*["']?([\w-]+)/i;
const META_BYTES = 1_024;
const LINE_END = /\r*\n|\r/g;

export async function readDocument(document: Document, request: ReadRequest): Promise<Json> {
  const format = formatOf(document);
  if (format === 'image') {
    const message = `${quote(document.filename)} is an image. Give it to a model step under attachments.`;
    throw new Fault('no_text', message);
  }
  if (request.as === 'text') return textOf(document, format, request);
  if (request.as === 'rows') return rowsOf(document, format, request);
  if (format === 'csv' || format === 'xlsx') return (await rowsOf(document, format, request)).rows;
  if (format === 'json' || format === 'jsonl' || format === 'text') return jsonOf(document, format, request);
  throw unreadableFile(document, `is ${FORMAT_NAMES[format]}, and not JSON. Read it as text.`);
}

async function textOf(document: Document, format: Format, request: ReadRequest): Promise<string> {
  if (format === 'pdf') return (await import('./pdf.ts')).pdfText(document);
  if (format === 'xlsx') return workbookText(new Workbook(document.bytes), request);
  if (format !== 'html' && format !== 'docx') {
    const ownCharset = format === 'xml' ? charsetOfXml(document.bytes) : undefined;
    return decoded(document, request, ownCharset).replace(LINE_END, '\n');
  }
  const html = await htmlOf(document, format, request);
  const text = (await import('../core/html-text.ts')).htmlText(html);
  if (text) return text;
  const cause = format === 'docx' ? 'It may hold only pictures' : 'It may be filled in by scripts, which are not run';
  throw new Fault('no_text', `${quote(document.filename)} has no text. ${cause}. Have it saved as a PDF.`);
}

async function rowsOf(document: Document, format: Format, request: ReadRequest): Promise<RowPage> {
  if (format !== 'json' && format !== 'jsonl')
    return pageOf(new DataTable(await gridOf(document, format, request), request), request, request);
  const list = jsonOf(document, format, request);
  if (!Array.isArray(list) || !list.every(isObject))
    throw unreadableFile(document, 'is not a list of objects. Read it as json, and take the part that you need.');
  const { offset = 0, limit = list.length } = request;
  return { rows: list.slice(offset, offset + limit), total: list.length, skipped: [], sheet: null };
}

async function gridOf(document: Document, format: Format, request: ReadRequest): Promise<Grid> {
  if (format === 'xlsx') return new Workbook(document.bytes).grid(request);
  if (format === 'pdf')
    throw unreadableFile(document, 'is a PDF, which stores no rows. Give it to a model step, with a list in result.');
  if (format === 'xml')
    throw unreadableFile(document, 'is XML. Use the filter parse_xml, and take the list from that.');
  if (format !== 'html' && format !== 'docx') {
    const encoding = request.encoding ?? parseMediaType(document.content_type).charset?.toLowerCase();
    return new CsvFile(document.bytes, { ...request, encoding });
  }
  const tables = (await import('./html.ts')).htmlTables(await htmlOf(document, format, request));
  if (tables.length === 0) throw unreadableFile(document, 'has no table. Read it as text.');
  const chosen = tables[(request.table ?? (tables.length === 1 ? 1 : 0)) - 1];
  if (chosen) return chosen;
  const starts = tables
    .slice(0, 10)
    .map(({ lines }, index) => `${index + 1} begins ${quote(lines[0]?.cells.filter(isFilled).join(', '))}`);
  throw ambiguous(`Set table to the number of one of the file's ${tables.length} tables: ${starts.join('; ')}.`);
}

function jsonOf(document: Document, format: Format, request: ReadRequest): Json {
  const text = decoded(document, request);
  const name = quote(document.filename);
  if (format !== 'jsonl' || !text.trim()) return readJson(text, name);
  return text.split(LINE_END).flatMap((line, at) => (line.trim() ? [readJson(line, `Line ${at + 1} of ${name}`)] : []));
}

export async function htmlOf(document: Document, format: 'html' | 'docx', request: ReadRequest): Promise<string> {
  if (format === 'docx') return (await import('./docx.ts')).docxHtml(document);
  return decoded(document, request, META_CHARSET.exec(document.bytes.toString('latin1', 0, META_BYTES))?.[1]);
}

/** The named sheet, or else every visible one under its name, as CSV. */
function workbookText(workbook: Workbook, { sheet }: ReadOptions): string {
  const names = sheet === undefined ? workbook.sheets.flatMap(({ name, isHidden }) => (isHidden ? [] : name)) : [sheet];
  const texts = names.map((name) => {
    const records = workbook.grid({ sheet: name }).lines.map(({ cells }) => cells.map((cell) => String(cell ?? '')));
    return (names.length > 1 ? `[Sheet ${name}]\n` : '') + stringify(records);
  });
  return texts.join('\n');
}

function decoded(document: Document, { encoding, language }: ReadOptions, ownCharset?: string): string {
  const { bytes, content_type } = document;
  const stated = encoding ?? parseMediaType(content_type).charset ?? ownCharset;
  const charset = encodingOf(bytes, { encoding: stated?.toLowerCase(), language });
  const text = decodeText(bytes, charset);
  if (text !== undefined && !text.includes('\0')) return text;
  throw unreadableFile(
    document,
    `is not ${charset} text, nor a PDF, DOCX or XLSX file. If it is text, save it as UTF-8, or in a read step set encoding, such as windows-1252 or utf-16le.`,
  );
}
