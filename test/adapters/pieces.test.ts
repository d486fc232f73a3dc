import { createHmac } from 'node:crypto';
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { fakeClock } from '../support/clock.ts';
import { hasMariaDb, startMariaDb } from '../support/mariadb.ts';
import { serverInProcess } from '../support/server.ts';
import { act, pieceServer, resolve, selfSigned, standIn, workflow } from './support.ts';

const soon = (check) => vi.waitFor(check, { timeout: 30_000, interval: 100 });

describe.skipIf(!hasMariaDb)('the MySQL piece, on MariaDB', () => {
  it('resolves its table dropdown, and writes only after an approval', async () => {
    const [server, { port, query, stop }] = await Promise.all([pieceServer(), startMariaDb()]);
    onTestFinished(stop);
    await query(`create database shop; use shop;
      create table orders (id int primary key); create table refunds (id int primary key, cause text);
      create user clerk@'127.0.0.1' identified by 'open-sesame'; grant all on shop.* to clerk@'127.0.0.1'`);
    expect(await server.call('add_app', { source: 'piece:mysql@0.2.7' })).toMatchObject({
      key: 'mysql-piece',
      actions: 6,
    });
    const settings = { host: '127.0.0.1', port, user: 'clerk', password: 'open-sesame', database: 'shop' };
    await server.call('create_connection', { app: 'mysql-piece', name: 'shop', settings });

    const { data } = await resolve(server, 'mysql-piece', 'insert_row');
    expect(
      data
        .find(({ key }) => key === 'table')
        .preview.map(({ id }) => id)
        .sort(),
    ).toEqual(['orders', 'refunds']);

    const params = { table: 'refunds', values: { id: 1, cause: '{{ trigger.input.cause }}' } };
    const steps = [
      { id: 'refund', app: 'mysql-piece', action: 'insert_row', connection: 'shop', approval: true, params },
    ];
    const run = await server.run((await server.publish(workflow('Refund', steps))).id, { cause: "it's late" });
    expect(run.state).toBe('approval_required');
    expect(await query('select * from shop.refunds')).toEqual([]);
    const { session } = await server.answer(run.id, run.pending_approvals[0].action_request_id);
    expect(session.state).toBe('completed');
    expect(await query('select * from shop.refunds')).toEqual([{ id: 1, cause: "it's late" }]);

    // The database's own refusal leaves no doubt to ask about.
    await expect(act(server, 'mysql-piece', 'insert_row', { table: 'refunds', values: { id: 1 } })).rejects.toThrow(
      'Duplicate',
    );

    await query(`create table shop.big (id bigint primary key, price decimal(30, 18), zip bigint(5) zerofill);
      insert into shop.big values (7, 12.5, 1234), (9007199254740992, null, null), (9007199254740993, 1.000000000000000001, null)`);
    const find = async (condition, args = []) =>
      (await act(server, 'mysql-piece', 'find_rows', { table: 'big', condition, args })).data.results;
    const big = { id: 9007199254740993n, price: '1.000000000000000001', zip: null };
    expect(await find('price > 0')).toEqual([{ id: 7, price: 12.5, zip: '01234' }, big]);
    expect(await find('id = ?', [big.id])).toEqual([big]);
    await act(server, 'mysql-piece', 'insert_row', { table: 'big', values: { id: 9007199254740995n } });
    expect(await find('id > 9007199254740993')).toMatchObject([{ id: 9007199254740995n }]);

    // What a template inserts stays a value.
    await query(
      `create table shop.people (name varchar(9), flag bit(1), key (flag)); insert into shop.people values ('Ada', 1), ('0', 0)`,
    );
    const publish = async (name, action, params) =>
      (await server.publish(workflow(name, [{ id: 'q', app: 'mysql-piece', action, connection: 'shop', params }]))).id;
    const [x, n] = ['{{ trigger.input.x }}', '{{ trigger.input.n }}'];
    const finding = (name, condition, args) => publish(name, 'find_rows', { table: 'people', condition, args });
    const outcome = async (id, input) => {
      const run = await server.run(id, input);
      const { steps } = await server.call('fetch', { id: run.id });
      return run.error?.message ?? steps[0].output.results?.map(({ name }) => name);
    };
    const equal = await finding('Equal', 'name = ? limit ?', [x, n]);
    for (const value of [0, false]) expect(await outcome(equal, { x: value, n: 5 })).toEqual(['0']);
    for (const value of [{ name: 1 }, [0]]) expect(await outcome(equal, { x: value, n: 5 })).toContain('args.0 got');
    expect(await outcome(await finding('Among', 'name in (?)', [x]), { x: [0, 'Bo'] })).toEqual(['0']);
    expect(await outcome(await finding('Flag', 'flag = ?', [x]), { x: true })).toEqual(['Ada']);
    expect(await outcome(await finding('Written', '?', [{ name: x }]), { x: 0 })).toEqual(['0']);
    expect(await outcome(await finding('Raw', '?', ['{{ trigger.input.x | raw }}']), { x: { name: 'Ada' } })).toEqual([
      'Ada',
    ]);
    expect(await outcome(await finding('Quoted', "name like '%?%'", [x]), { x: 0 })).toContain('inside quotes');
    const update = await publish('Set', 'update_row', {
      table: 'people',
      values: x,
      search_column: 'name',
      search_value: '0',
    });
    expect(await outcome(update, { x: { name: { name: 1, flag: 1 } } })).toContain('values.name got');
    await server.run(await publish('Add', 'execute_query', { query: 'insert people values (?, ?)', args: x }), {
      x: ['Cy', true],
    });
    expect(await query('select name from shop.people where flag = 1')).toEqual([{ name: 'Ada' }, { name: 'Cy' }]);
  });
});

