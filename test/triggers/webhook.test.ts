import { createHmac } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { Fault } from '../../src/core/fault.ts';
import { scratch } from '../support/server.ts';
import { deliveries, keeping, MINUTE, republish, timedServer } from './support.ts';

const SECRET = 'whsec_c2hhcmVkIHNpZ25pbmcgc2VjcmV0';
const hmac = (data, encoding = 'hex', key = SECRET, algorithm = 'sha256') =>
  createHmac(algorithm, key).update(data).digest(encoding);

async function hook(source) {
  const server = await timedServer();
  await server.call('create_connection', { app: 'webhook', name: 'sender', settings: { secret: SECRET } });
  const { id, triggers, diagnostics } = await server.publish(source);
  const { url } = triggers[0];
  const post = (body, headers = {}) => fetch(url, { method: 'POST', body, headers });
  return { server, id, url, post, diagnostics, writes: server.probe.writes };
}

test('a file may fill the whole 10 MB of a request, although its base64 is larger', async () => {
  const { post } = await hook(
    keeping(
      '{webhook: {respond: when_finished}}',
      'trigger.body.base64.size',
      'output: "{{ steps.keep.output.value }}"',
    ),
  );
  const send = (bytes) => post(Buffer.alloc(bytes, 0xff), { 'content-type': 'application/pdf' });
  const limit = 10 * 1024 * 1024;
  expect(await (await send(limit)).json()).toBe(Math.ceil(limit / 3) * 4);
});

test('when_finished answers with the output, and keeps large integers exact', async () => {
  const { post } = await hook(
    keeping('{webhook: {respond: when_finished}}', 'trigger.body', 'output: "{{ steps.keep.output.value }}"'),
  );
  const response = await post('{"id":9007199254740993}');
  expect([response.status, await response.text()]).toEqual([200, '{"id":9007199254740993}']);
  expect(response.headers.get('countersign-run-id')).toMatch(/^run_/);
});

test('a number that would be stored as null is refused', async () => {
  const { post } = await hook(keeping('{webhook: {}}', 'trigger.body'));
  const headers = { 'content-type': 'application/json' };
  const response = await post('{"rates":[1,-1e400]}', headers);
  expect([response.status, await response.text()]).toEqual([400, expect.stringContaining('Send it as text')]);
  expect((await post('{"rates":[1,-1e308]}', headers)).status).toBe(202);
});

test('the caller of a run that pauses or fails learns only its id and state', async () => {
  const { post } = await hook(`name: Private
trigger: {webhook: {respond: when_finished}}
steps:
  - {id: gate, if: trigger.body.ask, checkpoint: A private title}
  - {id: boom, app: probe, action: fail}`);
  for (const [ask, status, state] of [
    [true, 202, 'approval_required'],
    [false, 500, 'failed'],
  ]) {
    const response = await post(JSON.stringify({ ask }));
    expect([response.status, await response.json()]).toEqual([status, { run_id: expect.any(String), state }]);
  }
});

test('the URL outlives republishing, rests while unpublished, is sealed, and ends when rotated', async () => {
  const { server, id, url, post } = await hook(keeping('webhook'));
  expect((await republish(server, id, keeping('webhook', 'trigger.body'))).triggers[0].url).toBe(url);
  const stored = await server.services.store.db.selectFrom('trigger_urls').selectAll().execute();
  expect(JSON.stringify(stored)).not.toContain(url.split('/').at(-1));
  await server.call('unpublish', { id, confirm: true });
  expect((await post('{}')).status).toBe(404);
  await republish(server, id, keeping('webhook'));
  expect((await post('{}')).status).toBe(202);

  const { triggers } = await server.call('rotate_trigger_url', { id, confirm: true });
  expect((await post('{}')).status).toBe(404);
  expect((await fetch(triggers[0].url, { method: 'POST' })).status).toBe(202);
  await server.settle();
  await server.call('delete_workflow', { id, confirm: true });
  expect((await fetch(triggers[0].url, { method: 'POST' })).status).toBe(404);
});

test('a trigger that a restore has held starts nothing until it is released', async () => {
  const { server, id, post } = await hook(keeping('webhook'));
  const { store } = server.services;
  await store.commit([store.db.insertInto('held_triggers').values({ space: '1', workflow: 'keep' })]);
  const response = await post('{}');
  expect([response.status, response.headers.get('retry-after'), await deliveries(server, id)]).toEqual([503, '60', []]);
  await store.commit([store.db.deleteFrom('held_triggers')]);
  expect((await post('{}')).status).toBe(202);
});

