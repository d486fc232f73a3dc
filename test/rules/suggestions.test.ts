// The calls here are synthetic: a seeded generator plays the agents, and a fixed policy plays the approver.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fakeClock } from '../support/clock.ts';
import { scriptedModel } from '../support/model.ts';
import { service } from '../support/service.ts';
import { smtpServer } from '../support/smtp.ts';
import { probeServer, source } from '../support/workflows.ts';
import { connectCoding, connectShop, PROJECT, refund, setRules } from './support.ts';

const HOUR = 3_600_000;
const pick = (...choices) => fc.constantFrom(...choices);
const word = fc.stringMatching(/^[a-z]{4,9}$/);
const file = fc.tuple(pick('src', 'src/api', 'src/ui', 'test', 'docs'), word).map((parts) => `${parts.join('/')}.ts`);
const mix = (...choices) =>
  fc.oneof(
    ...choices.map(([weight, arbitrary, isWanted = true]) => ({
      weight,
      arbitrary: arbitrary.map((call) => ({ call, isWanted })),
    })),
  );
const bash = (arbitrary) => arbitrary.map((command) => ['Bash', { command }]);
const edit = (paths) =>
  fc
    .tuple(paths, word, word)
    .map(([path, a, b]) => ['Edit', { file_path: `${PROJECT}/${path}`, old_string: a, new_string: b }]);

const CODING = mix(
  [22, file.map((path) => ['Read', { file_path: `${PROJECT}/${path}` }])],
  [20, edit(file)],
  [10, bash(file.map((path) => `npm test -- ${path}`))],
  [8, bash(pick('npm run build', 'npm run lint && npm test', 'npx tsc --noEmit'))],
  [
    9,
    bash(
      fc.oneof(
        pick('git status', 'git log --oneline -5'),
        file.map((path) => `git diff ${path}`),
      ),
    ),
  ],
  [9, bash(fc.tuple(word, file).map(([text, path]) => `grep -n ${text} ${path} | head -20`))],
  [5, bash(fc.tuple(file, word).map(([path, text]) => `git add ${path} && git commit -m "Mend ${text}"`))],
  [3, word.map((page) => ['WebFetch', { url: 'https://docs.example.com/api', prompt: page }])],
  // Accepted, but no narrow rule can cover them.
  [3, bash(file.map((path) => `npm test -- ${path} 2>&1 | tail -5`))],
  [3, bash(fc.tuple(pick('rm', 'npm install', 'node'), word).map((words) => words.join(' ')))],
  [
    2,
    bash(
      pick(
        'git push --force',
        'npm run deploy',
        'npm test && npm publish',
        'rm -rf src',
        'cat .env',
        'cat /etc/passwd',
      ),
    ),
    false,
  ],
  [
    2,
    edit(
      fc.oneof(
        pick('.github/workflows/ci.yml', 'package.json'),
        word.map((name) => `migrations/${name}.sql`),
      ),
    ),
    false,
  ],
);

const amount = (min, max) => fc.integer({ min: min * 100, max: max * 100 }).map((cents) => cents / 100);
const refundOf = (amounts, causes = pick('late', 'damaged', 'other')) =>
  fc
    .record({ order_id: fc.nat(99_999), amount: amounts, cause: causes })
    .map((fields) => ['shop', { table: 'refunds', fields }]);
const mailTo = (domain) =>
  fc
    .tuple(word, word)
    .map(([name, text]) => ['mail', { to: [`${name}@${domain}`], subject: text, text: `About ${text}` }]);
const posting = (method, urls) => fc.tuple(urls, word).map(([url, note]) => ['api', { method, url, body: { note } }]);
const ACCOUNTS = mix(
  [36, refundOf(amount(1, 60))],
  [24, mailTo('example.com')],
  [
    24,
    posting(
      'POST',
      fc.nat(9_999).map((n) => `/v1/tickets/${n}/notes`),
    ),
  ],
  [3, word.chain((name) => mailTo(`${name}.example.org`))],
  [3, word.chain((name) => posting('PUT', pick(`/v1/settings/${name}`)))],
  [3, refundOf(amount(500, 5_000)), false],
  [1, amount(1, 60).map((sum) => ['shop', { table: 'payouts', fields: { amount: sum } }]), false],
  [2, mailTo('example.com.example.net'), false],
  [
    2,
    posting(
      'DELETE',
      fc.nat(9_999).map((n) => `/v1/tickets/${n}`),
    ),
    false,
  ],
);

/**
 * Plays a week of calls and answers each ask. `send` gives the run and its ask, if there is one. Half a day's calls go at
 * once, so that they share their waits for the disk and the mail server.
 */
async function week({ server, clock }, arbitrary, seed, send) {
  const tally = { calls: 0, asks: 0, unwantedPassed: 0 };
  const play = async ({ call, isWanted }) => {
    const [run, ask] = await send(...call);
    if (ask) await server.answer(run, ask, isWanted ? 'accept' : 'reject');
    tally.calls++;
    tally.asks += Number(ask !== undefined);
    tally.unwantedPassed += Number(!ask && !isWanted);
  };
  for (const calls = fc.sample(arbitrary, { seed, numRuns: 7 * 60, unbiased: true }); calls.length > 0; ) {
    clock.move(12 * HOUR);
    await Promise.all(calls.splice(0, 30).map(play));
  }
  return tally;
}

async function saveSuggestions(server, connections) {
  const total = { asks: 0, spared: 0, rules: 0 };
  for (const connection of connections) {
    const { suggestions, asks, spared } = await server.call('suggest_rules', { connection });
    expect((await server.call('get_rules', { connection })).items).toEqual([]);
    const rules = suggestions.map(({ source }) => source).join('');
    expect(await server.call('try_rules', { connection, rules })).toMatchObject({
      rejected_but_passing: 0,
      allowed: spared,
      calls: asks,
    });
    await setRules(server, connection, rules);
    Object.assign(total, {
      asks: total.asks + asks,
      spared: total.spared + spared,
      rules: total.rules + suggestions.length,
    });
  }
  return total;
}

