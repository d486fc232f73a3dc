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
import { type Endpoint, essenceOf, type Listing } from './definition.ts';
import { sender, transportOf } from './transport.ts';

const IDLE_MS = 300_000;
const START_MS = 120_000;
// An older server may ignore the question that tells the protocol's generations apart.
const PROBE_MS = 5_000;
// JSON-RPC's codes for a request that was not taken up.
const NOT_TAKEN = [-32600, -32601, -32602, -32700];

export interface Visit extends Pick<AppContext, 'send' | 'signal' | 'timeoutMs'> {
  /** Visits with the same id, endpoint and settings share a session. */
  id: string;
  /** The server, as a message names it. */
  name: string;
  endpoint: Endpoint;
  settings: JsonObject;
  /** The spellings to mask in its tools, which are stored and shown to everyone in the space. */
  secrets: readonly string[];
}

interface Session {
  id: string;
  visitId: string;
  client: Client;
  ready: Promise<void>;
  isReady?: boolean;
  users: number;
  timer?: NodeJS.Timeout;
}

/** The open sessions with MCP servers, one for each connection, closed when idle. */
export class Sessions {
  /** Those that take new calls. One that has failed a call leaves here, and is closed when its other calls end. */
  readonly #open = new Map<string, Session>();

  /** Lists the tools afresh, which also shows that the session still stands, and then does `work`. */
  visit<T>(visit: Visit, work: (listing: Listing, client: Client) => Promise<T>): Promise<T> {
    const id = stringifyJson([visit.id, visit.endpoint, visit.settings]);
    const attempt = async (mayRetry: boolean): Promise<T> => {
      const session = this.#open.get(id) ?? this.#start(id, visit);
      const wasReady = session.isReady;
      clearTimeout(session.timer);
      session.users++;
      try {
        const listing = await listingOf(session, visit).catch((error) => {
          // A program that is still starting is left to finish, for the next call.
          if (session.isReady) this.#retire(session);
          if (mayRetry && wasReady && !visit.signal.aborted) return undefined;
          throw faultOf(error, visit, false);
        });
        if (!listing) return await attempt(false);
        return await work(listing, session.client).catch((error) => {
          throw faultOf(error, visit, true);
        });
      } finally {
        if (--session.users === 0) {
          session.timer = setTimeout(() => this.#end(session), this.#open.get(id) === session ? IDLE_MS : 0).unref();
        }
      }
    };
    return sender.run(visit.send, () => attempt(true));
  }

  /** Without `visitId`, all of them. */
  async close(visitId?: string): Promise<void> {
    const ending = [...this.#open.values()].filter((session) => visitId === undefined || session.visitId === visitId);
    await Promise.all(ending.map((session) => this.#end(session)));
  }

  #start(id: string, { id: visitId, endpoint, settings }: Visit): Session {
    const probe = { timeoutMs: 'url' in endpoint ? undefined : PROBE_MS };
    const client = new Client(
      { name: 'countersign', version: VERSION },
      { versionNegotiation: { mode: 'auto', probe } },
    );
    const ready = client.connect(transportOf(endpoint, settings), { timeout: START_MS });
    const session: Session = { id, visitId, client, ready, users: 0 };
    this.#open.set(id, session);
    client.onclose = () => this.#retire(session);
    ready.then(
      () => {
        session.isReady = true;
        // It was ended while it started, before it had a program to stop.
        if (this.#open.get(id) !== session) void this.#end(session);
      },
      () => this.#end(session),
    );
    return session;
  }

  #retire(session: Session): void {
    if (this.#open.get(session.id) === session) this.#open.delete(session.id);
  }

  async #end(session: Session): Promise<void> {
    this.#retire(session);
    clearTimeout(session.timer);
    await session.client.close().catch(() => {});
  }
}

async function listingOf({ client, ready }: Session, { signal, timeoutMs, secrets }: Visit): Promise<Listing> {
  await untilAborted(ready, signal);
  const { tools, resources, prompts } = client.getServerCapabilities() ?? {};
  const listed = tools && (await client.listTools(undefined, { signal, timeout: timeoutMs, cacheMode: 'bypass' }));
  return {
    tools: listed?.tools.map((tool) => essenceOf(tool, secrets)) ?? [],
    hasResources: Boolean(resources),
    hasPrompts: Boolean(prompts),
  };
}

/** `wasCalled` says that the error came after the session was ready, and so may be of a call that was carried out. */
function faultOf(error: unknown, { name, endpoint, signal }: Visit, wasCalled: boolean): Fault {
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
    error instanceof ProtocolError ? NOT_TAKEN.includes(error.code) : status !== undefined && status < 500;
  return new Fault('app_error', `${name} failed: ${cause}`, { uncertain: !isRefused });
}
