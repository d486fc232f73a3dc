import { describe, expect, test } from 'vitest';
import { Source } from '../../src/workflows/source.ts';
import { accessibilityFaults, hasBrowser, ownerPage, PHONE } from '../support/browser.ts';
import { serverInProcess } from '../support/server.ts';
import { button, connectShop, dialog, field, sees } from './support.ts';
import { addSupportAgent } from './team.ts';

const byTouch = () => ({
  press: (target) => target.tap(),
  type: (target, text) => target.fill(text),
  choose: (target, label) => target.selectOption({ label }),
});

/** It reaches each control with Tab alone, so it fails for one that the keyboard cannot get to. */
function byKeyboard({ keyboard }) {
  const reach = async (target) => {
    // Finding a control by its role costs far more than a key does, so it is found again only if it has been redrawn.
    let handle = await target.elementHandle();
    for (let count = 0; count < 80; count++) {
      const key = await handle.evaluate((element) => {
        if (!element.isConnected) return 'redrawn';
        const { activeElement } = document;
        if (element === activeElement) return undefined;
        return element.compareDocumentPosition(activeElement) & Node.DOCUMENT_POSITION_FOLLOWING ? 'Shift+Tab' : 'Tab';
      });
      if (!key) return;
      if (key === 'redrawn') handle = await target.elementHandle();
      else await keyboard.press(key);
    }
    throw new Error(`Tab does not reach ${target}.`);
  };
  return {
    press: (target) => reach(target).then(() => keyboard.press('Enter')),
    async type(target, text) {
      await reach(target);
      await keyboard.press('ControlOrMeta+a');
      await keyboard.insertText(text);
    },
    async choose(target, label) {
      await target.locator('option', { hasText: label }).first().waitFor({ state: 'attached' });
      await reach(target);
      await keyboard.type(label);
    },
  };
}

