import { isDeepStrictEqual } from 'node:util';
import { type ConnectedApp, oauthOf } from '../../apps/caller.ts';
import type * as Result from '../../catalogue/results/index.ts';
import type { Connection } from '../../connections/connections.ts';
import { authorizationUrl, clientTokens, type OAuthClient, redeem, type Tokens } from '../../connections/oauth.ts';
import { formatRate } from '../../connections/rate.ts';
import { Fault, isFault } from '../../core/fault.ts';
import { stringifyJson } from '../../core/json.ts';
import { KNOWLEDGE } from '../../knowledge/app.ts';
import { changesDestination } from '../../parameters/settings.ts';
import { retryOnConflict } from '../../store/store.ts';
import type { Call } from '../call.ts';
import { findManaged } from './access.ts';
import { botChanges, staleLinks } from './bots.ts';
import { forbiddenAddress, requireAllowedAddresses } from './network.ts';
import { connectionView } from './view.ts';

/** The revision of a connection that is not stored yet. */
export const UNSAVED = 0;

/** Throws if the connection fails its app's check. Returns the reason if the app could not really try it. */
export async function requireWorking(
  connected: ConnectedApp,
  { services }: Call,
  tokens?: Tokens,
): Promise<string | undefined> {
  await requireAllowedAddresses(connected);
  try {
    return await services.appCaller.check(connected, tokens);
  } catch (error) {
    if (isFault(error, 'invalid_settings')) throw error;
    if (isFault(error, 'private_address') && connected.connection.network === 'public') throw forbiddenAddress(error);
    const { code, message, details } = error as Fault;
    // The caller is connecting right now, so the advice to reconnect is left out.
    const cause = code === 'reconnect_needed' && details?.reason ? details.reason : message;
    throw new Fault('check_failed', `The connection does not work, so nothing was saved. ${cause}`, {
      details: { cause: code },
    });
  }
}

export async function requireFreeName({ key, name }: Connection, { services, space }: Call): Promise<void> {
  const wanted = name.toLowerCase();
  const others = (await services.apps.connections(space)).filter((other) => other.key !== key);
  if (!others.some((other) => other.name.toLowerCase() === wanted || other.key === wanted)) return;
  throw new Fault('conflict', `There is already a connection named "${name}". Choose another name.`, {
    details: { fields: ['name'] },
  });
}

/** Stores a connection that has been checked. It conflicts when `stored` is no longer the latest revision. */
export async function save(
  connected: ConnectedApp,
  { stored, tokens, notTested }: { stored?: Connection; tokens?: Tokens; notTested?: string },
  call: Call,
): Promise<Result.SavedConnection> {
  const { store, connections, audit, knowledge } = call.services;
  const { app } = connected;
  const moves = stored && changesDestination(app, stored.settings, connected.connection.settings, 'keepsPicks');
  const connection = moves ? { ...connected.connection, picked: [] } : connected.connection;
  const { id, name, shared, policy, settings } = connection;
  await requireFreeName(connection, call);
  const listening = await botChanges({ app, connection }, stored, call);
  await store.commit([
    ...listening,
    ...(await staleLinks({ app, connection }, stored, call)),
    ...(stored ? connections.update(stored, connection) : connections.insert(connection)),
    ...(stored && app.key === KNOWLEDGE ? knowledge.backfill.start(connection) : []),
    ...(tokens ? [connections.grants.keep(connection, tokens)] : []),
    ...(oauthOf(connected) ? [] : [connections.grants.drop(connection)]),
    audit.entry(call.caller, stored ? 'connection.updated' : 'connection.created', id, {
      app: app.key,
      name,
      shared,
      ask_policy: policy,
      rate: connection.rate && formatRate(connection.rate),
      destination: app.destination(settings),
      settings_changed: app.settings.map(({ key }) => key).filter((key) => settings[key] !== stored?.settings[key]),
      signed_in: tokens && true,
    }),
  ]);
  const dropped = moves && stored.picked.length > 0 ? stored.picked.map(({ label }) => label) : undefined;
  return { ...(await connectionView(connection, call)), not_tested: notTested, dropped_files: dropped };
}

export function changedMeanwhile({ name, revision }: Connection): Fault {
  return new Fault(
    'conflict',
    `"${name}" was changed after you opened it, so nothing was saved. Load it again, and repeat your change.`,
    { details: { revision } },
  );
}

/** A grant belongs to one client and its scopes, and like any secret it does not follow a changed address. */
export function keepsGrant({ app, connection }: ConnectedApp, stored: Connection): boolean {
  const termsOf = (each: Connection): string => {
    const oauth = oauthOf({ app, connection: each });
    return stringifyJson([oauth?.client.id, oauth?.scopes]);
  };
  return (
    termsOf(stored) === termsOf(connection) &&
    !changesDestination(app, stored.settings, connection.settings, 'keepsSecrets')
  );
}

/** Returns the URL where the person signs in, or the saved connection if no sign-in is needed. */
export async function signIn(
  connected: ConnectedApp,
  oauth: OAuthClient,
  call: Call,
  before?: Connection,
): Promise<Result.ConnectionOrSignIn> {
  const { connection } = connected;
  if (connection.ownerId !== call.principal.personId) {
    throw new Fault('forbidden', `This needs a new sign-in, and only the owner of "${connection.name}" can give one.`);
  }
  if (!oauth.client.id) {
    throw new Fault('invalid_settings', 'clientId is required to sign in.', { details: { fields: ['clientId'] } });
  }
  await requireAllowedAddresses(connected);
  if (oauth.grant === 'client_credentials') return saveSignedIn(connected, await clientTokens(oauth), call, before);
  const challenge = await call.services.connections.attempts.begin(call.principal, connection, before);
  return { authorization_url: await authorizationUrl(oauth, challenge) };
}

export async function finishSignIn({ response }: { response: string }, call: Call): Promise<Result.SavedConnection> {
  const { services, space, principal } = call;
  const answer = new URLSearchParams(URL.parse(response)?.search ?? response);
  const { challenge, connection, before } = await services.connections.attempts.take(
    principal,
    answer.get('state') ?? '',
  );
  const connected = { app: await services.apps.find(space, connection.app), connection };
  const oauth = oauthOf(connected);
  if (!oauth) throw new Fault('conflict', `${connected.app.name} no longer signs in through OAuth. Connect it anew.`);
  return saveSignedIn(connected, await redeem(oauth, challenge, answer), call, before);
}

async function saveSignedIn(
  connected: ConnectedApp,
  tokens: Tokens,
  call: Call,
  before?: Connection,
): Promise<Result.SavedConnection> {
  const { connection } = connected;
  const notTested = await requireWorking(connected, call, tokens);
  return retryOnConflict(async () => {
    if (connection.revision === UNSAVED) return save(connected, { tokens, notTested }, call);
    // Keep any change to the policy or the picked files that was made while the person was signing in.
    const { app, connection: stored } = await findManaged(connection.key, call);
    if (before && stringifyJson(stored.settings) !== stringifyJson(before.settings)) throw changedMeanwhile(stored);
    const { settings, network } = connection;
    const name = connection.name === before?.name ? stored.name : connection.name;
    const shared = stored.revision === connection.revision ? connection.shared : stored.shared && connection.shared;
    const rate = isDeepStrictEqual(connection.rate, before?.rate) ? stored.rate : connection.rate;
    return save(
      { app, connection: { ...stored, name, settings, network, shared, rate } },
      { stored, tokens, notTested },
      call,
    );
  });
}
