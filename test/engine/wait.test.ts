import { expect, test } from 'vitest';
import { Fault } from '../../src/core/fault.ts';
import { fakeClock } from '../support/clock.ts';
import { probeServer, source, statuses, write } from '../support/workflows.ts';
import { connectShop } from '../web/support.ts';

const URL_OF_DONE = '{{ waits.done.url }}';
const done = (wait = {}) => ({ id: 'done', wait });
const OUTPUT = { output: '{{ steps.done.output }}' };
const post = (url, body = {}, headers = {}) => fetch(url, { method: 'POST', body: JSON.stringify(body), headers });
const settled = async (server, { id }, state) => {
  await expect.poll(async () => (await server.fetch(id)).state).toBe(state);
  return server.fetch(id);
};

test('only the first POST counts, also after a restart, and a GET or a wrong secret changes nothing', async () => {
  let server = await probeServer();
  const run = await server.start([write('send', URL_OF_DONE), done()], {}, OUTPUT);
  expect([run.state, statuses(run).done, run.pending_approvals]).toEqual(['waiting', 'waiting', []]);
  expect(run.steps[1].waits_for).toBe('callback');
  server = await server.restart();
  const url = server.url + new URL(server.writes[0]).pathname;

  expect(await (await fetch(url)).text()).toContain('<form method="post">');
  expect((await post(url.replace(/.$/, (last) => (last === '0' ? '1' : '0')))).status).toBe(404);
  expect(
    (await fetch(url, { method: 'POST', body: '{', headers: { 'content-type': 'application/json' } })).status,
  ).toBe(400);
  expect((await server.fetch(run.id)).state).toBe('waiting');

  const headers = { 'x-event': 'signed', authorization: 'Bearer theirs', 'x-original-url': url };
  const replies = await Promise.all([0, 1, 2, 3].map((n) => post(`${url}?n=${n}&access_token=theirs`, { n }, headers)));
  const first = replies.findIndex(({ status }) => status === 202);
  expect(replies.map(({ status }) => status).sort()).toEqual([200, 200, 200, 202]);
  const { output } = await settled(server, run, 'completed');
  expect(output).toMatchObject({ body: { n: first }, query: { n: String(first) }, expired: false });
  expect(Object.keys(output.query)).toEqual(['n']);
  const stored = await server.services.store.db.selectFrom('callbacks').selectAll().execute();
  expect(JSON.stringify(stored)).toMatch(/^(?!.*theirs).*signed/);
  expect(Object.keys(output.headers).filter((name) => name in headers)).toEqual(['x-event']);
  expect(await (await post(url)).json()).toEqual({ run_id: run.id, accepted: false });
});

test('the secret is sent, but is nowhere in the store, and a masked URL is of no use to another run', async () => {
  const server = await probeServer({
    behave(value) {
      if (value.fails) throw new Fault('app_error', `Cannot reach ${value.fails}`);
    },
  });
  const steps = [
    { id: 'link', code: { input: URL_OF_DONE, source: 'return encodeURIComponent(input)' } },
    write('send', '{{ steps.link.output }}', { approval: { title: URL_OF_DONE } }),
    write('fail', { fails: URL_OF_DONE }, { on_error: 'continue' }),
    done(),
  ];
  const run = await server.decide(await server.start(steps, {}, OUTPUT));
  const url = decodeURIComponent(server.writes[0]);
  const masked = (await server.fetch(`${run.id}#step:done`)).step.input.url;
  expect(await (await post(masked)).text()).toContain('masked form');

  await server.start([write('send', ['{{ trigger.input.url }}', URL_OF_DONE]), done()], { url: masked });
  expect(server.writes.at(-1)[0]).toBe(masked);

  await post(url, { echo: url });
  expect((await settled(server, run, 'completed')).output.body).toEqual({ echo: masked });
  const { db } = server.services.store;
  for (const table of ['journal', 'asks', 'callbacks', 'audit', 'runs'])
    expect(JSON.stringify(await db.selectFrom(table).selectAll().execute())).not.toContain(url.slice(-32));
});

