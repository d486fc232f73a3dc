import { type CallToolResult, isCallToolResult, type Tool } from '@modelcontextprotocol/server';
import { GATEWAY_TOOLS } from '../catalogue/gateway.ts';
import { operationNamed } from '../catalogue/index.ts';
import { jsonSchemaOf } from '../catalogue/operation.ts';
import type { GatewayTool } from '../catalogue/results/index.ts';
import { isObject, type JsonObject, own, stringifyJson } from '../core/json.ts';
import type { McpClient } from './client.ts';
import { toolResult } from './result.ts';
import type { Toolset } from './server.ts';

/** The actions and workflows that a person has chosen, as plain tools for an outside agent. */
export const gatewayToolset: Toolset = {
  instructions:
    "These tools act on the user's real accounts. A call may wait for a person to accept it. You cannot accept it yourself: give the user its url, then call get_result.",

  async list(client) {
    const offered = (await offeredTo(client)).filter((tool) => tool.read_only || !client.options.isReadOnly);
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

  async call(name, input, client) {
    const operation = own(GATEWAY_TOOLS, name);
    const general = client.options.isReadOnly ? 'read_gateway_tool' : 'call_gateway_tool';
    const result = await (operation
      ? client.call(operation, input)
      : client.call(general, { tool: name, arguments: input }));
    return unwrappedResult(result) ?? toolResult(result, 'get_result with the run_id gives it in pieces.');
  },
};

async function offeredTo(client: McpClient, cursor?: string): Promise<GatewayTool[]> {
  const { items, next_cursor } = await client.call('list_gateway_tools', { cursor });
  return next_cursor ? [...items, ...(await offeredTo(client, next_cursor))] : items;
}

function ownTool(name: keyof typeof GATEWAY_TOOLS): Tool {
  const { title, description, input } = operationNamed(GATEWAY_TOOLS[name]);
  const inputSchema = jsonSchemaOf(input) as Tool['inputSchema'];
  return { name, title, description, inputSchema, annotations: { readOnlyHint: true } };
}

/**
 * Passes on the result of another MCP server unwrapped, so that its text is not quoted twice and its images are shown.
 */
function unwrappedResult({ output }: JsonObject): CallToolResult | undefined {
  if (!isObject(output) || !Array.isArray(output.content) || output.content.length === 0) return undefined;
  const { content: _, structuredContent: __, ...rest } = output;
  return Object.keys(rest).length === 0 && isCallToolResult(output) ? JSON.parse(stringifyJson(output)) : undefined;
}
