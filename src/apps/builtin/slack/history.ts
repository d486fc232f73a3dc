// Reading a channel: the action `readMessages` and the trigger `newMessage`.

import { errorKind } from '../../../core/error-codes.ts';
import { isFault } from '../../../core/fault.ts';
import type { FileValue } from '../../../core/files.ts';
import type { Json, JsonObject } from '../../../core/json.ts';
import { mask } from '../../../core/mask.ts';
import { NO_STORED_FILES } from '../../../store/values/file-scope.ts';
import type { AppContext, Trigger } from '../../app.ts';
import { LINK_CODES } from '../../channel.ts';
import { messageOutput, type SkippedFile } from '../../chat-output.ts';
import { callSlack } from './api.ts';
import { slackChat } from './chat.ts';
import { findUser, nameOf, selfOf, verifiedEmailOf } from './directory.ts';
import { chatMessageOf, isFromOthers, oldestFirst, type SlackMessage, sortKeyOf } from './messages.ts';

/**
 * `after` is the last message that has been given. Slack pages from the newest message back, so a backlog is first walked
 * to its oldest page. `ends` has the newest message of each page on the way, and they are then read in reverse.
 */
type Cursor = { after: string; ends?: string[] };

const PAGE_SIZE = 200;
/** Each can take a lookup and some downloads, and a poll has a time limit. */
const EVENTS_PER_POLL = 50;

async function outputsOf(
  context: AppContext,
  channel: string,
  messages: readonly SlackMessage[],
): Promise<JsonObject[]> {
  const self = await selfOf(context);
  const users = new Map<string, Awaited<ReturnType<typeof findUser>>>();
  const outputs: JsonObject[] = [];
  for (const each of messages) {
    const message = chatMessageOf(each, channel, self);
    if (each.user && !users.has(each.user)) users.set(each.user, await findUser(context, each.user));
    const user = users.get(message.from.id);
    const files: FileValue[] = [];
    const skipped: SkippedFile[] = [];
    for (const file of context.files === NO_STORED_FILES ? [] : message.files) {
      try {
        files.push(await slackChat.download(context, file));
      } catch (fault) {
        if (!isFault(fault) || errorKind(fault.code).retry === 'later') throw fault;
        skipped.push({ filename: file.filename, reason: fault.message });
      }
    }
    const from = { id: message.from.id, name: nameOf(user) };
    // A code that the bot has missed still works, for whoever reads it first.
    const text = mask(message.text, message.text.match(LINK_CODES) ?? []);
    outputs.push(
      messageOutput({ ...message, from, text }, { email: await verifiedEmailOf(context, user), files, skipped }),
    );
  }
  return outputs;
}

/** The latest messages of a channel, or the first of a thread. Oldest first. */
export async function readMessages(
  context: AppContext,
  channel: string,
  limit: number,
  thread?: string,
): Promise<JsonObject[]> {
  const { messages } = await callSlack<{ messages?: SlackMessage[] }>(context, 'read', (client) =>
    thread
      ? client.conversations.replies({ channel, ts: thread, limit })
      : client.conversations.history({ channel, limit }),
  );
  return outputsOf(context, channel, oldestFirst(messages).slice(0, limit));
}

/** Up to a page of the messages after `after`, from `latest` back. */
async function pageOf(
  context: AppContext,
  channel: string,
  after: string,
  latest: string,
): Promise<{ messages: SlackMessage[]; hasOlder: boolean }> {
  const query = { channel, oldest: after, latest, inclusive: true, limit: PAGE_SIZE };
  const page = await callSlack(context, 'read', (client) => client.conversations.history(query));
  const all = oldestFirst(page.messages);
  const messages = all.filter((each) => sortKeyOf(each) > sortKeyOf({ ts: after }));
  return { messages, hasOlder: page.has_more === true && messages.length === all.length };
}

/** With `oldest` alone, Slack would give the page at that end, which its documentation does not promise. */
const END_OF_TIME = '9999999999.999999';

export const historyTrigger: Pick<Trigger, 'sample' | 'poll' | 'isNudgedBy'> = {
  isNudgedBy: ({ channel }, { place }) => place.chat === channel,

  sample: async (context, { channel }) => (await readMessages(context, String(channel), 3)).toReversed(),

  async poll(context, values, stored) {
    const channel = String(values.channel);
    if (stored === undefined) {
      const { messages } = await callSlack(context, 'read', (client) =>
        client.conversations.history({ channel, limit: 1 }),
      );
      return { events: [], cursor: { after: messages?.[0]?.ts ?? '0' } };
    }
    const { after, ends = [] } = stored as Cursor;
    const { messages, hasOlder } = await pageOf(context, channel, after, ends.at(-1) ?? END_OF_TIME);
    if (hasOlder && messages.length > 1)
      return { events: [], cursor: { after, ends: [...ends, messages[0]?.ts ?? ''] }, more: true };
    const self = await selfOf(context);
    const withFiles = messages.findIndex(({ files }) => files?.length);
    // A message with files has a poll to itself.
    const taken = messages.slice(
      0,
      Math.min(withFiles < 0 ? messages.length : Math.max(withFiles, 1), EVENTS_PER_POLL),
    );
    const wanted = taken.filter(
      (each) => isFromOthers(each, self) && (values.bots === true || each.bot_id === undefined),
    );
    const events = (await outputsOf(context, channel, wanted)).map((data) => ({
      id: String(data.id),
      data: data as Json,
    }));
    const isPageDone = taken.length === messages.length;
    const left = isPageDone ? ends.slice(0, -1) : ends;
    const cursor: Cursor = { after: taken.at(-1)?.ts ?? after, ends: left.length > 0 ? left : undefined };
    return { events, cursor, more: !isPageDone || ends.length > 0 };
  },
};
