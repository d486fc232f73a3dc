import { setTimeout as delay } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { FairSlots } from '../../src/core/fair-slots.ts';
import { post, startLedger } from '../support/ledger.ts';
import { rowsOfCount } from '../support/rows.ts';
import { freshEnvironment, serverProcess } from '../support/server.ts';
import { source } from '../support/workflows.ts';

const WEBHOOK = { trigger: { webhook: {} } };

test('a budget of bytes serves a request larger than itself, and keeps room for another key', async () => {
  const budget = new FairSlots({ total: 90, reserved: 30 });
  const order = [];
  const take = (key, bytes) => budget.take(key, undefined, bytes).then((release) => order.push(key) && release);
  const releases = await Promise.all([take('flood', 25), take('flood', 25)]);
  const waiting = take('flood', 25);
  (await take('other', 500))();
  expect(order).toEqual(['flood', 'flood', 'other']);
  releases[0]();
  await waiting;
});

test('webhooks that together are twice the heap are all accepted and all end', async () => {
  const ledger = await startLedger(() => delay(20));
  const environment = await freshEnvironment({ NODE_OPTIONS: '--max-old-space-size=128' });
  const server = await serverProcess({ environment });
  await server.call('create_connection', { app: 'http', name: 'ledger', settings: { baseUrl: ledger.url } });
  const params = { method: 'POST', url: '/rows', body: '{{ trigger.body }}' };
  const { triggers } = await server.publish(source([post('send', '/rows', { params })], WEBHOOK));
  const body = JSON.stringify({ text: 'é€'.repeat(1_000_000) });
  const send = async () => {
    const response = await fetch(triggers[0].url, {
      method: 'POST',
      body,
      headers: { 'content-type': 'application/json' },
    });
    await response.text();
    return response.status === 429 ? send() : response.status;
  };
  expect(await Promise.all(Array.from({ length: 52 }, send))).toEqual(Array(52).fill(202));
  await expect.poll(() => ledger.count('/rows'), { timeout: 50_000 }).toBe(52);
  expect(server.child.exitCode).toBeNull();
});

test('items that wait for a person hold no memory, though their arguments together are more than the heap', async () => {
  const ledger = await startLedger();
  const server = await serverProcess({
    environment: await freshEnvironment({ NODE_OPTIONS: '--max-old-space-size=128' }),
  });
  await server.call('create_connection', { app: 'http', name: 'ledger', settings: { baseUrl: ledger.url } });
  const params = { method: 'POST', url: '/{{ item }}', body: { text: '{{ item }}: {{ trigger.input.text }}' } };
  const for_each = { items: '{{ (1..30) }}', concurrency: 30, steps: [post('send', '', { params, approval: true })] };
  const { id } = await server.publish(source([{ id: 'each', for_each }]));
  const run = await server.run(id, { text: '€'.repeat(2_500_000) }, { wait_seconds: 50 });
  expect([run.state, run.pending_approvals.length]).toEqual(['approval_required', 30]);
  const { session } = await server.answer(run.id, run.pending_approvals[0].action_request_id);
  expect([session.pending_approvals.length, ledger.counts.size]).toEqual([29, 1]);
});

test('a run whose journal is larger than the heap can be looked at', async () => {
  const server = await serverProcess({
    environment: await freshEnvironment({ NODE_OPTIONS: '--max-old-space-size=128' }),
  });
  const for_each = { items: '{{ (1..5000) }}', steps: [{ id: 'one', set: '{{ trigger.input.text }}' }] };
  const run = await server.run(
    (await server.publish(source([{ id: 'each', for_each }]))).id,
    { text: 'x'.repeat(15_000) },
    { wait_seconds: 50 },
  );
  expect([run.state, run.steps.at(-1).id]).toEqual(['completed', 'each[4999]/one']);
});

test('a run that kills the server twice is set aside with a notice, others go on, and it can be retried', async () => {
  let server;
  let isDeadly = true;
  const ledger = await startLedger(async (path) => {
    if (path === '/deadly' && isDeadly) await server.kill();
  });
  server = await serverProcess();
  const { environment } = server;
  await server.call('create_connection', { app: 'http', name: 'ledger', settings: { baseUrl: ledger.url } });
  await server.call('create_connection', {
    app: 'webhook',
    name: 'alarm',
    settings: { url: `${ledger.url}/notice`, secret: 'a long enough secret' },
  });
  const deadly = post('look', '', { params: { method: 'GET', url: '/deadly' } });
  const { id } = await server.publish(source([post('first', '/first'), deadly], { on_failure: { notify: ['alarm'] } }));
  const nap = await server.publish(source([{ id: 'nap', delay: '3s' }], { name: 'Nap' }));
  const innocent = await server.run(nap.id, {}, { wait_seconds: 0 });
  server.run(id, { rows: rowsOfCount(20_000) }, { wait_seconds: 0 }).catch(() => {});
  await expect.poll(() => server.child.signalCode).toBe('SIGKILL');
  // Hold the reply until the new process is known, so that it is the one that is killed.
  const starting = serverProcess({ environment });
  server = { kill: async () => (await starting).kill() };
  const second = await starting;
  await expect.poll(() => second.child.signalCode).toBe('SIGKILL');

  server = await serverProcess({ environment });
  await expect.poll(() => ledger.count('/notice')).toBe(1);
  const [failed] = (await server.call('list', { type: 'run', state: 'failed' })).items;
  expect((await server.call('fetch', { id: failed.id })).error).toMatchObject({
    code: 'crashed_server',
    message: expect.stringContaining('died 2 times'),
  });
  await expect.poll(async () => (await server.call('fetch', { id: innocent.id })).state).toBe('completed');
  isDeadly = false;
  expect((await server.call('retry_run', { id: failed.id, confirm: true })).state).toBe('completed');
  expect([ledger.count('/first'), ledger.count('/deadly')]).toEqual([1, 3]);
});