test('an ask masks a URL that it finds in the row to be changed', async () => {
  const server = await probeServer();
  const select = await connectShop(server);
  const update = (id, fields, approval) => {
    const params = { table: 'orders', column: 'id', value: 1042, fields };
    return { id, app: 'sqlite', action: 'updateRow', connection: 'shop', params, approval };
  };
  const steps = [update('keep', { email: URL_OF_DONE }, false), update('change', { total: 1 }, true), done()];
  const run = await server.start(steps);
  const [{ email: url }] = select('select email from orders');
  expect([url, run.pending_approvals[0].change.before.email].map((text) => text.includes('-masked'))).toEqual([
    false,
    true,
  ]);
  expect((await server.decide(run)).state).toBe('waiting');
});

test('a callback that comes while a read is still sending the URL is kept', async () => {
  const server = await probeServer();
  server.probe.app.actions.read.run = async (_, { value }) => (await post(value, { early: true })).status;
  const run = await server.start([{ ...write('send', URL_OF_DONE), action: 'read' }, done()], {}, OUTPUT);
  expect([run.steps[0].output, run.output.body]).toEqual([202, { early: true }]);
});

test('each loop item and each call has its own URL, and a callback brings its files', async () => {
  const server = await probeServer();
  const output = '{{ steps.done.output.body.scan.text }}';
  await server.publish(source([write('send', URL_OF_DONE), done()], { name: 'Inner', output }));
  const inside = [write('own', URL_OF_DONE), { id: 'inner', call: 'Inner' }, done()];
  const each = { items: [1, 2], concurrency: 2, steps: inside, output: '{{ steps.inner.output }}' };
  const run = await server.start([{ id: 'each', for_each: each }], {}, { output: '{{ steps.each.output }}' });
  expect(new Set(server.writes).size).toBe(4);
  for (const url of server.writes) {
    const body = new FormData();
    body.set('scan', new Blob([url.slice(-49, -33)]), 'scan.txt');
    expect((await fetch(url, { method: 'POST', body })).status).toBe(202);
  }
  const scans = (await settled(server, run, 'completed')).output;
  expect(scans.sort()).toEqual(
    server.writes
      .slice(2)
      .map((url) => url.slice(-49, -33))
      .sort(),
  );
});

test('another workflow can send a URL that it finds in state, and a mocked run of it cannot', async () => {
  const server = await probeServer();
  const state = (op, rest) => ({ id: 'url', state: { op, key: 'url', shared: true, ...rest } });
  const run = await server.start([state('set', { value: URL_OF_DONE }), done()]);
  const { id } = await server.publish(
    source([state('get'), { ...write('send', '{{ steps.url.output.value }}'), action: 'read' }]),
  );
  await server.call('run_workflow', { id, mock: {} });
  await server.run(id);
  const { value: stored } = await server.call('get_state', { key: 'url' });
  const replies = [];
  for (const url of [stored, ...server.probe.reads]) replies.push((await post(url)).status);
  expect(replies).toEqual([404, 404, 202]);
  await settled(server, run, 'completed');
});

