// A limit that can be known in advance is met before anything is written.
import { expect, test } from 'vitest';
import { probeServer, source, write } from '../support/workflows.ts';

const call = (workflow, rest = {}) => ({ id: 'next', call: workflow, ...rest });

/** Publishes w1 to wN. Each writes its number and calls the next. */
async function publishChain(server, length) {
  for (let level = length; level >= 1; level--) {
    const steps = [write('mark', level), ...(level < length ? [call(`w${level + 1}`)] : [])];
    await server.publish(source(steps, { name: `w${level}` }));
  }
}

async function republish(server, id, steps) {
  const { revision } = await server.call('replace_source', { id, expected: 1, source: source(steps, { name: id }) });
  return server.call('publish', { id, expected: revision, confirm: true });
}

const dryRun = async (server, steps) =>
  (await server.call('create', { type: 'workflow', source: source(steps), dry_run: true })).diagnostics;

test('a chain of calls that is too deep is reported when saved, and refused before its first write', async () => {
  const server = await probeServer();
  await publishChain(server, 9);
  expect((await server.run('w1', {})).state).toBe('completed');
  expect(server.writes.splice(0)).toHaveLength(9);

  expect(await dryRun(server, [call('w2')])).toEqual([]);
  expect(await dryRun(server, [call('w1')])).toMatchObject([
    { code: 'too_deep', step: 'next', message: expect.stringMatching(/w1 → w2 .* w9\)\. Every run will be refused/) },
  ]);
  const optional = [write('first', 'first'), { id: 'each', for_each: { items: [1], steps: [call('w1')] } }];
  expect(await dryRun(server, optional)).toMatchObject([
    { code: 'too_deep', message: expect.stringContaining('A run that goes that far will fail') },
  ]);
  // The call is not certain when the run starts, but the rest of the chain is when the call begins.
  expect((await server.start(optional)).error.code).toBe('too_deep');
  expect(server.writes.splice(0)).toEqual(['first']);

  // Publishing the last workflow makes the first one's chain too deep, long after that was checked.
  await server.publish(source([write('mark', 10)], { name: 'w10' }));
  await republish(server, 'w9', [call('w10')]);
  expect((await server.run('w1', {})).error).toMatchObject({
    code: 'too_deep',
    message: expect.stringContaining('"w1" was not started'),
  });
  expect(server.writes).toEqual([]);
});

const less = { workflow: 'self', input: { n: '{{ trigger.input.n | minus: 1 }}' } };

test.each([
  ['has no way out', [call(less)], 'failed', []],
  ['has a condition', [call(less, { if: 'trigger.input.n > 1' })], 'completed', [3, 2, 1]],
  [
    'follows a stop',
    [{ id: 'end', branches: [{ if: 'trigger.input.n == 1', steps: [{ id: 'done', stop: true }] }] }, call(less)],
    'completed',
    [3, 2, 1],
  ],
])('a recursion that %s', async (_, steps, state, writes) => {
  const server = await probeServer();
  await server.publish(source([write('mark', 0)], { name: 'self' }));
  const { diagnostics } = await republish(server, 'self', [write('mark', '{{ trigger.input.n }}'), ...steps]);
  expect(diagnostics.map(({ code }) => code)).toEqual(state === 'failed' ? ['too_deep'] : []);
  expect((await server.run('self', { n: 3 })).state).toBe(state);
  expect(server.writes).toEqual(writes);
});

test('a source is refused for a loop or a timeout that is over its limit whatever the data', async () => {
  const server = await probeServer();
  const loop = (items) => [{ id: 'each', for_each: { items, steps: [write('mark', 1)] } }];
  expect(await dryRun(server, loop('{{ (1..100000) }}'))).toEqual([]);
  // This names no variable, and yet needs a run's clock and time zone.
  expect(await dryRun(server, loop('{{ "now" | date: "%Y-%m" | split: "-" }}'))).toEqual([]);
  expect(await dryRun(server, loop('{{ (1..100001) }}'))).toMatchObject([
    { severity: 'error', code: 'too_large', message: expect.stringContaining('this has 100001') },
  ]);
  expect(await dryRun(server, [{ id: 'a', code: 'return 1', timeout: '60s' }])).toEqual([]);
  expect(await dryRun(server, [{ id: 'a', code: 'return 1', timeout: '61s' }])).toMatchObject([
    { severity: 'error', message: expect.stringContaining('at most 60 s') },
  ]);
});

test('a source is refused for input that a scheduled workflow would refuse', async () => {
  const server = await probeServer();
  await server.publish(source([write('mark', 1)], { name: 'report', trigger: { schedule: '0 9 1 1 *' } }));
  const codesFor = async (input) =>
    (await dryRun(server, [call({ workflow: 'report', input })])).map(({ code }) => code);
  for (const input of [{}, { time: '2027-03-01T09:00:00Z' }, { time: '{{ now }}' }, '{{ trigger.input }}'])
    expect(await codesFor(input)).toEqual([]);
  for (const input of [{ region: 'north' }, { time: 'morning' }, { time: '{{ now }}', region: 'north' }])
    expect(await codesFor(input)).toEqual(['invalid_parameter']);
  // Input that only a run can know is refused when the step begins.
  const run = await server.start([call({ workflow: 'report', input: '{{ trigger.input }}' })], { region: 'north' });
  expect([run.error.code, server.writes]).toEqual(['invalid_request', []]);
});
