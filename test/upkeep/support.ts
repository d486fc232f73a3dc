import { join } from 'node:path';
import { expect } from 'vitest';
import { listDataTables } from '../../src/upkeep/tables.ts';
import { runCli } from '../support/cli.ts';
import { freshEnvironment, scratch } from '../support/server.ts';

export const DAY = 86_400_000;
export const PASS = 6 * 60_000;

export const gated = (ask = 'Go on?') => `name: Gated
steps:
  - {id: look, app: probe, action: read, params: {value: earlier}}
  - {id: gate, checkpoint: ${ask}}
  - {id: send, app: probe, action: write, params: {value: "{{ steps.look.output.value }}"}}`;

export const accept = (server, run) => server.answer(run.id, run.pending_approvals[0].action_request_id);

export const rowsOf = (server, table) => server.services.store.db.selectFrom(table).selectAll().execute();

/** Every row of data, by table and in a fixed order. */
export async function contentsOf({ db }) {
  const contents = {};
  for (const { name, key } of await listDataTables()) {
    const query = key.reduce((built, column) => built.orderBy(column), db.selectFrom(name).selectAll());
    contents[name] = await query.execute();
  }
  return contents;
}

export async function backupOf({ environment }, flags = ['--with-key']) {
  const file = join(scratch(), 'backup.gz');
  expect(await runCli(environment, ['backup', file, ...flags])).toMatchObject({ code: 0, stderr: '' });
  return file;
}

export async function restored(file) {
  const environment = await freshEnvironment();
  expect(await runCli(environment, ['restore', file])).toMatchObject({ code: 0, stderr: '' });
  return environment;
}
