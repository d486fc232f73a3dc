import { mkdirSync } from 'node:fs';
import { sql } from 'kysely';
import { expect, onTestFinished, test } from 'vitest';
import { Settings } from '../../src/settings/settings.ts';
import { Conflict } from '../../src/store/database.ts';
import { FORMAT } from '../../src/store/migrate.ts';
import { openMigratedStore, openStore } from '../../src/store/open.ts';
import { guard } from '../../src/store/store.ts';
import { fakeClock } from '../support/clock.ts';
import { freshEnvironment } from '../support/server.ts';

const log = { debug() {}, info() {}, warn() {}, error() {} };

async function newSettings() {
  const settings = new Settings(await freshEnvironment());
  mkdirSync(settings.home);
  return settings;
}

async function open(clock = fakeClock(), settings = undefined) {
  const { store, dispatch } = await openStore({ settings: settings ?? (await newSettings()), clock, log });
  let closing;
  const close = () => {
    closing ??= dispatch.stop(Promise.resolve()).then(() => store.close());
    return closing;
  };
  onTestFinished(close);
  const space = (id) => store.db.insertInto('spaces').values({ id, name: id, created_at: 2 ** 42 });
  const spaces = async () =>
    (await store.db.selectFrom('spaces').select('id').orderBy('id').execute()).map(({ id }) => id);
  return { store, dispatch, space, spaces, close };
}

test('a write that fails is undone whole, and the others of its batch stand', async () => {
  const { store, space, spaces } = await open();
  const noRow = guard(store.db.updateTable('spaces').set({ name: 'x' }).where('id', '=', 'none'));
  const after = [];
  const results = await Promise.allSettled([
    store.commit([space('a'), () => after.push('a')]),
    store.commit([space('b'), noRow, () => after.push('b')]),
    store.commit([noRow, space('c')]),
    store.commit([space('d'), space('a')]),
    store.commit([space('e'), sql`insert into nowhere values (1)`.compile(store.db)]),
    store.commit([space('f')]),
  ]);
  expect(results.map(({ reason }) => reason && reason instanceof Conflict)).toEqual([
    undefined,
    true,
    true,
    true,
    false,
    undefined,
  ]);
  expect(await spaces()).toEqual(['a', 'f']);
  expect(after).toEqual(['a']);
  expect(await store.db.selectFrom('spaces').select('created_at').executeTakeFirst()).toEqual({ created_at: 2 ** 42 });
});

test('a timer fires once when due, can be moved or cancelled, and outlives a restart', async () => {
  const clock = fakeClock();
  const settings = await newSettings();
  const first = await open(clock, settings);
  const at = (id, ms) => first.dispatch.at('test', id, clock.now() + ms);
  await first.store.commit([...at('kept', 1_000), ...at('moved', 1_000), ...at('cancelled', 1_000)]);
  await first.store.commit([...at('moved', 5_000), ...first.dispatch.cancel('test', 'cancelled')]);
  await first.close();

  const { dispatch, store } = await open(clock, settings);
  const fired = [];
  dispatch.handle('test', async (id) => void fired.push(id));
  await dispatch.start();
  clock.move(1_000);
  await expect.poll(() => fired).toEqual(['kept']);
  clock.move(4_000);
  await expect.poll(() => store.db.selectFrom('timers').selectAll().execute()).toEqual([]);
  expect(fired).toEqual(['kept', 'moved']);
});

test('a timer whose handler fails is tried again, and one that sets itself again is kept', async () => {
  const clock = fakeClock();
  const { dispatch, store } = await open(clock);
  let calls = 0;
  dispatch.handle('test', async (id) => {
    if (++calls === 1) throw new Error('Not yet.');
    await store.commit(dispatch.at('test', id, clock.now() + 60_000));
  });
  await dispatch.start();
  const timers = () => store.db.selectFrom('timers').select(['time', 'owner']).execute();
  await store.commit(dispatch.at('test', 'a', clock.now()));
  await expect.poll(timers).toEqual([{ time: clock.now() + 5_000, owner: null }]);
  clock.move(5_000);
  await expect.poll(timers).toEqual([{ time: clock.now() + 60_000, owner: null }]);
  expect(calls).toBe(2);
});

test('a newer format is refused untouched', async () => {
  const settings = await newSettings();
  const store = await openMigratedStore(settings);
  await store.commit([store.db.insertInto('formats').values({ format: FORMAT + 1 })]);
  await expect(openMigratedStore(settings)).rejects.toMatchObject({ code: 'newer_format' });
  expect(await store.db.selectFrom('formats').select('format').execute()).toHaveLength(FORMAT + 1);
  await store.close();
});

test('several processes may migrate a new store at once', async () => {
  const settings = await newSettings();
  const stores = await Promise.all([1, 2, 3].map(() => openMigratedStore(settings)));
  expect(await stores[0].db.selectFrom('formats').select('format').execute()).toHaveLength(FORMAT);
  await Promise.all(stores.map((store) => store.close()));
});
