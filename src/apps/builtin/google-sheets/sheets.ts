import { randomInt } from 'node:crypto';
import { Fault } from '../../../core/fault.ts';
import { type Json, type JsonObject, quote } from '../../../core/json.ts';
import type { AppContext, FieldType, Option } from '../../app.ts';
import { columnLetters } from '../files/grid.ts';
import { TESTING_ADVICE } from '../google-oauth.ts';
import { type ApiRequest, callApi, type HostedApi } from '../hosted-api.ts';
import { cellTypeOf, type NumberFormat, readCell, type SheetCell } from './cells.ts';

export const GOOGLE: HostedApi = {
  name: 'Google',
  retrySeconds: 60,
  accessAdvice:
    "Check that the file exists and was picked with this Google account, and that the client's project has the Sheets, Drive and Picker APIs enabled.",
  signInAdvice: TESTING_ADVICE,
};

const MAX_SHEET_BYTES = 50 * 1024 * 1024;
/** How many rows under the header decide a column's type. */
export const TYPE_SAMPLE_ROWS = 20;
/** How many rows a title and the space around it may take. */
const TITLE_ROWS = 5;
const GRID_FIELDS =
  'properties.timeZone,sheets(properties(title,gridProperties.rowCount),data.rowData.values(effectiveValue,effectiveFormat.numberFormat,userEnteredValue.formulaValue))';
/** A sheet has little room for developer metadata, and removing a tag would take a request. So a new tag replaces an old one. */
const TAG_SLOTS = 100;

export type SheetColumn = { name: string; index: number; type: FieldType; format?: NumberFormat };
/** `index` counts from 0, as the API does. */
export type SheetRow = { index: number; cells: Json[] };
/** A range of a sheet's raw rows. `rowCount` is the size of the whole sheet, including empty rows. */
export type SheetRange = { title: string; timeZone: string; rowCount: number; lines: SheetCell[][] };
/** `lines` begin at the sheet's top, and `headerRow` counts from 1. */
export type SheetGrid = SheetRange & { headerRow: number; columns: SheetColumn[]; rows: SheetRow[] };

interface Spreadsheet {
  spreadsheetId: string;
  properties: { title: string; timeZone: string };
  sheets?: {
    properties: { sheetId?: number; title: string; sheetType?: string; gridProperties?: { rowCount: number } };
    data?: { rowData?: { values?: SheetCell[] }[] }[];
  }[];
}

interface TagReply {
  replies: { createDeveloperMetadata?: { developerMetadata: { metadataId: number } } }[];
  updatedSpreadsheet: Spreadsheet;
}

/** The Sheets API. Sheets are addressed by id, so renaming one breaks nothing. */
export class Sheets {
  readonly #root: string;
  #tagCount = randomInt(TAG_SLOTS);

  constructor(root: string) {
    this.#root = root;
  }

  /** Under the `drive.file` scope, Google answers this only for a file that was picked. */
  async file(context: AppContext, id: Json): Promise<Option> {
    const { spreadsheetId, properties } = await this.#request(context, id, '?fields=spreadsheetId,properties.title');
    return { id: spreadsheetId, label: properties.title };
  }

  async tabs(context: AppContext, values: JsonObject): Promise<Option[]> {
    const query = '?fields=sheets.properties(sheetId,title,sheetType)';
    const { sheets = [] } = await this.#request(context, requirePickedFile(context, values), query);
    return sheets
      .filter(({ properties }) => (properties.sheetType ?? 'GRID') === 'GRID')
      .map(({ properties }) => ({ id: properties.sheetId ?? 0, label: properties.title }));
  }

