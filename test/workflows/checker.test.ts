import { expect, test } from 'vitest';
import { Fault } from '../../src/core/fault.ts';
import { Source } from '../../src/workflows/source.ts';
import { probeApp } from '../support/probe-app.ts';
import { probeServer, source, write } from '../support/workflows.ts';

async function check(text, server = undefined) {
  server ??= await probeServer();
  return (await server.call('create', { type: 'workflow', source: text, dry_run: true })).diagnostics;
}
const set = (id, value = 1) => ({ id, set: value });

test.each([
  ['unknown_key', [{ id: 'a', set: 1, iff: 'x' }], 'Did you mean "if"'],
  ['unknown_key', [{ id: 'a', checkpoint: { title: 'x', aprovers: ['a@example.com'] } }], 'Did you mean "approvers"'],
  ['unknown_step', [{ id: 'a', for_eahc: {} }], 'Did you mean "for_each"'],
  ['missing_key', [{ set: 1 }], 'Add id'],
  ['duplicate_step', [set('a'), set('a')], 'of its own'],
  ['invalid_value', [{ id: 'a', delay: 30 }], '30s'],
  ['invalid_value', [write('a', 1, { timeout: 30 })], 'with its unit'],
  [
    'invalid_value',
    [{ id: 'a', checkpoint: { title: 'x', approvers: 'a@example.com', quorum: 2 } }],
    'lower the quorum',
  ],
  ['unknown_approver', [{ id: 'a', checkpoint: { title: 'x', approvers: 'finance' } }], 'email address'],
  ['unknown_connection', [{ id: 'a', checkpoint: { title: 'x', notify: 'mail' } }], 'no connection "mail"'],
  ['wrong_connection', [{ id: 'a', checkpoint: { title: 'x', notify: 'probe' } }], 'smtp'],
  ['unknown_app', [write('a', 1, { app: 'prbe' })], 'Did you mean'],
  ['unknown_action', [write('a', 1, { action: 'wirte' })], 'Did you mean "write"'],
  ['unknown_workflow', [{ id: 'a', call: 'nowhere' }], 'no workflow'],
  ['invalid_code', [{ id: 'a', code: 'return (' }], 'does not parse'],
  ['unreachable', [{ id: 'a', branches: [{ steps: [set('b')] }, { if: 'true', steps: [set('c')] }] }], 'last'],
  ['unknown_reference', [set('a'), set('b', '{{ a.output }}')], 'Write steps.a.output'],
  ['unknown_reference', [set('a', '{{ item }}')], 'Nothing is named'],
  ['unknown_path', [set('a', { total: 1 }), set('b', '{{ steps.a.output.totl }}')], 'Did you mean "total"'],
  ['unknown_path', [set('a'), set('b', '{{ steps.a.result }}')], 'output'],
  ['unknown_path', [set('a', '{{ trigger.body }}')], 'input'],
  ['later_step_reference', [{ id: 'a', if: 'steps.b.output', branches: [{ steps: [set('b')] }] }], 'not finished'],
  [
    'out_of_scope_reference',
    [{ id: 'a', for_each: { items: [1], steps: [set('b')] } }, set('c', '{{ steps.b.output }}')],
    'steps.a.output',
  ],
  [
    'out_of_scope_reference',
    [{ id: 'a', parallel: [{ steps: [set('b')] }, { steps: [set('c', '{{ steps.b.output }}')] }] }],
    'after "a"',
  ],
])('%s is found, with a way to mend it (%#)', async (code, steps, hint) => {
  const diagnostics = await check(source(steps));
  expect(diagnostics).toMatchObject([{ severity: 'error', code }]);
  expect(`${diagnostics[0].message} ${diagnostics[0].fix}`).toContain(hint);
});

test.each([
  ['unquoted_template', 'name: A\nsteps:\n  - id: a\n    set: {{ now }}\n', 4],
  ['duplicate_key', 'name: A\nsteps:\n  - id: a\n    set: 1\n    set: 2\n', 5],
  ['invalid_yaml', 'name: A\nsteps:\n\t- id: a\n', 3],
  ['invalid_value', '', 1],
  ['invalid_yaml', 'name: A\nsteps: &a [*a]\n', 1],
])('%s is found in the YAML itself (%#)', async (code, text, line) =>
  expect((await check(text))[0]).toMatchObject({ code, line }),
);

