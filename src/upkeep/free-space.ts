import Sqlite from 'better-sqlite3';

const PAGES_PER_STEP = 500;

/**
 * Shrinks the SQLite file and its write-ahead log, yielding after each short step. It opens its own connection because
 * the store runs only prepared statements, and a prepared `incremental_vacuum` frees just one page.
 */
export function* reclaimDiskSpace(path: string): Generator<void> {
  // The log cannot be truncated while a backup is reading. A timeout of 0 leaves that to a later pass instead of
  // blocking.
  const sqlite = new Sqlite(path, { fileMustExist: true, timeout: 0 });
  try {
    const free = sqlite.pragma('freelist_count', { simple: true }) as number;
    for (let freed = 0; freed < free; freed += PAGES_PER_STEP) {
      sqlite.exec(`pragma incremental_vacuum(${PAGES_PER_STEP})`);
      yield;
    }
    sqlite.pragma('wal_checkpoint(truncate)');
  } catch (error) {
    // SQLITE_BUSY means that the commit thread is writing. A store that busy will reuse its free pages anyway.
    if (!(error instanceof Sqlite.SqliteError && error.code.startsWith('SQLITE_BUSY'))) throw error;
  } finally {
    sqlite.close();
  }
}
