import { Fault, isFault } from '../core/fault.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Audit } from './audit.ts';
import { type Caller, OWNER, type Principal } from './caller.ts';
import type { Identity } from './identity.ts';

export interface ProfileChange {
  name?: string;
  /** Null removes it. */
  email?: string | null;
  password?: string;
  current_password?: string;
}

type Dependencies = Pick<Infrastructure, 'store'> & { identity: Identity; audit: Audit };

export async function updateProfile(deps: Dependencies, caller: Caller, change: ProfileChange): Promise<void> {
  const { store, identity, audit } = deps;
  const { principal } = caller;
  const { name = principal.name, email = principal.email, password } = change;
  if (principal.key !== undefined) {
    throw new Fault('forbidden', 'A key cannot change its person. Sign in to the web app to do that.');
  }
  if (email === null) await requireCanDropEmail(identity, principal);
  if (email && email !== principal.email) await requireCanUseEmail(identity, principal, email);
  if (password !== undefined) {
    if (!email) throw new Fault('invalid_request', 'You sign in with an email and a password. Give the email too.');
    // The owner's token does not need the current password, so the owner can use it to replace a forgotten one.
    if (principal.signIn && principal.email && (await identity.signIns.hasPassword(principal.personId))) {
      await identity.signIns.verify(principal.email, change.current_password ?? '', true).catch((error) => {
        if (!isFault(error, 'wrong_password')) throw error;
        throw error.with({ details: { reasons: { current_password: 'is not your present password.' } } });
      });
    }
  }
  await store.commit([
    store.db.updateTable('people').set({ name, email }).where('id', '=', principal.personId),
    ...(password === undefined
      ? []
      : await identity.signIns.setPassword(
          { id: principal.personId, email: email ?? undefined },
          password,
          principal.signIn,
        )),
    audit.entry(caller, 'profile.changed', principal.personId, { name, email, password_set: password !== undefined }),
    ...identity.principals.changed(),
  ]);
}

/**
 * Asks name their approvers by email, so people may not choose their own: it comes from an admin's invitation. The
 * owner has no invitation, and may take any unused address.
 */
async function requireCanUseEmail(identity: Identity, { personId }: Principal, email: string): Promise<void> {
  if (personId !== OWNER) {
    throw new Fault('forbidden', 'Your email is the one that you were invited at. Ask an admin to invite the new one.');
  }
  const isInvited = (await identity.links.invitations()).some(({ target }) => target === email);
  if (isInvited || (await identity.members.findByEmail(email))) {
    throw new Fault('conflict', `${email} belongs to someone else here. Use an address of your own.`, {
      details: { fields: ['email'] },
    });
  }
}

async function requireCanDropEmail({ signIns }: Identity, { personId }: Principal): Promise<void> {
  if (personId === OWNER && !(await signIns.hasPassword(personId))) return;
  throw new Fault('invalid_request', 'You sign in with your email and your password, so it cannot be removed.', {
    details: { fields: ['email'] },
  });
}
