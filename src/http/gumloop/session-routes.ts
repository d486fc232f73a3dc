import type { AnySession, SessionEvents } from '../../catalogue/results/index.ts';
import type { OperationName } from '../../catalogue/types.ts';
import { Fault, isFault } from '../../core/fault.ts';
import { isObject, type Json, type JsonObject } from '../../core/json.ts';
import {
  CONFIRMED,
  CONFIRMED_NO_WAIT,
  fromQuery,
  type GumloopRoute,
  type RouteRequest,
  withoutNulls,
} from './route.ts';

const HEARTBEAT_SECONDS = 15;

/**
 * Converts a request body to an operation's input. `message` is an alias for `input`, which may also be a list of text
 * parts.
 */
function parseMessage(body: JsonObject): { isStream: boolean; fields: JsonObject } {
  const { message, input = message, stream, ...rest } = withoutNulls(body);
  const textOf = (part: Json): Json | undefined => (isObject(part) && part.type === 'text' ? part.text : part);
  const texts = Array.isArray(input) ? input.map(textOf) : undefined;
  if (texts?.some((text) => typeof text !== 'string'))
    throw new Fault('invalid_request', 'input takes only parts of text. Upload a file, and name it in attachments.');
  return { isStream: stream === true, fields: { ...rest, input: texts?.join('\n') ?? input } };
}

function envelope({ session }: { session: AnySession }): JsonObject {
  // Turns never wait for capacity here, so a queued turn is always first in line.
  return { session, queue_position: session.state === 'queued' ? 1 : null };
}

function eventsAfter({ invoke }: RouteRequest, id: string, cursor?: string, seconds = 0): Promise<SessionEvents> {
  return invoke('read_session_events', { session_id: id, cursor, wait_seconds: seconds });
}

async function currentCursor(request: RouteRequest): Promise<string> {
  return (await eventsAfter(request, request.params.session_id as string)).stream_cursor;
}

/** Returns null for a workflow's run, which has no events, and for an approver who may not read the session. */
function cursorBeforeAnswer(request: RouteRequest): Promise<string | null> {
  return currentCursor(request).catch((error) => (isFault(error, 'not_found') ? null : Promise.reject(error)));
}

/** Streams a session's events from `cursor` until it pauses or becomes idle, including the turns of queued messages. */
async function* follow(request: RouteRequest, id: string, cursor: string): AsyncGenerator<JsonObject | null> {
  yield { type: 'interaction-ready', interaction_id: id, stream_cursor: cursor };
  let read: SessionEvents | undefined;
  do {
    read = await eventsAfter(request, id, read?.stream_cursor ?? cursor, HEARTBEAT_SECONDS);
    yield* read.events.length > 0 || !read.more ? read.events : [null];
  } while (read.more);
  const { state, error, stream_cursor } = read;
  if (state === 'failed') yield { type: 'error', error, errorMessage: error };
  const finishReason = state === 'failed' ? 'error' : 'stop';
  yield { type: 'finish', finishReason, final: true, queuedContinuation: false, state, stream_cursor };
}

async function* notResumable(): AsyncGenerator<JsonObject> {
  yield { type: 'finish', finishReason: 'not_resumable', final: true };
}

/** A route that passes its path parameters and body straight to an operation. */
function passThroughRoute(
  method: GumloopRoute['method'],
  path: string,
  operation: OperationName,
  status?: number,
): GumloopRoute {
  return {
    method,
    path: `/sessions/:session_id${path}`,
    async serve({ params, body, invoke }) {
      const { message, input = message, ...rest } = body;
      const given = { ...rest, ...(input !== undefined && { input }), ...params };
      return { status, body: await invoke(operation, method === 'GET' ? params : { ...given, ...CONFIRMED }) };
    },
  };
}

