import { expect, test, vi } from 'vitest';
import { airtableStandIn, TOKEN, table } from '../support/airtable.ts';
import { fakeClock } from '../support/clock.ts';
import { serverInProcess } from '../support/server.ts';
import { faultOf } from '../support/service.ts';
import { probeServer, source, write } from '../support/workflows.ts';

const AT = { app: 'airtable', connection: 'crm' };
const ORDERS = { applicationId: 'appSales', tableId: 'tblOrders' };
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

async function setUp(options = {}) {
  const airtable = await airtableStandIn();
  const server = await probeServer(options);
  await server.call('create_connection', { app: 'airtable', name: 'crm', settings: airtable.settings });
  const act = (action, input) =>
    server.call('test_action', { ...AT, action, input: { ...ORDERS, ...input }, confirm: true });
  const find = async (field, value) => (await act('findRecords', { field, value })).data.records.map(({ id }) => id);
  const connected = await server.services.apps.connect({ space: '1', personId: 'owner' }, 'airtable');
  const within = (timeoutMs, work) => server.services.appCaller.call(connected, timeoutMs, work);
  const poll = (cursor) => within(60_000, (context) => connected.app.triggers.newRecord.poll(context, ORDERS, cursor));
  return {
    airtable,
    server,
    act,
    find,
    poll,
    within,
    connected,
    add: (fields, created) => airtable.add('tblOrders', fields, created).id,
  };
}

test('a connection is checked, and takes its address and token as people paste them', async () => {
  const airtable = await airtableStandIn();
  const server = await serverInProcess();
  const connect = (settings) =>
    server.call('create_connection', { app: 'airtable', name: 'crm', settings: { ...airtable.settings, ...settings } });
  const refused = await faultOf(connect({ token: 'patWrong' }));
  expect(refused.details.cause).toBe('reconnect_needed');
  expect(refused.message).not.toMatch(/connect.app/);
  expect((await faultOf(connect({ baseUrl: 'api.airtable.com' }))).code).toBe('invalid_settings');
  expect(await connect({ token: ` ${TOKEN} `, baseUrl: `${airtable.service.url}/v0/` })).toMatchObject({
    destination: airtable.service.url,
  });
});

test('findRecord gives the one match with its empty cells, and fails for none or several', async () => {
  const { act, add } = await setUp();
  const [id] = [add({ Name: 'Ada', Total: 5, Paid: false }), add({ Name: 'Bo' }), add({ Name: 'Bo' })];
  const find = (value) => act('findRecord', { field: 'Name', value });
  expect((await find('Ada')).data).toMatchObject({
    id,
    fields: { Name: 'Ada', Total: 5, Paid: false, Due: null, Tags: [] },
  });
  expect((await faultOf(find('Cy'))).code).toBe('not_found');
  expect((await faultOf(find('Bo'))).code).toBe('ambiguous');
});

test('a value stays a value in the formula, however it is spelt and however long', async () => {
  const { find, add } = await setUp();
  const values = ["O'Brien", "x'!='", "\\'!='", 'back\\', '{Name} "two"\nlines', 'é'.repeat(5_000)];
  const ids = values.map((Name) => add({ Name }));
  for (const [index, value] of values.entries()) expect(await find('Name', value)).toEqual([ids[index]]);
  const shipped = add({ 'Ship.To {city}': 'Oslo' });
  expect(await find('Ship.To {city}', 'Oslo')).toEqual([shipped]);
});

test('a value is compared as the type of its field, and 0 finds no empty cell', async () => {
  const { find, add } = await setUp();
  const [zero, paid] = [add({ Total: 0, Name: '7' }), add({ Total: 7.5, Paid: true, Due: '2027-03-01' }), add({})];
  const found = [
    await find('Total', 0),
    await find('Total', '7.50'),
    await find('Paid', 'true'),
    await find('Due', '2027-03-01'),
    await find('Name', 7),
  ];
  expect(found).toEqual([[zero], [paid], [paid], [paid], [zero]]);
  expect((await faultOf(find('Total', '1)'))).message).toContain('needs a number');
});

test('findRecords reads every page, and never drops half a filter', async () => {
  const { act, add, within, connected } = await setUp();
  many(250, (Total) => add({ Total }));
  const { records } = await within(60_000, (context) => connected.app.actions.findRecords.run(context, ORDERS));
  expect(new Set(records.map(({ id }) => id)).size).toBe(250);
  expect((await act('findRecords', { limit: 3 })).data.records).toHaveLength(3);
  expect((await faultOf(act('findRecords', { value: 'x' }))).message).toContain('go together');
});

