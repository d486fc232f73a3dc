import { type CheckedAgent, checkAgent } from '../../agents/check.ts';
import { type AgentVersion, agentSchema } from '../../agents/definition.ts';
import { loosenedGuards } from '../../agents/guards.ts';
import { isoTime } from '../../core/clock.ts';
import { divisible, reshape, shortenable } from '../../core/cuts.ts';
import { Fault } from '../../core/fault.ts';
import { objectId } from '../../core/ids.ts';
import { matches, offsetOf, type Page, pageOf, textFrom } from '../../core/page.ts';
import type { AgentRow } from '../../store/schema/agents.ts';
import { retryOnConflict } from '../../store/store.ts';
import { sourceJsonSchema } from '../../workflows/json-schema.ts';
import { type Call, type Editable, pageSize, personNames, type Resource, unknownView } from '../call.ts';
import { diagnosticsOf, diffOf, refusal, requireRevision } from '../workflows/drafts.ts';

const VIEWS = ['source', 'source:VERSION', 'versions', 'diff', 'diff:FROM..TO', 'diagnostics'];

/** A saved agent is live at once, so any error refuses it, unless this is a dry run. */
async function vet(text: string, isDryRun: boolean, call: Call): Promise<CheckedAgent> {
  const checked = await checkAgent(call.services, call.principal, text);
  const errors = checked.source.diagnostics.filter(({ severity }) => severity === 'error');
  if (errors.length > 0 && !isDryRun) throw refusal('Nothing was saved.', errors, checked.source);
  return checked;
}

export const agentEditable: Editable = {
  async create(text, isDryRun, call) {
    const { services, space, principal, caller } = call;
    const { agents, audit, store } = services;
    const checked = await vet(text, isDryRun, call);
    const diagnostics = diagnosticsOf(checked.source);
    if (isDryRun) return { id: null, revision: 0, ...diagnostics };
    return retryOnConflict(async () => {
      const key = await agents.freeKey(space, checked.definition.name);
      const id = objectId(space, 'agent', key);
      const saved = agents.save({ space, key, version: 1 }, checked, principal.personId);
      await store.commit([...saved, audit.entry(caller, 'agent.saved', id, { version: 1 })]);
      return { id, revision: 1, ...diagnostics };
    });
  },

  edit: ({ id, expected, dry_run = false }, change, call) =>
    retryOnConflict(async () => {
      const { agents, audit, store } = call.services;
      const agent = await agents.find(call.space, id);
      requireRevision(objectId(call.space, 'agent', agent.key), agent.version, expected);
      const before = await agents.live(agent);
      const after = await vet(change(before.source).text, dry_run, call);
      const isSaved = !dry_run && after.source.text !== before.source;
      const version = agent.version + Number(isSaved);
      const diff = diffOf(before.source, after.source.text);
      if (isSaved) {
        const loosened = loosenedGuards(before, after);
        if (loosened.length > 0) {
          const summary = `Save "${agent.name}". This drops or loosens the guarded ask of ${loosened.join(', ')}.\n${diff}`;
          call.confirm({ summary, byPerson: true, loosens: loosened });
        }
        await store.commit([
          ...agents.save({ ...agent, version }, after, call.principal.personId),
          audit.entry(call.caller, 'agent.saved', objectId(call.space, 'agent', agent.key), { version, loosened }),
        ]);
      }
      return shortenable({ revision: version, diff, ...diagnosticsOf(after.source) }, ['diff']);
    }),

  jsonSchema: () => ({ ...sourceJsonSchema(agentSchema), title: 'Countersign agent' }),
};

export function modelNameOf({ definition: { model } }: AgentVersion): string {
  return `${model?.connection}/${model?.name}`;
}

/** The versions of one page, newest first. */
export async function versionPage(
  { space, key, version: last }: AgentRow,
  cursor: string | undefined,
  size: number,
  { services }: Call,
): Promise<Page<AgentVersion>> {
  const first = cursor ? Math.min(offsetOf(cursor), last) : last;
  const numbers = Array.from({ length: Math.min(size, first) }, (_, index) => first - index);
  const versions = await Promise.all(numbers.map((number) => services.agents.version(space, key, number)));
  return divisible(versions.length, (count) => ({
    items: versions.slice(0, count),
    next_cursor: first > count ? String(first - count) : null,
  }));
}

export function versionNamed({ space, key, version }: AgentRow, name: string, call: Call): Promise<AgentVersion> {
  if (name === 'live' || /^\d{1,9}$/.test(name))
    return call.services.agents.version(space, key, name === 'live' ? version : Number(name));
  throw new Fault('not_found', `"${name.slice(0, 50)}" is not a version. Write its number, or live.`);
}

function summaryOf(agent: AgentRow, live: AgentVersion) {
  return {
    id: objectId(agent.space, 'agent', agent.key),
    title: agent.name,
    description: live.definition.description,
    revision: agent.version,
    model: modelNameOf(live),
    updated_at: isoTime(agent.updated_at),
  };
}

export const agentResource: Resource = {
  async list({ search, cursor }, call) {
    const { agents } = call.services;
    const all = await Promise.all(
      (await agents.all(call.space)).map(async (agent) => summaryOf(agent, await agents.live(agent))),
    );
    const found = all.filter(({ id, title, description }) => matches(search, id, title, description));
    return pageOf(found, cursor, 2 * pageSize(call));
  },

  async fetch({ id, view, detail, cursor }, call) {
    const agent = await call.services.agents.find(call.space, id);
    const live = await call.services.agents.live(agent);
    const sourceOf = async (name: string): Promise<string> =>
      name === '0' ? '' : (await versionNamed(agent, name, call)).source;
    const paged = (whole: string): object =>
      reshape(textFrom(whole, cursor), ({ text, next_cursor }) => ({
        [view as string]: text,
        revision: agent.version,
        next_cursor: next_cursor ?? undefined,
      }));
    switch (view) {
      case undefined: {
        const { instructions = '', tools, approval, limits } = live.definition;
        const shown = live.bindings.tools.map(({ entry, ...tool }) => ({
          ...tool,
          connection:
            'connection' in tool ? (tools[entry]?.written.connection ?? tools[entry]?.written.app) : undefined,
          asks: tools[entry]?.approval && true,
        }));
        const overview = {
          ...summaryOf(agent, live),
          instructions,
          asks_for_writes: approval && true,
          tools: shown,
          limits,
        };
        return shortenable(overview, ['instructions', 'tools']);
      }
      case 'source':
        return paged(await sourceOf(detail ?? 'live'));
      case 'diff': {
        const [from = String(agent.version - 1), to = 'live'] = detail?.split('..') ?? [];
        return paged(diffOf(await sourceOf(from), await sourceOf(to), [from, to]));
      }
      case 'diagnostics':
        return { revision: agent.version, ...diagnosticsOf((await vet(live.source, true, call)).source) };
      case 'versions': {
        const nameOf = await personNames(call);
        return reshape(await versionPage(agent, cursor, pageSize(call), call), ({ items, next_cursor }) => ({
          items: items.map(({ number, savedBy, savedAt }) => ({
            version: number,
            saved_by: savedBy,
            saved_by_name: nameOf(savedBy),
            created_at: isoTime(savedAt),
            is_live: number === agent.version,
          })),
          next_cursor,
        }));
      }
      default:
        throw unknownView(view, VIEWS);
    }
  },

  idOf: async (reference, { services, space }) =>
    objectId(space, 'agent', await services.agents.keyOf(space, reference)),
};
