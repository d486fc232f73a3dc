// Runs in a piece's process, and enforces our network rules there. Pieces use fetch, axios and vendors' own clients, so
// we patch sockets, the one layer that all of them share.
//
// The guard also records what each call sends, so that the server can tell whether a failed call may have written
// anything. If the response to a write is lost, the guard severs the process: it closes every socket and allows no new
// ones. That costs a new process, but stops a vendor's client from silently repeating the write.
import { subscribe } from 'node:diagnostics_channel';
import { type EventEmitter, errorMonitor } from 'node:events';
import type { ClientRequest, IncomingMessage } from 'node:http';
import { Socket } from 'node:net';
import tls from 'node:tls';
import { failToConnect, lookupWithin, type Network, refusalOfTarget, targetOf } from '../../connections/addresses.ts';
import { UNSUPPORTED_FEATURES } from './needs.ts';
import type { Traffic } from './protocol.ts';

interface Exchange {
  method: string;
  wasSent(): boolean;
  status?: number;
  retryAfter?: string;
}

/** The placeholder host that pieces receive as the address of the Activepieces server. */
export const PLACEHOLDER_HOST = 'activepieces.invalid';
const READ_METHODS = new Set(['GET', 'HEAD', 'OPTIONS']);

/** Restricts a piece to verified TLS and permitted addresses, and records what each call sends. */
export class NetworkGuard {
  /** Maps each connected socket to its `bytesWritten` at the start of the current call. */
  readonly #sockets = new Map<Socket, number>();
  readonly #exchanges = new Map<object, Exchange>();
  #failure: Traffic['failure'];
  #onLostWrite: (() => void) | undefined;
  #isSevered = false;

  /**
   * `named` are the hosts in the connection's settings. They may reach `network`, and all others only public addresses.
   */
  constructor(named: readonly string[], network: Network) {
    verifyCertificates();
    this.#guardSockets(new Set(named), network);
    this.#watchHttp();
  }

  /**
   * Starts recording a call. If `onLostWrite` is given, a write whose response is lost severs the process and calls it.
   */
  begin(onLostWrite?: () => void): void {
    this.#onLostWrite = onLostWrite;
    this.#exchanges.clear();
    this.#failure = undefined;
    for (const socket of this.#sockets.keys()) {
      if (socket.destroyed) this.#sockets.delete(socket);
      else this.#sockets.set(socket, socket.bytesWritten);
    }
  }

  /**
   * Summarises the current call's traffic. `isRefusal` means that the service is known to have rejected the last
   * request.
   */
  traffic(isRefusal: boolean): Traffic {
    const exchanges = [...this.#exchanges.values()];
    const { status = 0, retryAfter } = exchanges.at(-1) ?? {};
    const isRejected = ({ status = 0 }: Exchange): boolean => status >= 400 && status < 500;
    const hasSent = exchanges.length > 0 || [...this.#sockets].some(([socket, before]) => socket.bytesWritten > before);
    const mayHaveWritten =
      exchanges.length > 0
        ? exchanges
            .slice(0, isRefusal ? -1 : undefined)
            .some((exchange) => !READ_METHODS.has(exchange.method) && exchange.wasSent() && !isRejected(exchange))
        : !isRefusal && hasSent;
    return {
      hasSent,
      mayHaveWritten,
      isSevered: this.#isSevered,
      failure: this.#failure,
      ...(status >= 400 && { status, retryAfter }),
    };
  }

  #guardSockets(named: ReadonlySet<string>, network: Network): void {
    const connect = Socket.prototype.connect as (this: Socket, ...given: unknown[]) => Socket;
    const watch = (socket: Socket): void => this.#watchSocket(socket);
    const isSevered = (): boolean => this.#isSevered;
    Socket.prototype.connect = function (this: Socket, ...given: unknown[]): Socket {
      // net.connect passes its arguments on as one list.
      const list = Array.isArray(given[0]) ? given[0] : given;
      const target = targetOf(list);
      const host = (target.host || 'localhost').toLowerCase();
      const allowed = named.has(host) && !target.path ? network : 'public';
      watch(this);
      if (isSevered()) return Object.assign(this, { connecting: true });
      const refusal =
        host === PLACEHOLDER_HOST ? new Error(UNSUPPORTED_FEATURES['server.apiUrl']) : refusalOfTarget(target, allowed);
      if (refusal) return failToConnect(this, refusal);
      const callback = list.filter((item) => typeof item === 'function');
      return connect.call(this, { ...target, lookup: lookupWithin(allowed) }, ...callback);
    };
  }

  #watchSocket(socket: Socket): void {
    socket.once(socket instanceof tls.TLSSocket ? 'secureConnect' : 'connect', () => {
      this.#sockets.set(socket, 0);
      this.#failure = undefined;
    });
    (socket as EventEmitter).on(errorMonitor, ({ code = '', message }: NodeJS.ErrnoException) => {
      if (!this.#sockets.has(socket)) this.#failure = { code, message: message || code };
    });
  }

  #onResponseLost(request: object): void {
    const exchange = this.#exchanges.get(request);
    if (!this.#onLostWrite || this.#isSevered || !exchange?.wasSent() || READ_METHODS.has(exchange.method)) return;
    this.#isSevered = true;
    this.#onLostWrite();
    for (const socket of this.#sockets.keys()) socket.destroy();
  }

  #watchHttp(): void {
    const answered = (request: object, status: number | undefined, retryAfter: unknown): void => {
      const exchange = this.#exchanges.get(request);
      if (exchange) Object.assign(exchange, { status, retryAfter: retryAfter && String(retryAfter) });
      if (status === undefined || status >= 500) this.#onResponseLost(request);
    };
    subscribe('undici:request:error', (message) => this.#onResponseLost((message as { request: object }).request));
    subscribe('undici:client:sendHeaders', (message) => {
      const { request } = message as { request: { method: string } };
      this.#exchanges.set(request, { method: request.method, wasSent: () => true });
    });
    subscribe('undici:request:headers', (message) => {
      const { request, response } = message as { request: object; response: { statusCode: number; headers: Buffer[] } };
      const index = response.headers.findIndex((name) => String(name).toLowerCase() === 'retry-after');
      answered(request, response.statusCode, index < 0 ? undefined : response.headers[index + 1]);
    });
    subscribe('http.client.request.start', (message) => {
      const { request } = message as { request: ClientRequest };
      const wasSent = (): boolean => request.socket !== null && this.#sockets.has(request.socket);
      this.#exchanges.set(request, { method: request.method, wasSent });
      (request as EventEmitter).on(errorMonitor, () => this.#onResponseLost(request));
    });
    subscribe('http.client.response.finish', (message) => {
      const { request, response } = message as { request: ClientRequest; response: IncomingMessage };
      answered(request, response.statusCode, response.headers['retry-after']);
    });
  }
}

/** The pieces' shared client sets NODE_TLS_REJECT_UNAUTHORIZED=0 before every request. An explicit option overrules it. */
function verifyCertificates(): void {
  const connect = tls.connect as (...given: unknown[]) => tls.TLSSocket;
  tls.connect = (...given: unknown[]): tls.TLSSocket => {
    const options = given.find((item) => typeof item === 'object');
    const callback = given.filter((item) => typeof item === 'function');
    return connect({ ...targetOf(given), ...options, rejectUnauthorized: true }, ...callback);
  };
}
