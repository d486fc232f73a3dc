import { expect, test } from 'vitest';
import { Fault } from '../../src/core/fault.ts';
import { fakeClock } from '../support/clock.ts';
import { probeServer, source, statuses, write } from '../support/workflows.ts';

const fail = (id, rest = {}) => ({ id, app: 'probe', action: 'fail', ...rest });

test('values keep their types from input to output, and data is never evaluated', async () => {
  const server = await probeServer();
  const input = { no: false, zero: 0, none: null, empty: '', big: 9007199254740993n, sly: '{{ run.id }}' };
  const run = await server.start(
    [{ id: 'copy', set: '{{ trigger.input }}' }, write('send', '{{ steps.copy.output }}')],
    input,
    { output: '{{ steps.send.output.value }}' },
  );
  expect(run.output).toEqual(input);
  expect(server.writes).toEqual([input]);
  expect((await server.fetch(`${run.id}#output`)).output).toEqual(input);
});

test('a step whose condition does not hold is skipped, and bad data fails a gate rather than skip it', async () => {
  const server = await probeServer();
  const { id } = await server.publish(
    source([{ id: 'gate', if: 'trigger.input.total > 100', checkpoint: 'Sure?' }, write('pay', 1)]),
  );
  expect(statuses(await server.run(id, { total: '99' }))).toEqual({ gate: 'skipped', pay: 'completed' });
  expect((await server.run(id, { total: '101' })).state).toBe('approval_required');
  for (const input of [{}, { total: null }, { total: 'lots' }]) {
    expect((await server.run(id, input)).error).toMatchObject({ code: 'template_error', details: { step: 'gate' } });
  }
  expect(server.writes).toHaveLength(1);
});

test('branches take the first arm that holds, and steps of the others read as skipped', async () => {
  const server = await probeServer();
  const branches = [{ if: 'trigger.input.n == 1', steps: [write('one', 'one')] }, { steps: [write('other', 'other')] }];
  const output = {
    taken: '{{ steps.pick.output.branch }}',
    one: '{{ steps.one.status }}',
    other: '{{ steps.other.status }}',
  };
  const { id } = await server.publish(
    source(
      [
        { id: 'pick', branches },
        { id: 'pause', checkpoint: 'Go on?' },
      ],
      { output },
    ),
  );
  expect((await server.decide(await server.run(id, { n: '1' }))).output).toEqual({
    taken: 0,
    one: 'completed',
    other: 'skipped',
  });
  expect((await server.decide(await server.run(id, { n: 2 }))).output).toEqual({
    taken: 1,
    one: 'skipped',
    other: 'completed',
  });
});

test('a loop keeps its order and its bound on concurrency', async () => {
  let active = 0;
  let most = 0;
  const server = await probeServer({
    behave: async (value) => {
      most = Math.max(most, ++active);
      await new Promise((resolve) => setTimeout(resolve, 20 - value));
      active--;
    },
  });
  const loop = {
    items: 'trigger.input.list',
    as: 'n',
    concurrency: 3,
    steps: [write('send', '{{ n }}')],
    output: '{{ loop.index }}:{{ steps.send.output.value }}',
  };
  const run = await server.start(
    [{ id: 'each', for_each: loop }],
    { list: [5, 6, 7, 8, 9, 10, 11] },
    { output: '{{ steps.each.output }}' },
  );
  expect(run.output).toEqual(['1:5', '2:6', '3:7', '4:8', '5:9', '6:10', '7:11']);
  expect(most).toBe(3);
});

test('after a failed item no other begins', async () => {
  const server = await probeServer({
    behave: (value) => (value === 2 ? Promise.reject(new Fault('app_error', 'No.')) : undefined),
  });
  const run = await server.start([
    { id: 'each', for_each: { items: [1, 2, 3], steps: [write('send', '{{ item }}')] } },
  ]);
  expect(run.error.message).toBe('Step each[1]/send: No.');
  expect(server.writes).toEqual([1, 2]);
});

