import { Fault, isFault, messageOf } from '../core/fault.ts';
import { isObject, type JsonObject } from '../core/json.ts';
import { maskFault, secretSpellings } from '../core/mask.ts';
import { URL_ENCODED } from '../core/media-types.ts';
import type { Network } from './addresses.ts';
import { send } from './outbound.ts';
import { type Tokens, tokensIn } from './token-replies.ts';

export type { Tokens };

/** Signing in through OAuth 2. */
export interface OAuthProvider {
  authorizationUrl: string;
  tokenUrl: string;
  scopes: readonly string[];
  /** With `client_credentials` nobody signs in, and `authorizationUrl` is not used. */
  grant?: 'authorization_code' | 'client_credentials';
  /** False for a provider that refuses PKCE. */
  pkce?: boolean;
  /** Added to the authorization request. */
  parameters?: Record<string, string>;
  /** Default: `post`, or `none` for a client without a secret. */
  clientAuthentication?: 'basic' | 'post' | 'none';
  /** The `iss` that the provider sends back with a code. It is checked where it is known. */
  issuer?: string;
  /** The service that tokens are for, as RFC 8707 names it. */
  resource?: string;
  /** For a client that the app registered by itself. The settings `clientId` and `clientSecret` come first. */
  client?: { id: string; secret?: string };
}

/** A provider, together with the client credentials of one connection. */
export interface OAuthClient extends OAuthProvider {
  client: { id: string; secret?: string };
  /** The origins that may be private addresses. */
  origins: readonly string[];
  network?: Network;
}

/** What must be kept between sending a person to the provider and their return. */
export type Challenge = { state: string; verifier: string; redirectUrl: string };

export const TOKEN_REQUEST_MS = 20_000;

export async function authorizationUrl(oauth: OAuthClient, challenge: Challenge): Promise<string> {
  const { calculatePKCECodeChallenge } = await import('oauth4webapi');
  const url = URL.parse(oauth.authorizationUrl);
  // A browser is sent there from one of our pages, where a `javascript:` address would run.
  if (url?.protocol !== 'https:' && url?.protocol !== 'http:') {
    throw new Fault('invalid_url', "The provider's sign-in address is not an http or https URL. Correct it.");
  }
  const parameters = {
    ...oauth.parameters,
    ...(oauth.scopes.length > 0 && { scope: oauth.scopes.join(' ') }),
    response_type: 'code',
    client_id: oauth.client.id,
    redirect_uri: challenge.redirectUrl,
    state: challenge.state,
    ...(oauth.resource && { resource: oauth.resource }),
    ...(oauth.pkce !== false && {
      code_challenge: await calculatePKCECodeChallenge(challenge.verifier),
      code_challenge_method: 'S256',
    }),
  };
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  return url.href;
}

/** Trades the provider's answer, which is the query of its redirect, for tokens. */
export async function redeem(oauth: OAuthClient, challenge: Challenge, answer: URLSearchParams): Promise<Tokens> {
  const refusal = answer.get('error');
  if (refusal !== null) {
    const cause = (answer.get('error_description') ?? refusal).slice(0, 200);
    throw new Fault('sign_in_refused', `The provider did not grant access: ${cause}. Nothing was saved. Start again.`);
  }
  const checked = new URLSearchParams(answer);
  if (oauth.issuer === undefined) checked.delete('iss');
  const { validateAuthResponse } = await import('oauth4webapi');
  try {
    validateAuthResponse(
      { issuer: oauth.issuer ?? oauth.tokenUrl },
      { client_id: oauth.client.id },
      checked,
      challenge.state,
    );
  } catch (error) {
    throw new Fault('app_error', `The provider's answer does not follow OAuth 2: ${messageOf(error)}. Start again.`);
  }
  return requestTokens(oauth, {
    grant_type: 'authorization_code',
    code: answer.get('code') ?? '',
    redirect_uri: challenge.redirectUrl,
    ...(oauth.pkce !== false && { code_verifier: challenge.verifier }),
  });
}

/** Tokens for the client itself, where nobody signs in. */
export function clientTokens(oauth: OAuthClient): Promise<Tokens> {
  const scope = oauth.scopes.join(' ');
  return requestTokens(oauth, { grant_type: 'client_credentials', ...(scope && { scope }) });
}

/** Returns new tokens, or undefined if the grant has expired or was revoked. Throws for failures that may be temporary. */
export async function refresh(oauth: OAuthClient, old: Tokens): Promise<Tokens | undefined> {
  if (oauth.grant === 'client_credentials') return clientTokens(oauth);
  const token = old.refresh;
  if (token === undefined) return undefined;
  try {
    const tokens = await requestTokens(oauth, { grant_type: 'refresh_token', refresh_token: token });
    return { ...tokens, refresh: tokens.refresh ?? token, data: { ...old.data, ...tokens.data } };
  } catch (error) {
    if (isFault(error, 'invalid_grant')) return undefined;
    throw error;
  }
}

export function secretsOf({ access, refresh = '', data }: Tokens): string[] {
  const within = (value: JsonObject): string[] =>
    Object.entries(value).flatMap(([key, item]) => {
      if (isObject(item)) return within(item);
      return typeof item === 'string' && /(token|secret)$/i.test(key) ? [item] : [];
    });
  return [access, refresh, ...within(data)];
}

async function requestTokens(oauth: OAuthClient, grant: Record<string, string>): Promise<Tokens> {
  const { client, clientAuthentication, resource, origins, network } = oauth;
  const secret = clientAuthentication === 'none' ? undefined : client.secret;
  const basic = secret && clientAuthentication === 'basic' ? basicCredentials(client.id, secret) : [];
  // Both tries share one time limit, since a claim on a refresh lasts only a little longer than that.
  const deadline = Date.now() + TOKEN_REQUEST_MS;
  const attempt = async (credentials: string | undefined): Promise<Tokens> => {
    const inBody = credentials ? {} : { client_id: client.id, ...(secret && { client_secret: secret }) };
    const headers = {
      accept: 'application/json',
      'content-type': URL_ENCODED,
      'user-agent': 'Countersign',
      ...(credentials && { authorization: `Basic ${credentials}` }),
    };
    const body = String(new URLSearchParams({ ...grant, ...(resource && { resource }), ...inBody }));
    return tokensIn(await send({ origins, network }, { method: 'POST', url: oauth.tokenUrl, headers, body }, deadline));
  };
  try {
    return await attempt(basic[0]).catch((error) => {
      if (basic[1] && isFault(error, 'app_error')) return attempt(basic[1]);
      throw error;
    });
  } catch (error) {
    const secrets = [grant.code ?? '', grant.refresh_token ?? '', secret ?? '', ...basic];
    // Never uncertain: whatever became of this request, the call that needed the token was not sent.
    throw maskFault(error, secretSpellings(secrets)).with({ uncertain: false });
  }
}

/**
 * The values to try in a Basic header. RFC 6749 wants the id and secret URL-encoded first, but many providers never
 * decode them. Both kinds of provider accept them unencoded unless decoding would change them, and only then is there
 * a second value.
 */
function basicCredentials(id: string, secret: string): string[] {
  const pairs = [`${id}:${secret}`];
  if (/[%+:]/.test(id) || /[%+:]/.test(secret)) pairs.push(`${encodeURIComponent(id)}:${encodeURIComponent(secret)}`);
  return pairs.map((pair) => Buffer.from(pair).toString('base64'));
}
