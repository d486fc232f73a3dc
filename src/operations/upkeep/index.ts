import type { upkeepOperations } from '../../catalogue/upkeep.ts';
import { isoTime } from '../../core/clock.ts';
import { Fault } from '../../core/fault.ts';
import { objectId } from '../../core/ids.ts';
import { pageOfRows } from '../../core/page.ts';
import { FIRST_SPACE } from '../../identity/caller.ts';
import { listHeldRuns } from '../../store/runs/held.ts';
import { subjectOf } from '../../store/runs/runs.ts';
import { evaluateHealth, type HealthCheck } from '../../upkeep/checks.ts';
import type { Upkeep } from '../../upkeep/upkeep.ts';
import { type Call, pageSize } from '../call.ts';
import type { Handlers } from '../handler.ts';

/** These operations affect all spaces, so only the first space, whose members run the server, may use them. */
function upkeepFor({ space, services }: Call): Upkeep {
  if (space === FIRST_SPACE) return services.upkeep;
  throw new Fault('forbidden', `This concerns the whole server. Use a credential of space ${FIRST_SPACE}.`);
}

export const upkeepHandlers: Handlers<typeof upkeepOperations> = {
  async read_metrics(_, call) {
    const upkeep = upkeepFor(call);
    return { text: await upkeep.metrics.text(await upkeep.readStats()) };
  },

  async check_server(_, call) {
    const { store, workflows } = call.services;
    const figures = await upkeepFor(call).readStats();
    const unreadable = (await workflows.allLive()).flatMap(({ fault }) => fault?.message ?? []);
    const versions = unreadable
      .slice(0, 10)
      .map((message): HealthCheck => ({ name: 'versions', status: 'failed', message }));
    return { checks: [...evaluateHealth(figures, store.database.dialect), ...versions] };
  },

  async list_held({ cursor }, call) {
    const { holds } = upkeepFor(call);
    const size = pageSize(call);
    const counts = await holds.counts();
    const rows = counts.runs === 0 ? [] : await listHeldRuns(call.services.store, { before: cursor, limit: size + 1 });
    const runs = rows.map((run) => ({
      id: run.id,
      of: subjectOf(run).id,
      session_id: run.session_id ?? undefined,
      state: run.state,
      created_at: isoTime(run.created_at),
    }));
    const triggers = cursor ? [] : await holds.triggers();
    return {
      held: counts,
      triggers: triggers.map(({ space, workflow }) => objectId(space, 'workflow', workflow)),
      ...pageOfRows(runs, size),
    };
  },

  async release_held({ id, all = false, catch_up = false }, call) {
    const { holds } = upkeepFor(call);
    const { store, audit } = call.services;
    if (all === (id !== undefined)) throw new Fault('invalid_request', 'Give either the id of what is held, or all.');
    const since = catch_up ? 'make up for the time since the backup' : 'start from now';
    call.confirm({
      summary: `Release ${id ?? 'everything that is held'}. Runs go on from where the backup saw them, so a write that they made after it is sent again. Schedules and polls ${since}.`,
    });
    await (id === undefined ? holds.releaseAll(catch_up) : holds.release(id, catch_up));
    await store.commit([audit.entry(call.caller, 'hold.released', id ?? 'all', { catch_up })]);
    return { held: await holds.counts() };
  },
};