  /** Reads the header and the non-empty rows below it: all of them, or at least the first `depth`. */
  async grid(context: AppContext, values: JsonObject, depth?: number): Promise<SheetGrid> {
    const given = values.headerRow === undefined ? undefined : Number(values.headerRow);
    if (given !== undefined && given < 1)
      throw new Fault('invalid_parameters', `headerRow is ${given}, and rows count from 1.`);
    const top = await this.lines(context, values, 0, depth && (given ?? TITLE_ROWS + 1) + depth);
    const all = top.lines;
    const headerRow = given ?? findHeader(all);
    const [header = [], ...lines] = all.slice(headerRow - 1);
    const columns = columnsOf(header, lines.slice(0, TYPE_SAMPLE_ROWS));
    if (columns.length === 0) {
      throw new Fault('invalid_parameters', `Row ${headerRow} names no column. Set headerRow to the row that does.`);
    }
    const rows = lines
      .map((line, offset) => readRow({ columns }, headerRow + offset, line))
      // A row with only unticked checkboxes counts as empty. People often add those far below their data.
      .filter(({ cells }) => cells.some((cell) => cell !== null && cell !== false));
    return { ...top, headerRow, columns, rows };
  }

  /** The rows from `start` up to before `end`, counted from 0. Google leaves out empty rows at the end. */
  async lines(context: AppContext, values: JsonObject, start: number, end?: number): Promise<SheetRange> {
    return this.#read(context, values, {
      gridRange: { sheetId: values.sheet, startRowIndex: start, endRowIndex: end },
    });
  }

  /** Puts developer metadata on a row, and gives its id with the header and that row as they were at that moment. */
  async tag(
    context: AppContext,
    values: JsonObject,
    { title, headerRow }: SheetGrid,
    index: number,
    requests: JsonObject[],
  ): Promise<{ tag: number; header: SheetCell[]; line: SheetCell[] }> {
    const slot = {
      metadataKey: 'countersign',
      metadataValue: String(this.#tagCount++ % TAG_SLOTS),
      visibility: 'PROJECT',
    };
    const dimensionRange = { sheetId: values.sheet, dimension: 'ROWS', startIndex: index, endIndex: index + 1 };
    const body = {
      requests: [
        { deleteDeveloperMetadata: { dataFilter: { developerMetadataLookup: slot } } },
        { createDeveloperMetadata: { developerMetadata: { ...slot, location: { dimensionRange } } } },
        ...requests,
      ],
      includeSpreadsheetInResponse: true,
      responseIncludeGridData: true,
      responseRanges: [headerRow, index + 1].map((row) => `'${title.replaceAll("'", "''")}'!${row}:${row}`),
    };
    const { replies, updatedSpreadsheet } = await this.#request<TagReply>(
      context,
      requirePickedFile(context, values),
      `:batchUpdate?fields=replies,updatedSpreadsheet(${GRID_FIELDS})`,
      // It changes no value, so it puts no write in doubt.
      { method: 'POST', body, isRead: true },
    );
    const [header = [], line = []] = (updatedSpreadsheet.sheets?.[0]?.data ?? []).map(
      ({ rowData }) => rowData?.[0]?.values ?? [],
    );
    return { tag: Number(replies[1]?.createDeveloperMetadata?.developerMetadata.metadataId), header, line };
  }

  /** Returns false if the tag has gone, as it does with its row. RAW keeps text from being read as a formula or a number. */
  async writeTagged(context: AppContext, values: JsonObject, metadataId: number, cells: Json[]): Promise<boolean> {
    const data = [{ dataFilter: { developerMetadataLookup: { metadataId } }, majorDimension: 'ROWS', values: [cells] }];
    const { totalUpdatedRows } = await this.#request<{ totalUpdatedRows?: number }>(
      context,
      requirePickedFile(context, values),
      '/values:batchUpdateByDataFilter',
      { method: 'POST', body: { valueInputOption: 'RAW', data } },
    );
    return Boolean(totalUpdatedRows);
  }

  async readTagged(context: AppContext, values: JsonObject, metadataId: number): Promise<SheetCell[] | undefined> {
    const { lines } = await this.#read(context, values, { developerMetadataLookup: { metadataId } });
    return lines.length === 1 ? lines[0] : undefined;
  }

  /** Google applies the requests atomically. */
  async change(context: AppContext, values: JsonObject, requests: JsonObject[]): Promise<void> {
    await this.#request(context, requirePickedFile(context, values), ':batchUpdate', {
      method: 'POST',
      body: { requests },
    });
  }

  async #read(context: AppContext, values: JsonObject, filter: JsonObject): Promise<SheetRange> {
    const { properties, sheets: [sheet] = [] } = await this.#request(
      context,
      requirePickedFile(context, values),
      `:getByDataFilter?prettyPrint=false&fields=${GRID_FIELDS}`,
      {
        method: 'POST',
        body: { dataFilters: [filter], includeGridData: true },
        maxBytes: MAX_SHEET_BYTES,
        isRead: true,
      },
    );
    return {
      title: sheet?.properties.title ?? '',
      timeZone: properties.timeZone,
      rowCount: sheet?.properties.gridProperties?.rowCount ?? 0,
      lines: (sheet?.data?.[0]?.rowData ?? []).map((row) => row.values ?? []),
    };
  }

  async #request<Reply = Spreadsheet>(
    context: AppContext,
    id: Json,
    rest: string,
    request?: Omit<ApiRequest, 'url'>,
  ): Promise<Reply> {
    if (!/^[\w-]+$/.test(String(id))) throw new Fault('not_found', `${quote(id)} is not a spreadsheet's id. Pick one.`);
    const url = `${this.#root}/v4/spreadsheets/${id}${rest}`;
    return (await callApi<Reply>(GOOGLE, context, { ...request, url })).body;
  }
}

