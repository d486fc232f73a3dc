import { cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { sql } from 'kysely';
import { expect, test } from 'vitest';
import { packageFile } from '../../src/settings/package.ts';
import { Settings } from '../../src/settings/settings.ts';
import { openMigratedStore } from '../../src/store/open.ts';
import { format1 } from '../../src/store/schema/index.ts';
import { createSchemaBuilder } from '../../src/store/schema/schema.ts';
import { openSqlite } from '../../src/store/sqlite/database.ts';
import { Store } from '../../src/store/store.ts';
import { joined } from '../identity/support.ts';
import { scriptedModel } from '../support/model.ts';
import { freshEnvironment, serverInProcess } from '../support/server.ts';

async function copyOfFixture() {
  const environment = await freshEnvironment({ COUNTERSIGN_DATABASE_URL: '', COUNTERSIGN_SECRET_KEY: '0'.repeat(64) });
  cpSync(packageFile('test', 'fixtures', 'format-1'), environment.COUNTERSIGN_HOME, { recursive: true });
  return environment;
}

async function schemaOf(store) {
  const { rows } = await sql`select sql from sqlite_schema where tbl_name <> 'formats' order by name`.execute(store.db);
  await store.close();
  return rows;
}

test('the schema of format 1 is that of the fixture: a change needs a migration', async () => {
  const { COUNTERSIGN_HOME } = await copyOfFixture();
  const fresh = new Store(openSqlite(':memory:'));
  await fresh.commit(format1(createSchemaBuilder(fresh)));
  const fixture = new Store(openSqlite(join(COUNTERSIGN_HOME, 'countersign.db')));
  expect(await schemaOf(fresh)).toEqual(await schemaOf(fixture));
});

test('a data folder of format 5 gains what format 6 adds', async () => {
  const environment = await freshEnvironment();
  const settings = new Settings(environment);
  mkdirSync(settings.home);
  const old = await openMigratedStore(settings, 5);
  const readAdded = ({ db }) => [
    db.selectFrom('chat_positions').selectAll(),
    db.selectFrom('chat_threads').select('posting'),
  ];
  for (const query of readAdded(old)) await expect(query.execute()).rejects.toThrow();
  await old.close();
  const { services } = await serverInProcess({ environment });
  for (const query of readAdded(services.store)) expect(await query.execute()).toEqual([]);
});

test('a data folder of format 1 opens whole, and its paused run and session go on', async () => {
  const server = await serverInProcess({ environment: await copyOfFixture() });
  const list = async (type) => (await server.call('list', { type })).items;
  const pendingOf = async ({ id }) =>
    (await server.call('retrieve_session', { session_id: id })).session.pending_approvals;
  expect(await list('ask')).toHaveLength(2);
  expect(JSON.stringify(await server.call('fetch', { id: '1:workflow:refund' }))).toContain(`${server.url}/hooks/`);

  const [run] = (await server.call('list', { type: 'run', parent: '1:workflow:refund' })).items;
  const [review] = await pendingOf(run);
  expect(review.title).toBe('Refund this order?');
  await server.answer(run.id, review.action_request_id);
  expect(await server.call('fetch', { id: run.id })).toMatchObject({
    state: 'completed',
    output: { customer: 'Zoë', amount: 42 },
  });

  // The model that it was made with listened on a port that is gone.
  const model = await scriptedModel(({ last, results }) => `${last} ${results}`);
  await server.call('update_connection', { connection: 'llm', settings: model.settings('openai-compatible') });
  const [paused] = await list('session');
  const viewer = await joined(server, 'viewer@example.com', ['viewer']);
  expect((await viewer.call('list', { type: 'session' })).items).toEqual([]);
  const [question] = await pendingOf(paused);
  const response = { values: { order: 'A-17' } };
  const { session } = await server.answer(paused.id, question.action_request_id, 'accept', { response });
  expect(session.state).toBe('completed');
  expect(JSON.stringify(session.messages.at(-1))).toMatch(/I want a refund\. .*A-17/);
});
