import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { Fault } from '../core/fault.ts';
import type { Settings } from '../settings/settings.ts';
import { FORMAT, readFormat } from '../store/migrate.ts';
import { openMigratedStore } from '../store/open.ts';
import { COUNT_HELD_RUNS, HOLD_UNFINISHED_RUNS } from '../store/runs/held.ts';
import { HELD } from '../store/schema/upkeep.ts';
import { openSqlite, SQLITE_FILE } from '../store/sqlite/database.ts';
import { Store } from '../store/store.ts';
import { type BackupHeader, headerSchema, invalidBackupFault, readLines } from './backup-file.ts';
import { currentKey, KEY_FILE, requireKey, writeKey } from './secret-key.ts';
import { listDataTables, quoteNames, type StoreTable } from './tables.ts';
import { estimateSize, inTransaction, type SqlValue, type Transaction } from './transaction.ts';

export interface RestoreResult {
  created_at: string;
  rows: number;
  held: { runs: number; triggers: number };
}

const INSERT_ROWS = 100;
const INSERT_CHARACTERS = 4_000_000;

/**
 * Restores a backup into an empty store in one transaction, and puts all unfinished work on hold (see `holds.ts`). The
 * store is created in the backup's format and migrated afterwards, so an old backup goes through the same migrations as
 * an old data folder.
 */
export async function restore(settings: Settings, path: string): Promise<RestoreResult> {
  // Validate the whole file first, so that a bad backup does not even create an empty store.
  const { header } = await readBackup(path, async () => {});
  const { format, created_at } = header;
  const usesBackupKey = header.secret_key !== undefined && currentKey(settings) === undefined;
  if (!usesBackupKey) requireKey(settings, header.key_check);
  const empty = await openMigratedStore(settings, format);
  const found = await readFormat(empty).finally(() => empty.close());
  if (found !== format) throw notEmptyFault();
  const fill = async (transaction: Transaction, tables: StoreTable[]): Promise<RestoreResult> => {
    await requireEmpty(transaction, tables);
    const { rows } = await readBackup(path, ({ name, columns }, batch) => {
      const values = batch.map(() => `(${columns.map(() => '?')})`);
      return transaction.run(`insert into "${name}" (${quoteNames(columns)}) values ${values}`, batch.flat());
    });
    const held = await holdUnfinishedWork(transaction);
    await holdMovedStore(settings);
    if (usesBackupKey) writeKey(settings.file(KEY_FILE), header.secret_key as string);
    return { created_at, rows, held };
  };
  const restored = await inTransaction(settings, 'exclusive', fill, { format });
  await (await openMigratedStore(settings)).close();
  return restored;
}

async function readBackup(
  path: string,
  onBatch: (table: StoreTable, batch: SqlValue[][]) => Promise<void>,
): Promise<{ header: BackupHeader; rows: number }> {
  let tables: StoreTable[] = [];
  let header: BackupHeader | undefined;
  let table: StoreTable | undefined;
  let batch: SqlValue[][] = [];
  let size = 0;
  let rows = 0;
  let statedRows: number | undefined;
  for await (const line of readLines(path)) {
    if (!header) {
      header = parseHeader(line, path);
      tables = await listDataTables(header.format);
      continue;
    }
    const isRow = Array.isArray(line);
    if (table && batch.length > 0 && (!isRow || batch.length >= INSERT_ROWS || size >= INSERT_CHARACTERS)) {
      await onBatch(table, batch);
      batch = [];
      size = 0;
    }
    if (isRow) {
      if (line.length !== table?.columns.length) throw invalidBackupFault(path);
      batch.push(line);
      size += estimateSize(line);
      rows++;
    } else if ('table' in line) {
      table = tables.find(({ name, columns }) => name === line.table && isDeepStrictEqual(columns, line.columns));
      if (!table) throw invalidBackupFault(path);
    } else if ('end' in line) statedRows = line.rows;
  }
  if (!header || statedRows !== rows) throw invalidBackupFault(path);
  return { header, rows };
}

function parseHeader(line: unknown, path: string): BackupHeader {
  const { data: header } = headerSchema.safeParse(line);
  if (!header) throw invalidBackupFault(path);
  if (header.format <= FORMAT) return header;
  throw new Fault(
    'newer_format',
    `This backup has format ${header.format}, and this Countersign knows formats up to ${FORMAT}. Nothing was restored. Upgrade to Countersign ${header.version} or later.`,
  );
}

async function requireEmpty(transaction: Transaction, tables: StoreTable[]): Promise<void> {
  for (const { name } of tables) {
    if ((await transaction.all(`select 1 from "${name}" limit 1`)).length > 0) throw notEmptyFault();
  }
}

function notEmptyFault(): Fault {
  return new Fault(
    'not_empty',
    'A server has already run on this data, and a restore replaces nothing. Point COUNTERSIGN_HOME at a new folder, or COUNTERSIGN_DATABASE_URL at a new database, and restore before any other command.',
  );
}

/**
 * Puts the old SQLite store on hold after a move to Postgres. A command that is run without `database_url` would start
 * a server on that file, and the two servers must not do the same work.
 */
async function holdMovedStore(settings: Settings): Promise<void> {
  if (!settings.get('database_url') || !existsSync(settings.file(SQLITE_FILE))) return;
  const moved = new Store(openSqlite(settings.file(SQLITE_FILE)));
  const format = await readFormat(moved).finally(() => moved.close());
  await inTransaction(settings, 'exclusive', holdUnfinishedWork, { onSqlite: true, format });
}

/** Work that was unfinished at the time of the backup may have continued since, and we cannot know what it sent. */
async function holdUnfinishedWork(transaction: Transaction): Promise<RestoreResult['held']> {
  const statements = [
    HOLD_UNFINISHED_RUNS,
    `update timers set owner = '${HELD}'`,
    `insert into held_triggers (space, workflow) select space, key from workflows
      where live_version is not null
        and (space, key) in (select space, workflow from trigger_urls union select space, workflow from watches)
      on conflict do nothing`,
  ];
  for (const statement of statements) await transaction.run(statement);
  const [counts] = await transaction.all(`select (${COUNT_HELD_RUNS}), (select count(*) from held_triggers)`);
  return { runs: Number(counts?.[0]), triggers: Number(counts?.[1]) };
}