/**
 * Checked at every request, because the owner may unpick a file while an approved call is waiting, and Google's grant
 * would remain.
 */
function requirePickedFile({ connection }: AppContext, { spreadsheet }: JsonObject): Json {
  const file = connection.picked.find(({ id }) => id === spreadsheet);
  if (file) return file.id;
  throw new Fault('invalid_parameters', `The spreadsheet ${quote(spreadsheet)} is not picked. Have the owner pick it.`);
}

/**
 * Returns the 1-based number of the header row: the first non-empty row, unless that is a single title above a row of
 * several names.
 */
function findHeader(lines: readonly SheetCell[][]): number {
  const top = lines.slice(0, TITLE_ROWS + 1).map((line) => line.flatMap((cell) => cellTypeOf(cell) ?? []));
  const wide = top.findIndex((types) => types.length > 1);
  if (top[wide]?.every((type) => type === 'text')) return wide + 1;
  return (
    Math.max(
      top.findIndex((types) => types.length > 0),
      0,
    ) + 1
  );
}

/** A repeated name gets its column letter as a suffix. */
function columnsOf(header: readonly SheetCell[], lines: readonly SheetCell[][]): SheetColumn[] {
  const names = new Set<string>();
  return header.flatMap((cell, index) => {
    const title = String(readCell(cell) ?? '').trim();
    if (title === '') return [];
    const name = names.has(title) ? `${title} (${columnLetters(index)})` : title;
    names.add(name);
    const filled = lines.map((line) => line[index]).filter(cellTypeOf);
    const [type = 'reference', ...others] = new Set(filled.map(cellTypeOf));
    if (others.length > 0) return { name, index, type: 'reference' };
    return { name, index, type, format: filled.at(-1)?.effectiveFormat?.numberFormat };
  });
}

export function readRow({ columns }: Pick<SheetGrid, 'columns'>, index: number, line: readonly SheetCell[]): SheetRow {
  return { index, cells: columns.map((column) => readCell(line[column.index])) };
}

export function rowOf({ columns }: SheetGrid, { cells }: SheetRow): JsonObject {
  return Object.fromEntries(columns.map(({ name }, position) => [name, cells[position] ?? null]));
}

/** The index of a column in `columns`, which is also its index in a row's cells. */
export function positionOf({ columns }: SheetGrid, name: Json | undefined): number {
  const position = columns.findIndex((column) => column.name === name);
  if (position >= 0) return position;
  throw new Fault('invalid_parameters', `The sheet no longer has a column ${quote(name)}. Choose one that it has.`);
}
