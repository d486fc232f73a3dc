import type { ChildProcess } from 'node:child_process';
import { join } from 'node:path';
import { packageFile } from '../src/settings/package.ts';
import { readServerFile } from '../src/settings/server-file.ts';
import { Settings } from '../src/settings/settings.ts';
import type { Cycle } from './load.ts';
import { durablePostgres } from './postgres.ts';
import { end, launch, scratch, until } from './processes.ts';
import { AFTER_TWO, BODY, type Contender, wholeRun } from './workloads.ts';

export const CLI = packageFile('dist', 'cli.js');

export interface Server {
  url: string;
  token: string;
  child: ChildProcess;
  call<Result = Record<string, unknown>>(name: string, input: object): Promise<Result>;
  /** Publishes a workflow, and returns the path of its webhook if it has one. */
  publish(workflow: object): Promise<string>;
}

export function newEnvironment(): Record<string, string> {
  return { COUNTERSIGN_HOME: join(scratch(), 'home'), COUNTERSIGN_PORT: '0' };
}

function environmentOn(databaseUrl: string): Record<string, string> {
  return { ...newEnvironment(), COUNTERSIGN_DATABASE_URL: databaseUrl, COUNTERSIGN_PUBLIC_URL: 'http://127.0.0.1' };
}

/** Starts a PostgreSQL, and gives a function that makes the environment of a new, empty server on it. */
export async function environmentsOnPostgres(): Promise<() => Promise<Record<string, string>>> {
  const postgres = await durablePostgres();
  return async () => environmentOn(await postgres.createDatabase());
}

/** For each store, its name and a function that makes the environment of a new, empty server. Both flush to disk. */
export async function environmentsOfBothStores(): Promise<[string, () => Promise<Record<string, string>>][]> {
  return [
    ['SQLite', async () => newEnvironment()],
    ['Postgres', await environmentsOnPostgres()],
  ];
}

/** Starts the built server, with default settings except for `environment`. */
export async function serve(environment: Record<string, string>): Promise<Server> {
  const flags = process.env.BENCH_PROFILE ? ['--cpu-prof', `--cpu-prof-dir=${process.env.BENCH_PROFILE}`] : [];
  const child = launch(process.execPath, [...flags, CLI, 'serve'], environment);
  const settings = new Settings(environment);
  const { url, token } = await until(() => {
    const file = readServerFile(settings);
    if (file && file.pid === child.pid) return file;
    throw new Error('The server did not start.');
  });
  const call: Server['call'] = async (name, input) => {
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
    const response = await fetch(`${url}/api/v1/operations/${name}`, {
      method: 'POST',
      headers,
      body: JSON.stringify(input),
    });
    if (!response.ok) throw new Error(`${name}: ${await response.text()}`);
    return response.json() as never;
  };
  const publish: Server['publish'] = async (workflow) => {
    const { id } = await call('create', { type: 'workflow', source: JSON.stringify(workflow) });
    const { triggers } = await call<{ triggers: { url?: string }[] }>('publish', { id, expected: 1, confirm: true });
    return new URL(triggers[0]?.url ?? url).pathname;
  };
  return { url, token, child, call, publish };
}

const WHEN_FINISHED = { webhook: { respond: 'when_finished' } };
const FIVE = [1, 2, 3, 4, 5];

const doubling = (k: number, from = `steps.s${k - 1}.output.n`): object => ({
  id: `s${k}`,
  set: { n: `{{ ${from} | times: 2 | plus: ${k} }}` },
});

const W1 = {
  name: 'w1',
  trigger: WHEN_FINISHED,
  steps: FIVE.map((k) => doubling(k, k === 1 ? 'trigger.body.n' : undefined)),
  output: '{{ steps.s5.output }}',
};
const W2 = {
  name: 'w2',
  steps: [doubling(1, 'trigger.input.n'), { id: 'ask', checkpoint: 'Go on?' }, doubling(2)],
  output: '{{ steps.s2.output }}',
};

/** Five POSTs, each of which sends one field of the reply before it. */
const fivePosts = (name: string, url: string, field: string): object => ({
  name,
  trigger: WHEN_FINISHED,
  steps: FIVE.map((k) => ({
    id: `s${k}`,
    app: 'http',
    action: 'request',
    connection: 'counter',
    params: {
      method: 'POST',
      url,
      body: { k, [field]: `{{ ${k === 1 ? 'trigger' : `steps.s${k - 1}.output`}.body.${field} }}` },
    },
  })),
  output: '{{ steps.s5.output.body }}',
});
const W3 = fivePosts('w3', '/step', 'n');
const W9 = fivePosts('w9', '/echo', 'records');

/** A webhook's response does not include the ask, so the approval cycle uses REST with a key. */
function approvalCycle(url: string, key: string): Cycle {
  const start = { path: '/api/v1/operations/run_workflow', body: `{"id":"w2","confirm":true,"input":${BODY}}` };
  return {
    url,
    headers: { authorization: `Bearer ${key}` },
    exchanges: [
      {
        isFixed: true,
        request: () => start,
        isRight: (status, reply) => status === 200 && reply.includes('"state":"approval_required"'),
      },
      {
        request(before) {
          const { id, pending_approvals } = JSON.parse(before);
          const approval_responses = [{ action_request_id: pending_approvals[0].action_request_id, action: 'accept' }];
          return {
            path: '/api/v1/operations/resolve_session_approvals',
            body: JSON.stringify({ session_id: id, approval_responses, confirm: true }),
          };
        },
        isRight: (status, reply) => status === 200 && JSON.parse(reply).session.output?.n === AFTER_TWO,
      },
    ],
  };
}

export function countersign(environment = newEnvironment()): Contender {
  let prepared: { w1: string; w3: string; w9: string; key: string } | undefined;
  return {
    name: 'Countersign',
    role: 'ours',
    async start(counter) {
      const server = await serve(environment);
      if (!prepared) {
        await server.call('create_connection', { app: 'http', name: 'counter', settings: { baseUrl: counter } });
        await server.publish(W2);
        const { key } = await server.call<{ key: string }>('create_key', {
          name: 'bench',
          scopes: ['read', 'run', 'approve'],
        });
        prepared = { w1: await server.publish(W1), w3: await server.publish(W3), w9: await server.publish(W9), key };
      }
      const { url, child } = server;
      return {
        cycles: {
          W1: wholeRun(url, prepared.w1),
          W2: approvalCycle(url, prepared.key),
          W3: wholeRun(url, prepared.w3),
        },
        records: { url, path: prepared.w9 },
        pids: () => [child.pid],
        stop: () => end(child),
      };
    },
  };
}

export async function countersignOnPostgres(): Promise<Contender> {
  const postgres = await durablePostgres();
  const environment = environmentOn(await postgres.createDatabase());
  return postgres.behind({ ...countersign(environment), name: 'Countersign on Postgres' });
}
