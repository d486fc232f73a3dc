import { expect, test } from 'vitest';
import { googleStandIn, rowsOf } from '../support/google.ts';
import { httpMcp } from '../support/mcp.ts';
import { CLIENT, signedIn } from '../support/oauth-provider.ts';
import { serverInProcess } from '../support/server.ts';
import { faultOf } from '../support/service.ts';
import { source } from '../support/workflows.ts';

const AT = { app: 'sheets', connection: 'google' };
const SHEET = { spreadsheet: 'sheet-1', sheet: 77, headerRow: 1 };
const NEW = { app: 'sheets', name: 'google', settings: { ...CLIENT, apiKey: 'the-api-key' } };
// 46447 is 1 March 2027.
const day = (days, type = 'DATE') => ({ days, type });
const ORDERS = [
  ['Id', ' Name ', null, 'Due', 'Paid', 'Name'],
  [7, 'Ada', 'beside', day(46447), true, '007'],
  [],
  [8, 'Bo', null, day(46448.75, 'DATE_TIME'), false, day(1.5, 'TIME')],
  [null, null, null, null, false],
];

async function setUp(rows = ORDERS, isPicked = true) {
  const google = await googleStandIn(rows);
  const server = await serverInProcess({ apps: [google.app] });
  await signedIn(server, NEW);
  const pick = (file = 'sheet-1') => server.call('pick_file', { connection: 'google', file });
  if (isPicked) {
    google.granted.add('sheet-1');
    await pick();
  }
  const act = (action, input) =>
    server.call('test_action', { ...AT, action, input: { ...SHEET, ...input }, confirm: true });
  const find = async (input) => (await act('findRows', input)).data.rows;
  return { google, server, pick, act, find };
}

test('the built-in app asks Google for the drive.file scope alone, with offline access', async () => {
  const server = await serverInProcess();
  const url = new URL((await server.call('create_connection', { ...NEW, app: 'google-sheets' })).authorization_url);
  expect(url.origin).toBe('https://accounts.google.com');
  expect(Object.fromEntries(url.searchParams)).toMatchObject({
    scope: 'https://www.googleapis.com/auth/drive.file',
    access_type: 'offline',
  });
});

test("the owner's page gets what Google's picker needs, and a pick counts once Google confirms it", async () => {
  const { google, server, pick } = await setUp(ORDERS, false);
  const mcp = await httpMcp(server);
  const resolve = (input) => mcp.call('resolve_parameters', { ...AT, action: 'appendRow', input });
  expect((await resolve()).data[0]).toMatchObject({
    key: 'spreadsheet',
    type: 'embedded',
    pick_url: expect.any(String),
  });
  const { picker } = await server.call('list_pickable_files', { connection: 'google' });
  expect(picker).toMatchObject({
    kind: 'google',
    access_token: google.provider.access[0],
    developer_key: 'the-api-key',
    app_id: '4815162342',
  });
  expect((await faultOf(pick())).message).toContain('was picked with this Google account');
  expect((await faultOf(pick('../../drive/v3/about'))).code).toBe('not_found');

  google.granted.add('sheet-1');
  await pick();
  const { picked } = (await resolve()).data[0];
  expect(picked).toEqual({ id: 'sheet-1', label: 'Shop' });
  expect((await resolve({ spreadsheet: picked })).data[1].preview.map(({ id }) => id)).toEqual([0, 77]);
  const { data, complete } = await resolve({ spreadsheet: picked, sheet: "Bob's orders" });
  expect(complete).toBe(true);
  expect(data.slice(3).map(({ key, type }) => `${key} ${type}`)).toEqual([
    'fields.Id number',
    'fields.Name text',
    'fields.Due date',
    'fields.Paid boolean',
    'fields.Name (F) text',
  ]);
});

test('rows keep their types, dates come in ISO form, and empty rows are passed over', async () => {
  const { find } = await setUp();
  expect(await find()).toEqual([
    { Id: 7, Name: 'Ada', Due: '2027-03-01', Paid: true, 'Name (F)': '007' },
    { Id: 8, Name: 'Bo', Due: '2027-03-02T18:00:00', Paid: false, 'Name (F)': '36:00:00' },
  ]);
  const ids = async (column, value) => (await find({ column, value })).map(({ Id }) => Id);
  expect([
    await ids('Id', '7'),
    await ids('Name (F)', 7),
    await ids('Paid', 'no'),
    await ids('Due', '2027-03-02 18:00'),
  ]).toEqual([[7], [], [8], [8]]);
  expect((await faultOf(find({ column: 'Id' }))).message).toContain('go together');
});

