import { createGoogleSheetsApp } from '../../src/apps/builtin/google-sheets/index.ts';
import { oauthProvider } from './oauth-provider.ts';
import { service } from './service.ts';

const refuse = (code, status, message) => ({ status: code, body: { error: { code, status, message } } });

/** A cell from a plain value. `{days, type}` is a number with a format, `{type}` a format alone, and `{formula, shows}` a formula. */
function cellOf(value) {
  if (value === null) return {};
  if (value.formula) return { ...cellOf(value.shows), formula: value.formula };
  if (typeof value === 'object') {
    return { value: value.days === undefined ? undefined : { numberValue: value.days }, format: { type: value.type } };
  }
  return { value: { [{ string: 'stringValue', number: 'numberValue', boolean: 'boolValue' }[typeof value]]: value } };
}

export const rowsOf = (rows) => rows.map((row) => row.map(cellOf));

const holdsData = (row) => row.some((cell) => cell?.value || cell?.formula);
/** A new sheet has 1,000 rows. */
const rowCountOf = ({ rows }) => Math.max(rows.length, 1000);

/** Sets each property that the mask lists, and clears it if the request has no value for it. */
function enter(cell = {}, { userEnteredValue, userEnteredFormat }, mask) {
  return {
    ...(mask.includes('userEnteredValue') ? { value: userEnteredValue } : cell),
    format: mask.includes('numberFormat') ? userEnteredFormat?.numberFormat : cell.format,
  };
}

function dataOf({ rows }, start, end) {
  const shown = ({ value, format, formula } = {}) => ({
    effectiveValue: value,
    effectiveFormat: format && { numberFormat: format },
    userEnteredValue: formula && { formulaValue: formula },
  });
  const rowData = rows.slice(start, end).map((row) => (row.length > 0 ? { values: Array.from(row, shown) } : {}));
  return rowData.length > 0 ? { rowData } : {};
}

/**
 * A stand-in for Google's sign-in and the Sheets API, written from its reference. As under `drive.file`, it serves only
 * the files in `granted`. `app` is the Google Sheets app with its addresses, under the key "sheets".
 */
