import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { errorFor, withNextSteps } from '../../src/catalogue/wording.ts';
import { Fault } from '../../src/core/fault.ts';
import { cliClient } from '../support/cli.ts';
import { httpMcp, stdioMcp } from '../support/mcp.ts';
import { probeServer, source, write } from '../support/workflows.ts';

const SEE_ASKS = [{ to: 'see the pending asks', call: 'list', input: { type: 'ask' } }];

test("each interface words a next step for its reader, in an error, a stored error and a diagnostic's fix", async () => {
  const server = await probeServer({
    behave() {
      throw new Fault('app_error', 'It broke.', { next: SEE_ASKS });
    },
  });
  const { id } = await server.run((await server.publish(source([write('a', 1)]))).id);
  const asTool = (type) => `call list({"type":"${type}"}).`;
  for (const [call, wording] of [
    [server.call, (type) => `POST /api/v1/operations/list with {"type":"${type}"}.`],
    [cliClient(server.environment).call, (type) => `run \`countersign list --type ${type}\`.`],
    [(await httpMcp(server)).call, asTool],
    [(await stdioMcp(server.environment)).call, asTool],
  ]) {
    await expect(call('fetch', { id: 'run_0' })).rejects.toMatchObject({
      message: `There is no run "run_0". To see the runs, ${wording('run')}`,
    });
    const { error, steps } = await call('fetch', { id });
    expect([error.message, error.next]).toEqual([
      `Step a: It broke. To see the pending asks, ${wording('ask')}`,
      undefined,
    ]);
    expect(steps[0].error.message).toBe(error.message);
    const draft = { type: 'workflow', source: source([{ id: 'a', call: 'absent' }]), dry_run: true };
    expect((await call('create', draft)).diagnostics[0].fix).toContain(wording('workflow'));
  }
});

test("a template sees a step's error without its next steps", async () => {
  const server = await probeServer({
    behave: () => Promise.reject(new Fault('app_error', 'It broke.', { next: SEE_ASKS })),
  });
  const { id } = await server.publish(
    source([write('a', 1, { on_error: 'continue' })], { output: '{{ steps.a.error }}' }),
  );
  expect((await server.run(id)).output).toEqual({
    code: 'app_error',
    message: 'Step a: It broke.',
    details: { step: 'a' },
  });
});

test.each([
  [
    { call: 'cancel_run', input: { id: 'r' } },
    'mcp',
    'call write_operation({"name":"cancel_run","arguments":{"id":"r"}})',
  ],
  [{ call: 'list_models' }, 'mcp', 'call read_operation({"name":"list_models"})'],
  [{ call: 'list_keys' }, 'mcp', 'have the user run `countersign list-keys` in a terminal'],
  [{ read: 'publish' }, 'mcp', 'call get_help({"topic":"publish"})'],
  [{ read: 'publish' }, 'cli', 'run `countersign schema publish`'],
  [{ read: 'publish' }, 'rest', 'look up publish in GET /api/v1/openapi.json'],
  [{ read: 'templates' }, 'cli', 'run `countersign get-help --topic templates`'],
])('%j for %s', (step, reader, expected) => {
  expect(withNextSteps('No.', [{ to: 'go on', ...step }], reader)).toBe(`No. To go on, ${expected}.`);
});

test('a value in a suggested command reaches it through a shell as it was', () => {
  const id = `it's $HOME; a "b" #c *`;
  const [, words] = /countersign (.*)`/.exec(withNextSteps('', [{ to: 'see', call: 'fetch', input: { id } }], 'cli'));
  expect(execFileSync('/bin/sh', ['-c', `printf '%s|' ${words}`], { env: {} }).toString()).toBe(`fetch|--id|${id}|`);
});

test('an error is worded once, and a code that this version lacks is kept with its status', () => {
  const worded = errorFor({ code: 'from_elsewhere', message: 'No.', next: SEE_ASKS }, 'cli');
  expect(errorFor(worded, 'cli')).toEqual(worded);
  expect(Fault.from(worded, 418).with({ message: 'Still no.' })).toMatchObject({ code: 'from_elsewhere', status: 418 });
});
