import { type FaultBody, isFault } from '../../../core/fault.ts';
import type { JsonObject } from '../../../core/json.ts';
import { inRow } from '../rows.ts';
import { appendRow } from './append.ts';
import { unlessAmbiguous } from './grid.ts';
import { closeFile, type FileRequest, openTable, openWorkbook, sampleGrid } from './open-tables.ts';
import { pageOf, type RowRange } from './page.ts';
import { type DataColumn, DataTable } from './table.ts';

/** The row as it now reads, or the reason why it was not added. */
export type AppendOutcome = { row: JsonObject } | { fault: FaultBody };

/** Enough rows to learn a file's columns from, so that listing them costs little in a long file. */
const SAMPLE = 1_000;

/** The work on a file, which is done in a worker process. */
export const JOBS = {
  sheets(request: FileRequest): string[] {
    return openWorkbook(request).sheets.map(({ name }) => name);
  },

  columns(request: FileRequest): Pick<DataColumn, 'name' | 'kind'>[] {
    // Versions of every language share this lookup, so it must not refuse a file that an earlier one reads.
    const grid =
      unlessAmbiguous(() => sampleGrid(request, SAMPLE)) ??
      sampleGrid({ ...request, options: { ...request.options, language: 4 } }, SAMPLE);
    return new DataTable(grid, request.options).columns.map(({ name, kind }) => ({
      name,
      kind,
    }));
  },

  read(request: FileRequest & RowRange): JsonObject {
    return pageOf(openTable(request).table, request, request.options);
  },

  /** Adds the rows in order, with one write to the disk. A row that is refused does not affect the others. */
  append(request: FileRequest & { rows: JsonObject[] }): AppendOutcome[] {
    const open = openTable(request);
    try {
      const outcomes = request.rows.map((fields): AppendOutcome => {
        try {
          const { row, table } = appendRow(open.table, fields, (cells) => open.draftRow(cells));
          open.table = table;
          return { row };
        } catch (error) {
          if (!isFault(error)) throw error;
          return { fault: error.toJSON() };
        }
      });
      if (outcomes.some((outcome) => 'row' in outcome)) open.save();
      return outcomes;
    } catch (error) {
      closeFile(request);
      throw error;
    }
  },

  /** Adds all the rows or none, with one write to the disk. */
  appendAll(request: FileRequest & { rows: JsonObject[] }): void {
    const open = openTable(request);
    let added = 0;
    try {
      for (const fields of request.rows) {
        open.table = appendRow(open.table, fields, (cells) => open.draftRow(cells)).table;
        added++;
      }
      open.save();
    } catch (error) {
      closeFile(request);
      throw isFault(error) && added < request.rows.length && !open.table.layout.footer ? inRow(error, added) : error;
    }
  },
};

export type FileJobs = typeof JOBS;
