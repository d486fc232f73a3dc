import { z } from 'zod';
import { send } from '../connections/outbound.ts';
import { isFault } from '../core/fault.ts';
import { SCOPES, type Scope } from '../identity/caller.ts';
import type { GuardedGet } from '../identity/client-documents.ts';
import type { ConsentRequest } from '../identity/oauth.ts';
import type { ConsentForm } from '../identity/page-data.ts';
import { RateLimit } from '../identity/rate-limit.ts';
import { DEFAULT_SCOPES } from '../identity/roles.ts';
import type { Services } from '../operations/services.ts';
import { clientAddressOf, type Http, type HttpContext, headerOf, readBody, readJsonBody, reply } from './context.ts';
import { browserCaller } from './credentials.ts';
import { MAX_SIGN_IN_BYTES, readPosted } from './sign-in.ts';

const RESOURCE_METADATA = '/.well-known/oauth-protected-resource';
const AUTH_METHODS = ['none', 'client_secret_basic', 'client_secret_post'] as const;

const GATEWAY = '/mcp/gateway';

/**
 * The scopes that an MCP client can be granted, with the text for the consent page. `connect` is left out because no
 * MCP tool uses it.
 */
const SCOPE_DESCRIPTIONS: Partial<Record<Scope, string>> = {
  read: 'See workflows, runs and asks, and look up data through connections.',
  author: 'Write, test and publish workflows and agents.',
  run: 'Start runs and sessions, which act on real accounts.',
  gateway: 'Call the tools that the gateway offers, and nothing else.',
  approve: 'Answer asks in your name. A guarded ask still takes your own decision.',
  admin: 'See people and the audit log.',
};
const OFFERED_SCOPES = SCOPES.filter((scope) => scope in SCOPE_DESCRIPTIONS);

// All other fields are dropped, in particular those with a URL that the server might fetch.
const registrationSchema = z.object({
  client_name: z.string().max(200).optional(),
  redirect_uris: z.array(z.string().max(2000)).max(10),
  grant_types: z.array(z.string().max(100)).max(10).default(['authorization_code', 'refresh_token']),
  token_endpoint_auth_method: z.enum(AUTH_METHODS).optional(),
  application_type: z.enum(['web', 'native']).optional(),
});
const consentRequestSchema = z.object({ query: z.string() });
const consentAnswerSchema = consentRequestSchema.extend({
  accept: z.boolean(),
  scopes: z.array(z.enum(OFFERED_SCOPES)).default([]),
});

/** The `WWW-Authenticate` header, from which an MCP client discovers the OAuth endpoints. */
export function challengeOf(c: HttpContext, services: Services): string {
  return `Bearer resource_metadata="${requestedBaseUrl(c, services)}${RESOURCE_METADATA}${resourceOf(c.req.path)}"`;
}

function resourceOf(address: string): string {
  return address.endsWith(GATEWAY) ? GATEWAY : '/mcp';
}

/**
 * The base URL as the client requested it. A client rejects metadata for any other URL, and it may have used
 * `localhost` instead of 127.0.0.1.
 */
function requestedBaseUrl(c: HttpContext, { link, settings }: Services): string {
  return settings.get('public_url') ? link('') : new URL(`http://${headerOf(c, 'host')}`).origin;
}

export function mountOauth(http: Http, services: Services): void {
  mountMetadata(http, services);
  mountProtocol(http, services);
  mountConsent(http, services);
}

function mountMetadata(http: Http, services: Services): void {
  const issuer = services.link('/auth');
  const metadata = {
    issuer,
    authorization_endpoint: `${issuer}/oauth2/authorize`,
    token_endpoint: `${issuer}/oauth2/token`,
    registration_endpoint: `${issuer}/oauth2/register`,
    // If this is true, a client uses its metadata document instead of registering. That fails on a server without
    // internet access, hence the setting.
    client_id_metadata_document_supported: services.settings.get('client_documents'),
    revocation_endpoint: `${issuer}/oauth2/revoke`,
    scopes_supported: OFFERED_SCOPES,
    response_types_supported: ['code'],
    grant_types_supported: ['authorization_code', 'refresh_token'],
    code_challenge_methods_supported: ['S256'],
    token_endpoint_auth_methods_supported: AUTH_METHODS,
    revocation_endpoint_auth_methods_supported: AUTH_METHODS,
    authorization_response_iss_parameter_supported: true,
  };
  http.get(`${RESOURCE_METADATA}/*`, (c) =>
    reply(c, {
      resource: requestedBaseUrl(c, services) + resourceOf(c.req.path),
      resource_name: 'Countersign',
      authorization_servers: [issuer],
      scopes_supported: resourceOf(c.req.path) === GATEWAY ? ['gateway'] : DEFAULT_SCOPES,
      bearer_methods_supported: ['header'],
    }),
  );
  http.get('/.well-known/oauth-authorization-server/*', (c) => reply(c, metadata));
  // This is the only discovery URL that works when the server is under a sub-path. Clients parse it as OpenID
  // configuration, which requires three more fields, although we never issue ID tokens.
  http.get('/auth/.well-known/openid-configuration', (c) =>
    reply(c, {
      ...metadata,
      jwks_uri: `${issuer}/jwks`,
      subject_types_supported: ['public'],
      id_token_signing_alg_values_supported: [],
    }),
  );
  http.get('/auth/jwks', (c) => reply(c, { keys: [] }));
}

