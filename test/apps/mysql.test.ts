import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { joined } from '../identity/support.ts';
import { hasOpenssl, loopbackCertificate } from '../support/certificates.ts';
import { hasMariaDb, startMariaDb } from '../support/mariadb.ts';
import { scratch, serverInProcess } from '../support/server.ts';
import { connected } from './connected.ts';
import { bulkContract } from './sql-bulk-contract.ts';
import { poller, serverContract, sqlContract } from './sql-contract.ts';
import { roundTrips, VALUES } from './sql-round-trip.ts';

describe.skipIf(!hasMariaDb)('the mysql app', () => {
  let mariadb;
  beforeAll(async () => {
    // These defaults change values without a word, and the app must not depend on better ones.
    mariadb = await startMariaDb(['--sql-mode=EMPTY_STRING_IS_NULL,PAD_CHAR_TO_FULL_LENGTH']);
  });
  afterAll(() => mariadb.stop());

  async function open(sql, zone = '+09:00') {
    const { name, url } = await mariadb.createDatabase();
    const exec = (text) => mariadb.query(`set sql_mode = ANSI_QUOTES, time_zone = '+00:00'; ${text}`, name);
    await exec(`set global time_zone = '${zone}'; ${sql}`);
    return { ...(await connected('mysql', { url })), database: name, databaseUrl: url, exec };
  }

  test('no value in a statement of your own matches every text', async () => {
    const app = await open(`create table t (name varchar(9)); insert into t values ('Ada')`);
    const find = (value) => app.act('select', { sql: 'select name from t where name = ?', values: [value] });
    for (const value of [0, [0], { name: 1 }]) expect((await find(value)).rows).toEqual([]);
    await expect(find(false)).rejects.toThrow('Truncated incorrect');
  });

  bulkContract({ open, app: 'mysql', autoKey: 'integer primary key auto_increment' });
  sqlContract({ open, app: 'mysql', autoKey: 'integer primary key auto_increment', blob: 'blob', mark: '?' });
  serverContract({ open, moment: 'timestamp(6) null', wallTime: 'datetime(6)', mark: () => '?' });
  roundTrips({
    open,
    mark: () => '?',
    zones: [
      ['+00:00', 'Pacific/Chatham'],
      ['+05:45', 'America/New_York'],
      ['-08:00', 'Europe/Lisbon'],
    ],
    columns: [
      ['text', VALUES.text],
      ['varchar(40)', VALUES.text],
      ['char(40)', VALUES.paddedText],
      ["enum('2', '1', 'it''s', 'a,b')", VALUES.choice('2', '1', "it's", 'a,b')],
      ["set('a', 'b')", VALUES.choice('', 'a', 'a,b')],
      ['boolean', VALUES.boolean],
      ['bit(1)', VALUES.boolean],
      ['bit(64)', VALUES.unsigned(64), { inSql: 'cast(? as decimal(20))' }],
      ['tinyint', VALUES.integer(8)],
      ['mediumint', VALUES.integer(24)],
      ['bigint', VALUES.integer(64)],
      ['bigint unsigned', VALUES.unsigned(64)],
      ['year', VALUES.choice(1901, 2027, 2155)],
      ['decimal(12,2)', VALUES.cents],
      ['decimal(30,10)', VALUES.longDecimal],
      ['float', VALUES.float, { noSqlEquals: true }],
      ['double', VALUES.double],
      ['date', VALUES.day],
      ['time(3)', VALUES.timeOfDay],
      ['datetime(6)', VALUES.wallTime],
      ['timestamp(6) null', VALUES.moment('1970-01-02', '2038-01-01')],
      ['json', VALUES.json, { noSqlEquals: true }],
      ['longblob', VALUES.bytes],
      ['varbinary(200)', VALUES.bytes],
    ],
  });

  test('a value that MySQL would cut, pad or misread is refused, and nothing is changed', async () => {
    const app =
      await open(`create table t (id int primary key auto_increment, code varchar(4), name text charset latin1,
      n tinyint, y year, hash binary(4), clock time, tags set('a', '7')); insert into t (id, code) values (1, '1.10')`);
    const cut = [{ code: 'toolong' }, { name: '😀' }, { n: 300 }, { hash: { base64: 'AA==' } }];
    for (const fields of [...cut, { y: 24 }, { clock: '1030' }, { tags: 1 }]) {
      await expect(app.act('insertRow', { table: 't', fields })).rejects.toThrow(Object.keys(fields)[0]);
    }
    await expect(app.act('deleteRow', { table: 't', column: 'id', value: '1abc' })).rejects.toThrow('1abc');
    await expect(app.act('execute', { sql: 'delete from t where id = ?', values: ['1abc'] })).rejects.toThrow('1abc');
    expect(await app.act('execute', { sql: 'delete from t where code = ?', values: [1.1] })).toMatchObject({
      changes: 0,
    });
    expect((await app.act('insertRow', { table: 't', fields: { id: 0 } })).row.id).toBe(0);
    expect(
      (await app.act('select', { sql: 'select id from t where id >= ? order by id limit ?', values: [0, 5] })).rows,
    ).toEqual([{ id: 0 }, { id: 1 }]);
  });

  test('in SQL, a time with a zone is converted for a time column and left alone for a text column', async () => {
    const app = await open('create table t (note text, made datetime, seen timestamp null, copy text)');
    const time = '2025-08-19T01:30:00+02:00';
    await app.act('execute', { sql: 'insert into t values (?, ?, ?, ?)', values: [time, time, time, time] });
    expect((await app.act('select', { sql: 'select * from t' })).rows).toEqual([
      { note: time, made: '2025-08-18T23:30:00', seen: '2025-08-18T23:30:00+00:00', copy: time },
    ]);
    const many = { sql: `insert into t (made) values ${Array(21).fill('(?)')}`, values: Array(21).fill(time) };
    await expect(app.act('execute', many)).rejects.toThrow('values[0] is');
    for (const values of [[], [1, 2]]) {
      await expect(app.act('select', { sql: 'select ? as n', values })).rejects.toThrow('for each ?');
    }
  });

  test('a written row is given whole whatever its key, and never with the values of another', async () => {
    const app = await open(`create table pair (a int, b varchar(9), n int default 7, primary key (a, b));
      create table named (id varchar(40) primary key default uuid(), name text, made datetime, doc json);
      create table bare (n int default 3)`);
    const insert = async (table, fields) => (await app.act('insertRow', { table, fields })).row;
    expect(await insert('pair', { a: 1, b: 'x' })).toEqual({ a: 1, b: 'x', n: 7 });
    const moved = await app.act('updateRow', { table: 'pair', column: 'n', value: 7, fields: { b: 'y' } });
    expect(moved.row).toEqual({ a: 1, b: 'y', n: 7 });
    const fields = { name: null, made: '2025-08-19T00:00:00.9Z', doc: { b: 1, a: [] } };
    expect(await insert('named', fields)).toEqual({ ...fields, made: '2025-08-19T00:00:00', id: expect.any(String) });
    expect(await insert('named', fields)).toEqual(fields);
    expect((await app.act('findRows', { table: 'named', column: 'doc', value: { a: [], b: 1 } })).rows).toHaveLength(2);
    expect(await insert('bare', {})).toEqual({ n: 3 });
  });

  test('trigger/missed-poll: a row that commits after a later one is not missed', async () => {
    const app = await open('create table t (id serial primary key, at datetime(6) default now(6), name text)');
    const polls = [poller(app, { table: 't' }), poller(app, { table: 't', column: 'at' })];
    const names = async (poll) => (await poll()).map(({ name }) => name);
    for (const poll of polls) await poll();
    const slow = await mariadb.connect(app.database);
    onTestFinished(() => slow.end());
    await slow.query("set time_zone = '+00:00'; begin; insert into t (name) values ('slow')");
    await app.exec("insert into t (name) values ('quick')");
    expect([await names(polls[0]), await names(polls[1])]).toEqual([['quick'], []]);
    await slow.query('commit');
    expect([await names(polls[0]), await names(polls[1])]).toEqual([['slow'], ['slow', 'quick']]);
  });

  test('a failure is certain only where the server has undone everything', async () => {
    const app = await open(`create table t (n int unique); insert into t values (1);
      create table loose (n int unique) engine MyISAM; insert into loose values (1);
      create procedure half() begin insert into t values (5); commit; insert into t values (1); end;
      create procedure refuse() signal sqlstate '45000'`);
    const failure = (sql, timeoutMs = undefined) => app.direct('execute', { sql }, timeoutMs).catch((fault) => fault);
    expect(await failure('insert into t values (2), (1)')).toMatchObject({
      code: 'constraint_failed',
      uncertain: false,
    });
    expect(await failure('insert into loose values (2), (1)')).toMatchObject({ uncertain: true });
    expect(await failure('call refuse()')).toMatchObject({ code: 'app_error', uncertain: false });
    expect(await failure('call half()')).toMatchObject({ code: 'constraint_failed', uncertain: true });

    const sleeping = 'insert into t select 2 + sleep(60)';
    const sleepers = () => mariadb.query("select id from information_schema.processlist where state = 'User sleep'");
    expect(await failure(sleeping, 1000)).toMatchObject({ code: 'timed_out' });
    await expect.poll(sleepers).toEqual([]);
    const lost = failure(sleeping);
    await expect.poll(sleepers).toHaveLength(1);
    await mariadb.query(`kill ${(await sleepers())[0].id}`);
    expect(await lost).toMatchObject({ code: 'unreachable', uncertain: true });
    expect((await app.act('select', { sql: 'select n from t order by n' })).rows).toEqual([{ n: 1 }, { n: 5 }]);
  });

  test('a step leaves nothing on its session, reaches no file, and a huge result is cut off', async () => {
    const app = await open('create table t (n int)');
    for (const sql of ['use information_schema', 'create temporary table t select 1 as n', 'select @kept := 1']) {
      await app.act('execute', { sql });
    }
    expect((await app.act('select', { sql: 'select count(*) as n, @kept as kept from t' })).rows).toEqual([
      { n: 0, kept: null },
    ]);
    const file = join(scratch(), 'rows');
    for (const sql of [`select 1 into outfile '${file}'`, '/*! create table made */ select 1']) {
      await expect(app.direct('select', { sql }), sql).rejects.toMatchObject({ code: 'invalid_sql' });
    }
    await expect(app.direct('execute', { sql: `load data local infile '${file}' into table t` })).rejects.toThrow(
      'disabled',
    );
    const huge = { sql: "select repeat('x', 1000000) from seq_1_to_100000" };
    await expect(app.direct('select', huge)).rejects.toMatchObject({ code: 'too_large' });
    expect((await app.act('select', { sql: 'show tables' })).rows).toHaveLength(1);
  });

  test('an eighth call waits for a session, and the wait does not count against its time limit', async () => {
    const app = await open('create table t (n int)');
    const ended = [];
    const select = (sql, timeoutMs) => app.direct('select', { sql }, timeoutMs).then(() => ended.push(sql));
    const slow = Array.from({ length: 7 }, () => select('select sleep(2)', 30_000));
    await delay(200);
    await Promise.all([...slow, select('select 1', 1_500)]);
    expect(ended.indexOf('select 1')).toBeGreaterThan(0);
  });

  test('a bad URL is named, and a password is never shown', async () => {
    const server = await serverInProcess();
    const { url } = await mariadb.createDatabase();
    for (const [bad, cause] of [
      ['localhost/shop', 'mysql://user'],
      [url.replace(/\/\w+$/, ''), 'mysql://user'],
      [url.replace('open', 'shut'), 'Access denied'],
      [`${url}?multipleStatements=true`, 'multipleStatements'],
      [`${url}?ssl-mode=required`, 'does not support secure'],
    ]) {
      await expect(connected('mysql', { url: bad }, server)).rejects.toThrow(cause);
    }
    const admin = await joined(server, 'admin@example.com', ['admin']);
    await expect(connected('mysql', { url: `${url}?ssl-ca=${scratch()}` }, admin)).rejects.toThrow("server's owner");
    const app = await connected('mysql', { url }, server);
    expect(await app.act('select', { sql: "select 'open/sesame' as x" })).toEqual({ rows: [{ x: '[secret]' }] });
    expect(JSON.stringify(await app.call('list', { type: 'connection' }))).not.toContain('sesame');
  });
});

