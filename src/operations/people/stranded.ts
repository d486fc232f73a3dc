import { asksOf } from '../../agents/guards.ts';
import type { AskRules } from '../../asks/ask.ts';
import { Roster } from '../../asks/roster.ts';
import type { Member } from '../../identity/members.ts';
import type { Role } from '../../identity/roles.ts';
import { knownShortfall, requesterOf } from '../../workflows/check-approvers.ts';
import { allSteps } from '../../workflows/definition.ts';
import type { Call } from '../call.ts';

/** The names of the published workflows and the agents with an ask that too few people could answer. */
export type Stranded = { workflows: string[]; agents: string[] };

/**
 * The workflows and agents that would lack enough approvers if a member had these roles. Without roles, if the member
 * were removed.
 */
export async function strandedBy(
  member: Member,
  roles: Role[] | undefined,
  { services, space }: Call,
): Promise<Stranded> {
  const { identity, workflows, agents } = services;
  const [members, former] = [await identity.people(space), await identity.members.former(space)];
  const others = members.filter(({ id }) => id !== member.id);
  const before = new Roster(members, former);
  const after = roles ? new Roster([...others, { ...member, roles }], former) : new Roster(others, [...former, member]);
  const strands = (rules: AskRules | undefined, requester?: string): boolean =>
    rules !== undefined && !knownShortfall(before, rules, requester) && !!knownShortfall(after, rules, requester);
  const liveWorkflows = (await workflows.allLive(space)).filter(({ definition, publishedBy }) =>
    allSteps(definition.steps).some((step) => strands(step.ask?.rules, requesterOf(definition, publishedBy))),
  );
  const liveAgents = await Promise.all((await agents.all(space)).map((agent) => agents.live(agent)));
  return {
    workflows: liveWorkflows.map(({ definition }) => definition.name),
    agents: liveAgents
      .filter((agent) => [...asksOf(agent).values()].some((ask) => strands(ask?.rules)))
      .map(({ definition }) => definition.name),
  };
}

const MAX_NAMED = 20;

/** A warning for the person who makes the change, if it leaves anything without enough approvers. */
export function strandedWarning({ workflows, agents }: Stranded): string | undefined {
  const names = [...workflows, ...agents.map((name) => `the agent ${name}`)];
  if (names.length === 0) return undefined;
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '';
  return `These are left without enough approvers, and their asks will wait: ${names.slice(0, MAX_NAMED).join(', ')}${more}.`;
}
