import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { stringifyJson } from '../../src/core/json.ts';
import { runCode } from '../../src/engine/sandbox/sandbox.ts';
import { Packed } from '../../src/store/values/packed.ts';
import { probeServer } from '../support/workflows.ts';

test('code gets exact data, and nothing of the host', async () => {
  const server = await probeServer();
  const code = {
    input: '{{ trigger.input }}',
    source:
      'return [input.big + 1n, steps.a.output, typeof process, typeof fetch, typeof require, await Promise.resolve(2)]',
  };
  const run = await server.start(
    [
      { id: 'a', set: 'x' },
      { id: 'js', code },
    ],
    { big: 9007199254740993n },
    { output: '{{ steps.js.output }}' },
  );
  expect(run.output).toEqual([9007199254740994n, 'x', 'undefined', 'undefined', 'undefined', 2]);
});

test.each([
  ['throws', 'throw new TypeError("bad row")', 'code_error', /TypeError: bad row/],
  ['never ends', 'for (;;) {}', 'timed_out', /more than 2 s/],
  ['sticks in a built-in', '/^(a+)+$/.test("a".repeat(60) + "b")', 'timed_out', /more than 2 s/],
  ['recurses', 'const f = () => f() + 1; return f()', 'code_error', /stack/i],
  ['gives NaN', 'return 0 / 0', 'code_error', /not a number/],
])('code that %s fails only its own step', async (_, code, faultCode, message) => {
  const server = await probeServer();
  const steps = [
    { id: 'js', code, timeout: '2s', on_error: 'continue' },
    { id: 'next', code: 'return 1' },
  ];
  const run = await server.start(steps);
  expect(run.steps).toMatchObject([
    { error: { code: faultCode, message: expect.stringMatching(message) } },
    { output: 1 },
  ]);
});

test('code may call console', async () => {
  const run = await (await probeServer()).start([{ id: 'a', code: 'console.log(1); return 2' }]);
  expect(run.steps).toMatchObject([{ output: 2 }]);
});

test('code cannot take more than its memory', async () => {
  const server = await probeServer();
  const run = await server.start([
    {
      id: 'js',
      timeout: '30s',
      code: 'const all = []; for (let i = 0; i < 300; i++) all.push(new Uint8Array(1 << 20)); return all.length',
    },
  ]);
  expect(run.error.code).toBe('too_large');
});

const sandbox = (source, more) =>
  runCode({ source, input: null, trigger: null, steps: {}, timeoutMs: 60_000, key: 'test', ...more });
const rowsOf = (length) => Array.from({ length }, (_, id) => ({ id, name: `Zoë ${id}`, big: 2n ** 60n, note: null }));

test('code is given only the outputs and the rows that it reads', async () => {
  const read = new Set();
  const rows = new Proxy(rowsOf(50_000), { get: (list, key) => read.add(key) && list[key] });
  const stored = (at, type, length) => ({ at, value: { type, length, bytes: 1e6 } });
  const steps = {
    a: {
      output: new Packed({ rows: null, rate: 2, text: null }, [
        stored(['rows'], 'list', 50_000),
        stored(['text'], 'text', 1),
      ]),
    },
    b: { output: new Packed(null, [stored([], 'items', 7)]) },
  };
  const reader = { member: async (_, index) => rows[index], load: () => Promise.reject(new Error('loaded whole')) };
  const source = `const { rows, rate } = steps.a.output;
    return [rate, rows.length, rows.at(-1).id, rows.slice(30000, 30100).map((row) => row.id)[99], steps.b.output.length]`;
  expect(await sandbox(source, { steps, reader })).toEqual([2, 50_000, 49_999, 30_099, 7]);
  expect(read.size).toBeLessThan(1_000);
});

test('stored values of every kind reach code whole', async () => {
  const server = await probeServer();
  const input = { rows: rowsOf(2_000), text: 'é'.repeat(40_000), byId: { ...rowsOf(2_000) }, pair: [1, rowsOf(1_000)] };
  const steps = [
    { id: 'each', for_each: { items: [1, 2], steps: [{ id: 'a', code: 'return trigger.input.text' }] } },
    { id: 'js', code: 'return [trigger.input, steps.each.output, trigger.input.pair[1][999].id]' },
  ];
  const run = await server.start(steps, input, { output: '{{ steps.js.output | json | sha256 }}' });
  const expected = stringifyJson([input, [input.text, input.text], 999]);
  expect(run.output).toBe(createHash('sha256').update(expected).digest('hex'));
});

test('100,000 rows pass through code', async () => {
  const input = Array.from({ length: 100_000 }, (_, id) => ({
    id,
    name: `Zoë € ${id}`,
    note: 'An ordinary remark. '.repeat(8),
    paid: true,
  }));
  const rows = await sandbox('return input.map((row) => ({ ...row, twice: row.id * 2 }))', { input });
  expect([rows.length, rows.at(-1)]).toEqual([100_000, { ...input.at(-1), twice: 199_998 }]);
});

test.each([
  'return input',
  'return [Array.isArray(input.rows), input.rows[3000], input.rows[-1], input.rows["01"], 5 in input.rows, input.nope]',
  'const row = input.rows[70]; row.id = -1; input.rows.sort((a, b) => a.id - b.id); return [input.rows[0] === row, input.rows]',
  'input.rows.push(1); input.rows.length = 3; delete input.byId; input.more = 1; return input',
  'const all = []; for (let i = input.rows.length; i--; ) all.push(input.rows[i].big + 1n); return [].concat(input.rows, all)',
  'const { rows, ...rest } = input; return [Object.entries(rest), [...rows].pop(), Object.keys(rows).length]',
  'return [input.rows.map(({ id }) => input.byId["k" + id]?.name), input.byId.hasOwnProperty("k1"), "k" in input.byId]',
  'Object.freeze(input); Object.freeze(input.rows); return [input.rows[9], input.__proto__, input.nested.flat().length]',
])('large data behaves as plain data does: %s', async (source) => {
  const make = () => ({
    rows: rowsOf(3_000),
    byId: Object.fromEntries(rowsOf(500).map((row) => [`k${row.id}`, row])),
    nested: [rowsOf(200), null, rowsOf(200)],
    ['__proto__']: 'a key',
  });
  expect(stringifyJson(await sandbox(source, { input: make() }))).toBe(
    stringifyJson(new Function('input', source)(make())),
  );
});

test("a small job does not wait for another workflow's code", async () => {
  const controller = new AbortController();
  const busy = Array.from({ length: 30 }, () => sandbox('for (;;) {}', { key: 'busy', signal: controller.signal }));
  const queued = sandbox('return 2', { key: 'busy' });
  expect(await Promise.race([sandbox('return 1'), queued, ...busy])).toBe(1);
  controller.abort();
  await Promise.allSettled(busy);
  expect(await queued).toBe(2);
});
