import { expect, test } from 'vitest';
import { Fault } from '../../src/core/fault.ts';
import { freshEnvironment } from '../support/server.ts';
import { probeServer, source, statuses, write } from '../support/workflows.ts';

const lost = () => Promise.reject(new Fault('timed_out', 'No answer.', { uncertain: true }));

/** A write that ends when the test says so. */
function held() {
  const waiting = [];
  return {
    behave: (value) => value?.startsWith?.('held') && new Promise((resolve) => waiting.push(resolve)),
    release: () => waiting.splice(0).map((resolve) => resolve('done')),
  };
}

test('a write whose result is lost is not sent again, whatever retry says, until a person decides', async () => {
  const server = await probeServer({ behave: (_, count) => (count < 3 ? lost() : undefined) });
  let run = await server.start(
    [write('send', 1, { retry: { attempts: 5, backoff: '1ms' } })],
    {},
    { output: '{{ steps.send.output }}' },
  );
  expect(run).toMatchObject({
    state: 'approval_required',
    steps: [{ status: 'outcome_unknown' }],
    pending_approvals: [{ type: 'checkpoint', reason: 'outcome_unknown', arguments: { value: 1 } }],
  });
  await expect(server.decide(run)).rejects.toThrow(/resolution is required/);
  run = await server.decide(run, 'accept', { response: { values: { resolution: 'retry' } } });
  expect(server.writes).toHaveLength(2);
  run = await server.decide(run, 'accept', { response: { values: { resolution: 'assume_done', output: { id: 9 } } } });
  expect(run).toMatchObject({ state: 'completed', output: { id: 9 } });
  expect(server.writes).toHaveLength(2);
});

test('rejecting an unknown outcome fails the step, and retrying the run asks again before it sends', async () => {
  const server = await probeServer({ behave: lost });
  const run = await server.decide(await server.start([write('send', 1, { retry: 3 })]), 'reject');
  expect(run.error.code).toBe('outcome_unknown');
  const again = await server.call('retry_run', { id: run.id, confirm: true });
  expect(again.pending_approvals[0].reason).toBe('outcome_unknown');
  expect(server.writes).toHaveLength(1);
});

test('an idempotent write is retried without asking', async () => {
  const server = await probeServer({ behave: (_, count) => (count === 1 ? lost() : undefined) });
  expect(
    (await server.start([write('send', 1, { idempotent: true, retry: { attempts: 2, backoff: '1ms' } })])).state,
  ).toBe('completed');
  expect(server.writes).toHaveLength(2);
});

test('retry_run goes on from the failed step, and leaves be a failure that later steps have seen', async () => {
  let isDown = true;
  const server = await probeServer({
    behave: (value) => (value !== 'a' && isDown ? Promise.reject(new Fault('app_error', 'Down.')) : undefined),
  });
  const run = await server.start([write('a', 'a'), write('b', 'b', { on_error: 'continue' }), write('c', 'c')]);
  isDown = false;
  expect(statuses(await server.call('retry_run', { id: run.id, confirm: true }))).toEqual({
    a: 'completed',
    b: 'failed',
    c: 'completed',
  });
  expect(server.writes).toEqual(['a', 'b', 'c', 'c']);
  await expect(server.call('retry_run', { id: run.id, confirm: true })).rejects.toMatchObject({ code: 'conflict' });
});

test('retry_run asks a rejected ask anew', async () => {
  const server = await probeServer();
  const first = await server.start([write('send', 1, { approval: true })]);
  await server.decide(first, 'reject');
  const second = await server.call('retry_run', { id: first.id, confirm: true });
  expect(second.pending_approvals[0].action_request_id).not.toBe(first.pending_approvals[0].action_request_id);
  expect((await server.decide(second)).state).toBe('completed');
});

test('cancelling withdraws the asks, and a late accept runs nothing', async () => {
  const server = await probeServer();
  const run = await server.start([write('send', 1, { approval: true })]);
  expect(await server.call('cancel_run', { id: run.id, confirm: true })).toMatchObject({
    state: 'cancelled',
    pending_approvals: [],
  });
  await expect(server.decide(run)).rejects.toMatchObject({ code: 'ask_withdrawn' });
  expect((await server.call('retrieve_session', { session_id: run.id })).session.state).toBe('failed');
  expect(server.writes).toEqual([]);
});

test('cancelling during a write keeps its result and begins no other', async () => {
  const { behave, release } = held();
  const server = await probeServer({ behave });
  const { id } = await server.publish(source([write('a', 'held'), write('b', 'b')]));
  const run = await server.run(id, {}, { wait_seconds: 0 });
  await expect.poll(() => server.writes).toEqual(['held']);
  await server.call('cancel_run', { id: run.id, confirm: true });
  release();
  await expect.poll(async () => statuses(await server.fetch(run.id))).toEqual({ a: 'completed' });
  expect(server.writes).toEqual(['held']);
});

test('stopping the server lets a write end, and the run goes on at the next start', async () => {
  const { behave, release } = held();
  const first = await probeServer({ behave });
  const { id } = await first.publish(source([write('a', 'held'), write('b', 'b')]));
  const run = await first.run(id, {}, { wait_seconds: 0 });
  await expect.poll(() => first.writes).toEqual(['held']);
  const stopping = first.stop();
  setTimeout(release, 100);
  await stopping;
  expect(first.writes).toEqual(['held']);
  const second = await first.restart();
  await expect.poll(async () => (await second.fetch(run.id)).state).toBe('completed');
  expect(first.writes).toEqual(['held', 'b']);
});

