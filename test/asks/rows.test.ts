import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { findOverwritten } from '../../src/apps/builtin/sql/overwritten.ts';
import { LIMITS } from '../../src/core/limits.ts';
import { hasBrowser, ownerPage } from '../support/browser.ts';
import { runCliOnTerminal } from '../support/cli.ts';
import { httpMcp } from '../support/mcp.ts';
import { scratch, serverInProcess } from '../support/server.ts';
import { source } from '../support/workflows.ts';
import { button, sees } from '../web/support.ts';
import { announcingServer, askOf, submit } from './support.ts';

const ROWS = Array.from({ length: 2_050 }, (_, at) => ({ id: at + 2, name: `<b>Customer ${at + 1}` }));
const step = (action, params, approval = {}) => ({
  ...{ id: action, app: 'sqlite', action, approval },
  params: { table: 'people', ...params },
});
const insertAll = (approval) =>
  step('insertRows', { rows: '{{ trigger.input.rows }}', on_conflict: 'update' }, approval);
const rename = (approval) => step('updateRow', { column: 'id', value: 1, fields: { name: 'Al' } }, approval);

async function connectPeople(server, rest = {}) {
  const path = join(scratch(), 'people.db');
  const db = new Sqlite(path).exec(`create table people (id integer primary key, name text, city text);
    insert into people values (1, 'Ada', 'Oslo')`);
  await server.call('create_connection', { app: 'sqlite', name: 'people', settings: { path }, ...rest });
  return db;
}

