import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Outage } from '../../src/core/fault.ts';
import { Conflict } from '../../src/store/database.ts';
import { CommitThread } from '../../src/store/sqlite/commit-thread.ts';
import { SqliteConnection } from '../../src/store/sqlite/connection.ts';
import { scratch } from '../support/server.ts';

const statement = (sql, ...parameters) => ({ sql, parameters });
const insert = (id, text = null) => statement('insert into notes values (?, ?)', id, text);

async function open() {
  const path = join(scratch(), 'store.db');
  const reader = new SqliteConnection(path);
  reader.apply([[statement('create table notes (id integer primary key, text text)')]]);
  const thread = new CommitThread(path);
  onTestFinished(() => thread.close().then(() => reader.close()));
  await expect.poll(() => thread.isReady).toBe(true);
  return { thread, notes: () => reader.rows(statement('select * from notes')) };
}

test("SQLite's commit thread stores a batch, and undoes whole each write that fails", async () => {
  const { thread, notes } = await open();
  const unmet = { ...statement('delete from notes where id = 9'), guard: true };
  const errors = await thread.apply([
    [insert(1, 'één')],
    [insert(2), unmet],
    [insert(3), insert(1)],
    [insert(4), statement('not SQL')],
    [insert(5)],
  ]);
  expect(errors.map((error) => error?.constructor)).toEqual([undefined, Conflict, Conflict, Error, undefined]);
  expect(notes()).toEqual([
    { id: 1, text: 'één' },
    { id: 5, text: null },
  ]);
});

test("on a full disk SQLite's commit thread acknowledges nothing of its batch, and goes on afterwards", async () => {
  const { thread, notes } = await open();
  await thread.apply([[statement('pragma max_page_count = 10')]]);
  const errors = await thread.apply([[insert(1)], [insert(2, 'x'.repeat(1_000_000))]]);
  expect([errors.map((error) => error?.constructor), notes()]).toEqual([[Outage, Outage], []]);
  expect(await thread.apply([[insert(3)]])).toEqual([undefined]);
});
