import type { AgentVersion } from '../../agents/definition.ts';
import { streamCursor } from '../../agents/events.ts';
import { type Reply, shownArguments, type ToolResult, textOf, type UserMessage } from '../../agents/messages.ts';
import { hasOpenTurn, isBusy, type Session } from '../../agents/sessions.ts';
import { isoTime } from '../../core/clock.ts';
import { isFault } from '../../core/fault.ts';
import { objectId } from '../../core/ids.ts';
import { type Json, type JsonObject, parseJson, stringifyJson } from '../../core/json.ts';
import { offsetOf } from '../../core/page.ts';
import { shorten } from '../../core/shorten.ts';
import type { Call } from '../call.ts';
import { pendingOf, sessionStateOf } from '../runs/view.ts';

/** Of a tool's arguments or result, for a model that reads another's conversation. */
const BRIEF_CHARACTERS = 1_000;
const PARTIAL_CHARACTERS = 100_000;

export function stateOfSession(session: Session): string {
  if (hasOpenTurn(session)) return sessionStateOf(session.state as Exclude<Session['state'], 'idle'>);
  if (isBusy(session)) return 'queued';
  return session.state === 'idle' ? 'idle' : sessionStateOf(session.state);
}

/** How to give a person in Gumloop's shape. */
export async function creators({ services, space }: Call): Promise<(id: string) => JsonObject> {
  const people = await services.identity.people(space);
  return (id) => {
    const person = people.find((each) => each.id === id);
    return {
      id,
      first_name: person?.name ?? null,
      last_name: null,
      email: person?.email ?? null,
      profile_picture: null,
    };
  };
}

export function toolEntriesOf({ definition }: AgentVersion): JsonObject[] {
  return definition.tools.map(({ written }) => written);
}

function stored(text: string | null): JsonObject | null {
  return text === null ? null : parseJson<JsonObject>(text);
}

/** A session in Gumloop's shape, without its messages. A model is spared what it has no use for. */
export async function sessionHead(
  session: Session,
  creatorOf: (id: string) => JsonObject,
  call: Call,
): Promise<JsonObject & { id: string }> {
  const { services, space, caller } = call;
  const { id, agent: key, name, type, created_by, run_id, queued } = session;
  const agent = await services.agents.byKey(space, key);
  const usage = stored(session.usage);
  const metadata = stored(session.metadata);
  const error = stored(session.error);
  return {
    id,
    agent_id: objectId(space, 'agent', key),
    agent_name: agent?.name ?? null,
    name,
    type,
    state: stateOfSession(session),
    error: error && shorten(error, 2_000),
    run_id,
    queued_messages: queued,
    shared: session.shared_at !== null,
    created_at: isoTime(session.created_at),
    usage,
    metadata: metadata ? { client: shorten(metadata, call.budget / 10) } : undefined,
    ...(caller.via !== 'mcp' && {
      usage: usage && { ...usage, credit_cost: 0, tool_credit_cost: 0, flow_credit_cost: 0 },
      agent_team_id: space,
      agent_creator_user_id: agent?.created_by ?? null,
      agent_icon_url: null,
      agent_tools: agent ? toolEntriesOf(await services.agents.live(agent)) : [],
      creator: creatorOf(created_by),
      participants: { [created_by]: creatorOf(created_by) },
    }),
    ...(hasOpenTurn(session) ? await pendingOf(id, call) : { pending_approvals: [] }),
    messages: [],
  };
}

export interface Message {
  position: number;
  created_at: number;
  entry: UserMessage | Reply;
  results: ToolResult[];
}

/** The messages before `position`, newest first, each reply with the results of its calls. */
export async function* messagesBefore(session: Session, position: number, { services }: Call): AsyncGenerator<Message> {
  const { transcripts } = services.agents;
  const length = await transcripts.length(session.id);
  const { id, run_id, state } = session;
  // They are stored with the next message. Until then a write that was in flight can still report how it went.
  const isOwing = position > length && run_id !== null && (state === 'cancelled' || state === 'failed');
  let results = isOwing ? await transcripts.owed(id, length, run_id, state) : [];
  for await (const { entry, ...place } of transcripts.walk(id, 'before', Math.min(position, length + 1))) {
    if (entry.kind === 'result') {
      results.push(entry);
      continue;
    }
    yield { ...place, entry, results };
    results = [];
  }
}

