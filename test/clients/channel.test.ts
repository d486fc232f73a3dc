import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { CHANNEL, Channel } from '../../src/accounts/channel.ts';
import { LIMITS } from '../../src/core/limits.ts';
import { stdioMcp } from '../support/mcp.ts';
import { serverInProcess, serverProcess } from '../support/server.ts';

const VOICE = { via: 'cli', presence: 'direct' };
const SLEEPER = 'name: Sleeper\nsteps: [{id: nap, delay: 4s}]';
const SLEEP = { id: 'sleeper', confirm: true, wait_seconds: 20 };
const runsOf = async (server) => (await server.call('list', { type: 'run' })).items;

test("only the owner's token opens a channel", async () => {
  const server = await serverInProcess();
  const { key } = await server.call('create_key', { name: 'all', scopes: ['read', 'admin'] });
  for (const token of [key, '', `${server.token}x`])
    await expect(Channel.open({ url: server.url, token }, 5_000)).rejects.toThrow('status 403');
  const channel = await Channel.open(server, 5_000);
  expect(await channel.call('list', '{"type":"run"}', VOICE)).toMatchObject({ items: [] });
  await expect(channel.call('list', '{"type":"run"}', VOICE, 'other')).rejects.toMatchObject({ code: 'not_in_space' });
});

test.each([
  ['is not JSON', '{\n'],
  ['is no call', 'null\n'],
  ['is too long', ' '.repeat(LIMITS.requestBytes * 2)],
])('a line that %s ends its channel, and no other', async (_name, line) => {
  const server = await serverInProcess();
  const other = await Channel.open(server, 5_000);
  const headers = { authorization: `Bearer ${server.token}` };
  const [, socket] = await once(request(server.url, { method: 'CONNECT', path: CHANNEL, headers }).end(), 'connect');
  socket.write(line);
  await new Promise((resolve) =>
    socket
      .on('error', () => {})
      .resume()
      .on('close', resolve),
  );
  expect(await other.call('list', '{"type":"run"}', VOICE)).toMatchObject({ items: [] });
});

test('another program that has the port and agrees to everything is not taken for the server', async () => {
  const stranger = createServer().on('connect', (_, socket) =>
    socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n'),
  );
  await once(stranger.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void stranger.close());
  const url = `http://127.0.0.1:${stranger.address().port}`;
  await expect(Channel.open({ url, token: 'stale' }, 5_000)).rejects.toMatchObject({ code: 'unreachable' });
});

test('a call that waits holds up no other, and long text arrives whole', async () => {
  const server = await serverInProcess();
  await server.publish(SLEEPER);
  await server.publish(
    'name: Echo\nsteps: [{id: same, set: {text: "{{ trigger.input.text }}"}}]\noutput: "{{ steps.same.output }}"',
  );
  const channel = await Channel.open(server, 5_000);
  const long = '€\u2028\n😀'.repeat(9_000);
  const ends = [];
  await Promise.all(
    [SLEEP, { id: 'echo', confirm: true, input: { text: long } }].map(async (input) =>
      ends.push((await channel.call('run_workflow', JSON.stringify(input), VOICE)).output),
    ),
  );
  expect(ends).toEqual([{ text: long }, null]);
});

test('a write under way when the server is killed is not sent again, and the next call starts a server', async () => {
  const server = await serverProcess();
  await server.publish(SLEEPER);
  const mcp = await stdioMcp(server.environment);
  const running = mcp.call('run_workflow', SLEEP).catch((error) => error.code);
  await expect.poll(() => runsOf(server)).toHaveLength(1);
  await server.kill();
  expect(await running).toBe('outcome_unknown');
  expect(await runsOf(mcp)).toHaveLength(1);
});

test('a webhook whose sender offers an upgrade is served all the same', async () => {
  const server = await serverInProcess();
  const { triggers } = await server.publish('name: Hook\ntrigger: webhook\nsteps: [{id: one, set: {n: 1}}]');
  const headers = { connection: 'Upgrade', upgrade: 'h2c' };
  const [response] = await once(request(triggers[0].url, { method: 'POST', headers }).end(), 'response');
  expect(response.resume().statusCode).toBe(202);
});
