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
const RECONNECT_WAIT_MS = 200;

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
    });
    let isConnected = request.reusedSocket;
    if (!isConnected) {
      request.once('socket', (socket) => {
        if (socket.connecting) socket.once(isSecure ? 'secureConnect' : 'connect', () => (isConnected = true));
        else isConnected = true;
      });
    }
    const abort = (): void => fail(new Error('cancelled'));
    const stopWatching = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
    };
    const fail = (error: Error): void => {
      stopWatching();
      reject(isFault(error) ? error : lost(host, error, isConnected));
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
        stopWatching();
        resolve({ status: response.statusCode ?? 0, headers: response.headers, body: Buffer.concat(chunks, size) });
      });
    });
    // The request's own `signal` option costs several listeners and a watch on the stream.
    signal?.addEventListener('abort', abort);
    if (signal?.aborted) abort();
    else request.end(body);
  });
}

function timedOut(host: string, timeoutMs: number, uncertain: boolean): Fault {
  return new Fault('timed_out', `${host} did not answer within ${timeoutMs / 1000} s. Try again later.`, { uncertain });
}

function lost(host: string, error: Error, uncertain: boolean): Fault {
  const cause = (error as NodeJS.ErrnoException).code ?? error.message;
  const message = `The connection to ${host} failed (${cause}). Check that it is up, then try again.`;
  return new Fault('unreachable', message, { uncertain });
}

/** Sends a read again after a lost connection, or after the short wait that a busy server names. */
export async function retryRead(send: () => Promise<Reply>, retries: number): Promise<Reply> {
  for (let left = retries; left > 0; left--) {
    try {
      const reply = await send();
      const isBusy = reply.status === 429 || reply.status === 503;
      const seconds = isBusy ? retryAfterSeconds(reply.headers['retry-after']) : undefined;
      if (seconds === undefined || seconds > LONGEST_RETRY_WAIT_SECONDS) return reply;
      await delay(seconds * 1000);
    } catch (error) {
      if (!isFault(error, 'unreachable')) throw error;
      await delay(RECONNECT_WAIT_MS);
    }
  }
  return send();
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
