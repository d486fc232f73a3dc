import { z } from 'zod';
import type { Account, AccountEntry, Accounts } from '../accounts/account.ts';
import { findOperation, OPERATIONS } from '../catalogue/index.ts';
import { defineOperation, type Operation } from '../catalogue/operation.ts';
import { Fault } from '../core/fault.ts';
import { didYouMean } from '../core/suggest.ts';

/** The client answers this itself, whatever the account. */
export const LIST_ACCOUNTS = defineOperation({
  name: 'list_accounts',
  title: 'List accounts',
  description:
    'The accounts that the account argument can name, with the kind of each and which is the default. No key is shown, and no request is made.',
  input: z.strictObject({}),
  result: 'AccountPage',
  scope: 'read',
  class: 'read',
});

/** Loaded only when a Gumloop account is used, since building its schemas would slow every start. */
export async function hostedOperations(): Promise<ReadonlyMap<string, Operation>> {
  return (await import('../gumloop/hosted-table.ts')).HOSTED;
}

/** An operation of any kind of account. Where both kinds have the name, `kind` decides. */
export async function anyOperation(name: string, kind?: Account['kind']): Promise<Operation | undefined> {
  if (name === LIST_ACCOUNTS.name) return LIST_ACCOUNTS;
  const ours = findOperation(name);
  return ours && kind !== 'gumloop' ? ours : ((await hostedOperations()).get(name) ?? ours);
}

/** The accounts, or none if their settings are invalid. A hint or a listing should not fail for that reason. */
export function knownEntries(accounts: Accounts): readonly AccountEntry[] {
  try {
    return accounts.entries();
  } catch {
    return [];
  }
}

export async function noSuchOperation(name: string): Promise<Fault> {
  const names = [...OPERATIONS.map((operation) => operation.name), ...(await hostedOperations()).keys()];
  const hint = didYouMean(name, new Set(names));
  return new Fault('not_found', `There is no operation "${name.slice(0, 80)}".${hint}`, {
    next: [{ to: 'see them all', call: 'list', input: { type: 'operation' } }],
  });
}

export async function lackingOperation(accounts: Accounts, account: Account, name: string): Promise<Fault> {
  if (!(await anyOperation(name))) return noSuchOperation(name);
  const supporting = knownEntries(accounts).flatMap((entry) => (entry.kind === account.kind ? [] : entry.name));
  const advice =
    supporting.length > 0
      ? `The accounts that have it: ${supporting.join(', ')}. Name one as the account.`
      : 'Gumloop accounts have it, and none is set up here.';
  return new Fault('unsupported', `The account "${account.name}" has no ${name}. ${advice}`, {
    next: supporting.length > 0 ? undefined : [{ to: 'see how to set one up', read: 'accounts' }],
    details: { accounts: supporting },
  });
}
