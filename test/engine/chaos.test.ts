import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, inject, onTestFinished, test } from 'vitest';
import { digest } from '../../src/core/ids.ts';
import { post, startLedger } from '../support/ledger.ts';
import { scriptedModel } from '../support/model.ts';
import { startPostgres } from '../support/postgres.ts';
import { rowsOfCount } from '../support/rows.ts';
import { freshEnvironment, restClient, scratch, serverProcess } from '../support/server.ts';
import { source } from '../support/workflows.ts';
import { prepareFiling } from './chaos-filing.ts';
import { prepareOrders } from './chaos-orders.ts';
import { prepareTalks } from './chaos-talks.ts';

// The long form: CHAOS_KILLS=300 CHAOS_RUNS=23000 npx vitest run chaos
const KILLS = Number(process.env.CHAOS_KILLS ?? 6);
const RUNS = Number(process.env.CHAOS_RUNS ?? 240);
const SEED = Number(process.env.CHAOS_SEED ?? 1);
const CLIENTS = 12;
const ONE_SESSION_IN = 10;
const ORDERS = 8 * KILLS;
const LETTERS = 3 * KILLS;
const TALKS = 2 * KILLS;
/** Of a hundred runs, one has rows that need commits of their own, and nine have rows that ride in the run's. */
const ROW_COUNTS = [15_000, ...Array(9).fill(400), ...Array(90).fill(0)];

const withRows = (id, url, rest = {}) =>
  post(id, url, { params: { method: 'POST', url, body: { rows: '{{ steps.keep.output.rows }}' } }, ...rest });

const STEPS = [
  { id: 'keep', set: { rows: '{{ trigger.input.rows }}' } },
  post('first', '/first/{{ trigger.input.token }}'),
  {
    id: 'both',
    parallel: [
      { steps: [withRows('gated', '/gated/{{ trigger.input.token }}', { approval: { on_reject: 'continue' } })] },
      { steps: [{ id: 'nap', delay: '10ms' }, withRows('free', '/free/{{ trigger.input.token }}')] },
    ],
  },
  {
    id: 'each',
    for_each: {
      items: '{{ trigger.input.rows | slice: 0, 120 }}',
      concurrency: 3,
      steps: [post('item', '/item/{{ trigger.input.token }}/{{ item.id }}', { if: 'item.id == 60 or item.id == 119' })],
      output: '{{ item }}',
    },
  },
];

const rollOf = (text) => Number.parseInt(digest(`${SEED} ${text}`).slice(0, 6), 16);
const rowsOf = (token) => rowsOfCount(ROW_COUNTS[rollOf(`rows ${token}`) % ROW_COUNTS.length], token);
const isWanted = (path) => rollOf(path) % 4 > 0;

/** Repeats a call until some server answers it. Only a fault that says "not now" is worth repeating. */
async function insist(nodes, key, name, input) {
  for (let attempt = rollOf(JSON.stringify(input)); ; attempt++) {
    const fallen = nodes.find(({ child }) => child.exitCode !== null);
    if (fallen) throw new Error(`A server ended by itself: ${fallen.output().slice(-3_000)}`);
    const servers = nodes.filter(({ isPaused }) => !isPaused);
    try {
      return await restClient(servers[attempt % servers.length].url, key).call(name, input);
    } catch (error) {
      if (error.status && error.status !== 503 && error.status !== 429) throw error;
      await delay(40);
    }
  }
}

/** Kills and stalls processes, and crashes Postgres, spread over the starting of the runs. */
async function disturb(nodes, postgres, progress, tally) {
  const plan = fc.sample(fc.record({ node: fc.nat(nodes.length - 1), harm: fc.nat(19) }), {
    seed: SEED,
    numRuns: KILLS,
    unbiased: true,
  });
  const stalls = [];
  for (const [count, { node: index, harm }] of plan.entries()) {
    while (progress.started < (RUNS * (count + 0.5)) / KILLS) await delay(5);
    const at = nodes[index].isPaused ? nodes.findIndex(({ isPaused }) => !isPaused) : index;
    await nodes[at].kill();
    tally.kills++;
    progress.allowed = (RUNS * (count + 2)) / KILLS;
    nodes[at] = await serverProcess({ environment: nodes[at].environment });
    if (postgres && (harm === 0 || count === 1)) {
      await postgres.crash();
      await postgres.start();
      tally.databaseCrashes++;
    }
    if ((harm < 4 || count === 2) && !nodes.some(({ isPaused }) => isPaused)) {
      const stalled = nodes[(at + 1) % nodes.length];
      stalled.isPaused = nodes.length > 1;
      stalled.child.kill('SIGSTOP');
      tally.stalls++;
      // On Postgres, long enough for its runs to be taken from it.
      const stall = delay(postgres ? 11_000 : 200).then(() => {
        stalled.child.kill('SIGCONT');
        stalled.isPaused = false;
      });
      if (postgres) stalls.push(stall);
      else await stall;
    }
  }
  await Promise.all(stalls);
}

