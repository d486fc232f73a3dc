import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { openStore } from './copy-rows.ts';
import { startCounter } from './counter.ts';
import { countersign, newEnvironment } from './countersign.ts';
import { CONNECTIONS, measure, median } from './load.ts';
import { residentMib } from './processes.ts';
import { table } from './report.ts';
import { seed } from './seed.ts';
import type { Options } from './throughput.ts';
import type { Contender } from './workloads.ts';

const YEAR_MS = 365 * 86_400_000;
const COPIES = "id like 'run_00%'";

/** W5: W1 and W2 with 100,000 runs paused and a million finished, in passes that alternate with a new store. */
export async function fullStore({ seconds, warmUp, passes }: Options): Promise<void> {
  const counter = await startCounter();
  const environment = newEnvironment();
  const full = countersign(environment);
  await seed(full, environment, counter);
  const pass = async (contender: Contender): Promise<number[]> => {
    const running = await contender.start(counter);
    const rates: number[] = [];
    for (const cycle of [running.cycles.W1, running.cycles.W2]) {
      await measure(cycle, CONNECTIONS, warmUp);
      rates.push((await measure(cycle, CONNECTIONS, seconds)).perSecond);
    }
    const memory = residentMib(running.pids());
    await running.stop();
    return [...rates, memory];
  };
  const compare = async (name: string, onFull: () => Promise<number[]>): Promise<void> => {
    const [empty, filled]: [number[][], number[][]] = [[], []];
    for (let count = 0; count < passes; count++) {
      empty.push(await pass(countersign()));
      filled.push(await onFull());
    }
    print(name, medians(empty), medians(filled));
  };
  await compare('Full', () => pass(full));
  await expireCopies(environment);
  await compare('Full, while retention removes runs', () => duringRetention(environment, () => pass(full)));
}

/** Makes the copies a year old, and turns retention on again. */
async function expireCopies(environment: Record<string, string>): Promise<void> {
  rmSync(join(environment.COUNTERSIGN_HOME ?? '', 'config.json'));
  const db = await openStore(environment);
  await db.run(
    `update runs set created_at = created_at - ${YEAR_MS}, finished_at = finished_at - ${YEAR_MS} where ${COPIES}`,
  );
  await db.close();
}

/** Has retention begin when the server starts, and fails unless it had runs to remove until the end. */
async function duringRetention<T>(environment: Record<string, string>, work: () => Promise<T>): Promise<T> {
  const scheduleAndCount = async (): Promise<number> => {
    const db = await openStore(environment);
    await db.run("update timers set time = 0 where kind = 'retention'");
    const count = Number(await db.value(`select count(*) from runs where ${COPIES} and state = 'completed'`));
    await db.close();
    return count;
  };
  const before = await scheduleAndCount();
  const result = await work();
  const left = await scheduleAndCount();
  console.error(`Retention removed ${before - left} runs.`);
  if (left === before || left === 0) throw new Error('Retention was not at work throughout. Try fewer --seconds.');
  return result;
}

function medians(rows: number[][]): number[] {
  return [0, 1, 2].map((column) => median(rows.map((row) => row[column] ?? 0)));
}

function print(name: string, empty: number[], filled: number[]): void {
  const shares = filled.map((value, column) => `${Math.round((100 * value) / (empty[column] ?? 1))}%`);
  table(
    ['Store', 'W1 /s', 'W2 /s', 'MiB under load'],
    [
      ['Empty', ...empty],
      [name, ...filled],
      ['As a share of empty', ...shares],
    ],
  );
}