describe('the Baserow piece', () => {
  const baserow = ({ method, path, headers }) => {
    if (headers.authorization !== 'Token baserow-token') return [401, { error: 'ERROR_TOKEN_DOES_NOT_EXIST' }];
    if (path === '/api/database/tables/all-tables/') return [200, [{ id: 11, name: 'Customers', database_id: 1 }]];
    if (path === '/api/database/fields/table/11/') {
      const fields = [
        { id: 1, name: 'Name', type: 'text', read_only: false },
        { id: 2, name: 'Age', type: 'number', read_only: false },
      ];
      return [200, fields];
    }
    if (path === '/api/database/rows/table/11/')
      return [200, method === 'POST' ? { id: 5 } : { count: 1, results: [{ id: 5 }] }];
  };
  const connect = (server, apiUrl, token = 'baserow-token') =>
    server.call('create_connection', { app: 'baserow', name: 'rows', settings: { apiUrl, token } });

  it('resolves table, then field, and the columns of a row', async () => {
    const [server, service] = await Promise.all([pieceServer(), standIn(baserow)]);
    await server.call('add_app', { source: 'piece:baserow@0.10.0' });
    await expect(connect(server, service.url, 'wrong-token')).rejects.toMatchObject({ code: 'check_failed' });
    await connect(server, service.url);

    expect((await resolve(server, 'baserow', 'baserow_find_row', {})).data.map(({ key }) => key)).toEqual([
      'table_id',
      'field_value',
    ]);
    const input = { table_id: 'Customers', field_name: 'Name', field_value: 'Ada' };
    expect(await resolve(server, 'baserow', 'baserow_find_row', input)).toMatchObject({
      complete: true,
      input: { table_id: 11 },
    });
    const found = await act(server, 'baserow', 'baserow_find_row', input, { confirm: false });
    expect(found.data).toMatchObject({ found: true, id: 5 });

    await act(server, 'baserow', 'baserow_create_row', {
      table_id: 'Customers',
      table_fields: { Name: 'Ada', Age: '36' },
    });
    expect(JSON.parse(service.requests.at(-1).text)).toEqual({ Name: 'Ada', Age: 36 });
  });

  it('refuses a self-signed certificate, though it switches verification off', async () => {
    const certificate = selfSigned();
    const service = await standIn(baserow, certificate);
    const [server, trusting] = await Promise.all([pieceServer(), pieceServer({ trust: certificate.file })]);
    for (const each of [server, trusting]) await each.call('add_app', { source: 'piece:baserow@0.10.0' });
    await expect(connect(server, service.url)).rejects.toThrow(/self.signed certificate/);
    expect(service.requests).toEqual([]);
    await connect(trusting, service.url);
  });

  it('is installed again, as it was pinned, by a server that lacks its files', async () => {
    const [server, service] = await Promise.all([pieceServer({ isShared: false }), standIn(baserow)]);
    await server.call('add_app', { source: 'piece:baserow@0.10.0' });
    await server.stop();
    const pieces = join(server.environment.COUNTERSIGN_HOME, 'pieces');
    rmSync(pieces, { recursive: true });

    const other = await serverInProcess({ environment: server.environment });
    expect((await other.call('fetch', { id: '1:app:baserow' })).actions).toHaveLength(13);
    await connect(other, service.url);
    expect(readdirSync(pieces)).toEqual(['@activepieces+piece-baserow@0.10.0']);
  });
});

