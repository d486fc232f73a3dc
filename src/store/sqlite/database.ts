// The SQLite backend. It applies a batch of writes in one of two ways:
// - While batches are small, synchronously on the main connection. This has the lowest latency.
// - While batches are large, in a worker thread, so that the event loop can serve requests during the fsync.
// Reads always use the main connection.
import { Kysely, SqliteDialect } from 'kysely';
import type { Database } from '../database.ts';
import type { Tables } from '../schema/index.ts';
import { CommitThread } from './commit-thread.ts';
import { SqliteConnection } from './connection.ts';

/** The name of the database file in the data folder. */
export const SQLITE_FILE = 'countersign.db';

// With smaller batches the server has little else to do during an fsync, so the thread would only add overhead.
const MIN_BATCH_SIZE_FOR_THREAD = 4;

export function openSqlite(path: string): Database {
  const connection = new SqliteConnection(path);
  // A peak that decays slowly. We avoid switching often, because a write on one connection invalidates the other's page
  // cache.
  let recentBatchSize = 0;
  let thread: CommitThread | undefined;
  return {
    dialect: 'sqlite',
    // Reads never see data that is not yet on disk: a batch on this connection is synchronous, and a batch on the
    // thread's connection becomes visible only after its fsync. Opening a Kysely transaction would break this.
    kysely: new Kysely<Tables>({
      dialect: new SqliteDialect({ database: { prepare: (sql) => connection.prepared(sql), close: () => {} } }),
    }),
    rows: (statement) => connection.rows(statement),
    apply(writes) {
      recentBatchSize = Math.max(writes.length, recentBatchSize * 0.9);
      if (recentBatchSize < MIN_BATCH_SIZE_FOR_THREAD || path === ':memory:') return connection.apply(writes);
      thread ??= new CommitThread(path);
      return (thread.isReady ? thread : connection).apply(writes);
    },
    async close() {
      await thread?.close();
      connection.close();
    },
  };
}
