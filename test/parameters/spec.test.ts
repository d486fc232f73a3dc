import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { joined } from '../identity/support.ts';
import { httpMcp } from '../support/mcp.ts';
import { faultOf } from '../support/service.ts';
import { source } from '../support/workflows.ts';
import { errorsOf, field, fieldOf, keysOf, options, withAirtable, withParameters } from './setup.ts';

describe('the tool', () => {
  test('is read-only and idempotent, and requires only app and connection', async () => {
    const { mcp } = await withParameters([]);
    const tool = (await mcp.tools()).find(({ name }) => name === 'resolve_parameters');
    expect(tool.annotations).toMatchObject({ readOnlyHint: true, idempotentHint: true, openWorldHint: true });
    expect(tool.inputSchema.required.toSorted()).toEqual(['app', 'connection']);
    expect(Object.keys(tool.inputSchema.properties)).toEqual(expect.arrayContaining(['input', 'action', 'trigger']));
    expect(Object.keys(tool.outputSchema.properties)).toEqual(expect.arrayContaining(['status', 'data']));
  });

  test('answers the example with the ids that list and fetch give', async () => {
    const { mcp } = await withAirtable('findRecord');
    const app = (await mcp.call('list', { type: 'app' })).items.find(({ title }) => title === 'Airtable').id;
    const { actions, connections } = await mcp.call('fetch', { id: app });
    expect((await mcp.call('list', { type: 'connection', parent: app })).items[0].id).toBe(connections[0].id);
    const reply = await mcp.call('resolve_parameters', { app, action: actions[0].key, connection: connections[0].id });
    expect(reply.status).toBe('success');
    expect(reply.data[0]).toMatchObject({
      key: 'applicationId',
      label: 'Base',
      type: 'dropdown',
      required: true,
      dynamic: true,
      dependent: false,
    });
  });

  test('takes exactly one of action or trigger', async () => {
    const { resolve } = await withAirtable('findRecord');
    expect((await faultOf(resolve({}, { trigger: 'newRecord' }))).message).toContain(
      'exactly one of action or trigger',
    );
    expect((await faultOf(resolve({}, { action: undefined }))).message).toContain('exactly one of action or trigger');
    expect(keysOf(await resolve({ applicationId: 'appSales' }, { action: undefined, trigger: 'newRecord' }))).toEqual([
      'applicationId',
      'tableId',
    ]);
  });

  test('names what there is when the action or the connection is wrong', async () => {
    const { resolve } = await withAirtable('findRecord');
    expect((await faultOf(resolve({}, { action: 'findRecrd' }))).message).toContain('"findRecord"');
    expect((await faultOf(resolve({}, { connection: 'http' }))).message).toContain(
      'The connections to airtable are crm',
    );
  });

  test('grows as plain values are set, until an answer repeats', async () => {
    const { resolve, listOptions } = await withAirtable('findRecord');
    const input = {};
    const answers = [await resolve(input)];
    do {
      const next = answers.at(-1).data.find(({ key, dynamic }) => dynamic && !(key in input));
      if (next) input[next.key] = (await listOptions(next.key, { input })).data[0].id;
      answers.push(await resolve(input));
    } while (JSON.stringify(answers.at(-1)) !== JSON.stringify(answers.at(-2)));
    expect(answers.map((answer) => keysOf(answer).join())).toEqual([
      'applicationId,value',
      'applicationId,tableId,value',
      ...Array(3).fill('applicationId,tableId,field,value'),
    ]);
    expect(input).toEqual({ applicationId: 'appSales', tableId: 'tblOrders', field: 'fld0' });
  });

  test('marks as dynamic what the account lists, and as dependent what changes with earlier values', async () => {
    const { resolve } = await withAirtable('updateRecord');
    const orders = await resolve({ applicationId: 'appSales', tableId: 'tblOrders' });
    const marks = (key) => [fieldOf(orders, key).dynamic, fieldOf(orders, key).dependent];
    expect(['applicationId', 'tableId', 'recordId', 'fields.Status'].map(marks)).toEqual([
      [true, false],
      [true, true],
      [false, false],
      [false, true],
    ]);
    expect(keysOf(await resolve({ applicationId: 'appSales', tableId: 'tblCustomers' }))).not.toContain(
      'fields.Status',
    );
  });

  test("carries a static dropdown's choices in options", async () => {
    const { resolve } = await withParameters([field('size', 'dropdown', { options: options('s', 2) })]);
    expect(fieldOf(await resolve(), 'size')).toMatchObject({ dynamic: false, options: options('s', 2) });
  });

  test('shows the text of message and error fields, which take no value', async () => {
    const { resolve, create } = await withParameters([
      field('note', 'message', { text: 'Mind the gap.' }),
      field('oops', 'error', { text: 'No plan.' }),
    ]);
    expect(await resolve()).toMatchObject({
      complete: true,
      data: [
        { type: 'message', text: 'Mind the gap.' },
        { type: 'error', text: 'No plan.' },
      ],
    });
    expect((await resolve({ note: 'x', oops: '{{ trigger.input.x }}' })).invalid.map(({ key }) => key)).toEqual([
      'note',
      'oops',
    ]);
    expect((await faultOf(create({ note: 'x' }))).message).toContain('takes no value');
  });
});

