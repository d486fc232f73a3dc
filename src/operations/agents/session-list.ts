import { type RawBuilder, sql } from 'kysely';
import { textOf } from '../../agents/messages.ts';
import { type Session, TURN_STATE } from '../../agents/sessions.ts';
import { divisible } from '../../core/cuts.ts';
import { Fault } from '../../core/fault.ts';
import { stringifyJson } from '../../core/json.ts';
import { LIMITS } from '../../core/limits.ts';
import { jsonLength } from '../../core/shorten.ts';
import type { Database } from '../../store/database.ts';
import { findFirstMatches, findInWindows, mayMatch, WINDOW_ROWS } from '../../store/search.ts';
import { type Call, stateOf } from '../call.ts';

/** The stored states behind each state that a session shows. */
const STATES = {
  idle: ['idle'],
  queued: ['queued'],
  processing: ['processing', 'waiting'],
  approval_required: ['approval_required'],
  completed: ['completed'],
  failed: ['failed', 'cancelled'],
} as const;

/** What sessions are sorted by: in SQL, as a cursor holds it for one session, and as it is read back from there. */
interface SortKey {
  column: RawBuilder<unknown>;
  of(session: Session): string;
  read(text: string): string | number | undefined;
}

const TIME: SortKey = {
  column: sql`sessions.created_at`,
  of: ({ created_at }) => String(created_at),
  read: (text) => (/^\d{1,15}$/.test(text) ? Number(text) : undefined),
};
const NAME: SortKey = {
  column: sql`lower(coalesce(name, ''))`,
  // On both databases, `lower` changes only the ASCII letters of this column.
  of: ({ name }) => (name ?? '').replace(/[A-Z]/g, (letter) => letter.toLowerCase()),
  read: (text) => text,
};
const ORDERS = {
  newest: [TIME, 'desc'],
  oldest: [TIME, 'asc'],
  name_asc: [NAME, 'asc'],
  name_desc: [NAME, 'desc'],
} as const;

interface Filter {
  agent_id?: string;
  search?: string;
  state?: string;
  type?: string;
  creator_user_id?: string;
  sort_order?: keyof typeof ORDERS;
  cursor?: string;
}

/** One page of the sessions that the caller may read. */
export async function sessionPage<View>(
  filter: Filter,
  size: number,
  viewOf: (session: Session) => View | Promise<View>,
  call: Call,
): Promise<{ items: View[]; next_cursor: string | null }> {
  const found = await findSessions(filter, size + 1, call);
  const views: View[] = [];
  let characters = 0;
  // A view may hold many pending asks, so no more of them are made than a page could show.
  for (const session of found.slice(0, size)) {
    if (characters > LIMITS.pageCharacters) break;
    views.push(await viewOf(session));
    characters += jsonLength(views.at(-1), LIMITS.pageCharacters);
  }
  return divisible(views.length, (count) => ({
    items: views.slice(0, count),
    next_cursor: count < found.length ? cursorAfter(found[count - 1] as Session, filter) : null,
  }));
}

/**
 * Callers may choose session ids, so ids have no order. A cursor holds the sort key and the id of the last session
 * given.
 */
function cursorAfter(session: Session, { sort_order = 'newest' }: Filter): string {
  return `${ORDERS[sort_order][0].of(session)}:${session.id}`;
}

function afterCursor(cursor: string | undefined, filter: Filter): RawBuilder<boolean> {
  return comparedToCursor(cursor, filter, { asc: '>', desc: '<' });
}

function comparedToCursor(
  cursor: string | undefined,
  { sort_order = 'newest' }: Filter,
  operators: { asc: string; desc: string },
): RawBuilder<boolean> {
  if (!cursor) return sql`true`;
  const [key, order] = ORDERS[sort_order];
  const [, text, id] = /^([^\0]*):([\w-]+)$/.exec(cursor) ?? [];
  const value = text === undefined ? undefined : key.read(text);
  if (value === undefined)
    throw new Fault('invalid_cursor', 'The cursor is not one that this call gave. Pass next_cursor as it came.');
  return sql`(${key.column}, sessions.id) ${sql.raw(operators[order])} (${value}, ${id})`;
}

async function findSessions(filter: Filter, count: number, call: Call): Promise<Session[]> {
  const { agents, store } = call.services;
  const { agent_id, search = '', type, creator_user_id, sort_order = 'newest', cursor } = filter;
  const state = stateOf(filter.state, Object.keys(STATES) as (keyof typeof STATES)[]);
  const words = search.match(/\S+/g) ?? [];
  const [key, order] = ORDERS[sort_order];
  let query = agents.sessions.readableBy(call.principal).orderBy(key.column, order).orderBy('sessions.id', order);
  if (agent_id !== undefined) query = query.where('agent', '=', await agents.keyOf(call.space, agent_id));
  if (state) query = query.where(TURN_STATE, 'in', STATES[state]);
  if (type) query = query.where('type', '=', type);
  if (creator_user_id) query = query.where('created_by', '=', creator_user_id);
  const unsearched = query;
  for (const word of words) query = query.where(mayMention(store.database, word));
  // No index serves the order of names, so each window would sort all sessions again.
  const endOf = async (start = cursor): Promise<string | undefined> => {
    if (words.length === 0 || key !== TIME) return undefined;
    const last = await unsearched.where(afterCursor(start, filter)).limit(1).offset(WINDOW_ROWS).executeTakeFirst();
    return last && cursorAfter(last, filter);
  };
  return findInWindows(count, endOf, (wanted, start = cursor, end = undefined) =>
    findFirstMatches<Session>(
      search,
      wanted,
      (session) => (words.length > 0 ? searchedText(session, call) : ''),
      (limit, last) =>
        query
          .where(afterCursor(last ? cursorAfter(last, filter) : start, filter))
          .where(comparedToCursor(end, filter, { asc: '<=', desc: '>=' }))
          .limit(limit)
          .execute(),
    ),
  );
}

/**
 * Lets the database skip most sessions that lack a word. An entry is stored as JSON, so the word is escaped likewise.
 */
function mayMention(database: Database, word: string): RawBuilder<boolean> {
  const inEntry = mayMatch(database, sql`entry`, stringifyJson(word).slice(1, -1));
  // For an `exists`, Postgres would search the entries of all sessions, and do so again for each window.
  return sql`(${mayMatch(database, sql`coalesce(name, agent)`, word)}
    or (select 1 from session_entries where session_entries.session_id = sessions.id and ${inEntry} limit 1) = 1)`;
}

/** A session's title and the text of its messages, without its tools' arguments and results. */
async function searchedText({ id, name, agent }: Session, { services }: Call): Promise<string> {
  const texts = [name ?? agent];
  for await (const { entry } of services.agents.transcripts.walk(id, 'after', 0))
    if (entry.kind !== 'result') texts.push(entry.kind === 'user' ? entry.text : textOf(entry));
  return texts.join(' ');
}
