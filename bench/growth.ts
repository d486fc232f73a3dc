import { newEnvironment, serve } from './countersign.ts';
import { median } from './load.ts';
import { end, peakMib } from './processes.ts';
import { table, timed } from './report.ts';

const REPEATS = 5;

const chain = (length: number): object => ({
  name: `chain ${length}`,
  steps: Array.from({ length }, (_, index) => ({
    id: `s${index}`,
    set: { n: index ? `{{ steps.s${index - 1}.output.n | plus: 1 }}` : 0 },
  })),
});
const LOOP = {
  name: 'loop',
  steps: [
    {
      id: 'each',
      for_each: { items: '{{ trigger.input.items }}', steps: [{ id: 'a', set: '{{ item.n | plus: 1 }}' }] },
    },
  ],
};

type Job = (server: Awaited<ReturnType<typeof serve>>, size: number) => Promise<() => Promise<unknown>>;

const JOBS: [name: string, sizes: number[], job: Job][] = [
  [
    'Loop, items',
    [1_000, 10_000, 100_000],
    async (server, size) => {
      await server.publish(LOOP);
      const input = { items: Array.from({ length: size }, (_, n) => ({ n })) };
      return () => server.call('run_workflow', { id: 'loop', input, confirm: true });
    },
  ],
  [
    'Check, steps',
    [50, 500],
    async (server, size) => () =>
      server.call('create', { type: 'workflow', source: JSON.stringify(chain(size), null, 1), dry_run: true }),
  ],
  [
    'Run, steps',
    [50, 500],
    async (server, size) => {
      await server.publish(chain(size));
      return () => server.call('run_workflow', { id: `chain ${size}`, confirm: true });
    },
  ],
];

/** Checks that time and memory grow linearly with the size of a job. Each size gets a new server. */
export async function growth(): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const [name, sizes, job] of JOBS) {
    for (const size of sizes) {
      const server = await serve(newEnvironment());
      const work = await job(server, size);
      const before = peakMib(server.child.pid);
      await work();
      const added = peakMib(server.child.pid) - before;
      const times: number[] = [];
      for (let count = 0; count < REPEATS; count++) times.push(await timed(work));
      rows.push([name, size, median(times), added]);
      await end(server.child);
    }
  }
  table(['Job', 'Size', 'ms', 'Added peak MiB'], rows);
}
