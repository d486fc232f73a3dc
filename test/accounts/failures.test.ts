import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { recordingServer } from '../clients/setup.ts';
import { runCli } from '../support/cli.ts';
import { faultOf } from '../support/service.ts';
import { KEY, withGumloop } from './setup.ts';

// Waits are recorded instead of taken.
const waits = vi.hoisted(() => []);
vi.mock('node:timers/promises', () => ({ setTimeout: async (ms) => void waits.push(ms) }));

function stopClock() {
  waits.length = 0;
  vi.useFakeTimers({ toFake: ['Date', 'performance'], now: Date.parse('2027-01-01T00:00:00Z') });
  onTestFinished(() => void vi.useRealTimers());
}

const drop = (_, response) => void response.destroy();
const inTurn =
  (...replies) =>
  (request, response) => {
    const reply = replies.length > 1 ? replies.shift() : replies[0];
    return typeof reply === 'function' ? reply(request, response) : reply;
  };
const failure = (status, code, headers = {}) => [status, { error: { code, message: 'It failed.' } }, headers];
const busy = (after) => failure(429, 'rate_limited', { 'retry-after': after });
const READ = ['retrieve_session', { session_id: 's1' }];
const WRITE = ['send_message', { session_id: 's1', input: 'Hi', confirm: true }];

describe.each(['gumloop', 'countersign'])('on a %s account', (kind) => {
  const start = (answer, settings = {}) => withGumloop(answer, { account: { kind }, settings });

  test('a read is retried after the wait that Retry-After names, twice at most', async () => {
    stopClock();
    const eased = await start(inTurn(busy('3'), busy('Fri, 01 Jan 2027 00:00:07 GMT'), [200, { ok: true }]));
    expect(await eased.call(...READ)).toEqual({ ok: true });
    expect(waits).toEqual([3_000, 7_000]);
    for (const [reply, requests] of [
      [busy('1'), 3],
      [busy('11'), 1],
      [failure(429, 'rate_limited'), 1],
    ]) {
      const account = await start(inTurn(reply));
      expect([(await faultOf(account.call(...READ))).code, account.requests.length]).toEqual([
        'rate_limited',
        requests,
      ]);
    }
    expect(await (await start(inTurn(drop, [200, { ok: true }]))).call(...READ)).toEqual({ ok: true });
  });

  test.each([
    ['a dropped connection', drop],
    ['a reply that breaks off', (_, response) => void response.write('{"sess', () => response.destroy())],
    ['a 500', failure(500, 'internal_error')],
    ["a proxy's 502", [502, '<html>Bad gateway</html>', { 'content-type': 'text/html' }]],
    [
      'a 503 with Retry-After',
      [
        503,
        { error: { code: 'unavailable', message: 'No store.', details: { retry_after_seconds: 1 } } },
        { 'retry-after': '1' },
      ],
    ],
    ['a 200 that is not JSON', [200, 'OK']],
    ['a 303', [303, '', { location: '/result' }]],
  ])('a write that meets %s is outcome_unknown, names the read that tells, and is not resent', async (_, reply) => {
    const account = await start(inTurn(reply));
    const fault = await faultOf(account.call(...WRITE));
    expect([fault.code, account.requests.length]).toEqual(['outcome_unknown', 1]);
    expect(fault.next).toMatchObject([{ call: 'retrieve_session', input: { account: expect.any(String) } }]);
  });

  test('a write that was refused, or never left, says so and is not resent', async () => {
    const account = await start(inTurn(busy('1')));
    expect([(await faultOf(account.call(...WRITE))).code, account.requests.length]).toEqual(['rate_limited', 1]);
    const absent = await start();
    await absent.close();
    expect((await faultOf(absent.call(...WRITE))).code).toBe('unreachable');
  });

  test('a redirect is refused, and its target gets nothing', async () => {
    const target = await recordingServer();
    for (const status of [301, 302, 307, 308]) {
      const account = await start(() => [status, '', { location: target.url }]);
      for (const call of [READ, WRITE]) expect((await faultOf(account.call(...call))).code).toBe('redirect_refused');
    }
    expect(target.requests).toEqual([]);
  });

  test('a key that a reply echoes is masked', async () => {
    const echo = `${KEY} ${encodeURIComponent(KEY)}`;
    const error = { code: 'invalid_token', message: `Bad key ${echo}`, details: { echo } };
    const account = await start(inTurn([401, { error }], [500, { error }], [200, { echo }]));
    const outputs = [
      await faultOf(account.call(...READ)),
      await faultOf(account.call(...WRITE)),
      await account.call(...READ),
    ];
    for (const output of outputs) {
      expect(JSON.stringify(output)).toContain('[secret] [secret]');
      expect(JSON.stringify(output)).not.toContain('0123456789');
    }
  });
});

test.each([
  ['before its reply', () => undefined],
  ['within its reply', (_, response) => void response.write('{')],
])('a write that times out %s is outcome_unknown', async (_, answer) => {
  const gumloop = await withGumloop(answer, { settings: { GUMLOOP_REQUEST_TIMEOUT_MS: '1000' } });
  await expect(gumloop.call(...WRITE)).rejects.toThrow(/unknown \(timed_out\)/);
  expect(gumloop.requests).toHaveLength(1);
});

test('requests to Gumloop start 150 ms apart, and GUMLOOP_MAX_RETRIES sets the retries', async () => {
  stopClock();
  const paced = await withGumloop(undefined, { settings: { GUMLOOP_MIN_REQUEST_INTERVAL_MS: '' } });
  await Promise.all([READ, WRITE, READ].map((call) => paced.call(...call)));
  expect(waits).toEqual([150, 300]);
  const impatient = await withGumloop(inTurn(busy('1')), { settings: { GUMLOOP_MAX_RETRIES: '0' } });
  await expect(impatient.call(...READ)).rejects.toThrow(/Try again in 1 s/);
  expect(impatient.requests).toHaveLength(1);
});

test.each([
  [0, undefined, [200, {}]],
  [2, 'interaction_not_in_terminal_state', failure(409, 'interaction_not_in_terminal_state')],
  [3, 'not_found', [404, 'Not found']],
  [4, 'invalid_token', failure(401, 'invalid_token')],
  [4, 'permission_denied', failure(403, 'permission_denied')],
  [5, 'outcome_unknown', failure(500, 'internal_error')],
  [7, 'gummie_rate_limit', [429, { error: 'gummie_rate_limit' }]],
  [10, 'no_credentials', undefined],
])('the exit code is %i for %s', async (code, error, reply) => {
  const gumloop = await withGumloop(() => reply, { account: reply ? {} : { api_key: undefined } });
  const result = await runCli(gumloop.environment, ['cancel_session', '--session_id', 's1', '--confirm']);
  expect([result.code, result.error?.code, result.stdout.trim()]).toEqual([code, error, error ? '' : '{}']);
});
