import { describe, expect, test } from 'vitest';
import { joined, refusal } from '../identity/support.ts';
import { fakeClock } from '../support/clock.ts';
import { scriptedModel } from '../support/model.ts';
import { serverInProcess } from '../support/server.ts';
import { keeping } from '../triggers/support.ts';
import { chatServer, chatUser, eventually, postWith, SERVICES } from './support.ts';

const agent = (entry = '{connection: chat}', name = 'Helper') => `name: ${name}
model: {connection: llm, name: scripted}
tools: [{app: probe, actions: [write]}]
chat: [${entry}]`;

function script({ last, results, items }) {
  if (last.includes('pay'))
    return results.length > 0 ? `Result: ${results[0]}` : [['probe_write', { value: 'secret amount' }]];
  if (last.includes('send it back'))
    return `You said ${last.includes('a,b') ? 'a,b' : 'nothing'}. Here: ${/file_\w+/.exec(last)[0]} file_${'0'.repeat(27)}`;
  if (last.includes('a table'))
    return results[0] ? `Made: ${JSON.parse(results[0]).id}` : [['make_file', { filename: 'a.csv', rows: [{ n: 1 }] }]];
  if (last.includes('essay')) return `@everyone <!channel> ${'word '.repeat(2_000)}end`;
  if (last.includes('break'))
    return (response) => response.writeHead(400).end('{"error":{"message":"An inner detail"}}');
  return `Heard ${items.flatMap((item) => item.user ?? []).join(' | ')}.`;
}

async function agentServer(app, entry, more = '') {
  const setup = await chatServer(app);
  const model = await scriptedModel(script);
  await model.connect(setup.server);
  const { id } = await setup.server.call('create', { type: 'agent', source: `${agent(entry)}\n${more}` });
  return { ...setup, model, id };
}

describe.each(Object.keys(SERVICES))('in %s', (app) => {
  test('each thread is a session, and only members who may run agents are heard', async () => {
    const { server, chat, model, member } = await agentServer(app);
    const [builder, finance] = [await member('builder', ['builder']), await member('finance')];
    const { thread } = await builder.say('one', { isRepeated: true });
    expect(await postWith(chat, 'Heard one.')).toMatchObject({ thread });
    await builder.say('two', { thread });
    await postWith(chat, 'Heard one | two.');

    await builder.say('not for the bot', { chat: chat.group });
    const inGroup = await builder.say('three', { chat: chat.group, toBot: true });
    const answer = await postWith(chat, 'Heard builder: three.', chat.group);
    await builder.say('four', { chat: chat.group, thread: inGroup.thread, replyTo: answer });
    await postWith(chat, 'Heard builder: three | builder: four.', chat.group);

    await chatUser(chat, 'stranger').say('hello');
    await postWith(chat, 'only with members');
    await finance.say('hello');
    await postWith(chat, 'does not let you run agents');
    expect(model.requests).toHaveLength(4);
    expect((await server.call('list_sessions', { agent_id: 'helper' })).sessions).toHaveLength(2);

    await builder.say('/new', { thread });
    await builder.say('five', { thread });
    await postWith(chat, 'Heard five.');
  });

  test('its ask is in the thread, talk leaves it open, and the turn goes on after a press', async () => {
    const { chat, probe, member } = await agentServer(app);
    const builder = await member('builder', ['builder', 'approver']);
    await builder.web.call('choose_channel', { connection: 'chat', chosen: false });
    const { thread } = await builder.say('pay', { chat: chat.group, toBot: true });
    const ask = await postWith(chat, 'value: "secret amount"', chat.group);
    expect(ask.thread).toBe(thread);
    await builder.say('yes', { chat: chat.group, thread, replyTo: ask });
    await postWith(chat, 'once the open ask is answered');
    expect(probe.writes).toEqual([]);
    expect(await builder.click(ask, 'Accept')).toBe('Accepted.');
    await postWith(chat, 'builder: yes.');
    expect(probe.writes).toEqual(['secret amount']);
    expect(chat.posts.slice(-2).map(({ text }) => text.split(' ')[0])).toEqual(['Result:', 'Heard']);
    await expect.poll(() => ask.buttons).toEqual([]);
  });

  test('files go both ways, and a long reply arrives whole and once through a rate limit', async () => {
    const { chat, member } = await agentServer(app);
    const builder = await member('builder', ['builder']);
    const bytes = Buffer.from('a,b\n1,2\n');
    const { thread } = await builder.say('send it back', { file: { name: 'orders.csv', bytes } });
    await postWith(chat, 'You said a,b. Here: orders.csv');
    const file = await eventually(() => chat.files[0]);
    expect([file.filename, file.thread, await file.read()]).toEqual(['orders.csv', thread, bytes]);

    const before = chat.posts.length;
    let posts = 0;
    chat.interfere = ({ isPost }) => isPost && ++posts === 2 && 'limit';
    await builder.say('essay');
    await postWith(chat, 'word end');
    const pieces = chat.posts.slice(before);
    expect(pieces.map(({ text }) => text).join(' ')).toBe(script({ last: 'essay' }));
    expect(pieces.flatMap(({ mentions }) => mentions)).toEqual([]);
    expect(chat.files).toHaveLength(1);
  });

  test('a file that the agent makes is sent in the thread', async () => {
    const { chat, member } = await agentServer(app);
    const { thread } = await (await member('builder', ['builder'])).say('a table');
    await postWith(chat, 'Made: a.csv');
    const file = await eventually(() => chat.files[0]);
    expect([file.filename, file.thread, String(await file.read())]).toEqual([
      'a.csv',
      thread,
      expect.stringMatching(/n\s+1/),
    ]);
  });

  test('a guest of an open agent sees neither its asks nor why it failed', async () => {
    const { chat, probe, member } = await agentServer(app, '{connection: chat, from: anyone}');
    const [finance, guest] = [await member('finance'), chatUser(chat, 'stranger')];
    const { chat: place, thread } = await guest.say('pay');
    await postWith(chat, 'A person has to look at this first', place);
    const ask = await postWith(chat, 'secret amount', finance.id);
    expect(chat.posts.filter(({ text }) => text.includes('secret amount'))).toEqual([ask]);
    await finance.click(ask, 'Accept');
    await postWith(chat, 'Result:', place);
    expect(probe.writes).toHaveLength(1);
    await guest.say('break', { thread });
    expect((await postWith(chat, 'could not finish')).text).toBe('I could not finish that.');
  });
});

