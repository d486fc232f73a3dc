import { LRUCache } from 'lru-cache';
import type { JsonObject } from '../../../core/json.ts';
import { RowList } from '../rows.ts';
import { appendRow } from './append.ts';
import { CsvFile } from './csv.ts';
import { type Grid, MOST_FILE_BYTES, type ReadOptions } from './grid.ts';
import { type DataColumn, DataTable } from './table.ts';
import { Workbook } from './xlsx.ts';
import { draftRow } from './xlsx-append.ts';

export interface FileRequest {
  path: string;
  isWorkbook: boolean;
  options: ReadOptions;
}

/** Enough rows to learn a file's columns from, so that listing them costs little in a long file. */
const SAMPLE = 1_000;

/**
 * The CSV files that this process has lately appended to, by their path and how they are read. While nothing else
 * changes one, the next append goes on from its table. Together they take no more memory than the largest file would.
 */
const appended = new LRUCache<string, { file: CsvFile; table: DataTable }>({
  max: 16,
  maxSize: MOST_FILE_BYTES,
  sizeCalculation: ({ file }) => file.onDisk.size,
  ttl: 60_000,
  ttlAutopurge: true,
});

/** The work on a file, which is done in a process of its own. */
export const JOBS = {
  sheets({ path }: FileRequest): string[] {
    return new Workbook(path).sheets.map(({ name }) => name);
  },

  columns(request: FileRequest): Pick<DataColumn, 'name' | 'kind'>[] {
    return new DataTable(gridOf(request, SAMPLE), request.options).columns.map(({ name, kind }) => ({ name, kind }));
  },

  read(request: FileRequest & { offset?: number; limit?: number; raw?: boolean }): JsonObject {
    const { offset = 0, limit = Number.POSITIVE_INFINITY, raw } = request;
    const grid = gridOf(request);
    const table = new DataTable(grid, request.options);
    const { rows, skipped } = table.layout;
    const list = new RowList(table.columns.map(({ name }) => name));
    for (const line of rows.slice(offset, offset + limit)) {
      list.add(table.columns.map((column) => (raw ? table.rawAt(line, column) : table.valueAt(line, column))));
    }
    return { rows: list.rows, total: rows.length, skipped, sheet: grid.sheet ?? null };
  },

  append({ path, isWorkbook, options, fields }: FileRequest & { fields: JsonObject }): JsonObject {
    if (isWorkbook) {
      const workbook = new Workbook(path);
      const grid = workbook.grid(options.sheet);
      const table = new DataTable(grid, options);
      return { row: appendRow(table, fields, (cells) => draftRow(workbook, grid, table, cells)).row };
    }
    const key = JSON.stringify([path, options]);
    const { file, table } = csvToAppendTo(key, path, options);
    const after = appendRow(table, fields, (cells) => file.draftRow(table, cells));
    appended.set(key, { file, table: after.table });
    return { row: after.row };
  },
};

export type FileJobs = typeof JOBS;

function csvToAppendTo(key: string, path: string, options: ReadOptions): { file: CsvFile; table: DataTable } {
  const kept = appended.get(key);
  if (kept?.file.onDisk.isUnchanged()) return kept;
  appended.delete(key);
  const file = new CsvFile(path, options);
  return { file, table: new DataTable(file, options) };
}

function gridOf({ path, isWorkbook, options }: FileRequest, most?: number): Grid {
  return isWorkbook ? new Workbook(path, options).grid(options.sheet, most) : new CsvFile(path, options, most);
}
