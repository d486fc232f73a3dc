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
import { Asking, Peer, type PeerOptions } from './peer.ts';
import { toolError } from './result.ts';

/** The tools of one MCP endpoint, whatever the transport and revision. */
export interface Toolset {
  readonly instructions: string;
  list(peer: Peer): Promise<Tool[]>;
  /** A thrown fault becomes the tool's error. */
  call(name: string, input: JsonObject, peer: Peer): Promise<CallToolResult>;
}

export function makeServer(toolset: Toolset, options: PeerOptions, report: (error: unknown) => void): Server {
  const server = new Server(
    { name: 'countersign', title: 'Countersign', version: VERSION },
    { capabilities: { tools: {} }, instructions: toolset.instructions },
  );
  const peerOf = (context: ServerContext): Peer => {
    // The current revision declares capabilities with each request, and earlier ones once.
    const envelope = context.mcpReq.envelope as Record<string, ClientCapabilities> | undefined;
    const capabilities = envelope?.[CLIENT_CAPABILITIES_META_KEY] ?? server.getClientCapabilities();
    return new Peer(options, context.mcpReq, capabilities);
  };
  server.setRequestHandler('tools/list', async (_, context) => ({ tools: await toolset.list(peerOf(context)) }));
  server.setRequestHandler('tools/call', async ({ params }, context) => {
    try {
      checkJson(params.arguments, 'The arguments');
      return await toolset.call(params.name, (params.arguments ?? {}) as JsonObject, peerOf(context));
    } catch (error) {
      if (error instanceof Asking) return error.result;
      const fault = toFault(error);
      if (fault.code === 'internal_error') report(error);
      return toolError(errorFor(fault.toJSON(), 'mcp'));
    }
  });
  return server;
}
