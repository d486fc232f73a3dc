import { expect, test } from 'vitest';
import { joined } from '../identity/support.ts';
import { fakeClock } from '../support/clock.ts';
import { scriptedModel } from '../support/model.ts';
import { freshEnvironment, restClient } from '../support/server.ts';
import { faultOf, service } from '../support/service.ts';
import { probeServer, source, write } from '../support/workflows.ts';
import { connectCoding, connectShop, refund, setRules, verdictsOf } from './support.ts';

const HOUR = 3_600_000;
const SMALL =
  '- { id: small, action: insertRow, if: arguments.table == "refunds" and arguments.fields.amount <= 50, then: allow }';
const withBudget = (budget) => SMALL.replace('then: allow', `then: allow, budget: ${budget}`);

async function shopServer(rules, { step = {}, policy = 'writes', ...options } = {}) {
  const server = await probeServer(options);
  const shop = await connectShop(server, policy);
  await setRules(server, 'shop', rules);
  const { id } = await server.publish(source([refund(step)]));
  return { server, shop, id, run: (amount) => server.run(id, { amount }) };
}
const audited = async (server, event) => (await server.call('list_audit', { event })).items;
const acceptAs = (person, run, rest = {}) =>
  person.call('resolve_session_approvals', {
    session_id: run.id,
    approval_responses: [{ action_request_id: run.pending_approvals[0].action_request_id, action: 'accept', ...rest }],
    confirm: true,
  });

test('deny beats ask, which beats allow, and the policy decides the rest', async () => {
  const { server, shop, run } = await shopServer(`${SMALL}
- { id: odd, action: insertRow, if: "arguments.fields.amount in [13, 14]", then: ask }
- { id: unlucky, action: insertRow, if: arguments.fields.amount == 13, then: deny, reason: Round it. }`);
  const allowed = await run(5);
  expect(allowed).toMatchObject({ state: 'completed', steps: [{ rules: ['small'] }] });
  const denied = await run(13);
  expect(denied).toMatchObject({
    error: { code: 'denied', message: expect.stringContaining('Round it.') },
    steps: [{ rules: ['unlucky'] }],
  });
  expect((await run(14)).pending_approvals).toMatchObject([{ rules: ['odd'], guarded: true }]);
  expect((await run(5000)).pending_approvals).toMatchObject([{ reason: expect.stringContaining('policy') }]);
  expect(shop.amounts()).toEqual([5]);
  expect(await audited(server, 'rule.allowed')).toMatchObject([{ subject: allowed.id, details: { rules: ['small'] } }]);
  expect(await audited(server, 'rule.denied')).toMatchObject([{ subject: denied.id, details: { rules: ['unlucky'] } }]);
});

test('where a condition has no answer, an allow does not hold and any other rule asks', async () => {
  for (const [outcome, policy] of [
    ['allow', 'writes'],
    ['deny', 'never'],
    ['ask', 'never'],
  ]) {
    const server = await probeServer();
    await server.call('set_ask_policy', { connection: 'probe', ask_policy: policy });
    await setRules(server, 'probe', `- { id: size, action: write, if: arguments.value > 5, then: ${outcome} }`);
    expect((await server.start([write('send', 'five')])).pending_approvals, outcome).toMatchObject([{ guarded: true }]);
  }
});

test("an allow lifts no step's own approval, and ends when it expires", async () => {
  expect((await (await shopServer(SMALL, { step: { approval: true } })).run(5)).state).toBe('approval_required');
  const clock = fakeClock();
  const expiry = new Date(clock.now() + HOUR).toISOString();
  const { run } = await shopServer(SMALL.replace('then: allow', `then: allow, expires_at: "${expiry}"`), { clock });
  expect((await run(5)).state).toBe('completed');
  clock.move(HOUR);
  expect((await run(5)).state).toBe('approval_required');
});

test('every ask rule that holds is satisfied, with one ask where that can be', async () => {
  const { server, shop, run } = await shopServer(
    `- { id: finance, action: insertRow, then: ask, approvers: [a@example.com, b@example.com] }
- { id: two, action: insertRow, then: ask, quorum: 2 }
- { id: audit, action: insertRow, if: arguments.fields.amount > 1000, then: ask, approvers: [c@example.com] }`,
    { policy: 'never' },
  );
  const [a, b, c] = await Promise.all(
    ['a', 'b', 'c'].map((name) => joined(server, `${name}@example.com`, ['approver'])),
  );
  const paused = await run(2000);
  expect(paused.pending_approvals).toMatchObject([{ approvers: ['a@example.com', 'b@example.com'], quorum: 2 }]);
  for (const person of [a, b]) await acceptAs(person, paused);
  const second = await server.fetch(paused.id);
  expect([second.pending_approvals[0].approvers, shop.amounts()]).toEqual([['c@example.com'], []]);
  expect((await faultOf(acceptAs(a, second))).code).toBe('not_an_approver');
  await acceptAs(c, second);
  expect(shop.amounts()).toEqual([2000]);
});

