import { expect, test } from 'vitest';
import { faultOf } from '../support/service.ts';
import { source } from '../support/workflows.ts';

/** What all SQL apps must do with many rows, with an upsert, and with a row that changes under its ask. */
export function bulkContract({ open, app: key, autoKey }) {
  const PEOPLE = `
    create table people (id ${autoKey}, email varchar(80) not null unique, full_name varchar(80),
      score integer not null default 5 check (score < 100));
    insert into people (email, full_name, score) values ('ada@x.test', 'Ada', 1);`;
  const people = (count) => Array.from({ length: count }, (_, at) => ({ email: `p${at + 1}@x.test`, score: at % 9 }));
  const stored = async (app, columns = 'email, full_name, score') =>
    (await app.act('select', { sql: `select ${columns} from people order by id` })).rows.map(Object.values);

  test('insertRows writes all rows or none, and names the row and column that it refuses', async () => {
    const app = await open(PEOPLE);
    const insert = (rows, rest = {}) => app.act('insertRows', { table: 'people', rows, ...rest });
    const { data } = await app.resolve('insertRows', { table: 'people' });
    expect(data.at(-1)).toMatchObject({
      key: 'rows',
      type: 'list',
      columns: [{ key: 'id' }, { key: 'email', required: true }, { key: 'full_name' }, { type: 'number', default: 5 }],
    });

    const many = people(7_000);
    for (const [row, message] of [
      [{ email: 'z', score: 'ten' }, 'row 6501, column "score": it needs a number'],
      [{ score: 1 }, 'row 6501, column "email": it is required'],
      [{ email: 'z', scroe: 1 }, 'row 6501: "scroe" is not a column that can be written. Did you mean "score"?'],
      [{ email: 'z', Email: 'y' }, 'row 6501: two of its names'],
      ['z', 'row 6501: it is "z"'],
      [{ email: 'z\ud83d' }, 'Row 6501, column "email": The value is'],
      [{ email: 'z', score: 100 }, /Row 6501\b.*score/],
      [{ email: 'p2@x.test' }, /Row 6501\b.*email/],
    ]) {
      expect((await faultOf(insert(many.with(6_500, row)))).message).toMatch(message);
    }
    expect(await stored(app)).toHaveLength(1);

    const loose = [
      { ' EMAIL': 'bo@x.test', 'Full Name': 7, score: null, other: 1 },
      { email: 'cy@x.test', score: '8' },
    ];
    expect(await insert([...loose, ...many], { unknown_columns: 'ignore' })).toEqual({ written: 7_002, skipped: 0 });
    expect(await stored(app)).toEqual([
      ['ada@x.test', 'Ada', 1],
      ['bo@x.test', '7', 5],
      ['cy@x.test', null, 8],
      ...many.map(({ email, score }) => [email, null, score]),
    ]);
    expect(await insert([])).toEqual({ written: 0, skipped: 0 });
  });

  test('on_conflict skips a row that exists, or updates only the columns that are given', async () => {
    const app = await open(PEOPLE);
    const insert = (on_conflict, rows, key) => app.act('insertRows', { table: 'people', on_conflict, rows, key });
    const [ada, bo] = [{ email: 'ada@x.test' }, { email: 'bo@x.test' }];
    expect(await insert('skip', [{ ...ada, score: 2 }, bo, { ...bo, score: 3 }])).toEqual({ written: 1, skipped: 2 });
    const rows = [{ ...ada, score: 2 }, { ...ada, score: 3 }, { ...bo, full_name: 'Bo' }, { email: 'cy@x.test' }];
    expect(await insert('update', rows)).toEqual({ written: 4, skipped: 0 });
    const expected = [
      ['ada@x.test', 'Ada', 3],
      ['bo@x.test', 'Bo', 5],
      ['cy@x.test', null, 5],
    ];
    expect(await stored(app)).toEqual(expected);

    // The second row has a new id and the address of another row, which must not be overwritten.
    const clash = [
      { id: 1, ...ada, score: 9 },
      { id: 99, ...bo, score: 9 },
    ];
    expect(await faultOf(insert('update', clash))).toMatchObject({ code: 'constraint_failed', details: { row: 2 } });
    expect((await faultOf(insert('update', rows, ['score']))).message).toContain('no unique index covers');
    expect(await stored(app)).toEqual(expected);
  });

  test('simultaneous upserts of one new value make one row, even without a unique index', async () => {
    const app = await open(`create table people (id ${autoKey}, email varchar(80), score integer)`);
    const upsert = (score) =>
      app.act('upsertRow', { table: 'people', column: 'email', value: 'bo@x.test', fields: { score } });
    const results = await Promise.all([1, 2, 3, 4, 5].map(upsert));
    expect(results.map(({ row }) => row.score)).toEqual([1, 2, 3, 4, 5]);
    expect(results.filter(({ inserted }) => inserted)).toHaveLength(1);
    expect(await stored(app, 'email')).toEqual([['bo@x.test']]);
    await app.exec(`insert into people (email) values ('bo@x.test')`);
    expect((await faultOf(upsert(6))).code).toBe('several_rows');
  });

  test('a bulk ask shows the rows that it overwrites, and is raised again if they change meanwhile', async () => {
    const app = await open(PEOPLE);
    await app.act('insertRows', { table: 'people', rows: people(600) });
    const rows = [...people(602), { email: 'ada@x.test', score: 7 }, { email: 'p1@x.test', score: 0 }];
    const params = { table: 'people', on_conflict: 'update', rows };
    const step = { id: 'save', app: key, action: 'insertRows', approval: true, params };
    let run = await app.run((await app.publish(source([step]))).id);
    const acceptAfter = async (sql) => {
      await app.exec(sql);
      await app.answer(run.id, run.pending_approvals[0].action_request_id);
      run = await app.call('fetch', { id: run.id });
      return run.pending_approvals?.[0]?.change;
    };
    const { change, action_request_id: id } = run.pending_approvals[0];
    expect([change.kind, change.count, change.rows[0]]).toEqual(['overwrite', 601, { email: 'ada@x.test', score: 1 }]);
    expect([change.rows.length, (await app.call('fetch', { id })).change.rows.length]).toEqual([10, 100]);
    expect((await acceptAfter('update people set score = 2 where id = 1')).rows[0].score).toBe(2);
    expect((await acceptAfter(`insert into people (email) values ('p602@x.test')`)).count).toBe(602);
    expect(await stored(app)).toHaveLength(602);
    await acceptAfter(`update people set full_name = 'Ada L' where id = 1`);
    expect([run.state, (await stored(app))[0]]).toEqual(['completed', ['ada@x.test', 'Ada L', 7]]);
  });

  test('an ask shows the row before and after, and is raised again if the row changes meanwhile', async () => {
    const app = await open(PEOPLE);
    const step = (action, value, fields) => ({
      ...{ id: action, app: key, action, approval: true },
      params: { table: 'people', column: 'email', value, fields },
    });
    const steps = [
      step('updateRow', 'ada@x.test', { score: 7 }),
      step('upsertRow', 'bo@x.test', { score: 8 }),
      step('deleteRow', 'ada@x.test'),
    ];
    let run = await app.run((await app.publish(source(steps))).id);
    const acceptAfter = async (sql) => {
      if (sql) await app.exec(sql);
      await app.answer(run.id, run.pending_approvals[0].action_request_id);
      run = await app.call('fetch', { id: run.id });
      return run.pending_approvals?.[0]?.change;
    };
    const ada = { id: 1, email: 'ada@x.test', full_name: 'Ada', score: 1 };
    expect(run.pending_approvals[0].change).toEqual({ kind: 'update', before: ada, after: { ...ada, score: 7 } });
    expect(await acceptAfter(`update people set full_name = 'Ada L'`)).toMatchObject({
      before: { full_name: 'Ada L', score: 1 },
    });
    expect(await acceptAfter()).toEqual({ kind: 'insert', before: null, after: { email: 'bo@x.test', score: 8 } });
    expect(await acceptAfter(`insert into people (email) values ('bo@x.test')`)).toMatchObject({
      kind: 'update',
      before: { score: 5 },
    });
    expect(await acceptAfter()).toMatchObject({ kind: 'delete', before: { score: 7 }, after: null });
    expect(await acceptAfter('update people set score = 9 where id = 1')).toMatchObject({ before: { score: 9 } });
    await acceptAfter();
    expect(run.state).toBe('completed');
    expect(await stored(app)).toEqual([['bo@x.test', null, 8]]);
  });
}
