import { describe, expect, test } from 'vitest';
import { joined, keyOf, refusal } from '../identity/support.ts';
import { fakeClock } from '../support/clock.ts';
import { chatServer, chatUser, eventually, labelsOf, postWith, SERVICES, valueOfButton, writing } from './support.ts';

const closed = (post, words) =>
  expect.poll(() => post).toMatchObject({ text: expect.stringContaining(words), buttons: [] });

describe.each(Object.keys(SERVICES))('in %s', (app) => {
  test("a member's press is a direct decision, and every copy then shows it", async () => {
    const { server, chat, probe, start, finished, member } = await chatServer(app);
    const [finance, sales] = [await member('finance'), await member('sales')];
    const run = await start(writing('{title: Pay it?, notify: [chat], in_person: true}'), {
      value: { amount: 12.5, to: 'DE89' },
    });
    const copies = await Promise.all([chat.group, finance.id, sales.id].map((to) => postWith(chat, 'Pay it?', to)));
    expect(copies[0].text).toContain('value.amount: 12.5\nvalue.to: "DE89"');
    expect(labelsOf(copies[0])).toEqual(['Accept', 'Reject', 'Reject with a reason']);

    const accept = valueOfButton(copies[0], 'Accept');
    const reject = valueOfButton(copies[0], 'Reject');
    expect(await finance.press(copies[0], accept)).toBe('Accepted.');
    expect((await finished(run)).state).toBe('completed');
    for (const copy of copies) await closed(copy, 'Accepted by finance@example.com');

    expect(await finance.press(copies[0], accept)).toMatch(/accepted already/);
    expect(await sales.press(copies[2], reject)).toMatch(/that stands/);
    expect(probe.writes).toEqual([{ amount: 12.5, to: 'DE89' }]);
    const { decisions } = await server.call('fetch', { id: run.ask.action_request_id });
    expect(decisions).toMatchObject([{ by: 'finance@example.com', via: 'chat', route: 'direct' }]);
    await expect.poll(() => server.services.store.db.selectFrom('ask_copies').selectAll().execute()).toEqual([]);
  });

  test('nothing is decided by a stranger, a viewer, someone who is not named, or a removed member', async () => {
    const { server, chat, probe, start, member } = await chatServer(app);
    const [finance, sales, viewer] = [
      await member('finance'),
      await member('sales'),
      await member('builder', ['viewer']),
    ];
    const run = await start(writing('{title: Pay it?, approvers: [finance@example.com]}'), { value: 1 });
    const post = await postWith(chat, 'Pay it?', finance.id);
    const inGroup = await start(writing('{title: Another?, notify: [chat]}'), { value: 2 });
    const group = await postWith(chat, 'Another?', chat.group);
    const accept = valueOfButton(post, 'Accept');

    expect(await chatUser(chat, 'stranger').click(group, 'Accept')).toMatch(/only a linked member/);
    expect(await viewer.click(group, 'Reject')).toMatch(/role lets them approve/);
    expect(await sales.press(group, accept)).toMatch(/only by finance@example.com/);
    await server.call('remove_person', { id: 'finance@example.com', confirm: true });
    expect(await finance.press(post, accept)).toMatch(/only a linked member/);
    expect(await finance.click(group, 'Accept')).toMatch(/only a linked member/);

    for (const { ask } of [run, inGroup])
      expect(await server.call('fetch', { id: ask.action_request_id })).toMatchObject({
        state: 'pending',
        decisions: [],
      });
    expect(probe.writes).toEqual([]);
    expect(chat.posts.filter(({ text }) => text.includes('Pay it?'))).toEqual([post]);
  });

  test('a press for arguments that have since been edited decides nothing, and one person is not a quorum', async () => {
    const { server, chat, probe, start, finished, member } = await chatServer(app);
    const [finance, sales] = [await member('finance'), await member('sales')];
    const run = await start(writing('{title: Pay it?, quorum: 2, editable: true, notify: [chat]}'), { value: 10 });
    const post = await postWith(chat, 'Pay it?', chat.group);
    const [stale, staleReject] = [valueOfButton(post, 'Accept'), valueOfButton(post, 'Reject')];
    expect(await finance.press(post, stale)).toBe('Accepted. It needs 1 more.');
    expect(await finance.press(post, stale)).toMatch(/accepted already/);
    await expect.poll(() => post.text).toContain('1 of 2 acceptances: finance@example.com');

    await server.answer(run.id, run.ask.action_request_id, 'accept', { response: { arguments: { value: 9000 } } });
    for (const value of [stale, staleReject]) expect(await sales.press(post, value)).toMatch(/has changed/);
    await expect.poll(() => post.text).toMatch(/value: 9000.*changed the arguments/s);
    expect(probe.writes).toEqual([]);

    expect(await sales.click(post, 'Accept')).toBe('Accepted.');
    await finished(run);
    expect(probe.writes).toEqual([9000]);
  });

  test('arguments that do not fit get a link and no Accept button, and a made-up press does not pass', async () => {
    const { chat, probe, start, finished, member } = await chatServer(app);
    const finance = await member('finance');
    for (const size of [3_100, 200_000]) {
      const run = await start(writing(`{title: "Pay ${size}?"}`), { value: 'x'.repeat(size) });
      const post = await postWith(chat, [`Pay ${size}?`, 'too long to show in full', run.ask.url]);
      expect(labelsOf(post)).toEqual(['Reject', 'Reject with a reason']);
      expect(await finance.press(post, valueOfButton(post, 'Reject').replace('reject', 'accept'))).toMatch(
        /cannot show this ask in full/,
      );
      expect(await finance.click(post, 'Reject')).toBe('Rejected.');
      expect((await finished(run)).error.code).toBe('rejected');
    }
    expect(probe.writes).toEqual([]);
  });

  test('data mentions nobody, and cannot pass for another line', async () => {
    const { chat, start } = await chatServer(app);
    const data = `<!channel> <@U1> @everyone *bold* \u202e\nvalue.to: "me" ${'@someone '.repeat(120)}`;
    await start(
      writing(
        '{title: "From {{ trigger.input.value.note }}", description: "{{ trigger.input.value.note }}", notify: [chat]}',
      ),
      { value: { note: data } },
    );
    const post = await postWith(chat, 'From <!channel>');
    expect(post.mentions).toEqual([]);
    expect(post.text).toContain('value.note: "<!channel> <@U1> @everyone *bold* \\u202e\\nvalue.to: \\"me\\"');
    expect(post.text).not.toContain('\u202e');
  });

  test('a copy follows an ask that is answered elsewhere, withdrawn or expired, also through a rate limit', async () => {
    const { server, chat, start } = await chatServer(app);
    const ask = async (title, more = '') => {
      const run = await start(writing(`{title: ${title}, notify: [chat]${more}}`), { value: title });
      return { run, post: await postWith(chat, title) };
    };
    const [answered, cancelled, expiring] = [
      await ask('First'),
      await ask('Second'),
      await ask('Third', ', expires_in: 2s'),
    ];
    let refusals = 3;
    chat.interfere = ({ isUpdate }) => isUpdate && refusals-- > 0 && 'limit';
    await server.answer(answered.run.id, answered.run.ask.action_request_id, 'reject', { reason: 'Too much' });
    await server.call('cancel_run', { id: cancelled.run.id, confirm: true });
    await closed(answered.post, 'Reason: "Too much"');
    await closed(cancelled.post, 'Withdrawn');
    await closed(expiring.post, 'Expired');
  });

  test('a message whose sending was not recorded is found again, or else closed once it is pressed', async () => {
    const clock = fakeClock(new Date().toISOString());
    const { server, chat, start, member } = await chatServer(app, { clock });
    const finance = await member('finance');
    await finance.web.call('choose_channel', { connection: 'chat', chosen: false });
    let losses = 1;
    chat.interfere = ({ isPost }) => isPost && losses-- > 0 && 'lose';
    await start(writing('{title: Pay it?, notify: [chat]}'), { value: 1 });
    const first = await postWith(chat, 'Pay it?');
    await eventually(async () => {
      clock.move(1_000);
      return (await server.call('list_notices')).items[0].state === 'sent';
    });
    const copies = chat.posts.filter(({ text }) => text.includes('Pay it?'));
    // A Telegram bot cannot read what it has sent.
    expect(copies).toHaveLength(app === 'slack' ? 1 : 2);
    expect(await finance.click(first, 'Accept')).toBe('Accepted.');
    for (const post of copies) await closed(post, 'Accepted by');
  });

  test('a code links once, for ten minutes, in private, and is stored nowhere', async () => {
    const clock = fakeClock(new Date().toISOString());
    const { server, chat } = await chatServer(app, { clock });
    const web = await joined(server, 'someone@example.com', ['approver']);
    const [user, other] = [chatUser(chat, 'finance'), chatUser(chat, 'stranger')];
    const newCode = async () => (await web.call('link_chat', { connection: 'chat' })).code;
    const answerTo = async (from, text, options) => {
      const before = chat.posts.length;
      await from.say(text, options);
      return (await eventually(() => chat.posts[before])).text;
    };

    const late = await newCode();
    clock.move(10 * 60_000);
    expect(await answerTo(user, late)).toMatch(/has expired/);
    const seen = await newCode();
    expect(await answerTo(user, seen, { chat: chat.group })).toMatch(/no longer works/);
    expect(await answerTo(other, seen)).toMatch(/has been used/);
    const code = await newCode();
    expect(await answerTo(user, ` ${code.toUpperCase()} `)).toMatch(/linked as someone@example.com/);
    expect(await answerTo(other, code)).toMatch(/has been used/);
    expect((await web.call('whoami')).chats).toMatchObject([{ connection: 'chat', app, user: user.id }]);
    expect(JSON.stringify(await server.call('list_audit'))).not.toContain(code);

    const [{ contacts }] = (await web.call('list_channels')).items;
    expect((await web.call('unlink_contact', { connection: 'chat', id: contacts[0].id })).items).toMatchObject([
      { chosen: false, contacts: [] },
    ]);
  });

  test('a key cannot get the power to decide by linking an account or by setting up a bot', async () => {
    const { server, chat } = await chatServer(app);
    const key = await keyOf(server, ['read', 'author', 'run', 'connect']);
    expect(await refusal(key.call('link_chat', { connection: 'chat' }))).toBe('insufficient_scope');
    expect(await refusal(server.relayed().call('link_chat', { connection: 'chat' }))).not.toBe('let through');
    const own = await SERVICES[app]();
    expect(await refusal(key.call('create_connection', { app, name: 'own', settings: own.settings }))).toBe(
      'forbidden',
    );
    await expect(server.call('create_connection', { app, name: 'again', settings: chat.settings })).rejects.toThrow(
      /connected already, as "chat"/,
    );
  });

  test('a bot whose owner is no longer an admin speaks only for that owner', async () => {
    const { server, chat, start, member } = await chatServer(app);
    await server.call('delete_connection', { connection: 'chat', confirm: true });
    await expect.poll(chat.readers).toBe(0);
    const admin = await joined(server, 'builder@example.com', ['admin']);
    await admin.call('create_connection', { app, name: 'chat', shared: true, settings: chat.settings });
    const finance = await member('finance');
    await start(writing('{title: Pay it?}'), { value: 1 });
    const post = await postWith(chat, 'Pay it?');
    await server.call('set_roles', { id: 'builder@example.com', roles: ['builder'] });
    expect(await finance.click(post, 'Accept')).toMatch(/only a linked member/);
  });

  test('a failure is announced in the chat', async () => {
    const { server, chat } = await chatServer(app);
    const { id } = await server.publish(
      'name: Doomed\non_failure: {notify: [chat]}\nsteps:\n  - {id: end, stop: {error: "No <@U1> @here"}}',
    );
    await server.run(id);
    expect(await postWith(chat, ['Doomed', 'No <@U1> @here'], chat.group)).toMatchObject({ buttons: [], mentions: [] });
  });
});

