import type { AddedApp } from '../../apps/added/adapter.ts';
import { listOf, objectOf } from '../../apps/added/loose.ts';
import type { McpDefinition } from '../../apps/mcp/definition.ts';
import type { mcpServerOperations } from '../../catalogue/mcp-servers.ts';
import type { McpCallResult, McpServer } from '../../catalogue/results/mcp-servers.ts';
import { errorFor } from '../../catalogue/wording.ts';
import type { Connection } from '../../connections/connections.ts';
import { reshape, shortenable } from '../../core/cuts.ts';
import { Fault, isFault } from '../../core/fault.ts';
import { type Json, type JsonObject, own, quote } from '../../core/json.ts';
import { pageOf } from '../../core/page.ts';
import { didYouMean } from '../../core/suggest.ts';
import type { Call } from '../call.ts';
import { usableConnections } from '../connections/access.ts';
import type { Handlers } from '../handler.ts';

const TYPE = 'mcp_server' as const;

/** A connection to an MCP app, or an app to which the caller has none. */
interface Server {
  id: string;
  app: AddedApp;
  connection?: Connection;
}

export const mcpServerHandlers: Handlers<typeof mcpServerOperations> = {
  async list_mcp_servers(_, call) {
    const servers = await serversOf(call);
    return { servers: await Promise.all(servers.map((server) => serverView(server, call))) };
  },

  async retrieve_mcp_server({ server_id }, call) {
    const server = await findServer(server_id, call);
    const allowed_tool_call_ids = (await toolsOf(server, call)).map(({ name }) => `${server.id}__${name}`);
    return { server: { ...(await serverView(server, call)), allowed_tool_call_ids } };
  },

  async list_mcp_server_tools({ server_id, cursor }, call) {
    const server = await findServer(server_id, call);
    const all = (await toolsOf(server, call)).map(({ name, description, inputSchema }) => ({
      tool_call_id: `${server.id}__${name}`,
      name,
      description,
      input_schema: inputSchema as JsonObject,
      server_id: server.id,
      server_type: TYPE,
      server: { server_id: server.id, name: server.app.name },
    }));
    return reshape(pageOf(all, cursor, all.length), ({ items, next_cursor }) => ({
      tools: items,
      ...statusOf(server, call),
      next_cursor: next_cursor ?? undefined,
    }));
  },

  async list_mcp_server_resources({ server_id, cursor }, call) {
    const server = await findServer(server_id, call);
    const { resources, nextCursor = null } = await listed(server, 'listResources', { cursor }, call);
    return {
      resources: inSnakeCase(resources, server),
      ...statusOf(server, call),
      next_cursor: nextCursor as string | null,
    };
  },

  async read_mcp_server_resource({ server_id, uri }, call) {
    const server = await findServer(server_id, call);
    const { contents } = await perform(server, 'readResource', { uri }, call);
    return { server_id: server.id, uri, contents: inSnakeCase(contents) };
  },

  async list_mcp_server_prompts({ server_id }, call) {
    const server = await findServer(server_id, call);
    const { prompts } = await listed(server, 'listPrompts', {}, call);
    return { prompts: inSnakeCase(prompts, server), ...statusOf(server, call) };
  },

  async get_mcp_server_prompt({ server_id, ...prompt }, call) {
    const server = await findServer(server_id, call);
    const { description, messages } = await perform(server, 'getPrompt', prompt, call);
    return {
      server_id: server.id,
      name: prompt.name,
      description: description as string | undefined,
      messages: listOf(messages),
    };
  },

  async call_mcp_tools({ calls }, call) {
    const results = calls.map(
      async ({ server_id, tool_name, ref, arguments: values = {} }, index): Promise<McpCallResult> => {
        const head = { ref: ref ?? String(index), server_id, tool_name };
        try {
          const { content } = await perform(await findServer(server_id, call), tool_name, values, call);
          const result: McpCallResult = { ...head, status: 'success', content };
          // The rest could not be fetched afterwards, so only a model's result is shortened. A program gets all of it.
          return call.caller.via === 'mcp' ? shortenable(result, ['content']) : result;
        } catch (error) {
          if (!isFault(error)) throw error;
          const isSignedOut = error.code === 'reconnect_needed' || error.code === 'connection_needed';
          return {
            ...head,
            status: isSignedOut ? 'unauthenticated' : 'error',
            error: errorFor(error.toJSON(), call.reader),
          };
        }
      },
    );
    return { results: await Promise.all(results) };
  },
};