test('expiry and cancelling close the URL, a retry opens it again, and a failed run keeps its callback', async () => {
  const clock = fakeClock();
  let isBroken = true;
  const server = await probeServer({
    clock,
    behave(value) {
      if (value === 'next' && isBroken) throw new Fault('app_error', 'Not now.');
    },
  });
  const start = async (...steps) => {
    const index = server.writes.length;
    return { ...(await server.start([write('send', URL_OF_DONE), ...steps], {}, OUTPUT)), url: server.writes[index] };
  };
  const retry = ({ id }) => server.call('retry_run', { id, confirm: true });
  const failing = await start(done({ expires_in: '1h' }));
  const continuing = await start(done({ expires_in: "{{ '1h' }}", on_expire: 'continue' }), {
    id: 'rest',
    delay: '9d',
  });
  const cancelled = await start(done());
  const broken = await start(write('next', 'next'), done({ expires_in: '1h' }));
  await server.call('cancel_run', { id: cancelled.id, confirm: true });
  clock.move(3_600_000);
  expect((await settled(server, failing, 'failed')).error.code).toBe('expired');
  await expect.poll(async () => (await server.fetch(continuing.id)).steps[1].output?.expired).toBe(true);
  const replies = await Promise.all([failing, continuing, cancelled, broken].map(({ url }) => post(url, { n: 1 })));
  expect(replies.map(({ status }) => status)).toEqual([410, 410, 410, 202]);

  isBroken = false;
  expect((await retry(broken)).output.body).toEqual({ n: 1 });
  expect((await retry(failing)).state).toBe('waiting');
  await post(failing.url, { n: 2 });
  expect((await settled(server, failing, 'completed')).output.body).toEqual({ n: 2 });
});

test('is checked before a run, and is mocked', async () => {
  const server = await probeServer();
  const create = (steps, dry_run) => server.call('create', { type: 'workflow', source: source(steps), dry_run });
  const codes = async (...steps) => (await create(steps, true)).diagnostics.map(({ code }) => code);
  const send = (value) => ({ id: 'send', set: value });
  expect([
    await codes(send('{{ waits.don.url }}'), done()),
    await codes(send('{{ waits.done.link }}'), done()),
    await codes(send('{{ steps.done.url }}'), done()),
    await codes(send(URL_OF_DONE), { id: 'each', for_each: { items: [1], steps: [done()] } }),
    await codes(send(1), done({ url_of: 'send' })),
    await codes(done('10m')),
    await codes(done({ expires_in: 30 })),
    await codes(send('{{ waits.done.url | base64_encode }}'), done()),
  ]).toEqual([
    ['unknown_step_reference'],
    ['unknown_path'],
    ['unknown_path'],
    ['out_of_scope_reference'],
    ['unknown_step_reference'],
    ['invalid_value'],
    ['invalid_value'],
    ['masked_url'],
  ]);

  const { id } = await create([write('send', URL_OF_DONE), done({ expires_in: '1d', on_expire: 'continue' })]);
  const mocked = async (mock) => (await server.call('run_workflow', { id, mock })).steps[1];
  expect(await mocked({})).toMatchObject({
    status: 'mocked',
    would_wait_for_callback: true,
    output: { expired: false },
  });
  expect((await mocked({ done: { body: 7 } })).output).toEqual({ body: 7, headers: {}, query: {}, expired: false });
  expect((await mocked({ done: { expired: true } })).output).toMatchObject({ body: null, expired: true });
  expect((await mocked({ done: { status: 'signed' } })).error.message).toContain('{body, headers, query}');
});

test('a timeout around a wait closes its URL, and passes over no callback that was accepted', async () => {
  const clock = fakeClock();
  const server = await probeServer({ clock });
  const group = { id: 'group', timeout: '1h', on_error: 'continue', branches: [{ steps: [done()] }] };
  const steps = [write('send', URL_OF_DONE), group, { id: 'rest', checkpoint: 'Go on?' }];
  const [silent, answered] = [await server.start(steps), await server.start(steps)];
  // As if the server had stopped between storing the callback and waking its run.
  const { runs, store, waitUrls } = server.services;
  await store.commit([runs.callbacks.fill(await waitUrls.verify(server.writes[1]), { body: 'yes' })]);
  clock.move(2 * 3_600_000);
  expect((await settled(server, silent, 'approval_required')).steps[2].error.code).toBe('timed_out');
  expect((await post(server.writes[0])).status).toBe(410);
  expect((await settled(server, answered, 'approval_required')).steps[2].output.body).toBe('yes');
});
