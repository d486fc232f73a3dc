import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { LLMock } from '@copilotkit/aimock';
import { findOperation, OPERATIONS } from '../src/catalogue/index.ts';
import { asText } from '../src/core/json.ts';
import { startCounter } from './counter.ts';
import { CLI, countersign, newEnvironment, type Server, serve } from './countersign.ts';
import { median } from './load.ts';
import { callTool, overStdio } from './mcp.ts';
import { end, scratch } from './processes.ts';
import { table } from './report.ts';
import { seed } from './seed.ts';
import type { Options } from './throughput.ts';
import { SIZES, type TimedCall, tour } from './tour.ts';

type Environment = Record<string, string>;
type Caller = (name: string, input: object) => ReturnType<TimedCall>;

// Linux's limit on the size of one command-line argument.
const MAX_ARGUMENT_BYTES = 128 * 1024;
const SLOWEST_SHOWN = 20;

async function overMcp(environment: Environment): Promise<Caller> {
  const client = await overStdio([CLI, 'mcp'], environment);
  const listed = new Set((await client.listTools()).tools.map(({ name }) => name));
  return (name, input) => {
    if (listed.has(name)) return callTool(client, name, input);
    const { confirm, ...rest } = input as { confirm?: boolean };
    const isRead = findOperation(name)?.class === 'read';
    return callTool(client, isRead ? 'read_operation' : 'write_operation', { name, arguments: rest, confirm });
  };
}

function overCli(env: Environment): Caller {
  const file = join(scratch(), 'payload.json');
  return async (name, input) => {
    const { confirm, ...rest } = input as { confirm?: boolean };
    const flags = Object.entries(rest).map(([key, value]) => `--${key.replaceAll('_', '-')}=${asText(value)}`);
    writeFileSync(file, JSON.stringify(rest));
    const fits = flags.every((flag) => Buffer.byteLength(flag) < MAX_ARGUMENT_BYTES);
    const args = [CLI, name, ...(fits ? flags : ['--payload-file', file]), ...(confirm ? ['--confirm'] : [])];
    return JSON.parse((await promisify(execFile)(process.execPath, args, { env, maxBuffer: 2 ** 28 })).stdout);
  };
}

/** A model that answers at once, and asks for a checkpoint when it is told to pause. */
export async function startModel(): Promise<string> {
  const mock = new LLMock({ port: 0, logLevel: 'silent' });
  mock.addFixture({
    match: { predicate: () => true },
    response: ({ messages }) =>
      messages.at(-1)?.content === 'pause'
        ? { toolCalls: [{ name: 'checkpoint', arguments: '{"title": "Go on?"}' }] }
        : { content: 'Done.' },
  });
  return `${await mock.start()}/v1`;
}

/** Starts a server with the benchmarks' workflows. `isFull` also fills its store with their runs. */
export async function startSeededServer(isFull: boolean): Promise<{ server: Server; environment: Environment }> {
  const environment = newEnvironment();
  await seed(countersign(environment), environment.COUNTERSIGN_HOME ?? '', await startCounter(), isFull);
  return { server: await serve(environment), environment };
}

/** Every operation through REST, MCP on stdio and the CLI, on an empty store and a full one, with small and large inputs. */
export async function operations({ passes, only }: Options): Promise<void> {
  const modelUrl = await startModel();
  const rows: (string | number)[][] = [];
  const slowest = new Map<string, { ms: number; where: string }>();
  const visited = new Set<string>();
  let tours = 0;
  for (const store of ['empty', 'full']) {
    const { server, environment } = await startSeededServer(store === 'full');
    const callers: Record<string, Caller> = {
      REST: server.call,
      MCP: await overMcp(environment),
      CLI: overCli(environment),
    };
    // Warm up first, because libraries load on first use.
    await tour((name, input = {}) => server.call(name, input), `tour${tours++}`, SIZES.small, modelUrl);
    for (const [inputs, size] of Object.entries(SIZES)) {
      for (const [via, call] of Object.entries(callers).filter(([name]) => only?.includes(name) ?? true)) {
        const times = new Map<string, number[]>();
        const visit: TimedCall = async (name, input = {}, variant = undefined) => {
          visited.add(name);
          if (via === 'MCP' && findOperation(name)?.forPeople) return server.call(name, input);
          const began = performance.now();
          const result = await call(name, input);
          const label = variant ? `${name} (${variant})` : name;
          times.set(label, [...(times.get(label) ?? []), performance.now() - began]);
          return result;
        };
        for (let count = 0; count < (via === 'CLI' ? 1 : passes); count++)
          await tour(visit, `tour${tours++}`, size, modelUrl);
        const medians = [...times]
          .map(([label, all]) => ({ label, ms: median(all) }))
          .sort((one, other) => one.ms - other.ms);
        const at = (share: number): number => medians[Math.floor(share * (medians.length - 1))]?.ms ?? 0;
        rows.push([store, inputs, via, at(0.5), at(0.9), at(1), medians.at(-1)?.label ?? '']);
        for (const { label, ms } of via === 'CLI' ? [] : medians)
          if (ms > (slowest.get(label)?.ms ?? 0)) slowest.set(label, { ms, where: `${store}, ${inputs}, ${via}` });
      }
    }
    await end(server.child);
  }
  table(['Store', 'Inputs', 'Through', 'Median ms', '90th percentile', 'Slowest', 'Which is'], rows);
  const worst = [...slowest].sort(([, one], [, other]) => other.ms - one.ms).slice(0, SLOWEST_SHOWN);
  table(
    ['Slowest calls', 'ms', 'Where'],
    worst.map(([label, { ms, where }]) => [label, ms, where]),
  );
  const untimed = OPERATIONS.map(({ name }) => name).filter((name) => !visited.has(name));
  console.log(`${visited.size} operations were timed. Not timed: ${untimed.join(', ') || 'none'}.`);
}