test('an accepted call runs at once while another branch is still at work', async () => {
  let finish;
  const server = await probeServer({
    behave: (value) =>
      value === 'slow' &&
      new Promise((resolve) => {
        finish = resolve;
      }),
  });
  const parallel = [{ steps: [write('slow', 'slow')] }, { steps: [write('gated', 'gated', { approval: true })] }];
  const { id } = await server.publish(source([{ id: 'both', parallel }]));
  const run = await server.run(id, {}, { wait_seconds: 0.2 });
  expect(run.state).toBe('processing');
  const approval_responses = [{ action_request_id: run.pending_approvals[0].action_request_id, action: 'accept' }];
  await server.call('resolve_session_approvals', {
    session_id: run.id,
    approval_responses,
    confirm: true,
    wait_seconds: 0,
  });
  await expect.poll(() => server.writes).toEqual(['slow', 'gated']);
  finish(1);
  await expect.poll(async () => (await server.fetch(run.id)).state).toBe('completed');
});

test('a delay pauses the run across a restart, and ends on time', async () => {
  const clock = fakeClock();
  let server = await probeServer({ clock });
  const run = await server.start([
    { id: 'nap', delay: '2h' },
    { id: 'until', delay: { until: '2027-01-02T00:00:00+01:00' } },
    write('late', '{{ now }}'),
  ]);
  expect(run.state).toBe('waiting');
  expect((await server.call('retrieve_session', { session_id: run.id })).session.state).toBe('processing');
  server = await server.restart();
  clock.move('2027-01-01T12:00:00Z');
  await expect.poll(async () => statuses(await server.fetch(run.id))).toEqual({ nap: 'completed', until: 'waiting' });
  expect(server.writes).toEqual([]);
  clock.move('2027-01-01T23:00:00Z');
  await expect.poll(() => server.writes).toEqual(['2027-01-01T23:00:00.000Z']);
});

test("a delay until a time without a zone is in the workflow's", async () => {
  const server = await probeServer();
  const steps = [{ id: 'morning', delay: { until: '{{ trigger.input.day }}T08:00' } }];
  const { id } = await server.publish(source(steps, { timezone: 'America/New_York' }));
  const ends = async (day) => (await server.run(id, { day }, { mock: {} })).steps[0].would_wait_until;
  expect([await ends('2027-01-05'), await ends('2027-07-05')]).toEqual([
    '2027-01-05T13:00:00.000Z',
    '2027-07-05T12:00:00.000Z',
  ]);
});

test('retry backs off, honours Retry-After, and asks for approval only once', async () => {
  const clock = fakeClock();
  const faults = [
    new Fault('unreachable', 'Down.'),
    new Fault('rate_limited', 'Slow down.', { details: { retry_after_seconds: 600 } }),
  ];
  const server = await probeServer({
    clock,
    behave: (_, count) => faults[count - 1] && Promise.reject(faults[count - 1]),
  });
  const run = await server.decide(
    await server.start([write('send', 1, { approval: true, retry: { attempts: 3, backoff: '1m' } })]),
  );
  expect(run).toMatchObject({ state: 'waiting', steps: [{ status: 'retrying', attempt: 2 }] });
  clock.move(60_000);
  await expect.poll(() => server.fetch(run.id)).toMatchObject({ state: 'waiting', steps: [{ attempt: 3 }] });
  clock.move(599_000);
  expect((await server.call('retrieve_session', { session_id: run.id, wait_seconds: 1 })).session.state).toBe(
    'processing',
  );
  expect(server.writes).toHaveLength(2);
  clock.move(1_000);
  await expect.poll(async () => (await server.fetch(run.id)).state).toBe('completed');
});