test('source as Windows saves it, with numbers that are really text, runs as written', async () => {
  const server = await probeServer();
  const text =
    '\uFEFFname: A\r\nsteps:\r\n  - id: a\r\n    set: [01234, +4915112345, 12e345, 10.50, no, 2027-03-01, 9007199254740993]\r\noutput: "{{ steps.a.output }}"\r\n';
  const run = await server.run((await server.publish(text)).id, {});
  expect(run.output).toEqual(['01234', '+4915112345', '12e345', 10.5, 'no', '2027-03-01', 9007199254740993n]);
});

test('sources past a limit are refused', async () => {
  const server = await probeServer();
  await expect(check(`name: A\n#${'x'.repeat(1_100_000)}`, server)).rejects.toThrow(/limit of 1 MB/);
  const laughs = Array.from(
    { length: 9 },
    (_, level) => `l${level + 1}: &l${level + 1} [${Array(9).fill(`*l${level}`)}]`,
  );
  expect(await check(['l0: &l0 [ha]', ...laughs].join('\n'), server)).toMatchObject([{ code: 'invalid_yaml' }]);
  expect((await check(`name: A\nsteps: ${'['.repeat(50_000)}${']'.repeat(50_000)}`, server))[0].code).toBe(
    'invalid_yaml',
  );
  for (const [value, cause] of [
    ['['.repeat(1_000_000), '100 levels'],
    [`\n  ${'- '.repeat(400_000)}`, '100 levels'],
    ['7'.repeat(1_000_000), '5000 digits'],
  ])
    expect(await check(`name: A\nsteps: ${value}`, server)).toMatchObject([
      { message: expect.stringContaining(cause) },
    ]);
  expect(await check(source(Array.from({ length: 2_100 }, (_, index) => set(`s${index}`))), server)).toMatchObject([
    { code: 'too_many_steps' },
  ]);
  const nested = Array.from({ length: 17 }).reduce(
    (inner, _, index) => ({ id: `s${index}`, parallel: [{ steps: [inner] }] }),
    set('core'),
  );
  expect(await check(source([nested]), server)).toMatchObject([{ code: 'too_deep' }]);
});

test('an edit is refused for its own errors, and only told of those elsewhere', async () => {
  const server = await probeServer();
  const { id } = await server.call('create', {
    type: 'workflow',
    source: source([set('a'), set('b', '{{ steps.a.output }}')]),
  });
  await expect(
    server.call('edit_source', { id, expected: 1, ops: [{ find: 'steps.a', replace: 'steps.z' }] }),
  ).rejects.toMatchObject({ code: 'invalid_source' });
  const edited = await server.call('edit_source', { id, expected: 1, ops: [{ step: 'a', action: 'delete' }] });
  expect(edited).toMatchObject({ revision: 2, diagnostics: [{ code: 'unknown_step_reference', step: 'b' }] });
  await expect(server.call('publish', { id, expected: 2, confirm: true })).rejects.toMatchObject({
    code: 'invalid_source',
  });
  await expect(
    server.call('edit_source', { id, expected: 1, ops: [{ find: 'b', replace: 'c' }] }),
  ).rejects.toMatchObject({ code: 'stale_revision' });
  await expect(server.call('edit_source', { id, expected: 2, ops: [{ find: 'e', replace: 'x' }] })).rejects.toThrow(
    /more than once/,
  );
});

test('a stored example shows a path that the output lacks', async () => {
  const server = await probeServer();
  const look = { id: 'look', app: 'probe', action: 'read' };
  const { id } = await server.call('create', {
    type: 'workflow',
    source: source([look, set('use', '{{ steps.look.output.value.nmae }}')]),
  });
  const tested = await server.call('test_action', {
    app: 'probe',
    connection: 'probe',
    action: 'read',
    input: { value: { name: 'x' } },
    workflow: id,
    step: 'look',
  });
  expect(tested.example.diagnostics).toMatchObject([
    { severity: 'error', code: 'unknown_path', fix: expect.stringContaining('"name"') },
  ]);
});

