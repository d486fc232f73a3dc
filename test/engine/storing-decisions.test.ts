import { setTimeout as delay } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { Outage } from '../../src/core/fault.ts';
import { probeServer, source, statuses, write } from '../support/workflows.ts';

const ASK = { id: 'ask', checkpoint: 'Go on?' };
const SUM = { id: 'sum', set: { n: 2 } };
const READ = { id: 'look', app: 'probe', action: 'read', params: { value: 'secret' } };

const isDecision = (writes) => writes.flat().some(({ sql }) => sql.includes('insert into "audit"'));

/** Has `before` come first whenever a decision is about to be stored. A run that would not wait for it has time to show that. */
function beforeDecisions({ services: { store } }, before) {
  const apply = store.database.apply.bind(store.database);
  return vi.spyOn(store.database, 'apply').mockImplementation(async (writes) => {
    if (isDecision(writes)) {
      await delay(50);
      await before(apply);
    }
    return apply(writes);
  });
}

test.each([
  ['a read', [ASK, SUM, READ]],
  ['a write', [ASK, SUM, write('pay', 1)]],
  ['a read that is itself gated', [{ ...READ, approval: true }]],
  ['a read in a loop', [ASK, { id: 'each', for_each: { items: [1], steps: [READ] } }]],
])('%s is not sent on a decision that the disk refuses', async (_, steps) => {
  const server = await probeServer();
  const run = await server.start(steps);
  const refusing = beforeDecisions(server, () => Promise.reject(new Outage('The disk is full.')));
  await expect(server.decide(run)).rejects.toThrow('The disk is full.');
  expect([...server.probe.reads, ...server.writes]).toEqual([]);
  expect(await server.fetch(run.id)).toMatchObject({ steps: run.steps, pending_approvals: run.pending_approvals });

  refusing.mockRestore();
  expect((await server.decide(run)).state).toBe('completed');
  expect([...server.probe.reads, ...server.writes]).toHaveLength(1);
});

test('a decision that loses to a cancellation leaves no step behind', async () => {
  const server = await probeServer();
  const run = await server.start([ASK, SUM, READ]);
  const { engine, runs } = server.services;
  const cancellation = engine
    .cancel(await runs.get(run.id))
    .filter((change) => typeof change !== 'function')
    .map((change) => change.compile?.() ?? change);
  beforeDecisions(server, (apply) => apply([cancellation.splice(0)]));
  await expect(server.decide(run)).rejects.toMatchObject({ code: 'ask_withdrawn' });
  expect(statuses(await server.fetch(run.id))).toEqual({ ask: 'cancelled' });
  expect(server.probe.reads).toEqual([]);
});

test('of an accept and a reject at once, the run follows the one that is stored', async () => {
  const server = await probeServer();
  for (const actions of [
    ['accept', 'reject'],
    ['reject', 'accept'],
  ]) {
    const run = await server.start([ASK, READ]);
    const answers = await Promise.allSettled(actions.map((action) => server.decide(run, action)));
    const [winner, ...others] = actions.filter((_, index) => answers[index].status === 'fulfilled');
    expect(others).toEqual([]);
    expect([(await server.fetch(run.id)).state, server.probe.reads.splice(0)]).toEqual(
      winner === 'accept' ? ['completed', ['secret']] : ['failed', []],
    );
  }
});

test('of answers that come at once, the last to be taken is told how the run ended', async () => {
  const server = await probeServer();
  const { id } = await server.publish(
    source([{ id: 'each', for_each: { items: [1, 2, 3], concurrency: 3, steps: [ASK] } }]),
  );
  for (let round = 0; round < 150; round++) {
    const run = await server.run(id);
    const replies = await Promise.all(run.pending_approvals.map((ask) => server.answer(run.id, ask.action_request_id)));
    expect(replies.map(({ session }) => session.state)).toContain('completed');
  }
});
