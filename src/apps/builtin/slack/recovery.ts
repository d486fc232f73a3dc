// What Slack's history tells after an outage or a crash: the messages that the bot has missed, and whether its own has arrived.
import { errorKind } from '../../../core/error-codes.ts';
import { isFault } from '../../../core/fault.ts';
import type { AppContext } from '../../app.ts';
import type { ChatCall, ChatMessage, MessageId, Place } from '../../channel.ts';
import { callSlack, unlessMissing } from './api.ts';
import { channelIdOf, selfOf } from './directory.ts';
import { chatMessageOf, isFromOthers, oldestFirst, type SlackMessage } from './messages.ts';

type Page = { messages?: SlackMessage[]; response_metadata?: { next_cursor?: string } };

const LIMIT = 999;
/** The history does not list replies, so a new one is found only through the message that began its thread. */
const THREAD_AGE_MS = 30 * 86_400_000;

function timestampOf(time: number): string {
  return (time / 1000).toFixed(6);
}

/** A conversation's history, or that of one thread, from `since` on. The bot may have left it meanwhile. */
async function* pagesOf(
  call: ChatCall,
  { chat: channel, thread }: Place,
  since: number,
): AsyncGenerator<SlackMessage[]> {
  let cursor: string | undefined;
  do {
    const query = { channel, oldest: timestampOf(since), limit: LIMIT, cursor };
    const page = await call((context) =>
      unlessMissing(
        callSlack<Page>(context, 'read', ({ conversations }) =>
          thread ? conversations.replies({ ...query, ts: thread }) : conversations.history(query),
        ),
      ),
    );
    yield page?.messages ?? [];
    cursor = page?.response_metadata?.next_cursor;
  } while (cursor);
}

async function* conversationsOf(call: ChatCall): AsyncGenerator<string> {
  let cursor: string | undefined;
  do {
    const query = { types: 'public_channel,private_channel,im', exclude_archived: true, limit: LIMIT, cursor };
    const page = await call((context) => callSlack(context, 'read', (client) => client.conversations.list(query)));
    for (const { id, is_member, is_im } of page.channels ?? []) if (id && (is_member || is_im)) yield id;
    cursor = page.response_metadata?.next_cursor;
  } while (cursor);
}

export async function* messagesSince(call: ChatCall, since: number): AsyncGenerator<ChatMessage> {
  const self = await call(selfOf);
  const isNew = (ts: string | undefined): boolean => ts === undefined || Number(ts) * 1000 >= since;
  const isMissed = (message: SlackMessage): boolean => isNew(message.ts) && isFromOthers(message, self);
  for await (const chat of conversationsOf(call)) {
    const missed: SlackMessage[] = [];
    for await (const page of pagesOf(call, { chat }, since - THREAD_AGE_MS)) {
      missed.push(...page.filter(isMissed));
      for (const { ts: thread } of page.filter((each) => each.reply_count && isNew(each.latest_reply)))
        for await (const replies of pagesOf(call, { chat, thread }, since)) missed.push(...replies.filter(isMissed));
    }
    for (const message of oldestFirst(missed)) yield chatMessageOf(message, chat, self);
  }
}

/** A post's key is the id of its first block. Where the history is closed to the bot, the post counts as not sent. */
export async function findPost(
  context: AppContext,
  { chat, thread }: Place,
  key: string,
  since: number,
): Promise<MessageId | undefined> {
  try {
    const self = await selfOf(context);
    const named = await channelIdOf(context, chat);
    const opened = /^[UW]/.test(named)
      ? await callSlack(context, 'read', (client) => client.conversations.open({ users: named }))
      : undefined;
    const channel = opened?.channel?.id ?? named;
    for await (const page of pagesOf((work) => work(context), { chat: channel, thread }, since)) {
      const found = page.find((message) => message.blocks?.[0]?.block_id === key && !isFromOthers(message, self));
      if (found?.ts) return { chat: channel, id: found.ts };
    }
  } catch (fault) {
    if (!isFault(fault) || errorKind(fault.code).retry === 'later') throw fault;
  }
  return undefined;
}