test('a title above the header is not read as the header', async () => {
  const { find } = await setUp([['Orders of March'], [], ['Id', 'Name'], [1, 'Ada']]);
  expect(await find({ headerRow: undefined })).toEqual([{ Id: 1, Name: 'Ada' }]);
  expect(await find({ headerRow: 3 })).toEqual([{ Id: 1, Name: 'Ada' }]);
  expect((await faultOf(find({ headerRow: 2 }))).message).toContain('Row 2 names no column');
  expect((await faultOf(find({ sheet: 'Empty', headerRow: undefined }))).message).toContain('names no column');
});

test("an appended formula stays text, and a date becomes a date on the spreadsheet's clock", async () => {
  const { google, act, find } = await setUp();
  await act('appendRow', { fields: { Id: '9', Name: '=IMPORTDATA("x")', Due: '2027-07-01T10:00:00Z' } });
  expect(
    google.sheet.rows
      .at(4)
      .slice(0, 3)
      .map(({ value }) => value),
  ).toEqual([{ numberValue: 9 }, { stringValue: '=IMPORTDATA("x")' }, undefined]);
  expect((await find({ column: 'Id', value: 9 }))[0].Due).toBe('2027-07-01T12:00:00');
});

test.each([0, 2, 1000, 2500])(
  'a row goes right under the last of %i, above the boxes and formulas laid out below',
  async (count) => {
    const laidOut = [{ type: 'CURRENCY' }, false, { formula: '=A2*2', shows: 0 }];
    const { google, act } = await setUp([
      ['Amount', 'Paid', 'Twice'],
      ...Array.from({ length: count }, () => [1, true, { formula: '=A2*2', shows: 2 }]),
      ...Array.from({ length: 1500 }, () => laidOut),
    ]);
    await Promise.all([5, 6].map((Amount) => act('appendRow', { fields: { Amount } })));
    const added = google.sheet.rows.slice(count + 1, count + 3);
    expect(added.map(([amount]) => amount.value.numberValue).sort()).toEqual([5, 6]);
    for (const [amount, paid] of added)
      expect([amount.format, paid.value]).toEqual([{ type: 'CURRENCY' }, { boolValue: false }]);
    expect(google.sheet.rows.slice(count + 3)).toEqual(rowsOf(Array.from({ length: 1500 }, () => laidOut)));
  },
);

test('an appended row keeps the formats that were set beforehand, and takes those of its columns elsewhere', async () => {
  const { google, act } = await setUp([
    ['Share', null, 'Price', 'Cost', 'Due'],
    [day(0.5, 'PERCENT'), null, null, null, day(46447)],
    [null, { type: 'TEXT' }, { type: 'CURRENCY' }, { type: 'CURRENCY' }],
  ]);
  await act('appendRow', { fields: { Share: 0.25, Price: 3, Due: '2027-03-02' } });
  expect(google.sheet.rows).toHaveLength(3);
  expect(google.sheet.rows[2].map(({ format }) => format?.type)).toEqual([
    'PERCENT',
    'TEXT',
    'CURRENCY',
    'CURRENCY',
    'DATE',
  ]);
});

test('a sign-in that Google would end after seven days is refused unless it is a trial, and its end is explained', async () => {
  const google = await googleStandIn(ORDERS);
  const server = await serverInProcess({ apps: [google.app] });
  google.provider.extra = { refresh_token_expires_in: 604_799 };
  await expect(signedIn(server, NEW)).rejects.toThrow('"Publish app"');
  await signedIn(server, { ...NEW, settings: { ...NEW.settings, trial: true } });
  google.provider.revoked = true;
  expect(await faultOf(server.call('pick_file', { connection: 'google', file: 'sheet-1' }))).toMatchObject({
    code: 'reconnect_needed',
    message: expect.stringContaining('"Testing"'),
  });
});