describe('the Slack piece', () => {
  async function slack(post = () => [200, { ok: true, ts: '1.2' }]) {
    const certificate = selfSigned();
    const answers = {
      '/api/auth.test': () => [200, { ok: true, team_id: 'T1' }],
      '/api/users.list': () => [200, { ok: true, members: [], response_metadata: { next_cursor: '' } }],
      '/api/conversations.list': ({ text }) => {
        const [channel, next_cursor] = text.includes('cursor=two')
          ? [{ id: 'C2', name: 'refunds' }, '']
          : [{ id: 'C1', name: 'general' }, 'two'];
        return [200, { ok: true, channels: [channel], response_metadata: { next_cursor } }];
      },
      '/api/chat.postMessage': post,
    };
    const service = await standIn((request) => answers[request.path]?.(request), certificate);
    const server = await pieceServer({ standIns: { 'slack.com': service.port }, trust: certificate.file });
    await server.call('add_app', { source: 'piece:slack@0.17.9' });
    const settings = { botToken: 'xoxb-stand-in', signingSecret: 'signing-secret' };
    await server.call('create_connection', { app: 'slack-piece', name: 'team', settings });
    const posts = () => service.requests.filter(({ path }) => path === '/api/chat.postMessage');
    return { server, posts };
  }
  const message = { channel: 'refunds', text: 'Hello' };

  it('resolves a channel on a later page by its label, and posts to its id', async () => {
    const { server, posts } = await slack();
    const resolved = await resolve(server, 'slack-piece', 'send_channel_message', message);
    expect(resolved).toMatchObject({ complete: true, params: { channel: { id: 'C2', label: 'refunds' } } });
    await act(server, 'slack-piece', 'send_channel_message', message);
    expect(new URLSearchParams(posts()[0].text).get('channel')).toBe('C2');

    const signIn = { app: 'slack-piece', name: 'mine', settings: { clientId: 'id', clientSecret: 'client-secret' } };
    expect((await server.call('create_connection', signIn)).authorization_url).toMatch(/^https:\/\/slack.com\/oauth/);
  });

  it("keeps Slack's own client from sending a lost write again", async () => {
    const answers = [
      [200, { ok: false, error: 'not_in_channel' }],
      [502, {}],
    ];
    const { server, posts } = await slack(() => answers.shift() ?? [200, { ok: true }]);
    await expect(act(server, 'slack-piece', 'send_channel_message', message)).rejects.toThrow('not_in_channel');
    const lost = await act(server, 'slack-piece', 'send_channel_message', message);
    expect(lost.pending_approvals).toMatchObject([{ reason: 'outcome_unknown' }]);
    expect(posts()).toHaveLength(2);
  });

  it('starts runs for signed events of its own team', async () => {
    const { server } = await slack();
    const trigger = { app: 'slack-piece', trigger: 'new_reaction_added', connection: 'team' };
    const published = await server.publish(workflow('React', [{ id: 'note', set: { seen: true } }], { trigger }));
    const deliver = (event, secret = 'signing-secret') => {
      const body = JSON.stringify(event);
      const signature = `v0=${createHmac('sha256', secret).update(`v0:1:${body}`).digest('hex')}`;
      const headers = {
        'content-type': 'application/json',
        'x-slack-request-timestamp': '1',
        'x-slack-signature': signature,
      };
      return fetch(published.triggers[0].url, { method: 'POST', headers, body });
    };
    const reaction = (team_id) => ({
      team_id,
      event: { type: 'reaction_added', reaction: 'eyes', item: { channel: 'C1' } },
    });
    expect(await (await deliver({ challenge: 'abc' })).text()).toBe('abc');
    expect((await deliver(reaction('T1'), 'another-secret')).status).toBe(401);
    await deliver(reaction('T2'));
    expect((await server.call('list', { type: 'run' })).items).toEqual([]);
    await soon(async () => {
      await deliver(reaction('T1'));
      expect((await server.call('list', { type: 'run' })).items).toHaveLength(1);
    });
  });
});

it("takes an early piece's credentials from the connection, where it has them as a property", async () => {
  const certificate = selfSigned();
  const service = await standIn(() => [200, { bases: [{ id: 'app1', name: 'Sales' }] }], certificate);
  const server = await pieceServer({ standIns: { 'api.airtable.com': service.port }, trust: certificate.file });
  const { key } = await server.call('add_app', { source: 'piece:airtable@0.2.0' });
  await server.call('create_connection', { app: key, name: 'early', settings: { token: 'airtable-token' } });
  const { data } = await resolve(server, 'airtable-piece', 'airtable_create_record');
  expect(data).toMatchObject([{ key: 'base', preview: [{ id: 'app1', label: 'Sales' }] }]);
  expect(service.requests).toMatchObject([
    { path: '/v0/meta/bases', headers: { authorization: 'Bearer airtable-token' } },
  ]);
});

it('pauses for the Delay piece, through a restart', async () => {
  const clock = fakeClock(new Date().toISOString());
  const server = await pieceServer({ clock });
  await server.call('add_app', { source: 'piece:delay@0.3.26' });
  const steps = [{ id: 'wait', app: 'delay', action: 'delayFor', params: { unit: 'hours', delayFor: 2 } }];
  const run = await server.run(
    (await server.publish(workflow('Wait', steps, { output: '{{ steps.wait.output }}' }))).id,
  );
  expect(run.state).toBe('waiting');
  await server.stop();

  const again = await serverInProcess({ environment: server.environment, clock });
  clock.move(3 * 3_600_000);
  await soon(async () =>
    expect((await again.call('fetch', { id: run.id })).output).toEqual({ delayForInMs: 7_200_000, success: true }),
  );
});

it('finds pieces that could be added', async () => {
  const server = await serverInProcess();
  const { items } = await server.call('list', { type: 'app', search: 'no-code' });
  expect(items).toMatchObject([{ id: 'piece:baserow', add: 'countersign apps add piece:baserow' }]);
  await expect(server.call('add_app', { source: 'piece:--global' })).rejects.toThrow('names no piece');
});
