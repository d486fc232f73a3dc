import { expect, test } from 'vitest';
import { fakeClock } from '../support/clock.ts';
import { failing, withAgent } from './setup.ts';

const answering = (status, error) => (response) => response.writeHead(status).end(JSON.stringify({ error }, null, 2));
const inStream = (error) => (response) =>
  response.writeHead(200).end(`data: ${JSON.stringify({ type: 'error', sequence_number: 0, error })}\n\n`);

const OVERFLOW = ['context_overflow', 'limits.history'];
const TOO_LONG = 'Your input exceeds the context window of this model. Please adjust your input and try again.';

test.each([
  ['anthropic', failing(400, 'prompt is too long: 213462 tokens > 200000 maximum'), OVERFLOW],
  ['anthropic', failing(413, 'Request exceeds the maximum allowed number of bytes.'), OVERFLOW],
  ['openai', inStream({ type: 'invalid_request_error', code: 'context_length_exceeded', message: TOO_LONG }), OVERFLOW],
  ['google', failing(400, 'The input token count (1196265) exceeds the maximum number of tokens allowed.'), OVERFLOW],
  ['openai-compatible', failing(400, "This model's maximum context length is 8192 tokens."), OVERFLOW],
  ['openai-compatible', failing(500, 'the request exceeds the available context size, try increasing it'), OVERFLOW],
  ['openai', answering(429, { code: 'insufficient_quota' }), ['quota_exceeded', 'no credit']],
  ['anthropic', failing(400, 'Your credit balance is too low to access the API.'), ['quota_exceeded', 'no credit']],
  ['google', answering(400, { details: [{ reason: 'API_KEY_INVALID' }] }), ['reconnect_needed', 'apiKey']],
  ['anthropic', failing(404, 'model: scripted'), ['model_refused', "model's name"]],
  ['google', answering(429, { details: [{ retryDelay: '52758s' }] }), ['rate_limited', 'Try again in 52758 s']],
])('a refusal by %s that no attempt can mend names its cause at once (%#)', async (provider, reply, [code, next]) => {
  const { start, model } = await withAgent(() => reply, { provider });
  expect((await start()).error).toMatchObject({ code, message: expect.stringContaining(next) });
  expect(model.requests).toHaveLength(1);
});

const RETRY_INFO = { '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: '33.2s' };

test.each([
  [
    'google',
    answering(429, {
      message: 'You exceeded your current quota, please check your plan and billing details.',
      details: [RETRY_INFO],
    }),
  ],
  ['anthropic', failing(529, 'Overloaded', { 'retry-after': '34' })],
  ['openai', inStream({ type: 'tokens', code: 'rate_limit_exceeded', message: 'Please try again in 33.2s.' })],
])('the wait that %s names is kept', async (provider, refusal) => {
  const clock = fakeClock();
  const times = [];
  const script = () => (times.push(clock.now()) === 1 ? refusal : 'Fine.');
  const { server, start, read } = await withAgent(script, { provider, clock });
  const session = await start('go', { wait_seconds: 0 });
  const retryAt = async () =>
    (await server.services.runs.journals.read(await server.services.runs.get(session.run_id))).steps()[0]?.until;
  await expect.poll(retryAt).toBe(clock.now() + 34_000);
  clock.move(34_000);
  expect((await read(session, { wait_seconds: 20 })).state).toBe('completed');
  expect(times[1] - times[0]).toBe(34_000);
});

test('half of a character in a message does not have the whole session refused', async () => {
  const { start, model } = await withAgent(() => 'Hello.', { provider: 'anthropic' });
  expect((await start('cut \ud83d, whole 😀, text \\ud83d')).state).toBe('completed');
  expect(model.requests[0].last).toBe('cut \ufffd, whole 😀, text \\ud83d');
});