test('a check that cannot run is unchecked, and publishing then needs leave', async () => {
  const probe = probeApp();
  const lookup = () => Promise.reject(new Fault('unreachable', 'The account is down.'));
  probe.app.actions.write.parameters = [{ key: 'value', label: 'Value', type: 'dropdown', required: true, lookup }];
  const server = await probeServer({ probe });
  const { id, diagnostics } = await server.call('create', { type: 'workflow', source: source([write('a', 'x')]) });
  expect(diagnostics).toMatchObject([
    { severity: 'unchecked', message: expect.stringContaining('The account is down.') },
  ]);
  await expect(server.call('publish', { id, expected: 1, confirm: true })).rejects.toThrow(/allow_unchecked/);
  expect((await server.call('publish', { id, expected: 1, confirm: true, allow_unchecked: true })).version).toBe(1);
});

test.each([
  ['if: ! trigger.input.paid\n    set: 1', [['error', 'unquoted_text']]],
  ['set: Order #{{ run.id }} has shipped', [['error', 'unquoted_text']]],
  ['set: Post in #general', [['warning', 'unquoted_text']]],
  ['set: 1 # was {{ run.id }}', []],
  ['set: "Order #{{ run.id }}" #quoted', []],
  ['checkpoint: { title: x, approvers: "a@example.com, b@example.com" }', [['error', 'unknown_approver']]],
  ['human_input: { title: x, questions: [{ name: n, type: number, default: many }] }', [['error', 'invalid_value']]],
  ['human_input: { title: x, questions: [{ name: n, type: date, default: "{{ now }}" }] }', []],
])('a step with %j gives %j', async (lines, expected) => {
  const diagnostics = await check(`name: Test\nsteps:\n  - id: a\n    ${lines}\n`);
  expect(diagnostics.map(({ severity, code }) => [severity, code])).toEqual(expected);
});

test.each([
  ['invalid_value', { id: 'a', for_each: { items: '[{{ run.id }}]', steps: [set('b')] } }],
  ['invalid_template', set('a', { '{{ run.id }}': 1 })],
  ['template_in_code', { id: 'a', code: 'return "{{ trigger.input.n }}"' }],
  ['missing_parameter', { id: 'a', call: 'Inner' }],
  ['invalid_parameter', { id: 'a', call: { workflow: 'Inner', input: { n: 'many' } } }],
  ['invalid_value', { id: 'a', call: { workflow: 'Inner', input: 'many' } }],
])('%s is found in %j, which could not run as meant', async (code, step) => {
  const server = await probeServer();
  const trigger = { manual: { inputs: [{ name: 'n', type: 'number', required: true }] } };
  await server.publish(source([set('a')], { name: 'Inner', trigger }));
  expect(await check(source([step]), server)).toMatchObject([{ code }]);
});

test('a source in a Markdown fence is told so', async () => {
  expect(await check(`\`\`\`yaml\n${source([set('a')])}\`\`\``)).toMatchObject([
    { message: expect.stringContaining('Markdown fence') },
  ]);
});

test('a source with thousands of references or faults is checked whole', async () => {
  const server = await probeServer();
  const keys = Array.from({ length: 16_000 }, (_, index) => [`k${index}`, `{{ steps.a.output.z${index} }}`]);
  const steps = [set('a', Object.fromEntries(keys.map(([key]) => [key, 1]))), set('b', Object.fromEntries(keys))];
  const diagnostics = await check(source(steps), server);
  expect(diagnostics.length - 1 + Number.parseInt(diagnostics.at(-1).message, 10)).toBe(keys.length);
  const long = (count) => check(source([set('a', '{{ run.id }}\n'.repeat(count))]), server);
  expect(await long(5_000)).toEqual([]);
  expect(await long(5_001)).toMatchObject([{ code: 'too_large' }]);
});

test('a long source lets other work run while it is parsed, and gives what parsing it at once gives', async () => {
  const text = source(Array.from({ length: 500 }, (_, index) => set(`s${index}`)));
  let hasRun = false;
  setImmediate(() => {
    hasRun = true;
  });
  const { value } = await Source.parse(text);
  expect([hasRun, value]).toEqual([true, new Source(text).value]);
});
