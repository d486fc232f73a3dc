import { createHmac } from 'node:crypto';
import { expect, test, vi } from 'vitest';
import { smtpServer } from '../support/smtp.ts';
import { MINUTE, receiver, timedServer } from './support.ts';

const gated = (approval) => `name: Refund
steps:
  - {id: pay, app: probe, action: write, approval: {${approval}}, params: {value: "{{ trigger.input.value }}"}}`;
const noticesOf = async (server, query = {}) => (await server.call('list_notices', query)).items;
const connect = (server, app, name, settings) => server.call('create_connection', { app, name, settings });

async function hooked(answer = undefined) {
  const server = await timedServer();
  const { url, requests } = await receiver(answer);
  await connect(server, 'webhook', 'hook', { url, secret: 'whsec_c2VjcmV0IGtleQ==' });
  return { server, requests };
}

test('approval/early-answer: an ask that is answered from inside its notice runs its step once', async () => {
  const outcomes = [];
  const { server } = await hooked(async ({ body: { data } }) => {
    outcomes.push((await server.answer(data.session_id, data.action_request_id)).results[0].outcome);
    return [200, 'ok'];
  });
  const { id } = await server.publish(gated('notify: hook'));
  const values = Array.from({ length: 50 }, (_, index) => index);
  await Promise.all(values.map((value) => server.run(id, { value }, { wait_seconds: 0 })));
  await server.settle();
  expect(outcomes).toEqual(Array(50).fill('accepted'));
  expect(server.probe.writes.toSorted((one, other) => one - other)).toEqual(values);
  expect(await server.services.store.db.selectFrom('runs').select('state').distinct().execute()).toEqual([
    { state: 'completed' },
  ]);
});

test('a notice is signed, retried under one id across a restart, and then not sent again', async () => {
  const statuses = [[500, '<h1>No /services/secret-path</h1>'], [429, '', { 'retry-after': '120' }], [204]];
  let { server, requests } = await hooked(async () => statuses.shift());
  const run = await server.run((await server.publish(gated('notify: hook'))).id, { value: 1 });
  await server.settle();
  const [{ action_request_id: about, url }] = run.pending_approvals;
  expect(await noticesOf(server, { about })).toMatchObject([
    { state: 'pending', attempts: 1, error: { message: "The receiver answered 500. Check the connection's url." } },
  ]);
  server = await server.restart(MINUTE);
  await server.settle();
  await server.move(MINUTE);
  expect(requests).toHaveLength(2);
  await server.move(MINUTE);
  await server.move(600 * MINUTE);
  const [notice] = await noticesOf(server);
  expect(notice).toMatchObject({ state: 'sent', attempts: 3 });
  expect(requests.map(({ headers }) => headers['webhook-id'])).toEqual(Array(3).fill(notice.id));
  const [{ headers, raw, body }] = requests;
  const signature = createHmac('sha256', 'secret key')
    .update(`${notice.id}.${headers['webhook-timestamp']}.${raw}`)
    .digest('base64');
  expect(headers['webhook-signature']).toBe(`v1,${signature}`);
  expect(body).toMatchObject({ type: 'ask.raised', url, data: { arguments: { value: 1 } } });
});

test('nothing is sent for an ask that has closed, neither a retry nor a reminder', async () => {
  const { server, requests } = await hooked(async () => [503, '']);
  const run = await server.run((await server.publish(gated('notify: hook, remind_after: 1h'))).id, { value: 1 });
  await server.settle();
  await server.answer(run.id, run.pending_approvals[0].action_request_id, 'reject');
  await server.move(120 * MINUTE);
  expect(requests).toHaveLength(1);
  expect(await noticesOf(server)).toMatchObject([{ event: 'ask.raised', state: 'dropped' }]);
});

test('a notice that never gets through ends as failed', async () => {
  const { server, requests } = await hooked(async () => [503, '']);
  await server.run((await server.publish(gated('notify: hook'))).id, { value: 1 });
  for (let count = 0; count < 32; count++) await server.move(60 * MINUTE);
  expect([requests.length, await noticesOf(server, { state: 'failed' })]).toMatchObject([30, [{ attempts: 30 }]]);
});

test('each approver has an email of their own, and one who is refused repeats nobody else', async () => {
  let isFull = true;
  const mail = await smtpServer({
    onRcptTo: ({ address }, _, done) =>
      done(isFull && address.startsWith('b@') ? Object.assign(new Error('Full'), { responseCode: 452 }) : undefined),
  });
  const server = await timedServer();
  await connect(server, 'smtp', 'mail', mail.settings);
  const { id } = await server.publish(
    gated('approvers: [a@example.com, A@example.com, b@example.com], notify: [mail, mail]'),
  );
  await server.run(id, { value: 'line\nOpen https://elsewhere.example' });
  await server.settle();
  isFull = false;
  await server.move(MINUTE);
  expect(mail.messages.map(({ recipients }) => recipients)).toEqual([['a@example.com'], ['b@example.com']]);
  expect(mail.messages[0].text).toContain('value: "line\\nOpen https://elsewhere.example"');
});

