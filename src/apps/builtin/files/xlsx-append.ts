import {
  accessSync,
  chmodSync,
  chownSync,
  closeSync,
  constants,
  fsyncSync,
  openSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { type Document, type Element, XMLSerializer } from '@xmldom/xmldom';
import { readIsoDate } from '../../../core/dates.ts';
import { cannotAppend, footerFault, type NewCell, type RowDraft } from './append.ts';
import { columnLetters, type Grid, LineList } from './grid.ts';
import { siblingPath } from './lock.ts';
import type { DataTable } from './table.ts';
import { DAY_MS, type Workbook } from './xlsx.ts';
import { applyMerges, firstFreeRow } from './xlsx-merges.ts';
import { attribute, cellsOf, children, columnIndex, parseFragment } from './xlsx-parts.ts';

const LAST_ROW = 1_048_576;
const LONGEST_TEXT = 32_767;
const ROW = /<((?:\w+:)?)row\b([^>]*?)(?:\/>|>.*?<\/\1row>)/gs;

/** Drafts the row under a sheet's last line. Saving leaves the rest of the sheet as it is, but for the ranges that grow. */
export function draftRow(
  workbook: Workbook,
  grid: Grid & { part: string },
  table: DataTable,
  cells: NewCell[],
): RowDraft {
  const xml = workbook.parts.text(grid.part);
  const number = firstFreeRow(xml, grid.lines.at(-1)?.number ?? 0);
  if (number > LAST_ROW) throw cannotAppend('The sheet is full.', 'Start another one.');
  const { 1: prefix, index: end } = /<\/((?:\w+:)?)sheetData>/.exec(xml) as RegExpExecArray;
  const modelNumber = table.layout.rows.at(-1)?.number;
  let place = { from: end, to: end };
  let model = '';
  let at = 0;
  for (const { 0: text, 2: attributes = '', index } of xml.matchAll(ROW)) {
    at = Number(/\sr=["'](\d+)/.exec(attributes)?.[1] ?? at + 1);
    if (at === modelNumber) model = text;
    if (at < number) continue;
    // Rows under the data often exist already, formatted or with formulas that give nothing yet.
    place = { from: index, to: at === number ? index + text.length : index };
    break;
  }
  const rowOf = (text: string): Element => children(parseFragment(xml, text || `<${prefix}row/>`), 'row')[0] as Element;
  const row = rowOf(xml.slice(place.from, place.to));
  row.setAttribute('r', String(number));
  row.removeAttribute('spans');
  fillRow(workbook, row, cells, cellsOf(rowOf(model)));

  const added = new LineList();
  added.add(number, workbook.cellsIn(row));
  applyMerges(xml, added);
  return {
    line: added.lines[0],
    save() {
      const written = xml.slice(0, place.from) + new XMLSerializer().serializeToString(row) + xml.slice(place.to);
      workbook.parts.set(grid.part, growRanges(written, number));
      includeRow(workbook, grid.part, number, cells);
      replaceFile(workbook.path, workbook.stats, workbook.parts.pack());
    },
  };
}

/** Makes the sheet's tables and the workbook's formulas take in a new row. */
function includeRow({ parts, mainPart }: Workbook, part: string, number: number, cells: NewCell[]): void {
  for (const table of parts.relationships(part).filter(({ type }) => type === 'table')) {
    const text = parts.text(table.part);
    const [, left = '', right = '', last] = /\sref="([A-Z]+)\d+:([A-Z]+)(\d+)"/.exec(text) ?? [];
    const isInside = cells.some(
      ({ column }) => column.index >= columnIndex(left) && column.index <= columnIndex(right),
    );
    if (Number(last) !== number - 1 || !isInside) continue;
    if (/\stotalsRowCount="1"/.test(text)) throw footerFault({ row: number - 1, reason: 'totals' });
    parts.set(table.part, growRanges(text, number));
  }
  // Formulas that take in the new row hold their old results until a spreadsheet works them out again.
  const main = parts.text(mainPart);
  parts.set(mainPart, main.replace(/<(\w+:)?calcPr\b(?![^>]*fullCalcOnLoad)/, '$& fullCalcOnLoad="1"'));
}

function growRanges(xml: string, row: number): string {
  const range = new RegExp(
    `(<(?:\\w+:)?(?:dimension|autoFilter|table)\\s(?:[^>]*?\\s)?ref="[A-Z]+\\d+:[A-Z]+)${row - 1}"`,
    'g',
  );
  return xml.replace(range, (_, start) => `${start}${row}"`);
}

function fillRow(workbook: Workbook, row: Element, added: NewCell[], models: Map<number, Element>): void {
  const cells = cellsOf(row);
  for (const each of added) {
    const { index } = each.column;
    const old = cells.get(index);
    if (children(old, 'f').length > 0) {
      throw cannotAppend(
        `The new row has a formula waiting in column ${columnLetters(index)}.`,
        'Leave that column out.',
      );
    }
    const { value, style } = styled(workbook, each, attribute(old, 's') || attribute(models.get(index), 's'));
    const cell = cellOf(row, value);
    if (style) cell.setAttribute('s', style);
    cells.set(index, cell);
  }
  for (const cell of children(row, 'c')) row.removeChild(cell);
  const rest = row.firstChild;
  for (const [index, cell] of [...cells].sort(([a], [b]) => a - b)) {
    cell.setAttribute('r', `${columnLetters(index)}${attribute(row, 'r')}`);
    row.insertBefore(cell, rest);
  }
}

/** What to store for a cell, and in which style. It keeps `style` unless that would show it as something else. */
function styled({ styles, epoch }: Workbook, cell: NewCell, style: string): { value: NewCell['given']; style: string } {
  if (cell.marking !== 'none') return { value: String(cell.given), style: styles.asText(style) };
  const { format } = styles.get(style);
  const date = format === 'date' ? readIsoDate(cell.expected) : undefined;
  if (date && !date.hasZone && date.time >= Math.max(epoch, Date.parse('1900-03-01')))
    return { value: (date.time - epoch) / DAY_MS, style };
  const value = typeof cell.expected === 'string' ? cell.given : cell.expected;
  const fits = format === 'plain' || (typeof value === 'string' && format !== 'date');
  return { value, style: fits ? style : '' };
}

/** Text is typed as text, so a spreadsheet never takes it for a formula. */
function cellOf(row: Element, value: NewCell['given']): Element {
  const add = (parent: Element, name: string): Element => {
    const element = (row.ownerDocument as Document).createElementNS(
      row.namespaceURI,
      row.tagName.replace(/row$/, name),
    );
    parent.appendChild(element);
    return element;
  };
  const cell = add(row, 'c');
  // A spreadsheet would round a number of more than 15 digits.
  if (typeof value === 'boolean' || (typeof value === 'number' && Math.abs(value) < 1e15)) {
    if (typeof value === 'boolean') cell.setAttribute('t', 'b');
    const number = Number(value);
    // The reader rounds to 15 digits unless it finds this form.
    add(cell, 'v').textContent = Number(number.toPrecision(15)) === number ? String(number) : number.toExponential();
    return cell;
  }
  if (String(value).length > LONGEST_TEXT)
    throw cannotAppend(`A cell holds ${LONGEST_TEXT} characters.`, 'Shorten the value.');
  cell.setAttribute('t', 'inlineStr');
  const text = add(add(cell, 'is'), 't');
  text.setAttribute('xml:space', 'preserve');
  text.textContent = String(value).replace(
    /_(?=x[\da-f]{4}_)|(?![\t\n])[\p{Cc}\p{Cs}\ufffe\uffff]/giu,
    (character) => `_x${character.charCodeAt(0).toString(16).padStart(4, '0').toUpperCase()}_`,
  );
  return cell;
}

/** Puts `bytes` in the file's place all at once, unless the file has changed since `stats` were taken. */
function replaceFile(path: string, stats: Stats, bytes: Uint8Array): void {
  accessSync(path, constants.W_OK);
  const temporary = siblingPath(path, 'new');
  rmSync(temporary, { force: true });
  try {
    writeFileSync(temporary, bytes, { flag: 'wx', mode: 0o600, flush: true });
    chmodSync(temporary, stats.mode);
    if (process.getuid?.() === 0) chownSync(temporary, stats.uid, stats.gid);
    if (statSync(path).mtimeMs !== stats.mtimeMs) throw cannotAppend('Another program changed the file.', 'Try again.');
    renameSync(temporary, path);
  } finally {
    rmSync(temporary, { force: true });
  }
  if (process.platform === 'win32') return;
  const folder = openSync(dirname(path), 'r');
  try {
    fsyncSync(folder);
  } finally {
    closeSync(folder);
  }
}
