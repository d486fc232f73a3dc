import { type IncomingHttpHeaders, request as plainRequest } from 'node:http';
import { setTimeout as delay } from 'node:timers/promises';
import { Fault, isFault } from '../core/fault.ts';
import { isObject, type JsonObject, parseJson } from '../core/json.ts';
import { megabytes } from '../core/limits.ts';
import { retryAfterSeconds } from '../core/retry-after.ts';

export interface Outgoing {
  url: string;
  method?: string;
  headers?: Record<string, string>;
  body?: string | Buffer;
  /** For the whole exchange, the reply's body included. */
  timeoutMs?: number;
  replyBytes?: number;
  signal?: AbortSignal;
}

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

const LONGEST_RETRY_WAIT_SECONDS = 10;
const RECONNECT_WAIT_SECONDS = 0.2;

/**
 * Sends one request and follows no redirect. A failure is `uncertain` once a connection stood, since only until then
 * is it known that nothing arrived; `fetch` does not tell the two apart, and takes long to load.
 */
export async function exchange(outgoing: Outgoing): Promise<Reply> {
  const { url, method = 'GET', body, timeoutMs, signal, replyBytes = Number.POSITIVE_INFINITY } = outgoing;
  const { protocol, host, hostname, port, pathname, search } = new URL(url);
  const isSecure = protocol === 'https:';
  const send = isSecure ? (await import('node:https')).request : plainRequest;
  // Node writes a list of headers as it stands, where it would copy an object's into a map first.
  const headers = ['host', host];
  for (const [name, value] of Object.entries(outgoing.headers ?? {})) headers.push(name, value);
  if (method !== 'GET') headers.push('content-length', String(Buffer.byteLength(body ?? '')));

  return new Promise((resolve, reject) => {
    const request = send({
      host: hostname.replace(/^\[|\]$/g, ''),
      port,
      path: pathname + search,
      method,
      headers,
      signal,
    });
    let isConnected = request.reusedSocket;
    if (!isConnected) {
      request.once('socket', (socket) => {
        if (socket.connecting) socket.once(isSecure ? 'secureConnect' : 'connect', () => (isConnected = true));
        else isConnected = true;
      });
    }
    const fail = (error: Error): void => {
      clearTimeout(timer);
      reject(isFault(error) ? error : new ConnectionLost(host, error, isConnected));
      request.destroy();
    };
    const timer = timeoutMs && setTimeout(() => fail(timedOut(host, timeoutMs, isConnected)), timeoutMs);
    request.on('error', fail).on('response', (response) => {
      const chunks: Buffer[] = [];
      let size = 0;
      response.on('error', fail).on('data', (chunk: Buffer) => {
        chunks.push(chunk);
        size += chunk.length;
        if (size <= replyBytes) return;
        const message = `The reply is over the limit of ${megabytes(replyBytes)}. Ask for less at a time.`;
        fail(new Fault('too_large', message, { uncertain: true }));
      });
      response.on('end', () => {
        clearTimeout(timer);
        resolve({ status: response.statusCode ?? 0, headers: response.headers, body: Buffer.concat(chunks, size) });
      });
    });
    request.end(body);
  });
}

function timedOut(host: string, timeoutMs: number, uncertain: boolean): Fault {
  return new Fault('timed_out', `${host} did not answer within ${timeoutMs / 1000} s. Try again later.`, { uncertain });
}

/** It is the account that cannot be reached, where a server's own `unreachable` is about one of its apps. */
export class ConnectionLost extends Fault {
  constructor(host: string, error: Error, uncertain: boolean) {
    const cause = (error as NodeJS.ErrnoException).code ?? error.message;
    super('unreachable', `The connection to ${host} failed (${cause}). Check that it is up, then try again.`, {
      uncertain,
    });
  }
}

/** Sends a read again after a lost connection, or after the short wait that a fault names. */
export async function retryRead<Result>(send: () => Promise<Result>, retries: number): Promise<Result> {
  for (let left = retries; ; left--) {
    try {
      return await send();
    } catch (error) {
      if (left <= 0 || !isFault(error)) throw error;
      const seconds = error instanceof ConnectionLost ? RECONNECT_WAIT_SECONDS : error.details?.retry_after_seconds;
      if (typeof seconds !== 'number' || seconds > LONGEST_RETRY_WAIT_SECONDS) throw error;
      await delay(seconds * 1000);
    }
  }
}

/** The wait that a busy server names. */
export function busySeconds({ status, headers }: Reply): number | undefined {
  return status === 429 || status === 503 ? retryAfterSeconds(headers['retry-after']) : undefined;
}

export function objectIn(body: Buffer): JsonObject | undefined {
  try {
    const value = parseJson(body.toString());
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

export function refuseRedirect({ status }: Reply, account: string): void {
  if (status < 300 || status >= 400) return;
  throw new Fault(
    'redirect_refused',
    `The account "${account}" answered with a redirect (${status}), which a key is never sent after. Set its base_url to the final address.`,
    // A 303 points to the result of a request that was carried out.
    { status: 502, uncertain: status === 303 },
  );
}

/** `check` is the read that will tell. */
export function outcomeUnknown(operation: string, account: string, cause: Fault, check: string): Fault {
  // The cause's own message is left out, since it may advise trying again.
  return new Fault(
    'outcome_unknown',
    `${operation} was sent to the account "${account}", and whether it took effect is unknown (${cause.code}). It was not sent again. Before you repeat it, check with ${check}.`,
    { details: { ...cause.details, check } },
  );
}
