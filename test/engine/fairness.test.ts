import { setTimeout as delay } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { fakeClock } from '../support/clock.ts';
import { probeApp } from '../support/probe-app.ts';
import { freshEnvironment } from '../support/server.ts';
import { probeServer, source, write } from '../support/workflows.ts';

/** A probe whose writes of "held" wait until `open` is called. */
function gatedProbe(queue = undefined) {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  const probe = probeApp((value) => (value === 'held' ? opened : undefined));
  probe.app.actions.write.queue = queue && (() => queue);
  return { probe, open: () => open() };
}

const many = (step) => [{ id: 'each', for_each: { items: Array(20).fill(0), concurrency: 20, steps: [step] } }];

test.each([
  ["a connection's slots", undefined, 9],
  ["an action's queue", { name: 'probe', total: 3, reserved: 1 }, 2],
])('a workflow that hangs cannot take all of %s, and its waiting calls are not begun', async (_, queue, taken) => {
  const { probe, open } = gatedProbe(queue);
  const environment = await freshEnvironment({ COUNTERSIGN_MAX_CALLS_PER_CONNECTION: '10' });
  const server = await probeServer({ probe, environment });
  const { id } = await server.publish(source(many(write('a', 'held')), { name: 'Hangs' }));
  const hanging = await server.run(id, {}, { wait_seconds: 0 });
  await expect.poll(() => server.writes.length).toBe(taken);
  expect((await server.start([write('a', 'small')])).state).toBe('completed');

  const { items } = await server.fetch(`${hanging.id}#steps`);
  expect(items.filter(({ id }) => id.endsWith('/a'))).toHaveLength(taken);
  open();
  await expect.poll(async () => (await server.fetch(hanging.id)).state).toBe('completed');
  expect(server.writes.indexOf('small')).toBe(taken);
});

test("a wait in a queue counts against a group's timeout, and not against the step's own", async () => {
  const { probe, open } = gatedProbe({ name: 'probe', total: 1, reserved: 0 });
  const clock = fakeClock();
  const server = await probeServer({ probe, clock });
  const group = (id, timeout, step) => ({ id, timeout, on_error: 'continue', parallel: [{ steps: [step] }] });
  const arms = [
    write('first', 'held'),
    write('own', 'own', { timeout: '100ms' }),
    group('late', '1m', write('never', 'never')),
  ].map((step) => ({ steps: [step] }));
  const running = server.start([{ id: 'all', parallel: arms }]);
  await expect.poll(() => server.writes).toEqual(['held']);
  await delay(400);
  clock.move(61_000);
  open();
  const { steps } = await running;
  expect(server.writes).toEqual(['held', 'own']);
  expect(steps.find(({ id }) => id === 'never').error.message).toContain('Nothing was sent');
});

test('a write that begins just before a deadline has time to finish', async () => {
  const server = await probeServer({ behave: () => delay(1_500) });
  const run = await server.start([{ id: 'group', timeout: '1s', parallel: [{ steps: [write('a', 1)] }] }]);
  expect(run.steps.find(({ id }) => id === 'a').status).toBe('completed');
});