test('a bot has one agent, and only a person opens it to anyone or gives it more tools then', async () => {
  const { server, id } = await agentServer('telegram');
  await expect(server.call('create', { type: 'agent', source: agent(undefined, 'Second') })).rejects.toThrow(
    /"Helper" speaks through "chat" already/,
  );
  const open = agent('{connection: chat, from: anyone}');
  const save = (client, expected, source) => client.call('replace_source', { id, expected, source });
  expect(await refusal(save(server.relayed(), 1, open))).toBe('direct_confirmation_required');
  await save(server, 1, open);
  await save(server.relayed(), 2, `${open}\ninstructions: Be brief.`);
  expect(await refusal(save(server.relayed(), 3, open.replace('[write]', '[write, read]')))).toBe(
    'direct_confirmation_required',
  );
  await server.call('delete_agent', { agent_id: id, confirm: true });
  expect(await refusal(server.relayed().call('create', { type: 'agent', source: open }))).toBe(
    'direct_confirmation_required',
  );
  await server.call('set_ask_policy', { connection: 'chat', ask_policy: 'writes' });
  await expect(server.call('create', { type: 'agent', source: agent() })).rejects.toThrow(
    /cannot ask before each reply/,
  );
});

test('a member who talks to an open agent as a guest cannot accept their own request', async () => {
  const { chat, probe, member } = await agentServer(
    'telegram',
    '{connection: chat, from: anyone}',
    'approval: {allow_self: false, notify: [chat]}',
  );
  const finance = await member('finance');
  await finance.say('pay');
  expect(await finance.click(await postWith(chat, 'secret amount', chat.group), 'Accept')).toMatch(/who asked for it/);
  expect(probe.writes).toEqual([]);
});

test('a thread in which a guest has written is shown no cause of a failure after /new either', async () => {
  const { chat, member } = await agentServer('telegram', '{connection: chat, from: anyone}');
  const [builder, guest] = [await member('builder', ['builder']), chatUser(chat, 'stranger')];
  const inGroup = { chat: chat.group, toBot: true };
  await guest.say('hello', inGroup);
  await postWith(chat, 'Heard A guest: hello.');
  await builder.say('/new', inGroup);
  await builder.say('break', inGroup);
  expect((await postWith(chat, 'could not finish')).text).toBe('I could not finish that.');
});

test('a guest who links their account gets a session of their own', async () => {
  const { chat, member } = await agentServer('telegram', '{connection: chat, from: anyone}');
  await chatUser(chat, 'builder').say('one');
  await postWith(chat, 'Heard one.');
  const builder = await member('builder', ['builder']);
  await builder.say('two');
  await postWith(chat, ['Heard', 'two.']);
  expect((await builder.web.call('list_sessions', { agent_id: 'helper' })).sessions).toMatchObject([{ name: 'two' }]);
});

