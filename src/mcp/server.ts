import {
  type CallToolResult,
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  Server,
  type ServerContext,
  type Tool,
} from '@modelcontextprotocol/server';
import { errorFor } from '../catalogue/wording.ts';
import { toFault } from '../core/fault.ts';
import { checkJson, type JsonObject } from '../core/json.ts';
import { VERSION } from '../settings/package.ts';
import { McpClient, type McpClientOptions, PromptRequired } from './client.ts';
import { toolError } from './result.ts';

/** The tools of one MCP endpoint, whatever the transport and revision. */
export interface Toolset {
  readonly instructions: string;
  list(client: McpClient): Promise<Tool[]>;
  /** A thrown fault becomes the tool's error. */
  call(name: string, input: JsonObject, client: McpClient): Promise<CallToolResult>;
}

export function createMcpServer(toolset: Toolset, options: McpClientOptions, report: (error: unknown) => void): Server {
  const server = new Server(
    { name: 'countersign', title: 'Countersign', version: VERSION },
    { capabilities: { tools: {} }, instructions: toolset.instructions },
  );
  const clientOf = (context: ServerContext): McpClient => {
    // The current revision declares capabilities with each request, and earlier ones once.
    const envelope = context.mcpReq.envelope as Record<string, ClientCapabilities> | undefined;
    const capabilities = envelope?.[CLIENT_CAPABILITIES_META_KEY] ?? server.getClientCapabilities();
    return new McpClient(options, context.mcpReq, capabilities);
  };
  server.setRequestHandler('tools/list', async (_, context) => ({ tools: await toolset.list(clientOf(context)) }));
  server.setRequestHandler('tools/call', async ({ params }, context) => {
    try {
      checkJson(params.arguments, 'The arguments');
      return await toolset.call(params.name, (params.arguments ?? {}) as JsonObject, clientOf(context));
    } catch (error) {
      if (error instanceof PromptRequired) return error.result;
      const fault = toFault(error);
      if (fault.code === 'internal_error') report(error);
      return toolError(errorFor(fault.toJSON(), 'mcp'));
    }
  });
  return server;
}