function mountProtocol(http: Http, services: Services): void {
  const { oauth } = services.identity;
  const registrations = new RateLimit(services, 'oauth-register', { attempts: 30, seconds: 600 });
  const badGrants = new RateLimit(services, 'oauth-token', { attempts: 60, seconds: 60 });

  // These routes return errors in OAuth's format, which is what their callers parse.
  const refuse = (c: HttpContext, error: string, error_description: string, status = 400): Response =>
    reply(c, { error, error_description }, status);
  const withOauthErrors = (serve: (c: HttpContext) => Promise<Response>) => (c: HttpContext) =>
    serve(c).catch((error) => {
      if (!isFault(error)) throw error;
      if (error.status === 429) c.header('retry-after', String(error.details?.retry_after_seconds));
      return refuse(c, error.status === 429 ? 'too_many_requests' : 'invalid_request', error.message, error.status);
    });

  // The request is validated only once a person is signed in and on the consent page. Until then we never redirect to
  // the client's URL.
  http.get('/auth/oauth2/authorize', (c) => c.redirect(services.link(`/consent${new URL(c.req.url).search}`)));
  http.post(
    '/auth/oauth2/register',
    withOauthErrors(async (c) => {
      await registrations.take(clientAddressOf(c));
      const client = registrationSchema.safeParse(await readJsonBody(c, MAX_SIGN_IN_BYTES));
      if (!client.success) return refuse(c, 'invalid_client_metadata', z.prettifyError(client.error));
      return oauth.serve('register', { 'content-type': 'application/json' }, JSON.stringify(client.data));
    }),
  );
  for (const endpoint of ['token', 'revoke'] as const) {
    http.post(
      `/auth/oauth2/${endpoint}`,
      withOauthErrors(async (c) => {
        const form = new URLSearchParams((await readBody(c, MAX_SIGN_IN_BYTES)).toString());
        // There is one resource, /mcp, and no other route takes these tokens.
        form.delete('resource');
        // The client repeats the scopes that it requested, but the person may have granted different ones.
        form.delete('scope');
        const authorization = headerOf(c, 'authorization');
        const headers = {
          'content-type': 'application/x-www-form-urlencoded',
          ...(authorization && { authorization }),
        };
        await badGrants.take(clientAddressOf(c));
        const response = await oauth.serve(endpoint, headers, form.toString());
        if (response.ok) await badGrants.refund(clientAddressOf(c));
        return response;
      }),
    );
  }
}

const getPublic: GuardedGet = (url, signal) =>
  send(
    { origins: [] },
    {
      method: 'GET',
      url,
      headers: { accept: 'application/json', 'user-agent': 'Countersign' },
      signal,
      maxBytes: MAX_SIGN_IN_BYTES,
      followRedirects: false,
    },
  );

function mountConsent(http: Http, { identity }: Services): void {
  const requestOf = (c: HttpContext, query: string): ConsentRequest => ({
    query: new URLSearchParams(query),
    cookie: headerOf(c, 'cookie') ?? '',
    get: getPublic,
  });
  http.post('/auth/consent-request', async (c) => {
    const { query } = await readPosted(c, consentRequestSchema);
    const { principal } = await browserCaller(c, identity);
    const request = requestOf(c, query);
    const client = await identity.oauth.clientOf(request);
    const scopes = scopeChoices(request.query).filter(({ scope }) => principal.scopes.has(scope));
    return reply(c, { client, scopes } satisfies ConsentForm);
  });
  http.post('/auth/consent', async (c) => {
    const { query, accept, scopes } = await readPosted(c, consentAnswerSchema);
    const caller = await browserCaller(c, identity);
    return reply(c, { redirect: await identity.oauth.answer(caller, requestOf(c, query), accept ? scopes : []) });
  });
}

/**
 * The scopes to offer on the consent page. A client can request fewer than the default, but only the person can add
 * more.
 */
function scopeChoices(query: URLSearchParams): ConsentForm['scopes'] {
  const choice = (scope: Scope, ticked: boolean) => ({ scope, description: SCOPE_DESCRIPTIONS[scope], ticked });
  // With any other scope, a gateway client could bypass the gateway's asks.
  if (resourceOf(query.get('resource') ?? '') === GATEWAY) return [choice('gateway', true)];
  const asked = DEFAULT_SCOPES.filter((scope) => query.get('scope')?.split(' ').includes(scope));
  const ticked = asked.length > 0 ? asked : DEFAULT_SCOPES;
  return OFFERED_SCOPES.filter((scope) => scope !== 'gateway').map((scope) => choice(scope, ticked.includes(scope)));
}
