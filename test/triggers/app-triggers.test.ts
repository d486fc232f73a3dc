import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { Fault } from '../../src/core/fault.ts';
import { scratch } from '../support/server.ts';
import { appWith, deliveries, feedApp, keeping, MINUTE, receiver, republish, timedServer } from './support.ts';

const watching = (options = '', rest = '') =>
  keeping(`{app: feed, trigger: newItem, ${options}}`, 'trigger.output.id', rest);
const items = (from, count, second) =>
  Array.from({ length: count }, (_, index) => ({ id: `i${from + index}`, second }));
const statusOf = async (server, id) => (await server.call('fetch', { id })).triggers[0];

async function feedServer() {
  const { feed, app } = feedApp();
  const server = await timedServer({ apps: [app] });
  return { feed, server, writes: server.probe.writes };
}

test('trigger/republish-gap: neither a test nor a republish moves the cursor', async () => {
  const { feed, server, writes } = await feedServer();
  feed.items.push(...items(0, 1, 5));
  const { id } = await server.publish(watching('every: 5m'));
  await server.move(2 * MINUTE);
  feed.items.push(...items(1, 1, 120));
  await server.move(MINUTE);
  await server.call('test_action', { app: 'feed', trigger: 'newItem', connection: 'feed', input: {} });
  await republish(server, id, watching('every: 5m', 'output: edited'));
  await server.move(2 * MINUTE);
  await server.move(5 * MINUTE);
  expect(writes).toEqual(['i1']);
});

test('trigger/missed-poll: a failed page is reported and read again, and each item has one run', async () => {
  const { feed, server, writes } = await feedServer();
  const { id, triggers } = await server.publish(watching());
  expect(triggers).toMatchObject([{ every_seconds: 60 }]);
  feed.items.push(...items(0, 25, 7));
  feed.failing.add(2);
  await server.move(MINUTE);
  expect(writes).toHaveLength(10);
  expect(await statusOf(server, id)).toMatchObject({ failures: 1, error: { message: 'Page 2 failed.' } });
  feed.failing.clear();
  feed.items.push(...items(25, 5, 7));
  for (let count = 0; count < 3; count++) await server.move(MINUTE);
  expect(writes.toSorted()).toEqual(feed.items.map((item) => item.id).sort());
  expect(await statusOf(server, id)).not.toHaveProperty('error');
  expect(await deliveries(server, id, 'failed')).toMatchObject([{ reason: { message: 'Page 2 failed.' } }]);
});

test('a poll that keeps failing is backed off, and announced once', async () => {
  const { feed, server } = await feedServer();
  const { url, requests } = await receiver();
  await server.call('create_connection', { app: 'webhook', name: 'alerts', settings: { url, secret: 'a secret' } });
  await server.publish(watching('', 'on_failure: {notify: alerts}'));
  feed.failing.add(1);
  feed.polls = 0;
  for (let count = 0; count < 16; count++) await server.move(MINUTE);
  // At 1, 2, 4, 8 and 16 minutes.
  expect(feed.polls).toBe(5);
  expect(requests).toMatchObject([
    { body: { type: 'trigger.failed', data: { error: { message: 'Page 1 failed.' } } } },
  ]);
});

test('the policy "all" stops a trigger, which goes on from where it stood once it may', async () => {
  const { feed, server, writes } = await feedServer();
  const { id } = await server.publish(watching());
  await server.call('set_ask_policy', { connection: 'feed', ask_policy: 'all' });
  feed.items.push(...items(0, 1, 7));
  feed.polls = 0;
  await server.move(MINUTE);
  expect([feed.polls, (await statusOf(server, id)).error.code]).toEqual([0, 'policy_forbids']);
  await expect(server.publish(watching())).rejects.toThrow(/ask policy/);
  await server.call('set_ask_policy', { connection: 'feed', ask_policy: 'writes' });
  await server.move(MINUTE);
  expect(writes).toEqual(['i0']);
});

test('a trigger that cannot find where to start refuses the publish', async () => {
  const { app } = feedApp();
  app.triggers.newItem.poll = () => Promise.reject(new Fault('unreachable', 'The feed is down.'));
  const server = await timedServer({ apps: [app] });
  await expect(server.publish(watching())).rejects.toThrow(/Nothing was published.*The feed is down/);
  expect((await server.call('fetch', { id: '1:workflow:keep' })).live_version).toBeNull();
});