test('an idempotency key gives one run however often and however fast it is repeated', async () => {
  const server = await probeServer();
  const { id } = await server.publish(source([write('send', 1)]));
  const runs = await Promise.all(Array.from({ length: 8 }, () => server.run(id, { n: 1 }, { idempotency_key: 'k' })));
  expect(new Set(runs.map((run) => run.id)).size).toBe(1);
  expect(server.writes).toHaveLength(1);
  await expect(server.run(id, { n: 2 }, { idempotency_key: 'k' })).rejects.toMatchObject({ code: 'conflict' });
});

test('a flood on one workflow waits its turn, is refused past the backlog, and leaves room for another', async () => {
  const { behave, release } = held();
  const environment = await freshEnvironment({ COUNTERSIGN_MAX_RUNS_PER_WORKFLOW: '2', COUNTERSIGN_MAX_BACKLOG: '3' });
  const server = await probeServer({ behave, environment });
  const flood = await server.publish(source([write('a', 'held')]));
  const states = [];
  for (let count = 0; count < 5; count++) states.push((await server.run(flood.id, {}, { wait_seconds: 0 })).state);
  expect(states).toEqual(['processing', 'processing', 'queued', 'queued', 'queued']);
  await expect(server.run(flood.id, {})).rejects.toMatchObject({ status: 429, details: { retry_after_seconds: 5 } });
  expect((await server.start([write('b', 'other')], {}, { name: 'Other' })).state).toBe('completed');
  expect(server.writes).toEqual(['held', 'held', 'other']);
  await expect
    .poll(
      async () => release() && (await server.call('list', { type: 'run', parent: flood.id, state: 'completed' })).items,
    )
    .toHaveLength(5);
});

test("a connection's calls are bounded, and a cancelled run gives its place back", async () => {
  const { behave, release } = held();
  const server = await probeServer({
    behave,
    environment: await freshEnvironment({ COUNTERSIGN_MAX_CALLS_PER_CONNECTION: '1' }),
  });
  const { id } = await server.publish(source([write('a', 'held {{ trigger.input.n }}')]));
  const runs = [];
  for (const n of [1, 2, 3]) runs.push(await server.run(id, { n }, { wait_seconds: 0.05 }));
  expect(server.writes).toEqual(['held 1']);
  await server.call('cancel_run', { id: runs[1].id, confirm: true });
  await expect.poll(() => release() && server.writes).toEqual(['held 1', 'held 3']);
  release();
});

test('versions can be compared, rolled back, unpublished and deleted', async () => {
  const server = await probeServer();
  const { id } = await server.publish(
    source([{ id: 'a', if: 'trigger.input.ask', checkpoint: 'Sure?' }], { output: 'one' }),
  );
  await server.call('edit_source', { id, expected: 1, ops: [{ find: 'one', replace: 'two' }] });
  expect((await server.run(id, {})).output).toBe('one');
  expect((await server.fetch(`${id}#diff`)).diff).toContain('-output: one\n+output: two');
  await expect(server.call('publish', { id, expected: 1, confirm: true })).rejects.toMatchObject({
    code: 'stale_revision',
  });
  await expect(server.call('publish', { id, expected: 2 })).rejects.toMatchObject({ code: 'confirmation_required' });
  for (const _ of [1, 2]) expect((await server.call('publish', { id, expected: 2, confirm: true })).version).toBe(2);
  expect((await server.run(id, {})).output).toBe('two');
  expect((await server.call('roll_back', { id, version: 1, confirm: true })).note).toContain('still revision 2');
  expect((await server.fetch(`${id}#versions`)).items).toMatchObject([
    { version: 2, is_live: false },
    { version: 1, is_live: true },
  ]);

  const paused = await server.run(id, { ask: true });
  expect((await server.call('unpublish', { id, confirm: true })).note).toContain(paused.id);
  await expect(server.run(id, {})).rejects.toMatchObject({ code: 'not_published' });
  await expect(server.call('delete_workflow', { id, confirm: true })).rejects.toThrow(paused.id);
  expect((await server.decide(paused)).output).toBe('one');
  await server.call('delete_workflow', { id, confirm: true });
  await expect(server.fetch(id)).rejects.toMatchObject({ code: 'not_found' });
  const reborn = await server.publish(source([{ id: 'a', set: 1 }]));
  expect((await server.call('list', { type: 'run', parent: reborn.id })).items).toEqual([]);
});

test('runs are listed newest first, by state and in pages', async () => {
  const server = await probeServer();
  const { id } = await server.publish(source([{ id: 'a', if: 'trigger.input.bad', stop: { error: 'Bad.' } }]));
  const ids = [];
  for (let count = 0; count < 60; count++) ids.unshift((await server.run(id, { bad: count % 20 === 0 })).id);
  const first = await server.call('list', { type: 'run' });
  const second = await server.call('list', { type: 'run', cursor: first.next_cursor });
  expect([...first.items, ...second.items].map((run) => run.id)).toEqual(ids);
  expect(second.next_cursor).toBeNull();
  expect((await server.call('list', { type: 'run', state: 'failed', search: 'test' })).items).toMatchObject(
    Array(3).fill({ title: 'Test', error: 'Step a: Bad.' }),
  );
});
