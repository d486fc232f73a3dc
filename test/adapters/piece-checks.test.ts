import { describe, expect, test } from 'vitest';
import { findUnsupportedFeature } from '../../src/apps/pieces/needs.ts';
import { queryAdvice } from '../../src/apps/pieces/queries.ts';
import { faultOf } from '../support/service.ts';
import { fixture, pieceServer, workflow } from './support.ts';

/** The errors that checking a workflow gives. */
async function errorsOf(server, steps, rest) {
  const { diagnostics } = await server.call('create', {
    type: 'workflow',
    source: workflow('Draft', steps, rest),
    dry_run: true,
  });
  return diagnostics.filter(({ severity }) => severity === 'error').map(({ message }) => message);
}

describe('a value inserted into a query', () => {
  test("is refused in the MySQL piece's SQL, and taken in its arguments", async () => {
    const server = await pieceServer();
    await server.call('add_app', { source: 'piece:mysql@0.2.7', name: 'db' });
    const settings = { host: 'db.example', port: 3306, user: 'clerk', password: 'open-sesame', database: 'shop' };
    expect((await server.call('create_connection', { app: 'db', name: 'shop', settings })).not_tested).toBeDefined();
    const errors = (action, params) => errorsOf(server, [{ id: 'ask', app: 'db', action, params }]);
    const name = '{{ trigger.input.name }}';
    const refusal = [expect.stringMatching(/takes no template.*put the values in "args"/)];
    expect(await errors('execute_query', { query: `SELECT * FROM people WHERE name = '${name}'` })).toEqual(refusal);
    expect(await errors('execute_query', { query: 'SELECT * FROM people WHERE name = ?', args: [name] })).toEqual([]);
    expect(await errors('find_rows', { table: name, condition: `name = '${name}'` })).toEqual(refusal);
  });

  test.each([
    ['Postgres run-query', 'query', 'SHORT_TEXT', true],
    ['Snowflake runQuery', 'sqlText', 'SHORT_TEXT', true],
    ['Snowflake runMultipleQueries', 'sqlTexts', 'ARRAY', true],
    ['Oracle Database run_custom_sql', 'sql', 'LONG_TEXT', true],
    ['GraphQL send_request', 'query', 'LONG_TEXT', true],
    ['Slack search_messages', 'query', 'SHORT_TEXT', false],
    ['MySQL update_row', 'search_value', 'SHORT_TEXT', false],
  ])('%s: %s', (subject, key, type, isQuery) => {
    expect(queryAdvice(key, { [key]: { type } }, subject) !== undefined).toBe(isQuery);
  });

  test('is refused in JSON text, unless it is written as JSON', async () => {
    const server = await pieceServer();
    await server.call('add_app', { source: `piece:${fixture('bench-piece')}`, name: 'bench' });
    await server.call('create_connection', { app: 'bench', name: 'mine', settings: { token: 'good-token' } });
    const errors = (json) =>
      errorsOf(server, [{ id: 'echo', app: 'bench', action: 'echo', params: { kind: 1, json } }]);
    expect(await errors('{"name": "{{ trigger.input.name }}"}')).toEqual([expect.stringContaining('is JSON text')]);
    for (const json of [
      '{"name": {{ trigger.input.name | json }} }',
      { name: '{{ trigger.input.name }}' },
      '{{ trigger.input }}',
    ]) {
      expect(await errors(json)).toEqual([]);
    }
  });
});

describe('what needs an Activepieces server', () => {
  test('is refused when added, where the piece has nothing else', async () => {
    const server = await pieceServer();
    const { code, message } = await faultOf(server.call('add_app', { source: 'piece:schedule@0.1.5' }));
    expect([code, message]).toEqual(['invalid_app', expect.stringContaining("a workflow's `schedule` trigger")]);
  });

  test('is refused when published, also for a piece that version 0.2 added', async () => {
    const server = await pieceServer();
    await server.call('add_app', { source: 'piece:subflows@0.6.3' });
    const steps = [{ id: 'call', app: 'subflows', action: 'callFlow' }];
    const refusal = [expect.stringMatching(/^callFlow cannot run here.*the API of an Activepieces server/)];
    expect(await errorsOf(server, steps)).toEqual(refusal);

    const { apps, store } = server.services;
    const [app, definition] = await apps.added.stored({ space: '1', key: 'subflows' });
    definition.metadata.lacks = undefined;
    await store.commit(apps.added.update(app, { ...app, definition }));
    expect(await errorsOf(server, steps)).toEqual(refusal);
  });

  test.each([
    [async (context) => context.run.stop({}), true],
    [({ run }) => run.respond({}), true],
    [({ setSchedule }) => setSchedule({}), true],
    [
      async function run(context) {
        const { server } = context;
        return server.apiUrl;
      },
      true,
    ],
    [async (context) => context.flows.current.id, false],
    [async ({ auth }) => auth.client.flows.list(), false],
    [async (context) => context.auth.props.server.apiUrl, false],
  ])('is told from the source of %s', (code, isLacking) => {
    expect(findUnsupportedFeature([code]) !== undefined).toBe(isLacking);
  });
});