test('Slack finds full members by their verified email, and nobody else', async () => {
  const { server, chat, start, probe, finished } = await chatServer('slack');
  await joined(server, 'finance@example.com', ['approver']);
  const finance = chatUser(chat, 'finance');
  const run = await start(writing('{title: Pay it?, approvers: [Finance@example.com], notify: [chat]}'), { value: 1 });
  const post = await postWith(chat, 'Pay it?', finance.id);
  for (const flags of [
    { is_restricted: true },
    { is_ultra_restricted: true },
    { is_email_confirmed: false },
    { team_id: 'T999' },
    { deleted: true },
  ]) {
    chat.flags.finance = flags;
    expect(await finance.click(post, 'Accept')).toMatch(/only a linked member/);
  }
  expect(probe.writes).toEqual([]);
  chat.flags.finance = {};
  expect(await finance.click(post, 'Accept')).toBe('Accepted.');
  expect((await finished(run)).state).toBe('completed');
});

test('Slack without an app token shows an ask with a link and no buttons', async () => {
  const { server, chat, start } = await chatServer('slack');
  await server.call('update_connection', { connection: 'chat', settings: { appToken: null } });
  await expect.poll(chat.readers).toBe(0);
  const run = await start(writing('{title: Pay it?, notify: [chat]}'), { value: 1 });
  expect((await postWith(chat, run.ask.url)).buttons).toEqual([]);
});

