import { expect, test } from 'vitest';
import { httpMcp } from '../support/mcp.ts';
import { serverInProcess } from '../support/server.ts';
import { recordingServer, shopDatabase } from './setup.ts';

const SOURCE = `name: Sync
trigger: {app: sqlite, trigger: newRow, connection: shop, params: {table: orders}}
steps:
  - {id: list, app: http, action: request, connection: api, params: {method: GET, url: /items}}
  - {id: numbers, set: "{{ (1..300) }}"}
  - id: each
    for_each:
      items: "{{ steps.list.output.body | slice: 0, 5 }}"
      steps:
        - {id: double, set: "{{ item.id | times: 2 }}"}
        - {id: save, app: sqlite, action: insertRow, connection: shop, on_error: continue, params: {table: refunds, fields: {order_id: "{{ steps.double.output }}", cause: late}}}
  - {id: mark, app: sqlite, action: upsertRow, connection: shop, approval: true, params: {table: orders, column: id, value: 7, fields: {total: "{{ trigger.output.total }}"}}}
output: "{{ steps.mark.output.row.id }}"
`;

test('over MCP a mocked run shows every write, ask and failure, and fetch gives what it leaves out', async () => {
  const server = await serverInProcess();
  const items = Array.from({ length: 100 }, (_, id) => ({ id, name: `Item ${id}` }));
  const api = await recordingServer(() => [200, items, { 'x-next-page': '2' }]);
  await server.call('create_connection', { app: 'sqlite', name: 'shop', settings: { path: shopDatabase().path } });
  await server.call('create_connection', { app: 'http', name: 'api', settings: { baseUrl: api.url } });
  const mcp = await httpMcp(server);
  const { id } = await mcp.call('create', { type: 'workflow', source: SOURCE });
  const stepOf = ({ steps }, path) => steps.find((step) => step.id === path);
  const tried = { id, mock: { 'each[3]/save#error': 'It is down' } };

  const run = await mcp.call('run_workflow', tried);
  const whole = await mcp.call('fetch', { id: run.id });
  expect(run).toMatchObject({ state: 'completed', cause: 'mock', output: 7, error: null, pending_approvals: [] });
  expect(run.note).toContain('event is made up');
  expect(run.omitted).toContainEqual(expect.stringMatching(/^3 steps are left out: later rounds/));
  const effectsOf = ({ steps }) =>
    steps.filter(({ status }) => status !== 'completed').map(({ output, ...effect }) => effect);
  expect(effectsOf(run)).toHaveLength(6);
  expect(effectsOf(run)).toEqual(effectsOf(whole));

  expect(stepOf(run, 'list').shortened).toBe(true);
  expect(stepOf(run, 'list').output.headers).toEqual({ 'x-next-page': '2' });
  expect(stepOf(run, 'numbers').output).toHaveLength(300);
  expect([stepOf(run, 'each').output, stepOf(run, 'each[0]/save').output]).toEqual([undefined, undefined]);
  expect(stepOf(run, 'mark').output).toEqual({ row: { id: 7, total: 1 } });
  expect(stepOf(whole, 'list').output.body).toEqual(items);
  expect(stepOf(whole, 'mark').output.inserted).toBe(true);

  // Nothing is left out for a program, or after a failure.
  const failed = await mcp.call('run_workflow', { id, mock: { 'mark#error': 'It is down' } });
  for (const each of [failed, await server.call('run_workflow', tried)]) {
    expect(each.steps).toHaveLength(whole.steps.length);
    expect(stepOf(each, 'list').output.body).toEqual(items);
  }

  const step = { app: 'sqlite', connection: 'shop', action: 'upsertRow' };
  expect((await mcp.call('resolve_parameters', step)).description).toContain('Gives {row, inserted}');
});
