import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { findOperation, OPERATIONS } from '../src/catalogue/index.ts';
import { asText } from '../src/core/json.ts';
import { CLI, environmentsOnPostgres, newEnvironment, type Server } from './countersign.ts';
import { median } from './load.ts';
import { callTool, overStdio } from './mcp.ts';
import { end, scratch } from './processes.ts';
import { table } from './report.ts';
import { startSeededServer } from './seeded-server.ts';
import type { Options } from './throughput.ts';
import { PARTS, takeTour } from './tour/index.ts';
import { startServices } from './tour/stand-ins.ts';
import { type Result, SIZES, type Size, type TimedCall, type Tour } from './tour/tour.ts';

type Environment = Record<string, string>;
type Caller = (name: string, input: object) => ReturnType<TimedCall>;

// Linux's limit on the size of one command-line argument.
const MAX_ARGUMENT_BYTES = 128 * 1024;
const SLOWEST_SHOWN = 20;
const INTERFACES = ['REST', 'MCP', 'CLI'];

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
    const flagOf = ([key, value]: [string, unknown]): string => `--${key.replaceAll('_', '-')}=${asText(value)}`;
    const fields = Object.entries(rest);
    const fits = fields.every((field) => Buffer.byteLength(flagOf(field)) < MAX_ARGUMENT_BYTES);
    const isInFile = ([key]: [string, unknown]): boolean => !fits && (findOperation(name)?.body?.includes(key) ?? true);
    writeFileSync(file, JSON.stringify(Object.fromEntries(fields.filter(isInFile))));
    const flags = fields.filter((field) => !isInFile(field)).map(flagOf);
    const args = [CLI, name, ...flags, ...(fits ? [] : ['--payload-file', file]), ...(confirm ? ['--confirm'] : [])];
    return JSON.parse((await promisify(execFile)(process.execPath, args, { env, maxBuffer: 2 ** 28 })).stdout);
  };
}

