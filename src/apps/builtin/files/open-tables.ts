/**
 * The files that this process has read lately, kept parsed.
 *
 * What a cell means depends on the whole file, so the first job on a file has to parse all of it. Keeping the result
 * makes each further page or append cost only its own rows. A file is parsed again when something else has changed it,
 * or after a minute without use. Together the files take about as much memory as the largest allowed one would.
 */
import { readFileSync } from 'node:fs';
import { LRUCache } from 'lru-cache';
import { stringifyJson } from '../../../core/json.ts';
import type { NewCell, RowDraft } from './append.ts';
import { CsvFile } from './csv.ts';
import { type Grid, isBeforeLanguage4, isBeforeLanguage5, MAX_FILE_BYTES, type ReadOptions } from './grid.ts';
import { DataTable } from './table.ts';
import { TrackedFile } from './tracked-file.ts';
import { Workbook, type WorksheetGrid } from './xlsx.ts';
import { SheetAppender } from './xlsx-append.ts';

export interface FileRequest {
  path: string;
  isWorkbook: boolean;
  options: ReadOptions;
}

export interface OpenTable {
  /** Replaced by each append. */
  table: DataTable;
  draftRow(cells: NewCell[]): RowDraft;
  /** Writes the rows that have been added to the disk. */
  save(): void;
}

interface OpenFile {
  file: CsvFile | Workbook;
  onDisk: TrackedFile;
  /** A workbook has one for each sheet and way of reading it. */
  tables: LRUCache<string, OpenTable>;
}

/** A sheet's XML is about this many times as long as the same rows are in a CSV file. */
const XML_OVERHEAD = 5;

const openFiles = new LRUCache<string, OpenFile>({
  max: 16,
  maxSize: MAX_FILE_BYTES,
  sizeCalculation({ file, onDisk }) {
    const bytes = file instanceof Workbook ? file.parts.unpackedBytes / XML_OVERHEAD : onDisk.size;
    return Math.min(Math.ceil(bytes) + 1, MAX_FILE_BYTES);
  },
  ttl: 60_000,
  ttlAutopurge: true,
  updateAgeOnGet: true,
});

export function openWorkbook(request: FileRequest): Workbook {
  return openFile(request).file as Workbook;
}

export function openTable(request: FileRequest): OpenTable {
  const { file, onDisk, tables } = openFile(request);
  const { options } = request;
  const part = file instanceof Workbook ? file.sheet(options).part : '';
  const key = `${part} ${keyOf(options)}`;
  let open = tables.get(key);
  if (open) return open;
  if (file instanceof CsvFile) open = csvTable(file, onDisk, options);
  else {
    // Once a row is added, any other reading of the same sheet is out of date.
    const save = (): void => {
      for (const other of [...tables.keys()]) if (other !== key && other.startsWith(`${part} `)) tables.delete(other);
      onDisk.replace(file.parts.pack());
    };
    open = sheetTable(file, file.grid(options), options, save);
  }
  tables.set(key, open);
  return open;
}

/** Drops what is in memory, which may no longer match the disk. */
export function closeFile(request: FileRequest): void {
  openFiles.delete(fileKeyOf(request));
}

/** The first `most` rows. */
export function sampleGrid(request: FileRequest, most: number): Grid {
  const { path, isWorkbook, options } = request;
  return isWorkbook ? openWorkbook(request).grid(options, most) : new CsvFile(readFileSync(path), options, most);
}

function openFile(request: FileRequest): OpenFile {
  const { path, isWorkbook, options } = request;
  const key = fileKeyOf(request);
  const kept = openFiles.get(key);
  if (kept?.onDisk.isUnchanged()) return kept;
  openFiles.delete(key);
  const { file: onDisk, bytes } = TrackedFile.read(path);
  const file = isWorkbook ? new Workbook(bytes) : new CsvFile(bytes, options);
  const open: OpenFile = { file, onDisk, tables: new LRUCache({ max: 16 }) };
  openFiles.set(key, open);
  return open;
}

function csvTable(file: CsvFile, onDisk: TrackedFile, options: ReadOptions): OpenTable {
  return {
    table: new DataTable(file, options),
    draftRow(cells) {
      return file.draftRow(this.table, cells);
    },
    save: () => onDisk.append(file.takeUnsaved()),
  };
}

function sheetTable(workbook: Workbook, grid: WorksheetGrid, options: ReadOptions, save: () => void): OpenTable {
  let appender: SheetAppender | undefined;
  return {
    table: new DataTable(grid, options),
    draftRow(cells) {
      appender ??= new SheetAppender(workbook, grid, this.table);
      return appender.draftRow(cells);
    },
    save,
  };
}

/** The options decide how a CSV file is split, whereas one unpacked workbook serves all of its sheets. */
function fileKeyOf({ path, isWorkbook, options }: FileRequest): string {
  return isWorkbook ? path : `${path} ${keyOf(options)}`;
}

function keyOf(options: ReadOptions): string {
  const { headerRow, decimalMark, dateOrder, separator, encoding, language } = options;
  const rules = [language === 1, isBeforeLanguage4(options), isBeforeLanguage5(options)];
  return stringifyJson([headerRow, decimalMark, dateOrder, separator, encoding, rules]);
}
