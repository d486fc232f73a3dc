import { setTimeout as delay } from 'node:timers/promises';
import { startPostgres } from '../test/support/postgres.ts';
import { startCounter } from './counter.ts';
import { countersign, newEnvironment } from './countersign.ts';
import { median, runOnce } from './load.ts';
import { residentMib } from './processes.ts';
import { table } from './report.ts';
import { WORKLOADS } from './workloads.ts';

const MINUTES = 10;
const CLIENTS_EACH = 2;
const PAUSE_MS = 10;

/** Returns one row for each minute, with the number of runs so far and the server's memory. */
async function soakOne(environment: Record<string, string>): Promise<number[][]> {
  const running = await countersign(environment).start(await startCounter());
  const end = Date.now() + MINUTES * 60_000;
  let runs = 0;
  const clients = WORKLOADS.flatMap((name) =>
    Array.from({ length: CLIENTS_EACH }, async () => {
      for (; Date.now() < end; runs++) await runOnce(running.cycles[name]).then(() => delay(PAUSE_MS));
    }),
  );
  const rows: number[][] = [];
  for (let minute = 1; minute <= MINUTES; minute++) {
    const samples: number[] = [];
    for (let count = 0; count < 12; count++) samples.push(await delay(5_000).then(() => residentMib(running.pids())));
    rows.push([runs, median(samples)]);
  }
  await Promise.all(clients);
  await running.stop();
  return rows;
}

/** Ten minutes of W1, W2 and W3 at once, on each kind of store. */
export async function soak(): Promise<void> {
  const postgres = await startPostgres();
  try {
    const onPostgres = {
      ...newEnvironment(),
      COUNTERSIGN_DATABASE_URL: await postgres.createDatabase(),
      COUNTERSIGN_SECRET_KEY: 'ab'.repeat(32),
    };
    const [left, right] = await Promise.all([soakOne(newEnvironment()), soakOne(onPostgres)]);
    table(
      ['Minute', 'SQLite: runs so far', 'MiB', 'Postgres: runs so far', 'MiB'],
      left.map((row, index) => [index + 1, ...row, ...(right[index] ?? [])]),
    );
  } finally {
    await postgres.stop();
  }
}
