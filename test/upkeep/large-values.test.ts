import { expect, test, vi } from 'vitest';
import { Outage } from '../../src/core/fault.ts';
import { rowsOfCount } from '../support/rows.ts';
import { freshEnvironment } from '../support/server.ts';
import { source, write } from '../support/workflows.ts';
import { timedServer } from '../triggers/support.ts';
import { accept, backupOf, DAY, restored, rowsOf } from './support.ts';

const STEPS = [
  { id: 'each', for_each: { items: Array.from({ length: 100 }, (_, index) => index), steps: [{ id: 'one', set: 1 }] } },
  { id: 'gate', checkpoint: 'Go on?' },
  write('send', '{{ trigger.input.rows }}'),
];

async function ownersOfData(server) {
  const tables = await Promise.all(['journal', 'snapshots', 'large_values'].map((table) => rowsOf(server, table)));
  return tables.map((rows) => [...new Set(rows.map(({ run_id }) => run_id))]);
}

test("retention removes all of an old run's data and none of a paused one's, which a restore then carries whole", async () => {
  const first = await timedServer({ environment: await freshEnvironment({ COUNTERSIGN_RETENTION_DAYS: '1' }) });
  const { id } = await first.publish(source(STEPS));
  const rows = rowsOfCount(20_000);
  for (const count of [300, 20_000]) await accept(first, await first.run(id, { rows: rowsOfCount(count) }));
  const paused = await first.run(id, { rows });
  expect((await ownersOfData(first)).map(({ length }) => length)).toEqual([3, 3, 3]);
  await first.move(2 * DAY);
  await expect.poll(() => ownersOfData(first)).toEqual([[paused.id], [paused.id], [paused.id]]);

  const server = await timedServer({ environment: await restored(await backupOf(first)) });
  await server.call('release_held', { all: true, confirm: true });
  await accept(server, paused);
  expect(server.probe.writes).toEqual([rows]);
});

test('the data of a run that could not be stored is swept away', async () => {
  const server = await timedServer();
  const { id } = await server.publish(source(STEPS));
  const { database } = server.services.store;
  const apply = database.apply.bind(database);
  const refusing = vi.spyOn(database, 'apply').mockImplementation(async (writes) => {
    if (writes.flat().some(({ sql }) => sql.includes('insert into "runs"'))) throw new Outage('The disk is full.');
    return apply(writes);
  });
  await expect(server.run(id, { rows: rowsOfCount(20_000) })).rejects.toThrow('The disk is full.');
  refusing.mockRestore();
  expect(await rowsOf(server, 'large_values')).not.toEqual([]);
  await server.move(DAY);
  await expect.poll(() => ownersOfData(server)).toEqual([[], [], []]);
});