describe('defaults', () => {
  const PLAIN = {
    text: 'hello',
    number: 0,
    boolean: false,
    date: '2027-03-01',
    text_list: ['a', 'b'],
    dropdown: 'm',
    multi_dropdown: ['s', 'm'],
  };
  const plain = Object.entries(PLAIN).map(([type, value]) =>
    field(type, type, { default: value, ...(type.endsWith('dropdown') && { options: options('s', 'm') }) }),
  );
  const unfilled = (rest) => [
    field('object', 'object', { default: { a: 1 }, ...rest }),
    field('reference', 'reference', { default: 'ref', ...rest }),
    { key: 'fields', dependsOn: [], expand: async () => [field('computed', 'text', { default: 'auto', ...rest })] },
  ];

  test('are listed, and #schema declares all but the computed', async () => {
    const { resolve, mcp } = await withParameters([...plain, ...unfilled()]);
    expect((await resolve()).data.map((each) => each.default)).toEqual([
      ...Object.values(PLAIN),
      { a: 1 },
      'ref',
      'auto',
    ]);
    const { fields } = await mcp.call('fetch', { id: 'desk#schema:act' });
    expect(fields.map(({ key }) => key)).toEqual([...Object.keys(PLAIN), 'object', 'reference']);
  });

  test('are written by create for declared plain fields alone, and the others are named', async () => {
    const { create, sourceOf, run, sent } = await withParameters([...plain, ...unfilled()]);
    const draft = await create({ text: 'mine' });
    expect(parse(await sourceOf(draft)).steps[0].params).toEqual({ ...PLAIN, text: 'mine' });
    expect(draft.diagnostics.find(({ code }) => code === 'default_not_filled').fix).toContain(
      'object: {"a":1}, reference: "ref", fields.computed: "auto"',
    );
    await run({});
    expect(sent).toEqual([{ ...PLAIN, fields: {} }]);
  });

  test('are written by edit_source only on a step whose params the edit writes', async () => {
    const parameters = [field('name', 'text')];
    const { mcp, step, sourceOf } = await withParameters(parameters);
    const steps = ['one', 'two', 'three'].map((id) => ({ id, ...step, params: { name: `${id}-name` } }));
    const draft = await mcp.call('create', { type: 'workflow', source: source(steps) });
    parameters.push(field('size', 'number', { default: 5 }));
    await mcp.call('edit_source', {
      id: draft.id,
      expected: 1,
      ops: [
        { find: 'two-name', replace: 'new-name' },
        { find: 'id: three', replace: 'id: last' },
      ],
    });
    expect(parse(await sourceOf(draft)).steps.map(({ params }) => params)).toEqual([
      { name: 'one-name' },
      { name: 'new-name', size: 5 },
      { name: 'three-name' },
    ]);
  });

  test('do not stand in for a required object, reference or computed field, which is refused with the default to write', async () => {
    const { create, resolve } = await withParameters([
      field('text', 'text', { required: true, default: 'filled' }),
      ...unfilled({ required: true }),
    ]);
    expect((await resolve()).missing).toEqual(['object', 'reference', 'fields.computed']);
    expect(
      errorsOf(await create({}, { dry_run: true }))
        .map(({ fix }) => fix.split('write ')[1].split(' To see')[0])
        .toSorted(),
    ).toEqual(['fields.computed: "auto".', 'object: {"a":1}.', 'reference: "ref".']);
    expect(await create({ object: { a: 1 }, reference: 'ref', 'fields.computed': 'auto' })).toMatchObject({
      revision: 1,
    });
  });

  test('a required key left out with nothing filled is refused, by create, edit_source and test_action', async () => {
    const { create, mcp, tryOut, sent } = await withParameters([
      field('to', 'text', { required: true }),
      field('cc', 'text'),
    ]);
    expect((await faultOf(create({}))).message).toContain('to is required');
    const { id } = await create({ to: 'someone' });
    const edit = mcp.call('edit_source', { id, expected: 1, ops: [{ find: 'to: someone', replace: 'cc: someone' }] });
    expect((await faultOf(edit)).message).toContain('to is required');
    expect((await faultOf(tryOut({}))).message).toContain('to is required');
    expect(sent).toEqual([]);
  });
});

