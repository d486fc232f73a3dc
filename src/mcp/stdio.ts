import { type JSONRPCMessage, PARSE_ERROR, parseJSONRPCMessage, type Transport } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { parseJson } from '../core/json.ts';
import { lineReader } from '../core/lines.ts';
import { type McpClientOptions, withFailedPromptCancelled } from './client.ts';
import { Consents } from './consents.ts';
import { createMcpServer, type Toolset } from './server.ts';

/** Serves until the client closes stdin. */
export async function serveOverStdio(toolset: Toolset, options: Omit<McpClientOptions, 'consents'>): Promise<void> {
  const clientOptions = { ...options, consents: new Consents() };
  const transport = new ExactStdio();
  serveStdio(() => createMcpServer(toolset, clientOptions, console.error), { transport });
  await transport.ended;
}

/** The SDK's own transport would round an integer beyond 2^53, such as a row's id, to a neighbour. */
class ExactStdio implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  readonly ended = new Promise<void>((resolve) => {
    process.stdin.once('end', resolve).once('error', resolve);
    process.stdout.once('error', resolve);
  });

  async start(): Promise<void> {
    const read = lineReader((line) => line.trim() && this.#receive(line));
    process.stdin.on('data', read);
  }

  #receive(line: string): void {
    let message: JSONRPCMessage;
    try {
      message = parseJSONRPCMessage(parseJson(line));
    } catch {
      void this.send({ jsonrpc: '2.0', error: { code: PARSE_ERROR, message: 'The line is not a JSON-RPC message.' } });
      return;
    }
    this.onmessage?.(withFailedPromptCancelled(message));
  }

  send(message: JSONRPCMessage): Promise<void> {
    return new Promise((resolve) => process.stdout.write(`${JSON.stringify(message)}\n`, () => resolve()));
  }

  async close(): Promise<void> {
    process.stdin.pause();
    this.onclose?.();
  }
}
