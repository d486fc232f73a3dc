import {
  type AuthInfo,
  createMcpHandler,
  isInitializeRequest,
  isJSONRPCNotification,
  isJSONRPCResponse,
  type JSONRPCMessage,
  type McpHttpHandler,
} from '@modelcontextprotocol/server';
import { digest, newSecret } from '../core/ids.ts';
import { canShowForms, type McpClientOptions, withFailedPromptCancelled } from './client.ts';
import { createMcpServer, type Toolset } from './server.ts';
import { type Broadcast, SessionTransport, type TransportSession } from './session-transport.ts';

const SESSION_HEADER = 'mcp-session-id';
/** The first revision with elicitation. */
const OLDEST_PROMPTING_REVISION = '2025-06-18';

/**
 * MCP's Streamable HTTP transport, for every protocol revision. It keeps no state between requests, so any process can
 * serve any request and clients do not notice a restart. A session id is given only to a client that uses an older
 * revision and can show prompts, and having one records nothing but that ability.
 */
export class StreamableEndpoint {
  readonly #handler: McpHttpHandler;
  readonly #broadcast: Broadcast;

  constructor(toolset: Toolset, broadcast: Broadcast, report: (error: unknown) => void) {
    this.#broadcast = broadcast;
    this.#handler = createMcpHandler(({ era, authInfo }) => {
      const { options, session } = (authInfo as AuthInfo).extra as {
        options: McpClientOptions;
        session?: TransportSession;
      };
      const server = createMcpServer(toolset, options, report);
      if (era === 'legacy' && session) {
        const connect = server.connect.bind(server);
        server.connect = (transport) => connect(new SessionTransport(transport, session, broadcast));
      }
      return server;
    });
  }

  async fetch(request: Request, parsedBody: unknown, options: McpClientOptions): Promise<Response> {
    const isInitialize = isInitializeRequest(parsedBody);
    const session = isInitialize ? undefined : sessionOf(request, options);
    if (session && concernsEarlierRequest(parsedBody)) {
      await this.#broadcast.publish(session.topic, JSON.stringify(withFailedPromptCancelled(parsedBody)));
      return new Response(null, { status: 202 });
    }
    const authInfo: AuthInfo = {
      token: '',
      clientId: options.credentialId ?? '',
      scopes: [],
      extra: { options, session },
    };
    const response = await this.#handler.fetch(request, { authInfo, parsedBody });
    if (isInitialize && canShowForms(parsedBody.params.capabilities)) response.headers.set(SESSION_HEADER, newSecret());
    return response;
  }
}

/** The topic includes the credential, so that nobody can answer a prompt that was sent to someone else's client. */
function sessionOf({ headers }: Request, { credentialId }: McpClientOptions): TransportSession | undefined {
  const id = headers.get(SESSION_HEADER);
  if (id === null) return undefined;
  const protocolVersion = headers.get('mcp-protocol-version') ?? OLDEST_PROMPTING_REVISION;
  return { topic: `mcp-session:${digest(JSON.stringify([credentialId, id]))}`, protocolVersion };
}

function concernsEarlierRequest(body: unknown): body is JSONRPCMessage {
  return isJSONRPCResponse(body) || (isJSONRPCNotification(body) && body.method === 'notifications/cancelled');
}