/** A message within about `room` characters. A brief one leaves out the parts that repeat `content`. */
export function messageView(
  { position, created_at, entry, results }: Message,
  room: number,
  isBrief = false,
): JsonObject {
  let isShortened = false;
  const cut = (value: Json, characters: number): Json => {
    const shown = shorten(value, characters);
    isShortened ||= shown !== value;
    return shown;
  };
  const content = cut(entry.kind === 'user' ? entry.text : textOf(entry), room * (isBrief ? 0.6 : 0.3));
  const calls = entry.kind === 'reply' ? entry.parts.filter((part) => part.type === 'tool-call') : [];
  const share = Math.min((room * 0.15) / calls.length, isBrief ? BRIEF_CHARACTERS : room);
  const parts = calls.map((toolCall): JsonObject => {
    const result = results.find((each) => each.call === toolCall.id);
    return {
      type: 'tool_call',
      id: toolCall.id,
      name: toolCall.name,
      arguments: cut(shownArguments(toolCall), share),
      state: result?.state ?? 'pending',
      result: result && cut(result.output, share),
      step: isBrief ? undefined : toolCall.path,
    };
  });
  const files = entry.kind === 'user' ? (entry.files ?? []).map((name) => ({ type: 'file', file_name: name })) : [];
  return {
    id: entry.id,
    position,
    role: entry.kind === 'user' ? 'user' : 'assistant',
    content: content || null,
    created_at: isoTime(created_at),
    creator_id: entry.kind === 'user' ? entry.by : null,
    parts: cut([...(content && !isBrief ? [{ type: 'text', text: content }] : []), ...files, ...parts], room * 0.65),
    shortened: isShortened || undefined,
  };
}

/** The latest messages that fit in `room`, oldest first. */
async function messagePage(
  session: Session,
  cursor: string | undefined,
  room: number,
  call: Call,
): Promise<JsonObject> {
  const messages: JsonObject[] = [];
  const omitted: string[] = [];
  let left = room;
  let next_cursor: string | undefined;
  for await (const message of messagesBefore(session, cursor ? offsetOf(cursor) : Number.POSITIVE_INFINITY, call)) {
    const view = messageView(message, room * 0.75, call.caller.via === 'mcp');
    left -= stringifyJson(view).length + 1;
    if (left < 0 && messages.length > 0) {
      next_cursor = String(messages.at(-1)?.position);
      omitted.push('There are earlier messages. Pass next_cursor to retrieve_session as cursor.');
      break;
    }
    messages.push(view);
  }
  if (messages.some(({ shortened }) => shortened))
    omitted.push(`Messages marked shortened are given in full by fetch({id: "${session.id}#message:POSITION"}).`);
  return { messages: messages.reverse(), next_cursor, omitted: omitted.length > 0 ? omitted : undefined };
}

/** The session in Gumloop's shape, once it has paused or ended or `waitMs` is over. */
export async function sessionView(
  id: string,
  { waitMs, cursor }: { waitMs: number; cursor?: string },
  call: Call,
): Promise<{ session: JsonObject; stream_cursor: string | null }> {
  const { sessions, transcripts } = call.services.agents;
  const position = await transcripts.length(id);
  const session = await sessions.watch(id, waitMs, async () => {
    const found = await sessions.find(call.principal, id);
    return { value: found, isDone: !isBusy(found) };
  });
  const head = await sessionHead(session, await creators(call), call);
  const isWriting = session.state === 'processing' && call.caller.via !== 'mcp';
  const partial = isWriting ? await transcripts.partial(id, session.run_id as string) : undefined;
  const rest = { ...head, partial_text: partial && shorten(partial.text, PARTIAL_CHARACTERS) };
  const room = Math.max(call.budget - stringifyJson(rest).length, 800);
  return {
    session: { ...rest, ...(await messagePage(session, cursor, room, call)) },
    stream_cursor: streamCursor(id, { position }),
  };
}

/**
 * As `sessionView`, but an approver who may not read the session gets its state and its pending asks, and nothing else.
 * They get that while the session waits for an answer, and in the reply to an answer of theirs.
 */
export async function sessionOrAsksView(
  id: string,
  options: { waitMs: number; cursor?: string; hasAnswered?: boolean },
  call: Call,
): Promise<{ session: JsonObject; stream_cursor: string | null }> {
  const { services, space, principal } = call;
  try {
    return await sessionView(id, options, call);
  } catch (error) {
    if (!isFault(error, 'not_found') || !principal.scopes.has('approve')) throw error;
    const isAsked = options.hasAnswered || (await services.asks.pending(id)).some((ask) => ask.space === space);
    const session = isAsked ? await services.agents.sessions.wait(id, options.waitMs) : undefined;
    if (session?.space !== space) throw error;
    const head = { id, agent_id: objectId(space, 'agent', session.agent), state: stateOfSession(session) };
    const omitted = ['The session is private, so only its asks are shown.'];
    return { session: { ...head, ...(await pendingOf(id, call)), messages: [], omitted }, stream_cursor: null };
  }
}
