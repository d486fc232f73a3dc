import { opensToGuests } from '../../agents/chat.ts';
import { type CheckedAgent, checkAgent } from '../../agents/check.ts';
import { type AgentVersion, agentSchema } from '../../agents/definition.ts';
import { loosenedGuards } from '../../agents/guards.ts';
import { Fault } from '../../core/fault.ts';
import { objectId } from '../../core/ids.ts';
import { stringifyJson } from '../../core/json.ts';
import { routeOf } from '../../identity/caller.ts';
import { sourceJsonSchema } from '../../workflows/json-schema.ts';
import { diffOfSources } from '../sources/diff.ts';
import type { CurrentSource, SourceKind } from '../sources/kind.ts';

/** A saved agent is live at once. So any error refuses an edit, and one that loosens a guard needs a confirmation. */
export const agentSource: SourceKind<CurrentSource & { live: AgentVersion }, CheckedAgent> = {
  type: 'agent',
  store: ({ agents }) => agents,
  revisions: ({ agents }) => ({
    source: async (space, key, number) => (await agents.version(space, key, number)).source,
    history: async (...range) => (await agents.history(...range)).map((version) => ({ ...version, via: null })),
  }),

  async find(reference, { services: { agents }, space }) {
    const live = await agents.live(await agents.find(space, reference));
    return { key: live.key, source: live.source, revision: live.number, live_version: live.number, live };
  },

  jsonSchema: () => ({ ...sourceJsonSchema(agentSchema), title: 'Countersign agent' }),
  check: (text, key, { services, principal }) => checkAgent(services, principal, text, key),
  refusingErrors: ({ source }) => source.diagnostics.filter(({ severity }) => severity === 'error'),
  isRebound: ({ live }, { bindings }) => stringifyJson(live.bindings) !== stringifyJson(bindings),

  insert(key, checked, { services: { agents, audit }, space, principal, caller }) {
    if (opensToGuests(undefined, checked.bindings) && routeOf(caller) !== 'direct') {
      throw new Fault(
        'direct_confirmation_required',
        'Nothing was saved: only a person can let anyone talk to an agent. Create it without "from: anyone", then add that by an edit, which they confirm.',
      );
    }
    return [
      ...agents.save({ space, key, version: 1 }, checked, principal.personId),
      audit.entry(caller, 'agent.saved', objectId(space, 'agent', key), { version: 1 }),
    ];
  },

  update({ key, live }, checked, call) {
    const { services, space, principal, caller } = call;
    const guards = loosenedGuards(live, checked);
    const isOpened = opensToGuests(live.bindings, checked.bindings);
    const loosened = isOpened ? [...guards, 'chat'] : guards;
    if (loosened.length > 0) {
      const diff = diffOfSources(live.source, checked.source.text);
      const effects = [
        guards.length > 0 && `This drops or loosens the guarded ask of ${guards.join(', ')}.`,
        isOpened && 'Anyone who can write to its bot may talk to it, and so use its tools.',
      ];
      const summary = `Save "${live.definition.name}". ${effects.filter(Boolean).join(' ')}\n${diff}`;
      call.confirm({ summary, byPerson: true, loosens: loosened });
    }
    const version = live.number + 1;
    return [
      ...services.agents.save({ space, key, version }, checked, principal.personId),
      services.audit.entry(caller, 'agent.saved', objectId(space, 'agent', key), { version, loosened }),
    ];
  },

  defaultDiff: ({ revision }) => [String(revision - 1), 'live'],
};
