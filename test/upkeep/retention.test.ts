import { randomBytes } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { reclaimDiskSpace } from '../../src/upkeep/free-space.ts';
import { deleteRuns } from '../../src/upkeep/removals.ts';
import { agentSource, calling, sessionsOf } from '../agents/setup.ts';
import { scriptedModel } from '../support/model.ts';
import { postJson } from '../support/post.ts';
import { freshEnvironment, scratch } from '../support/server.ts';
import { feedApp, keeping, republish, timedServer } from '../triggers/support.ts';
import { accept, DAY, gated, PASS, rowsOf } from './support.ts';

const serverWith = async (settings, options = {}) =>
  timedServer({ environment: await freshEnvironment(settings), ...options });
const idsOf = async (server, table) => (await rowsOf(server, table)).map(({ id }) => id).sort();

test('storage/growth: the data shrinks to what is kept, without a restart', { timeout: 300_000 }, async () => {
  const server = await serverWith({ COUNTERSIGN_RETENTION_RUNS: '100' });
  server.probe.app.actions.read.run = async (_, { value }) => ({
    value: value ?? randomBytes(75_000).toString('base64'),
  });
  const { triggers } = await server.publish(
    'name: Noisy\ntrigger: {webhook: {respond: when_finished}}\nsteps:\n  - {id: noise, app: probe, action: read}',
  );
  const waiting = await server.run((await server.publish(gated())).id);
  const home = server.environment.COUNTERSIGN_HOME;
  const megabytes = () => readdirSync(home).reduce((sum, name) => sum + statSync(join(home, name)).size, 0) / 1e6;
  const isSqlite = !server.environment.COUNTERSIGN_DATABASE_URL;
  let isListing = true;
  const listing = (async () => {
    while (isListing) await server.call('list', { type: 'run' });
  })();

  for (let count = 0; count < (isSqlite ? 2_000 : 300); count += 50)
    await Promise.all(Array.from({ length: 50 }, () => postJson(triggers[0].url, {}, '{}')));
  if (isSqlite) expect(megabytes()).toBeGreaterThan(200);
  await server.move(PASS);
  isListing = false;
  await listing;

  expect(await rowsOf(server, 'runs')).toHaveLength(101);
  expect(new Set((await rowsOf(server, 'journal')).map(({ run_id }) => run_id)).size).toBe(101);
  if (isSqlite) expect(megabytes()).toBeLessThan(15);
  expect((await accept(server, waiting)).session.state).toBe('completed');
  expect(server.probe.writes).toEqual(['earlier']);
});

test('approval/expiry-retention: a waiting run outlives retention, and an expired ask stays expired', async () => {
  const first = await serverWith({ COUNTERSIGN_RETENTION_DAYS: '7' });
  const start = async (days) => first.run((await first.publish(gated(`{title: Go, expires_in: ${days}d}`))).id);
  const [a, b, done] = [await start(30), await start(1), await start(30)];
  await accept(first, done);
  const server = await first.restart(10 * DAY);
  await server.settle();
  await server.move(PASS);

  await expect(server.call('fetch', { id: done.id })).rejects.toMatchObject({ code: 'not_found' });
  expect((await rowsOf(server, 'asks')).map(({ run_id, state }) => [run_id, state]).sort()).toEqual([
    [a.id, 'pending'],
    [b.id, 'expired'],
  ]);
  await expect(accept(server, b)).rejects.toMatchObject({ status: expect.toSatisfy((status) => status < 500) });
  expect(server.probe.writes).toEqual(['earlier']);
  expect((await accept(server, a)).session.state).toBe('completed');
  expect(server.probe.writes).toEqual(['earlier', 'earlier']);
});