test('a bulk write is one ask, whose rows an MCP client, a personal link and a terminal page through', async () => {
  const server = await announcingServer();
  const db = await connectPeople(server);
  db.exec("insert into people values (2, '<i>Bo', null)");
  const run = await server.start([insertAll({ approvers: ['cy@example.com'], notify: ['mail'] })], {}, { rows: ROWS });
  const { rows } = run.pending_approvals[0];
  expect([run.pending_approvals.length, rows.count]).toEqual([1, 2_050]);

  const mcp = await httpMcp(server);
  const read = [];
  for (let cursor = ''; cursor !== null; ) {
    const page = await mcp.call('fetch', { id: rows.id, ...(cursor && { cursor }) });
    read.push(...page.items);
    cursor = page.next_cursor;
  }
  expect(read).toEqual(ROWS);

  const answers = [
    ['Your decision', '\r'],
    ['21 to 40', '\x03'],
  ];
  const { screen } = await runCliOnTerminal(server.environment, ['inbox'], answers);
  expect(screen).toMatch(/1 row will be overwritten.*"<i>Bo".*40: {"id":41,/s);

  expect(server.mailTo('cy@example.com')[0].text).toContain('2,050 rows');
  const link = server.linkOf('cy@example.com');
  const last = await (await fetch(`${link}?rows=2000`)).text();
  expect(last.match(/&lt;b&gt;Customer \d+/g)).toEqual(
    ROWS.slice(2_000).map(({ name }) => name.replace('<b>', '&lt;b&gt;')),
  );
  expect(last).toMatch(/1 row will be overwritten.*&lt;i&gt;Bo/s);
  await submit(link, { action: 'accept' });
  await server.settle();
  expect(db.prepare('select count(*) from people').pluck().get()).toBe(2_051);
});

test('a bulk ask finds the rows that it overwrites as their unique index compares them', async () => {
  const server = await serverInProcess();
  (await connectPeople(server)).exec('create unique index place on people (name collate nocase, city)');
  const rows = [{ name: 'ADA', city: 'Oslo' }];
  const run = await server.run((await server.publish(source([insertAll()]))).id, { rows });
  expect(run.pending_approvals[0].change.rows).toEqual([{ name: 'Ada', city: 'Oslo' }]);
});

test('a bulk ask reads no more stored rows than an output may hold', async () => {
  const queries = Array(3).fill({ sql: '', values: [] });
  const rows = [{ text: 'x'.repeat(LIMITS.outputBytes / 2) }];
  await expect(findOverwritten(queries, async () => ({ rows, changes: 0 }))).rejects.toThrow('Write fewer rows');
});

test('a changed row goes back to the same approver with their edit, and a rejection then stands', async () => {
  const server = await announcingServer();
  const db = await connectPeople(server);
  const run = await server.start([rename({ approvers: ['cy@example.com'], notify: ['mail'], editable: true })]);
  db.exec(`update people set city = 'Rome'`);
  await submit(server.linkOf('cy@example.com'), { action: 'accept', 'a.fields.name': 'Alan' });
  await server.settle();
  const link = server.linkOf('cy@example.com');
  expect(await (await fetch(link)).text()).toMatch(/no longer as it was shown.*<td>Ada<\/td><td>Alan<\/td>.*Rome/s);
  await submit(link, { action: 'reject' });
  await server.settle();

  // The row is again as it was first approved, but that approval is spent.
  db.exec(`update people set city = 'Oslo'`);
  const retried = await server.call('retry_run', { id: run.id, confirm: true });
  expect(retried.pending_approvals).toMatchObject([{ approvers: ['cy@example.com'] }]);
  expect(db.prepare('select name from people').pluck().get()).toBe('Ada');
});

test('a long row fits an MCP result, and an ask that was stored without its row runs whatever the row is now', async () => {
  const server = await serverInProcess();
  const db = await connectPeople(server);
  db.prepare('update people set city = ?').run('Oslo '.repeat(7_000));
  const run = await server.run((await server.publish(source([rename()]))).id);
  const shown = await (await httpMcp(server)).call('fetch', { id: run.id });
  expect(shown.pending_approvals[0].change).toMatchObject({ kind: 'update', after: { name: 'Al' } });

  // As version 0.4 stored it.
  const { store, asks } = server.services;
  const { row, ...content } = (await asks.get(askOf(run))).content;
  await store.commit([store.db.updateTable('asks').set({ content: JSON.stringify(content) })]);
  db.exec(`update people set city = 'Rome'`);
  expect((await server.answer(run.id, askOf(run))).session.state).toBe('completed');
  expect(db.prepare('select name, city from people').raw().get()).toEqual(['Al', 'Rome']);
});

test('where the policy asks before reads too, a model is not shown the row', async () => {
  const server = await serverInProcess();
  await connectPeople(server, { ask_policy: 'all' });
  const run = await server.run((await server.publish(source([rename()]))).id);
  const mcp = await httpMcp(server);
  for (const id of [run.id, askOf(run)]) expect(JSON.stringify(await mcp.call('fetch', { id }))).not.toContain('Oslo');
  expect((await server.call('fetch', { id: askOf(run) })).change.before.city).toBe('Oslo');
});

test.skipIf(!hasBrowser)(
  'the web app pages through the rows, and shows a row beside what it will be',
  async ({ skip }) => {
    const server = await serverInProcess();
    if (server.environment.COUNTERSIGN_DATABASE_URL) skip();
    (await connectPeople(server)).exec("insert into people values (2, 'Bo', null)");
    const run = await server.run((await server.publish(source([insertAll(), rename()]))).id, { rows: ROWS });
    const page = await ownerPage(server, `/runs/${run.id}`);
    await sees(page, '2,050 rows');
    await page.getByRole('region', { name: 'Overwritten' }).getByRole('row', { name: '2 Bo' }).waitFor();
    await button(page, 'Next rows').click();
    await page.getByRole('cell', { name: '<b>Customer 200', exact: true }).waitFor();
    await page.getByLabel('Go to row').fill('2050');
    await page.keyboard.press('Enter');
    await sees(page, 'Rows 2050 to 2050');
    await button(page, 'Accept').click();
    await page.getByRole('row', { name: 'name Ada Al', exact: true }).waitFor();
  },
);
