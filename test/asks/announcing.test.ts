import { describe, expect, test } from 'vitest';
import { Fault } from '../../src/core/fault.ts';
import { agentSource, sessionsOf } from '../agents/setup.ts';
import { joined, keyOf, refusal } from '../identity/support.ts';
import { scriptedModel } from '../support/model.ts';
import { probeApp } from '../support/probe-app.ts';
import { source, write } from '../support/workflows.ts';
import { announcingServer, answer, askOf, HOUR } from './support.ts';

const [ANN, BO] = ['ann@example.com', 'bo@example.com'];
const losing = () =>
  probeApp(() => {
    throw new Fault('app_error', 'The service answered 500.', { uncertain: true });
  });
const fail = { id: 'fail', app: 'probe', action: 'fail' };
const channelsOf = async (server) =>
  (await server.call('list_notices')).items.map(({ connection, event }) => `${event} ${connection}`);

test.each([
  [
    "the step's notify, though its approval did not apply",
    { approval: { if: false, notify: 'hook' } },
    { on_failure: { notify: 'mail' } },
    'mail',
  ],
  ['on_failure', {}, { on_failure: { notify: 'hook' } }, 'mail'],
  ["the space's default", {}, {}, 'hook'],
])("an unknown outcome and a policy's ask are announced through %s", async (_, step, rest, fallback) => {
  const server = await announcingServer({ probe: losing() });
  await server.call('update_space', { notify: [fallback] });
  const run = await server.start([write('pay', 1, step)], rest);
  await server.call('set_ask_policy', { connection: 'probe', ask_policy: 'writes' });
  await server.run(run.workflow, {});
  await server.settle();
  expect(await channelsOf(server)).toEqual(['ask.raised hook', 'ask.raised hook']);
  expect(server.posted().map(({ data }) => data.reason)).toEqual([
    'outcome_unknown',
    expect.stringContaining('policy'),
  ]);
});

test("a called workflow's unknown outcome goes through its own on_failure", async () => {
  const server = await announcingServer({ probe: losing() });
  await server.publish(source([write('pay', 1)], { name: 'Inner', on_failure: { notify: 'hook' } }));
  await server.start([{ id: 'inner', call: 'inner' }]);
  expect(await channelsOf(server)).toEqual(['ask.raised hook']);
});

test.each([
  [
    'was edited below its condition',
    [write('pay', 500, { approval: { if: 'arguments.value > 100', approvers: 'owner', editable: true } })],
    { arguments: { value: 90 } },
  ],
  [
    'followed a guarded checkpoint',
    [{ id: 'gate', checkpoint: { title: 'Sure?', in_person: true } }, write('pay', 1)],
    undefined,
  ],
])('no client sends again a lost write that %s', async (_, steps, response) => {
  const server = await announcingServer({ probe: losing() });
  const run = await server.start(steps);
  await answer(server, run, { response });
  const again = answer(server.relayed(), await server.fetch(run.id), { response: { values: { resolution: 'retry' } } });
  expect([await refusal(again), server.probe.writes.length]).toEqual(['direct_decision_required', 1]);
});

test("a default notice tells nothing of a private session's ask, except to a person who may answer it", async () => {
  const server = await announcingServer();
  const model = await scriptedModel(({ last }) => [['checkpoint', { title: `Is ${last} right?`, description: last }]]);
  await model.connect(server);
  await server.call('create', { type: 'agent', source: agentSource('') });
  await server.call('update_space', { notify: ['hook', 'mail'] });
  const ann = await joined(server, ANN, ['approver']);
  await ann.call('choose_channel', { connection: 'mail', chosen: true });
  const sessions = sessionsOf(server);
  const session = await sessions.start('my salary');
  await server.settle();
  const toAll = () => [...server.posted(), ...server.mail.messages.filter((each) => !each.recipients.includes(ANN))];
  expect(toAll()).toHaveLength(2);
  expect(JSON.stringify(toAll())).not.toContain('salary');
  expect(server.posted()[0]).toMatchObject({ url: session.pending_approvals[0].url, data: { private: true } });
  expect(server.mailTo(ANN)[0].text).toContain('my salary');

  await server.call('share_session', { session_id: session.id });
  await sessions.send(session, 'the menu');
  await server.settle();
  expect(server.posted().at(-1).subject).toBe('Is the menu right?');

  await server.call('create', {
    type: 'agent',
    source: agentSource('asks: { quorum: 5 }').replace('Support', 'Stalled'),
  });
  await sessions.start('my salary', { agent_id: 'stalled' });
  await server.settle();
  expect(server.posted().map(({ type }) => type)).toContain('ask.stalled');
  expect(JSON.stringify(server.posted())).not.toContain('salary');
});