test('an accepted request reads nothing from the store', async () => {
  const { server, post } = await hook(
    'name: Quick\ntrigger: {webhook: {respond: when_finished}}\nsteps: [{id: one, set: 1}]\noutput: 1',
  );
  await post('{}');
  const reads = [vi.spyOn(server.services.store.db, 'selectFrom'), vi.spyOn(server.services.store, 'rows')];
  expect(await (await post('{}')).json()).toBe(1);
  expect(reads.flatMap((spy) => spy.mock.calls.filter(([table]) => table !== 'timers'))).toEqual([]);
});

test('credential headers, and any that repeat the URL, are not stored', async () => {
  const { server, url, writes } = await hook(keeping('webhook'));
  const credentials = { authorization: 'Bearer hush', cookie: 'a=hush', 'x-api-key': 'hush', 'x-gitlab-token': 'hush' };
  const headers = { ...credentials, 'x-original-url': url, 'x-event': 'push', 'idempotency-key': 'k1' };
  await fetch(`${url}?tag=a&tag=b&__proto__=c`, { method: 'POST', headers });
  await server.settle();
  expect(JSON.stringify(writes)).not.toMatch(/hush|hooks/);
  expect(writes[0]).toMatchObject({ body: null, headers: { 'x-event': 'push', 'idempotency-key': 'k1' } });
  expect(Object.entries(writes[0].query)).toEqual([
    ['tag', ['a', 'b']],
    ['__proto__', 'c'],
  ]);
});

test('a credential in the query is stored only for a version that reads it by name, or is from an earlier language', async () => {
  const { server, id, url, writes } = await hook(keeping('webhook', 'trigger.query'));
  const data = { author_id: '7', issueKey: 'A-1', page_token: 'p2' };
  const query = { ...data, token: 'hush', apiKey: 'hush', 'hub.verify_token': 'hush', key: 'hush', back: url };
  async function received(to = server) {
    const target = `${to.url}${new URL(url).pathname}?${new URLSearchParams(query)}`;
    const { run_id } = await (await fetch(target, { method: 'POST' })).json();
    await to.settle();
    return (await to.call('fetch', { id: `${run_id}#input` })).input.query;
  }
  async function inLanguage({ services: { store }, restart }, language) {
    await store.commit([store.db.updateTable('versions').set({ language })]);
    return restart();
  }
  expect([await received(), writes]).toEqual([data, [data]]);
  const byHand = await server.call('run_workflow', { id, query: { page: 1, token: 'hush' }, confirm: true });
  expect(JSON.stringify(byHand)).not.toContain('hush');

  await republish(server, id, keeping('webhook', 'trigger.query.token'));
  expect([await received(), writes.at(-1)]).toEqual([{ ...data, token: 'hush' }, 'hush']);

  await republish(server, id, keeping('webhook', 'trigger'));
  const upgraded = await inLanguage(server, 4);
  expect(await received(upgraded)).toEqual(query);
  await republish(upgraded, id, keeping('webhook', 'trigger.query.page_token'));
  expect(await received(await inLanguage(upgraded, 1))).toEqual(data);
});

test('a credential in the query reaches code, variables and called workflows that name it', async () => {
  const { server, id, url } = await hook(keeping('webhook'));
  await server.publish(`name: Called
steps: [{ id: read, set: "{{ trigger.input.request.token }}" }]
output: "{{ steps.read.output }}"`);
  async function outcomeOf(steps, to = server) {
    if (steps)
      await republish(to, id, `name: Hook\ntrigger: webhook\nsteps: [${steps}]\noutput: "{{ steps.last.output }}"`);
    const target = `${to.url}${new URL(url).pathname}?token=needed&sig=hush`;
    const { run_id } = await (await fetch(target, { method: 'POST' })).json();
    await expect
      .poll(async () => (await to.call('fetch', { id: run_id })).state, { timeout: 10_000 })
      .toBe('completed');
    const { output } = await to.call('fetch', { id: run_id });
    return [output, (await to.call('fetch', { id: `${run_id}#input` })).input.query];
  }
  for (const steps of [
    '{ id: last, code: "return trigger.query.token" }',
    '{ id: last, code: "const { token } = trigger.query; return token" }',
    `{ id: last, code: { source: "return input['token']", input: "{{ trigger.query }}" } }`,
    '{ id: last, set: "{% assign q = trigger.query %}{{ q.token }}" }',
    '{ id: all, set: "{{ trigger.query }}" }, { id: last, set: "{{ steps.all.output.token }}" }',
    '{ id: last, call: { workflow: called, input: { request: "{{ trigger.query }}" } } }',
  ])
    expect(await outcomeOf(steps), steps).toEqual(['needed', { token: 'needed' }]);

  expect(await outcomeOf('{ id: last, code: "return Object.keys(trigger.query).length" }')).toEqual([0, {}]);
  const { store } = server.services;
  await store.commit([store.db.updateTable('versions').set({ language: 1 })]);
  expect((await outcomeOf(undefined, await server.restart()))[0]).toBe(2);
});

