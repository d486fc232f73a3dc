import type { Socket } from 'node:net';
import { type Account, type Accounts, LOCAL } from '../accounts/account.ts';
import { findOperation } from '../catalogue/index.ts';
import { isFault } from '../core/fault.ts';
import { readJson } from '../core/json.ts';
import type { Principal } from '../identity/caller.ts';
import { RateLimit } from '../identity/rate-limit.ts';
import type { Toolset } from '../mcp/server.ts';
import type { Broadcast } from '../mcp/session-transport.ts';
import { invoke } from '../operations/invoke.ts';
import type { Services } from '../operations/services.ts';
import { type Http, type HttpContext, readText, reply } from './context.ts';

const PARSE_ERROR = -32700;

export function mountMcp(http: Http, services: Services): void {
  const [usual, all] = [false, true].map((listsAll) =>
    mcpHandler(services, async () => (await import('../mcp/catalogue-tools.ts')).catalogueToolset({ listsAll })),
  ) as [McpHandler, McpHandler];
  http.all('/mcp', (c) => (c.req.query('tools') === 'all' ? all(c) : usual(c)));
}

type McpHandler = (c: HttpContext) => Promise<Response>;

/** Serves a toolset on a route under `/mcp`. The SDK is loaded by the first request. */
export function mcpHandler(services: Services, loadToolset: () => Promise<Toolset>): McpHandler {
  const load = async () => {
    const { StreamableEndpoint } = await import('../mcp/streamable.ts');
    const { CONSENT_SECONDS, Consents } = await import('../mcp/consents.ts');
    const report = (err: unknown): void => services.log.error({ err }, 'A tool call failed unexpectedly');
    // The signing key and the use count are shared between processes, because the client's answer may arrive at a
    // different one.
    const uses = new RateLimit(services, 'mcp-consent', { attempts: 1, seconds: 2 * CONSENT_SECONDS });
    const consents = new Consents(services.secrets.derive('mcp-consent'), async (id) => {
      try {
        await uses.take(id);
        return true;
      } catch (error) {
        if (isFault(error, 'rate_limited')) return false;
        throw error;
      }
    });
    const { store, dispatch } = services;
    const broadcast: Broadcast = {
      publish: (topic, message) => store.commit(dispatch.publish(topic, message)),
      subscribe: (topic, listener) => dispatch.subscribe(topic, listener),
    };
    return { endpoint: new StreamableEndpoint(await loadToolset(), broadcast, report), consents };
  };
  let loaded: ReturnType<typeof load> | undefined;

  return async (c) => {
    let body: unknown;
    try {
      if (c.req.method === 'POST') body = readJson(await readText(c), 'The request body');
    } catch (error) {
      if (!isFault(error)) throw error;
      return reply(c, { jsonrpc: '2.0', error: { code: PARSE_ERROR, message: error.message }, id: null }, error.status);
    }
    loaded ??= load();
    const { endpoint, consents } = await loaded;
    const { principal } = c.get('caller');
    const isSet = (option: string): boolean => !['false', '0', undefined].includes(c.req.query(option));
    return endpoint.fetch(c.req.raw, body, {
      accounts: createLocalAccounts(services, principal, c.env.incoming.socket),
      consents,
      credentialId: JSON.stringify([principal.space, principal.personId, principal.key]),
      isReadOnly: isSet('read-only'),
      isRelayOff: isSet('no-relay'),
      isPromptOff: isSet('no-prompt'),
    });
  };
}

/**
 * Presents this server as the only account. Only the principal comes from the request. Whether the user confirmed is
 * decided by elicitation, never by a header.
 */
function createLocalAccounts(services: Services, principal: Principal, socket: Socket): Accounts {
  const account: Account = {
    name: LOCAL,
    kind: 'countersign',
    operation: findOperation,
    call: ({ name }, input, { signal, ...caller }) =>
      invoke(services, { ...caller, principal, hasLeft: () => signal?.aborted || socket.destroyed }, name, input),
  };
  return { isCallersMachine: false, defaultName: LOCAL, entries: () => [account], get: async () => account };
}
