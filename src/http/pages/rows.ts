import { html } from 'hono/html';
import type { Ask } from '../../asks/ask.ts';
import { ROWS_PER_PAGE, readRows, rowCountOf } from '../../asks/bulk-rows.ts';
import { cellChanges, columnsIn, countOfRows, type RowChange, titleOfChange } from '../../asks/row-change.ts';
import { withFilesDescribed } from '../../asks/shown-files.ts';
import { changeOf } from '../../asks/view.ts';
import { type Json, type JsonObject, own, stringifyJson } from '../../core/json.ts';
import type { RunData } from '../../store/values/run-data.ts';
import { revealInvisible } from './arguments.ts';
import type { Markup } from './page.ts';

/** The row that an ask would change, and the page of a bulk write's rows from `start` on. */
export async function askRows(data: RunData, ask: Ask, start: number): Promise<Markup> {
  const change = changeOf(ask, true);
  const total = rowCountOf(ask);
  return html`${change && changeTable(change)}${total !== undefined && (await bulkRows(data, ask, start, total))}`;
}

async function bulkRows(data: RunData, ask: Ask, start: number, total: number): Promise<Markup> {
  const rows = (await readRows(data, ask, start)) as JsonObject[];
  const end = start + rows.length;
  const link = (to: number, label: string): Markup => html`<a href="?rows=${to}">${label}</a> `;
  return html`<p><strong>${countOfRows(total)}</strong>${rows.length > 0 && rows.length < total && `, of which these are ${start + 1} to ${end}`}</p>
    ${rowsTable(rows, start + 1)}
    <p>${start > 0 && [link(0, 'First'), link(Math.max(start - ROWS_PER_PAGE, 0), 'Previous')]}${end < total && [link(end, 'Next'), link(Math.max(total - ROWS_PER_PAGE, end), 'Last')]}</p>`;
}

function changeTable(change: RowChange): Markup {
  const { before, after } = change;
  const lines = cellChanges(change).map(
    (each) =>
      html`<tr class="${each.isChanged && 'changed'}"><th scope="row">${revealInvisible(each.column)}</th>${before && html`<td>${cell(each.before)}</td>`}${after && html`<td>${cell(each.after)}</td>`}</tr>`,
  );
  const heads = ['Column', ...(before ? ['Now'] : []), ...(after ? ['Will be'] : [])];
  return html`<p><strong>${titleOfChange(change)}</strong></p>${lines.length > 0 && table(heads, lines)}${rowsTable((change.rows ?? []) as JsonObject[])}`;
}

/** The rows are numbered if `first` is given. */
function rowsTable(rows: readonly JsonObject[], first?: number): Markup | false {
  const columns = columnsIn(rows);
  const lines = rows.map(
    (row, at) =>
      html`<tr>${first && html`<th scope="row">${first + at}</th>`}${columns.map((name) => html`<td>${cell(own(row, name))}</td>`)}</tr>`,
  );
  return rows.length > 0 && table(first ? ['Row', ...columns] : columns, lines);
}

function table(heads: readonly string[], lines: readonly Markup[]): Markup {
  const cells = heads.map((name) => html`<th scope="col">${revealInvisible(name)}</th>`);
  return html`<div class="table" tabindex="0"><table><thead><tr>${cells}</tr></thead><tbody>${lines}</tbody></table></div>`;
}

/** Whatever is not text is in italics, so that 5 and "5" look different. */
function cell(value: Json | undefined): Markup | string {
  if (value === undefined) return '';
  const shown = withFilesDescribed(value);
  return typeof shown === 'string' && shown
    ? revealInvisible(shown)
    : html`<i>${revealInvisible(stringifyJson(shown))}</i>`;
}
