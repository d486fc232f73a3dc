import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { newEnvironment, serve } from './countersign.ts';
import { cpuMs, end, scratch } from './processes.ts';
import { table } from './report.ts';

const POLLS = Number(process.env.BENCH_POLLS ?? 1_000);
const ROWS = 10_000;
const ROUND_SECONDS = Number(process.env.BENCH_ROUND_SECONDS ?? 60);

const TABLES = [
  { key: 'integer primary key autoincrement', params: {} },
  { key: 'integer primary key', params: { lastRowChanged: 'run' } },
];

function megabytesWritten(pid: number | undefined): number {
  return Number(/^write_bytes: (\d+)/m.exec(readFileSync(`/proc/${pid}/io`, 'utf8'))?.[1]) / 1e6;
}

function usageOf(pid: number | undefined): { seconds: number; megabytes: number } {
  return { seconds: cpuMs(pid) / 1000, megabytes: megabytesWritten(pid) };
}

/** Measures what one round of `newRow` polls costs while their SQLite table does not change. */
export async function polls(): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const { key, params } of TABLES) {
    const path = join(scratch(), 'shop.db');
    new Database(path)
      .exec(`create table orders (id ${key}, note text);
        with recursive n (i) as (select 1 union all select i + 1 from n where i < ${ROWS})
        insert into orders (note) select 'Order ' || i from n`)
      .close();
    const server = await serve(newEnvironment());
    await server.call('create_connection', { app: 'sqlite', name: 'shop', settings: { path } });
    const trigger = { app: 'sqlite', trigger: 'newRow', connection: 'shop', every: `${ROUND_SECONDS}s` };
    for (let count = 0; count < POLLS; count++) {
      await server.publish({
        name: `Poll ${count}`,
        trigger: { ...trigger, params: { table: 'orders', ...params } },
        steps: [{ id: 'order', set: '{{ trigger.output }}' }],
      });
    }
    for (const round of ['First', 'Second']) {
      const before = usageOf(server.child.pid);
      await delay(ROUND_SECONDS * 1000);
      const after = usageOf(server.child.pid);
      rows.push([key, round, after.seconds - before.seconds, after.megabytes - before.megabytes]);
    }
    await end(server.child);
  }
  table([`${POLLS} idle polls on ${ROWS} rows, whose key is`, 'Round', 'CPU s', 'MB written'], rows);
}
