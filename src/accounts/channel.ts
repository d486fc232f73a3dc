import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import type { Socket } from 'node:net';
import { Fault, type FaultBody } from '../core/fault.ts';
import { type JsonObject, parseJson, stringifyJson } from '../core/json.ts';
import { lineReader } from '../core/lines.ts';
import type { ServerFile } from '../settings/server-file.ts';
import type { CallerContext } from './account.ts';
import { ConnectionLost } from './exchange.ts';
import { faultOfServer } from './server-account.ts';

/** A line from the client. One with no `name` cancels the call with its `id`. */
export type ChannelCall = { id: number; name?: string; input: JsonObject; space?: string } & Omit<
  CallerContext,
  'signal'
>;
/** A line from the server. */
export type ChannelReply = { id: number } & ({ result: JsonObject } | { error: FaultBody; status: number });

/** The target of the CONNECT that opens a channel. The answer repeats it, which no other program on that port would. */
export const CHANNEL = 'countersign:1';

/**
 * The owner's one connection to the server on this machine, which carries calls and replies as lines of JSON, in any
 * order. It spares each call an HTTP request, and tells the server that a client is there.
 */
export class Channel {
  readonly #socket: Socket;
  readonly #host: string;
  readonly #waiting = new Map<number, (outcome: JsonObject | Fault) => void>();
  #lastId = 0;

  private constructor(socket: Socket, host: string) {
    this.#socket = socket;
    this.#host = host;
    let cause = new Error('closed');
    const read = lineReader((line) => {
      const reply = parseJson<ChannelReply>(line);
      this.#waiting.get(reply.id)?.('result' in reply ? reply.result : faultOfServer(reply.error, reply.status));
    });
    socket.setTimeout(0).setNoDelay().on('data', read).unref();
    socket.on('error', (error) => {
      cause = error;
    });
    socket.on('close', () => {
      for (const settle of this.#waiting.values()) settle(new ConnectionLost(host, cause, true));
    });
  }

  static async open({ url, token }: ServerFile, timeoutMs: number): Promise<Channel> {
    const { host } = new URL(url);
    const opening = request(url, { method: 'CONNECT', path: CHANNEL, headers: { authorization: `Bearer ${token}` } });
    opening.setTimeout(timeoutMs, () => opening.destroy(new Error('no answer')));
    const [{ statusCode, headers }, socket] = (await once(opening.end(), 'connect').catch((error) => {
      throw new ConnectionLost(host, error, false);
    })) as [IncomingMessage, Socket];
    if (headers['countersign-channel'] === CHANNEL) return new Channel(socket, host);
    socket.destroy();
    throw new ConnectionLost(host, new Error(`status ${statusCode}`), false);
  }

  get isOpen(): boolean {
    return this.#socket.readyState === 'open';
  }

  /** `input` is JSON. */
  call(
    name: string,
    input: string,
    { via, presence, confirmed, signal }: CallerContext,
    space?: string,
  ): Promise<JsonObject> {
    return new Promise((resolve, reject) => {
      if (signal?.aborted || !this.isOpen) return reject(new ConnectionLost(this.#host, new Error('closed'), false));
      const id = ++this.#lastId;
      const cancel = (): void => {
        this.#socket.write(`{"id":${id}}\n`);
        settle(new ConnectionLost(this.#host, new Error('cancelled'), true));
      };
      const settle = (outcome: JsonObject | Fault): void => {
        signal?.removeEventListener('abort', cancel);
        this.#waiting.delete(id);
        // A command ends once nothing waits.
        if (this.#waiting.size === 0) this.#socket.unref();
        if (outcome instanceof Fault) reject(outcome);
        else resolve(outcome);
      };
      const head = stringifyJson({ id, name, space, via, presence, confirmed });
      this.#socket.ref().write(`${head.slice(0, -1)},"input":${input}}\n`);
      this.#waiting.set(id, settle);
      signal?.addEventListener('abort', cancel);
    });
  }
}