describe('html', () => {
  const VALUE = 'R&D <team@example.test>';
  const ESCAPED = 'R&amp;D &lt;team@example.test&gt;';

  test('template/html-escaping', async () => {
    const { create, publish, mcp, sent } = await withParameters([
      field('subject', 'text'),
      field('body', 'html'),
      field('raw', 'html'),
    ]);
    const marked = '<b>{{ trigger.input.name }}</b>';
    const draft = await create({
      subject: '{{ trigger.input.name }}',
      body: marked,
      raw: { value: marked, options: { encodeHTML: false } },
    });
    await publish(draft);
    await publish(draft);
    await mcp.call('run_workflow', { id: draft.id, input: { name: VALUE }, confirm: true });
    expect(sent).toEqual([{ subject: VALUE, body: `<b>${ESCAPED}</b>`, raw: `<b>${VALUE}</b>` }]);
  });

  test('is escaped as a whole template, in the long form, and in a computed field', async () => {
    const computed = { key: 'fields', dependsOn: [], expand: async () => [field('note', 'html')] };
    const { run, sent } = await withParameters([field('whole', 'html'), field('long', 'html'), computed]);
    const name = '{{ trigger.input.name }}';
    await run(
      { whole: name, long: { value: name, options: { encodeHTML: true } }, fields: { note: `<i>${name}</i>` } },
      { name: VALUE },
    );
    expect(sent).toEqual([{ whole: ESCAPED, long: ESCAPED, fields: { note: `<i>${ESCAPED}</i>` } }]);
  });

  test('is escaped when a whole group of fields is inserted, whatever the data says of escaping', async () => {
    const computed = {
      key: 'fields',
      dependsOn: [],
      expand: async () => [field('note', 'html'), field('plain', 'text')],
    };
    const { run, sent } = await withParameters([computed]);
    await run({ fields: '{{ trigger.input }}' }, { note: VALUE, plain: VALUE });
    expect(sent).toEqual([{ fields: { note: ESCAPED, plain: VALUE } }]);
    const forged = await run(
      { fields: '{{ trigger.input }}' },
      { note: { value: VALUE, options: { encodeHTML: false } } },
    );
    expect(forged).toMatchObject({ state: 'failed', error: { code: 'invalid_parameters' } });
  });

  test('keeps its opt-out in params', async () => {
    const { resolve } = await withParameters([field('body', 'html')]);
    const body = { value: '<b>Hi</b>', options: { encodeHTML: false } };
    expect(await resolve({ body })).toMatchObject({ complete: true, input: { body: '<b>Hi</b>' }, params: { body } });
  });
});

