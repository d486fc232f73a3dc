import type { Connection } from '../connections/connections.ts';
import { Fault } from '../core/fault.ts';
import { digest, newSecret } from '../core/ids.ts';
import type { Caller } from '../identity/caller.ts';
import type { Identity } from '../identity/identity.ts';
import type { Base } from '../store/open.ts';
import type { Ask } from './ask.ts';
import type { Asks } from './asks.ts';
import { denialOf } from './authority.ts';
import type { AskResponse, Decider } from './decide.ts';
import { Roster } from './roster.ts';

type Parts = { asks: Asks; identity: Identity; decider: Decider };
type OpenLink = { ask: Ask; caller: Caller };

/** The one app whose notices reach a single person. */
export const EMAIL_APP = 'smtp';

/** Whoever owns a connection chooses its mail server, and so could read the link and answer in another's name. */
export function carriesLinks({ app, ownerId }: Connection, roster: Roster): boolean {
  return app === EMAIL_APP && ownerId !== null && roster.person(ownerId).scopes.has('admin');
}

/** Personal links: each lets one address without an account answer one ask. Only its digest is ever stored. */
export class AskLinks {
  readonly #base: Base;
  readonly #parts: Parts;

  constructor(base: Base, parts: Parts) {
    this.#base = base;
    this.#parts = parts;
  }

  /** A link for the outsider `email` that works already, to be sent through `carrier`. */
  async issue(ask: Ask, email: string, carrier: Connection, roster: Roster): Promise<{ token: string; url: string }> {
    const { store, link } = this.#base;
    if (ask.content.by_policy || !carriesLinks(carrier, roster)) {
      const cause = ask.content.by_policy
        ? "a connection's ask policy raised this ask, so only a member may answer it"
        : `only a connection that an admin owns may carry a personal link, and "${carrier.name}" is not one`;
      throw new Fault(
        'link_not_allowed',
        `${email} has no account and was sent nothing: ${cause}. Invite them as an approver.`,
      );
    }
    const token = newSecret(24);
    await store.commit([store.db.insertInto('ask_links').values({ digest: digest(token), ask_id: ask.id, email })]);
    return { token, url: link(`/answer/${token}`) };
  }

  /** The ask that a link is for, and whom its holder counts as. Nothing where it is unknown. */
  async open(token: string): Promise<OpenLink | undefined> {
    const { store, clock } = this.#base;
    const link = await store.db
      .selectFrom('ask_links')
      .select(['ask_id', 'email'])
      .where('digest', '=', digest(token))
      .executeTakeFirst();
    const ask = link && (await this.#parts.asks.get(link.ask_id));
    if (!link || !ask) return undefined;
    if (ask.expires_at !== null && ask.expires_at <= clock.now())
      throw new Fault(
        'link_expired',
        'This link has expired, together with its request. Nothing more is needed from you.',
      );
    // The address may have joined or been removed since. The link is then that person's, with the rights they have now.
    const person = (await Roster.read(this.#parts.identity, ask.space)).person(link.email);
    const denial = denialOf(person, 'direct', { ask: ask.content });
    if (denial) throw new Fault(denial.code, `${denial.reason} Nothing more is needed from you.`);
    return { ask, caller: { principal: { ...person, space: ask.space }, via: 'link', presence: 'direct' } };
  }

  /** Holding the link is the permission, and pressing its page's button the confirmation. */
  async answer({ ask, caller }: OpenLink, response: Omit<AskResponse, 'action_request_id'>): Promise<void> {
    await this.#parts.decider.decide(caller, ask.session_id, [{ ...response, action_request_id: ask.id }], () => {});
  }
}
