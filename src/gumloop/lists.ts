import type { Operation } from '../catalogue/operation.ts';
import { Fault } from '../core/fault.ts';
import { asText, type Json, type JsonObject } from '../core/json.ts';
import { matches, pageOf } from '../core/page.ts';

export type ListQuery = { type: string; search?: string; parent?: string; state?: string; cursor?: string };

interface Source {
  read(name: string, input: JsonObject): Promise<JsonObject>;
  operations(): Operation[];
}

// Gumloop cannot filter sessions by approval_required, so paused ones are looked for within these bounds.
const AGENTS_SCANNED = 10;
const SESSIONS_SCANNED = 50;
const SESSIONS_RETRIEVED = 20;

const rows = (value: Json | undefined): JsonObject[] => (Array.isArray(value) ? (value as JsonObject[]) : []);

/** `list` on a Gumloop account. */
export async function listHosted(query: ListQuery, source: Source): Promise<JsonObject> {
  const { type, search, parent, state, cursor } = query;
  const page = (items: JsonObject[]): JsonObject => ({ ...pageOf(items, cursor) });
  switch (type) {
    case 'ask':
      return scanForAsks(query, source);
    case 'operation': {
      const found = source.operations().filter(({ name, description }) => matches(search, name, description));
      return page(found.map(({ name, title, class: effect }) => ({ id: name, title, class: effect })));
    }
    case 'workflow': {
      const flows = rows((await source.read('list_flows', {})).saved_items);
      const found = flows.filter(({ name }) => matches(search, asText(name)));
      return page(found.map(({ saved_item_id, name }) => ({ id: saved_item_id, title: name })));
    }
    case 'agent': {
      const { agents, next_cursor = null } = await source.read('list_agents', { search, cursor, page_size: 25 });
      return {
        items: rows(agents).map(({ id, name, model_name }) => ({ id, title: name, model: model_name })),
        next_cursor,
      };
    }
    case 'session': {
      if (!parent)
        throw new Fault('invalid_request', "Gumloop lists sessions by agent. Pass the agent's id as parent.");
      const { sessions, next_cursor = null } = await source.read('list_sessions', {
        agent_id: parent,
        search,
        state,
        cursor,
      });
      return {
        items: rows(sessions).map((each) => ({ id: each.id, title: each.name, state: each.state })),
        next_cursor,
      };
    }
    default:
      throw new Fault(
        'unsupported',
        `A Gumloop account lists agent, session, ask, workflow and operation. For ${type}, pass account "local".`,
      );
  }
}

async function scanForAsks(
  { search, parent, state = 'pending', cursor }: ListQuery,
  source: Source,
): Promise<JsonObject> {
  if (state !== 'pending') throw new Fault('unsupported', 'Gumloop shows only pending asks. Leave state out.');
  const agents: JsonObject = parent
    ? { agents: [{ id: parent }] }
    : await source.read('list_agents', { page_size: AGENTS_SCANNED, cursor });
  const items: JsonObject[] = [];
  const omitted: string[] = [];
  let next = agents.next_cursor;
  let retrieved = 0;
  for (const { id: agent_id } of rows(agents.agents).slice(0, AGENTS_SCANNED)) {
    const input = { agent_id, sort_order: 'newest', page_size: SESSIONS_SCANNED, cursor: parent ? cursor : undefined };
    const { sessions, next_cursor } = await source.read('list_sessions', input);
    if (parent) next = next_cursor;
    else if (next_cursor)
      omitted.push(
        `Only the ${SESSIONS_SCANNED} newest sessions of ${agent_id} were scanned; pass it as parent to go further.`,
      );
    for (const listed of rows(sessions).filter((session) => session.state === 'approval_required')) {
      const session_id = listed.id;
      let asks = rows(listed.pending_approvals);
      if (asks.length === 0 && retrieved++ < SESSIONS_RETRIEVED) {
        const { session } = await source.read('retrieve_session', { session_id });
        asks = rows((session as JsonObject | undefined)?.pending_approvals);
      } else if (asks.length === 0) omitted.push(`${session_id} is paused too. Retrieve that session for its asks.`);
      items.push(
        ...asks.map((ask) => ({
          id: ask.action_request_id,
          ...ask,
          title: ask.title ?? ask.type,
          session_id,
          agent_id,
        })),
      );
    }
  }
  return {
    items: items.filter(({ title }) => matches(search, asText(title))),
    next_cursor: next ?? null,
    omitted: omitted.length > 0 ? omitted : undefined,
  };
}
