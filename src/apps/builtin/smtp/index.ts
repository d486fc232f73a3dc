import { createHash } from 'node:crypto';
import { Fault } from '../../../core/fault.ts';
import { type Json, type JsonObject, quote } from '../../../core/json.ts';
import type { Action, App, AppContext } from '../../app.ts';
import { Session, TLS_MODES, tlsOf } from './session.ts';

type Address = { name: string; address: string };

const ADDRESS = /^[^\s<>@,;]+@[^\s<>@,;]+$/;
const LONGEST_ADDRESS = 1_000;

/** Each text must be exactly one address, so that a value inserted into it cannot add a recipient. */
async function addressesOf(key: string, given: Json = []): Promise<Address[]> {
  const { default: parse } = await import('nodemailer/lib/addressparser');
  return [given].flat().map((item) => {
    const text = String(item).trim();
    const [first, ...others] = text.length > LONGEST_ADDRESS || /\p{Cc}/u.test(text) ? [] : parse(text);
    // The parser takes a second address in angle brackets or after a space for part of the name.
    const isPlain = text.replace(/^"[^"]*"/, '').split('@').length === 2;
    if (isPlain && first?.address && ADDRESS.test(first.address) && others.length === 0) {
      return { name: first.name, address: first.address };
    }
    throw new Fault(
      'invalid_parameters',
      `${key} holds ${quote(text)}, which is not one email address. Write a@example.com or "Name" <a@example.com>, and several as a list.`,
    );
  });
}

/** `id` makes the Message-ID, so that a mailbox can tell a second try from a second message. */
async function deliver(context: AppContext, values: JsonObject, id: string, headers = {}): Promise<Json> {
  const [from] = await addressesOf('from', context.connection.settings.from);
  const [to = [], cc, bcc, replyTo] = await Promise.all(
    ['to', 'cc', 'bcc', 'replyTo'].map((key) => addressesOf(key, values[key])),
  );
  if (to.length === 0) throw new Fault('invalid_parameters', 'to is empty. Give at least one address.');
  const messageId = `<${createHash('sha256').update(id).digest('hex').slice(0, 32)}@${from?.address.split('@')[1]}>`;
  const { subject, text, html } = values as Record<string, string | undefined>;
  const { default: MailComposer } = await import('nodemailer/lib/mail-composer');
  const message = new MailComposer({
    ...{ from, to, cc, bcc, replyTo, subject, text, html, messageId, headers },
    disableFileAccess: true,
    disableUrlAccess: true,
  }).compile();
  const bytes = await message.build();
  const sent = await Session.run(context, (session) => session.send(message.getEnvelope(), bytes));
  const rejected = (sent.rejectedErrors ?? []).map(({ recipient, response }) => ({
    address: recipient,
    reason: response,
  }));
  return { messageId, accepted: sent.accepted, rejected };
}

const sendEmail: Action = {
  title: 'Send an email',
  description: 'Sends one email. Gives {messageId, accepted, rejected}, and fails only if no recipient is accepted.',
  parameters: [
    { key: 'to', label: 'To', type: 'text_list', required: true, description: 'One address in each item.' },
    { key: 'subject', label: 'Subject', type: 'text', required: true },
    { key: 'text', label: 'Plain text', type: 'text' },
    { key: 'html', label: 'HTML', type: 'html' },
    { key: 'cc', label: 'Cc', type: 'text_list' },
    { key: 'bcc', label: 'Bcc', type: 'text_list' },
    { key: 'replyTo', label: 'Reply to', type: 'text' },
  ],
  output: { messageId: '<example@example.com>', accepted: ['someone@example.com'], rejected: [] },
  run: (context, values, call) => deliver(context, values, call.id),
};

export const smtp: App = {
  key: 'smtp',
  name: 'Email (SMTP)',
  description: 'Sends email through a mail server, and announces asks and failures by email.',
  settings: [
    { key: 'host', label: 'Host', type: 'text', required: true },
    { key: 'port', label: 'Port', type: 'number', default: 587 },
    { key: 'from', label: 'From address', type: 'text', required: true },
    { key: 'username', label: 'User name', type: 'text' },
    { key: 'password', label: 'Password', type: 'text', secret: true },
    {
      key: 'tls',
      label: 'TLS',
      type: 'text',
      choices: TLS_MODES,
      description: 'Default: implicit on port 465, none on this machine, else starttls.',
    },
    { key: 'ca', label: 'Certificate authority', type: 'text', description: 'PEM text, for a private certificate.' },
    {
      key: 'noticesTo',
      label: 'Address for notices',
      type: 'text',
      description: 'Gets the notices that name nobody. Default: the from address.',
    },
  ],
  destination: (settings) => `${settings.host}:${settings.port} (TLS: ${tlsOf(settings)}), from ${settings.from}`,
  facts: ({ noticesTo, from }) => ({ notices_to: noticesTo ?? from }),
  async check(context) {
    const { settings } = context.connection;
    if (settings.password && !settings.username) throw new Fault('invalid_settings', 'A password needs a username.');
    for (const key of ['from', 'noticesTo']) await addressesOf(key, settings[key]);
    await Session.run(context, async () => {});
  },
  actions: { sendEmail },
  async announce(context, { id, to, subject, text, url }) {
    const { noticesTo, from } = context.connection.settings;
    const values = { to: to ?? noticesTo ?? from, subject, text: text.includes(url) ? text : `${text}\n\n${url}` };
    await deliver(context, values, `${id} ${values.to}`, { 'Auto-Submitted': 'auto-generated' });
  },
};
