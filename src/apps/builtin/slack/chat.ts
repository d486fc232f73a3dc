import { rateLimited } from '../../../connections/responses.ts';
import { Fault } from '../../../core/fault.ts';
import { digest } from '../../../core/ids.ts';
import { quote } from '../../../core/json.ts';
import type { OpenFile } from '../../../store/values/open-file.ts';
import type { AppContext } from '../../app.ts';
import type { Chat, MessageId, Place, Post } from '../../channel.ts';
import { saveChatFile } from '../chat-files.ts';
import { rethrowAsNotWritten } from '../hosted-api.ts';
import { callSlack, originsOf, rootOf } from './api.ts';
import { messageOf } from './blocks.ts';
import { channelIdOf, findUser, findUserByEmail, nameOf, selfOf, verifiedEmailOf } from './directory.ts';
import { findPost, messagesSince } from './recovery.ts';
import { listen } from './socket.ts';

export async function post(
  context: AppContext,
  { chat, thread }: Place,
  content: Post,
  mentions?: readonly string[],
): Promise<MessageId> {
  const message = {
    ...messageOf(content, mentions),
    channel: await channelIdOf(context, chat),
    thread_ts: thread,
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
  };
  const { channel = chat, ts = '' } = await callSlack(context, 'write', (client) => client.chat.postMessage(message));
  return { chat: channel, id: ts };
}

/** Returns the file's id. Nobody can see the file until the last request has shared it. */
export async function upload(context: AppContext, { chat, thread }: Place, file: OpenFile): Promise<string> {
  const { filename, size: length } = file;
  const { upload_url: url = '', file_id: id = '' } = await callSlack(context, 'read', (client) =>
    client.files.getUploadURLExternal({ filename, length }),
  );
  const headers = { 'content-type': 'application/octet-stream' };
  const response = await context.send({ method: 'POST', url, headers, body: file }).catch(rethrowAsNotWritten);
  if (response.status === 429) throw rateLimited('Slack', response, 30);
  if (response.status !== 200)
    throw new Fault(
      'app_error',
      `Slack answered ${response.status} to the upload of ${quote(filename)}. Try again later.`,
    );
  const sharing = thread ? { channel_id: chat, thread_ts: thread } : { channel_id: chat };
  await callSlack(context, 'write', (client) =>
    client.files.completeUploadExternal({ files: [{ id, title: filename }], ...sharing }),
  );
  return id;
}

export const slackChat: Chat = {
  hasForms: true,
  // An app token is `xapp-1-APP-…`, and all the tokens of one app share its events.
  botOf: (settings) =>
    settings.appToken
      ? `${rootOf(settings)} ${/^xapp-\d-(\w+)-/.exec(String(settings.appToken))?.[1] ?? digest(String(settings.appToken))}`
      : undefined,
  listen,
  since: messagesSince,
  post,
  findPost,
  upload,

  async update(context, { chat, id }, content) {
    await callSlack(context, 'write', (client) => client.chat.update({ ...messageOf(content), channel: chat, ts: id }));
  },

  // A file can be a link to another service, which must not be sent the token. Without the scope files:read, Slack
  // redirects to its sign-in page.
  async download(context, file) {
    const { settings } = context.connection;
    if (!originsOf(settings).includes(URL.parse(file.source)?.origin ?? ''))
      throw new Fault(
        'chat_refused',
        `Slack does not hold ${quote(file.filename)} itself. Upload the file, not a link to it.`,
      );
    return saveChatFile(
      context,
      'Slack',
      { url: file.source, headers: { authorization: `Bearer ${settings.botToken}` }, followRedirects: false },
      file,
    );
  },

  async howToLink(context, code) {
    const { name, user, team } = await selfOf(context);
    return {
      instructions: `In Slack, send ${code} to @${name} in a direct message.`,
      url: `${rootOf(context.connection.settings)}/app_redirect?${new URLSearchParams({ channel: user, team })}`,
    };
  },

  directory: {
    nameOf: async (context, user) => nameOf(await findUser(context, user)),
    emailOf: async (context, user) => verifiedEmailOf(context, await findUser(context, user)),
    async userOf(context, email) {
      const user = await findUserByEmail(context, email);
      return (await verifiedEmailOf(context, user))?.toLowerCase() === email.toLowerCase() ? user?.id : undefined;
    },
  },
};
