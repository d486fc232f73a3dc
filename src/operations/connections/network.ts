import { lookup } from 'node:dns/promises';
import { accessOf, type ConnectedApp } from '../../apps/caller.ts';
import { type Network, refusalOf, refusalOfTarget, withoutBrackets } from '../../connections/addresses.ts';
import type { Reach } from '../../connections/outbound.ts';
import { Fault } from '../../core/fault.ts';
import { OWNER, type Principal } from '../../identity/caller.ts';

/** Which networks this person may name in the address of a connection or an app. */
export function networkAllowedTo({ personId, scopes }: Principal): Network {
  if (personId === OWNER) return 'link_local';
  return scopes.has('admin') ? 'private' : 'public';
}

/**
 * Refuses at once a connection that every call would refuse later, since some apps send nothing when they are checked.
 * This is for the user's convenience: the rule itself is enforced whenever a socket is opened.
 */
export async function requireAllowedAddresses(connected: ConnectedApp): Promise<void> {
  const { app, connection } = connected;
  const { reach, oauth } = accessOf(connected);
  const refusals = [
    ...(await refusalsOf(reach)),
    ...(oauth ? await refusalsOf(oauth) : []),
    // These are only candidates, so they are not sent to a name server.
    ...(app.hosts?.(connection.settings) ?? []).map((host) =>
      refusalOfTarget({ host: host === 'localhost' ? '127.0.0.1' : host }, connection.network),
    ),
  ];
  const refusal = refusals.find(Boolean);
  if (refusal) throw forbiddenAddress(refusal);
}

export function forbiddenAddress({ code, message }: Fault): Fault {
  return new Fault('forbidden', `${message} Nothing was saved.`, { details: { cause: code } });
}

async function refusalsOf({ origins, network = 'private' }: Reach): Promise<(Fault | undefined)[]> {
  if (network === 'link_local') return [];
  return Promise.all(
    origins.map(async (origin) => {
      const host = withoutBrackets(new URL(origin).hostname);
      // A name that does not resolve is reported by the app's own check.
      const found = await lookup(host, { all: true }).catch(() => []);
      return refusalOf(
        host,
        found.map(({ address }) => address),
        network,
      );
    }),
  );
}
