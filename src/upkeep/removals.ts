import { sql } from 'kysely';
import type { Infrastructure } from '../store/open.ts';
import { deleteFinishedRuns } from '../store/runs/history.ts';
import { hasRuns, runExists } from '../store/runs/subqueries.ts';
import type { RunRow } from '../store/schema/runs.ts';
import type { Change, Store } from '../store/store.ts';

/**
 * Returns the changes that delete finished runs with their journals, asks and notices. A run that was retried after the
 * caller read it is no longer finished, and keeps all of its rows.
 */
export function deleteRuns(infra: Infrastructure, runs: readonly RunRow[]): Change[] {
  if (runs.length === 0) return [];
  const { db } = infra.store;
  const ids = runs.map(({ id }) => id);
  const isRunDeleted = (column: string) =>
    sql<boolean>`${sql.ref(column)} in (${sql.join(ids)}) and not ${runExists(sql.ref(column))}`;
  const sessions = runs.map(({ id, session_id }) => session_id ?? id);
  const asks = db
    .selectFrom('asks')
    .select('id')
    .where('session_id', 'in', sessions)
    .where(isRunDeleted('asks.run_id'));
  return [
    ...deleteFinishedRuns(infra, runs),
    db.deleteFrom('open_turns').where(isRunDeleted('open_turns.run_id')),
    db.deleteFrom('ask_copies').where('ask_id', 'in', asks),
    db.deleteFrom('ask_links').where('ask_id', 'in', asks),
    db.deleteFrom('notices').where('about', 'in', asks),
    db.deleteFrom('notices').where(isRunDeleted('notices.about')).where('state', '<>', 'pending'),
    db.deleteFrom('asks').where('id', 'in', asks),
  ];
}

const VERSIONED = [
  { owners: 'workflows', table: 'versions', column: 'workflow' },
  { owners: 'agents', table: 'agent_versions', column: 'agent' },
] as const;

/**
 * Yields the changes that remove the versions of deleted workflows and agents, once no run, session or other version
 * refers to them. Version 1 is blanked instead of deleted, so that the key is never reused: processes cache versions by
 * key.
 */
export async function* deleteUnusedVersions({ db }: Store): AsyncGenerator<Change[]> {
  for (const { owners, table, column } of VERSIONED) {
    const [versions, key] = [sql.table(table), sql.ref(`first.${column}`)];
    const { rows } = await sql<{ space: string; key: string }>`
      select space, ${key} as key from ${versions} first where version = 1
        and not exists (select 1 from ${sql.table(owners)} live where live.space = first.space and live.key = ${key})
        and not ${hasRuns(sql.ref('first.space'), key)}
        and not exists (select 1 from sessions where sessions.space = first.space and sessions.agent = ${key})
        and source <> ''`.execute(db);
    for (const { space, key: name } of rows) {
      const refersToKey = sql`space = ${space} and bindings like ${`%${JSON.stringify(name)}%`}`;
      const callers = await sql`
        select 1 from versions where ${refersToKey} and workflow <> ${name}
        union all select 1 from agent_versions where ${refersToKey} and agent <> ${name} limit 1`.execute(db);
      const belongsToKey = sql`space = ${space} and ${sql.ref(column)} = ${name}`;
      const removal = [
        sql`delete from ${versions} where ${belongsToKey} and version > 1`,
        sql`update ${versions} set source = '', bindings = '{}' where ${belongsToKey}`,
      ];
      yield callers.rows.length > 0 ? [] : removal.map((statement) => statement.compile(db));
    }
  }
}