test('updateRow changes only the given cells of exactly one row', async () => {
  const { google, act, find } = await setUp([...ORDERS, [9, 'Bo']]);
  const { data } = await act('updateRow', { column: 'Id', value: 8, fields: { Paid: true, Due: null } });
  expect(data.row).toEqual({ Id: 8, Name: 'Bo', Due: null, Paid: true, 'Name (F)': '36:00:00' });
  expect(await find({ column: 'Id', value: 8 })).toEqual([data.row]);
  await act('updateRow', { column: 'Id', value: 9, fields: { Due: '2027-03-05', 'Name (F)': '=1+1' } });
  expect(await find({ column: 'Id', value: 9 })).toMatchObject([
    { Due: expect.stringMatching(/^2027-03-05/), 'Name (F)': '=1+1' },
  ]);
  const before = structuredClone(google.sheet.rows);
  for (const [value, code] of [
    ['Bo', 'ambiguous'],
    ['Cy', 'not_found'],
  ]) {
    expect((await faultOf(act('updateRow', { column: 'Name', value, fields: { Id: 1 } }))).code).toBe(code);
  }
  expect(google.sheet.rows).toEqual(before);
});

test('updateRow changes the row that it found, or none, when someone edits the sheet between its requests', async () => {
  const START = [
    ['Id', 'Note'],
    [1, 'a'],
    [2, 'b'],
    [3, 'c'],
  ];
  const { google, act, find } = await setUp(START);
  const update = (verb, edit, fields = { Note: 'new' }) => {
    google.sheet.rows = rowsOf(START);
    google.hooks.before = (sent) => {
      if (!verb.test(sent)) return;
      google.hooks.before = undefined;
      edit(google.sheet.rows);
    };
    return act('updateRow', { column: 'Id', value: 2, fields });
  };
  const notes = async () => (await find({})).map(({ Id, Note }) => `${Id}${Note}`).join();
  for (const verb of [/^batchUpdate$/, /^batchUpdateBy/]) {
    await update(verb, (rows) => rows.splice(1, 0, ...rowsOf([[0, 'z']])));
    expect(await notes()).toBe('0z,1a,2new,3c');
    expect((await faultOf(update(verb, (rows) => rows.splice(2, 1)))).code).toBe('not_found');
    expect(await notes()).toBe('1a,3c');
  }
  await update(/^batchUpdate$/, (rows) => rows.map((row, at) => row.splice(1, 0, ...rowsOf([[at ? 'x' : 'New']])[0])));
  expect(await find({ column: 'Id', value: 2 })).toEqual([{ Id: 2, New: 'x', Note: 'new' }]);

  // Sorting a range moves cells and not rows.
  const sort = (rows) => rows[2].splice(0, 2, ...rows[3].splice(0, 2, ...rows[2]));
  await update(/^batchUpdate$/, sort);
  expect(await notes()).toBe('1a,3c,2new');
  for (const fields of [{ Note: 'new' }, { Id: 9 }]) {
    const [ask] = (await update(/^batchUpdateBy/, sort, fields)).pending_approvals;
    expect(ask).toMatchObject({
      reason: 'outcome_unknown',
      description: expect.stringContaining('{"Id":3,"Note":"c"}'),
    });
  }
});

test("updateRow does not take the date format that it sets for someone else's change", async () => {
  const rows = () => [['Due'], [day(46447.5, 'DATE_TIME')], [day(46448)]];
  const { google, server, act } = await setUp(rows());
  const update = () => act('updateRow', { column: 'Due', value: '2027-03-01T12:00:00', fields: { Due: '2027-03-05' } });
  expect((await update()).data.row).toEqual({ Due: '2027-03-05' });

  google.sheet.rows = rowsOf(rows());
  await server.call('set_ask_policy', { connection: 'google', ask_policy: 'writes' });
  const { run_id, pending_approvals } = await update();
  expect((await server.answer(run_id, pending_approvals[0].action_request_id)).session.state).toBe('completed');
});

test('a file that is withdrawn while a write waits for approval is not written', async () => {
  const { google, server, act } = await setUp();
  await server.call('set_ask_policy', { connection: 'google', ask_policy: 'writes' });
  const { run_id, pending_approvals } = await act('appendRow', { fields: { Id: 9 } });
  await server.call('unpick_file', { connection: 'google', file: 'sheet-1' });
  await server.answer(run_id, pending_approvals[0].action_request_id);
  await expect
    .poll(async () => (await server.call('fetch', { id: run_id })).error?.message, { timeout: 20_000 })
    .toContain('picked');
  expect(google.sheet.rows).toHaveLength(ORDERS.length);
});