test("rules are applied again after an approver's edit, and after a wait", async () => {
  const large =
    '- { id: large, action: insertRow, if: arguments.fields.amount > 1000, then: ask, approvers: [a@example.com] }';
  const step = { approval: { editable: ['fields.amount'] } };
  const { server, shop, run } = await shopServer(
    `${large}\n- { id: huge, action: insertRow, if: arguments.fields.amount > 9000, then: deny }`,
    { step, policy: 'never' },
  );
  const editTo = async (amount) =>
    server.decide(await run(5), 'accept', { response: { arguments: { fields: { amount } } } });
  expect((await editTo(2000)).pending_approvals).toMatchObject([{ approvers: ['a@example.com'], rules: ['large'] }]);
  expect((await editTo(9999)).error.code).toBe('denied');

  const [relayed, late] = [await run(6), await run(7)];
  await setRules(
    server,
    'shop',
    '- { id: six, action: insertRow, if: arguments.fields.amount == 6, then: ask }\n- { id: seven, action: insertRow, if: arguments.fields.amount == 7, then: deny }',
  );
  for (const paused of [relayed, late]) await acceptAs(server.relayed(), paused);
  expect((await server.fetch(relayed.id)).pending_approvals).toMatchObject([{ guarded: true, rules: ['six'] }]);
  expect([(await server.fetch(late.id)).error.code, shop.amounts()]).toEqual(['denied', []]);
});

test('a call that waits for its slot meets a rule that was saved meanwhile', async () => {
  const { promise: held, resolve: release } = withResolvers();
  const environment = await freshEnvironment({ COUNTERSIGN_MAX_CALLS_PER_CONNECTION: '1' });
  const started = [];
  const server = await probeServer({ environment, behave: (value) => started.push(value) && held });
  const { id } = await server.publish(source([write('send', 1)]));
  await server.run(id, {}, { wait_seconds: 0 });
  await expect.poll(() => started.length).toBe(1);
  const waiting = await server.run(id, {}, { wait_seconds: 0.2 });
  await setRules(server, 'probe', '- { id: stop, then: deny }');
  release({});
  await expect.poll(async () => (await server.fetch(waiting.id)).error?.code).toBe('denied');
  expect(started).toHaveLength(1);
});

function withResolvers() {
  const result = {};
  result.promise = new Promise((resolve) => Object.assign(result, { resolve }));
  return result;
}

test('a budget is exact in decimals, asks whatever the policy, and frees itself as its period passes', async () => {
  const clock = fakeClock();
  const { server, shop, run } = await shopServer(withBudget('{ sum: arguments.fields.amount, max: 0.6, per: 1d }'), {
    clock,
    policy: 'never',
  });
  const states = async (...amounts) => {
    const seen = [];
    for (const amount of amounts) seen.push((await run(amount)).state === 'completed');
    return seen;
  };
  expect(await states(0.1, 0.2)).toEqual([true, true]);
  clock.move(12 * HOUR);
  expect(await states(0.4, -1, 0.3, 0.01, 0)).toEqual([false, false, true, false, true]);
  expect((await server.decide(await run(40))).state).toBe('completed');
  clock.move(12 * HOUR);
  expect((await server.call('get_rules', { connection: 'shop' })).items[0].budget).toMatchObject({
    max: 0.6,
    left: 0.3,
  });
  expect(await states(0.31, 0.3)).toEqual([false, true]);
  expect(shop.amounts()).toEqual([0.1, 0.2, 0.3, 0, 40, 0.3]);
});

test('simultaneous calls pass no budget, and a call pays all of its budgets or none', async () => {
  const { server, shop, run } = await shopServer(
    `${withBudget('{ max: 50, per: 1d }')}\n${withBudget('{ sum: arguments.fields.amount, max: 20, per: 1h }').replace('small', 'sum')}`,
  );
  const runs = await Promise.all(Array.from({ length: 60 }, () => run(2)));
  expect([runs.filter(({ state }) => state === 'approval_required').length, shop.amounts().length]).toEqual([50, 10]);
  expect((await server.call('get_rules', { connection: 'shop' })).items.map(({ budget }) => budget.left)).toEqual([
    40, 0,
  ]);
  expect(await audited(server, 'rule.allowed')).toHaveLength(10);
});

