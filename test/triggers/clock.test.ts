import { expect, test } from 'vitest';
import { RateLimit } from '../../src/identity/rate-limit.ts';
import { addRange } from '../../src/triggers/fired-times.ts';
import { faultOf } from '../support/service.ts';
import { deliveries, feedApp, keeping, MINUTE, receiver, timedServer } from './support.ts';

const DAY = 24 * 60 * MINUTE;
const checkOf = async (server, name) => (await server.call('check_server')).checks.find((check) => check.name === name);

/** Sets the clock back, and waits until the server has noticed. */
async function setBack(running, ms, { restarts = false } = {}) {
  const server = restarts ? await running.restart(-ms) : running;
  if (!restarts) server.clock.move(-ms);
  await expect.poll(async () => (await checkOf(server, 'clock')).status).toBe('warning');
  await server.settle();
  return server;
}

test.each([false, true])(
  'a clock that jumps a day ahead and back silences no trigger and repeats no time (restart: %s)',
  async (restarts) => {
    const { feed, app } = feedApp();
    let server = await timedServer({ apps: [app] });
    const { writes } = server.probe;
    const { id } = await server.publish(keeping('{schedule: {cron: "* * * * *", catch_up: 2}}', 'trigger.time'));
    await server.publish(keeping('{app: feed, trigger: newItem}', 'trigger.output.id'));
    await server.move(MINUTE);
    expect((await checkOf(server, 'clock')).status).toBe('ok');
    feed.items.push({ id: 'ahead', second: 1 });
    await server.move(DAY);
    const early = ['09:58', '09:59', '10:00', '10:01'].map((time) => `2027-01-02T${time}:00.000Z`);
    expect(writes.splice(0).sort()).toEqual(['2027-01-01T10:01:00.000Z', ...early, 'ahead']);

    server = await setBack(server, DAY, { restarts });
    expect((await checkOf(server, 'clock')).message).toContain('2027-01-02T10:01');
    feed.items.push({ id: 'back', second: 2 });
    await server.move(MINUTE);
    expect(writes.splice(0).sort()).toEqual(['2027-01-01T10:02:00.000Z', 'back']);

    await server.move('2027-01-02T09:56:00Z');
    writes.length = 0;
    for (let count = 0; count < 6; count++) await server.move(MINUTE);
    expect(writes).toEqual(['2027-01-02T09:57:00.000Z', '2027-01-02T10:02:00.000Z']);
    expect((await deliveries(server, id, 'missed'))[0].reason.code).toBe('already_run');
    expect((await checkOf(server, 'clock')).status).toBe('ok');
  },
);

test('what began while the clock ran ahead takes its own length, and an expiry keeps its date', async () => {
  const server = await timedServer();
  const statuses = [500, 200];
  const { url, requests } = await receiver(async () => [statuses.shift()]);
  await server.call('create_connection', {
    app: 'webhook',
    name: 'hook',
    settings: { url, secret: 'whsec_c2VjcmV0IGtleQ==' },
  });
  await server.move(DAY);
  const start = async (name, step) =>
    (await server.run((await server.publish(`name: ${name}\nsteps: [{id: one, ${step}}]`)).id, {}, { wait_seconds: 0 }))
      .id;
  const runs = [
    await start('Length', 'delay: 5m'),
    await start('Date', 'delay: {until: "2027-01-02T10:05:00Z"}'),
    await start('Ask', 'checkpoint: {title: Go?, notify: hook, expires_in: 5m}'),
  ];
  const limit = new RateLimit(server.services, 'test', { attempts: 2, seconds: 60 });
  for (let count = 0; count < 2; count++) await limit.take('key');
  await server.settle();
  const states = () => Promise.all(runs.map(async (id) => (await server.call('fetch', { id })).state));

  await setBack(server, DAY);
  expect((await faultOf(limit.take('key'))).details.retry_after_seconds).toBe(60);
  await server.move(4 * MINUTE);
  await limit.take('key');
  expect(requests).toHaveLength(2);
  expect(await states()).toEqual(['waiting', 'waiting', 'approval_required']);
  await server.move(MINUTE);
  expect(await states()).toEqual(['completed', 'waiting', 'approval_required']);
  const retention = server.services.store.db.selectFrom('timers').select('time').where('kind', '=', 'retention');
  expect(await retention.execute()).toEqual([{ time: server.clock.now() + 5 * MINUTE }]);
});

test('the record of fired times stays short, and forgets no time', () => {
  let ranges = [];
  for (let from = 0; from < 1_000; from += 10) ranges = addRange(ranges, { from, until: from + 5 });
  expect(ranges).toHaveLength(20);
  expect(ranges[0]).toEqual({ from: 0, until: 805 });
  expect(addRange(ranges, { from: 985, until: 990 }).at(-1)).toEqual({ from: 980, until: 995 });
});