test('a GET or HEAD starts nothing unless the workflow takes that method', async () => {
  const { server, id, url, writes } = await hook(keeping('webhook'));
  for (const method of ['GET', 'HEAD']) {
    const response = await fetch(url, { method });
    expect([response.status, response.headers.get('allow')]).toEqual([405, 'POST']);
  }
  await republish(server, id, keeping('{webhook: {methods: [GET]}}', 'trigger.query.n'));
  expect((await fetch(`${url}?n=1`, { method: 'HEAD' })).status).toBe(405);
  expect((await fetch(`${url}?n=2`)).status).toBe(202);
  await server.settle();
  expect(writes).toEqual(['2']);
});

test('trigger/webhook-raw-body: signed bodies arrive intact, and altered ones are refused and logged', async () => {
  const { server, id, post, writes } = await hook(
    keeping('{webhook: {signature: {connection: sender, scheme: github}}}', 'trigger.body | json | parse_json'),
  );
  const binary = Buffer.from([0, 255, 13, 10, 254, 128, 45, 45]);
  const form = new FormData();
  form.append('note', 'née');
  form.append('file', new Blob([binary], { type: 'image/png' }), 'café.png');
  const multipart = new Response(form);
  const bodies = [
    ['application/json', Buffer.from('{ "a" :\t1,\r\n"big": 9007199254740993 }  ')],
    ['application/x-www-form-urlencoded', Buffer.from('name=Zo%C3%AB+B&tag=1&tag=2')],
    [multipart.headers.get('content-type'), Buffer.from(await multipart.arrayBuffer())],
    ['text/plain', binary],
  ];
  for (const [type, bytes] of bodies) {
    const headers = { 'content-type': type, 'x-hub-signature-256': `sha256=${hmac(bytes)}` };
    expect((await post(bytes, headers)).status).toBe(202);
    await server.settle();
    expect(
      (
        await post(
          bytes.map((byte, index) => (index === 3 ? byte ^ 1 : byte)),
          headers,
        )
      ).status,
    ).toBe(401);
  }
  const content = { size: 8, base64: binary.toString('base64') };
  expect(writes).toEqual([
    { a: 1, big: 9007199254740993n },
    { name: 'Zoë B', tag: ['1', '2'] },
    { note: 'née', file: { filename: 'café.png', content_type: 'image/png', ...content } },
    { filename: 'file.txt', content_type: 'text/plain', ...content },
  ]);
  const log = (await deliveries(server, id)).map(({ outcome, reason }) => reason?.code ?? outcome);
  expect(log).toEqual(Array(4).fill(['signature_mismatch', 'accepted']).flat());
});

const BODY = '{"id":"evt_1"}';
const STANDARD_KEY = 'shared signing secret';
const SIGNERS = {
  'scheme: shopify': () => ({ 'x-shopify-hmac-sha256': hmac(BODY, 'base64') }),
  'header: X-Proof, algorithm: sha1, prefix: "sha1="': () => ({
    'x-proof': `sha1=${hmac(BODY, 'hex', SECRET, 'sha1').toUpperCase()}`,
  }),
  'scheme: stripe': (time) => ({ 'stripe-signature': `t=${time},v1=older,v1=${hmac(`${time}.${BODY}`)},v0=other` }),
  'scheme: slack': (time) => ({
    'x-slack-request-timestamp': time,
    'x-slack-signature': `v0=${hmac(`v0:${time}:${BODY}`)}`,
  }),
  "scheme: 'standard'": (time) => ({
    'svix-id': 'msg_1',
    'svix-timestamp': time,
    'svix-signature': `v1,${hmac(`msg_1.${time}.${BODY}`, 'base64', STANDARD_KEY)}`,
  }),
  'scheme: standard': (time) => ({
    'webhook-id': 'msg_1',
    'webhook-timestamp': time,
    'webhook-signature': `v1,older v1,${hmac(`msg_1.${time}.${BODY}`, 'base64', STANDARD_KEY)}`,
  }),
};