test('under kills, stalls and database crashes nothing acknowledged is lost, no write is unapproved or doubled, and keys keep their order', {
  timeout: 180_000 + KILLS * 10_000,
}, async () => {
  const accepted = new Set();
  const unapproved = [];
  const garbled = [];
  const ledger = await startLedger(async (path, body) => {
    const [, step, token] = path.split('/');
    // An agent's call has no body.
    if (body && body !== JSON.stringify({ rows: rowsOf(token) })) garbled.push(path);
    if (step === 'free' && rowsOf(token).length > 0) tally.largeRuns++;
    if (path.startsWith('/gated') && !accepted.has(path)) unapproved.push(path);
    await delay(rollOf(path) % 20);
  });
  const postgres = inject('postgres') ? await startPostgres({ durable: true }) : undefined;
  onTestFinished(() => postgres?.stop());
  const shared = postgres
    ? { COUNTERSIGN_DATABASE_URL: await postgres.createDatabase(), COUNTERSIGN_SECRET_KEY: 'ab'.repeat(32) }
    : {};
  // On a real disk a commit takes long enough for a kill to fall inside it.
  const onDisk = () => freshEnvironment({ ...shared, COUNTERSIGN_HOME: join(scratch(), 'home') });
  const nodes = await Promise.all(
    (postgres ? [1, 2, 3] : [1]).map(async () => serverProcess({ environment: await onDisk() })),
  );
  const [owner] = nodes;
  await owner.call('create_connection', { app: 'http', name: 'ledger', settings: { baseUrl: ledger.url } });
  const { id: workflow } = await owner.publish(source(STEPS));
  const model = await scriptedModel(({ last, results }) =>
    results.length > 0 ? 'Done.' : [['ledger_request', { method: 'POST', url: `/gated/${last}` }]],
  );
  await model.connect(owner);
  const tools = [{ app: 'http', connection: 'ledger', actions: ['request'] }];
  const { id: agent } = await owner.call('create', {
    type: 'agent',
    source: JSON.stringify({
      name: 'Payer',
      model: { connection: 'llm', name: 'scripted' },
      instructions: 'Pay.',
      tools,
    }),
  });
  const { key } = await owner.call('create_key', {
    name: 'chaos',
    scopes: ['read', 'run', 'approve', 'author', 'connect'],
  });
  const callWith = (token) => (name, input) => insist(nodes, token, name, input);
  const call = callWith(key);
  const urls = () => nodes.filter(({ isPaused }) => !isPaused).map(({ url }) => url);
  const orders = await prepareOrders({ owner, call, urls, rollOf });
  const filing = await prepareFiling({ owner, call });
  const talks = await prepareTalks({ owner, callWith });

  const tally = {
    kills: 0,
    stalls: 0,
    databaseCrashes: 0,
    runs: 0,
    largeRuns: 0,
    setAside: 0,
    withdrawn: 0,
    sessions: 0,
    decisions: 0,
    unknownOutcomes: 0,
    resent: 0,
  };
  const progress = { started: 0, allowed: RUNS / KILLS };
  const acknowledged = new Map();
  const decided = new Map();
  const resent = new Map();

  async function startAll() {
    while (progress.started < RUNS) {
      if (progress.started >= progress.allowed) {
        await delay(10);
        continue;
      }
      const token = `t${progress.started++}`;
      if (rollOf(token) % ONE_SESSION_IN === 0) {
        const session_id = `sess_${token}`;
        await call('create_session', {
          agent_id: agent,
          session_id,
          input: token,
          confirm: true,
          wait_seconds: 0,
        }).catch((error) => error.code === 'session_already_exists' || Promise.reject(error));
        acknowledged.set(session_id, token);
        tally.sessions++;
      } else {
        acknowledged.set(
          (
            await call('run_workflow', {
              id: workflow,
              input: { token, rows: rowsOf(token) },
              idempotency_key: token,
              confirm: true,
              wait_seconds: 0,
            })
          ).id,
          token,
        );
        tally.runs++;
      }
    }
  }

  /** Answers as a careful person would: after an unknown outcome, by looking in the ledger. */
  async function answer({ id, session_id, reason, arguments: { url: path } }) {
    const response = {
      action_request_id: id,
      action: reason === 'outcome_unknown' || isWanted(path) ? 'accept' : 'reject',
    };
    if (reason === 'outcome_unknown') {
      const isLost = ledger.count(path) === 0;
      response.response = { values: { resolution: isLost ? 'retry' : 'assume_done' } };
      if (isLost) resent.set(path, (resent.get(path) ?? 0) + 1);
      tally.unknownOutcomes++;
      tally.resent += Number(isLost);
    } else if (response.action === 'accept') accepted.add(path);
    try {
      await call('resolve_session_approvals', {
        session_id,
        approval_responses: [response],
        confirm: true,
        wait_seconds: 0,
      });
    } catch (error) {
      if (error.code !== 'ask_withdrawn') throw error;
      // Only setting its run aside may withdraw an ask. The answer then counts for nothing, and a retry asks again.
      expect((await call('retrieve_session', { session_id })).session.error?.code).toBe('crashed_server');
      if (reason !== 'outcome_unknown') accepted.delete(path);
      else if (response.response.values.resolution === 'retry') resent.set(path, resent.get(path) - 1);
      tally.withdrawn++;
      return;
    }
    expect(decided.has(id), `${id} was pending again after its answer was acknowledged`).toBe(false);
    decided.set(id, response.action);
    tally.decisions++;
  }

  let isStarting = true;
  const open = new Set();
  async function answerAll() {
    while (isStarting || open.size > 0) {
      const { items } = await call('list', { type: 'ask' });
      await Promise.all(items.map(answer));
      if (items.length > 0) continue;
      for (const session_id of [...open].slice(0, 2_000)) {
        const { session } = await call('retrieve_session', { session_id });
        // The kills are no run's doing, but the server cannot know that. A person would retry such a run.
        if (session.error?.code === 'crashed_server') {
          tally.setAside++;
          await call('retry_run', { id: session_id, confirm: true, wait_seconds: 0 }).catch(
            (error) => error.code === 'conflict' || Promise.reject(error),
          );
          continue;
        }
        expect(session.state, JSON.stringify(session)).not.toBe('failed');
        if (session.state === 'completed') open.delete(session_id);
      }
      await delay(30);
    }
  }

  const starting = Promise.all([
    disturb(nodes, postgres, progress, tally),
    orders.send(ORDERS, () => progress.started / RUNS),
    filing.send(LETTERS, () => progress.started / RUNS),
    talks.send(TALKS, () => progress.started / RUNS),
    ...Array.from({ length: CLIENTS }, startAll),
  ]).then(() => {
    for (const id of acknowledged.keys()) open.add(id);
    isStarting = false;
  });
  await Promise.all([starting, answerAll()]);
  const ordered = await orders.check();
  const filed = await filing.check();
  const talked = await talks.check();
  // Whatever befell a run, its record must still tell what it did.
  for (const id of [workflow, 'Order']) expect((await call('test_workflow', { id, runs: 200 })).changed).toEqual([]);

  expect(unapproved).toEqual([]);
  expect(garbled).toEqual([]);
  expect(tally.largeRuns).toBeGreaterThan(0);
  expect(model.refused).toEqual([]);
  expect([...ledger.counts].filter(([path, count]) => count > 1 + (resent.get(path) ?? 0))).toEqual([]);
  const expected = [...acknowledged].flatMap(([id, token]) =>
    id.startsWith('sess_')
      ? [`/gated/${token}`]
      : [
          `/first/${token}`,
          `/free/${token}`,
          `/gated/${token}`,
          ...(rowsOf(token).length > 0 ? [`/item/${token}/60`, `/item/${token}/119`] : []),
        ],
  );
  expect([...ledger.counts.keys()].toSorted()).toEqual(
    expected.filter((path) => !path.startsWith('/gated') || isWanted(path)).toSorted(),
  );
  expect(acknowledged.size).toBe(RUNS);
  console.log({
    ...tally,
    ...ordered,
    ...filed,
    ...talked,
    writes: ledger.counts.size,
    doubledAfterRetry: [...ledger.counts.values()].filter((count) => count > 1).length,
  });
});
