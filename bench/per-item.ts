import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import ExcelJS from 'exceljs';
import { environmentsOfBothStores, type Server, serve } from './countersign.ts';
import { cpuMs, end, scratch } from './processes.ts';
import { table } from './report.ts';
import type { Options } from './throughput.ts';

const ITEMS = 500;
const SIZES = [10_000, 100_000];

interface Loop {
  /** The word for `--only`. */
  key: string;
  name: string;
  file?: 'rows.csv' | 'rows.xlsx';
  step: object;
}

const onFile = (file: Loop['file'], action: string, params: object): Pick<Loop, 'file' | 'step'> => ({
  file,
  step: { app: 'files', action, connection: 'files', params: { file, ...params } },
});
const NEW_ROW = { fields: { id: '{{ item }}', name: 'Ann', amount: 1.5 } };
const PAGE = { offset: '{{ item | times: 10 }}', limit: 10 };

const LOOPS: Loop[] = [
  {
    key: 'code',
    name: '`code` reads one row of the trigger',
    step: { code: { source: 'return trigger.input.rows[input].id', input: '{{ item }}' } },
  },
  { key: 'csv', name: 'Append to a CSV file', ...onFile('rows.csv', 'appendRow', NEW_ROW) },
  { key: 'csv', name: 'Page of a CSV file', ...onFile('rows.csv', 'readRows', PAGE) },
  { key: 'xlsx', name: 'Append to a workbook', ...onFile('rows.xlsx', 'appendRow', NEW_ROW) },
  { key: 'xlsx', name: 'Page of a workbook', ...onFile('rows.xlsx', 'readRows', PAGE) },
];

/** Checks that the CPU time for one item of a loop does not grow with the data that the loop works on. */
export async function perItem({ only }: Options): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const [store, newEnvironment] of await environmentsOfBothStores()) {
    for (const loop of LOOPS.filter(({ key }) => only?.split(',').includes(key) ?? true)) {
      for (const size of SIZES) {
        const server = await serve(await newEnvironment());
        rows.push([loop.name, size, store, ...(await measureLoop(server, loop, size))]);
        await end(server.child);
      }
    }
  }
  table(['Loop', 'Rows', 'Store', 'First item, CPU ms', 'Each further item, CPU ms'], rows);
}

async function measureLoop(server: Server, { file, step }: Loop, size: number): Promise<number[]> {
  const rows = Array.from({ length: size }, (_, id) => ({ id, name: `Customer ${id}`, amount: id / 4 }));
  if (file) await connectFile(server, file, rows);
  const steps = [{ id: 'each', for_each: { items: '{{ trigger.input.items }}', steps: [{ id: 'a', ...step }] } }];
  await server.publish({ name: 'loop', steps });
  const cpuOfRun = async (length: number): Promise<number> => {
    const input = { items: Array.from({ length }, (_, index) => index), rows: file ? [] : rows };
    const before = cpuMs(server.child.pid);
    const { state } = await server.call('run_workflow', { id: 'loop', input, confirm: true, wait_seconds: 50 });
    if (state !== 'completed') throw new Error(`The loop is ${state}.`);
    return cpuMs(server.child.pid) - before;
  };
  const first = await cpuOfRun(1);
  await cpuOfRun(ITEMS);
  // Receiving and storing the trigger costs the same for any number of items.
  const fixed = await cpuOfRun(1);
  return [first, ((await cpuOfRun(ITEMS + 1)) - fixed) / ITEMS];
}

async function connectFile(server: Server, file: string, rows: object[]): Promise<void> {
  const folder = scratch();
  const lines = [['id', 'name', 'amount'], ...rows.map(Object.values)];
  if (file.endsWith('.csv')) writeFileSync(join(folder, file), `${lines.join('\n')}\n`);
  else {
    const book = new ExcelJS.Workbook();
    book.addWorksheet('Rows').addRows(lines);
    await book.xlsx.writeFile(join(folder, file));
  }
  await server.call('create_connection', { app: 'files', name: 'files', settings: { folder } });
  await server.call('pick_file', { connection: 'files', file });
}