test.each(Object.entries(SIGNERS))('signatures are checked by %s', async (rule, sign) => {
  const { server, post, writes } = await hook(keeping(`{webhook: {signature: {connection: sender, ${rule}}}}`));
  const headers = sign(String(server.clock.now() / 1000));
  const codeOf = async (response) => (await (await response).json()).error?.code;
  expect(await codeOf(post(BODY, headers))).toBeUndefined();
  expect(await codeOf(post(`${BODY} `, headers))).toBe('signature_mismatch');
  expect(await codeOf(post(BODY))).toBe('signature_missing');
  await server.move(6 * MINUTE);
  expect(await codeOf(post(BODY, headers))).toBe(sign.length > 0 ? 'signature_expired' : undefined);
  expect(Object.keys(writes[0].headers).join()).not.toMatch(/signature|hmac|proof/);
});

test("Slack's handshake is answered and starts no run", async () => {
  const { server, id, post } = await hook(keeping('{webhook: {signature: {connection: sender, scheme: slack}}}'));
  const [body, time] = ['{"type":"url_verification","challenge":"abc"}', String(server.clock.now() / 1000)];
  const response = await post(body, {
    'x-slack-request-timestamp': time,
    'x-slack-signature': `v0=${hmac(`v0:${time}:${body}`)}`,
  });
  expect([await response.json(), await deliveries(server, id)]).toEqual([{ challenge: 'abc' }, []]);
});

test('without its secret a signed webhook takes nothing, and tells the cause to the log alone', async () => {
  const { server, id, post } = await hook(keeping('{webhook: {signature: {connection: sender, scheme: shopify}}}'));
  await server.call('delete_connection', { connection: 'sender', confirm: true });
  const response = await post(BODY, SIGNERS['scheme: shopify']());
  expect([response.status, await response.text()]).toEqual([503, expect.not.stringContaining('sender')]);
  expect(await deliveries(server, id)).toMatchObject([{ outcome: 'refused', reason: { code: 'connection_deleted' } }]);
});

test('trigger/webhook-retry: a delivery that is sent again has one run, also after a restart', async () => {
  const { server, id, url } = await hook(
    'name: Slow\ntrigger: {webhook: {deduplicate: X-Delivery}}\nsteps: [{id: wait, delay: 10s}]',
  );
  const send = async (to, delivery) => {
    const response = await fetch(to.url + new URL(url).pathname, {
      method: 'POST',
      body: '{}',
      headers: { 'x-delivery': delivery },
    });
    expect(response.status).toBe(202);
    return (await response.json()).run_id;
  };
  // The clock stands still, so an answer that waited for the workflow would never come.
  const [first, second] = await Promise.all([send(server, 'd1'), send(server, 'd1')]);
  const restarted = await server.restart();
  expect([second, await send(restarted, 'd1')]).toEqual([first, first]);
  expect(await send(restarted, 'd2')).not.toBe(first);
  expect(await deliveries(restarted, id, 'accepted')).toHaveLength(2);
  expect(await deliveries(restarted, id, 'duplicate')).toMatchObject([{ run_id: first }, { run_id: first }]);
});

test('deliveries can be told apart by a field, and one without an id is never dropped', async () => {
  const { server, post, writes } = await hook(keeping('{webhook: {deduplicate: {field: id}}}', 'trigger.body'));
  for (const body of [BODY, BODY, '{}', '{}']) await post(body);
  await server.settle();
  expect(writes).toEqual([{ id: 'evt_1' }, {}, {}]);
});

test.each([
  ['data.id', (id) => ({ data: { id } })],
  ['data.id', (id) => ({ 'data.id': id, data: { id: 'the same' } })],
  ['events[0].id', (id) => ({ events: [{ id }] })],
  ['0.id', (id) => [{ id }]],
])('the id may lie deeper in the body, at %s', async (field, bodyWith) => {
  const { server, id, post } = await hook(keeping(`{webhook: {deduplicate: {field: "${field}"}}}`));
  for (const body of [bodyWith(0), bodyWith(0), bodyWith(1), { data: {} }]) await post(JSON.stringify(body));
  expect(await deliveries(server, id, 'accepted')).toHaveLength(3);
  expect(await deliveries(server, id, 'duplicate')).toHaveLength(1);
  expect(await deliveries(server, id, 'no_id')).toMatchObject([
    { run_id: expect.any(String), reason: { message: expect.stringContaining(field) } },
  ]);
});

test("webhook-id also finds Svix's spelling of it", async () => {
  const { server, id, post } = await hook(keeping('{webhook: {deduplicate: webhook-id}}'));
  for (const delivery of ['msg_1', 'msg_1']) await post('{}', { 'svix-id': delivery });
  expect(await deliveries(server, id, 'accepted')).toHaveLength(1);
});

