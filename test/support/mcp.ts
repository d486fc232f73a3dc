import { onTestFinished } from 'vitest';
import { parseJson } from '../../src/core/json.ts';
import { stopInBackgroundLater } from './cli.ts';
import { CLI } from './server.ts';

/** `current` is the official client on the current revision; `old` is the earlier SDK, on the revision before. */
export const REVISIONS = ['current', 'old'];

const SDKS = {
  current: async () => ({
    ...(await import('@modelcontextprotocol/client')),
    ...(await import('@modelcontextprotocol/client/stdio')),
    elicitation: 'elicitation/create',
    options: { versionNegotiation: { mode: 'auto' } },
  }),
  old: async () => ({
    ...(await import('@modelcontextprotocol/sdk/client/index.js')),
    ...(await import('@modelcontextprotocol/sdk/client/stdio.js')),
    ...(await import('@modelcontextprotocol/sdk/client/streamableHttp.js')),
    elicitation: (await import('@modelcontextprotocol/sdk/types.js')).ElicitRequestSchema,
  }),
};

/**
 * With `elicit`, the client supports elicitation. `elicit` receives each message, and returns accept, decline, cancel
 * or a whole response.
 */
async function connect(makeTransport, { revision = 'current', elicit = undefined }) {
  const sdk = await SDKS[revision]();
  const capabilities = elicit ? { elicitation: {} } : {};
  const client = new sdk.Client({ name: 'test', version: '1' }, { capabilities, ...sdk.options });
  const questions = [];
  if (elicit) {
    client.setRequestHandler(sdk.elicitation, async ({ params }) => {
      questions.push(params.message);
      const action = await elicit(params.message);
      return action === 'accept' ? { action, content: { confirm: true } } : action.action ? action : { action };
    });
  }
  await client.connect(makeTransport(sdk));
  onTestFinished(() => client.close());
  return {
    client,
    /** What the person has been asked. */
    questions,
    tools: async () => (await client.listTools()).tools,
    /** The tool's result, read from its text. A fault is thrown with its code and details. */
    async call(name, input = {}) {
      const result = await client.callTool({ name, arguments: input });
      const body = parseJson(result.content[0].text);
      if (result.isError) throw Object.assign(new Error(body.error.message), body.error);
      return body;
    },
  };
}

/** An official client of `countersign mcp`, which starts a server in the background if the environment has none. */
export function stdioMcp(environment, { args = [], ...options } = {}) {
  stopInBackgroundLater(environment);
  const command = { command: process.execPath, args: [CLI, 'mcp', ...args], env: environment, stderr: 'ignore' };
  return connect((sdk) => new sdk.StdioClientTransport(command), options);
}

/** An official client of a server's `/mcp`. */
export function httpMcp({ url, token }, { path = '/mcp', headers = {}, ...options } = {}) {
  const requestInit = { headers: { authorization: `Bearer ${token}`, ...headers } };
  return connect((sdk) => new sdk.StreamableHTTPClientTransport(new URL(url + path), { requestInit }), options);
}