test('newRow gives each added row once, while others are deleted, sorted and edited', async () => {
  const { google, server } = await setUp([
    ['Id', 'Note'],
    [1, 'a'],
    [2, 'b'],
    [3, 'c'],
    [4, 'd'],
  ]);
  const input = { ...SHEET, column: 'Id' };
  expect((await server.call('test_action', { ...AT, trigger: 'newRow', input })).data.map(({ Id }) => Id)).toEqual([
    4, 3, 2,
  ]);
  const connected = await server.services.apps.connect({ space: '1', personId: 'owner' }, 'sheets');
  const eventIds = [];
  let cursor;
  const pollWith = async (rows) => {
    google.sheet.rows = rowsOf([['Id', 'Note'], ...rows]);
    const result = await server.services.appCaller.call(connected, 60_000, (context) =>
      google.app.triggers.newRow.poll(context, input, cursor),
    );
    ({ cursor } = result);
    eventIds.push(...result.events.map(({ id }) => id));
    return [result.events.map(({ data }) => data.Note).join(), result.more];
  };
  expect(
    (
      await pollWith([
        [1, 'a'],
        [2, 'b'],
      ])
    )[0],
  ).toBe('');
  expect(
    await pollWith([
      [3, 'on top'],
      [2, 'edited'],
      [null, 'unfinished'],
    ]),
  ).toEqual(['on top', false]);
  expect(
    await pollWith([
      [2, 'edited'],
      [3, 'on top'],
      [4, 'finished'],
      [2, 'same id'],
    ]),
  ).toEqual(['finished,same id', false]);
  expect(await pollWith([])).toEqual(['', false]);
  const pasted = Array.from({ length: 600 }, (_, id) => [id, 'x']);
  expect([(await pollWith(pasted))[1], (await pollWith(pasted))[1]]).toEqual([true, false]);
  expect(new Set(eventIds).size).toBe(603);
});

test.each([
  ['at the end', []],
  ['above unticked boxes', [[null, null, false]]],
])('appendRows adds its rows in order %s, in requests of the size that Google recommends', async (_, below) => {
  const { google, act, find } = await setUp([['Id', 'Name', 'Paid'], [0, 'Ada', true], ...below]);
  const rows = Array.from({ length: 5_000 }, (_, at) => ({ Id: at + 1, Name: `=n${at}`, Paid: at % 2 === 0 }));
  expect((await faultOf(act('appendRows', { rows: rows.with(7, { Id: 'x' }) }))).message).toContain(
    'row 8, column "Id"',
  );
  expect((await act('appendRows', { rows })).data).toEqual({ written: 5_000 });
  expect((await find({})).slice(1)).toEqual(rows);
  const sizes = google.api.requests.filter(({ path }) => path.endsWith(':batchUpdate')).map(({ text }) => text.length);
  expect(sizes.map((size) => size < 2_000_000)).toEqual([true, true]);
});

test('an ask for updateRow shows the row, and comes again if it has changed', async () => {
  const { server, act, find } = await setUp();
  const ada = { column: 'Id', value: 7 };
  const step = {
    id: 'set',
    ...AT,
    action: 'updateRow',
    params: { ...SHEET, ...ada, fields: { Name: 'Al' } },
    approval: true,
  };
  const run = await server.run((await server.publish(source([step]))).id);
  const accept = async ({ pending_approvals: [ask] }) => {
    await server.answer(run.id, ask.action_request_id);
    return server.call('fetch', { id: run.id });
  };
  expect(run.pending_approvals[0].change).toMatchObject({ before: { Name: 'Ada' }, after: { Id: 7, Name: 'Al' } });
  await act('updateRow', { ...ada, fields: { Paid: false } });
  const again = await accept(run);
  expect(again.pending_approvals[0].change.before).toMatchObject({ Name: 'Ada', Paid: false });
  await accept(again);
  expect(await find(ada)).toMatchObject([{ Name: 'Al' }]);
});
