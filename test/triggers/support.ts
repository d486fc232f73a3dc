import { text } from 'node:stream/consumers';
import { expect } from 'vitest';
import { Fault } from '../../src/core/fault.ts';
import { REPEATING } from '../../src/store/timers/table.ts';
import { listening } from '../identity/support.ts';
import { fakeClock } from '../support/clock.ts';
import { probeApp } from '../support/probe-app.ts';
import { serverInProcess } from '../support/server.ts';

export const MINUTE = 60_000;

/** A server on a fake clock, with the probe app. */
export async function timedServer({
  start = undefined,
  apps = [],
  clock = fakeClock(start),
  probe = probeApp(),
  ...options
} = {}) {
  const server = await serverInProcess({ clock, apps: [probe.app, ...apps], ...options });
  /** Waits until no timer is due and no run is at work. */
  const settle = () =>
    expect
      .poll(
        async () => {
          const { db } = server.services.store;
          const dueTimers = async () => [
            ...(server.services.dispatch.timers.isIdle ? [] : ['a timer in this process']),
            ...(await db
              .selectFrom('timers')
              .select('kind')
              .where('time', '<=', clock.now())
              .where((where) => where.or([where('mark', '<>', REPEATING), where('owner', 'is', null)]))
              .execute()),
          ];
          const due = await dueTimers();
          const busy = await db
            .selectFrom('runs')
            .select('id')
            .where('state', 'in', ['queued', 'processing'])
            .execute();
          return [...due, ...busy, ...(await dueTimers())];
        },
        { interval: 5 },
      )
      .toEqual([]);
  return {
    ...server,
    clock,
    probe,
    settle,
    async move(to) {
      clock.move(to);
      await settle();
    },
    async restart(to = 0) {
      await server.stop();
      clock.move(to);
      return timedServer({ ...options, apps, clock, probe, environment: server.environment });
    },
  };
}

/** A workflow that hands `value` to the probe. */
export function keeping(trigger, value = 'trigger', rest = '') {
  return `name: Keep
trigger: ${trigger}
steps:
  - {id: keep, app: probe, action: write, params: {value: "{{ ${value} }}"}}
${rest}`;
}

export async function republish(server, id, source) {
  const { revision: expected } = await server.call('fetch', { id });
  const { revision } = await server.call('replace_source', { id, expected, source });
  return server.call('publish', { id, expected: revision, confirm: true });
}

export async function deliveries(server, id, outcome = undefined) {
  return (await server.call('list_deliveries', { id, outcome })).items;
}

/** A local HTTP server that keeps what it is sent. `answer` gives a status and a body. */
export async function receiver(answer = async () => [200, 'ok']) {
  const requests = [];
  const url = await listening(async (request, response) => {
    const raw = await text(request);
    const received = { headers: request.headers, raw, body: JSON.parse(raw) };
    requests.push(received);
    const [status, body, headers] = await answer(received);
    response.writeHead(status, headers).end(body);
  });
  return { requests, url: `${url}/services/secret-path` };
}

/**
 * An app whose items have timestamps of one second and come in pages of 10. Its cursor goes back to the start of the
 * last second seen, so it gives items again and again, as such feeds do.
 */
export function feedApp() {
  const feed = { items: [], failing: new Set(), polls: 0 };
  const newItem = {
    title: 'New item',
    description: 'An item was added.',
    parameters: [{ key: 'topic', label: 'Topic', type: 'text' }],
    sample: async () => feed.items.toReversed(),
    async poll(_, __, cursor) {
      feed.polls++;
      const newest = feed.items.at(-1)?.second ?? 0;
      if (!cursor) return { events: [], cursor: { second: newest + 1, page: 1 } };
      if (feed.failing.has(cursor.page)) throw new Fault('app_error', `Page ${cursor.page} failed.`);
      const since = feed.items.filter(({ second }) => second >= cursor.second);
      const events = since.slice((cursor.page - 1) * 10, cursor.page * 10).map((data) => ({ id: data.id, data }));
      const more = since.length > cursor.page * 10;
      const next = more ? { ...cursor, page: cursor.page + 1 } : { second: Math.max(newest, cursor.second), page: 1 };
      return { events, more, cursor: next };
    },
  };
  return { feed, app: appWith('feed', { newItem }) };
}

export function appWith(key, triggers) {
  const about = { key, name: key, description: 'For tests.', standing: true, settings: [] };
  return { ...about, destination: () => key, check: async () => {}, actions: {}, triggers };
}
