import Sqlite from 'better-sqlite3';

const PAGES_AT_ONCE = 500;

/**
 * Gives a SQLite store's free pages and its write-ahead log back to the disk, yielding after each short step.
 * It has a connection of its own because a prepared statement, which is all that the store runs, frees a single page.
 */
export function* freeSpace(path: string): Generator<void> {
  // While a backup reads, the log cannot be cut. That is left to a later pass, and never waited for.
  const sqlite = new Sqlite(path, { fileMustExist: true, timeout: 0 });
  try {
    const free = sqlite.pragma('freelist_count', { simple: true }) as number;
    for (let freed = 0; freed < free; freed += PAGES_AT_ONCE) {
      sqlite.exec(`pragma incremental_vacuum(${PAGES_AT_ONCE})`);
      yield;
    }
    sqlite.pragma('wal_checkpoint(truncate)');
  } catch (error) {
    // The commit thread is writing, so the store is busy enough to fill its free pages itself.
    if (!(error instanceof Sqlite.SqliteError && error.code.startsWith('SQLITE_BUSY'))) throw error;
  } finally {
    sqlite.close();
  }
}