test('security/content-type-confusion: JSON shaped like a file is plain data', async () => {
  const marker = join(scratch(), 'marker.txt');
  writeFileSync(marker, 'the content of the marker');
  const { server, post } = await hook(
    keeping('{webhook: {respond: when_finished}}', 'trigger.body', 'output: "{{ trigger.body }}"'),
  );
  const file = { filename: marker, filepath: marker, path: marker, content_type: 'text/plain', size: 25 };
  const response = await post(JSON.stringify({ file, files: { file } }), { 'content-type': 'application/json' });
  expect(await response.json()).toEqual({ file, files: { file } });
  const run = await server.call('fetch', { id: response.headers.get('countersign-run-id') });
  expect(JSON.stringify(run)).not.toMatch(/content of the marker|base64/);
  expect((await post(JSON.stringify({ file }), { 'content-type': 'multipart/form-data; boundary=x' })).status).toBe(
    400,
  );
});

test('bodies are read as senders really label them, and unreadable ones are refused', async () => {
  const { server, post, writes } = await hook(keeping('webhook', 'trigger.body'));
  const cases = [
    ['application/x-www-form-urlencoded', '{"sum":"1+1=2&"}', 202],
    ['Application/JSON; charset=utf-8', '\ufeff[1]', 202],
    ['application/xml', '<a>1</a>', 202],
    ['application/x-www-form-urlencoded', 'off=50%', 202],
    ['multipart/form-data; boundary=b', '--b\r\nContent-Disposition: form-data; name=text\r\n\r\nhi\r\n--b--', 202],
    ['application/json', '{"a":', 400],
    ['application/x-www-form-urlencoded', 'name=Zo%EB', 400],
    ['application/x-www-form-urlencoded', 'a&'.repeat(10_001), 413],
  ];
  for (const [type, body, status] of cases) {
    expect([body.slice(0, 20), (await post(body, { 'content-type': type })).status]).toEqual([
      body.slice(0, 20),
      status,
    ]);
    await server.settle();
  }
  expect(writes).toEqual([{ sum: '1+1=2&' }, [1], '<a>1</a>', { off: '50%' }, { text: 'hi' }]);
});

test('the delivery log keeps the latest 200 refusals, and pages through them among the runs', async () => {
  const { server, id, url, post } = await hook(keeping('webhook'));
  await post('{}');
  for (let count = 0; count < 205; count++) await (await fetch(url)).text();
  await post('{}');
  const outcomes = [];
  let cursor: string | undefined;
  do {
    const page = await server.call('list_deliveries', { id, cursor });
    outcomes.push(...page.items.map(({ outcome }) => outcome));
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
  expect(outcomes).toEqual(['accepted', ...Array(200).fill('refused'), 'accepted']);
});

test.each([
  ['rate_limited', 429],
  ['unavailable', 503],
])('a server that is %s says when to come back', async (code, status) => {
  const { server, post } = await hook(keeping('webhook'));
  vi.spyOn(server.services.engine, 'start').mockRejectedValue(
    new Fault(code, 'Later.', { details: { retry_after_seconds: 7 } }),
  );
  const response = await post('{}');
  expect([response.status, response.headers.get('retry-after')]).toEqual([status, '7']);
});

test('saving and publishing warn of a triggered ask that nobody would be told of', async () => {
  const server = await timedServer();
  const codes = async (trigger) =>
    (
      await server.publish(`name: ${trigger}\ntrigger: ${trigger}\nsteps: [{id: gate, checkpoint: Go on}]`)
    ).diagnostics.map(({ code }) => code);
  expect([await codes('manual'), await codes('webhook')]).toEqual([[], ['local_links', 'ask_unannounced']]);
  const draft = 'name: Draft\ntrigger: webhook\nsteps: [{id: gate, checkpoint: Go on}]';
  const { diagnostics } = await server.call('create', { type: 'workflow', source: draft });
  expect(diagnostics).toMatchObject([{ code: 'ask_unannounced' }]);
});

test('publishing warns of a local address and of a server that ends at a reboot', async () => {
  const server = await timedServer({ isBackground: true });
  const codes = async (source) => (await server.publish(source)).diagnostics.map(({ code }) => code);
  expect([await codes(keeping('manual')), await server.services.triggers.hasLive()]).toEqual([[], false]);
  expect(await codes(keeping('{schedule: "0 9 * * *"}'))).toEqual(['stops_at_reboot']);
  expect(await codes(keeping('webhook'))).toEqual(['local_links', 'stops_at_reboot']);
  expect(await server.services.triggers.hasLive()).toBe(true);
});
