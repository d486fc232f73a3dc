import { sql } from 'kysely';
import { readableAsks } from '../../agents/access.ts';
import { type Ask, acceptancesOf, askOf, findDecisionBy, voidedOf } from '../../asks/ask.ts';
import { denialOf } from '../../asks/authority.ts';
import { argumentsPreview, askView } from '../../asks/view.ts';
import type * as Result from '../../catalogue/results/index.ts';
import { Fault } from '../../core/fault.ts';
import { inFull, pageOfRows } from '../../core/page.ts';
import { ASK_STATES, type AskRow } from '../../store/schema/runs.ts';
import { findFirstMatches, mayMatch } from '../../store/search.ts';
import { type Call, pageSize, personNames, stateOf } from '../call.ts';
import { defineResource } from '../handler.ts';

/** A list shows this much of each ask's arguments. */
const LISTED_CHARACTERS = 50_000;

/** Asks as this caller sees them. */
async function viewsOf(asks: readonly Ask[], call: Call): Promise<Result.Ask[]> {
  const nameOf = await personNames(call);
  const shortfalls = await call.services.announcer.shortfalls(asks);
  return asks.map((ask) => {
    const rejection = ask.state === 'rejected' ? ask.decisions.slice(-1) : [];
    const answered = findDecisionBy([...acceptancesOf(ask), ...rejection], call.principal);
    return {
      ...askView(call.services, ask),
      requested_by_name: nameOf(ask.content.requested_by),
      barred: denialOf(call.principal, 'direct', { ask: ask.content })?.reason,
      answered: answered && true,
      answer_voided: !answered && findDecisionBy(voidedOf(ask), call.principal) ? true : undefined,
      stalled: shortfalls.get(ask.id),
    };
  });
}

export const askResource = defineResource<'ask'>({
  async list({ search, parent, state: given, cursor }, call) {
    const { services, space } = call;
    const wanted = stateOf(given, [...ASK_STATES, 'closed']) ?? 'pending';
    const asks = services.store.db.selectFrom('asks');
    // A search may pass over many asks, and each can hold megabytes. So only those of the page are read whole.
    let query = asks.select(['id', 'title']).where(readableAsks(call.principal));
    if (parent === undefined) query = query.where('space', '=', space);
    else if (/^(run|sess)_/.test(parent))
      query = query.where('session_id', '=', parent).where(sql`space || ''`, '=', space);
    else throw new Fault('invalid_request', "An ask's parent is a run or a session. Pass its id.");
    if (search) query = query.where(mayMatch(services.store.database, sql`title`, search));
    if (cursor) query = query.where('id', '<', cursor);
    const size = pageSize(call);
    // The index is by state, so several states are read one by one and merged.
    const states = wanted === 'closed' ? ASK_STATES.filter((state) => state !== 'pending') : [wanted];
    const pages = await Promise.all(
      states.map((state) =>
        findFirstMatches<Pick<AskRow, 'id' | 'title'>>(
          search,
          size + 1,
          ({ title }) => title,
          (limit, last) =>
            (last ? query.where('id', '<', last.id) : query)
              .where('state', '=', state)
              .orderBy('id', 'desc')
              .limit(limit)
              .execute(),
        ),
      ),
    );
    const ids = pages
      .flat()
      .map(({ id }) => id)
      .sort()
      .reverse()
      .slice(0, size + 1);
    const rows = ids.length > 0 ? await asks.selectAll().where('id', 'in', ids).orderBy('id', 'desc').execute() : [];
    const found = rows.map(askOf);
    const views = (await viewsOf(found, call)).map((view, index) =>
      Object.assign(view, argumentsPreview(found[index] as Ask, LISTED_CHARACTERS)),
    );
    return pageOfRows(views, size, { shortensItemsFirst: true });
  },

  item: async ({ id }, call) => (await viewsOf([await findAsk(id, call)], call))[0] as Result.Ask,

  views: {
    async arguments({ id, cursor }, call) {
      const { content } = await findAsk(id, call);
      return inFull('arguments', content.arguments ?? null, cursor);
    },
  },
  usage: ['arguments'],
});

async function findAsk(id: string, call: Call): Promise<Ask> {
  const asks = call.services.store.db.selectFrom('asks').selectAll().where(readableAsks(call.principal));
  const row = await asks.where('id', '=', id).executeTakeFirst();
  const ask = row && askOf(row);
  if (ask?.space !== call.space) {
    throw new Fault('not_found', `There is no ask "${id.slice(0, 80)}".`, {
      next: [{ to: 'see the pending ones', call: 'list', input: { type: 'ask' } }],
    });
  }
  return ask;
}
