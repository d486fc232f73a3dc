import type { Notice } from '../apps/channel.ts';
import { isoTime } from '../core/clock.ts';
import { stringifyJson } from '../core/json.ts';
import { shorten } from '../core/shorten.ts';
import type { Infrastructure } from '../store/open.ts';
import type { NoticeRow } from '../store/schema/triggers.ts';
import { type Ask, actorLabel, voidedAcceptancesOf } from './ask.ts';
import { ROW_CHANGED } from './row-change.ts';
import { titleOf } from './title.ts';
import { argumentsPreview, askUrl, pendingView, shownLines, summaryLines } from './view.ts';

export type NoticeMessage = Pick<Notice, 'subject' | 'plainSubject' | 'text' | 'url' | 'data'>;

const SHOWN_ARGUMENTS = 8;
const VALUE_CHARACTERS = 150;
const DESCRIPTION_CHARACTERS = 1_000;
const DATA_CHARACTERS = 10_000;

const SUBJECT_PREFIXES: Partial<Record<NoticeRow['event'], string>> = {
  'ask.reminder': 'Reminder: ',
  'ask.changed': 'Changed, please answer again: ',
};

/**
 * Summarises an ask, so that the reader can decide whether to open it. Values are quoted, so that none can imitate our
 * own text.
 */
export function askMessage(infra: Pick<Infrastructure, 'link'>, ask: Ask, event: NoticeRow['event']): NoticeMessage {
  const { content } = ask;
  const values = [...summaryLines(ask), ...shownLines(content.files && { files: content.files })];
  const lines = [
    content.call && `${content.tool_name} on ${content.server_label}`,
    ...values
      .slice(0, SHOWN_ARGUMENTS)
      .map(([key, value]) => `  ${key}: ${stringifyJson(shorten(value, VALUE_CHARACTERS))}`),
    values.length > SHOWN_ARGUMENTS && `  and ${values.length - SHOWN_ARGUMENTS} more`,
  ];
  const prefix = SUBJECT_PREFIXES[event] ?? '';
  const paragraphs = [
    event === 'ask.changed' && describeChange(ask),
    ask.type === 'human_input' ? 'Your answer is needed.' : 'Your decision is needed.',
    content.reason === ROW_CHANGED && 'The row has changed since it was last approved, so nothing was written.',
    content.description && shorten(content.description, DESCRIPTION_CHARACTERS),
    lines.filter(Boolean).join('\n'),
    ask.expires_at !== null && `It expires at ${readableTime(ask.expires_at)}.`,
  ];
  return {
    subject: `${prefix}${titleOf(ask)}`,
    plainSubject: `${prefix}${ask.title}`,
    text: paragraphs.filter(Boolean).join('\n\n'),
    url: askUrl(infra, ask),
    data: {
      ...pendingView(infra, ask),
      ...argumentsPreview(ask, DATA_CHARACTERS),
      run_id: ask.run_id,
      session_id: ask.session_id,
    },
  };
}

/** For a destination whose readers may not see the ask. Even its title may come from the session. */
export function privateAskMessage(
  infra: Pick<Infrastructure, 'link'>,
  ask: Ask,
  event: NoticeRow['event'],
): NoticeMessage {
  const prefix = event === 'ask.stalled' ? 'Nobody can complete: ' : (SUBJECT_PREFIXES[event] ?? '');
  const url = askUrl(infra, ask);
  return {
    subject: `${prefix}An ask in a private session`,
    text: 'It waits for an answer. Those who may give one can read it on its page.',
    url,
    data: {
      action_request_id: ask.id,
      type: ask.type,
      run_id: ask.run_id,
      session_id: ask.session_id,
      url,
      private: true,
    },
  };
}

function describeChange(ask: Ask): string {
  const last = ask.decisions.at(-1);
  const names = [...new Set(voidedAcceptancesOf(ask).map(({ by }) => actorLabel(by)))].join(', ');
  const deed = last?.edited_from ? 'changed the arguments' : 'gave a different answer';
  const cause = last && ask.content.revision > 1 ? `${actorLabel(last.by)} ${deed}. ` : '';
  return `${cause}An earlier acceptance by ${names} no longer counts.`;
}

/** This message goes to admins, who may not be approvers, so it contains no arguments. */
export function stalledMessage(infra: Pick<Infrastructure, 'link'>, ask: Ask, shortfall: string): NoticeMessage {
  return {
    subject: `Nobody can complete: ${ask.title}`,
    text: `${shortfall}\n\nIt waits until an admin invites an approver or gives someone that role, or its run is cancelled.`,
    url: askUrl(infra, ask),
    data: { action_request_id: ask.id, run_id: ask.run_id, session_id: ask.session_id, shortfall },
  };
}

/** Adds the number of repeats that were held back. `count` includes this message. */
export function withCount(message: NoticeMessage, count: number): NoticeMessage {
  const data = { ...message.data, count };
  if (count === 1) return { ...message, data };
  return {
    ...message,
    subject: `${message.subject} (${count} times)`,
    plainSubject: message.plainSubject && `${message.plainSubject} (${count} times)`,
    text: `${countNote(count)}\n\n${message.text}`,
    data,
  };
}

function countNote(count: number): string {
  return `This has happened ${count} times since it was last announced. This is the latest.`;
}

/** What a chat message says beside the ask that it shows. */
export function remarkOn(event: NoticeRow['event'], count: number): string {
  return [SUBJECT_PREFIXES[event]?.replace(': ', '.'), count > 1 && countNote(count)].filter(Boolean).join(' ');
}

export function readableTime(time: number): string {
  return `${isoTime(time).slice(0, 16).replace('T', ' ')} UTC`;
}
