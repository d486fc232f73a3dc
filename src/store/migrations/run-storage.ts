import { sql } from 'kysely';
import type { Migration } from '../schema/schema.ts';

/**
 * Large values and snapshots get tables, and a run's row gets its size and its count of crashes. Earlier journals keep
 * their large values inline and are read as they are, so their size is counted here for the runs that can still go on.
 */
export const runStorage: Migration = ({ table, column }, { db }) => {
  const size = sql<number>`(select sum(length(entries)) from journal where run_id = runs.id)`;
  return [
    table('large_values', ['run_id', 'id', 'chunk'], { run_id: 'text', id: 'text', chunk: 'integer', data: 'blob' }),
    table('snapshots', ['run_id'], { run_id: 'text', position: 'integer', entries: 'text' }),
    column('runs', 'stored_bytes', 'bigint?'),
    column('runs', 'replay_bytes', 'bigint?'),
    column('runs', 'snapshot_bytes', 'bigint?'),
    column('runs', 'crashes', 'integer?'),
    db
      .updateTable('runs')
      .set({ stored_bytes: size, replay_bytes: size })
      .where(sql<boolean>`state <> 'completed' and state <> 'cancelled'`),
  ];
};