test('deleting the connection of the default notices says so, and takes it out of the default', async () => {
  const server = await announcingServer();
  await server.call('update_space', { notify: ['hook', 'mail'] });
  const { details } = await server.call('delete_connection', { connection: 'hook' }).catch((error) => error);
  expect(details.summary).toContain('default notices');
  await server.call('delete_connection', { connection: 'hook', confirm: true });
  expect((await server.call('whoami')).space.notify).toEqual(['mail']);
});

test('an unknown outcome that nothing announces is in the log', async () => {
  const server = await announcingServer({ probe: losing() });
  const warnings = [];
  server.services.log.warn = (fields, message) => warnings.push({ ...fields, message });
  const run = await server.start([write('pay', 1)]);
  expect(warnings).toMatchObject([{ run: run.id, announced: false, message: expect.stringContaining('unknown') }]);
});

test("the space's default announces a checkpoint, a gateway's ask and a failure, and only an admin sets it", async () => {
  const server = await announcingServer();
  expect(await refusal((await keyOf(server, ['read', 'author', 'run'])).call('update_space', { notify: [] }))).toBe(
    'insufficient_scope',
  );
  expect(await refusal(server.call('update_space', { notify: ['probe'] }))).toBe('wrong_connection');
  expect(await server.call('update_space', { notify: ['hook'] })).toMatchObject({ notify: ['hook'] });
  // on_failure is for trouble, which a checkpoint is not.
  await server.start([{ id: 'ask', checkpoint: 'Sure?' }], { on_failure: { notify: 'mail' } });
  await server.start([fail]);
  const { id } = await server.publish(source([write('pay', 1)], { name: 'Pay' }));
  await server.call('offer_in_gateway', { workflow: id });
  void server.call('call_gateway_tool', { tool: 'pay', arguments: {} }).catch(() => {});
  await expect.poll(() => server.posted().map(({ type }) => type)).toEqual(['ask.raised', 'run.failed', 'ask.raised']);
  expect(server.mail.messages).toEqual([]);
  await server.answer(server.posted()[2].data.run_id, server.posted()[2].data.action_request_id, 'reject');
});