test('records are created and updated with typed values, and null empties a field', async () => {
  const { act, airtable } = await setUp();
  const fields = { Name: 'Ada', Total: '12.5', Paid: 'yes', Status: 'open', Tags: 'gift', Customer: 'rec9' };
  const { id } = (await act('createRecord', { fields })).data;
  const { data } = await act('updateRecord', { recordId: id, fields: { Name: null } });
  expect(data.fields).toMatchObject({
    Name: null,
    Total: 12.5,
    Paid: true,
    Status: 'Open',
    Tags: ['gift'],
    Customer: ['rec9'],
  });
  expect((await faultOf(act('createRecord', { fields: { Number: 1 } }))).message).toContain('is not a field');
  expect((await faultOf(act('updateRecord', { recordId: '..', fields: {} }))).message).toContain("not a record's id");
  expect(airtable.tableOf('tblOrders').records).toHaveLength(1);
});

test("a month's calls that are used up are not taken for a limit of 30 seconds", async () => {
  const { act, airtable } = await setUp();
  airtable.callsLeft = 0;
  const fault = await faultOf(act('findRecords', {}));
  expect(fault).toMatchObject({ code: 'quota_exceeded', message: expect.stringContaining('this month') });
  expect(fault.details.retry_after_seconds).toBeUndefined();
});

test("newRecord stays within the free plan's calls unless the source asks for more", async () => {
  const clock = fakeClock();
  const { server, airtable } = await setUp({ clock });
  const watching = (more) =>
    JSON.stringify({
      name: 'Watch',
      trigger: { ...AT, trigger: 'newRecord', params: ORDERS, ...more },
      steps: [{ id: 'a', set: 1 }],
    });
  const { id, triggers, diagnostics } = await server.publish(watching());
  expect(triggers).toMatchObject([{ every_seconds: 3600 }]);
  expect(diagnostics).toContainEqual(expect.objectContaining({ code: 'polled_rarely' }));
  // A saved connection has no cached lookups, as after an hour.
  await server.call('update_connection', { connection: 'crm', settings: airtable.settings });
  const before = airtable.callsLeft;
  clock.move(3_600_000);
  await expect.poll(async () => (await server.call('fetch', { id })).triggers[0].checked_at).toBeDefined();
  expect(before - airtable.callsLeft).toBe(1);
  expect((await server.publish(watching({ every: '1m' }))).triggers).toMatchObject([{ every_seconds: 60 }]);
});

test('a write that meets a 503 is in doubt, and one that meets a 429 is not', async () => {
  const { act, airtable } = await setUp();
  const answering = (status) => {
    airtable.service.interfere = ({ method }) => (method === 'POST' ? { status, body: 'No' } : undefined);
    return act('createRecord', { fields: { Name: 'Ada' } });
  };
  expect(await faultOf(answering(429))).toMatchObject({ code: 'rate_limited', details: { retry_after_seconds: 30 } });
  expect((await answering(503)).pending_approvals).toMatchObject([{ reason: 'outcome_unknown' }]);
});

test("calls at once stay under a base's rate limit, and one that cannot wait is not sent", async () => {
  const { act, airtable, within, connected } = await setUp();
  await Promise.all(many(12, (Total) => act('createRecord', { fields: { Total } })));
  const create = (timeoutMs) =>
    within(timeoutMs, (context) => connected.app.actions.createRecord.run(context, { ...ORDERS, fields: {} }));
  const patient = many(5, () => create(60_000));
  expect(await faultOf(create(1_000))).toMatchObject({ code: 'rate_limited', uncertain: false });
  await Promise.all(patient);
  expect(airtable.overruns).toBe(0);
  expect(airtable.tableOf('tblOrders').records).toHaveLength(17);
});

test('the checker knows which fields a record has', async () => {
  const { server } = await setUp();
  const steps = [{ id: 'find', ...AT, action: 'findRecord', params: { ...ORDERS, field: 'fld0', value: 'x' } }];
  const check = async (path) =>
    (
      await server.call('create', {
        type: 'workflow',
        dry_run: true,
        source: source(steps, { output: `{{ steps.find.output.fields.${path} }}` }),
      })
    ).diagnostics;
  for (const path of ['Number', 'Tags[0]', 'Customer[0]']) expect(await check(path)).toEqual([]);
  expect(await check('Totl')).toMatchObject([{ code: 'unknown_path' }]);
});

