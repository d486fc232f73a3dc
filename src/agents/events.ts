import { Fault } from '../core/fault.ts';
import { type Json, stringifyJson } from '../core/json.ts';
import { pieceOf } from '../core/page.ts';
import { shorten } from '../core/shorten.ts';
import { type CallState, callsOf, type Entry, shownArguments, textOf } from './messages.ts';
import { hasOpenTurn, type Session } from './sessions.ts';
import type { Transcripts } from './transcripts.ts';

/** An event has a cursor where a stream can resume just after it, with nothing lost or repeated. */
export type SessionEvent = { id: string; stream_cursor?: string } & (
  | { type: 'user-message'; text: string }
  | { type: 'text-start' }
  | { type: 'text-delta'; delta: string }
  | { type: 'text-end'; abandoned?: true }
  | { type: 'tool-call'; name: string; arguments: Json }
  | { type: 'tool-result'; state: CallState; result: Json }
);

/** How far a reader has come: through entry number `position`, and `length` characters into the reply `open`. */
interface Place {
  position: number;
  open?: { id: string; length: number };
}

const VALUE_CHARACTERS = 4_000;
/** One read stops once its events are this long. */
const READ_CHARACTERS = 300_000;
/** JSON may write a character as six, and one delta must still fit an MCP result. */
const DELTA_CHARACTERS = 3_000;

export function streamCursor(session: string, { position, open }: Place): string {
  return [session, position, ...(open ? [open.id, open.length] : [])].join(':');
}

function placeOf(session: string, cursor: string): Place {
  const [, owner, position, id, length] = /^([\w-]+):(\d{1,9})(?::(\w+):(\d{1,9}))?$/.exec(cursor) ?? [];
  if (owner !== session)
    throw new Fault('invalid_cursor', "The cursor is not one of this session's. Pass a stream_cursor as it came.");
  return { position: Number(position), open: id ? { id, length: Number(length) } : undefined };
}

/** Turns what is stored into events. All of a stream's state is in its cursor, so any process can go on with it. */
class Teller {
  readonly #session: string;
  readonly place: Place;

  constructor(session: string, cursor: string) {
    this.#session = session;
    this.place = placeOf(session, cursor);
  }

  /** The reply `id`, given from character `start` on. */
  *text(id: string, text: string, start = 0): Generator<SessionEvent> {
    if (this.place.open?.id !== id) {
      yield* this.close();
      if (!text) return;
      this.place.open = { id, length: 0 };
      yield this.#marked({ type: 'text-start', id });
    }
    const open = this.place.open as { length: number };
    while (open.length - start < text.length) {
      const delta = pieceOf(text, open.length - start, DELTA_CHARACTERS).text;
      open.length += delta.length;
      yield this.#marked({ type: 'text-delta', id, delta });
    }
  }

  /** Ends a text that will get no further, as when its request failed and another took its place. */
  *close(): Generator<SessionEvent> {
    const { open } = this.place;
    this.place.open = undefined;
    if (open) yield this.#marked({ type: 'text-end', id: open.id, abandoned: true });
  }

  *entry(entry: Entry, position: number): Generator<SessionEvent> {
    yield* entry.kind === 'reply' ? this.text(entry.id, textOf(entry)) : this.close();
    const events = [
      ...(this.place.open ? [{ type: 'text-end' as const, id: this.place.open.id }] : []),
      ...eventsOf(entry),
    ];
    Object.assign(this.place, { position, open: undefined });
    yield* events.map((event, index) => (index === events.length - 1 ? this.#marked(event) : event));
  }

  #marked(event: SessionEvent): SessionEvent {
    return { ...event, stream_cursor: streamCursor(this.#session, this.place) };
  }
}

function eventsOf(entry: Entry): SessionEvent[] {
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
  const teller = new Teller(session.id, cursor);
  const { position, open } = teller.place;
  // Read before the entries, so that everything which came before this text is among them.
  let partial = hasOpenTurn(session)
    ? await transcripts.partial(session.id, session.run_id as string, open)
    : undefined;
  for await (const stored of transcripts.walk(session.id, 'after', position)) {
    // Whatever was being written may be this entry, or older. The next read finds it if it is not.
    partial = undefined;
    yield* teller.entry(stored.entry, stored.position);
  }
  if (partial) yield* teller.text(partial.id, partial.text, partial.start);
  else if (!hasOpenTurn(session)) yield* teller.close();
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
