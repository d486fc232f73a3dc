import { isoTime } from '../core/clock.ts';
import { Fault } from '../core/fault.ts';
import { digest, newId, newSecret } from '../core/ids.ts';
import type { Infrastructure } from '../store/open.ts';
import type { IdentityTables } from '../store/schema/identity.ts';
import { type Change, guard, retryOnConflict } from '../store/store.ts';
import type { Audit } from './audit.ts';
import { type Caller, OWNER, type Principal } from './caller.ts';
import type { Member, Members } from './members.ts';
import type { Invitation } from './page-data.ts';
import type { Principals } from './principals.ts';
import { parseRoles, type Role, requireCanGrant, scopesOf } from './roles.ts';
import type { SignIns } from './sign-ins.ts';

type Link = IdentityTables['sign_in_links'];
type Person = Pick<Member, 'id' | 'name' | 'email'>;
export type NewLink = { id: string; url: string; expires_at: string };

/** What a browser sends to accept a link. */
type Acceptance = { name?: string; password: string; cookie?: string };

const HOUR_MS = 3_600_000;
const LINK_KINDS = {
  owner: { page: '/sign-in', lifetimeMs: HOUR_MS / 6, event: 'sign_in_link.created' },
  invitation: { page: '/invite', lifetimeMs: 7 * 24 * HOUR_MS, event: 'person.invited' },
  reset: { page: '/invite', lifetimeMs: 24 * HOUR_MS, event: 'reset_link.created' },
} as const;

interface Dependencies {
  audit: Audit;
  members: Members;
  principals: Principals;
  signIns: SignIns;
}

/** Single-use links that let someone sign in: the owner's sign-in link, invitations and password resets. */
export class SignInLinks {
  readonly #infra: Infrastructure;
  readonly #deps: Dependencies;

  constructor(infra: Infrastructure, deps: Dependencies) {
    this.#infra = infra;
    this.#deps = deps;
  }

  async forOwner(caller: Caller, next?: string): Promise<NewLink> {
    requireOwnerToken(caller.principal, 'open');
    const link = await this.#create(caller, 'owner', OWNER);
    return next ? { ...link, url: `${link.url}&${new URLSearchParams({ next })}` } : link;
  }

  async invite(caller: Caller, email: string, roles: Role[]): Promise<NewLink> {
    requireCanGrant(caller.principal, scopesOf(roles));
    const existing = await this.#deps.members.list(caller.principal.space);
    if (existing.some((member) => member.email === email)) {
      throw new Fault('conflict', `${email} is already in this space.`, {
        details: { fields: ['email'] },
        next: [{ to: 'change what they may do', call: 'set_roles' }],
      });
    }
    return this.#create(caller, 'invitation', email, roles);
  }

  /**
   * Creates a password reset link. Its holder can take over the account, so the caller must already have every right
   * that the account has.
   */
  async forReset(caller: Caller, reference: string): Promise<NewLink> {
    const { members } = this.#deps;
    const { principal } = caller;
    const person = await members.find(principal.space, reference);
    if (person.id === OWNER) {
      requireOwnerToken(principal, 'create-reset-link --id owner');
      if (!person.email)
        throw new Fault('invalid_request', 'The owner has no email yet.', {
          next: [{ to: 'set one', call: 'update_profile' }],
        });
    } else if (person.id === principal.personId) {
      throw new Fault('forbidden', 'Change your own password in your profile, or ask another admin for a link.');
    }
    const administered = (await members.spacesOf(principal.personId))
      .filter(({ id, roles }) => roles.includes('admin') && (principal.key === undefined || id === principal.space))
      .map(({ id }) => id);
    for (const { id, roles } of await members.spacesOf(person.id)) {
      requireCanGrant(principal, scopesOf(roles));
      if (administered.includes(id)) continue;
      throw new Fault(
        'forbidden',
        `${person.name} is also in a space that this credential does not administer. Ask the owner for the link.`,
      );
    }
    return this.#create(caller, 'reset', person.id);
  }

  /** Lists the open invitations, oldest first. */
  invitations(): Promise<Link[]> {
    return this.#unexpired().where('kind', '=', 'invitation').orderBy('id').execute();
  }

  /** By its id, or by the email that it is for. */
  async findInvitation(space: string, reference: string): Promise<Link | undefined> {
    return (await this.invitations()).find(
      (link) => link.space === space && (link.id === reference || link.target === reference.toLowerCase()),
    );
  }

  withdraw(caller: Caller, link: Link): Promise<void> {
    const entry = this.#deps.audit.entry(caller, 'invitation.withdrawn', link.id, { email: link.target });
    return this.#infra.store.commit([this.#consume(link), entry]);
  }

  /** Changes the roles that an invitation gives. Its link stays the same. Conflicts if it has been used. */
  setRoles(caller: Caller, { id, hash, target, roles: before }: Link, roles: Role[]): Promise<void> {
    const { store } = this.#infra;
    requireCanGrant(caller.principal, scopesOf(roles));
    return store.commit([
      guard(store.db.updateTable('sign_in_links').set({ roles: roles.join() }).where('hash', '=', hash)),
      this.#deps.audit.entry(caller, 'person.roles_set', id, { email: target, from: parseRoles(before), roles }),
    ]);
  }

  /** Validates and consumes the owner's sign-in link. */
  admitOwner(token: string): Promise<void> {
    return retryOnConflict(async () => {
      await this.#infra.store.commit([this.#consume(await this.#find(token, ['owner']))]);
    });
  }

