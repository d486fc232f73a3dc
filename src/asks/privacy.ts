// An ask is as private as its session. `agents/access.ts` has the rules for each reader.
import { type RawBuilder, sql } from 'kysely';
import type { Infrastructure } from '../store/open.ts';

/**
 * The session that a run or an ask came from. Runs and asks outlive a deleted session, whose id anyone may then choose
 * for a new one, so a session that is younger than the row is not its session.
 */
export function sessionOf(id: unknown, createdAt: unknown): RawBuilder<unknown> {
  return sql`select 1 from sessions where sessions.id = ${id} and sessions.created_at <= ${createdAt}`;
}

/**
 * A condition on the table `asks`, from one on the table `sessions`. The ask of a run without a session has the run's id in
 * both columns.
 */
export function asksOutsideSessionsOr(sessions: RawBuilder<boolean>): RawBuilder<boolean> {
  const session = sessionOf(sql.ref('asks.session_id'), sql.ref('asks.created_at'));
  return sql`(asks.session_id = asks.run_id or exists (${session} and ${sessions}))`;
}

/** Whether every member of its space may read the ask. */
export async function isOpenToSpace({ store }: Pick<Infrastructure, 'store'>, id: string): Promise<boolean> {
  const open = asksOutsideSessionsOr(sql`sessions.shared_at is not null`);
  return (
    (await store.db.selectFrom('asks').select('id').where('id', '=', id).where(open).executeTakeFirst()) !== undefined
  );
}
