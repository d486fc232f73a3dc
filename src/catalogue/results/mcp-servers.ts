// Added MCP servers, in the shapes of Gumloop's API.
import { z } from 'zod';
import { ErrorBody } from './common.ts';
import { json, jsonObject, nextCursor, optionalCursor, strings } from './fields.ts';
import { JsonSchema } from './sources.ts';

const serverType = z.literal('mcp_server');

const statusFields = {
  server_id: z.string(),
  status: z.enum(['connected', 'unauthenticated']),
  gumloop_auth_url: z.string().describe('The page where a person connects it.'),
};

const fromServer = z.array(jsonObject).describe('As the MCP server gave them, with mimeType renamed to mime_type.');

export const McpServer = z.strictObject({
  ...statusFields,
  type: serverType,
  name: z.string(),
  app: z.string(),
  connection: z.string().optional(),
  description: z.string(),
  tool_count: z.int(),
});
export type McpServer = z.output<typeof McpServer>;

export const McpServerList = z.strictObject({ servers: z.array(McpServer) });
export const McpServerResult = z.strictObject({ server: McpServer.extend({ allowed_tool_call_ids: strings }) });

export const McpToolList = z.strictObject({
  tools: z.array(
    z.strictObject({
      tool_call_id: z.string(),
      name: z.string(),
      description: z.string().optional(),
      input_schema: JsonSchema,
      server_id: z.string(),
      server_type: serverType,
      server: z.strictObject({ server_id: z.string(), name: z.string() }),
    }),
  ),
  ...statusFields,
  next_cursor: optionalCursor,
});

export const McpResourceList = z.strictObject({ resources: fromServer, ...statusFields, next_cursor: nextCursor });
export const McpResource = z.strictObject({ server_id: z.string(), uri: z.string(), contents: fromServer });
export const McpPromptList = z.strictObject({ prompts: fromServer, ...statusFields });

export const McpPrompt = z.strictObject({
  server_id: z.string(),
  name: z.string(),
  description: z.string().optional(),
  messages: z.array(json).describe('As the MCP server gave them.'),
});

export const McpCallResult = z.strictObject({
  ref: z.string(),
  server_id: z.string(),
  tool_name: z.string(),
  status: z.enum(['success', 'error', 'unauthenticated']),
  content: json.optional().describe("The tool's content blocks, as the MCP server gave them."),
  error: ErrorBody.optional(),
});
export type McpCallResult = z.output<typeof McpCallResult>;

export const McpCallResults = z.strictObject({ results: z.array(McpCallResult) });
