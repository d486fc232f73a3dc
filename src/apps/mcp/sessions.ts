// Keeps one open session for each connection to an MCP server. A session is in one of these states:
// - Starting: the program is launching or the handshake is under way. Calls wait for it.
// - Ready: calls share it. It is closed after five idle minutes.
// - Retired: it failed or was disconnected. It takes no new calls, and is closed when its remaining calls end.
//
// Every call first lists the server's tools. That costs a round trip, but it detects a changed tool, and finds a dead
// session while it is still safe to retry on a new one.
import {
  Client,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  UnauthorizedError,
} from '@modelcontextprotocol/client';
import { Fault, isFault, messageOf } from '../../core/fault.ts';
import { type JsonObject, stringifyJson } from '../../core/json.ts';
import { VERSION } from '../../settings/package.ts';
import { excerpt } from '../added/loose.ts';
import { untilAborted } from '../added/until-aborted.ts';
import type { AppContext } from '../app.ts';
import { type McpEndpoint, type McpListing, normalizeTool } from './definition.ts';
import { createTransport, currentSend } from './transport.ts';

const IDLE_MS = 300_000;
const START_TIMEOUT_MS = 120_000;
// An older server may never answer the probe that detects the protocol version.
const PROBE_TIMEOUT_MS = 5_000;
// The JSON-RPC error codes which mean that a request was rejected without being executed.
const NOT_EXECUTED_CODES = [-32600, -32601, -32602, -32700];

export interface SessionOptions extends Pick<AppContext, 'send' | 'signal' | 'timeoutMs'> {
  /** Calls with the same id, endpoint and settings share a session. */
  id: string;
  /** The server's name in error messages. */
  name: string;
  endpoint: McpEndpoint;
  settings: JsonObject;
  /** The secrets to mask in its tools, which are stored and shown to everyone in the space. */
  secrets: readonly string[];
}

interface McpSession {
  id: string;
  ownerId: string;
  client: Client;
  ready: Promise<void>;
  isReady?: boolean;
  users: number;
  timer?: NodeJS.Timeout;
}

export class McpSessions {
  /** The sessions that are starting or ready. */
  readonly #open = new Map<string, McpSession>();

  /**
   * Lists the tools and then runs `work`. If the listing fails on a session that was ready, it retries once on a new
   * session.
   */
  withSession<T>(options: SessionOptions, work: (listing: McpListing, client: Client) => Promise<T>): Promise<T> {
    const id = stringifyJson([options.id, options.endpoint, options.settings]);
    const attempt = async (mayRetry: boolean): Promise<T> => {
      const session = this.#open.get(id) ?? this.#start(id, options);
      const wasReady = session.isReady;
      clearTimeout(session.timer);
      session.users++;
      try {
        const listing = await fetchListing(session, options).catch((error) => {
          // A program that is still starting is left to finish, for the next call.
          if (session.isReady) this.#retire(session);
          if (mayRetry && wasReady && !options.signal.aborted) return undefined;
          throw toSessionFault(error, options, false);
        });
        if (!listing) return await attempt(false);
        return await work(listing, session.client).catch((error) => {
          throw toSessionFault(error, options, true);
        });
      } finally {
        if (--session.users === 0) {
          session.timer = setTimeout(() => this.#end(session), this.#open.get(id) === session ? IDLE_MS : 0).unref();
        }
      }
    };
    return currentSend.run(options.send, () => attempt(true));
  }

  /** Closes the sessions with this `SessionOptions.id`, or by default all of them. */
  async close(ownerId?: string): Promise<void> {
    const ending = [...this.#open.values()].filter((session) => ownerId === undefined || session.ownerId === ownerId);
    await Promise.all(ending.map((session) => this.#end(session)));
  }

  #start(id: string, { id: ownerId, endpoint, settings }: SessionOptions): McpSession {
    const probe = { timeoutMs: 'url' in endpoint ? undefined : PROBE_TIMEOUT_MS };
    const client = new Client(
      { name: 'countersign', version: VERSION },
      { versionNegotiation: { mode: 'auto', probe } },
    );
    const ready = client.connect(createTransport(endpoint, settings), { timeout: START_TIMEOUT_MS });
    const session: McpSession = { id, ownerId, client, ready, users: 0 };
    this.#open.set(id, session);
    client.onclose = () => this.#retire(session);
    ready.then(
      () => {
        session.isReady = true;
        // It was closed while starting, when there was no program to stop yet. Stop it now.
        if (this.#open.get(id) !== session) void this.#end(session);
      },
      () => this.#end(session),
    );
    return session;
  }

  #retire(session: McpSession): void {
    if (this.#open.get(session.id) === session) this.#open.delete(session.id);
  }

  async #end(session: McpSession): Promise<void> {
    this.#retire(session);
    clearTimeout(session.timer);
    await session.client.close().catch(() => {});
  }
}

async function fetchListing(
  { client, ready }: McpSession,
  { signal, timeoutMs, secrets }: SessionOptions,
): Promise<McpListing> {
  await untilAborted(ready, signal);
  const { tools, resources, prompts } = client.getServerCapabilities() ?? {};
  const listed = tools && (await client.listTools(undefined, { signal, timeout: timeoutMs, cacheMode: 'bypass' }));
  return {
    tools: listed?.tools.map((tool) => normalizeTool(tool, secrets)) ?? [],
    hasResources: Boolean(resources),
    hasPrompts: Boolean(prompts),
  };
}

/** `wasCalled` means that the error came from the call itself, which may therefore have been executed. */
function toSessionFault(error: unknown, { name, endpoint, signal }: SessionOptions, wasCalled: boolean): Fault {
  const ours = [error, (error as SdkError).cause, ((error as SdkError).data as Error | undefined)?.cause].find((each) =>
    isFault(each),
  );
  if (ours) return wasCalled ? ours : ours.with({ uncertain: false });
  const status = error instanceof SdkHttpError ? error.status : error instanceof UnauthorizedError ? 401 : undefined;
  if (status === 401) {
    return new Fault('reconnect_needed', `${name} refused the connection's credentials. Have its owner reconnect it.`);
  }
  if (status === 429) return new Fault('rate_limited', `${name} is limiting requests. Try again later.`);
  if (signal.aborted || (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout)) {
    const text = `${name} did not answer in time. Check that it is up, or allow it more time.`;
    return new Fault('timed_out', text, { uncertain: wasCalled });
  }
  const cause = excerpt(messageOf(error));
  if (!wasCalled) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') {
      return new Fault(
        'unreachable',
        `The program of ${name} is not on the server's PATH. Install it, or give its whole path.`,
      );
    }
    const next =
      'url' in endpoint
        ? 'Check that it is the URL of a Streamable HTTP server.'
        : 'Run its command in a terminal to see why.';
    return new Fault('unreachable', `${name} did not start a session: ${cause}. ${next}`);
  }
  const isRefused =
    error instanceof ProtocolError ? NOT_EXECUTED_CODES.includes(error.code) : status !== undefined && status < 500;
  return new Fault('app_error', `${name} failed: ${cause}`, { uncertain: !isRefused });
}
