import { setTimeout as delay } from 'node:timers/promises';
import { countOf, startCounter } from './counter.ts';
import { countersign } from './countersign.ts';
import { measure, median, runOnce } from './load.ts';
import { dbos, langGraph, restate } from './peers.ts';
import { residentMib, until } from './processes.ts';
import { table } from './report.ts';
import { type Contender, WORKLOADS, type Workload, wholeRun } from './workloads.ts';

export interface Options {
  peers: boolean;
  n8n: boolean;
  seconds: number;
  passes: number;
  only?: string;
}

const CONNECTIONS = 32;
const WARM_UP_SECONDS = 3;
const IDLE_MS = 5_000;

type Figures = Map<string, number>;

/** One start of a contender, and one measurement of each workload. */
async function pass(
  contender: Contender,
  counter: string,
  workloads: readonly Workload[],
  seconds: number,
): Promise<Figures> {
  const began = performance.now();
  const running = await contender.start(counter);
  await until(() => runOnce(running.cycles.W1));
  const figures: Figures = new Map([['start s', (performance.now() - began) / 1000]]);
  await delay(IDLE_MS);
  figures.set('idle MiB', residentMib(running.pids()));
  for (const name of workloads) {
    const cycle = running.cycles[name];
    await measure(cycle, CONNECTIONS, WARM_UP_SECONDS);
    const counted = await countOf(counter);
    const { perSecond } = await measure(cycle, CONNECTIONS, seconds);
    if (name === 'W3' && (await countOf(counter)) - counted < 5 * perSecond * seconds * 0.99)
      throw new Error(`${contender.name} posted too few steps.`);
    figures.set(`${name} /s`, perSecond);
    figures.set(`${name} ms`, (await measure(cycle, 1, Math.min(seconds, 3))).medianMs);
  }
  await running.stop();
  return figures;
}

/** W1 to W4. The contenders alternate within each pass, and each figure is the median of the passes. */
export async function throughput({ peers, n8n, seconds, passes, only }: Options): Promise<void> {
  const counter = await startCounter();
  const onPostgres = peers ? await dbos() : undefined;
  const contenders = [countersign(), ...(onPostgres ? [await restate(), onPostgres, langGraph()] : [])];
  if (n8n) contenders.push(await (await import('./n8n.ts')).n8n());
  const workloads = WORKLOADS.filter((name) => only?.includes(name) ?? true);
  const results = new Map(contenders.map((contender): [Contender, Figures[]] => [contender, []]));
  const bare: number[] = [];
  try {
    // The first start creates the data, and is not the one that is timed.
    for (const contender of contenders) {
      const running = await contender.start(counter);
      await until(() => runOnce(running.cycles.W1));
      await running.stop();
    }
    for (let count = 1; count <= passes; count++) {
      bare.push((await measure(wholeRun(counter, '/bare'), CONNECTIONS, seconds)).perSecond);
      for (const [contender, figures] of results) {
        figures.push(await pass(contender, counter, workloads, seconds));
        console.error(
          `Pass ${count}, ${contender.name}:`,
          [...(figures.at(-1) ?? [])].map(([name, value]) => `${name} ${value.toPrecision(4)}`).join(', '),
        );
      }
    }
  } finally {
    await onPostgres?.close();
  }
  report(results, median(bare));
}

function report(results: Map<Contender, Figures[]>, bare: number): void {
  const [ours, ...others] = [...results.keys()] as [Contender, ...Contender[]];
  const figure = (contender: Contender, name: string): number =>
    median(results.get(contender)?.map((figures) => figures.get(name) ?? Number.NaN) ?? []);
  const names = [...(results.get(ours)?.[0]?.keys() ?? [])];
  const lead = (name: string): string => {
    const rivals = others
      .filter(({ isLibrary }) => !isLibrary || name !== 'idle MiB')
      .map((contender) => figure(contender, name));
    const times = name.endsWith('/s')
      ? figure(ours, name) / Math.max(...rivals)
      : Math.min(...rivals) / figure(ours, name);
    return `${times.toFixed(1)}×`;
  };
  table(
    ['', ...names],
    [
      ...[ours, ...others].map((contender) => [contender.name, ...names.map((name) => figure(contender, name))]),
      ...(others.length > 0 ? [['Against the best peer', ...names.map(lead)]] : []),
    ],
  );
  if (!names.includes('W1 /s')) return;
  console.log(
    `Bare node:http: ${Math.round(bare)} a second. W1 reaches ${((100 * figure(ours, 'W1 /s')) / bare).toFixed(0)}% of that.`,
  );
}
