import { expect, test } from 'vitest';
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
