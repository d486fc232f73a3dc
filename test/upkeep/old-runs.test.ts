import { expect, test } from 'vitest';
import { packageFile } from '../../src/settings/package.ts';
import { runCli } from '../support/cli.ts';
import { fakeClock } from '../support/clock.ts';
import { startLedger } from '../support/ledger.ts';
import { freshEnvironment, serverInProcess } from '../support/server.ts';

// Made by version 0.2.0, with four runs: one paused at the third of a loop's four items, one failed on a rejection inside a
// group with a timeout, one asking about a write that was in flight at a kill, and one waiting to retry a write.
const BACKUP = packageFile('test', 'fixtures', 'format-1-paused-runs.backup.gz');

test('runs that format 1 left part-way go on, and repeat no finished write', async () => {
  const environment = await freshEnvironment({ COUNTERSIGN_SECRET_KEY: '0'.repeat(64) });
  expect(await runCli(environment, ['restore', BACKUP])).toMatchObject({ code: 0, stderr: '' });
  const server = await serverInProcess({ environment, clock: fakeClock('2027-02-01T00:00:00Z') });
  const ledger = await startLedger(async (path) => ({ path }));
  await server.call('update_connection', { connection: 'ledger', settings: { baseUrl: ledger.url } });
  await server.call('release_held', { all: true, confirm: true });
  const { items } = await server.call('list', { type: 'run' });
  const { Loop, Rejected, Lost, Flaky } = Object.fromEntries(items.map(({ title, id }) => [title, id]));
  const fetchRun = (id) => server.call('fetch', { id });
  const accept = async (id, rest = {}) => {
    const [ask] = (await fetchRun(id)).pending_approvals;
    return (await server.answer(id, ask.action_request_id, 'accept', rest)).session;
  };

  await accept(Loop);
  expect((await accept(Loop)).output).toEqual({ paths: ['/item/1', '/item/2', '/item/3', '/item/4'], size: 40_000 });
  expect((await server.call('fetch', { id: `${Loop}#steps` })).total).toBe(9);
  await server.call('retry_run', { id: Rejected, confirm: true });
  expect((await accept(Rejected)).state).toBe('completed');
  expect((await accept(Lost, { response: { values: { resolution: 'assume_done' } } })).state).toBe('completed');
  await expect.poll(async () => (await fetchRun(Flaky)).steps).toMatchObject([{ status: 'completed', attempt: 2 }]);
  expect(Object.fromEntries(ledger.counts)).toEqual({ '/item/4': 1, '/after': 1, '/flaky': 1 });
});
