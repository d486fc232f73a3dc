import { expect, test, vi } from 'vitest';
import { parseJson } from '../../src/core/json.ts';
import { probeServer, source, write } from '../support/workflows.ts';
import { announcingServer, answer, askOf } from './support.ts';

const pay = (approval = true) => write('pay', '{{ trigger.input.value }}', { approval });

async function inFull(client, id) {
  let text = '';
  for (let cursor; cursor !== null; ) {
    const piece = await client.call('fetch', { id, cursor });
    text += piece.text;
    cursor = piece.next_cursor;
  }
  return parseJson(text);
}

test('a list of asks loads no large arguments and says that it shortens them, and what runs is whole', async () => {
  const server = await probeServer();
  const { id } = await server.publish(source([pay()]));
  const value = `${'😀"'.repeat(260_000)}the end`;
  const run = await server.run(id, { value });
  const load = vi.spyOn(server.services.runs.values, 'load');

  const { items } = await server.call('list', { type: 'ask' });
  for (const shown of [items[0], run.pending_approvals[0], await server.call('fetch', { id: askOf(run) })]) {
    expect(shown.shortened).toContain('#arguments');
    expect(shown.arguments.value).toMatch(/more characters]$/);
  }
  expect(load).not.toHaveBeenCalled();

  expect((await inFull(server, `${askOf(run)}#arguments`)).value === value).toBe(true);
  expect(load).toHaveBeenCalledOnce();

  const approval_responses = [{ action_request_id: askOf(run), action: 'accept' }];
  const refusal = await server
    .call('resolve_session_approvals', { session_id: run.id, approval_responses })
    .catch((e) => e);
  expect(refusal.details.summary).toMatch(/shortened here.*revision 1.*\/asks\//);
  await answer(server, run);
  expect(server.writes.map((each) => each === value)).toEqual([true]);
});

test('an ask shows arguments whole where a page has room for them', async () => {
  const server = await probeServer();
  const value = 'x'.repeat(200_000);
  const run = await server.run((await server.publish(source([pay()]))).id, { value });
  for (const shown of [run.pending_approvals[0], await server.call('fetch', { id: askOf(run) })])
    expect([shown.shortened, shown.arguments.value.length]).toEqual([undefined, value.length]);
});

test.each([
  [100_000, 120_000],
  [100_000, 10],
  [10, 100_000],
])('arguments of %i characters edited to %i run as edited, and the audit log has both whole', async (from, to) => {
  const server = await probeServer();
  const [before, after] = ['a'.repeat(from), 'b'.repeat(to)];
  const run = await server.run((await server.publish(source([pay({ editable: true })]))).id, { value: before });
  await answer(server, run, { response: { arguments: { value: after } } });
  expect(server.writes).toEqual([after]);
  expect((await server.call('fetch', { id: askOf(run) })).arguments).toEqual({ value: after });
  const [{ details }] = (await server.call('list_audit', { subject: askOf(run) })).items;
  expect([details.edited_from.value, details.arguments.value]).toEqual([before, after]);
});

test('asks whose large arguments differ only at the end are each announced, with the cut marked', async () => {
  const server = await announcingServer();
  const { id } = await server.publish(source([pay({ notify: 'hook' })]));
  for (const end of ['1', '2']) {
    await server.run(id, { value: 'x'.repeat(100_000) + end });
    await server.settle();
  }
  expect(server.posted().map((body) => JSON.stringify(body).includes('#arguments'))).toEqual([true, true]);
});

test('lists of asks and audit entries that are large for any other reason give each one once', async () => {
  const server = await probeServer();
  const step = { id: 'ask', checkpoint: { title: 'Go?', description: '{{ trigger.input.text }}' } };
  const { id } = await server.publish(source([step]));
  const runs = [];
  for (let count = 0; count < 5; count++) runs.push(await server.run(id, { text: 'x'.repeat(900_000) }));
  const all = async (name, input, cursor) => {
    const { items, next_cursor } = await server.call(name, { ...input, cursor });
    return next_cursor ? [...items, ...(await all(name, input, next_cursor))] : items;
  };
  const newestFirst = runs.map(askOf).reverse();
  expect((await all('list', { type: 'ask' })).map((ask) => ask.id)).toEqual(newestFirst);
  for (const run of runs) await answer(server, run);
  expect((await all('list_audit', { event: 'ask.accepted' })).map(({ subject }) => subject)).toEqual(newestFirst);
});