describe('an embedded field', () => {
  const withPicker = () =>
    withParameters([field('file', 'embedded', { required: true })], { pickable: async () => options('f1', 'f2') });
  const pick = (server, file, operation = 'pick_file') => server.call(operation, { connection: 'main', file });

  test('cannot be filled by typing an id, by a template, or through an MCP tool', async () => {
    const { resolve, create, tryOut, mcp, sent } = await withPicker();
    expect(await resolve({ file: 'f1' })).toMatchObject({
      complete: false,
      invalid: [{ key: 'file', message: expect.stringContaining('pick_url') }],
    });
    for (const file of ['f1', { id: 'f1', label: 'Label f1' }, '{{ trigger.input.file }}'])
      await faultOf(create({ file }));
    await faultOf(tryOut({ file: 'f1' }));
    await faultOf(
      mcp.call('write_operation', { name: 'pick_file', arguments: { connection: 'main', file: 'f1' }, confirm: true }),
    );
    expect(fieldOf(await resolve(), 'file').picked).toBeUndefined();
    expect(sent).toEqual([]);
  });

  test('carries pick_url, and with the same input carries picked, which is written as the value', async () => {
    const { server, resolve, run, sent } = await withPicker();
    const before = await resolve({});
    expect(before.data[0].pick_url).toMatch(new RegExp(`^${server.url}/connections/\\w+/pick$`));
    expect(await resolve({})).toEqual(before);
    await server.call('pick_file', { connection: before.data[0].pick_url.split('/').at(-2), file: 'f2' });
    const { picked } = fieldOf(await resolve({}), 'file');
    expect(picked).toEqual({ id: 'f2', label: 'Label f2' });
    expect((await server.call('list', { type: 'connection', search: 'main' })).items[0].picked).toEqual([picked]);
    expect(await resolve({ file: picked })).toMatchObject({
      complete: true,
      input: { file: 'f2' },
      params: { file: picked },
    });
    await run({ file: picked });
    expect(sent).toEqual([{ file: 'f2' }]);
  });

  test('carries no pick_url for anyone but the owner, and nobody else can pick', async () => {
    const { server, step } = await withPicker();
    const admin = await joined(server, 'admin@example.com', ['admin']);
    const mcp = await httpMcp(await admin.key(['read']));
    expect((await mcp.call('resolve_parameters', step)).data[0]).not.toHaveProperty('pick_url');
    expect((await faultOf(pick(admin, 'f1'))).code).toBe('forbidden');
    expect((await faultOf(admin.call('list_pickable_files', { connection: 'main' }))).code).toBe('forbidden');
  });

  test('is granted only a file that the account has, and shows the newest of several', async () => {
    const { server, resolve, listOptions } = await withPicker();
    expect((await faultOf(pick(server, 'f3'))).code).toBe('not_found');
    for (const file of ['f1', 'f2', 'f1']) await pick(server, file);
    expect(fieldOf(await resolve(), 'file')).toMatchObject({ picked: { id: 'f1' }, options: options('f2', 'f1') });
    expect((await listOptions('file', { search: 'f2' })).data).toEqual(options('f2'));
  });

  test('is enforced at run time', async () => {
    const { server, create, publish, sent } = await withPicker();
    await pick(server, 'f1');
    const draft = await create({ file: { id: 'f1', label: 'Label f1' } });
    await publish(draft);
    await pick(server, 'f1', 'unpick_file');
    expect(await server.run(draft.id)).toMatchObject({
      state: 'failed',
      error: { message: expect.stringContaining('picked') },
    });
    expect(sent).toEqual([]);
  });
});