  async describe(token: string): Promise<Invitation> {
    const link = await this.#find(token, ['invitation', 'reset']);
    const { person, hasAccount } = await this.#findTarget(link);
    const space = (await this.#deps.members.spacesOf(OWNER)).find(({ id }) => id === link.space);
    return {
      kind: link.kind,
      email: person?.email ?? link.target,
      space_name: space?.name,
      roles: parseRoles(link.roles),
      has_account: hasAccount,
    };
  }

  /** Consumes an invitation or a reset link. */
  accept(token: string, given: Acceptance): Promise<{ personId: string; space: string }> {
    const { audit, members, signIns } = this.#deps;
    return retryOnConflict(async () => {
      const link = await this.#find(token, ['invitation', 'reset']);
      const { person: known, hasAccount } = await this.#findTarget(link);
      const isReset = link.kind === 'reset';
      const { person, changes } =
        known && isReset
          ? { person: known, changes: await signIns.setPassword(known, given.password) }
          : await this.#join(link, given, known, hasAccount);
      const { id: personId, name, email } = person;
      const principal: Principal = { space: link.space, personId, name, email, scopes: new Set() };
      const caller: Caller = { principal, via: 'web', presence: 'direct' };
      await this.#infra.store.commit([
        this.#consume(link),
        ...changes,
        audit.entry(caller, isReset ? 'password.reset' : 'person.joined', personId, { link: link.id }),
        ...members.changed(link.space),
      ]);
      return { personId, space: link.space };
    });
  }

  async #join(
    { space, target: email, roles }: Link,
    given: Acceptance,
    known: Person | undefined,
    hasAccount: boolean,
  ): Promise<{ person: Person; changes: Change[] }> {
    const { members, signIns } = this.#deps;
    const { db } = this.#infra.store;
    const person = known && hasAccount ? known : { id: known?.id ?? newId('per'), name: given.name ?? email, email };
    // Require the existing password. The admin who created the invitation has seen the link, so the link alone must not
    // open an existing account.
    if (hasAccount) await signIns.verify(email, given.password, await signIns.browsers.knows(email, given.cookie));
    const changes = [
      ...(hasAccount ? [] : [members.upsertPerson(person), ...(await signIns.setPassword(person, given.password))]),
      db.insertInto('members').values({ space, person_id: person.id, roles }),
      // Delete earlier reset links. They would now give access to a space that their creator may not administer.
      db.deleteFrom('sign_in_links').where('target', '=', person.id),
    ];
    return { person, changes };
  }

  async #findTarget({ kind, space, target }: Link): Promise<{ person?: Person; hasAccount: boolean }> {
    const { members } = this.#deps;
    if (kind === 'reset') return { person: await members.find(space, target), hasAccount: true };
    const known = await members.findByEmail(target);
    if (!known) return { hasAccount: false };
    return { person: { ...known, email: target }, hasAccount: (await members.spacesOf(known.id)).length > 0 };
  }

  async #create(caller: Caller, kind: Link['kind'], target: string, roles: Role[] = []): Promise<NewLink> {
    const { store, clock, link } = this.#infra;
    const { space, personId } = caller.principal;
    const { page, lifetimeMs, event } = LINK_KINDS[kind];
    const token = newSecret(32);
    const id = newId('link');
    const expires_at = clock.now() + lifetimeMs;
    const links = store.db.deleteFrom('sign_in_links');
    await store.commit([
      links.where('expires_at', '<=', clock.now()),
      ...(kind === 'owner'
        ? []
        : [links.where('kind', '=', kind).where('space', '=', space).where('target', '=', target)]),
      store.db.insertInto('sign_in_links').values({
        id,
        hash: digest(token),
        kind,
        space,
        target,
        roles: roles.join(),
        created_by: personId,
        expires_at,
      }),
      this.#deps.audit.entry(caller, event, target, { link: id, roles: roles.length > 0 ? roles : undefined }),
    ]);
    // The token goes in the fragment, which is never sent to a server, a log or a mail scanner. The page reads it and
    // posts it.
    return { id, url: link(`${page}#token=${token}`), expires_at: isoTime(expires_at) };
  }

  async #find(token: string, kinds: Link['kind'][]): Promise<Link> {
    const link = await this.#unexpired().where('hash', '=', digest(token)).executeTakeFirst();
    if (link && kinds.includes(link.kind)) return link;
    const cause = 'This link has been used, has expired or was withdrawn.';
    if (!kinds.includes('owner')) throw new Fault('invalid_link', `${cause} Ask an admin for a new one.`);
    throw new Fault('invalid_link', cause, { next: [{ to: 'get a new one', command: 'open' }] });
  }

  #unexpired() {
    const { store, clock } = this.#infra;
    return store.db.selectFrom('sign_in_links').selectAll().where('expires_at', '>', clock.now());
  }

  /** Conflicts if the link has been used, or its roles changed, since it was read. */
  #consume({ hash, roles }: Link): Change {
    return guard(this.#infra.store.db.deleteFrom('sign_in_links').where('hash', '=', hash).where('roles', '=', roles));
  }
}

/** Requires the owner's token, which is the only credential that is neither a key nor a cookie. */
function requireOwnerToken({ personId, key, signIn }: Principal, command: string): void {
  if (personId === OWNER && key === undefined && signIn === undefined) return;
  throw new Fault('forbidden', 'Only someone who can read the data folder may let the owner in.', {
    next: [{ to: 'do that where the server runs', command }],
  });
}
