import { sql } from 'kysely';
import { readableAsks } from '../../agents/access.ts';
import { type Ask, acceptancesOf, findDecisionBy, parseAskRow, voidedAcceptancesOf } from '../../asks/ask.ts';
import { previewFiles } from '../../asks/ask-files.ts';
import { ASK_BYTES } from '../../asks/asks.ts';
import { findDenial } from '../../asks/authority.ts';
import { readRows, rowCountOf } from '../../asks/bulk-rows.ts';
import { bytesToLoad, INLINE_CHARACTERS } from '../../asks/large-arguments.ts';
import { argumentsPreview, askView, changeOf } from '../../asks/view.ts';
import type * as Result from '../../catalogue/results/index.ts';
import { merge } from '../../core/cuts.ts';
import { Fault } from '../../core/fault.ts';
import { withMemory } from '../../core/memory.ts';
import { inFull, offsetOf, pageAt, pageOfRows } from '../../core/page.ts';
import { documentPreview } from '../../documents/preview.ts';
import { openSecrets } from '../../engine/approval-request.ts';
import { reachableRouteOf, routeOf } from '../../identity/caller.ts';
import { ASK_STATES } from '../../store/schema/runs.ts';
import { findFirst, findInWindows, WINDOW_ROWS } from '../../store/search.ts';
import { type Call, pageSize, personNames, stateOf } from '../call.ts';
import { defineResource } from '../handler.ts';
import { connectionToAllow } from '../rules/access.ts';
import { valueOrText } from '../whole-value.ts';
import { havingWords, openTo, passesAll } from './ask-filter.ts';
import { withArgumentsThatFit } from './view.ts';

type Reading = Pick<Call, 'services' | 'principal' | 'space'>;

/** Asks as this caller sees them. */
async function viewsOf(asks: readonly Ask[], call: Call): Promise<Result.Ask[]> {
  const nameOf = await personNames(call);
  const shortfalls = await call.services.announcer.shortfalls(asks);
  const mayAnswerDirectly = reachableRouteOf(call.caller) === 'direct' && call.principal.scopes.has('approve');
  const connections = mayAnswerDirectly ? await call.services.apps.connections(call.space) : [];
  return asks.map((ask) => {
    const rejection = ask.state === 'rejected' ? ask.decisions.slice(-1) : [];
    const answered = findDecisionBy([...acceptancesOf(ask), ...rejection], call.principal);
    return {
      ...askView(call.services, ask),
      change: changeOf(ask, mayAnswerDirectly),
      requested_by_name: nameOf(ask.content.requested_by),
      barred: findDenial(call.principal, 'direct', { ask: ask.content })?.reason,
      may_allow: connectionToAllow(ask, connections, call.principal) && true,
      answered: answered && true,
      answer_voided: !answered && findDecisionBy(voidedAcceptancesOf(ask), call.principal) ? true : undefined,
      stalled: shortfalls.get(ask.id),
    };
  });
}

