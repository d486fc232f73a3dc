import { sql } from 'kysely';
import { parseJson } from '../../core/json.ts';
import type { Migration } from '../schema/schema.ts';

/**
 * Gives each timer its queue, and the time at which it was set. That time is known only for triggers, and lets the next
 * start repair those that were silenced by a clock that ran ahead.
 */
export const timerQueues: Migration = async ({ column, index }, { db }) => {
  const watches = await db
    .selectFrom('watches')
    .innerJoin('versions', (join) =>
      join
        .onRef('versions.space', '=', 'watches.space')
        .onRef('versions.workflow', '=', 'watches.workflow')
        .onRef('versions.version', '=', 'watches.version'),
    )
    .select(['watches.space', 'watches.workflow', 'kind', 'checked_at', 'bindings'])
    .execute();
  const timersOf = (kind: string) => db.updateTable('timers').where('kind', '=', kind);
  return [
    column('timers', 'queue', 'text?'),
    column('timers', 'set_at', 'bigint?'),
    db.updateTable('timers').set({ queue: '' }),
    // Notices that are already waiting share one queue for each connection, whatever their workflows.
    timersOf('notice').set({
      queue: sql`coalesce((select space || ':' || connection || ' ' from notices where notices.id = timers.id), '')`,
    }),
    timersOf('subscription-ending').set({ queue: sql`':' || id || ' '` }),
    ...watches.map(({ space, workflow, kind, checked_at, bindings }) => {
      const connection = parseJson<{ steps?: { trigger?: { target?: string } } }>(bindings).steps?.trigger?.target;
      const queue = kind === 'schedule' ? '' : `${space}:${connection ?? ''} ${workflow}`;
      return timersOf('watch').set({ queue, set_at: checked_at }).where('id', '=', `${space}:${workflow}`);
    }),
    index('timers_by_queue', 'timers', ['queue', 'time']),
  ];
};
