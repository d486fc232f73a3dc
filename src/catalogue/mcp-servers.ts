// Gumloop's operations on MCP servers, under its names. A server here is a connection to an added MCP app.
import { z } from 'zod';
import { confirm, cursor, defineOperation, jsonObject } from './operation.ts';

const server_id = z.string().describe('From list_mcp_servers.');
const listing = { scope: 'read', class: 'read' } as const;
const reading = { scope: 'run', class: 'read', hints: { openWorld: true } } as const;

export const mcpServerOperations = [
  defineOperation({
    name: 'list_mcp_servers',
    title: 'List MCP servers',
    description: 'List your connections to added MCP servers, and the servers that you have yet to connect.',
    input: z.strictObject({}),
    result: 'McpServerList',
    ...listing,
  }),
  defineOperation({
    name: 'retrieve_mcp_server',
    title: 'Retrieve an MCP server',
    description: 'Give one MCP server, with its status and the ids of its tools.',
    input: z.strictObject({ server_id }),
    result: 'McpServerResult',
    ...listing,
  }),
  defineOperation({
    name: 'list_mcp_server_tools',
    title: "List an MCP server's tools",
    description: 'List the accepted tools of a connected MCP server, with their schemas. call_mcp_tools calls them.',
    input: z.strictObject({ server_id, cursor }),
    result: 'McpToolList',
    ...listing,
  }),
  defineOperation({
    name: 'list_mcp_server_resources',
    title: "List an MCP server's resources",
    description: 'Ask a connected MCP server for its resources. read_mcp_server_resource reads one.',
    input: z.strictObject({ server_id, cursor }),
    result: 'McpResourceList',
    ...reading,
  }),
  defineOperation({
    name: 'read_mcp_server_resource',
    title: "Read an MCP server's resource",
    description: 'Read one resource of a connected MCP server.',
    input: z.strictObject({ server_id, uri: z.string().describe("The resource's URI.") }),
    result: 'McpResource',
    ...reading,
  }),
  defineOperation({
    name: 'list_mcp_server_prompts',
    title: "List an MCP server's prompts",
    description: 'Ask a connected MCP server for its prompts. get_mcp_server_prompt fills one in.',
    input: z.strictObject({ server_id }),
    result: 'McpPromptList',
    ...reading,
  }),
  defineOperation({
    name: 'get_mcp_server_prompt',
    title: "Get an MCP server's prompt",
    description: "Give the messages of a connected MCP server's prompt, filled in with these arguments.",
    input: z.strictObject({
      server_id,
      name: z.string().describe("The prompt's name."),
      arguments: jsonObject.optional().describe('Its arguments.'),
    }),
    result: 'McpPrompt',
    ...reading,
  }),
  defineOperation({
    name: 'call_mcp_tools',
    title: 'Call MCP tools',
    description:
      'Call one to five tools of connected MCP servers at once, for real. As in the gateway, a write waits for a person: its result is then the error approval_required, and the same call again collects it.',
    input: z.strictObject({
      calls: z
        .array(
          z.object({
            server_id,
            tool_name: z.string().describe("The tool's name."),
            ref: z.string().optional().describe('Your label for this call. Default: its index.'),
            arguments: jsonObject.optional().describe("The tool's arguments."),
          }),
        )
        .min(1)
        .max(5)
        .describe('The calls.'),
      confirm,
    }),
    result: 'McpCallResults',
    scope: 'run',
    class: 'write',
    confirm: 'flag',
    hints: { destructive: true, openWorld: true },
  }),
] as const;
