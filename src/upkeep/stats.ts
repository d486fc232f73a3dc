import { statfsSync, statSync } from 'node:fs';
import { type RawBuilder, sql } from 'kysely';
import type { Infrastructure } from '../store/open.ts';
import { countRuns } from '../store/runs/lists.ts';
import { UNFINISHED_STATES } from '../store/runs/states.ts';
import { SQLITE_FILE } from '../store/sqlite/database.ts';
import type { TimerBacklog } from '../store/timers/timers.ts';
import type { HeldCounts, Holds } from './holds.ts';

/**
 * Statistics for the whole store. They are cheap to read: each comes from a small table or an index of unfinished work.
 */
export interface StoreStats {
  runs: Record<string, number>;
  held: HeldCounts;
  pendingAsks: number;
  timers: TimerBacklog;
  /** The name of the connection in `timers.outside`. */
  slowConnection?: string;
  /** How far this process's clock is ahead of the database's. Zero on SQLite. */
  clockSkewMs: number;
  failingTriggers: number;
  failedNotices: number;
  processes: number;
  databaseBytes: number;
  freeBytes: number;
}

export async function readStoreStats({ store, settings, dispatch }: Infrastructure, holds: Holds): Promise<StoreStats> {
  const read = async (query: RawBuilder<unknown>): Promise<number | null> =>
    (await sql<{ value: number | null }>`select (${query}) as value`.execute(store.db)).rows[0]?.value ?? null;
  const count = async (rows: RawBuilder<unknown>): Promise<number> =>
    (await read(sql`select count(*) from ${rows}`)) ?? 0;
  const fileBytes = (name: string): number => statSync(settings.file(name), { throwIfNoEntry: false })?.size ?? 0;
  const isPostgres = store.database.dialect === 'postgres';
  const runs: StoreStats['runs'] = {};
  for (const state of UNFINISHED_STATES) runs[state] = await countRuns(store, state);
  const databaseNow = isPostgres ? await read(sql`extract(epoch from clock_timestamp())::bigint * 1000`) : null;
  const clockSkewMs = databaseNow === null ? 0 : Date.now() - databaseNow;
  const timers = await dispatch.timers.backlog();
  const { space = '', connection: key = '' } = timers.outside ?? {};
  const slow = await store.db
    .selectFrom('connections')
    .select('name')
    .where((where) => where.and({ space, key }))
    .executeTakeFirst();
  const disk = statfsSync(settings.home);
  return {
    runs,
    held: await holds.counts(),
    pendingAsks: await count(sql`asks where space in (select id from spaces) and state = 'pending'`),
    timers,
    slowConnection: slow?.name,
    clockSkewMs,
    failingTriggers: await count(sql`watches where failures > 0`),
    failedNotices: await count(sql`notices where state = 'failed'`),
    processes: isPostgres ? await count(sql`workers`) : 1,
    databaseBytes: isPostgres
      ? ((await read(sql`select pg_database_size(current_database())`)) ?? 0)
      : fileBytes(SQLITE_FILE) + fileBytes(`${SQLITE_FILE}-wal`),
    freeBytes: disk.bavail * disk.bsize,
  };
}
