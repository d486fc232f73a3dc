import { sql } from 'kysely';
import { Fault } from '../../core/fault.ts';
import { keyOf } from '../../core/ids.ts';
import { inFull, matches, offsetOf, pageAt, pageOfRows } from '../../core/page.ts';
import { errorOf } from '../../engine/engine.ts';
import type { WorkflowInput } from '../../engine/programs.ts';
import type { Snapshot } from '../../engine/waiters.ts';
import { INPUT, OUTPUT } from '../../store/runs.ts';
import { RUN_STATES, type RunRow } from '../../store/schema/runs.ts';
import { type Call, pageSize, personNames, type Resource, stateOf, unknownView } from '../call.ts';
import { findRun, runSummary, runView, stepsOf, stepView } from './view.ts';

const STEPS_PER_PAGE = 200;

/** Puts the names that people know in place of a run's keys. */
async function withNames<View extends object>(views: View[], runs: RunRow[], call: Call): Promise<View[]> {
  if (runs.length === 0) return views;
  const nameOf = await personNames(call);
  const workflows = await call.services.store.db
    .selectFrom('workflows')
    .select(['key', 'name'])
    .where('space', '=', call.space)
    .where('key', 'in', [...new Set(runs.map(({ subject }) => subject))])
    .execute();
  return runs.map(({ program, subject, started_by }, index) => ({
    ...(views[index] as View),
    title: workflows.find(({ key }) => program === 'workflow' && key === subject)?.name ?? subject,
    started_by_name: nameOf(started_by),
  }));
}

export async function namedRunView(snapshot: Snapshot, call: Call): Promise<object> {
  return (await withNames([await runView(snapshot, call)], [snapshot.run], call))[0] as object;
}

/** A run is found by its workflow's key or name. A deleted workflow has only its key left, in its versions. */
async function workflowsMatching(search: string, { services, space }: Call): Promise<string[]> {
  const { db } = services.store;
  const rows = await db
    .selectFrom('workflows')
    .select(['key', 'name'])
    .where('space', '=', space)
    .union(db.selectFrom('versions').select(['workflow as key', 'workflow as name']).where('space', '=', space))
    .execute();
  return [...new Set(rows.filter(({ key, name }) => matches(search, key, name)).map(({ key }) => key))];
}

export const runResource: Resource = {
  async list({ search, parent, state: given, cursor }, call) {
    const { services, space } = call;
    const { db } = services.store;
    const state = stateOf(given, RUN_STATES);
    let query = db.selectFrom('runs').selectAll().where('space', '=', space);
    const isRare = state !== undefined && state !== 'completed';
    // The index of the rarest condition must be the one used, so the others are written in a form that no index serves.
    const subject = isRare ? sql`subject || ''` : sql`subject`;
    if (parent !== undefined) {
      const key = await services.workflows.find(space, parent).then(
        (workflow) => workflow.key,
        (error) => (parent.includes(':workflow:') ? keyOf(parent, space, 'workflow') : Promise.reject(error)),
      );
      if (search && !(await workflowsMatching(search, call)).includes(key)) return { items: [], next_cursor: null };
      query = query.where(subject, '=', key);
    } else if (search) {
      const keys = await workflowsMatching(search, call);
      if (keys.length === 0) return { items: [], next_cursor: null };
      query = query.where(subject, 'in', keys);
    }
    query = query.where(isRare || parent !== undefined || search ? sql`program || ''` : sql`program`, '=', 'workflow');
    if (state) query = query.where('state', '=', state);
    if (isRare) query = query.where('state', '<>', sql.lit('completed'));
    // Among all runs, a trial that failed would pass for a real failure.
    const tried = parent === undefined ? sql`false` : sql`started_by = ${call.principal.personId}`;
    query = query.where(sql<boolean>`(cause <> 'mock' or ${tried})`);
    if (cursor) query = query.where('id', '<', cursor);
    const size = pageSize(call);
    const rows = await query
      .orderBy('id', 'desc')
      .limit(size + 1)
      .execute();
    const views = rows.map((run) => ({ ...runSummary(run), error: errorOf(run)?.message.slice(0, 200) }));
    return pageOfRows(await withNames(views, rows, call), size);
  },

  async fetch({ id, view, detail, cursor }, call) {
    const run = await findRun(id, call);
    if (view === undefined) return namedRunView({ run }, call);
    const records = await call.services.runs.records(id);
    if (view === 'output') return inFull('output', records.get(OUTPUT)?.output ?? null, cursor);
    if (view === 'input') {
      const input = records.get(INPUT)?.output ?? null;
      return inFull('input', run.program === 'workflow' ? (input as WorkflowInput).trigger : input, cursor);
    }
    if (view === 'steps') {
      const all = stepsOf(records);
      const start = offsetOf(cursor);
      const views = all.slice(start, start + STEPS_PER_PAGE).map((record) => stepView(record, run));
      return { ...pageAt(views, start, all.length, { shortensItemsFirst: true }), total: all.length };
    }
    if (view !== 'step') throw unknownView(view, ['output', 'input', 'steps', 'step:ID']);
    const record = stepsOf(records).find(({ path }) => path === detail);
    if (!record)
      throw new Fault('not_found', `The run has no step "${detail}". fetch({id: "${id}#steps"}) lists them.`);
    return inFull(
      'step',
      {
        ...stepView(record, run),
        error: record.status === 'completed' ? undefined : (record.error ?? undefined),
      },
      cursor,
    );
  },
};