describe.skipIf(!hasBrowser)('the builder in Chromium', () => {
  // docs/builder.md opens with these steps.
  test.for([
    ['by touch', byTouch, PHONE],
    ['by keyboard', byKeyboard, {}],
  ])(
    'a workflow with a loop, a branch, an ask and a file is built, tested and published %s',
    async ([, driver, device]) => {
      const server = await serverInProcess();
      await connectShop(server);
      const page = await ownerPage(server, '/new/workflow', device);
      const { press, type, choose } = driver(page);
      const form = () => dialog(page);
      const add = async (place, kind) => {
        await press(button(page, `Add a step${place}`));
        await press(form().getByRole('button', { name: new RegExp(`^${kind}`) }));
      };
      const pick = async (label, words, adjustment = undefined) => {
        await press(button(form(), `Pick data for ${label}`));
        await type(field(page, 'Search the data'), words);
        if (adjustment) {
          await press(button(page, 'Add adjustment'));
          await choose(field(page, 'How'), adjustment);
        }
        await press(button(page, 'Use this'));
      };
      const save = async (id) => {
        await press(button(page, 'Save step'));
        await page.locator(`[data-step=${id}]:focus`).waitFor();
      };
      const tested = async (text) => {
        await press(button(form(), 'Test'));
        await sees(page.getByRole('region', { name: 'Test' }), text);
      };

      await type(field(page, 'Name'), 'Review');
      await press(button(page, 'Create draft'));
      await add('', 'Action');
      await choose(field(page, 'Connection'), 'shop (sqlite)');
      await choose(field(page, 'Action'), 'Find rows');
      await choose(field(page, 'Table'), 'orders');
      await choose(field(page, 'Column'), 'id');
      await type(field(page, 'Value'), '1042');
      await tested('customer@example.com');
      await save('findRows');
      // The trial of the draft is the past run whose data the later steps are built on.
      await press(button(page, 'Run'));
      await press(button(page, 'Try the draft'));
      await sees(page, 'Completed');
      await page.goBack();

      await add('', 'For each');
      await pick('Items', 'findRows rows a list');
      await save('for_each');
      await add(' inside for_each', 'Branches');
      await press(button(page.getByRole('group', { name: 'Take it if' }), 'Add rule'));
      await pick('Data', 'item total');
      await choose(field(page, 'Comparison'), 'is more than');
      await type(field(page, 'Value'), '100');
      await sees(form(), 'Preview: It holds');
      expect(await accessibilityFaults(page)).toEqual([]);
      await save('branches');

      await add(' inside branches', 'Human input');
      await type(field(page, 'Title'), 'Why so much for ');
      await pick('Title', 'item email', 'In capitals');
      await sees(form(), 'Preview: Why so much for CUSTOMER@EXAMPLE.COM');
      await type(field(page, 'Name'), 'cause');
      await tested('A real run would ask: Why so much for CUSTOMER@EXAMPLE.COM');
      await type(field(page, 'Step id'), 'why');
      await sees(form(), 'This has changed since it was tested.');
      await save('why');

      await add('', 'Make a file');
      await type(field(page, 'File name'), 'orders.csv');
      await pick('Rows', 'now');
      await pick('Rows', 'findRows rows a list');
      await tested('text/csv');
      await save('file');
      expect(await accessibilityFaults(page)).toEqual([]);
      await press(button(page, 'Publish'));
      await press(button(dialog(page), 'Publish'));
      await sees(page, 'Version 1 is live.');

      const run = await server.run('review');
      const [ask] = run.pending_approvals;
      expect(ask.title).toBe('Why so much for CUSTOMER@EXAMPLE.COM');
      await server.answer(run.id, ask.action_request_id, 'accept', { response: { values: { cause: 'Bulk' } } });
      const { state, steps } = await server.call('fetch', { id: run.id });
      expect([state, steps.at(-1).output.filename]).toEqual(['completed', 'orders.csv']);
    },
  );

  test('every kind of step has a form that gives a valid step, with the settings that all steps have', async () => {
    const server = await serverInProcess();
    await connectShop(server);
    await addSupportAgent(server);
    await server.publish('name: Other\nsteps: [{ id: one, set: 1 }]');
    const { id } = await server.call('create', { type: 'workflow', source: 'name: All\nsteps: []\n' });
    const page = await ownerPage(server, '/workflows/all');
    const draft = async () => (await server.call('fetch', { id: `${id}#source` })).source;
    // A text is typed, a list's only item is chosen, and null presses the button of that name.
    const entries = {
      Agent: {
        Agent: ['Support'],
        Message: 'Hello',
        'Add field': null,
        Name: 'lines',
        Type: ['List'],
        'Each item is': ['Number'],
      },
      Call: {
        Workflow: ['Other'],
        'Add field': null,
        'Field name': 'count',
        'Kind of Value of count': ['Number'],
        'Value of count': '2',
      },
      Checkpoint: { Title: 'Go on?', 'Add approver': null, 'Approver 1': 'ada@example.com' },
      Code: { JavaScript: 'const a = 1;\nreturn a;' },
      Delay: { Kind: ['Until a time'], 'Until a time': '2027-03-01T09:00:00Z' },
      'Human input': {
        Title: 'Why?',
        Name: 'cause',
        Type: ['One of some options'],
        'Add option': null,
        'Option 1': 'Late',
      },
      Model: { Connection: ['llm'], Model: 'scripted', Prompt: 'Why?' },
      Parallel: { 'Add path': null },
      'Read a file': { File: '{{ trigger.input.file }}', 'Read it as': ['Rows'] },
      Repeat: {},
      Set: { 'Kind of Value': ['List'], 'Item 1': '007' },
      State: { 'What to do': ['Store a value'], Key: 'last', Value: 'x', 'Forget after': '1,5' },
      Wait: { 'Wait at most': '3', 'Unit of Wait at most': ['days'], 'If no call comes': ['Go on'] },
      Stop: {},
    };
    for (const [kind, values] of Object.entries(entries)) {
      await button(page, 'Add a step').click();
      await dialog(page)
        .getByRole('button', { name: new RegExp(`^${kind}`) })
        .click();
      for (const [label, value] of Object.entries(values)) {
        const control = field(page, label).and(page.locator('input, select, textarea'));
        if (value === null) await button(page, label).click();
        else await (Array.isArray(value) ? control.selectOption({ label: value[0] }) : control.fill(value));
      }
      await button(page, 'Save step').click();
      await page.locator('[data-step]:focus').waitFor();
    }
    expect(new Source(await draft()).value.steps).toEqual([
      {
        id: 'agent',
        agent: { name: 'Support', input: 'Hello', result: [{ name: 'lines', type: 'list', of: 'number' }] },
      },
      { id: 'call', call: { workflow: 'Other', input: { count: 2 } } },
      { id: 'checkpoint', checkpoint: { title: 'Go on?', approvers: 'ada@example.com' } },
      { id: 'code', code: { source: 'const a = 1;\nreturn a;' } },
      { id: 'delay', delay: { until: '2027-03-01T09:00:00Z' } },
      {
        id: 'human_input',
        human_input: { title: 'Why?', questions: [{ name: 'cause', type: 'select', options: ['Late'] }] },
      },
      { id: 'model', model: { connection: 'llm', name: 'scripted', prompt: 'Why?' } },
      { id: 'parallel', parallel: [{ steps: [] }, { steps: [] }] },
      { id: 'read', read: { file: '{{ trigger.input.file }}', as: 'rows' } },
      { id: 'repeat', repeat: { steps: [], until: 'loop.index >= 10' } },
      { id: 'set', set: ['007'] },
      { id: 'state', state: { op: 'set', key: 'last', value: 'x', expires_in: '1.5m' } },
      { id: 'wait', wait: { expires_in: '3d', on_expire: 'continue' } },
      { id: 'stop', stop: {} },
    ]);

    await page.locator('[data-step=repeat]').click();
    await page.getByText('When it runs, and if it fails').click();
    await page.getByRole('checkbox', { name: 'Try again if it fails' }).check();
    await field(page, 'Attempts in all').fill('3');
    await field(page, 'Time limit').fill('10');
    await field(page, 'If it fails').selectOption({ label: 'Go on' });
    const condition = page.getByRole('group', { name: 'Run only if' });
    await button(condition, 'Add rule').click();
    await field(condition, 'Data').fill('trigger.input.kind');
    await field(condition, 'Comparison').selectOption({ label: 'is one of' });
    await field(condition, 'Value').fill('refund, 7');
    await button(page, 'Save step').click();
    await expect.poll(draft).toContain(`    retry:
      attempts: 3
    timeout: "10m"
    on_error: continue
    if: "trigger.input.kind in [\\"refund\\", 7]"
`);
  });
});
