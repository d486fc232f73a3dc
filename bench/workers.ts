import type { ChildProcess } from 'node:child_process';
import { setTimeout as delay } from 'node:timers/promises';
import { query, startPostgres } from '../test/support/postgres.ts';
import { countOf, startCounter } from './counter.ts';
import { CLI, newEnvironment, serve } from './countersign.ts';
import { end, launch } from './processes.ts';
import { table, timed } from './report.ts';
import type { Options } from './throughput.ts';

const RUNS_PER_WORKER = 10;
const SLOW_MS = 400;
const BACKLOG = 4_000;

/** Measures how throughput scales with workers on one Postgres, and how soon a killed worker's runs are taken over. */
export async function workers({ seconds }: Options): Promise<void> {
  const counter = await startCounter();
  const postgres = await startPostgres({ durable: true });
  process.on('exit', postgres.stop);
  const url = await postgres.createDatabase();
  const environment = {
    ...newEnvironment(),
    COUNTERSIGN_DATABASE_URL: url,
    COUNTERSIGN_PUBLIC_URL: 'http://127.0.0.1',
    COUNTERSIGN_MAX_RUNS: String(RUNS_PER_WORKER),
  };
  const count = async (where: string): Promise<number> =>
    Number((await query(url, `select count(*) from runs where ${where}`))[0].count);

  // A server queues the runs and then stops, so that only the measured workers execute them.
  const server = await serve(environment);
  await server.call('create_connection', { app: 'http', name: 'slow', settings: { baseUrl: counter } });
  const step = {
    id: 'wait',
    app: 'http',
    action: 'request',
    connection: 'slow',
    idempotent: true,
    params: { method: 'POST', url: '/slow', body: { ms: SLOW_MS } },
  };
  const hook = server.url + (await server.publish({ name: 'slow', trigger: 'webhook', steps: [step] }));
  for (let sent = 0; sent < BACKLOG; sent += 50)
    await Promise.all(
      Array.from({ length: 50 }, () => fetch(hook, { method: 'POST' }).then((response) => response.text())),
    );
  await end(server.child);

  const running: ChildProcess[] = [];
  const rates: number[] = [];
  for (const size of [1, 4]) {
    while (running.length < size) running.push(launch(process.execPath, [CLI, 'worker'], environment));
    await delay(5_000);
    const before = await countOf(counter);
    await delay(seconds * 1000);
    rates.push(((await countOf(counter)) - before) / seconds);
  }

  // Clear the backlog first, so that we time only the takeover.
  const [victim, ...others] = running;
  await end(...others);
  const [{ id: owner }] = await query(url, 'select id from workers');
  victim?.kill('SIGSTOP');
  await query(
    url,
    "delete from graphile_worker._private_jobs; update runs set state = 'cancelled' where state = 'queued'",
  );
  const successor = launch(process.execPath, [CLI, 'worker'], environment);
  const held = await count(`owner = '${owner}'`);
  victim?.kill('SIGKILL');
  const takeoverMs = await timed(async () => {
    while ((await count(`owner = '${owner}'`)) > 0) await delay(100);
  });
  await end(successor);
  const [one = 0, four = 0] = rates;
  table(
    ['One worker /s', 'Four workers /s', 'Ratio', `Takeover of ${held} runs, s`],
    [[one, four, four / one, takeoverMs / 1000]],
  );
}