test('newRecord samples the newest, and starts a run for each record made after publishing', async () => {
  const clock = fakeClock();
  const { server, airtable, add } = await setUp({ clock });
  for (const age of [3, 1, 4, 2]) add({ Name: `${age} old` }, airtable.now - age * 1_000);
  const { data } = await server.call('test_action', { ...AT, trigger: 'newRecord', input: ORDERS });
  expect(data.map(({ fields }) => fields.Name)).toEqual(['1 old', '2 old', '3 old']);

  await server.publish(
    source([write('keep', '{{ trigger.output.fields.Name }}')], {
      trigger: { ...AT, trigger: 'newRecord', params: ORDERS },
    }),
  );
  add({ Name: 'new' });
  clock.move(3_600_000);
  await vi.waitFor(() => expect(server.writes).toEqual(['new']), 20_000);
});

test('trigger/missed-poll: newRecord gives each record once, through equal times, failed pages and lapsed offsets', async () => {
  const { airtable, poll, add } = await setUp();
  airtable.pageSize = 4;
  add({ Name: 'from before' });
  let { cursor } = await poll(undefined);
  const given = [];
  const next = async () => {
    const result = await poll(cursor);
    cursor = JSON.parse(JSON.stringify(result.cursor));
    given.push(...result.events.map(({ id }) => id));
    return result.more;
  };
  const made = many(22, () => add({}));
  airtable.service.interfere = ({ query }) => (query.has('offset') ? { status: 503 } : undefined);
  await faultOf(next());
  airtable.service.interfere = undefined;
  expect(await next()).toBe(true);
  airtable.iterators.clear();
  airtable.pageSize = 100;
  while (await next());

  // One becomes visible a minute after it was made.
  airtable.now += 60_000;
  await next();
  made.push(add({}, airtable.now - 60_000));
  airtable.now += 600_000;
  await next();
  await next();
  expect(given.toSorted()).toEqual(made.toSorted());
  expect(cursor.seen).toEqual({});
});

test('a field that no formula can name is refused', async () => {
  const { airtable, act } = await setUp();
  airtable.bases[0].tables.push(table('tblOdd', 'Odd', { '{a}{b}': 'singleLineText' }));
  expect((await faultOf(act('findRecord', { tableId: 'Odd', field: 'fld0', value: 'x' }))).message).toContain(
    'cannot name the field',
  );
});

test('createRecords says exactly what was written, and neither a retry nor a lost answer repeats a row', async () => {
  const { airtable, server } = await setUp();
  const rows = many(35, (at) => ({ Name: `n${at + 1}`, Status: 'open' }));
  const names = () =>
    airtable
      .tableOf('tblOrders')
      .records.map(({ fields }) => fields.Name)
      .reverse();
  airtable.service.interfere = ({ text }) =>
    text.includes('"n11"') ? { status: 422, body: { error: { type: 'INVALID_REQUEST', message: 'No.' } } } : undefined;
  const failed = await server.start([{ id: 'add', ...AT, action: 'createRecords', params: { ...ORDERS, rows } }]);
  expect(failed.error.message).toContain('Rows 1 to 10 were written, and rows 11 to 35 were not.');
  expect(names()).toHaveLength(10);

  airtable.service.interfere = ({ text }) => {
    if (!text.includes('"n21"')) return undefined;
    for (const { fields } of JSON.parse(text).records) airtable.add('tblOrders', fields);
    return { status: 503 };
  };
  const unsure = await server.call('retry_run', { id: failed.id, confirm: true });
  expect(unsure.pending_approvals[0].description).toMatch(
    /^Rows 1 to 20 were written. The batch of rows 21 to 30 was sent.*Rows 31 to 35 have not/,
  );
  const run = await server.decide(unsure, 'accept', { response: { values: { resolution: 'assume_done' } } });
  expect(names()).toEqual(rows.map(({ Name }) => Name));
  expect(run.steps[0].output).toEqual({
    written: 35,
    ids: airtable
      .tableOf('tblOrders')
      .records.map(({ id }) => id)
      .reverse()
      .fill(null, 20, 30),
  });
  expect(airtable.overruns).toBe(0);
});

test('an ask for updateRecord shows the record, and comes again if a person has changed it', async () => {
  const { airtable, server, add } = await setUp();
  const recordId = add({ Name: 'Ada', Total: 5, Number: 1 });
  const { fields } = airtable.tableOf('tblOrders').records[0];
  const params = { ...ORDERS, recordId, fields: { Total: 6 } };
  const first = await server.start([{ id: 'set', ...AT, action: 'updateRecord', params, approval: true }]);
  expect(first.pending_approvals[0].change).toMatchObject({ before: { Name: 'Ada', Total: 5 }, after: { Total: 6 } });
  fields.Paid = true;
  const second = await server.decide(first);
  expect([second.pending_approvals[0].change.before.Paid, fields.Total]).toEqual([true, 5]);
  // Airtable computes this field.
  fields.Number = 2;
  expect([(await server.decide(second)).state, fields.Total]).toEqual(['completed', 6]);
});
