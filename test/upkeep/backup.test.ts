import { copyFileSync, existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect, inject, test } from 'vitest';
import { Settings } from '../../src/settings/settings.ts';
import { FORMAT } from '../../src/store/migrate.ts';
import { openMigratedStore } from '../../src/store/open.ts';
import { backUp } from '../../src/upkeep/backup.ts';
import { agentSource, calling, sessionsOf } from '../agents/setup.ts';
import { runCli } from '../support/cli.ts';
import { scriptedModel } from '../support/model.ts';
import { freshEnvironment, scratch } from '../support/server.ts';
import { keeping, MINUTE, timedServer } from '../triggers/support.ts';
import { accept, backupOf, contentsOf, gated, restored, rowsOf } from './support.ts';

// The source is always SQLite, so in the Postgres project this is the move from one to the other.
test('a backup of SQLite restores every row, and its paused run and session go on once released', async () => {
  const model = await scriptedModel(calling(['probe_write', { value: 'from the agent' }]));
  const source = await timedServer({ environment: await freshEnvironment({ COUNTERSIGN_DATABASE_URL: '' }) });
  await model.connect(source);
  await source.call('create', { type: 'agent', source: agentSource() });
  const session = await sessionsOf(source).start();
  const run = await source.run((await source.publish(gated('"Zoë? 😀 \\u2028"'))).id);
  const file = await backupOf(source);
  expect(statSync(file).mode & 0o777).toBe(0o600);

  const server = await timedServer({ environment: await restored(file) });
  const before = await contentsOf(source.services.store);
  const held = (rows) => rows.map((row) => ({ ...row, owner: 'held' }));
  const expected = { ...before, runs: held(before.runs), timers: held(before.timers) };
  expect(await contentsOf(server.services.store)).toEqual(expected);

  await server.call('release_held', { id: session.id, confirm: true });
  expect((await sessionsOf(server).decide(session, session.pending_approvals[0])).state).toBe('completed');
  await server.call('release_held', { all: true, confirm: true });
  expect((await accept(server, run)).session.state).toBe('completed');
  expect(server.probe.writes).toEqual(['from the agent', 'earlier']);
});

if (inject('postgres'))
  test('after a move to Postgres, a server on the SQLite file that is left behind sends nothing', async () => {
    const moved = await freshEnvironment();
    const source = await timedServer({ environment: { ...moved, COUNTERSIGN_DATABASE_URL: '' } });
    await source.publish(keeping('{schedule: {cron: "0 * * * *"}}', 'trigger.time'));
    const run = await source.run((await source.publish(gated())).id);
    await source.stop();
    expect(await runCli(moved, ['restore', await backupOf(source)])).toMatchObject({ code: 0 });

    const stray = await source.restart(150 * MINUTE);
    await stray.call('resolve_session_approvals', {
      session_id: run.id,
      approval_responses: [{ action_request_id: run.pending_approvals[0].action_request_id, action: 'accept' }],
      confirm: true,
      wait_seconds: 1,
    });
    expect((await stray.call('list_held')).held).toMatchObject({ runs: 1, triggers: 1 });
    expect(stray.probe.writes).toEqual([]);
  });

