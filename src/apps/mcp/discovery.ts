import { discoverOAuthServerInfo, extractWWWAuthenticateParams, registerClient } from '@modelcontextprotocol/client';
import type { Network } from '../../connections/addresses.ts';
import { send } from '../../connections/outbound.ts';
import { LIMITS } from '../../core/limits.ts';
import type { OAuthProvider } from '../app.ts';
import { createFetch } from './transport.ts';

/**
 * Discovers the OAuth settings of a server that answered 401, and registers a client for `redirectUrl` if the server
 * allows that. Otherwise each connection must supply its own client or token.
 */
export async function discoverOAuth(
  url: string,
  redirectUrl: string,
  network: Network,
): Promise<OAuthProvider | undefined> {
  const { hostname, origin } = new URL(url);
  // The server chooses the URLs that discovery follows, so they may be private only if they are on its own host.
  const fetchFn = createFetch((request) => {
    const target = new URL(request.url);
    return send(
      { origins: target.hostname === hostname ? [target.origin] : [], network },
      { ...request, timeoutMs: LIMITS.lookupMs },
    );
  });
  const ping = JSON.stringify({ jsonrpc: '2.0', id: 0, method: 'ping' });
  const challenge = await fetchFn(url, { method: 'POST', headers: { 'content-type': 'application/json' }, body: ping });
  const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(challenge);
  const found = await discoverOAuthServerInfo(url, { resourceMetadataUrl, fetchFn }).catch(() => undefined);
  const metadata = found?.authorizationServerMetadata;
  if (!found || !metadata) return undefined;

  const scopes = scope?.split(' ') ?? found.resourceMetadata?.scopes_supported ?? [];
  const methods = metadata.token_endpoint_auth_methods_supported ?? ['client_secret_basic'];
  const method = ['none', 'client_secret_post'].find((each) => methods.includes(each)) ?? 'client_secret_basic';
  const clientMetadata = {
    client_name: 'Countersign',
    redirect_uris: [redirectUrl],
    application_type: redirectUrl.startsWith('https:') ? 'web' : 'native',
    grant_types: ['authorization_code', 'refresh_token'],
    response_types: ['code'],
    token_endpoint_auth_method: method,
  };
  const client =
    metadata.registration_endpoint &&
    (await registerClient(found.authorizationServerUrl, { metadata, clientMetadata, fetchFn }).catch(() => undefined));
  // Accept a claimed resource only on the server's own origin. Otherwise it could obtain tokens that are valid for
  // another server.
  const claimed = found.resourceMetadata?.resource;
  return {
    authorizationUrl: metadata.authorization_endpoint,
    tokenUrl: metadata.token_endpoint,
    issuer: metadata.issuer,
    resource: claimed && URL.parse(claimed)?.origin === origin ? claimed : url,
    scopes,
    clientAuthentication: method === 'client_secret_basic' ? 'basic' : undefined,
    client: client ? { id: client.client_id, secret: client.client_secret } : undefined,
  };
}