export const SESSION_ROUTES: readonly GumloopRoute[] = [
  {
    method: 'POST',
    path: '/agents/:agent_id/sessions',
    async serve(request) {
      const { isStream, fields } = parseMessage(request.body);
      const result = await request.invoke('create_session', {
        ...fields,
        ...request.params,
        ...CONFIRMED_NO_WAIT,
      });
      const { id } = result.session;
      if (isStream) return { events: follow(request, id, `${id}:0`) };
      return { status: fields.input === undefined ? 201 : 202, body: envelope(result) };
    },
  },
  {
    method: 'GET',
    path: '/agents/:agent_id/sessions',
    async serve(request) {
      const { query, params, invoke } = request;
      const filter = fromQuery(request, 'state', 'type', 'creator_user_id', 'sort_order', 'page_size', 'cursor');
      const page = await invoke('list_sessions', { ...filter, search: query.search ?? query.search_query, ...params });
      // No trigger starts a session here.
      return { body: query.trigger_id ? { sessions: [], next_cursor: null } : page };
    },
  },
  {
    method: 'GET',
    path: '/sessions/:session_id',
    async serve(request) {
      const { query, params, invoke } = request;
      if (query.stream !== 'true')
        return { body: envelope(await invoke('retrieve_session', { ...params, ...fromQuery(request, 'cursor') })) };
      const id = params.session_id as string;
      const cursor = query.last_cursor || (await currentCursor(request));
      const { events, more } = await eventsAfter(request, id, cursor);
      return { events: more || events.length > 0 ? follow(request, id, cursor) : notResumable() };
    },
  },
  {
    method: 'POST',
    path: '/sessions/:session_id/messages',
    async serve(request) {
      const { params, idempotencyKey: idempotency_key, invoke } = request;
      const { isStream, fields } = parseMessage(request.body);
      const { input, ...answers } = fields;
      const isAnswer = answers.approval_responses !== undefined;
      if (isAnswer && (!isStream || input !== undefined)) {
        throw new Fault(
          'approvals_require_stream_or_approvals_endpoint',
          'approval_responses go in a streamed call without input, or to …/approvals. Nothing was decided.',
        );
      }
      const cursor = isStream ? await (isAnswer ? cursorBeforeAnswer : currentCursor)(request) : null;
      const result = await (isAnswer
        ? invoke('resolve_session_approvals', { ...answers, ...params, ...CONFIRMED_NO_WAIT })
        : invoke('send_message', { idempotency_key, ...fields, ...params, ...CONFIRMED_NO_WAIT }));
      if (!isStream) return { status: 202, body: envelope(result) };
      return { events: cursor ? follow(request, result.session.id, cursor) : notResumable() };
    },
  },
  {
    method: 'POST',
    path: '/sessions/:session_id/approvals',
    async serve(request) {
      const { params, body, invoke } = request;
      // Read the cursor first, because the turn resumes as soon as it is answered.
      const stream_cursor = await cursorBeforeAnswer(request);
      const given = body.approval_responses;
      const responses = Array.isArray(given)
        ? given.map((each) => (isObject(each) ? withoutNulls(each) : each))
        : given;
      const input = { ...body, approval_responses: responses, ...params, ...CONFIRMED_NO_WAIT };
      return { body: { ...(await invoke('resolve_session_approvals', input)), stream_cursor } };
    },
  },
  {
    method: 'POST',
    path: '/sessions/:session_id/cancel',
    async serve({ params, invoke }) {
      const { id, agent_id, state } = (await invoke('cancel_session', { ...params, ...CONFIRMED })).session;
      return { body: { session: { id, agent_id, state, messages: [] }, queue_position: null } };
    },
  },
  {
    method: 'POST',
    path: '/sessions/:session_id/queue',
    async serve({ params, body, idempotencyKey: idempotency_key, invoke }) {
      const input = { idempotency_key, ...parseMessage(body).fields, ...params, ...CONFIRMED_NO_WAIT };
      const { queued_message, queue } = await invoke('queue_session_message', input);
      return { status: 201, body: { queued_message, queue } };
    },
  },
  {
    method: 'POST',
    path: '/sessions/:session_id/queue/:queued_message_id/send',
    serve: async ({ params, invoke }) => ({
      status: 202,
      body: envelope(await invoke('send_queued_message', { ...params, ...CONFIRMED_NO_WAIT })),
    }),
  },
  passThroughRoute('PATCH', '', 'rename_session'),
  passThroughRoute('POST', '/files', 'upload_session_file', 201),
  passThroughRoute('GET', '/queue', 'list_queued_messages'),
  passThroughRoute('PATCH', '/queue/:queued_message_id', 'update_queued_message'),
  passThroughRoute('DELETE', '/queue/:queued_message_id', 'delete_queued_message'),
];