test('the count spares keys for seven days, runs that ended late, and other workflows', async () => {
  const server = await serverWith({ COUNTERSIGN_RETENTION_RUNS: '1' });
  const other = await server.run((await server.publish(keeping('manual'))).id);
  const { id } = await server.publish(gated());
  const late = await server.run(id);
  const keyed = await server.run(id, {}, { idempotency_key: 'k' });
  const [dropped, newest] = [await server.run(id), await server.run(id)];
  for (const run of [keyed, dropped, newest]) await accept(server, run);
  await server.move(1_000);
  await accept(server, late);
  await server.move(7 * DAY - PASS);
  expect(await idsOf(server, 'runs')).toEqual([other.id, late.id, keyed.id, newest.id]);
  expect((await server.run(id, {}, { idempotency_key: 'k' })).id).toBe(keyed.id);
  await server.move(2 * PASS);
  expect(await idsOf(server, 'runs')).toEqual([other.id, late.id, newest.id]);
});

test('a poll that repeats its last event starts no second run once that run is old', async () => {
  const { feed, app } = feedApp();
  const server = await timedServer({ apps: [app] });
  await server.publish(keeping('{app: feed, trigger: newItem}', 'trigger.output.id'));
  feed.items.push({ id: 'one', second: 5 });
  for (const step of [DAY, 100 * DAY, DAY]) await server.move(step);
  expect(server.probe.writes).toEqual(['one']);
});

test('free space is left to a later pass while the store is being written', () => {
  const path = join(scratch(), 'store.db');
  const writer = new Sqlite(path);
  onTestFinished(() => void writer.close());
  writer.exec(`pragma auto_vacuum = incremental; pragma journal_mode = wal;
    create table big as select zeroblob(100000) as bytes; delete from big; begin immediate`);
  const freePages = () => [...reclaimDiskSpace(path)] && writer.pragma('freelist_count', { simple: true });
  expect(freePages()).toBeGreaterThan(0);
  writer.exec('commit');
  expect(freePages()).toBe(0);
});

test('a run that is retried as it is being removed stays whole', async () => {
  const server = await timedServer();
  const { store } = server.services;
  const run = await server.run((await server.publish(gated())).id);
  await store.commit(deleteRuns(server.services, [{ id: run.id, session_id: null }]));
  expect((await accept(server, run)).session.state).toBe('completed');
  expect(server.probe.writes).toEqual(['earlier']);
});

test('old sessions go with their messages, a paused one stays, and the audit log goes only by its setting', async () => {
  const model = await scriptedModel(calling(['probe_write', { value: 1 }]));
  const server = await timedServer();
  await model.connect(server);
  await server.call('create', { type: 'agent', source: agentSource() });
  const { start, read, decide } = sessionsOf(server);
  const [paused, old] = [await start(), await start('hello')];
  const audit = await idsOf(server, 'audit');
  await server.move(100 * DAY);
  expect(await read(old)).toMatchObject({ state: 'completed', messages: old.messages });
  await server.move(300 * DAY);
  expect(await idsOf(server, 'sessions')).toEqual([paused.id]);
  expect(new Set((await rowsOf(server, 'session_entries')).map((entry) => entry.session_id)).size).toBe(1);
  expect(await idsOf(server, 'audit')).toEqual(audit);
  expect((await decide(paused, paused.pending_approvals[0])).state).toBe('completed');

  server.environment.COUNTERSIGN_RETENTION_AUDIT_DAYS = '30';
  const restarted = await server.restart(PASS);
  await restarted.settle();
  expect((await rowsOf(restarted, 'audit')).map(({ event }) => event)).toEqual(['ask.accepted']);
});

test("a deleted workflow's versions go after its last run, and its key is not given out again", async () => {
  const server = await timedServer();
  const { id } = await server.publish(keeping('manual'));
  await republish(server, id, keeping('manual', 'trigger.input'));
  await server.run(id);
  await server.call('delete_workflow', { id, confirm: true });
  await server.move(DAY);
  expect(await rowsOf(server, 'versions')).toHaveLength(2);
  await server.move(90 * DAY);
  expect(await rowsOf(server, 'versions')).toMatchObject([{ version: 1, source: '' }]);
  expect((await server.publish(keeping('manual'))).id).not.toBe(id);
});