test('an agent that relays its own acceptances is still bound by a budget', async () => {
  const { server, shop, run } = await shopServer(withBudget('{ max: 1, per: 1d }'), {
    step: { approval: true },
    policy: 'never',
  });
  const runs = [await run(1), await run(2)];
  for (const paused of runs) await acceptAs(server.relayed(), paused);
  const again = await server.fetch(runs[1].id);
  expect([(await faultOf(acceptAs(server.relayed(), again))).code, shop.amounts()]).toEqual([
    'direct_decision_required',
    [1],
  ]);
});

test('a faulty rule is refused with its line, and the old rules stay', async () => {
  const { server, run } = await shopServer(SMALL);
  for (const [rule, cause] of [
    ['{ id: b, action: insertRwo, then: deny }', 'no action "insertRwo"'],
    ['{ id: b, action: insertRow, if: arguments.tabel == "x", then: deny }', 'Did you mean "table"'],
    ['{ id: b, action: insertRow, if: arguments.table == "refund", then: deny }', 'refunds'],
    [
      '{ id: b, action: insertRow, if: arguments.table == "refunds" and arguments.fields.amout == 1, then: deny }',
      'Did you mean "amount"',
    ],
    ['{ id: b, if: trigger.body.x, then: deny }', 'cannot read "trigger"'],
    ['{ id: b, if: origin == "a" or class == "b" and caller, then: deny }', 'brackets'],
    ['{ id: b, then: deny, budget: { max: 1, per: 1d } }', 'only with "then: allow"'],
    ['{ id: b, then: allow, expires_at: soon }', 'expected a date'],
    ['{ id: b, then: permit }', 'allow'],
    ['{ id: a, then: deny }', 'Two rules'],
  ]) {
    const { code, message } = await faultOf(setRules(server, 'shop', `- { id: a, then: ask }\n- ${rule}`));
    expect([code, message], rule).toEqual([
      'invalid_source',
      expect.stringMatching(new RegExp(`Line 2: .*${cause}`, 's')),
    ]);
  }
  expect((await run(5)).state).toBe('completed');
});

test('saving warns of other actions that reach the same data', async () => {
  const { server } = await shopServer('', { policy: 'agent_writes' });
  const { diagnostics } = await setRules(server, 'shop', '- { id: keep, action: deleteRow, then: deny }');
  expect(diagnostics).toMatchObject([{ code: 'other_way', message: expect.stringMatching(/insertRows.*execute/) }]);
});

test('only a person can let more through, and an edit does not undo a newer one', async () => {
  const { server } = await shopServer('- { id: keep, action: deleteRow, then: deny }');
  const { source: text, revision } = await server.call('get_rules', { connection: 'shop', source: true });
  const script = restClient(server.url, server.token, { 'countersign-via': 'cli', 'countersign-presence': 'relayed' });
  expect((await faultOf(setRules(server.relayed(), 'shop', SMALL))).code).toBe('forbidden');
  for (const rules of ['', `${text}\n${SMALL}`, text.replace('deleteRow', 'updateRow')])
    expect((await faultOf(setRules(script, 'shop', rules))).code).toBe('direct_confirmation_required');
  expect((await faultOf(script.call('revoke_rule', { connection: 'shop', rule: 'keep', confirm: true }))).code).toBe(
    'direct_confirmation_required',
  );
  await setRules(script, 'shop', `${text}\n- { id: more, action: execute, then: deny }`);
  expect(
    (await faultOf(server.call('set_rules', { connection: 'shop', rules: SMALL, expected: revision, confirm: true })))
      .code,
  ).toBe('conflict');
  const builder = await joined(server, 'b@example.com', ['builder']);
  for (const name of ['try_rules', 'suggest_rules'])
    expect((await faultOf(builder.call(name, { connection: 'shop' }))).code).toBe('forbidden');
});