describe('repeats', () => {
  async function repeated(server, id, count, inputOf = () => ({})) {
    const runs = [];
    for (let index = 0; index < count; index++) runs.push(await server.run(id, inputOf(index)));
    await server.settle();
    return runs;
  }

  test('a failure is announced once, and its repeats together an hour later, across a restart', async () => {
    const server = await announcingServer();
    const { workflow } = await server.start([fail], { on_failure: { notify: 'hook' } });
    const runs = await repeated(server, workflow, 20);
    await server.start([fail], { name: 'Other', on_failure: { notify: 'hook' } });
    expect(server.posted().map(({ subject }) => subject)).toEqual(['"Test" failed', '"Other" failed']);
    const later = await server.restart(HOUR);
    await later.settle();
    expect(server.posted().slice(2)).toMatchObject([
      { subject: '"Test" failed (20 times)', data: { count: 20, run_id: runs.at(-1).id } },
    ]);
    expect((await later.call('list_notices', { about: runs[0].id })).items).toMatchObject([{ state: 'counted' }]);
    await later.move(HOUR);
    await repeated(later, workflow, 1);
    expect(server.posted().slice(3)).toMatchObject([{ data: { count: 1 } }]);
  });

  test('unknown outcomes of one action are one ask, whatever they sent, and answered ones are not counted', async () => {
    const server = await announcingServer({ probe: losing() });
    const { workflow } = await server.start(
      [write('pay', '{{ trigger.input.n }}')],
      { on_failure: { notify: 'hook' } },
      { n: -1 },
    );
    const runs = await repeated(server, workflow, 5, (n) => ({ n }));
    await answer(server, runs[4], { action: 'reject' });
    await server.move(HOUR);
    expect(
      server
        .posted()
        .filter(({ type }) => type === 'ask.raised')
        .map(({ data }) => [data.count, data.arguments.value]),
    ).toEqual([
      [1, -1],
      [4, 3],
    ]);
  });

  test('asks that differ are each announced, and so is the same one once the last has been answered', async () => {
    const server = await announcingServer();
    const first = await server.start(
      [write('pay', '{{ trigger.input.n }}', { approval: { notify: 'hook' } })],
      {},
      { n: 1 },
    );
    const sent = () => server.posted().map(({ data }) => [data.arguments.value, data.count]);
    await repeated(server, first.workflow, 2, (index) => ({ n: [2, 1][index] }));
    expect(sent()).toEqual([
      [1, 1],
      [2, 1],
    ]);
    await answer(server, first);
    await server.settle();
    expect(sent().slice(2)).toEqual([[1, 1]]);
  });

  test.each([
    ['that would expire meanwhile', { expires_in: '10m' }],
    ['with a personal link', { approvers: [ANN] }],
  ])('an ask %s is never held back', async (_, rules) => {
    const server = await announcingServer();
    const { workflow } = await server.start([{ id: 'ask', checkpoint: { title: 'Sure?', notify: 'mail', ...rules } }]);
    await repeated(server, workflow, 2);
    expect(server.mail.messages).toHaveLength(3);
  });
});

describe('an ask that nobody can complete', () => {
  test('is refused at publish where that can be known', async () => {
    const server = await announcingServer();
    await joined(server, BO, ['builder']);
    await joined(server, ANN, ['approver']);
    const publish = (approval, rest) => server.publish(source([write('pay', 1, { approval })], rest));
    await expect(publish({ approvers: [BO] })).rejects.toThrow(/bo@example.com has no role that may approve/);
    const pair = { approvers: [ANN, 'owner'], quorum: 2, allow_self: false };
    await expect(publish(pair, { trigger: 'webhook' })).rejects.toThrow(/Owner may not answer their own request/);
    expect((await publish(pair)).diagnostics).toEqual([]);
    expect((await publish({ quorum: 3 })).diagnostics).toMatchObject([
      { severity: 'warning', code: 'ask_unanswerable' },
    ]);
  });

  test('is otherwise told to whoever started it and to the admins', async () => {
    const server = await announcingServer();
    await joined(server, ANN, ['approver']);
    await joined(server, 'admin@example.com', ['admin']);
    const approval = { approvers: [ANN, 'owner'], quorum: 2, allow_self: false };
    const run = await server.start([write('pay', 1, { approval })], { on_failure: { notify: 'mail' } });
    expect(run.pending_approvals[0].stalled).toMatch(/needs 2 acceptances, and only one person/);
    expect(server.mailTo('admin@example.com')).toMatchObject([
      { subject: expect.stringMatching(/^Nobody can complete/) },
    ]);
  });

  test('is announced when a removal brings it about', async () => {
    const server = await announcingServer();
    await joined(server, ANN, ['approver']);
    const run = await server.start([write('pay', 1, { approval: { approvers: [ANN], notify: 'hook' } })]);
    await server.call('remove_person', { id: ANN, confirm: true });
    await server.settle();
    expect(server.posted()).toMatchObject([
      { type: 'ask.raised' },
      { type: 'ask.stalled', text: expect.stringContaining('was removed') },
    ]);
    await joined(server, ANN, ['approver']);
    expect(await server.fetch(askOf(run))).not.toHaveProperty('stalled');
  });
});
