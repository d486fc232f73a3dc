import { expect, test } from 'vitest';
import { entriesToAdd } from '../../src/agents/step-turns.ts';
import { agentSource, failing, gate, toolCallsOf, withAgent } from './setup.ts';

const isSummary = ({ last }) => last.includes('Write the notes');
const usersOf = ({ items }) => items.flatMap((item) => item.user ?? []);
/** Its notes are every fact that it is shown, so a fact that is lost on the way is missing from them. */
const factsIn = (text) => [...new Set(text.match(/fact\d+/g))];
const noting = (seen) => (isSummary(seen) ? factsIn(seen.last).join(' ') || 'Nothing.' : `Noted. ${'y'.repeat(1_000)}`);

test('a long conversation is summarised, and no turn is lost or summarised twice', async () => {
  const { start, send, model } = await withAgent(noting, { source: 'limits: { history: 8000 }' });
  let session = await start('fact0');
  for (let n = 1; n < 30; n++) session = await send(session, `fact${n}`);
  expect(factsIn(usersOf(model.requests.at(-1)).join(' '))).toEqual(Array.from({ length: 30 }, (_, n) => `fact${n}`));
  expect(usersOf(model.requests.at(-1))[0]).toMatch(/^\[Your notes.*\nfact0 /);
  const summaries = model.requests.filter(isSummary);
  const read = summaries.flatMap(({ last }) => last.match(/"user":"fact\d+/g));
  expect(read).toEqual([...new Set(read)]);
  expect(summaries.length).toBeLessThan(10);
  expect(Math.max(...model.requests.map(({ body }) => JSON.stringify(body.messages).length))).toBeLessThan(10_000);
  expect(session.messages).toHaveLength(60);
  expect(session.usage.output_tokens).toBe(10 * model.requests.length);
});

test('a model that finds the conversation too long in the middle of a turn is sent less, and no write is repeated', async () => {
  const script = (seen) => {
    if (JSON.stringify(seen.items).length > 9_000)
      return failing(400, "This model's maximum context length is 8192 tokens.");
    if (seen.last !== 'go') return noting(seen);
    return seen.results.length > 0 ? 'Done' : [['probe_write', { value: 'x'.repeat(3_000) }]];
  };
  const { start, send, decide, model, probe } = await withAgent(script);
  const session = await start('fact0');
  for (let n = 1; n < 7; n++) await send(session, `fact${n}`);
  const paused = await send(session, 'go');
  expect((await decide(paused, paused.pending_approvals[0])).messages.at(-1).content).toBe('Done');
  expect(probe.writes).toHaveLength(1);
  expect(factsIn(usersOf(model.requests.at(-1)).join(' '))).toHaveLength(7);
});

test('a turn goes on when its summary fails, and a later one makes up for it', async () => {
  let isFailing = true;
  const script = (seen) => (isSummary(seen) && isFailing ? failing(400, 'No') : noting(seen));
  const { start, send, model } = await withAgent(script, { source: 'limits: { history: 3000 }' });
  const session = await start('fact0');
  for (let n = 1; n < 5; n++) expect((await send(session, `fact${n}`)).state).toBe('completed');
  expect(model.requests.at(-1).body.messages[0].content).toContain('Some early turns');
  isFailing = false;
  await send(session, 'fact5');
  expect(factsIn(usersOf(model.requests.at(-1)).join(' '))).toHaveLength(6);
  expect(model.requests.at(-1).body.messages[0].content).not.toContain('Some early turns');
});

async function ended(server, { id }) {
  const read = () => server.call('fetch', { id });
  await expect.poll(async () => (await read()).state, { timeout: 10_000 }).toMatch(/completed|failed/);
  return read();
}

const talking = (name) => `name: ${name}
steps:
  - {id: talk, agent: {name: support, input: "{{ trigger.input.text }}", session: "{{ trigger.input.customer }}"}}
output: "{{ steps.talk.output }}"`;

test("a step's session goes on from run to run, for each key and workflow apart", async () => {
  const script = (seen) =>
    seen.last === 'go' && seen.results.length === 0 ? [['probe_write', { value: 1 }]] : usersOf(seen).join();
  const { server, read, send, probe } = await withAgent(script);
  const [one, other] = [await server.publish(talking('One')), await server.publish(talking('Other'))];
  const say = async ({ id }, customer, text) => (await server.run(id, { customer, text })).output;
  const { session_id: id } = await say(one, 7, 'a');
  expect([await say(one, 8, 'b'), await say(other, 7, 'c')]).toMatchObject([{ text: 'b' }, { text: 'c' }]);

  const paused = await server.run(one.id, { customer: 7, text: 'go' });
  expect((await say(one, '7', 'd')).text).toBe('a,d');
  await server.answer(paused.id, paused.pending_approvals[0].action_request_id);
  expect((await say(one, 7, 'e')).text).toBe('a,d,go,e');
  expect(probe.writes).toEqual([1]);
  expect((await read({ id })).messages.map(({ content }) => content)).toEqual([
    'a',
    'a',
    'd',
    'a,d',
    'go',
    null,
    'a,go',
    'e',
    'a,d,go,e',
  ]);

  expect((await server.run(one.id, { customer: ' ', text: 'f' })).error.message).toMatch(/not empty/);
  await expect(send({ id }, 'g')).rejects.toThrow(/Only its workflow's runs/);
  await server.call('delete_session', { session_id: id, confirm: true });
  await expect(server.call('create_session', { agent_id: 'support', session_id: id })).rejects.toThrow(
    /cannot begin with/,
  );
  expect((await say(one, 7, 'h')).text).toBe('h');
});

test("a step's session remembers a failed turn, and a retry adds only the rest", async () => {
  let failures = 0;
  const script = (seen) => {
    if (!seen.last.startsWith('go')) return `Knows of ${JSON.stringify(seen.items).split('probe_write').length - 1}`;
    if (seen.results.length === 0) return [['probe_write', { value: seen.last }]];
    return failures-- > 0 ? failing(400, 'No') : 'Done';
  };
  const { server, read, probe, model } = await withAgent(script);
  const { id } = await server.publish(talking('One').replace('talk,', 'talk, retry: { attempts: 2, backoff: 1ms },'));
  async function say(text) {
    const run = await server.run(id, { customer: 1, text });
    for (const ask of run.pending_approvals ?? []) await server.answer(run.id, ask.action_request_id);
    return ended(server, run);
  }
  failures = 1;
  const { session_id } = (await say('go1')).output;
  failures = 2;
  const failed = await say('go2');
  expect([failed.state, (await say('a')).output.text]).toEqual(['failed', 'Knows of 2']);
  expect((await server.call('retry_run', { id: failed.id, confirm: true, wait_seconds: 10 })).state).toBe('completed');
  const { messages, usage } = await read({ id: session_id });
  const resumed = expect.stringMatching(/"go2" was tried again/);
  const contents = messages.map(({ content }) => content);
  expect(contents).toEqual(['go1', null, 'Done', 'go2', null, 'a', 'Knows of 2', resumed, 'Done']);
  expect([probe.writes, usage.output_tokens]).toEqual([['go1', 'go2'], 10 * (model.requests.length - 3)]);
});

test("a step's session remembers a turn that was cancelled, or whose caller ran out of time", async () => {
  const script = ({ last, results }) => (last === 'go' ? [['probe_write', { value: results.length }]] : 'Hello');
  const { server, read, model } = await withAgent(script);
  const source = talking('One');
  const { id } = await server.publish(source);
  const statesOf = async (session_id) => toolCallsOf(await read({ id: session_id })).map(({ state }) => state);
  const { session_id } = (await server.run(id, { customer: 1, text: 'a' })).output;
  const paused = await server.run(id, { customer: 1, text: 'go' });
  await server.answer(paused.id, paused.pending_approvals[0].action_request_id);
  await server.call('cancel_run', { id: paused.id, confirm: true });
  await server.run(id, { customer: 1, text: 'b' });
  expect(usersOf(model.requests.at(-1))).toEqual(['a', 'go', 'b']);
  expect(await statesOf(session_id)).toEqual(['completed', 'cancelled']);

  const unanswered = await server.run(id, { customer: 1, text: 'go' });
  await server.call('cancel_run', { id: unanswered.id, confirm: true });
  await expect.poll(() => statesOf(session_id)).toEqual(['completed', 'cancelled', 'cancelled']);

  const caller = await server.publish(`name: Caller
steps: [{ id: call, timeout: 300ms, on_error: continue, call: { workflow: one, input: { customer: 1, text: go } } }]`);
  const late = await server.run(caller.id, {});
  expect((await ended(server, late)).state).toBe('completed');
  expect((await read({ id: session_id })).messages.filter(({ content }) => content === 'go')).toHaveLength(3);
  expect(await server.services.store.db.selectFrom('open_turns').selectAll().execute()).toEqual([]);
});

test('a call that a failed run left open is put right once, when its retry has made it', async () => {
  const message = { kind: 'user', id: 'message', text: 'go', by: 'ann' };
  const turn = (state) => ({
    message,
    rounds: [{ reply: { kind: 'reply', id: 'reply' }, results: [{ kind: 'result', call: 'one', state }] }],
  });
  const transcript = [];
  for (const state of ['failed', 'failed', 'completed', 'completed'])
    transcript.push(
      ...(await entriesToAdd(
        turn(state),
        transcript.map((entry) => ({ entry })),
      )),
    );
  expect(transcript.map(({ kind }) => kind)).toEqual(['user', 'reply', 'result', 'user']);
  expect(transcript[3].text).toContain('call one has since ended as completed');
});

test("a step's session is summarised too, and keeps its files for later runs", async () => {
  const script = (seen) => {
    if (seen.last !== 'read it') return noting(seen);
    return seen.results[0] ?? [['read_file', { id: /file_\w+/.exec(JSON.stringify(seen.items))[0] }]];
  };
  const { server, model } = await withAgent(script, { source: 'limits: { history: 6000 }' });
  const { id } = await server.publish(
    talking('One').replace('session:', 'attachments: "{{ trigger.input.files }}", session:'),
  );
  const say = (text, files = []) => server.run(id, { customer: 1, text, files });
  for (let n = 0; n < 9; n++) await say(`fact${n}`);
  expect(factsIn(usersOf(model.requests.at(-1)).join(' '))).toHaveLength(9);
  expect(model.requests.some(isSummary)).toBe(true);
  await say('here', [{ filename: 'note.txt', base64: Buffer.from('Hello').toString('base64') }]);
  expect((await say('read it')).output.text).toContain('Hello');
});

test("a step's session counts the tokens of its summaries and of the agents that it calls, once across a pause", async () => {
  const script = (seen) => {
    if (seen.last === 'go') return seen.results[0] ?? [['agent_clerk', { task: 'write' }]];
    if (seen.last === 'write') return seen.results[0] ?? [['probe_write', { value: 1 }]];
    return noting(seen);
  };
  const { server, model, read } = await withAgent(script, {
    source: 'limits: { history: 2000 }\ntools: [{ agent: clerk }]',
    before: (server) => server.call('create', { type: 'agent', source: agentSource().replace('Support', 'Clerk') }),
  });
  const { id } = await server.publish(talking('One'));
  const say = (text) => server.run(id, { customer: 1, text });
  const { session_id } = (await say('fact1')).output;
  await say('fact2');
  const paused = await say('go');
  await server.answer(paused.id, paused.pending_approvals[0].action_request_id);
  expect(model.requests.some(isSummary)).toBe(true);
  expect((await read({ id: session_id })).usage.output_tokens).toBe(10 * model.requests.length);
});

test("a step's session that is deleted while it is being summarised leaves no summary behind", async () => {
  const [begun, deleted] = [gate(), gate()];
  const script = async (seen) => {
    if (!isSummary(seen)) return noting(seen);
    begun.open();
    await deleted.opened;
    return noting(seen);
  };
  const { server, model } = await withAgent(script, { source: 'limits: { history: 2000 }' });
  const { id } = await server.publish(talking('One'));
  const say = (text) => server.run(id, { customer: 1, text });
  const { session_id } = (await say('fact1')).output;
  await say('fact2');
  const summarising = say('a');
  await begun.opened;
  await server.call('delete_session', { session_id, confirm: true });
  deleted.open();
  await summarising;
  expect(await server.services.store.db.selectFrom('session_summaries').selectAll().execute()).toEqual([]);
  await say('b');
  expect(usersOf(model.requests.at(-1))).toEqual(['a', 'b']);
});

test("a session whose id only looks like a step's takes messages", async () => {
  const { start } = await withAgent(noting);
  expect((await start('hello', { session_id: 'sess_steps-to-take' })).state).toBe('completed');
});

test('a message that is too long for the model does not shrink the notes that the session has', async () => {
  const notes = Array.from({ length: 700 }, (_, n) => `fact${n}`);
  // It keeps to the number of words that it is asked for.
  const script = (seen) => {
    if (isSummary(seen)) return notes.slice(0, Number(/at most (\d+) words/.exec(seen.last)[1])).join(' ');
    return seen.last.length > 50_000 ? failing(400, "This model's maximum context length is 8192 tokens.") : 'Noted.';
  };
  const { start, send, model } = await withAgent(script, { source: 'limits: { history: 24000 }' });
  const session = await start('hello');
  for (let n = 0; n < 12; n++) await send(session, 'x'.repeat(2_500));
  const remembered = () => factsIn(usersOf(model.requests.findLast((seen) => !isSummary(seen)))[0]);
  expect(remembered()).toEqual(notes);
  expect((await send(session, 'x'.repeat(60_000))).state).toBe('failed');
  expect(remembered()).toEqual(notes);
});

test.each(['session', 'step'])('in a %s, a file of a summarised turn can still be read', async (kind) => {
  const idIn = (value) => /file_[a-z\d]{20,}/.exec(JSON.stringify(value))?.[0];
  const script = (seen) => {
    if (isSummary(seen)) return `It made ${idIn(seen.last)}.`;
    if (seen.last === 'make')
      return seen.results.length > 0 ? 'Made.' : [['make_file', { filename: 'a.txt', text: 'Hello' }]];
    return seen.last === 'read it' ? (seen.results[0] ?? [['read_file', { id: idIn(seen.items[0]) }]]) : noting(seen);
  };
  const { server, start, send } = await withAgent(script, { source: 'limits: { history: 2000 }' });
  const [session, { id }] = [await start('hello'), await server.publish(talking('One'))];
  const say = async (text) =>
    kind === 'step'
      ? (await server.run(id, { customer: 1, text })).output.text
      : (await send(session, text)).messages.at(-1).content;
  for (const text of ['make', 'a', 'b', 'c']) await say(text);
  expect(await say('read it')).toContain('Hello');
});
