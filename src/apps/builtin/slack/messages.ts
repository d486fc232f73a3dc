// Slack's messages, from its history or from an event, in our terms.
import type { ChatMessage } from '../../channel.ts';
import type { Self } from './directory.ts';

export interface SlackMessage {
  ts?: string;
  thread_ts?: string;
  subtype?: string;
  user?: string;
  bot_id?: string;
  text?: string;
  blocks?: { block_id?: string }[];
  reply_count?: number;
  latest_reply?: string;
  files?: { name?: string; mimetype?: string; size?: number; url_private?: string; url_private_download?: string }[];
}

/** The others are such things as joins, edits and changes of the topic. */
const WRITTEN = [undefined, 'file_share', 'thread_broadcast', 'me_message', 'bot_message'];
const ENTITIES: Record<string, string> = { '&amp;': '&', '&lt;': '<', '&gt;': '>' };

/** Timestamps are ids, and have more digits than a number keeps. */
export function sortKeyOf({ ts = '' }: SlackMessage): string {
  return ts.padStart(20, '0');
}

export function oldestFirst(messages: readonly SlackMessage[] = []): SlackMessage[] {
  return messages.toSorted((one, other) => (sortKeyOf(one) < sortKeyOf(other) ? -1 : 1));
}

/** Whether someone other than the bot wrote it. The bot's own messages must start nothing, or it would answer itself. */
export function isFromOthers({ subtype, user, bot_id }: SlackMessage, self: Self): boolean {
  return WRITTEN.includes(subtype) && user !== self.user && (bot_id === undefined || bot_id !== self.bot);
}

/** The text as its writer saw it, without the mention of the bot. A link keeps its address, which its label could hide. */
function textOf(marked: string, self: Self): string {
  return marked
    .replaceAll(`<@${self.user}>`, '')
    .replace(/<([^<>|]*)(?:\|([^<>]*))?>/g, (_, target: string, label?: string) => {
      if (/^[@#!]/.test(target))
        return `${target.startsWith('#') ? '#' : '@'}${label?.replace(/^@/, '') || target.slice(1)}`;
      if (label === undefined) return target;
      return target.replace(/^(mailto:|tel:|https?:\/\/)/, '') === label || target === label
        ? label
        : `${label} (${target})`;
    })
    .replace(/&(amp|lt|gt);/g, (entity) => ENTITIES[entity] ?? entity)
    .trim();
}

/** An answer belongs in the message's thread, which a message that has none begins. */
export function chatMessageOf(message: SlackMessage, chat: string, self: Self): ChatMessage {
  const { ts = '', thread_ts, user, bot_id, text = '', files = [] } = message;
  const isPrivate = chat.startsWith('D');
  const addressee = isPrivate || text.includes(`<@${self.user}>`) ? 'bot' : thread_ts ? 'thread' : undefined;
  return {
    id: ts,
    place: { chat, thread: thread_ts ?? ts },
    from: { id: user ?? bot_id ?? '' },
    text: textOf(text, self),
    files: files.map(({ name = 'file', mimetype, size, url_private, url_private_download = url_private }) => ({
      source: url_private_download ?? '',
      filename: name,
      content_type: mimetype,
      size,
    })),
    at: Math.round(Number(ts) * 1000),
    isPrivate,
    // Two bots that answered each other would never stop.
    addressee: bot_id === undefined ? addressee : undefined,
  };
}