test('in a Slack thread, the agent hears a reply that comes before its session has begun, and one after /new', async () => {
  const { server, chat } = await agentServer('slack');
  await joined(server, 'builder@example.com', ['builder']);
  const builder = chatUser(chat, 'builder');
  let answerLookups = () => {};
  const lookups = new Promise((resolve) => {
    answerLookups = () => resolve(undefined);
  });
  chat.interfere = ({ method }) => method === 'users.info' && lookups;
  const { thread } = await builder.say('one', { chat: chat.group, toBot: true });
  const inThread = { chat: chat.group, thread };
  await builder.say('two', inThread);
  answerLookups();
  await postWith(chat, 'Heard builder: one | builder: two.');

  await builder.say('/new', inThread);
  await postWith(chat, 'a new conversation');
  await builder.say('three', inThread);
  await postWith(chat, 'Heard builder: three.');
});

test('a word that only looks like a link code is talk', async () => {
  const { chat, member } = await agentServer('telegram');
  await (await member('builder', ['builder'])).say('See /link-responsibilities');
  await postWith(chat, 'Heard See /link-responsibilities.');
});

test('what is said to the agent in private reaches no workflow, and a stranger whom a workflow hears is not turned away', async () => {
  const { server, chat, probe, member } = await agentServer('telegram');
  await server.publish(keeping('{app: telegram, trigger: newMessage, params: {from: anyone}}', 'trigger.output.text'));
  await (await member('builder', ['builder'])).say('In confidence');
  await postWith(chat, 'Heard In confidence');
  await chatUser(chat, 'stranger').say('A ticket');
  await expect.poll(() => probe.writes).toEqual(['A ticket']);
  expect(chat.posts.filter(({ text }) => text.includes('only with members'))).toEqual([]);

  const slack = await agentServer('slack');
  const { chat: channel } = await (await slack.member('builder', ['builder'])).say('In confidence');
  const reading = `name: Read\nsteps: [{id: read, app: slack, action: readMessages, params: {channel: ${channel}}}]`;
  await expect(slack.server.publish(reading)).rejects.toThrow(/has no option/);
});

test('an agent that is open to anyone takes only so many messages an hour from one stranger', async () => {
  const { chat } = await agentServer('telegram', '{connection: chat, from: anyone}');
  const stranger = chatUser(chat, 'stranger');
  for (let count = 0; count < 61; count++) await stranger.say('/new');
  await postWith(chat, 'too many messages');
  expect(chat.posts.filter(({ text }) => text.includes('new conversation'))).toHaveLength(60);
  await chatUser(chat, 'sales').say('one');
  await postWith(chat, 'Heard one.');
});

test('in Slack, what was said during an outage is answered once, and so is a reply whose sending was not recorded', async () => {
  const clock = fakeClock(new Date().toISOString());
  const { server, chat, probe, member } = await chatServer('slack', { clock });
  await (await scriptedModel(script)).connect(server);
  await server.call('create', { type: 'agent', source: agent() });
  const builder = await member('builder', ['builder']);
  const { thread } = await builder.say('one');
  await postWith(chat, 'Heard one.');
  await server.stop();

  await builder.say('two', { thread, isUnheard: true });
  await builder.say('not for the bot', { chat: chat.group, isUnheard: true });
  await builder.say('three', { chat: chat.group, toBot: true, isUnheard: true });
  clock.move(3_600_000);
  let [limits, losses] = [1, 1];
  chat.interfere = ({ method, isPost }) =>
    isPost ? losses-- > 0 && 'lose' : method === 'conversations.replies' && limits-- > 0 && 'limit';
  const { services } = await serverInProcess({ apps: [probe.app], clock, environment: server.environment });
  const answers = () => chat.posts.map(({ text }) => text).filter((text) => text.startsWith('Heard'));
  await eventually(async () => {
    clock.move(200);
    const threads = await services.store.db.selectFrom('chat_threads').select('position').execute();
    return answers().length >= 3 && threads.every(({ position }) => position > 0) && losses < 0;
  });
  await builder.say('four', { thread });
  await eventually(() => clock.move(200) ?? answers().includes('Heard one | two | four.'));
  expect(answers().sort()).toEqual([
    'Heard builder: three.',
    'Heard one | two | four.',
    'Heard one | two.',
    'Heard one.',
  ]);
});
