import { AsyncLocalStorage } from 'node:async_hooks';
import { homedir } from 'node:os';
import { type FetchLike, StreamableHTTPClientTransport, type Transport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { asText, type JsonObject } from '../../core/json.ts';
import { LIMITS } from '../../core/limits.ts';
import type { AppContext } from '../app.ts';
import type { McpEndpoint } from './definition.ts';

type Send = AppContext['send'];

/**
 * The current call's `send`. A session is shared between calls, but each request must use its own call's token and
 * deadline.
 */
export const currentSend = new AsyncLocalStorage<Send>();

export function createTransport(endpoint: McpEndpoint, settings: JsonObject): Transport {
  if ('url' in endpoint) {
    const fetch: FetchLike = async (url, init) => {
      const send = currentSend.getStore();
      // Decline the GET stream for server-initiated messages. We do not need its notifications, because we list the
      // tools before every call.
      if (!send || (init?.method ?? 'GET') === 'GET') return new Response(null, { status: 405 });
      return createFetch(send)(url, init);
    };
    return new StreamableHTTPClientTransport(new URL(endpoint.url), { fetch });
  }
  // The transport adds PATH, HOME and a few more to `env`, and nothing else of the server's environment.
  return new StdioClientTransport({
    command: endpoint.command,
    args: endpoint.args,
    env: Object.fromEntries(endpoint.env.map((name) => [name, asText(settings[name] ?? '')])),
    cwd: homedir(),
    stderr: 'ignore',
    maxBufferSize: LIMITS.outputBytes,
  });
}

/** Adapts `send` to the `fetch` interface of the MCP client, so that its requests obey our network rules. */
export function createFetch(send: Send): FetchLike {
  return async (url, { method = 'GET', headers, body, signal } = {}) => {
    const response = await send({
      method,
      url,
      headers: Object.fromEntries(new Headers(headers)),
      body: body ? String(body) : undefined,
      signal: signal ?? undefined,
    });
    return new Response(response.body.length > 0 ? new Uint8Array(response.body) : null, {
      status: response.status,
      headers: Object.entries(response.headers).map(([name, value]): [string, string] => [name, String(value)]),
    });
  };
}
