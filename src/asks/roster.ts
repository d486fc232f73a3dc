import type { Identity } from '../identity/identity.ts';
import type { Member } from '../identity/members.ts';
import { scopesOf } from '../identity/roles.ts';
import { type Ask, acceptancesOf } from './ask.ts';
import { type AskTerms, type Candidate, findDenial, matchesPerson } from './authority.ts';

export type RosterPerson = Candidate & { readonly name: string };

/** A snapshot of a space's current and former members, used to work out who can answer its asks. */
export class Roster {
  readonly members: readonly RosterPerson[];
  readonly #removed: readonly RosterPerson[];

  constructor(members: readonly Member[], removed: readonly Omit<Member, 'roles'>[]) {
    this.members = members.map(({ id, name, email, roles }) => ({
      personId: id,
      name,
      email,
      scopes: new Set(scopesOf(roles)),
    }));
    this.#removed = removed.map(({ id, name, email }) => ({
      personId: id,
      name,
      email,
      scopes: new Set(),
      standing: 'removed',
    }));
  }

  static async read({ members }: Identity, space: string): Promise<Roster> {
    return new Roster(await members.list(space), await members.former(space));
  }

  /** Looks up a person by id or email address. Anyone who is neither a current nor a former member is an outsider. */
  person(name: string): RosterPerson {
    const isMatch = (person: RosterPerson): boolean => matchesPerson(person, name);
    const known = this.members.find(isMatch) ?? this.#removed.find(isMatch);
    if (known) return known;
    const email = name.includes('@') ? name.toLowerCase() : undefined;
    return { personId: email ?? name, name, email, scopes: new Set(email ? ['approve'] : []), standing: 'outsider' };
  }

  /** Everyone who may answer with a direct decision, without duplicates. */
  eligibleApprovers(ask: AskTerms): RosterPerson[] {
    const named = ask.rules.approvers?.map((name) => this.person(name)) ?? this.members;
    const people = new Map(named.map((person) => [person.personId, person]));
    return [...people.values()].filter((person) => !findDenial(person, 'direct', { ask }));
  }

  /**
   * If too few people can answer to reach the quorum, explains why. Outsiders count only if they can be sent a personal
   * link.
   */
  describeShortfall(ask: AskTerms, canReachOutsiders: boolean): string | undefined {
    const { quorum = 1, approvers = [] } = ask.rules;
    const eligible = this.eligibleApprovers(ask).filter(({ standing }) => canReachOutsiders || standing !== 'outsider');
    if (eligible.length >= quorum) return undefined;
    const causes = approvers
      .map((name) => this.person(name))
      .filter(({ personId }) => !eligible.some((person) => person.personId === personId))
      .slice(0, 10)
      .map((person) => ` ${person.email ?? person.name} ${describeIneligibility(person)}.`);
    const needs = quorum === 1 ? 'an acceptance' : `${quorum} acceptances`;
    const can =
      eligible.length === 0 ? 'nobody' : eligible.length === 1 ? 'only one person' : `only ${eligible.length} people`;
    return `It needs ${needs}, and ${can} can give one.${causes.join('')}`;
  }

  /** Revokes the acceptances of people who may no longer answer. Returns the same object if there are none. */
  withRevocations(ask: Ask): Ask {
    const lapsed = acceptancesOf(ask).filter(({ by }) =>
      findDenial(this.person(by.id), by.route, { ask: ask.content }),
    );
    if (lapsed.length === 0) return ask;
    return {
      ...ask,
      decisions: ask.decisions.map((each) => (lapsed.includes(each) ? { ...each, revoked: true } : each)),
    };
  }
}

function describeIneligibility({ standing, scopes }: RosterPerson): string {
  if (standing === 'removed') return 'was removed from the space';
  if (standing === 'outsider') return 'has no account, and gets no personal link';
  return scopes.has('approve') ? 'may not answer their own request' : 'has no role that may approve';
}