test('retrying a group repeats only the step that failed', async () => {
  const server = await probeServer({
    behave: (_, count) => (count === 2 ? Promise.reject(new Fault('app_error', 'Once.')) : undefined),
  });
  const run = await server.start([
    {
      id: 'each',
      retry: { attempts: 2, backoff: '1ms' },
      for_each: { items: [1, 2, 3], steps: [write('send', '{{ item }}')] },
    },
  ]);
  expect(run.state).toBe('completed');
  expect(server.writes).toEqual([1, 2, 2, 3]);
});

test('a group inside a loop is retried in each item, and repeats only what failed there', async () => {
  const failed = new Set();
  const failsOnce = (value) => value.startsWith('b') && !failed.has(value) && failed.add(value);
  const server = await probeServer({
    behave: (value) => (failsOnce(value) ? Promise.reject(new Fault('app_error', 'Once.')) : undefined),
  });
  const group = {
    id: 'group',
    retry: { attempts: 2, backoff: '1ms' },
    parallel: [{ steps: [write('a', 'a{{ item }}'), write('b', 'b{{ item }}')] }],
  };
  const run = await server.start([{ id: 'each', for_each: { items: [1, 2], steps: [group] } }]);
  expect([run.state, server.writes]).toEqual(['completed', ['a1', 'b1', 'b1', 'a2', 'b2', 'b2']]);
});

test('on_error lets later steps read the failure', async () => {
  const server = await probeServer();
  const run = await server.start([
    fail('try', { on_error: 'continue' }),
    write('tell', '{{ steps.try.status }} {{ steps.try.error.code }}'),
  ]);
  expect(run.state).toBe('completed');
  expect(server.writes).toEqual(['failed app_error']);
});

test("a group's timeout fails it between its steps", async () => {
  const clock = fakeClock();
  const server = await probeServer({ clock, behave: () => void clock.move(40_000) });
  const run = await server.start([
    { id: 'each', timeout: '1m', for_each: { items: [1, 2, 3], steps: [write('send', '{{ item }}')] } },
  ]);
  expect(run.error.code).toBe('timed_out');
  expect(server.writes).toEqual([1, 2]);
});

test('stop ends the workflow with an output or an error', async () => {
  const server = await probeServer();
  const steps = [
    { id: 'bad', if: 'trigger.input.bad', stop: { error: 'Order {{ trigger.input.bad }} is bad.' } },
    { id: 'each', for_each: { items: [1, 2], steps: [{ id: 'done', stop: { output: '{{ item }}' } }] } },
    write('never', 1),
  ];
  const { id } = await server.publish(source(steps, { output: 'unreached' }));
  expect(await server.run(id, {})).toMatchObject({ state: 'completed', output: 1 });
  expect((await server.run(id, { bad: 7 })).error).toMatchObject({
    code: 'stopped',
    message: 'Step bad: Order 7 is bad.',
  });
  expect(server.writes).toEqual([]);
});

test('a called workflow checks its input, keeps its version while paused, and cannot call without end', async () => {
  const server = await probeServer();
  const inputs = [{ name: 'n', type: 'number', required: true }];
  const child = await server.publish(
    source([{ id: 'ask', checkpoint: 'Sure?' }], {
      name: 'Child',
      trigger: { manual: { inputs } },
      output: '{{ trigger.input.n | plus: 1 }}',
    }),
  );
  const parent = await server.publish(
    source([{ id: 'sub', call: { workflow: 'Child', input: { n: '{{ trigger.input.n }}' } } }], {
      output: '{{ steps.sub.output }}',
    }),
  );
  expect((await server.run(parent.id, { n: 'x' })).error.code).toBe('invalid_answer');
  const run = await server.run(parent.id, { n: '41' });
  expect(run.pending_approvals[0].step).toBe('sub/ask');
  await server.call('replace_source', {
    id: child.id,
    expected: 1,
    source: source([{ id: 'again', call: { workflow: 'Child' } }], { name: 'Child' }),
  });
  await server.call('publish', { id: child.id, expected: 2, confirm: true });
  expect((await server.decide(run)).output).toBe(42);
  expect((await server.run(child.id, {})).error.code).toBe('too_deep');
});

