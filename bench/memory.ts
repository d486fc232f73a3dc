import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { freePort } from '../test/support/postgres.ts';
import { environmentsOfBothStores, type Server, serve } from './countersign.ts';
import { end, peakMib } from './processes.ts';
import { table, timed } from './report.ts';
import type { Options } from './throughput.ts';

const SIZES = [50, 500];
const BODY_BYTES = 9_000_000;
const SLOW_MS = 200;

const WORKFLOW = {
  name: 'large',
  trigger: 'webhook',
  steps: [
    { id: 'ask', checkpoint: 'Go on?' },
    {
      id: 'send',
      app: 'http',
      action: 'request',
      connection: 'slow',
      // The kill leaves some calls in doubt, and nobody is there to say whether they went through.
      idempotent: true,
      params: { method: 'POST', url: '/{{ run.id }}', body: '{{ trigger.body }}' },
    },
  ],
};

/** In a thread of its own, so that the work of sending the bodies is not counted as the server's delay. */
const HEALTH_PROBE = `
  const { parentPort, workerData: url } = require('node:worker_threads');
  let worst = 0;
  parentPort.on('message', () => parentPort.postMessage(worst));
  setInterval(() => {
    const began = performance.now();
    fetch(url).then((reply) => reply.text()).then(() => (worst = Math.max(worst, performance.now() - began)), () => {});
  }, 100);`;

/**
 * On a heap of 512 MB, sends webhooks of 9 MB all at once, answers their asks all at once, and kills the server when a
 * fifth of the runs have ended. Each run then posts its body to a slow endpoint, which checks its size.
 */
export async function memory({ only }: Options): Promise<void> {
  const body = rowsOfSize(BODY_BYTES);
  const results: (string | number)[][] = [];
  for (const [store, newEnvironment] of await environmentsOfBothStores()) {
    for (const size of only?.split(',').map(Number) ?? SIZES) {
      const port = String(await freePort());
      const environment = {
        ...(await newEnvironment()),
        COUNTERSIGN_PORT: port,
        NODE_OPTIONS: '--max-old-space-size=512',
      };
      results.push([store, size, ...(await measureCase(environment, size, body))]);
    }
  }
  table(['Store', 'Runs', 'Accepted in s', 'Told 429', 'Ended in s', 'Slowest /healthz ms', 'Peak MiB'], results);
}

async function measureCase(environment: Record<string, string>, size: number, body: Buffer): Promise<number[]> {
  const received = new Set<string>();
  let server = await serve(environment);
  const probe = new Worker(HEALTH_PROBE, { eval: true, workerData: `${server.url}/healthz` });
  const baseUrl = await startEndpoint(body.length, received);
  await server.call('create_connection', { app: 'http', name: 'slow', settings: { baseUrl } });
  const hook = server.url + (await server.publish(WORKFLOW));

  let refusals = 0;
  const send = async (): Promise<void> => {
    while ((await post(hook, body)) === 429) refusals++;
  };
  const acceptMs = await timed(() => Promise.all(Array.from({ length: size }, send)));
  const asks = await pendingAsks(server, size);
  let peak = 0;
  const endMs = await timed(async () => {
    await Promise.all(asks.map((ask) => accept(server, ask)));
    await waitFor(server, () => received.size >= size / 5);
    peak = peakMib(server.child.pid);
    server.child.kill('SIGKILL');
    await once(server.child, 'exit');
    server = await serve(environment);
    await waitFor(
      server,
      async () => received.size === size && (await listAll(server, 'run', 'completed')).length === size,
    );
  });
  probe.postMessage('report');
  const [slowestMs] = await once(probe, 'message');
  peak = Math.max(peak, peakMib(server.child.pid));
  await Promise.all([probe.terminate(), end(server.child)]);
  return [acceptMs / 1000, refusals, endMs / 1000, slowestMs, peak];
}

function rowsOfSize(bytes: number): Buffer {
  const row = (id: number): object => ({
    id,
    name: `Customer ${id}`,
    city: 'Zürich',
    total: id / 4,
    paid: true,
    note: null,
  });
  const length = Math.floor(bytes / (Buffer.byteLength(JSON.stringify(row(50_001))) + 1));
  return Buffer.from(JSON.stringify({ rows: Array.from({ length }, (_, id) => row(id)) }));
}

/** `fetch` would copy the body for each request. */
async function post(url: string, body: Buffer): Promise<number> {
  const { request } = await import('undici');
  const reply = await request(url, { method: 'POST', body, headers: { 'content-type': 'application/json' } });
  const text = await reply.body.text();
  if (reply.statusCode !== 202 && reply.statusCode !== 429) throw new Error(`The webhook answered ${text}`);
  return reply.statusCode;
}

type Listed = { id: string; session_id: string };

async function listAll(server: Server, type: string, state: string): Promise<Listed[]> {
  const all: Listed[] = [];
  for (let cursor: string | null | undefined; cursor !== null; ) {
    const page: { items: Listed[]; next_cursor: string | null } = await server.call('list', { type, state, cursor });
    all.push(...page.items);
    cursor = page.next_cursor;
  }
  return all;
}

async function pendingAsks(server: Server, count: number): Promise<Listed[]> {
  await waitFor(server, async () => (await listAll(server, 'ask', 'pending')).length === count);
  return listAll(server, 'ask', 'pending');
}

function accept(server: Server, { id, session_id }: Listed): Promise<unknown> {
  const approval_responses = [{ action_request_id: id, action: 'accept' }];
  return server.call('resolve_session_approvals', { session_id, approval_responses, confirm: true, wait_seconds: 0 });
}

async function waitFor(server: Server, isDone: () => boolean | Promise<boolean>): Promise<void> {
  while (!(await isDone())) {
    if (server.child.exitCode !== null || server.child.signalCode !== null) throw new Error('The server has died.');
    const [failed] = await listAll(server, 'run', 'failed');
    if (failed) throw new Error(`A run has failed: ${JSON.stringify(failed)}`);
    await delay(200);
  }
}

/** Notes the path of each body that arrives whole. */
async function startEndpoint(bytes: number, received: Set<string>): Promise<string> {
  const endpoint = createServer((request, response) => {
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
    });
    request.on('end', () => {
      if (size === bytes) received.add(request.url ?? '');
      setTimeout(() => response.writeHead(request.method === 'POST' && size !== bytes ? 400 : 200).end(), SLOW_MS);
    });
  });
  await once(endpoint.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(endpoint.address() as AddressInfo).port}`;
}
