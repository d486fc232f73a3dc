import type { JsonObject } from '../../../core/json.ts';
import { inProcess } from '../../../workers/launch.ts';
import { WorkerPool } from '../../../workers/pool.ts';
import type { Action, App, AppContext, Field, FieldGroup, Option } from '../../app.ts';
import { countOf, exampleRow, LIMIT_FIELD } from '../rows.ts';
import { folderOf, listFiles, pickedPath } from './folder.ts';
import { type ReadOptions, unreadable } from './grid.ts';
import type { FileJobs, FileRequest } from './jobs.ts';
import { withFileLock } from './lock.ts';

// One job at a time for each file, so that it returns to the process that has the file's table in memory.
const pool = new WorkerPool<object, unknown>({
  subject: 'The work on the file',
  slots: { total: 5, reserved: 1, perKey: 1 },
  launch: inProcess('files.worker.js', { heapMb: 2048 }),
});

function run<Job extends keyof FileJobs>(
  job: Job,
  request: Parameters<FileJobs[Job]>[0],
  { budget }: AppContext,
): Promise<ReturnType<FileJobs[Job]>> {
  return pool.run({ job, request }, { key: request.path, timeLimit: budget }) as Promise<ReturnType<FileJobs[Job]>>;
}

function requestOf(context: AppContext, values: JsonObject): FileRequest {
  const path = pickedPath(context, values.file);
  const options = Object.fromEntries(READ_OPTION_FIELDS.map(({ key }) => [key, values[key]])) as ReadOptions;
  return { path, isWorkbook: /\.xls[xm]$/i.test(path), options };
}

function choice(key: string, label: string, ids: string[]): Field {
  return { key, label, type: 'dropdown', options: ids.map(option) };
}

function option(id: string): Option {
  return { id, label: id === '\t' ? 'tab' : id };
}

const FILE: Field = { key: 'file', label: 'File', type: 'embedded', required: true };

const READ_OPTION_FIELDS: Field[] = [
  {
    key: 'sheet',
    label: 'Sheet',
    type: 'dropdown',
    filter: true,
    dependsOn: ['file'],
    async lookup(context, values) {
      const request = requestOf(context, values);
      return request.isWorkbook ? (await run('sheets', request, context)).map(option) : [];
    },
  },
  {
    key: 'headerRow',
    label: 'Row of column names',
    type: 'number',
    precision: 'integer',
    description: '0 for none. Set this and the next four only when an error asks for it.',
  },
  choice('decimalMark', 'Decimal mark', ['.', ',']),
  choice('dateOrder', 'Date order', ['day_first', 'month_first']),
  choice('separator', 'Separator', [',', ';', '\t', '|']),
  choice('encoding', 'Encoding', ['utf-8', 'utf-16le', 'utf-16be', 'windows-1250', 'windows-1251', 'windows-1252']),
];

function columnGroup(fieldOf: (column: ReturnType<FileJobs['columns']>[number]) => Field): FieldGroup {
  return {
    key: 'fields',
    dependsOn: ['file', 'sheet', 'headerRow', 'separator', 'encoding'],
    expand: async (context, values) => (await run('columns', requestOf(context, values), context)).map(fieldOf),
  };
}

const COLUMNS = columnGroup(({ name, kind }) => ({ key: name, label: name, type: kind ?? 'reference' }));
// A file declares no types, and one guessed from its rows must not refuse or alter a value such as 01234.
const NEW_VALUES = columnGroup(({ name, kind }) => ({
  key: name,
  label: name,
  type: 'reference',
  description: kind === undefined || kind === 'text' ? undefined : `Holds ${kind}s.`,
}));

/** Without this, each field would be reported as unknown, and the cause would go unsaid. */
function requiringColumns(group: FieldGroup): FieldGroup {
  return {
    ...group,
    async expand(context, values) {
      const fields = await group.expand(context, values);
      if (fields.length > 0) return fields;
      throw unreadable('The sheet is empty. It needs at least a row of column names.');
    },
  };
}

const readRows: Action = {
  title: 'Read rows',
  description: 'Gives {rows, total} from a CSV or XLSX file, each row keyed by the column names.',
  class: 'read',
  parameters: [
    FILE,
    ...READ_OPTION_FIELDS,
    { key: 'raw', label: 'Leave text as written', type: 'boolean' },
    LIMIT_FIELD,
    { key: 'offset', label: 'Rows to pass over', type: 'number', precision: 'integer', filter: true },
  ],
  outputFields: COLUMNS,
  output: (fields) => ({ rows: [exampleRow(fields)], total: 1, skipped: [], sheet: null }),
  async run(context, values, call) {
    const request = requestOf(context, values);
    request.options.language = call?.language;
    const range = { offset: countOf(values, 'offset'), limit: countOf(values, 'limit') };
    return run('read', { ...request, ...range, raw: values.raw === true }, context);
  },
};

const appendRow: Action = {
  title: 'Append a row',
  description: 'Adds a row under the last one of a CSV or XLSX file, and gives {row}.',
  parameters: [FILE, ...READ_OPTION_FIELDS, requiringColumns(NEW_VALUES)],
  outputFields: COLUMNS,
  output: (fields) => ({ row: exampleRow(fields) }),
  async run(context, values) {
    const request = { ...requestOf(context, values), fields: values.fields as JsonObject };
    return withFileLock(request.path, context.signal, () => run('append', request, context));
  },
};

export const files: App = {
  key: 'files',
  name: 'CSV and Excel files',
  description: 'Reads and appends rows in the CSV and XLSX files that a person has picked from a folder.',
  settings: [{ key: 'folder', label: 'Folder', type: 'path', required: true }],
  destination: ({ folder }) => String(folder),
  check: async (context) => void folderOf(context),
  pickable: listFiles,
  actions: { readRows, appendRow },
  close: async () => pool.close(),
};