test('storage/big-payload: a large output is shown shortened and read whole', async () => {
  const server = await probeServer({
    behave: (size) => Array.from({ length: size }, (_, index) => ({ index, text: 'x'.repeat(80) })),
  });
  const { id } = await server.publish(
    source([write('list', '{{ trigger.input.size }}'), { id: 'pause', checkpoint: 'Go on?' }], {
      output: '{{ steps.list.output.last.index }}',
    }),
  );
  const run = await server.run(id, { size: 50_000 });
  expect(run.steps[0].shortened).toBe(true);
  expect(run.omitted.join()).toContain('#step:');
  expect((await server.decide(run)).output).toBe(49_999);
});

test("a caller's on_error catches a stop with an error in the called workflow, and not its own", async () => {
  const server = await probeServer();
  const halt = { id: 'halt', stop: { error: 'No such order.' } };
  await server.publish(source([halt], { name: 'Inner' }));
  const run = await server.start([
    { id: 'ask', call: 'Inner', on_error: 'continue' },
    write('tell', '{{ steps.ask.error.code }}'),
    { id: 'each', for_each: { items: [1], steps: [halt] }, on_error: 'continue' },
    write('never', 1),
  ]);
  expect(run.error.details.step).toBe('each[0]/halt');
  expect(server.writes).toEqual(['stopped']);
});

test('retrying a group does not put a rejected ask again when another arm failed first', async () => {
  const server = await probeServer();
  const parallel = [{ steps: [fail('broken')] }, { steps: [write('pay', 1, { approval: true })] }];
  const run = await server.start([{ id: 'both', parallel, retry: { attempts: 2, backoff: '1h' } }]);
  expect((await server.decide(run, 'reject')).state).toBe('failed');
});

test('all of steps can be read as a value, and an item sees nothing of the one before', async () => {
  const server = await probeServer();
  const steps = [
    { id: 'all', set: '{{ steps }}' },
    { id: 'peek', code: 'return Object.keys(steps.all.output)' },
  ];
  const run = await server.start(
    [write('first', 1), { id: 'each', for_each: { items: [1, 2], steps } }],
    {},
    {
      output: '{{ steps.each.output }}',
    },
  );
  expect(run.output).toEqual([['first'], ['first']]);
});

test('an option that gives a list offers its items, and an empty one fails the step', async () => {
  const server = await probeServer();
  const questions = [{ name: 'size', type: 'select', options: ['{{ trigger.input.sizes }}'] }];
  const text = source([{ id: 'pick', human_input: { title: 'Size?', questions } }], {
    output: '{{ steps.pick.output.values.size }}',
  });
  const { id } = await server.publish(text);
  const run = await server.run(id, { sizes: [38, 40] });
  expect((await server.decide(run, 'accept', { response: { values: { size: '40' } } })).output).toBe(40);
  const labelled = await server.run(id, { sizes: [{ value: 38, label: 'Small', stock: 2 }, { value: 40 }] });
  expect(labelled.pending_approvals[0].questions[0].options).toEqual([
    { value: 38, label: 'Small' },
    { value: 40, label: '40' },
  ]);
  expect((await server.decide(labelled, 'accept', { response: { values: { size: 'Small' } } })).output).toBe(38);
  expect((await server.run(id, { sizes: [{ size: 38 }] })).error.message).toContain('{value, label}');
  expect((await server.run(id, { sizes: [] })).error.message).toContain('options of size');
});

test("a date without a zone is compared as a time in the workflow's zone", async () => {
  const server = await probeServer();
  const steps = [write('late', 1, { if: '"2027-03-01T09:30" < "2027-03-01T09:00:00Z"' })];
  expect(statuses(await server.start(steps, {}, { timezone: 'Europe/Berlin' }))).toEqual({ late: 'completed' });
  expect(statuses(await server.start(steps))).toEqual({ late: 'skipped' });
});
