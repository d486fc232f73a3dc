import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { HttpClient } from '../../src/connections/http-client.ts';
import { LARGE_RESULT_BYTES } from '../../src/core/limits.ts';
import { MEMORY } from '../../src/core/memory.ts';
import { ResultMemory } from '../../src/core/result-memory.ts';
import { runCode } from '../../src/engine/sandbox/sandbox.ts';

const FRAMINGS = {
  'a length': (body) => `content-length: ${body.length}\r\n\r\n${body}`,
  'a length, and then closes': (body) => `connection: close\r\ncontent-length: ${body.length}\r\n\r\n${body}`,
  chunks: (body) => `transfer-encoding: chunked\r\n\r\n${body.length.toString(16)}\r\n${body}\r\n0\r\n\r\n`,
  'no length': (body) => `connection: close\r\n\r\n${body}`,
};

test.each(Object.keys(FRAMINGS))('a large reply with %s arrives whole after waiting for room', async (framing) => {
  const server = createServer((socket) =>
    socket.once('data', (request) => {
      const size = Number(/\d+/.exec(String(request))[0]);
      socket.end(`HTTP/1.1 200 OK\r\n${FRAMINGS[framing]('x'.repeat(size))}`);
    }),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  for (const more of [-1, 0, 1, 3_000_000]) {
    const waitForRoom = vi.fn(() => new Promise((resolve) => setTimeout(resolve, 50)));
    const url = `http://127.0.0.1:${server.address().port}/${LARGE_RESULT_BYTES + more}`;
    const { body } = await new HttpClient({}).send({ method: 'GET', url, waitForRoom });
    expect([body.length, waitForRoom.mock.calls.length]).toEqual([LARGE_RESULT_BYTES + more, more < 0 ? 0 : 1]);
  }
});

test('while results fill their memory, a large one stays in its worker and a small one passes', async () => {
  const release = MEMORY.results.charge('another', 2 ** 40);
  onTestFinished(release);
  const run = (length) => {
    const memory = new ResultMemory('test');
    const reserve = vi.spyOn(memory, 'reserve');
    onTestFinished(() => memory.release());
    const request = {
      source: `return 'x'.repeat(${length})`,
      input: null,
      steps: {},
      timeoutMs: 30_000,
      key: 'test',
      memory,
    };
    return { reserve, length: runCode(request).then((text) => text.length) };
  };
  const large = run(2_000_000);
  await expect.poll(() => large.reserve.mock.calls.length, { timeout: 20_000 }).toBe(1);
  expect(await Promise.race([large.length, run(10).length])).toBe(10);
  release();
  expect(await large.length).toBe(2_000_000);
});