test.skipIf(!hasMariaDb || !hasOpenssl)("ssl-mode means what it does in MySQL's client", async () => {
  const [own, other] = ['own', 'other'].map((name) => loopbackCertificate(scratch(), name));
  const mariadb = await startMariaDb([`--ssl-key=${own.keyFile}`, `--ssl-cert=${own.file}`]);
  onTestFinished(mariadb.stop);
  const { url } = await mariadb.createDatabase();
  const isEncrypted = async (parameters, host = '127.0.0.1') => {
    const app = await connected('mysql', { url: `${url.replace('127.0.0.1', host)}?${parameters}` });
    return (await app.act('select', { sql: "show status like 'Ssl_cipher'" })).rows[0].Value !== '';
  };
  expect(await isEncrypted('ssl-mode=DISABLED')).toBe(false);
  for (const parameters of ['', 'ssl-mode=REQUIRED', `ssl-mode=VERIFY_IDENTITY&ssl-ca=${own.file}`]) {
    expect(await isEncrypted(parameters), parameters).toBe(true);
  }
  expect(await isEncrypted(`ssl-ca=${own.file}`, 'localhost')).toBe(true);
  await expect(isEncrypted(`ssl-mode=VERIFY_IDENTITY&ssl-ca=${own.file}`, 'localhost')).rejects.toThrow(
    'does not match',
  );
  for (const parameters of ['ssl-mode=VERIFY_IDENTITY', `ssl-ca=${other.file}`]) {
    await expect(isEncrypted(parameters)).rejects.toThrow(/self-signed certificate.*ssl-ca=PATH/);
  }
});