export const askResource = defineResource<'ask'>({
  async list({ search, parent, state: given, cursor }, call) {
    const { services, space } = call;
    const wanted = stateOf(given, [...ASK_STATES, 'closed', 'mine']) ?? 'pending';
    let query = services.store.db.selectFrom('asks');
    if (parent === undefined) query = query.where('space', '=', space);
    else if (/^(run|sess)_/.test(parent))
      query = query.where('session_id', '=', parent).where(sql`space || ''`, '=', space);
    else throw new Fault('invalid_request', "An ask's parent is a run or a session. Pass its id.");
    const filters = [
      ...(search ? [await havingWords(search, call)] : []),
      ...(wanted === 'mine' ? [openTo(call)] : []),
    ];
    const size = pageSize(call);
    // The index is by state, so several states are read one by one and merged.
    const closed = ASK_STATES.filter((state) => state !== 'pending');
    const states = wanted === 'closed' ? closed : [wanted === 'mine' ? 'pending' : wanted];
    const findIn = (state: Ask['state']): Promise<{ id: string; bytes: number }[]> => {
      const after = (id = cursor) => {
        const inState = query.where('state', '=', state).orderBy('id', 'desc');
        return id ? inState.where('id', '<', id) : inState;
      };
      const endOf = async (start?: string): Promise<string | undefined> =>
        filters.length > 0
          ? (await after(start).select('id').limit(1).offset(WINDOW_ROWS).executeTakeFirst())?.id
          : undefined;
      return findInWindows(size + 1, endOf, (count, start, end = '') =>
        findFirst<{ id: string; bytes: number }>(
          count,
          ({ id }) => passesAll(filters, id, call),
          // A search may pass over many asks, so they are not all read at once.
          (limit, last) =>
            after(last?.id ?? start)
              .select(['id', ASK_BYTES])
              .where('id', '>=', end)
              .where(({ and }) => and([readableAsks(call.principal), ...filters.map(({ mayPass }) => mayPass)]))
              .limit(limit)
              .execute(),
        ),
      );
    };
    const pages = await Promise.all(states.map(findIn));
    const newestFirst = pages.flat().sort((one, other) => (one.id < other.id ? 1 : -1));
    const found = await services.asks.readPage(newestFirst.slice(0, size));
    // An ask that an earlier version stored may hold large arguments in its row.
    const views = (await viewsOf(found, call)).map((view, index) =>
      Object.assign(view, argumentsPreview(found[index] as Ask, INLINE_CHARACTERS)),
    );
    return pageOfRows(views, size, { shortensItemsFirst: true, hasMore: found.length < newestFirst.length });
  },

  async item({ id }, call) {
    const asks = await withArgumentsThatFit([await findAsk(id, call)], call.services);
    return (await viewsOf(asks, call))[0] as Result.Ask;
  },

  views: {
    async arguments({ id, cursor }, call) {
      const ask = await findAsk(id, call);
      const load = async () => (await call.services.asks.withArguments(ask)).content.arguments ?? null;
      const key = `${id}#arguments@${ask.content.revision}`;
      return inFull('arguments', await valueOrText(key, () => ({ bytes: bytesToLoad(ask), load }), call), cursor);
    },

    async files({ id, cursor }, call) {
      const { services, space } = call;
      const start = offsetOf(cursor);
      const { previews, total } = await withWholeAsk(id, call, (ask) =>
        previewFiles(services.files, ask, start, documentPreview),
      );
      const items = previews.map(({ key, ...preview }) => ({
        ...preview,
        url: key && services.link(`/api/v1/asks/${id}/files/${key}?space=${space}`),
      }));
      return pageAt(items, start, total);
    },

    async rows({ id, cursor }, call) {
      const ask = await findAsk(id, call);
      const total = rowCountOf(ask);
      if (total === undefined) {
        throw new Fault(
          'unknown_view',
          `${id} is not for a bulk write, so it has no rows. Its arguments say what it does.`,
        );
      }
      const start = offsetOf(cursor);
      const rows = await readRows(call.services.runs.data, ask, start);
      return merge({ first_row: start + 1, total, revision: ask.content.revision }, pageAt(rows, start, total));
    },

    async secrets({ id }, call) {
      const { services, principal, caller } = call;
      const ask = await findAsk(id, call);
      const run = await services.runs.get(ask.run_id);
      if (run?.cause !== 'request') return { secrets: {} };
      const isInPerson = principal.keyId === undefined && routeOf(caller) === 'direct';
      if (!isInPerson || ask.state !== 'pending' || findDenial(principal, 'direct', { ask: ask.content }))
        throw new Fault(
          'forbidden',
          'What an ask masks is shown only on its page, while it waits, to a person who may answer it.',
        );
      const { journals, data } = services.runs;
      const sealed = await data.load(await data.member((await journals.read(run)).input, 'sealed'));
      return { secrets: openSecrets(typeof sealed === 'string' ? sealed : undefined, services.secrets) ?? {} };
    },
  },
  usage: ['arguments', 'files', 'rows'],
});

/** Does `work` with an ask that the caller may see, and all of its arguments. */
export async function withWholeAsk<T>(id: string, call: Reading, work: (ask: Ask) => Promise<T>): Promise<T> {
  const ask = await findAsk(id, call);
  return withMemory(call.space, bytesToLoad(ask), async () => work(await call.services.asks.withArguments(ask)));
}

async function findAsk(id: string, call: Reading): Promise<Ask> {
  const asks = call.services.store.db.selectFrom('asks').selectAll().where(readableAsks(call.principal));
  const row = await asks.where('id', '=', id).executeTakeFirst();
  const ask = row && parseAskRow(row);
  if (ask?.space !== call.space) {
    throw new Fault('not_found', `There is no ask "${id.slice(0, 80)}".`, {
      next: [{ to: 'see the pending ones', call: 'list', input: { type: 'ask' } }],
    });
  }
  return ask;
}
