import type { ConnectedApp } from '../../apps/caller.ts';
import { type Connection, mayUse } from '../../connections/connections.ts';
import { Fault } from '../../core/fault.ts';
import { findNamed } from '../../core/ids.ts';
import type { Call } from '../call.ts';

export async function usableConnections({ services, space, principal }: Call): Promise<Connection[]> {
  return (await services.apps.connections(space)).filter((connection) => mayUse(connection, principal.personId));
}

/** A connection that the caller may change: their own, or for an admin also one that is shared. */
export async function findManaged(reference: string, call: Call): Promise<ConnectedApp> {
  const { services, space, principal } = call;
  const connection = findNamed(await usableConnections(call), reference, space, 'connection');
  if (connection.ownerId !== principal.personId && !principal.scopes.has('admin')) {
    throw new Fault('forbidden', `Only the owner of "${connection.name}" or an admin can change it. Ask one of them.`);
  }
  return { app: await services.apps.find(space, connection.app), connection };
}

/**
 * A connection that the caller owns. Picking grants access to a person's own files, so not even an admin may do it for
 * them.
 */
export async function findOwned(reference: string, call: Call): Promise<ConnectedApp> {
  const { services, space, principal } = call;
  const connection = findNamed(await usableConnections(call), reference, space, 'connection');
  if (connection.ownerId !== principal.personId) {
    throw new Fault('forbidden', `Only the owner of "${connection.name}" can pick its files. Ask them to.`);
  }
  return { app: await services.apps.find(space, connection.app), connection };
}
