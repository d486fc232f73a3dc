import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { byteService } from '../support/files.ts';
import { scratch } from '../support/server.ts';
import { probeServer, source, write } from '../support/workflows.ts';

test("a webhook's body may be a list or a text in a mocked run, and a failed run shows what it was given", async () => {
  const server = await probeServer();
  const { id } = await server.publish(
    source([{ id: 'a', set: '{{ trigger.body[0].n | plus: 1 }}' }], { trigger: 'webhook' }),
  );
  expect((await server.call('run_workflow', { id, input: [{ n: 1 }], mock: {} })).steps).toMatchObject([{ output: 2 }]);
  const csv = await server.call('run_workflow', { id, text: 'n\n1', mock: {} });
  expect(csv).toMatchObject({ state: 'failed', trigger: { body: 'n\n1' } });
  expect(await server.run(id, [{ n: 'x' }])).toMatchObject({ state: 'failed', trigger: { body: [{ n: 'x' }] } });
});

test('a mocked run reads, sends nothing, asks nobody, and says what it would have done', async () => {
  const server = await probeServer();
  const steps = [
    { id: 'look', app: 'probe', action: 'read', params: { value: 'real' } },
    {
      id: 'why',
      human_input: {
        title: 'Why?',
        questions: [{ name: 'cause', type: 'select', options: ['late', 'lost'], required: true }],
      },
    },
    { id: 'nap', delay: '3d' },
    write('send', '{{ steps.look.output.value }} {{ steps.why.output.values.cause }}', {
      approval: { quorum: 2, editable: true },
    }),
  ];
  const { id } = await server.call('create', {
    type: 'workflow',
    source: source(steps, { output: '{{ steps.send.output }}' }),
  });
  const run = await server.call('run_workflow', { id, mock: { why: { cause: 'lost' }, send: { id: 7 } } });
  expect(run).toMatchObject({ state: 'completed', output: { id: 7 }, version: null, title: 'Test' });
  expect(run.steps).toMatchObject([
    { status: 'completed' },
    { status: 'mocked', would_ask: { type: 'human_input', title: 'Why?', questions: [{ name: 'cause' }] } },
    { status: 'mocked' },
    {
      status: 'mocked',
      input: { value: 'real lost' },
      would_send: { action: 'write' },
      would_ask: { type: 'tool_approval', quorum: 2, editable: true },
    },
  ]);
  expect(server.writes).toEqual([]);
  expect((await server.call('list', { type: 'ask' })).items).toEqual([]);
  expect((await server.call('list', { type: 'run' })).items).toEqual([]);
  expect((await server.call('list', { type: 'run', parent: id })).items).toMatchObject([{ id: run.id }]);
  const rejected = await server.call('run_workflow', { id, mock: { send: { decision: 'rejected' } } });
  expect(rejected).toMatchObject({ state: 'failed', error: { code: 'rejected' } });
  await expect(server.call('run_workflow', { id, mock: { sned: 1 } })).rejects.toThrow(/Did you mean "send"/);
  await expect(server.run(id, {})).rejects.toMatchObject({ code: 'not_published' });
});

test('a mock answers a question that is named like a part of a decision, and refuses an unknown decision', async () => {
  const server = await probeServer();
  const text = source([{ id: 'why', human_input: { title: 'Why?', questions: [{ name: 'reason' }] } }], {
    output: '{{ steps.why.output.values.reason }}',
  });
  const { id } = await server.call('create', { type: 'workflow', source: text });
  const mocked = (why) => server.call('run_workflow', { id, mock: { why } });
  expect((await mocked({ reason: 'late' })).output).toBe('late');
  expect((await mocked({ decision: 'reject' })).error.message).toContain('"rejected"');
});

test('a mock can fail a step, and says when a value is missing only because a write was not sent', async () => {
  const server = await probeServer();
  const steps = [
    { id: 'each', for_each: { items: [1, 2], steps: [write('save', '{{ item }}', { on_error: 'continue' })] } },
    write('order', 1),
    { id: 'tell', set: 'Your reference is {{ steps.order.output.ref }}' },
  ];
  const { id } = await server.call('create', { type: 'workflow', source: source(steps) });
  const mocked = (mock) => server.call('run_workflow', { id, mock });
  expect(await mocked({})).toMatchObject({ state: 'failed', note: expect.stringContaining('mock.order') });
  expect(await mocked({ order: {} })).not.toHaveProperty('note');
  const run = await mocked({ order: { ref: 7 }, 'each[0]/save#error': 'It is down.' });
  expect(run.state).toBe('completed');
  expect(run.steps.filter((step) => step.id.endsWith('save'))).toMatchObject([
    { status: 'failed', error: { message: expect.stringContaining('It is down.') } },
    { status: 'mocked' },
  ]);
  expect((await mocked({ 'order#error': 'No.' })).error.message).toBe('Step order: No.');
});

test('a mocked run waits out a 429 before it reads again, and counts the rows of a bulk write', async () => {
  const server = await probeServer();
  let freeAt = 0;
  const { url: baseUrl } = await byteService((_, response) => {
    freeAt ||= Date.now() + 900;
    if (Date.now() < freeAt) response.writeHead(429, { 'retry-after': '1' }).end();
    else response.writeHead(200, { 'content-type': 'application/json' }).end('[{"n": 1}, {"n": 2}, {"n": 3}]');
  });
  const path = join(scratch(), 'shop.db');
  new Sqlite(path).exec('create table items (n integer)').close();
  await server.call('create_connection', { app: 'http', name: 'api', settings: { baseUrl } });
  await server.call('create_connection', { app: 'sqlite', name: 'shop', settings: { path } });
  const steps = [
    { id: 'get', app: 'http', action: 'request', connection: 'api', retry: 2, params: { method: 'GET', url: '/' } },
    {
      id: 'save',
      app: 'sqlite',
      action: 'insertRows',
      params: { table: 'items', rows: '{{ steps.get.output.body }}' },
    },
  ];
  const { id } = await server.publish(source(steps, { output: '{{ steps.save.output.written }}' }));
  expect(await server.call('run_workflow', { id, mock: {} })).toMatchObject({ state: 'completed', output: 3 });
});
