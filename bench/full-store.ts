import { startCounter } from './counter.ts';
import { countersign, newEnvironment } from './countersign.ts';
import { measure, median } from './load.ts';
import { residentMib } from './processes.ts';
import { table } from './report.ts';
import { seed } from './seed.ts';
import type { Options } from './throughput.ts';

/** W5: W1 and W2 with 100,000 runs paused and a million finished, in passes that alternate with a new store. */
export async function fullStore({ seconds, passes }: Options): Promise<void> {
  const counter = await startCounter();
  const environment = newEnvironment();
  const full = countersign(environment);
  await seed(full, environment, counter);
  const figures: Record<'empty' | 'full', number[][]> = { empty: [], full: [] };
  for (let count = 0; count < passes; count++) {
    for (const [name, contender] of [
      ['empty', countersign()],
      ['full', full],
    ] as const) {
      const running = await contender.start(counter);
      const rates: number[] = [];
      for (const cycle of [running.cycles.W1, running.cycles.W2]) {
        await measure(cycle, 32, 3);
        rates.push((await measure(cycle, 32, seconds)).perSecond);
      }
      figures[name].push([...rates, residentMib(running.pids())]);
      await running.stop();
    }
  }
  const medians = (rows: number[][]): number[] =>
    [0, 1, 2].map((column) => median(rows.map((row) => row[column] ?? 0)));
  const [empty, filled] = [medians(figures.empty), medians(figures.full)];
  table(
    ['Store', 'W1 /s', 'W2 /s', 'MiB under load'],
    [
      ['Empty', ...empty],
      ['Full', ...filled],
      [
        'Full as a share of empty',
        ...filled.map((value, column) => `${Math.round((100 * value) / (empty[column] ?? 1))}%`),
      ],
    ],
  );
}
