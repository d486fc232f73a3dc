import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { query, startPostgres } from '../test/support/postgres.ts';
import { newEnvironment, type Server, serve } from './countersign.ts';
import { end, peakMib, scratch } from './processes.ts';
import { table, timed } from './report.ts';
import type { Options } from './throughput.ts';

const RUNS = Number(process.env.BENCH_RUNS ?? 250);
const ROWS = Number(process.env.BENCH_ROWS ?? 100_000);
const NOTE = 'An ordinary remark about this order, of about the usual length, as one has';

/** Each makes its connection, and returns a step that gives `ROWS` rows, which is 9 MB by default. */
const SOURCES: Record<string, (server: Server) => Promise<object>> = {
  async http(server) {
    const body = Buffer.from(JSON.stringify(Array.from({ length: ROWS }, (_, id) => ({ id, note: NOTE }))));
    const service = createServer((_, response) => response.setHeader('content-type', 'application/json').end(body));
    await once(service.listen(0, '127.0.0.1'), 'listening');
    const baseUrl = `http://127.0.0.1:${(service.address() as AddressInfo).port}`;
    return connect(server, 'http', { baseUrl }, 'request', { method: 'GET', url: '/' });
  },
  async sqlite(server) {
    const path = join(scratch(), 'rows.db');
    const ids = `with recursive n(id) as (select 1 union all select id + 1 from n limit ${ROWS})`;
    new Sqlite(path).exec(`create table t as ${ids} select id, '${NOTE}' as note from n`).close();
    return connect(server, 'sqlite', { path }, 'select', { sql: 'select * from t' });
  },
  async postgres(server) {
    const postgres = await startPostgres();
    process.on('exit', postgres.stop);
    const url = await postgres.createDatabase();
    await query(url, `create table t as select id, '${NOTE}' as note from generate_series(1, ${ROWS}) as id`);
    return connect(server, 'postgres', { url }, 'select', { sql: 'select * from t' });
  },
  async csv(server) {
    const folder = scratch();
    const lines = Array.from({ length: ROWS }, (_, id) => `${id};${NOTE}\n`);
    writeFileSync(join(folder, 'rows.csv'), `id;note\n${lines.join('')}`);
    const step = await connect(server, 'files', { folder }, 'readRows', { file: 'rows.csv' });
    await server.call('pick_file', { connection: 'source', file: 'rows.csv' });
    return step;
  },
  code: async () => ({ code: `return Array.from({ length: ${ROWS} }, (_, id) => ({ id, note: '${NOTE}' }))` }),
};

async function connect(server: Server, app: string, settings: object, action: string, params: object): Promise<object> {
  await server.call('create_connection', { app, name: 'source', settings });
  return { app, action, connection: 'source', params };
}

/** On a heap of 512 MB, starts many runs at once whose one step gives a large result. All of them must complete. */
export async function largeResults({ only }: Options): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const [name, prepare] of Object.entries(SOURCES).filter(([key]) => only?.split(',').includes(key) ?? true)) {
    const server = await serve({ ...newEnvironment(), NODE_OPTIONS: '--max-old-space-size=512' });
    const steps = [{ id: 'get', ...(await prepare(server)) }];
    const hook = server.url + (await server.publish({ name: 'large', trigger: 'webhook', steps }));
    let slowestMs = 0;
    const ms = await timed(async () => {
      await Promise.all(
        Array.from({ length: RUNS }, () => fetch(hook, { method: 'POST' }).then((reply) => reply.text())),
      );
      while ((await hasRuns(server, 'queued')) || (await hasRuns(server, 'processing'))) {
        await delay(200);
        slowestMs = Math.max(slowestMs, await timed(() => fetch(`${server.url}/healthz`)));
      }
    });
    if (await hasRuns(server, 'failed')) throw new Error(`A run with ${name} failed.`);
    rows.push([name, RUNS, ms / 1000, slowestMs, peakMib(server.child.pid)]);
    await end(server.child);
  }
  table(['Source', 'Runs', 'Ended in s', 'Slowest /healthz ms', 'Peak MiB'], rows);
}

async function hasRuns(server: Server, state: string): Promise<boolean> {
  return (await server.call<{ items: unknown[] }>('list', { type: 'run', state })).items.length > 0;
}
