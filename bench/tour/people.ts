import { randomUUID } from 'node:crypto';
import type { Server } from '../countersign.ts';
import { confirm, type Result, type Tour } from './tour.ts';

export async function people({ visit, name, server }: Tour): Promise<void> {
  await visit('whoami');
  await visit('update_profile', { name });
  await visit('create_sign_in_link');
  const key = await visit('create_key', { name });
  await visit('list_keys');
  await visit('revoke_key', { id: key.id, confirm });
  const id = `${name}@example.com`;
  const link = new URL((await visit('invite_person', { email: id, roles: ['viewer'] })).url);
  await fetch(`${server.url}/auth/accept`, {
    method: 'POST',
    headers: { 'countersign-via': 'web', 'content-type': 'application/json' },
    body: JSON.stringify({ token: new URLSearchParams(link.hash.slice(1)).get('token'), name, password: randomUUID() }),
  });
  await visit('set_roles', { id, roles: ['approver'] });
  await visit('create_reset_link', { id });
  await visit('list_people');
  await visit('remove_person', { id, confirm });
  await visit('create_space', { name });
  await visit('list_audit');
  await visit('list_audit', { event: 'ask.expired' }, 'a rare event');
  await visit('export_audit');
  await visit('update_space', { notify: [] });
}

/** Has a script try to loosen a connection's rules, and returns the link at which the owner can confirm that. */
export async function confirmationLink({ url, token }: Server, connection: string): Promise<URL> {
  const response = await fetch(`${url}/api/v1/operations/set_rules`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json', 'countersign-via': 'cli' },
    body: JSON.stringify({ connection, rules: '[{id: all, action: insertRow, then: allow}]', confirm }),
  });
  return new URL(((await response.json()) as Result).error.details.url);
}

export async function confirmations({ signedIn, server, name }: Tour): Promise<void> {
  const id = (await confirmationLink(server, name)).pathname.split('/').at(-1);
  await signedIn('get_confirmation', { id });
  await signedIn('answer_confirmation', { id, answer: 'confirm' });
}

/** No backup has been restored, so there is nothing held to list or release. */
export async function upkeep({ visit }: Tour): Promise<void> {
  for (const operation of ['read_metrics', 'check_server', 'list_held']) await visit(operation);
  await visit('release_held', { all: true, confirm });
}