/** Calls as the web app does, with the owner's cookie. */
async function withCookie({ url, call }: Server): Promise<Caller> {
  const post = async (path: string, body: object, cookie = ''): Promise<Response> => {
    const headers = { 'countersign-via': 'web', 'content-type': 'application/json', cookie };
    const response = await fetch(url + path, { method: 'POST', headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response;
  };
  const { hash } = new URL((await call<{ url: string }>('create_sign_in_link', {})).url);
  const { headers } = await post('/auth/link', { token: new URLSearchParams(hash.slice(1)).get('token') });
  const cookies = headers.getSetCookie().map((line) => line.split(';')[0]);
  return async (name, input) => (await post(`/api/v1/operations/${name}`, input, cookies.join('; '))).json() as Result;
}

/** The milliseconds of each call, by its label. */
type Timings = Map<string, number[]>;

/** The ways in which a tour calls, when it measures the interface `via`. What that cannot serve goes through REST, untimed. */
function timedCalls(
  via: string,
  callers: Record<string, Caller>,
  timings: Timings,
): Pick<Tour, 'visit' | 'inPerson' | 'signedIn' | 'prepare'> {
  const through = (route: string, isTimed: boolean): TimedCall => {
    return async (name, input = {}, variant = undefined) => {
      const began = performance.now();
      const result = await (callers[route] as Caller)(name, input);
      const label = variant ? `${name} (${variant})` : name;
      if (isTimed) timings.set(label, [...(timings.get(label) ?? []), performance.now() - began]);
      return result;
    };
  };
  const prepare = through('REST', false);
  // Each call of the CLI starts a process, so it times only the first call of each operation.
  const isLeftOut = (name: string): boolean | undefined =>
    via === 'CLI' ? operationsIn(timings).has(name) : via === 'MCP' && findOperation(name)?.forPeople;
  return {
    visit: (name, input, variant) => (isLeftOut(name) ? prepare : through(via, true))(name, input, variant),
    inPerson: through('REST', via === 'REST'),
    signedIn: through('cookie', via === 'REST'),
    prepare,
  };
}

function operationsIn(timings: Timings): Set<string> {
  return new Set([...timings.keys()].map((label) => label.replace(/ .*/, '')));
}

function requireEveryOperation(timings: Timings): void {
  const timed = operationsIn(timings);
  const untimed = OPERATIONS.map(({ name }) => name).filter((name) => !timed.has(name));
  if (untimed.length > 0) throw new Error(`Add these operations to bench/tour: ${untimed.join(', ')}.`);
}

/** The median call and the 90th percentile. */
function summaryOf(timings: Timings | undefined): string {
  const sorted = [...(timings?.values() ?? [])].map(median).sort((one, other) => one - other);
  const at = (share: number): number => Number(sorted[Math.floor(share * (sorted.length - 1))]?.toPrecision(2));
  return timings ? `${at(0.5)}, ${at(0.9)}` : '';
}

/** `results` has the timings of each interface, for each kind of store and inputs. */
function report(results: Map<string, Record<string, Timings>>): void {
  table(
    ['Store, inputs', 'REST', 'MCP on stdio', 'CLI, a process for each'],
    [...results].map(([setting, byVia]) => [setting, ...INTERFACES.map((via) => summaryOf(byVia[via]))]),
  );
  // The other interfaces add to REST's time, so the first that was measured says the most.
  const via = INTERFACES.find((name) => [...results.values()].some((byVia) => byVia[name])) ?? '';
  const columns = [...results.values()].flatMap((byVia) => byVia[via] ?? []);
  const rows = [...(columns[0]?.keys() ?? [])]
    .map((label) => ({ label, ms: columns.map((timings) => median(timings.get(label) ?? [])) }))
    .sort((one, other) => Math.max(...other.ms) - Math.max(...one.ms))
    .slice(0, process.env.BENCH_ALL_ROWS ? undefined : SLOWEST_SHOWN);
  table(
    [`Slowest through ${via}, ms`, ...results.keys()],
    rows.map(({ label, ms }) => [label, ...ms]),
  );
}

/**
 * Every operation through REST, MCP on stdio and the CLI, on an empty store and a full one, with small and large inputs.
 * `only` may name interfaces, stores and parts of the tour, as in `REST,Full,rules`. With `postgres`, that is the store.
 */
export async function operations({ passes, only, postgres }: Options): Promise<void> {
  const chosen = (all: string[]): string[] => {
    const named = all.filter((name) => only?.split(',').includes(name));
    return named.length > 0 ? named : all;
  };
  const parts = chosen(Object.keys(PARTS));
  const environmentOfNewStore = postgres ? await environmentsOnPostgres() : newEnvironment;
  const standIn = await startServices();
  const results = new Map<string, Record<string, Timings>>();
  let tours = 0;
  for (const store of chosen(['Empty', 'Full'])) {
    const { server, environment } = await startSeededServer(store === 'Full', await environmentOfNewStore());
    const callers = {
      REST: server.call,
      MCP: await overMcp(environment),
      CLI: overCli(environment),
      cookie: await withCookie(server),
    };
    const time = async (via: string, size: Size, count: number): Promise<Timings> => {
      const timings: Timings = new Map();
      const calls = timedCalls(via, callers, timings);
      for (let pass = 0; pass < count; pass++)
        await takeTour({ ...calls, server, name: `tour${tours++}`, size, standIn }, parts);
      return timings;
    };
    // This also warms the server up, since libraries load on first use.
    const first = await time('REST', SIZES.small, 1);
    if (parts.length === Object.keys(PARTS).length) requireEveryOperation(first);
    for (const [inputs, size] of Object.entries(SIZES)) {
      const byVia: Record<string, Timings> = {};
      for (const via of chosen(INTERFACES)) byVia[via] = await time(via, size, via === 'REST' ? passes : 1);
      results.set(`${store}, ${inputs}`, byVia);
    }
    await end(server.child);
  }
  report(results);
}