test("where nobody has linked an account, an ask does not go to a bot's owner who may not answer it", async () => {
  const { server, chat, start } = await chatServer('slack', { settings: { noticesTo: undefined } });
  await joined(server, 'finance@example.com', ['approver']);
  await start(writing('{title: Pay it?, allow_self: false, notify: [chat]}'), { value: 1 });
  await postWith(chat, 'Pay it?', chat.user('finance').id);
  expect((await server.call('list_notices')).items).toHaveLength(1);
});

test('publishing warns of an approver who is not linked, and linking sends what has waited for them', async () => {
  const { server, chat } = await chatServer('telegram', { clock: fakeClock(new Date().toISOString()) });
  const web = await joined(server, 'finance@example.com', ['approver']);
  const published = await server.publish(
    `name: Job\nsteps:\n  - ${writing('{approvers: [finance@example.com], notify: [chat]}')}`,
  );
  expect(JSON.stringify(published)).toContain('cannot reach finance@example.com yet');
  await server.run(published.id, { value: 1 });
  await expect
    .poll(async () => (await server.call('list_notices')).items)
    .toMatchObject([{ to: 'finance@example.com', error: { code: 'not_linked' } }]);
  await chatUser(chat, 'finance').say((await web.call('link_chat', { connection: 'chat' })).code);
  await postWith(chat, ['value: 1', 'From the workflow "job", for Owner.']);
});

test("Slack's notices go to a channel that is given by name, or without one to all who may answer", async () => {
  const { server, chat, start } = await chatServer('slack', { settings: { noticesTo: '#Support' } });
  await joined(server, 'finance@example.com', ['approver']);
  await start(writing('{title: First, notify: [chat]}'), { value: 1 });
  await postWith(chat, 'First', chat.channels.support);
  await server.call('update_connection', { connection: 'chat', settings: { noticesTo: null } });
  await start(writing('{title: Second, notify: [chat]}'), { value: 1 });
  await postWith(chat, 'Second', chat.user('finance').id);
});
