import { Fault } from '../core/fault.ts';
import { type Json, stringifyJson } from '../core/json.ts';
import { pieceOf } from '../core/page.ts';
import { shorten } from '../core/shorten.ts';
import { type CallState, callsOf, shownArguments, type TranscriptEntry, textOf } from './messages.ts';
import { hasOpenTurn, type Session } from './sessions.ts';
import type { Transcripts } from './transcripts.ts';

/** An event has a `stream_cursor` if a stream can resume just after it without losing or repeating anything. */
export type SessionEvent = { id: string; stream_cursor?: string } & (
  | { type: 'user-message'; text: string }
  | { type: 'text-start' }
  | { type: 'text-delta'; delta: string }
  | { type: 'text-end'; abandoned?: true }
  | { type: 'tool-call'; name: string; arguments: Json }
  | { type: 'tool-result'; state: CallState; result: Json }
);

/**
 * How far a reader has come: past entry number `position`, and `length` characters into the reply `open`, if it is in
 * the middle of one.
 */
interface StreamProgress {
  position: number;
  open?: { id: string; length: number };
}

const VALUE_CHARACTERS = 4_000;
/** One read stops once its events are this long. */
const READ_CHARACTERS = 300_000;
/** JSON may write a character as six, and one delta must still fit an MCP result. */
const DELTA_CHARACTERS = 3_000;

export function streamCursor(session: string, { position, open }: StreamProgress): string {
  return [session, position, ...(open ? [open.id, open.length] : [])].join(':');
}

function parseCursor(session: string, cursor: string): StreamProgress {
  const [, owner, position, id, length] = /^([\w-]+):(\d{1,9})(?::(\w+):(\d{1,9}))?$/.exec(cursor) ?? [];
  if (owner !== session)
    throw new Fault('invalid_cursor', "The cursor is not one of this session's. Pass a stream_cursor as it came.");
  return { position: Number(position), open: id ? { id, length: Number(length) } : undefined };
}

/**
 * Turns transcript entries and partial text into events. The whole state of a stream is in its cursor, so any process
 * can continue it.
 */
class EventEncoder {
  readonly #session: string;
  readonly progress: StreamProgress;

  constructor(session: string, cursor: string) {
    this.#session = session;
    this.progress = parseCursor(session, cursor);
  }

  /** The events for the text of reply `id`. `text` is the part of it from character `start` on. */
  *text(id: string, text: string, start = 0): Generator<SessionEvent> {
    if (this.progress.open?.id !== id) {
      yield* this.close();
      if (!text) return;
      this.progress.open = { id, length: 0 };
      yield this.#withCursor({ type: 'text-start', id });
    }
    const open = this.progress.open as { length: number };
    while (open.length - start < text.length) {
      const delta = pieceOf(text, open.length - start, DELTA_CHARACTERS).text;
      open.length += delta.length;
      yield this.#withCursor({ type: 'text-delta', id, delta });
    }
  }

  /** Ends a text that will never be finished, for example because its request failed and was retried. */
  *close(): Generator<SessionEvent> {
    const { open } = this.progress;
    this.progress.open = undefined;
    if (open) yield this.#withCursor({ type: 'text-end', id: open.id, abandoned: true });
  }

  *entry(entry: TranscriptEntry, position: number): Generator<SessionEvent> {
    yield* entry.kind === 'reply' ? this.text(entry.id, textOf(entry)) : this.close();
    const events = [
      ...(this.progress.open ? [{ type: 'text-end' as const, id: this.progress.open.id }] : []),
      ...eventsOf(entry),
    ];
    Object.assign(this.progress, { position, open: undefined });
    yield* events.map((event, index) => (index === events.length - 1 ? this.#withCursor(event) : event));
  }

  #withCursor(event: SessionEvent): SessionEvent {
    return { ...event, stream_cursor: streamCursor(this.#session, this.progress) };
  }
}

function eventsOf(entry: TranscriptEntry): SessionEvent[] {
  if (entry.kind === 'user')
    return [{ type: 'user-message', id: entry.id, text: shorten(entry.text, VALUE_CHARACTERS) }];
  if (entry.kind === 'result')
    return [
      { type: 'tool-result', id: entry.call, state: entry.state, result: shorten(entry.output, VALUE_CHARACTERS) },
    ];
  const calls = callsOf(entry);
  return calls.map((call) => ({
    type: 'tool-call',
    id: call.id,
    name: call.name,
    arguments: shorten(shownArguments(call), VALUE_CHARACTERS / calls.length),
  }));
}

async function* eventsAfter(transcripts: Transcripts, session: Session, cursor: string): AsyncGenerator<SessionEvent> {
  const encoder = new EventEncoder(session.id, cursor);
  const { position, open } = encoder.progress;
  // The partial text is read first, so that every entry that precedes it is found by the read below.
  let partial = hasOpenTurn(session)
    ? await transcripts.partial(session.id, session.run_id as string, open)
    : undefined;
  for await (const stored of transcripts.walk(session.id, 'after', position)) {
    // The partial text may belong to this entry or an older one, so it is dropped. If it is newer, the next read finds
    // it.
    partial = undefined;
    yield* encoder.entry(stored.entry, stored.position);
  }
  if (partial) yield* encoder.text(partial.id, partial.text, partial.start);
  else if (!hasOpenTurn(session)) yield* encoder.close();
}

/**
 * The events after `cursor`, in groups that each end with an event that has a cursor, so that a reader may stop after
 * any group. `isCut` says that there may be more. `session` must have been read before this is called.
 */
export async function readEvents(
  transcripts: Transcripts,
  session: Session,
  cursor: string,
): Promise<{ groups: SessionEvent[][]; isCut: boolean }> {
  const groups: SessionEvent[][] = [];
  let group: SessionEvent[] = [];
  let characters = 0;
  for await (const event of eventsAfter(transcripts, session, cursor)) {
    group.push(event);
    characters += stringifyJson(event).length;
    if (!event.stream_cursor) continue;
    groups.push(group);
    group = [];
    if (characters > READ_CHARACTERS) return { groups, isCut: true };
  }
  return { groups, isCut: false };
}