async function serversOf(call: Call): Promise<Server[]> {
  const apps = (await call.services.apps.added.all(call.space)).filter(({ kind }) => kind === 'mcp');
  const connections = await usableConnections(call);
  return apps.flatMap((app) => {
    const ofApp = connections.filter((connection) => connection.app === app.key);
    // The id stays the same when an app gets its first connection.
    if (ofApp.length <= 1) return { id: app.key, app, connection: ofApp[0] };
    return ofApp.map((connection) => ({ id: connection.key, app, connection }));
  });
}

async function findServer(id: string, call: Call): Promise<Server> {
  const servers = await serversOf(call);
  const found = servers.find((each) => each.id === id) ?? servers.find(({ connection }) => connection?.name === id);
  if (found) return found;
  const ids = servers.map((server) => server.id);
  throw new Fault('mcp_server_not_found', `There is no MCP server ${quote(id)}.${didYouMean(id, ids)}`);
}

function statusOf(
  { id, app, connection }: Server,
  { services }: Call,
): Pick<McpServer, 'server_id' | 'status' | 'gumloop_auth_url'> {
  const status = connection ? 'connected' : 'unauthenticated';
  return { server_id: id, status, gumloop_auth_url: services.link(`/connect/${app.key}`) };
}

async function serverView(server: Server, call: Call): Promise<McpServer> {
  const { app, connection } = server;
  const tool_count = (await toolsOf(server, call)).length;
  const name = connection?.ownerId ? `${app.name}: ${connection.name}` : app.name;
  const names = { name, app: app.key, connection: connection?.name };
  return { ...statusOf(server, call), type: TYPE, ...names, description: app.description, tool_count };
}

async function toolsOf({ app, connection }: Server, { services }: Call) {
  return (connection && (await services.apps.added.stored<McpDefinition>(app))[1].listing?.tools) ?? [];
}

/** A server that is not connected, or has no such list, lists nothing. */
async function listed(server: Server, action: string, values: JsonObject, call: Call): Promise<JsonObject> {
  const app = await call.services.apps.find(call.space, server.app.key);
  return server.connection && own(app.actions, action) ? perform(server, action, values, call) : {};
}

async function perform(
  { app, connection }: Server,
  action: string,
  values: JsonObject,
  call: Call,
): Promise<JsonObject> {
  if (!connection) {
    const url = call.services.link(`/connect/${app.key}`);
    throw new Fault('connection_needed', `${app.name} is not connected. Have a person connect it at ${url}`);
  }
  const outcome = await call.services.gateway.calls.call(call.caller, { connection, action }, values);
  if (outcome.status === 'completed') return objectOf(await call.services.runs.data.outputOf(outcome.run));
  const { status, run_id, pending_approvals } = outcome;
  const lead = pending_approvals[0]
    ? `A person must accept this call at ${pending_approvals[0].url} first.`
    : 'It has not ended yet.';
  throw new Fault(status, `${lead} Repeat the call to collect its result: it does not run twice.`, {
    details: { run_id, pending_approvals },
  });
}

function inSnakeCase(items: Json | undefined, server?: Server): JsonObject[] {
  return listOf(items).map((item) => {
    const { mimeType, ...rest } = objectOf(item);
    return { ...rest, mime_type: mimeType, server_id: server?.id };
  });
}