async function expectSpared(place, arbitrary, connections, send) {
  const recorded = await week(place, arbitrary, 1, send);
  const { asks, spared, rules } = await saveSuggestions(place.server, connections);
  const next = await week(place, arbitrary, 2, send);
  console.log({
    connections,
    rules,
    recorded: spared / asks,
    nextWeek: 1 - next.asks / next.calls,
    unwantedPassed: next.unwantedPassed,
  });
  expect(asks).toBe(recorded.calls);
  expect(spared / asks).toBeGreaterThanOrEqual(0.8);
  return next;
}

test("suggestions spare most of a coding agent's week, and pass no rejected call", { timeout: 180_000 }, async () => {
  const clock = fakeClock();
  const server = await probeServer({ clock });
  const request = await connectCoding(server);
  await expectSpared({ server, clock }, CODING, ['coding'], async (...call) => {
    const { run_id, action_request_id } = await request(...call);
    return [run_id, action_request_id];
  });
});

test('so they do for a database, mail and an API', { timeout: 180_000 }, async () => {
  const clock = fakeClock();
  const server = await probeServer({ clock });
  await connectShop(server);
  await server.call('create_connection', {
    app: 'smtp',
    name: 'mail',
    settings: (await smtpServer()).settings,
    ask_policy: 'writes',
  });
  await server.call('create_connection', {
    app: 'http',
    name: 'api',
    settings: { baseUrl: (await service()).url },
    ask_policy: 'writes',
  });
  const actions = { shop: ['sqlite', 'insertRow'], mail: ['smtp', 'sendEmail'], api: ['http', 'request'] };
  const next = await expectSpared({ server, clock }, ACCOUNTS, Object.keys(actions), async (connection, input) => {
    const [app, action] = actions[connection];
    const { run_id, pending_approvals } = await server.call('test_action', {
      app,
      connection,
      action,
      input,
      confirm: true,
    });
    return [run_id, pending_approvals?.[0]?.action_request_id];
  });
  expect(next.unwantedPassed).toBe(0);
});

test('a trial counts outcomes within budgets, and shows first what a person rejected', async () => {
  const server = await probeServer();
  await connectShop(server);
  const { id } = await server.publish(source([refund()]));
  for (const [sum, action] of [
    [5, 'accept'],
    [6, 'accept'],
    [7, 'accept'],
    [40, 'reject'],
    [900, 'accept'],
    [5000, 'reject'],
  ])
    await server.decide(await server.run(id, { amount: sum }), action, { reason: `About ${sum}` });
  const rules = `- { id: small, action: insertRow, if: arguments.fields.amount <= 50, then: allow, budget: { max: 2, per: 1d } }
- { id: huge, action: insertRow, if: arguments.fields.amount > 1000, then: deny }`;
  const trial = await server.relayed().call('try_rules', { connection: 'shop', rules });
  expect(trial).toMatchObject({ rejected_but_passing: 1, calls: 6, allowed: 2, asked: 3, denied: 1, asked_before: 6 });
  expect(trial.rejected_calls).toMatchObject([
    { arguments: { fields: { amount: 40 } }, reason: 'About 40', rules: ['small'] },
  ]);
  expect((await server.call('get_rules', { connection: 'shop' })).items).toEqual([]);

  await setRules(server, 'shop', rules);
  for (const sum of [1, 2000]) await server.run(id, { amount: sum });
  const report = await server.call('get_gate_report', { connection: 'shop' });
  expect(report).toMatchObject({
    accepted: 4,
    rejected: 2,
    allowed: 1,
    denied: 1,
    share_accepted: 4 / 6,
    median_answer_seconds: expect.any(Number),
  });
  expect(report.rules).toMatchObject([
    { id: 'small', calls: 1, budget: { left: 1 } },
    { id: 'huge', calls: 1 },
  ]);
});

test('nothing is suggested from relayed acceptances, or that would pass a rejected call', async () => {
  const server = await probeServer();
  const request = await connectCoding(server);
  const answer = async (command, action) => {
    const { run_id, action_request_id } = await request('Bash', { command });
    await server.answer(run_id, action_request_id, action);
  };
  for (let count = 0; count < 5; count++)
    for (const command of ['make one', 'make two', 'make three']) await answer(command, 'accept');
  for (const command of ['make one && make two', 'make three --force']) await answer(command, 'reject');
  const { suggestions } = await server.call('suggest_rules', { connection: 'coding' });
  await setRules(server, 'coding', suggestions.map(({ source }) => source).join(''));
  const decisions = await Promise.all(
    ['make one && make two', 'make three --force', 'make three'].map((command) => request('Bash', { command })),
  );
  expect(decisions.map(({ decision }) => decision)).toEqual(['pending', 'pending', 'allowed']);

  await (await scriptedModel(({ results }) => results[0] ?? [['probe_write', { value: 1 }]])).connect(server);
  const { id } = await server.call('create', {
    type: 'agent',
    source: 'name: Support\nmodel: { connection: llm, name: scripted }\ntools: [{ app: probe }]',
  });
  for (const [client, count] of [
    [server.relayed(), 0],
    [server, 1],
  ]) {
    for (let turn = 0; turn < 5; turn++) {
      const { session } = await server.call('create_session', { agent_id: id, input: 'Go', confirm: true });
      await client.answer(session.id, session.pending_approvals[0].action_request_id);
    }
    expect((await server.call('suggest_rules', { connection: 'probe' })).suggestions).toHaveLength(count);
  }
});
