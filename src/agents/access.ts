/**
 * Who may read a session. A session holds results from private connections, so it belongs to the person who created it
 * and to the admins until one of them shares it with the space. The runs of its turns follow the session. So do its
 * asks, except that whoever may approve can read those too.
 *
 * The rules are SQL conditions, so that a list and a single read cannot disagree.
 */

import { type RawBuilder, sql } from 'kysely';
import { asksOutsideSessionsOr, sessionOf } from '../asks/privacy.ts';
import type { Principal } from '../identity/caller.ts';
import type { RunRow } from '../store/schema/runs.ts';

/** Whether this person may share and unshare the session. */
export function ownsSession({ personId, scopes }: Principal, session: { created_by: string }): boolean {
  return scopes.has('admin') || session.created_by === personId;
}

/** A condition on the table `sessions`. */
export function readableSessions({ personId, scopes }: Principal): RawBuilder<boolean> {
  if (scopes.has('admin')) return sql`true`;
  return sql`(sessions.created_by = ${personId} or sessions.shared_at is not null)`;
}

/** Whether the run of a turn is readable. Once its session is deleted, it is left to the person who started it. */
export function readableTurn(
  principal: Principal,
  { session_id, created_at, started_by }: RunRow,
): RawBuilder<boolean> {
  if (principal.scopes.has('admin')) return sql`true`;
  const session = sessionOf(session_id, created_at);
  const isShared = sql<boolean>`exists (${session} and ${readableSessions(principal)})`;
  return started_by === principal.personId ? sql`(${isShared} or not exists (${session}))` : isShared;
}

/** A condition on the table `asks`. */
export function readableAsks(principal: Principal): RawBuilder<boolean> {
  if (principal.scopes.has('admin') || principal.scopes.has('approve')) return sql`true`;
  return asksOutsideSessionsOr(readableSessions(principal));
}