test('new rows of a real SQLite table start runs, also those that came while the server was down', async () => {
  const path = join(scratch(), 'shop.db');
  const db = new Database(path).exec(
    "create table orders (id integer primary key autoincrement, item text); insert into orders values (1, 'old')",
  );
  onTestFinished(() => void db.close());
  let server = await timedServer();
  await server.call('create_connection', { app: 'sqlite', name: 'shop', settings: { path } });
  await server.publish(keeping('{app: sqlite, trigger: newRow, params: {table: orders}}', 'trigger.output.item'));
  db.exec("insert into orders (item) values ('lamp'), ('rug')");
  server = await server.restart(10 * MINUTE);
  await server.settle();
  await server.move(MINUTE);
  expect(server.probe.writes.toSorted()).toEqual(['lamp', 'rug']);
});

/** A service that shakes hands before it subscribes, and whose subscriptions lapse unless they are renewed. */
function callingApp() {
  const service = { hooks: new Map(), states: [], isDown: false };
  const webhook = {
    async subscribe(_, { topic }, url) {
      if (service.isDown) throw new Fault('app_error', `${url} was refused.`);
      expect(await (await fetch(`${url}?challenge=hello`)).text()).toBe('hello');
      service.hooks.set(url, topic);
      return { url, renewals: 0 };
    },
    unsubscribe: async (_, __, { url }) => void service.hooks.delete(url),
    renew: { cron: '0 * * * *', run: async (_, __, state) => ({ ...state, renewals: state.renewals + 1 }) },
    async receive(_, __, state, { query, body }) {
      if (query.challenge) return { events: [], reply: { status: 200, body: query.challenge } };
      service.states.push(state);
      return { events: [{ id: body.id, data: body }], state: { ...state, last: body.id } };
    },
  };
  const parameters = [{ key: 'topic', label: 'Topic', type: 'text' }];
  const app = appWith('caller', {
    called: { title: 'Called', description: 'It calls.', parameters, sample: async () => [], webhook },
  });
  return { service, app };
}

const called = (topic, rest = '') =>
  keeping(`{app: caller, trigger: called, params: {topic: ${topic}}}`, 'trigger.output.id', rest);
const post = async (url, id) => (await fetch(url, { method: 'POST', body: JSON.stringify({ id }) })).status;

test("an app's webhook is subscribed once, renewed, moved with its params, and ended", async () => {
  const { service, app } = callingApp();
  const server = await timedServer({ apps: [app] });
  const { id, triggers } = await server.publish(called('orders'));
  await server.settle();
  const { url } = triggers[0];
  await republish(server, id, called('orders', 'output: edited'));
  await server.settle();
  expect([...service.hooks]).toEqual([[url, 'orders']]);
  expect([await post(url, 'e1'), await post(url, 'e1')]).toEqual([200, 200]);
  await server.move(60 * MINUTE);
  await post(url, 'e2');
  expect(service.states.at(-1)).toEqual({ url, renewals: 1, last: 'e1' });

  await republish(server, id, called('refunds'));
  await server.settle();
  expect([[...service.hooks.values()], await post(url, 'e3')]).toEqual([['refunds'], 404]);
  await server.call('delete_workflow', { id, confirm: true });
  await server.settle();
  expect([service.hooks.size, server.probe.writes]).toEqual([0, ['e1', 'e2']]);
});

test('a subscription that fails is shown without its address, and tried again', async () => {
  const { service, app } = callingApp();
  const server = await timedServer({ apps: [app] });
  service.isDown = true;
  const { id } = await server.publish(called('orders'));
  await server.settle();
  expect(await statusOf(server, id)).toMatchObject({
    subscribed: false,
    error: { message: expect.stringContaining('/hooks/[secret]') },
  });
  service.isDown = false;
  await server.move(MINUTE);
  expect(await statusOf(server, id)).toMatchObject({ subscribed: true });

  const { triggers } = await server.call('rotate_trigger_url', { id, confirm: true });
  await server.settle();
  expect([...service.hooks]).toEqual([[triggers[0].url, 'orders']]);
});

test('a poll that finds nothing stores only an occasional checkpoint, and still shows when it last looked', async () => {
  const { feed, server, writes } = await feedServer();
  const { id } = await server.publish(watching());
  const stored = () => server.services.store.db.selectFrom('watches').selectAll().executeTakeFirst();
  const before = await stored();
  for (let count = 0; count < 4; count++) await server.move(MINUTE);
  expect([feed.polls, await stored()]).toEqual([5, before]);
  expect(await statusOf(server, id)).toMatchObject({
    checked_at: '2027-01-01T10:04:00.000Z',
    next_at: '2027-01-01T10:05:00.000Z',
  });
  await server.move(MINUTE);
  const now = server.clock.now();
  expect(await stored()).toEqual({ ...before, checked_at: now, due_at: now + MINUTE });

  const restarted = await server.restart(1_000);
  await restarted.settle();
  expect(feed.polls).toBe(6);
  feed.items.push(...items(0, 1, 5));
  await restarted.move(MINUTE);
  expect(writes).toEqual(['i0']);
});
