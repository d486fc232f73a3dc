import { execFileSync } from 'node:child_process';
import { existsSync, linkSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { fakeClock } from '../support/clock.ts';
import { HOMES, scratch, serverInProcess, serverProcess } from '../support/server.ts';
import { connected } from './connected.ts';
import { bulkContract } from './sql-bulk-contract.ts';
import { counting, poller, sqlContract } from './sql-contract.ts';
import { roundTrips, VALUES } from './sql-round-trip.ts';

const ENDLESS = 'with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n';

function make(sql) {
  const path = join(scratch(), 'shop.db');
  new Database(path).exec(sql).close();
  return path;
}

async function open(sql, server = undefined) {
  const path = make(sql);
  return {
    ...(await connected('sqlite', { path }, server)),
    path,
    exec: (text) => new Database(path).exec(text).close(),
  };
}

/** The SQLite processes that are alive, with their parents. */
function queryProcesses() {
  const lines = execFileSync('ps', ['-A', '-ww', '-o', 'pid=,ppid=,args='], { encoding: 'utf8' }).split('\n');
  return lines
    .filter((line) => line.includes('sqlite.worker.js'))
    .map((line) => line.trim().split(/\s+/, 2).map(Number));
}

function isLocked(path) {
  const db = new Database(path, { timeout: 0 });
  try {
    db.exec('begin immediate; rollback');
    return false;
  } catch {
    return true;
  } finally {
    db.close();
  }
}

bulkContract({ open, app: 'sqlite', autoKey: 'integer primary key' });
sqlContract({ open, app: 'sqlite', autoKey: 'integer primary key', blob: 'blob', mark: '?' });
roundTrips({
  open: (sql) => open(sql),
  mark: () => '?',
  zones: [
    ['no zone', 'Pacific/Chatham'],
    ['no zone', 'Europe/Lisbon'],
  ],
  columns: [
    ['text', VALUES.text],
    ['char(40)', VALUES.text],
    ['', VALUES.text],
    ['', VALUES.integer(64)],
    ['boolean', VALUES.boolean],
    ['integer', VALUES.integer(64)],
    ['decimal(12,2)', VALUES.cents],
    ['real', VALUES.double],
    ['date', VALUES.day],
    ['time', VALUES.timeOfDay],
    ['datetime', VALUES.timeAsText],
    ['json', VALUES.json],
    ['blob', VALUES.bytes],
    ['uuid', VALUES.uuid],
  ],
});

test('text that SQLite would turn into another number is refused by name', async () => {
  const app = await open('create table t (code string, amount numeric); insert into t values (1.1, 0)');
  for (const fields of [{ code: '007' }, { code: '1e3' }, { amount: '12345678901234567890.12' }]) {
    await expect(app.act('insertRow', { table: 't', fields })).rejects.toThrow(`fields.${Object.keys(fields)} is`);
  }
  await expect(app.act('deleteRow', { table: 't', column: 'code', value: '1.10' })).rejects.toThrow('the number 1.1');
  const { row } = await app.act('insertRow', { table: 't', fields: { code: 'A7', amount: '1.50000000000000000000' } });
  expect(row).toEqual({ code: 'A7', amount: 1.5 });
  const named = { sql: 'select amount from t where code = :code', values: { code: 'A7' } };
  expect((await app.act('select', named)).rows).toEqual([{ amount: 1.5 }]);
});

test('a runaway write is stopped at its time limit and rolled back, while other queries go on', async () => {
  const app = await open('create table t (n); insert into t values (1)');
  const runaway = app.direct('execute', { sql: `insert into t ${ENDLESS}` }, 4000).catch((fault) => fault);
  await expect.poll(() => isLocked(app.path)).toBe(true);
  expect((await app.act('select', { sql: 'select n from t' })).rows).toEqual([{ n: 1 }]);
  expect(await runaway).toMatchObject({ code: 'timed_out', uncertain: true });
  await expect.poll(() => isLocked(app.path)).toBe(false);
  expect((await app.act('select', { sql: 'select n from t' })).rows).toEqual([{ n: 1 }]);
});

test('a runaway query does not outlive a killed server', async () => {
  const app = await open('create table t (n)', await serverProcess());
  app.act('execute', { sql: `insert into t ${ENDLESS}` }).catch(() => {});
  await expect.poll(() => isLocked(app.path)).toBe(true);
  const [child] = queryProcesses().find(([, parent]) => parent === app.child.pid);
  await app.kill();
  await expect.poll(() => queryProcesses().map(([pid]) => pid)).not.toContain(child);
});

test('no statement reaches another file, or leaves anything for the next step', async () => {
  const app = await open('create table t (n); insert into t values (1)');
  const other = join(scratch(), 'other.db');
  const statements = [`attach '${other}' as o`, `vacuum into '${other}'`, 'pragma query_only = off', 'begin'];
  for (const action of ['select', 'execute']) {
    for (const lead of ['', ';', '/* select */ ', '-- select\n', '-- \rselect\n', 'explain ', 'select 1; ']) {
      for (const sql of statements) {
        await expect(app.direct(action, { sql: lead + sql }), lead + sql).rejects.toMatchObject({
          code: 'invalid_sql',
        });
      }
    }
    await expect(app.direct(action, { sql: `select load_extension('${other}')` })).rejects.toThrow('not authorized');
  }
  expect(existsSync(other)).toBe(false);
  await app.act('execute', { sql: 'create temp table t (n)' });
  expect((await app.act('execute', { sql: 'delete from t' })).changes).toBe(1);
});

test("Countersign's own data is refused under any name, also once connected", async () => {
  const server = await serverInProcess();
  const own = join(server.environment.COUNTERSIGN_HOME, 'own.db');
  new Database(own).exec('create table secrets (n)').close();
  const [soft, hard] = [join(scratch(), 'soft.db'), join(scratch(HOMES), 'hard.db')];
  symlinkSync(own, soft);
  linkSync(own, hard);
  for (const path of [own, soft, hard])
    await expect(connected('sqlite', { path }, server)).rejects.toThrow('own data folder');

  const app = await open('create table t (n)', server);
  renameSync(soft, app.path);
  await expect(app.act('select', { sql: 'select * from secrets' })).rejects.toThrow('own data folder');
});

test('a missing or foreign file is an error, and a replaced one is read anew', async () => {
  const server = await serverInProcess();
  const path = join(scratch(), 'typo.db');
  await expect(connected('sqlite', { path }, server)).rejects.toThrow('does not exist');
  expect(existsSync(path)).toBe(false);
  writeFileSync(path, 'name,amount\n'.repeat(20));
  await expect(connected('sqlite', { path }, server)).rejects.toThrow('not a database');

  const app = await open('create table t (n); insert into t values (1)', server);
  await app.act('select', { sql: 'select n from t' });
  renameSync(make('create table t (n); insert into t values (2)'), app.path);
  expect((await app.act('select', { sql: 'select n from t' })).rows).toEqual([{ n: 2 }]);
});

test('newRow goes on when an emptied table starts its numbers again', async () => {
  const app = await open("create table t (name text); insert into t values ('a'), ('b')");
  const poll = poller(app, { table: 't' });
  await poll();
  for (const name of ['c', 'd']) {
    app.exec('delete from t');
    await poll();
    app.exec(`insert into t values ('${name}')`);
    expect(await poll()).toEqual([{ name }]);
  }
});

test('newRow tells rows apart by their own key when SQLite gives their numbers again', async () => {
  const app = await open("create table t (code text primary key); insert into t values ('a'), ('b'), ('c')");
  const poll = poller(app, { table: 't' });
  await poll();
  app.exec("delete from t where code > 'a'; insert into t values ('d'), ('e')");
  expect(await poll()).toEqual([{ code: 'd' }, { code: 'e' }]);
});

test('newRow gives no old row after VACUUM has renumbered a table', async () => {
  const app = await open(
    "create table t (name); insert into t values ('a'), ('b'), ('c'); delete from t where name = 'a'",
  );
  const poll = poller(app, { table: 't' });
  await poll();
  app.exec('vacuum');
  expect(await poll()).toEqual([]);
  app.exec("insert into t values ('d')");
  expect(await poll()).toEqual([{ name: 'd' }]);
});

test.each(['id integer primary key, name', 'id, name'])(
  'with lastRowChanged: run, newRow on (%s) gives every row that may have the key of a deleted one',
  async (columns) => {
    const app = await open(`create table t (${columns}); insert into t (name) values ('a'), ('b'), ('c')`);
    const poll = poller(app, { table: 't', lastRowChanged: 'run' });
    const after = async (sql) => {
      app.exec(sql);
      return (await poll()).map(({ name }) => name);
    };
    await poll();
    expect(await after("delete from t where name = 'c'; insert into t (name) values ('d')")).toEqual(['d']);
    expect(await after("delete from t where name > 'a'; insert into t (name) values ('e'), ('f'), ('g')")).toEqual([
      'e',
      'f',
      'g',
    ]);
    expect(await after("update t set name = 'changed' where name < 'g'")).toEqual([]);
    expect(await after('delete from t where rowid = 1; vacuum')).toEqual([]);
    expect(await after('alter table t add column more')).toEqual([]);
    for (const from of [1000, 2000]) {
      const refilled = await after(`delete from t; insert into t (name) ${counting(250)} select ${from} + i from n`);
      expect(refilled).toEqual(Array.from({ length: 250 }, (_, i) => from + i + 1));
    }
    expect(await poll()).toEqual([]);
  },
);

const watching = (params) => `name: Watch
trigger: { app: sqlite, trigger: newRow, connection: it, params: { ${params} } }
steps: [{ id: one, set: { a: 1 } }]`;

test('publishing newRow asks the source to choose where a key may come again', async () => {
  const app = await open(`create table plain (id integer primary key, at); create table bare (id, at);
    create table noted (id integer primary key /* no AUTOINCREMENT */, "autoincrement");
    create table counted (id integer primary key autoincrement); create table coded (id text primary key)`);
  for (const params of ['table: plain', 'table: bare', 'table: noted', 'table: plain, column: id']) {
    const { id, diagnostics } = await app.call('create', { type: 'workflow', source: watching(params) });
    expect(diagnostics).toContainEqual(expect.objectContaining({ code: 'may_miss_events', severity: 'warning' }));
    await expect(app.call('publish', { id, expected: 1, confirm: true }), params).rejects.toThrow('same number');
  }
  for (const params of [
    'counted',
    'coded',
    'plain, column: at',
    'plain, lastRowChanged: run',
    'bare, lastRowChanged: ignore',
  ]) {
    expect(await app.publish(watching(`table: ${params}`)), params).toMatchObject({ version: 1 });
  }
});

test('a version that is live without that choice goes on giving rows', async () => {
  const clock = fakeClock();
  const app = await open('create table t (id integer primary key autoincrement)', await serverInProcess({ clock }));
  const { id } = await app.publish(watching('table: t'));
  app.exec('drop table t; create table t (id integer primary key); insert into t values (1)');
  clock.move(60_000);
  await expect.poll(async () => (await app.call('list', { type: 'run', parent: id })).items).toHaveLength(1);
});

test('every one of 1,000 columns and 2,000 tables can be reached', async () => {
  const columns = Array.from({ length: 1000 }, (_, n) => `c${n} text`);
  const tables = Array.from({ length: 2000 }, (_, n) => `create table t${n} (n);`);
  const app = await open(`begin; create table wide (${columns}); ${tables.join('')} commit`);
  expect((await app.act('insertRow', { table: 'wide', fields: { c999: 'last' } })).row.c999).toBe('last');
  expect(await app.act('insertRow', { table: 't1999', fields: { n: 1 } })).toEqual({ row: { n: 1 } });
});

test('inserts wait for a locked file without holding up another file, and all arrive once it is free', async () => {
  const app = await open('create table t (n)');
  await app.call('create_connection', { app: 'sqlite', name: 'other', settings: { path: make('create table t (n)') } });
  const insert = { app: 'sqlite', action: 'insertRow', params: { table: 't', fields: { n: 1 } } };
  const loop = {
    items: Array.from({ length: 60 }, (_, n) => n),
    concurrency: 60,
    steps: [{ id: 'add', connection: 'it', ...insert, retry: { attempts: 9, backoff: '1ms' } }],
  };
  const many = await app.publish(JSON.stringify({ name: 'many', steps: [{ id: 'each', for_each: loop }] }));
  const one = await app.publish(
    JSON.stringify({ name: 'one', steps: [{ id: 'add', connection: 'other', ...insert }] }),
  );
  const lock = new Database(app.path).exec('begin immediate');
  const waiting = app.run(many.id);
  expect((await Promise.race([waiting, app.run(one.id)])).steps).toMatchObject([{ output: { row: { n: 1 } } }]);
  lock.close();
  expect((await waiting).state).toBe('completed');
  expect((await app.act('select', { sql: 'select count(*) as n from t' })).rows).toEqual([{ n: 60 }]);
});

test.each([
  ['a writer', 'begin immediate'],
  ['a reader', 'begin; select * from t'],
])('a write that %s keeps out fails for certain, even under a short time limit', async (_, sql) => {
  const app = await open('create table t (n); insert into t values (0)');
  const lock = new Database(app.path).exec(sql);
  const insert = () => app.direct('execute', { sql: 'insert into t values (1)' }, 1_500);
  await expect(insert()).rejects.toMatchObject({ code: 'unavailable', uncertain: false });
  lock.close();
  await insert();
  expect((await app.act('select', { sql: 'select n from t' })).rows).toEqual([{ n: 0 }, { n: 1 }]);
});

test("a query's process gets none of the server's secrets", async () => {
  const app = await open('create table t (n)', await serverProcess());
  const [child] = queryProcesses().find(([, parent]) => parent === app.child.pid);
  const environmentOf = (pid) => execFileSync('ps', ['eww', '-o', 'args=', '-p', pid], { encoding: 'utf8' });
  expect(environmentOf(app.child.pid)).toContain('COUNTERSIGN_HOME');
  expect(environmentOf(child)).not.toContain('COUNTERSIGN_');
});
