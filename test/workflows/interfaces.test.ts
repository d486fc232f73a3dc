import { expect, test } from 'vitest';
import { Fault } from '../../src/core/fault.ts';
import { cliClient } from '../support/cli.ts';
import { httpMcp, stdioMcp } from '../support/mcp.ts';
import { probeApp } from '../support/probe-app.ts';
import { probeServer, source, write } from '../support/workflows.ts';

const FAULTY = [
  write('a', 'x', { params: { value: 'x', vlaue: 1 } }),
  { id: 'b', if: 'steps.a.output => 1', set: 1 },
  { id: 'c', set: '{{ steps.d.output }}' },
  { id: 'd', set: '{{ steps.aa.output }}' },
  write('e', 'x', { connection: 'web' }),
];

test('authoring/valid-but-fails: every interface gives the same five faults, and no check passes unrun', async () => {
  const probe = probeApp();
  let isDown = false;
  const lookup = async () => {
    if (isDown) throw new Fault('unreachable', 'The account is down.');
    return [{ id: 'x', label: 'x' }];
  };
  probe.app.actions.write.parameters = [{ key: 'value', label: 'Value', type: 'dropdown', required: true, lookup }];
  const server = await probeServer({ probe });
  await server.call('create_connection', { app: 'http', name: 'web', settings: {} });
  const clients = [server, cliClient(server.environment), await stdioMcp(server.environment), await httpMcp(server)];
  const check = async (client, steps) =>
    (await client.call('create', { type: 'workflow', source: source(steps), dry_run: true })).diagnostics;

  // A fix ends with its next step, which each interface words for its own reader.
  const faults = (await check(server, FAULTY)).map((each) => ({
    ...each,
    fix: expect.stringContaining(each.fix.split(' To ')[0]),
  }));
  const located = { severity: 'error', line: expect.any(Number), fix: expect.any(String) };
  expect(await check(server, FAULTY)).toMatchObject(FAULTY.map(({ id }) => ({ step: id, ...located })));
  for (const client of clients) {
    expect(await check(client, FAULTY)).toEqual(faults);
    await expect(client.call('create', { type: 'workflow', source: source(FAULTY) })).rejects.toMatchObject({
      code: 'invalid_source',
      details: { diagnostics: faults },
    });
  }
  expect((await server.call('list', { type: 'workflow' })).items).toEqual([]);

  const { id, diagnostics } = await server.call('create', { type: 'workflow', source: source([write('a', 'x')]) });
  expect(diagnostics).toEqual([]);
  isDown = true;
  for (const client of clients) {
    await expect(client.call('publish', { id, expected: 1, confirm: true })).rejects.toMatchObject({
      message: expect.stringContaining('allow_unchecked'),
      details: { diagnostics: [{ severity: 'unchecked', step: 'a' }] },
    });
  }
});
