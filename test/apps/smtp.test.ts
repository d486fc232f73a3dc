import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { optionsOf } from '../../src/apps/builtin/smtp/session.ts';
import { findProgram } from '../support/programs.ts';
import { scratch } from '../support/server.ts';
import { smtpServer } from '../support/smtp.ts';
import { connected } from './connected.ts';

const MAIL = { to: ['a@example.com'], subject: 'Hello', text: 'Hi' };
const refusal = (responseCode, message) => Object.assign(new Error(message), { responseCode });
const onAuth = ({ username, password }, _, done) =>
  password === 'right-password' ? done(null, { user: username }) : done(refusal(535, `No such password: ${password}`));

test('mail arrives with inserted values escaped, and no header or recipient can be added', async () => {
  const { messages, settings } = await smtpServer();
  const app = await connected('smtp', settings);
  const { id } = await app.publish(`
name: Mail
steps:
  - id: mail
    app: smtp
    action: sendEmail
    params:
      to: ["{{ trigger.input.to }}"]
      bcc: [audit@example.com]
      subject: "For {{ trigger.input.name }}"
      text: /etc/hostname
      html: "<p>Grüße {{ trigger.input.name }}</p>"
`);
  const run = await app.run(id, { to: '"Doe, J" <j@example.com>', name: '<b>x\r\nBcc: more@example.com' });
  expect(run.state).toBe('completed');
  const [mail] = messages;
  expect(mail.recipients).toEqual(['j@example.com', 'audit@example.com']);
  expect(mail.headers.has('bcc')).toBe(false);
  expect(mail.subject).toBe('For <b>x Bcc: more@example.com');
  expect(mail.html).toContain('<p>Grüße &lt;b&gt;x');
  expect(mail.text.trim()).toBe('/etc/hostname');

  for (const to of ['a@x.test, b@x.test', 'a@x.test\r\nRCPT TO:<b@x.test>', 'b@x.test <a@x.test>', 'nobody', '']) {
    expect((await app.run(id, { to, name: 'x' })).error.message).toContain('not one email address');
  }
  await expect(app.act('sendEmail', { ...MAIL, html: { path: '/etc/hostname' } })).rejects.toThrow('html needs text');
  expect(messages).toHaveLength(1);
});

test('refused recipients are reported, and fail the step only when none is left', async () => {
  const onRcptTo = ({ address }, _, done) => done(address.startsWith('gone') ? refusal(550, 'No such user') : null);
  const app = await connected('smtp', (await smtpServer({ onRcptTo })).settings);
  expect(await app.act('sendEmail', { ...MAIL, to: ['a@example.com', 'gone@example.com'] })).toMatchObject({
    accepted: ['a@example.com'],
    rejected: [{ address: 'gone@example.com', reason: '550 No such user' }],
  });
  await expect(app.direct('sendEmail', { ...MAIL, to: ['gone@example.com'] })).rejects.toMatchObject({
    message: expect.stringContaining('No such user'),
    uncertain: false,
  });
});

test('a failure is uncertain only when the message may have been accepted', async () => {
  let behave;
  const hangUp = () => {
    for (const connection of server.connections) connection._socket.destroy();
  };
  const { server, settings } = await smtpServer({
    onMailFrom: (_, __, done) => (behave === 'early' ? hangUp() : done()),
    onData(stream, _, done) {
      stream.resume().on('end', () => {
        if (behave === 'refuse') done(refusal(554, 'Looks like spam'));
        if (behave === 'late') hangUp();
      });
    },
  });
  const app = await connected('smtp', settings);
  for (const [mode, code, uncertain] of [
    ['early', 'unreachable', false],
    ['refuse', 'app_error', false],
    ['late', 'unreachable', true],
    ['silent', 'timed_out', true],
  ]) {
    behave = mode;
    const sending = app.direct('sendEmail', MAIL, mode === 'silent' ? 2000 : undefined);
    await expect(sending, mode).rejects.toMatchObject({ code, uncertain });
  }
});

test('a wrong password is refused before the connection is saved, and is not echoed', async () => {
  const { settings } = await smtpServer({ onAuth, authOptional: false });
  await expect(connected('smtp', { ...settings, username: 'u', password: 'wrong-password' })).rejects.toThrow(
    'No such password: [secret]',
  );
  const app = await connected('smtp', { ...settings, username: 'u', password: 'right-password' });
  expect((await app.act('sendEmail', MAIL)).accepted).toEqual(MAIL.to);
});

test('a host elsewhere gets TLS by default, and never a password in clear', () => {
  const host = 'mail.example.com';
  expect(optionsOf({ host, port: 587 })).toMatchObject({ requireTLS: true, ignoreTLS: false });
  expect(optionsOf({ host, port: 465 })).toMatchObject({ secure: true });
  expect(optionsOf({ host, port: 25, tls: 'none' })).toMatchObject({ ignoreTLS: true });
  expect(() => optionsOf({ host, port: 25, tls: 'none', password: 'secret' })).toThrow('in clear');
});

const openssl = findProgram('openssl');
test.skipIf(!openssl)('TLS is verified, and a server without it gets no password', async () => {
  const folder = scratch();
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test';
  execFileSync(openssl, [...request.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1'], {
    cwd: folder,
    stdio: 'ignore',
  });
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(folder, name), 'utf8'));
  const signIns = [];
  const watch = (auth, session, done) => signIns.push(session.secure) && onAuth(auth, session, done);
  const account = { username: 'u', password: 'right-password' };

  const plain = await smtpServer({ onAuth: watch });
  await expect(connected('smtp', { ...plain.settings, ...account, tls: 'starttls' })).rejects.toThrow('STARTTLS');
  for (const tls of ['starttls', 'implicit']) {
    const { settings } = await smtpServer({
      key,
      cert,
      onAuth: watch,
      disabledCommands: [],
      secure: tls === 'implicit',
    });
    await expect(connected('smtp', { ...settings, ...account, tls })).rejects.toThrow('self-signed');
    await connected('smtp', { ...settings, ...account, tls, ca: cert });
  }
  expect(signIns).toEqual([true, true]);
});

test('a notice goes to its addressee, else to noticesTo, else to from', async () => {
  const { messages, settings } = await smtpServer();
  const notice = {
    id: 'n',
    event: 'ask.raised',
    subject: 'Refund?',
    text: '<b>5</b>',
    url: 'http://x.test/a',
    data: {},
  };
  const bare = await connected('smtp', settings);
  const routed = await connected('smtp', { ...settings, noticesTo: 'ops@example.com' });
  await routed.within((app, context) => app.announce(context, { ...notice, to: 'boss@example.com' }));
  await routed.within((app, context) => app.announce(context, notice));
  await bare.within((app, context) => app.announce(context, notice));
  expect(messages.flatMap((mail) => mail.recipients)).toEqual(['boss@example.com', 'ops@example.com', settings.from]);
  expect(messages[0]).toMatchObject({ html: false, text: expect.stringContaining('<b>5</b>\n\nhttp://x.test/a') });
});

test.each([
  ['{{ trigger.input.text }}', ['mail.html']],
  ['{{ trigger.input.text | raw }}', undefined],
])('publishing %s names as escaped %j', async (html, escaped) => {
  const app = await connected('smtp', (await smtpServer()).settings);
  const steps = [{ id: 'mail', app: 'smtp', action: 'sendEmail', params: { ...MAIL, html } }];
  expect((await app.publish(JSON.stringify({ name: 'Mail', steps }))).html_escaped).toEqual(escaped);
});