test('the checker and a mocked run say which rule a step will meet, and spend nothing', async () => {
  const { server, id } = await shopServer(`${withBudget('{ max: 1, per: 1d }')}
- { id: no-payouts, action: insertRow, if: arguments.table == "payouts", then: deny, reason: Use the bank. }`);
  const check = async (step) =>
    (await server.call('create', { type: 'workflow', source: source([step], { name: 'Dry' }), dry_run: true }))
      .diagnostics;
  expect(await check(refund())).toMatchObject([
    { severity: 'info', message: expect.stringMatching(/"small".* allows this call where/) },
  ]);
  expect(await check(refund({ params: { table: 'payouts', fields: { amount: 1 } } }))).toMatchObject([
    { severity: 'warning', fix: 'Use the bank.' },
  ]);
  const mocked = async (amount) => (await server.call('run_workflow', { id, input: { amount }, mock: {} })).steps[0];
  expect([await mocked(5), await mocked(5)].map(({ rules, would_ask }) => [rules, would_ask])).toEqual(
    Array(2).fill([['small'], undefined]),
  );
  expect((await mocked(500)).would_ask).toBeDefined();
});

test('a model that is denied is told the reason', async () => {
  const server = await probeServer();
  await setRules(
    server,
    'probe',
    '- { id: support, if: agent == "support" and origin == "agent" and caller == "owner", then: deny, reason: Archive it instead. }',
  );
  await (await scriptedModel(({ results }) => results[0] ?? [['probe_write', { value: 1 }]])).connect(server);
  const { id } = await server.call('create', {
    type: 'agent',
    source: 'name: Support\nmodel: { connection: llm, name: scripted }\ntools: [{ app: probe }]',
  });
  const { session } = await server.call('create_session', { agent_id: id, input: 'Go', confirm: true });
  expect([JSON.stringify(session.messages.at(-1)), server.writes]).toEqual([
    expect.stringContaining('Archive it instead.'),
    [],
  ]);
});

test('accepting can allow the like, as a rule that is listed and can be revoked', async () => {
  const clock = fakeClock();
  const server = await probeServer({ clock });
  const request = await connectCoding(server);
  await setRules(server, 'coding', '# Ours\n- { id: careful, if: program == "rm", then: ask }');
  const decisionOf = async (...call) => (await request(...call)).decision;
  const grant = async (call, allow, span, by = server) =>
    by.call('accept_and_allow', {
      action_request_id: (await request(...call)).action_request_id,
      allow,
      for: span,
      confirm: true,
    });

  const tests = ['Bash', { command: 'npm test && npm run lint', description: 'Test' }];
  const { rule } = await grant(tests, 'call', 'session');
  expect(await decisionOf('Bash', { ...tests[1], description: 'Again' })).toBe('allowed');
  expect([await decisionOf('Bash', { command: 'npm test' }), await decisionOf(...tests, { session: 'two' })]).toEqual([
    'pending',
    'pending',
  ]);
  await server.call('revoke_rule', { connection: 'coding', rule });
  expect(await decisionOf(...tests)).toBe('pending');

  await grant(['Edit', { file_path: 'a' }], 'action', '1h');
  expect([
    await decisionOf('Edit', { file_path: 'b' }, { session: 'two' }),
    await decisionOf('Edit', {}, { project: '/other' }),
  ]).toEqual(['allowed', 'pending']);
  clock.move(HOUR);
  await grant(['Write', { file_path: 'a' }], 'action', '1h');
  expect((await server.call('get_rules', { connection: 'coding' })).items).toMatchObject([
    { id: 'careful' },
    { action: ['Write'] },
  ]);
  expect((await server.call('get_rules', { connection: 'coding', source: true })).source).toContain('# Ours');

  const approver = await joined(server, 'a@example.com', ['approver']);
  for (const [call, by] of [[['Bash', { command: 'rm a' }]], [['Bash', { command: 'ls > a' }]], [tests, approver]]) {
    const ask = await (by ?? server).call('fetch', { id: (await request(...call)).action_request_id });
    expect([ask.may_allow, (await faultOf(grant(call, 'call', '1h', by))).code]).toEqual([undefined, 'forbidden']);
  }
});

