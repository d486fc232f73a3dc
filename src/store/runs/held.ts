// A restore holds each unfinished run by naming `HELD` as its owner, which no process takes a run from.
import { sql } from 'kysely';
import type { RunRow } from '../schema/runs.ts';
import { HELD } from '../schema/upkeep.ts';
import type { Change, Store } from '../store.ts';
import type { RunPage } from './lists.ts';
import { inStates, UNFINISHED_STATES } from './states.ts';

/** These two are plain text, since a restore runs them in a transaction of its own. */
export const HOLD_UNFINISHED_RUNS = `update runs
  set owner = '${HELD}', state = case state when 'processing' then 'queued' else state end
  where finished_at is null`;
export const COUNT_HELD_RUNS = `select count(*) from runs where owner = '${HELD}' and state <> 'completed'`;

export async function countHeldRuns({ db }: Store): Promise<number> {
  return (await sql<{ count: number }>`select (${sql.raw(COUNT_HELD_RUNS)}) as count`.execute(db)).rows[0]?.count ?? 0;
}

export function listHeldRuns({ db }: Store, { before, limit }: RunPage): Promise<RunRow[]> {
  const held = db.selectFrom('runs').selectAll().where(inStates(UNFINISHED_STATES)).where('owner', '=', HELD);
  return (before ? held.where('id', '<', before) : held).orderBy('id', 'desc').limit(limit).execute();
}

/** Oldest first, which is the order in which they should go on. */
export function listHeldRunsAfter({ db }: Store, after: string, limit: number): Promise<RunRow[]> {
  const held = db.selectFrom('runs').selectAll().where(inStates(UNFINISHED_STATES)).where('owner', '=', HELD);
  return held.where('id', '>', after).orderBy('id').limit(limit).execute();
}

export function releaseRun({ db }: Store, id: string): Change {
  return db.updateTable('runs').set({ owner: null }).where('id', '=', id).where('owner', '=', HELD);
}