test("Slack is sent users' text as text, and a dead webhook is refused when it is connected", async () => {
  const server = await timedServer();
  const slack = await receiver(async ({ body }) => (body.text ? [200, 'ok'] : [400, 'no_text']));
  const dead = await receiver(async () => [410, 'channel_is_archived']);
  await expect(connect(server, 'slack-webhook', 'old', { url: dead.url })).rejects.toThrow(/channel_is_archived/);
  await connect(server, 'slack-webhook', 'slack', { url: slack.url });
  const { id } = await server.publish(
    gated('title: "{{ trigger.input.value }}", description: "{{ trigger.input.long }}", notify: slack'),
  );
  const run = await server.run(id, { value: '<!channel> *now*', long: '&'.repeat(900) });
  await server.settle();
  const { raw, body } = slack.requests[1];
  expect(raw).not.toContain('<!channel>');
  expect(body.blocks.map(({ text }) => text.type)).toEqual(['plain_text', 'plain_text', 'mrkdwn']);
  expect(body.blocks[1].text.text.length).toBeLessThanOrEqual(3000);
  expect(body.blocks[2].text.text).toBe(`<${run.pending_approvals[0].url}|Open in Countersign>`);
});

test('a failed run is announced each time it fails, and is logged where nobody is named', async () => {
  const { server, requests } = await hooked();
  const warn = vi.spyOn(server.services.log, 'warn');
  const failing = 'name: Doomed\nsteps: [{id: boom, app: probe, action: fail}]\n';
  const run = await server.run((await server.publish(`${failing}on_failure: {notify: hook}`)).id);
  await server.settle();
  await server.call('retry_run', { id: run.id, confirm: true });
  await server.settle();
  const notice = { type: 'run.failed', text: expect.stringContaining('The probe refuses.'), data: { run_id: run.id } };
  expect(requests.map(({ body }) => body)).toMatchObject([notice, notice]);
  expect(warn).not.toHaveBeenCalled();

  const unseen = await server.run((await server.publish(failing)).id);
  await server.settle();
  expect(warn.mock.calls).toEqual([
    [expect.objectContaining({ run: unseen.id }), expect.stringContaining('on_failure')],
  ]);
});

test('publishing says when a notice would go back to its sender', async () => {
  const server = await timedServer();
  const { settings } = await smtpServer();
  await connect(server, 'smtp', 'plain', settings);
  const directed = await connect(server, 'smtp', 'directed', { ...settings, noticesTo: 'desk@example.com' });
  expect(directed.notices_to).toBe('desk@example.com');
  const warnings = async (source) =>
    (await server.publish(source)).diagnostics.filter(({ code }) => code === 'notices_to_sender');
  const toSender = [{ message: expect.stringContaining(settings.from) }];
  const [warning] = await warnings(gated('notify: plain'));
  expect([warning]).toMatchObject(toSender);
  expect(gated('notify: plain').split('\n')[warning.line - 1]).toContain(`id: ${warning.step}`);
  expect(await warnings(`${gated('notify: directed')}\non_failure: {notify: plain}`)).toMatchObject(toSender);
  expect(await warnings(gated('notify: directed'))).toEqual([]);
  expect(await warnings(gated('notify: plain, approvers: desk@example.com'))).toEqual([]);
});

test("notices to a receiver that hangs delay neither a delay nor another receiver's notice", async () => {
  const hanging = [];
  let isHanging = true;
  const { server, requests } = await hooked(() => (isHanging ? new Promise((answer) => hanging.push(answer)) : [200]));
  const other = await receiver();
  await connect(server, 'webhook', 'other', { url: other.url, secret: 'whsec_c2VjcmV0IGtleQ==' });
  const { id } = await server.publish(gated('notify: hook'));
  await Promise.all(Array.from({ length: 220 }, (_, value) => server.run(id, { value }, { wait_seconds: 0 })));
  await expect.poll(() => requests).toHaveLength(24);

  const source = 'name: Later\nsteps: [{id: nap, delay: 2m}, {id: ask, checkpoint: {title: Go?, notify: other}}]';
  await server.run((await server.publish(source)).id, {}, { wait_seconds: 0 });
  server.clock.move(2 * MINUTE);
  await expect.poll(() => other.requests).toHaveLength(1);
  expect((await server.call('check_server')).checks).toContainEqual({
    name: 'timers',
    status: 'warning',
    message: expect.stringMatching(/^Notices or polls through the connection "hook" are 120 s late/),
  });
  isHanging = false;
  for (const answer of hanging) answer([200]);
  await server.settle();
  expect(requests).toHaveLength(220);
});