test("a requester learns a person's decision, and can neither answer nor reuse it", async () => {
  const server = await probeServer();
  const keyWith = async (scopes) =>
    restClient(server.url, (await server.call('create_key', { name: 'hook', scopes })).key);
  const [hook, other] = [await keyWith(['request', 'approve']), await keyWith(['request'])];
  const request = await connectCoding(server, hook);
  const call = ['Bash', { command: 'make' }];
  const { run_id, action_request_id, idempotency_key } = await request(...call);
  expect((await faultOf(hook.answer(run_id, action_request_id))).code).toBe('not_an_approver');
  expect((await faultOf(server.relayed().answer(run_id, action_request_id))).code).toBe('direct_decision_required');
  expect((await faultOf(other.call('withdraw_approval', { run_id }))).code).toBe('not_found');
  const waiting = request(...call, { idempotency_key, wait_seconds: 20 });
  await server.answer(run_id, action_request_id);
  expect(await waiting).toMatchObject({ decision: 'allowed', run_id });

  const reused = await request('Bash', { command: 'make install' }, { idempotency_key });
  await server.answer(reused.run_id, reused.action_request_id, 'reject', { reason: 'Not on this machine' });
  expect(await request('Bash', { command: 'make install' }, { idempotency_key })).toMatchObject({
    decision: 'denied',
    reason: expect.stringContaining('Not on this machine'),
  });
});

test('a rule about a URL holds whether the call gives it whole or as a path', async () => {
  const server = await probeServer();
  const { url: origin } = await service(() => ({}));
  const settings = { baseUrl: `${origin}/v1` };
  await server.call('create_connection', { app: 'http', name: 'api', settings, ask_policy: 'never' });
  const codeOf = async (url) =>
    (await server.start([{ id: 'get', app: 'http', action: 'request', connection: 'api', params: { url } }])).error
      ?.code;
  for (const named of ['/admin', 'admin', `${origin}/v1/admin`]) {
    await setRules(server, 'api', `- { id: admin, if: arguments.url == "${named}", then: deny }`);
    for (const url of [
      '/admin',
      'admin/',
      '/admin?a=1#b',
      `${origin}/v1/admin`,
      `${origin.replace('127.0.0.1', '127.1')}/v1/admin`,
    ])
      expect(await codeOf(url), `${url} under ${named}`).toBe('denied');
    expect(await codeOf('/other')).toBeUndefined();
  }
});

test('neither another spelling nor joining commands gets round a budget', async () => {
  const pay = verdictsOf(
    '- { id: pay, if: arguments.url starts_with "/pay", then: allow, budget: { max: 1, per: 1d } }',
  );
  const outcomes = ['/pay', '//pay', '/a/../pay', '/other'].map((url) => pay('request', { url }, 'gateway'));
  expect((await Promise.all(outcomes)).map(({ outcome }) => outcome)).toEqual(['allow', 'ask', 'ask', 'none']);

  const server = await probeServer();
  const request = await connectCoding(server);
  await setRules(
    server,
    'coding',
    '- { id: all, then: allow }\n- { id: mail, if: program == "mail", then: allow, budget: { max: 3, per: 1d } }',
  );
  const decisions = [];
  for (const command of ['mail a; mail b', '/bin/mail c', 'mail d', 'ls'])
    decisions.push((await request('Bash', { command })).decision);
  expect(decisions).toEqual(['allowed', 'allowed', 'pending', 'allowed']);
});

test('the report and a trial count each call once, whatever its size and characters', async () => {
  const clock = fakeClock();
  const { server } = await shopServer(SMALL, { clock });
  const { store, audit } = server.services;
  const connection = (await server.call('list', { type: 'connection', search: 'shop' })).items[0].id.split(':')[2];
  const facts = { action: 'insertRow', class: 'write', origin: 'workflow', caller: 'owner', session: 'one' };
  const entry = (cause, key = connection) =>
    audit.serverEntry('1', 'rule.allowed', 'run', {
      arguments: { table: 'refunds', fields: { amount: 1, cause, connection } },
      ...{ connection: key, rules: ['small'], facts },
    });
  await store.commit([entry('too old')]);
  clock.move(40 * 24 * HOUR);
  const deep = JSON.parse('['.repeat(1_100) + ']'.repeat(1_100));
  const odd = [deep, '\0', '\ud800', 'C:\\users\\', '"],[', 'x'.repeat(5_000_000), 'x'.repeat(90_000)];
  const causes = [...odd, ...Array(1_300).fill('late'), ...odd, 'late'];
  await store.commit([...causes.map((cause) => entry(cause)), entry('elsewhere', 'other')]);
  const calls = causes.length;
  expect(await server.call('get_gate_report')).toMatchObject({ allowed: calls + 1, rules: [{ calls }] });
  expect(await server.call('get_gate_report', { connection: 'shop' })).toMatchObject({ allowed: calls });
  expect(await server.call('try_rules', { connection: 'shop' })).toMatchObject({ calls, allowed: calls });
});
