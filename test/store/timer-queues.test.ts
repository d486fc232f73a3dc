import { mkdirSync } from 'node:fs';
import { expect, inject, onTestFinished, test, vi } from 'vitest';
import { Settings } from '../../src/settings/settings.ts';
import { openMigratedStore, openStore } from '../../src/store/open.ts';
import { fakeClock } from '../support/clock.ts';
import { freshEnvironment } from '../support/server.ts';

const log = { debug() {}, info() {}, warn() {}, error() {} };
const VERSION = { space: '1', version: 1, revision: 1, language: 2, published_by: '', created_at: 0, source: '' };
const NOTICE = { space: '1', about: '', event: 'run.failed', once: '', state: 'pending', attempts: 0, created_at: 0 };
const through = (connection, workflow) => ({ space: '1', connection, workflow });

/** Starts one process on SQLite, and two on Postgres. Timers of the kind "hang" end only when `letGo` is called. */
async function startProcesses(handler) {
  const settings = new Settings(await freshEnvironment());
  mkdirSync(settings.home);
  const clock = fakeClock();
  const { promise, letGo } = hanging();
  const begun = [];
  const processes = [];
  for (let count = inject('postgres') ? 2 : 1; count > 0; count--) {
    const { store, dispatch } = await openStore({ settings, clock, log });
    onTestFinished(async () => {
      letGo();
      await dispatch.stop(Promise.resolve());
      await store.close();
    });
    dispatch.handle('hang', (id) => begun.push(id) && promise);
    dispatch.handle('test', handler);
    await dispatch.start();
    processes.push({ store, dispatch });
  }
  const set = ({ store, dispatch }, timers) =>
    store.commit(timers.flatMap(([kind, id, call]) => dispatch.at(kind, id, clock.now(), call)));
  return { processes, clock, begun, letGo, set };
}

function hanging() {
  let letGo;
  const promise = new Promise((resolve) => {
    letGo = () => resolve();
  });
  return { promise, letGo };
}

test('a backlog on a connection that hangs holds up no other timer, connection or workflow', async () => {
  const fired = [];
  const { processes, clock, begun, letGo, set } = await startProcesses(async (id) => void fired.push(id));
  const [first] = processes;
  const stuck = Array.from({ length: 300 }, (_, index) => ['hang', `${index}`, through('slow', 'flood')]);
  await set(first, stuck);
  await expect.poll(() => begun.length).toBe(24 * processes.length);
  clock.move(90_000);
  await set(first, [
    ['test', 'store'],
    ['test', 'connection', through('other', 'flood')],
    ['test', 'workflow', through('slow', 'other')],
  ]);
  await expect.poll(() => fired.toSorted()).toEqual(['connection', 'store', 'workflow']);
  expect(await first.dispatch.timers.backlog()).toEqual({
    lagMs: 0,
    outside: { ...through('slow', 'flood'), lagMs: 90_000 },
  });

  letGo();
  await expect.poll(() => first.store.db.selectFrom('timers').select('id').execute()).toEqual([]);
  expect(begun.toSorted()).toEqual(stuck.map(([, id]) => id).sort());
});

test('many workflows on many connections that hang leave room for another connection', async () => {
  const fired = [];
  const { processes, begun, set } = await startProcesses(async (id) => void fired.push(id));
  const stuck = Array.from({ length: 450 }, (_, index) => ['hang', `${index}`, through(`slow-${index % 15}`, index)]);
  await set(processes[0], stuck);
  await expect.poll(() => begun.length).toBeGreaterThanOrEqual(200);
  await set(processes[0], [['test', 'connection', through('other', 'other')]]);
  await expect.poll(() => fired).toEqual(['connection']);
});

test('a repeating timer writes nothing, and can still be moved and cancelled from any process', async () => {
  let calls = 0;
  const { processes, clock, set } = await startProcesses(async () => {
    calls++;
    return { repeatAt: clock.now() + 1_000 };
  });
  const idleAfter = (count) =>
    expect.poll(() => calls === count && processes.every(({ dispatch }) => dispatch.timers.isIdle)).toBe(true);
  const rows = () => processes[0].store.db.selectFrom('timers').selectAll().execute();
  await set(processes[0], [['test', 'poll', through('shop', 'orders')]]);
  await idleAfter(1);
  const before = await rows();
  const commits = processes.map(({ store }) => vi.spyOn(store, 'commit'));
  for (const count of [2, 3, 4]) {
    clock.move(1_000);
    await idleAfter(count);
  }
  expect(await rows()).toEqual(before);
  // On Postgres the heartbeat commits too.
  if (processes.length === 1) expect(commits[0]).not.toHaveBeenCalled();

  const { store, dispatch } = processes.at(-1);
  await set({ store, dispatch }, [['test', 'poll']]);
  await idleAfter(5);
  expect(await rows()).toMatchObject([{ queue: '1:shop orders' }]);
  clock.move(1_000);
  await idleAfter(6);
  await store.commit(dispatch.cancel('test', 'poll'));
  clock.move(1_000);
  await idleAfter(6);
});

test.skipIf(!inject('postgres'))(
  "a dead process's lease from a clock that ran ahead does not keep its timers",
  async () => {
    const fired = [];
    const { processes, clock } = await startProcesses(async (id) => void fired.push(id));
    const { store } = processes[0];
    await store.commit([
      store.db.insertInto('workers').values({ id: 'dead', seen_at: Date.now() + 86_400_000 }),
      store.db
        .insertInto('timers')
        .values({ kind: 'test', id: 'one', time: clock.now(), mark: '', queue: '', owner: 'dead' }),
    ]);
    await expect.poll(() => fired).toEqual(['one']);
  },
);

test('the timers of format 2 get their queues', async () => {
  const settings = new Settings(await freshEnvironment());
  mkdirSync(settings.home);
  const old = await openMigratedStore(settings, 2);
  const insert = (table, row) => old.db.insertInto(table).values(row);
  const timer = (kind, id) => insert('timers', { kind, id, time: 9, mark: '' });
  const watch = (workflow, kind, steps) => [
    timer('watch', `1:${workflow}`),
    insert('watches', { space: '1', workflow, version: 1, kind, watched: '', checked_at: 7, failures: 0, mark: '' }),
    insert('versions', { ...VERSION, workflow, bindings: JSON.stringify({ steps }) }),
  ];
  await old.commit([
    timer('ask-expiry', 'areq'),
    timer('notice', 'ntc'),
    insert('notices', { ...NOTICE, id: 'ntc', connection: 'mail' }),
    ...watch('daily', 'schedule', {}),
    ...watch('orders', 'poll', { trigger: { target: 'shop' } }),
  ]);
  await old.close();
  const store = await openMigratedStore(settings);
  onTestFinished(() => store.close());
  expect(await store.db.selectFrom('timers').select(['id', 'queue', 'set_at', 'time']).orderBy('id').execute()).toEqual(
    [
      { id: '1:daily', queue: '', set_at: 7, time: 9 },
      { id: '1:orders', queue: '1:shop orders', set_at: 7, time: 9 },
      { id: 'areq', queue: '', set_at: null, time: 9 },
      { id: 'ntc', queue: '1:mail ', set_at: null, time: 9 },
    ],
  );
});
