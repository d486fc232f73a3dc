import { type CallToolResult, isCallToolResult, type Tool } from '@modelcontextprotocol/server';
import { GATEWAY_TOOLS } from '../catalogue/gateway.ts';
import { operationNamed } from '../catalogue/index.ts';
import { jsonSchemaOf } from '../catalogue/operation.ts';
import type { GatewayTool } from '../catalogue/results/index.ts';
import { isObject, type JsonObject, own, stringifyJson } from '../core/json.ts';
import type { Peer } from './peer.ts';
import { toolResult } from './result.ts';
import type { Toolset } from './server.ts';

/** The actions and workflows that a person has chosen, as plain tools for an outside agent. */
export const gatewayToolset: Toolset = {
  instructions:
    "These tools act on the user's real accounts. A call may wait for a person to accept it. You cannot accept it yourself: give the user its url, then call get_result.",

  async list(peer) {
    const offered = (await offeredTo(peer)).filter((tool) => tool.read_only || !peer.options.isReadOnly);
    const tools = offered.map(({ name, title, description, input_schema, read_only }) => ({
      name,
      title,
      description,
      inputSchema: input_schema as Tool['inputSchema'],
      annotations: { readOnlyHint: read_only },
    }));
    return [
      ...tools,
      ownTool('get_result'),
      ...(offered.some((tool) => tool.has_lookups) ? [ownTool('get_fields')] : []),
    ];
  },

  async call(name, input, peer) {
    const operation = own(GATEWAY_TOOLS, name);
    const general = peer.options.isReadOnly ? 'read_gateway_tool' : 'call_gateway_tool';
    const result = await (operation
      ? peer.call(operation, input)
      : peer.call(general, { tool: name, arguments: input }));
    return passedOn(result) ?? toolResult(result, 'get_result with the run_id gives it in pieces.');
  },
};

async function offeredTo(peer: Peer, cursor?: string): Promise<GatewayTool[]> {
  const { items, next_cursor } = await peer.call('list_gateway_tools', { cursor });
  return next_cursor ? [...items, ...(await offeredTo(peer, next_cursor))] : items;
}

function ownTool(name: keyof typeof GATEWAY_TOOLS): Tool {
  const { title, description, input } = operationNamed(GATEWAY_TOOLS[name]);
  const inputSchema = jsonSchemaOf(input) as Tool['inputSchema'];
  return { name, title, description, inputSchema, annotations: { readOnlyHint: true } };
}

/** An MCP server's own result stays one, so that its text is not quoted twice and its images are seen. */
function passedOn({ output }: JsonObject): CallToolResult | undefined {
  if (!isObject(output) || !Array.isArray(output.content) || output.content.length === 0) return undefined;
  const { content: _, structuredContent: __, ...rest } = output;
  return Object.keys(rest).length === 0 && isCallToolResult(output) ? JSON.parse(stringifyJson(output)) : undefined;
}
