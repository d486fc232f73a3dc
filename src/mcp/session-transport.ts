import type { JSONRPCMessage, Transport, TransportSendOptions } from '@modelcontextprotocol/server';
import { newSecret } from '../core/ids.ts';

/** Sends text to every process that shares the store, including this one. */
export interface Broadcast {
  publish(topic: string, message: string): Promise<void>;
  /** Returns a function that unsubscribes. */
  subscribe(topic: string, listener: (message: string) => void): () => void;
}

/** The MCP session of a client that can show prompts and uses a protocol revision older than 2026-07-28. */
export interface TransportSession {
  /** Where the session's answers and cancellations are broadcast. */
  topic: string;
  protocolVersion: string;
}

const HANDSHAKE = 'handshake';

/**
 * The transport for one request of an `TransportSession`.
 *
 * Such a client declares its capabilities only when it initializes, and sends its answer to a prompt as a separate HTTP
 * request. Each of those requests may reach a different process, so no process keeps the session. Instead every request
 * gets a new server: we replay the handshake to it, and it receives answers by broadcast.
 */
export class SessionTransport implements Transport {
  onmessage?: Transport['onmessage'];
  onclose?: () => void;
  onerror?: (error: Error) => void;
  readonly #inner: Transport;
  readonly #session: TransportSession;
  readonly #broadcast: Broadcast;
  /**
   * Each new server numbers its requests from zero. The prefix keeps the ids of a session's concurrent calls distinct.
   */
  readonly #idPrefix = `${newSecret(6)}:`;
  #onHandshake: (() => void) | undefined;

  constructor(inner: Transport, session: TransportSession, broadcast: Broadcast) {
    this.#inner = inner;
    this.#session = session;
    this.#broadcast = broadcast;
  }

  async start(): Promise<void> {
    const { topic, protocolVersion } = this.#session;
    const stopListening = this.#broadcast.subscribe(topic, (text) => this.#receive(JSON.parse(text)));
    this.#inner.onmessage = (message, extra) => this.onmessage?.(message, extra);
    this.#inner.onerror = (error) => this.onerror?.(error);
    this.#inner.onclose = () => {
      stopListening();
      this.onclose?.();
    };
    await this.#inner.start();
    await new Promise<void>((resolve) => {
      this.#onHandshake = resolve;
      const clientInfo = { name: 'session', version: protocolVersion };
      const params = { protocolVersion, capabilities: { elicitation: { form: {} } }, clientInfo };
      this.onmessage?.({ jsonrpc: '2.0', id: this.#idPrefix + HANDSHAKE, method: 'initialize', params });
    });
  }

  async send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    if ('id' in message && message.id === this.#idPrefix + HANDSHAKE) return this.#onHandshake?.();
    await this.#inner.send(this.#withOwnId(message), options);
  }

  close(): Promise<void> {
    return this.#inner.close();
  }

  #withOwnId(message: JSONRPCMessage): JSONRPCMessage {
    if (!('method' in message)) return message;
    if ('id' in message) return { ...message, id: this.#idPrefix + message.id };
    if (message.method !== 'notifications/cancelled') return message;
    return { ...message, params: { ...message.params, requestId: this.#idPrefix + message.params?.requestId } };
  }

  /** A cancellation is passed on as it is: the server ignores one that names another request. */
  #receive(message: JSONRPCMessage): void {
    if ('method' in message) this.onmessage?.(message);
    else if (String(message.id).startsWith(this.#idPrefix))
      this.onmessage?.({ ...message, id: Number(String(message.id).slice(this.#idPrefix.length)) });
  }
}