test('after a restore nothing is sent until it is released, across a restart too', async () => {
  const source = await timedServer();
  const asking = await source.run((await source.publish(gated())).id);
  const sleeper = await source.publish(`name: Sleeper
steps:
  - {id: nap, delay: 10m}
  - {id: send, app: probe, action: write, params: {value: woken}}`);
  const sleeping = await source.run(sleeper.id, {}, { wait_seconds: 5 });
  const hook = await source.publish(keeping('webhook', 'trigger.body'));
  const hourly = await source.publish(keeping('{schedule: {cron: "0 * * * *"}}', 'trigger.time'));
  const environment = await restored(await backupOf(source));

  const first = await timedServer({ environment });
  await first.answer(asking.id, asking.pending_approvals[0].action_request_id);
  const server = await first.restart(150 * MINUTE);
  const post = () => fetch(server.url + new URL(hook.triggers[0].url).pathname, { method: 'POST', body: 'hooked' });
  const refused = await post();
  expect([refused.status, await refused.text()]).toEqual([503, expect.stringContaining('countersign release')]);
  expect((await server.call('fetch', { id: asking.id })).held).toContain('countersign release');
  expect((await runCli(environment, ['held'])).json).toMatchObject({
    held: { runs: 2, triggers: 2 },
    triggers: [hook.id, hourly.id],
    items: [{ id: sleeping.id }, { id: asking.id }],
  });
  expect((await runCli(environment, ['doctor'])).json.checks).toContainEqual(
    expect.objectContaining({ name: 'held', status: 'warning' }),
  );
  expect((await runCli(environment, ['release', '--all'])).error.code).toBe('confirmation_required');
  // Longer than Postgres takes to sweep for runs that nobody has.
  await delay(2_500);
  expect(server.probe.writes).toEqual([]);

  expect((await runCli(environment, ['release', sleeping.id, '--confirm'])).json.held.runs).toBe(1);
  await expect.poll(() => server.probe.writes).toEqual(['woken']);
  await server.call('cancel_run', { id: asking.id, confirm: true });
  const { held } = await server.call('release_held', { all: true, confirm: true });
  expect(held).toEqual({ runs: 0, triggers: 0, timers: 0 });
  expect((await post()).status).toBe(202);
  await server.settle();
  await server.move(30 * MINUTE);
  // 11:00 and 12:00 fell after the backup, and may have had their runs.
  expect(server.probe.writes).toEqual(['woken', 'hooked', '2027-01-01T13:00:00.000Z']);
});

test('with catch_up a released schedule makes up for the time since the backup', async () => {
  const source = await timedServer();
  const { id } = await source.publish(keeping('{schedule: {cron: "0 * * * *"}}', 'trigger.time'));
  const server = await timedServer({ environment: await restored(await backupOf(source)), start: '2027-01-01T11:30Z' });
  await server.call('release_held', { id, catch_up: true, confirm: true });
  await expect.poll(() => server.probe.writes).toEqual(['2027-01-01T11:00:00.000Z']);
  await expect(server.call('release_held', { id, confirm: true })).rejects.toMatchObject({ code: 'not_found' });
});

test('a backup taken under load is of one moment', async () => {
  const source = await timedServer();
  const { id } = await source.publish(keeping('manual'));
  let isLoading = true;
  const loads = Array.from({ length: 4 }, async () => {
    while (isLoading) await source.run(id);
  });
  await expect.poll(async () => (await rowsOf(source, 'runs')).length).toBeGreaterThan(100);
  const file = join(scratch(), 'backup.gz');
  await backUp(new Settings(source.environment), file, { withKey: true });
  isLoading = false;
  await Promise.all(loads);

  const store = await openMigratedStore(new Settings(await restored(file)));
  const { runs, journal } = await contentsOf(store).finally(() => store.close());
  expect(runs.length).toBeGreaterThan(100);
  expect(journal.length).toBe(runs.reduce((sum, run) => sum + run.commits, 0));
});

test('a bad backup, a missing key or a used target is refused, and nothing is left behind', async () => {
  const source = await timedServer();
  const file = await backupOf(source, []);
  const bytes = readFileSync(file);
  const text = gunzipSync(bytes).toString();
  const keyOf = ({ COUNTERSIGN_HOME }) => join(COUNTERSIGN_HOME, 'secret.key');
  expect(text).not.toContain(readFileSync(keyOf(source.environment), 'utf8'));
  expect((await runCli(source.environment, ['backup', file])).error.code).toBe('conflict');

  const target = await freshEnvironment();
  const cases = [
    ['invalid_backup', bytes.subarray(0, -4)],
    ['invalid_backup', gzipSync(text.replace(/.*\n$/, ''))],
    ['invalid_backup', 'not a backup'],
    ['newer_format', gzipSync(text.replace(`"format":${FORMAT}`, '"format":99'))],
    ['wrong_secret_key', bytes],
  ];
  for (const [code, content] of cases) {
    const bad = join(scratch(), 'bad.gz');
    writeFileSync(bad, content);
    expect((await runCli(target, ['restore', bad])).error.code).toBe(code);
  }
  expect(existsSync(join(target.COUNTERSIGN_HOME, 'countersign.db')) || existsSync(keyOf(target))).toBe(false);
  copyFileSync(keyOf(source.environment), keyOf(target));
  expect((await runCli(target, ['restore', file])).code).toBe(0);
  expect((await runCli(target, ['restore', file])).error.code).toBe('not_empty');
  expect((await runCli(source.environment, ['restore', file])).error.code).toBe('already_running');
});