export async function googleStandIn(rows) {
  const provider = await oauthProvider();
  provider.rotates = false;
  const sheet = { properties: { sheetId: 77, title: "Bob's orders", sheetType: 'GRID' }, rows: rowsOf(rows) };
  const sheets = [
    { properties: { sheetId: 0, title: 'Empty', sheetType: 'GRID' }, rows: [] },
    { properties: { sheetId: 5, title: 'Chart', sheetType: 'OBJECT' } },
    sheet,
  ];
  const sheetOf = (id) => sheets.find(({ properties }) => properties.sheetId === id);
  const granted = new Set();
  /** Developer metadata. Each belongs to a row, wherever that moves. */
  const tags = [];
  let lastTag = 0;
  /** `before` is called with the verb of each POST, for what someone else does just then. */
  const hooks = {};

  const api = await service((request) => {
    if (!provider.accepts(request))
      return refuse(401, 'UNAUTHENTICATED', 'Request had invalid authentication credentials.');
    if (request.path === '/drive/v3/about') return { body: { user: { me: true } } };
    const [spreadsheetId, verb] = request.path.replace(/^\/v4\/spreadsheets\/|\/values/g, '').split(':');
    if (!granted.has(spreadsheetId)) return refuse(404, 'NOT_FOUND', 'Requested entity was not found.');
    const properties = { title: 'Shop', timeZone: 'Europe/Berlin' };
    if (!verb)
      return { body: { spreadsheetId, properties, sheets: sheets.map((each) => ({ properties: each.properties })) } };

    const body = JSON.parse(request.text);
    hooks.before?.(verb);
    const view = (read, ranges) => ({
      properties,
      sheets: [
        {
          properties: { title: read.properties.title, gridProperties: { rowCount: rowCountOf(read) } },
          data: ranges.map(([start, end]) => dataOf(read, start, end)),
        },
      ],
    });
    const tagged = ({ developerMetadataLookup: { metadataId } }) =>
      sheet.rows.indexOf(tags.find((tag) => tag.metadataId === metadataId)?.row);
    if (verb === 'getByDataFilter') {
      const [filter] = body.dataFilters;
      if (!filter.gridRange) {
        const at = tagged(filter);
        return { body: at < 0 ? { properties } : view(sheet, [[at, at + 1]]) };
      }
      const { sheetId, startRowIndex, endRowIndex } = filter.gridRange;
      const read = sheetOf(sheetId);
      if (startRowIndex >= rowCountOf(read)) return refuse(400, 'INVALID_ARGUMENT', 'Range exceeds grid limits.');
      return { body: view(read, [[startRowIndex, endRowIndex]]) };
    }
    if (verb === 'batchUpdateByDataFilter') {
      const [{ dataFilter, values }] = body.data;
      const row = sheet.rows[tagged(dataFilter)];
      if (!row) return { body: { spreadsheetId } };
      if (body.valueInputOption !== 'RAW') return refuse(400, 'INVALID_ARGUMENT', 'This stand-in parses no input.');
      for (const [at, value] of values[0].entries()) {
        if (value !== null) row[at] = { ...(value !== '' && cellOf(value)), format: row[at]?.format };
      }
      return { body: { spreadsheetId, totalUpdatedRows: 1 } };
    }
    const replies = body.requests.map(() => ({}));
    for (const [number, each] of body.requests.entries()) {
      const { appendCells, updateCells, insertDimension, createDeveloperMetadata, deleteDeveloperMetadata } = each;
      if (deleteDeveloperMetadata) {
        const { metadataKey, metadataValue } = deleteDeveloperMetadata.dataFilter.developerMetadataLookup;
        const at = tags.findIndex((tag) => tag.metadataKey === metadataKey && tag.metadataValue === metadataValue);
        if (at >= 0) tags.splice(at, 1);
        continue;
      }
      if (createDeveloperMetadata) {
        const developerMetadata = { ...createDeveloperMetadata.developerMetadata, metadataId: ++lastTag };
        const { sheetId, startIndex } = developerMetadata.location.dimensionRange;
        tags.push({ ...developerMetadata, row: sheetOf(sheetId).rows[startIndex] });
        replies[number] = { createDeveloperMetadata: { developerMetadata } };
        continue;
      }
      if (insertDimension) {
        const { range, inheritFromBefore } = insertDimension;
        const target = sheetOf(range.sheetId);
        if (!inheritFromBefore && range.startIndex >= rowCountOf(target)) {
          return refuse(400, 'INVALID_ARGUMENT', 'range.startIndex must be less than the grid size.');
        }
        const model = target.rows[range.startIndex - Number(inheritFromBefore)] ?? [];
        const added = Array.from({ length: range.endIndex - range.startIndex }, () =>
          Array.from(model, (cell) => ({ format: cell?.format })),
        );
        target.rows.splice(range.startIndex, 0, ...added);
        continue;
      }
      const { rows: lines, fields, sheetId, start } = appendCells ?? updateCells;
      const { rows } = sheetOf(sheetId ?? start.sheetId);
      // An unticked box and a formula are data too.
      const first = start?.rowIndex ?? rows.findLastIndex(holdsData) + 1;
      for (const [line, { values }] of lines.entries()) {
        const index = first + line;
        rows[index] ??= [];
        for (const [offset, cell] of values.entries()) {
          const at = (start?.columnIndex ?? 0) + offset;
          rows[index][at] = enter(rows[index][at], cell, fields);
        }
      }
    }
    const ranges = body.responseRanges?.map((range) => /^'((?:[^']|'')+)'!(\d+):(\d+)$/.exec(range));
    if (ranges?.some((range) => range?.[1].replaceAll("''", "'") !== sheet.properties.title))
      return refuse(400, 'INVALID_ARGUMENT', 'Unable to parse range.');
    const bounds = ranges?.map(([, , first, last]) => [first - 1, Number(last)]);
    const updatedSpreadsheet = body.includeSpreadsheetInResponse ? view(sheet, bounds) : undefined;
    return { body: { spreadsheetId, replies, updatedSpreadsheet } };
  });
  const { authorizationUrl: authorization, tokenUrl: token } = provider.urls;
  const app = {
    ...createGoogleSheetsApp({ authorization, token, sheets: api.url, drive: api.url }),
    key: 'sheets',
    name: 'Sheets',
  };
  return { provider, api, app, sheet, granted, hooks };
}
