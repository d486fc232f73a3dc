import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { encode } from 'gpt-tokenizer';
import { startCounter } from './counter.ts';
import { CLI, newEnvironment, serve } from './countersign.ts';
import { median } from './load.ts';
import { peerFile } from './peers.ts';
import { table, timed } from './report.ts';
import { connectShop } from './shop.ts';

const STARTS = 15;
const CALLS = 2_000;

export async function overStdio(args: string[], environment: Record<string, string>): Promise<Client> {
  const client = new Client({ name: 'bench', version: '1' });
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env: environment }));
  return client;
}

/** A tool's result. An error fails the benchmark. */
export async function callTool<Result>(client: Client, name: string, input: object): Promise<Result> {
  const result = await client.callTool({ name, arguments: { ...input } });
  if (result.isError) throw new Error(`${name}: ${JSON.stringify(result.content)}`);
  return result.structuredContent as Result;
}

/**
 * W8: builds and publishes a workflow of three steps on two apps, starting from names alone. Returns the number of
 * calls.
 */
async function publishByNames(client: Client): Promise<number> {
  let calls = 0;
  const call = <Result>(name: string, input: object): Promise<Result> => {
    calls++;
    return callTool(client, name, input);
  };
  const { items } = await call<{ items: { id: string; title: string; app: string }[] }>('list', { type: 'connection' });
  const wanted: [string, string, object][] = [
    ['shop', 'findRows', { table: 'orders', column: 'id', value: '{{ trigger.body.order }}' }],
    ['shop', 'insertRow', { table: 'refunds', fields: { order_id: '{{ trigger.body.order }}', cause: 'late' } }],
    ['api', 'request', { method: 'POST', url: '/step' }],
  ];
  const steps = [];
  for (const [name, action, input] of wanted) {
    const { id: connection, app } = items.find(({ title }) => title === name) ?? {};
    const { complete, params } = await call<{ complete: boolean; params: object }>('resolve_parameters', {
      app,
      connection,
      action,
      input,
    });
    if (!complete) throw new Error(`${action} did not resolve.`);
    steps.push({ id: action, app, action, connection, params });
  }
  const source = JSON.stringify({ name: 'By names', trigger: 'webhook', steps });
  const { id, revision } = await call<{ id: string; revision: number }>('create', { type: 'workflow', source });
  await call('publish', { id, expected: revision, confirm: true });
  return calls;
}

/** W6 to W8: what an agent pays in tokens, time and calls. */
export async function mcp(): Promise<void> {
  const environment = newEnvironment();
  await connectShop(await serve(environment), await startCounter());
  const sides = [
    {
      args: [CLI, 'mcp'],
      tool: 'resolve_parameters',
      input: { app: 'sqlite', connection: 'shop', action: 'insertRow', input: { table: 'orders' } },
    },
    { args: [peerFile('one-tool.js')], tool: 'echo', input: { text: 'hello' } },
  ].map((side) => ({ ...side, starts: [] as number[], calls: [] as number[] }));
  for (let count = 0; count < STARTS; count++) {
    for (const { args, tool, input, starts, calls } of sides) {
      const began = performance.now();
      const client = await overStdio(args, environment);
      await client.listTools();
      starts.push(performance.now() - began);
      for (let call = 0; call < (count % 5 === 0 ? CALLS : 0); call++)
        calls.push(await timed(() => callTool(client, tool, input)));
      await client.close();
    }
  }
  const client = await overStdio([CLI, 'mcp'], environment);
  const { tools } = await client.listTools();
  const tokens = encode(
    JSON.stringify(tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }))),
  ).length;
  table(
    ['', 'Countersign', 'One-tool server'],
    [
      [`W6: tokens of ${tools.length} tools`, tokens.toLocaleString('en-US'), ''],
      ['W7: spawn to tool list, ms', ...sides.map(({ starts }) => median(starts))],
      ['W7: a call, ms', ...sides.map(({ calls }) => median(calls))],
      ['W8: calls to publish', await publishByNames(client), ''],
    ],
  );
  await client.close();
}
