import { Fault } from '../../core/fault.ts';
import type { JsonObject } from '../../core/json.ts';
import { AGENT_SERVER_ROUTES } from './agent-server-routes.ts';
import { CONFIRMED, fromQuery, type Route, withoutNulls } from './route.ts';

const PAGING = ['page_size', 'cursor'];

/** The fields that have a meaning here. One that asks for what there is not is refused, never dropped. */
function fieldsOf(body: JsonObject): JsonObject {
  const { team_id: _team, is_active: _active, resources, skill_ids, ...fields } = withoutNulls(body);
  // For these two, null is a value: it clears them.
  const { description, system_prompt } = body;
  if ([resources ?? [], skill_ids ?? []].flat().length === 0) return { ...fields, description, system_prompt };
  throw new Fault('invalid_request', 'Agents here have no resources or skills. Put the text in system_prompt.');
}

function read(path: string, operation: string, ...names: string[]): Route {
  return {
    method: 'GET',
    path,
    serve: async (request) => ({
      body: await request.invoke(operation, { ...fromQuery(request, ...names), ...request.params }),
    }),
  };
}

export const AGENT_ROUTES: readonly Route[] = [
  read('/agents', 'list_agents', 'search', 'creator', 'tool', 'flow', 'sort_order', ...PAGING),
  read('/agents/:agent_id', 'retrieve_agent'),
  read('/agents/:agent_id/versions', 'list_agent_versions', ...PAGING),
  read('/agents/:agent_id/versions/:version_id', 'retrieve_agent_version'),
  read('/models', 'list_models'),
  read('/teams', 'list_teams'),
  ...AGENT_SERVER_ROUTES,
  {
    method: 'POST',
    path: '/agents',
    async serve({ body, invoke }) {
      if (body.is_active === false)
        throw new Fault('invalid_request', 'An agent is active until it is deleted. Leave is_active out.');
      return { status: 201, body: await invoke('create_agent', { ...fieldsOf(body), ...CONFIRMED }) };
    },
  },
  {
    method: 'PATCH',
    path: '/agents/:agent_id',
    async serve({ params, body, invoke }) {
      if (body.is_active !== false)
        return { body: await invoke('update_agent', { ...fieldsOf(body), ...params, ...CONFIRMED }) };
      const { agent } = await invoke<{ agent: JsonObject }>('retrieve_agent', params);
      await invoke('delete_agent', { ...params, ...CONFIRMED });
      return { body: { agent: { ...agent, is_active: false } } };
    },
  },
  {
    method: 'DELETE',
    path: '/agents/:agent_id',
    serve: async ({ params, invoke }) => ({ body: await invoke('delete_agent', { ...params, ...CONFIRMED }) }),
  },
];
