import { z } from 'zod';
import { send } from '../connections/outbound.ts';
import { isFault } from '../core/fault.ts';
import { SCOPES, type Scope } from '../identity/caller.ts';
import type { GuardedGet } from '../identity/client-documents.ts';
import type { ConsentRequest } from '../identity/oauth.ts';
import { RateLimit } from '../identity/rate-limit.ts';
import { DEFAULT_SCOPES } from '../identity/roles.ts';
import type { Services } from '../operations/services.ts';
import { addressOf, type Http, type HttpContext, headerOf, readBody, readJsonBody, reply } from './context.ts';
import { browserCaller } from './credentials.ts';
import { readPosted, SIGN_IN_BYTES } from './sign-in.ts';

const RESOURCE_METADATA = '/.well-known/oauth-protected-resource';
const AUTH_METHODS = ['none', 'client_secret_basic', 'client_secret_post'] as const;

const GATEWAY = '/mcp/gateway';

/** What a client can be given. No MCP tool reaches what `connect` allows. */
const MEANINGS: Partial<Record<Scope, string>> = {
  read: 'See workflows, runs and asks, and look up data through connections.',
  author: 'Write, test and publish workflows and agents.',
  run: 'Start runs and sessions, which act on real accounts.',
  gateway: 'Call the tools that the gateway offers, and nothing else.',
  approve: 'Answer asks in your name. A guarded ask still takes your own decision.',
  admin: 'See people and the audit log.',
};
const OFFERED = SCOPES.filter((scope) => scope in MEANINGS);

// Every other field is dropped, among them all that name an address for the server to fetch.
const REGISTRATION = z.object({
  client_name: z.string().max(200).optional(),
  redirect_uris: z.array(z.string().max(2000)).max(10),
  grant_types: z.array(z.string().max(100)).max(10).default(['authorization_code', 'refresh_token']),
  token_endpoint_auth_method: z.enum(AUTH_METHODS).optional(),
  application_type: z.enum(['web', 'native']).optional(),
});
const REQUEST = z.object({ query: z.string() });
const ANSWER = REQUEST.extend({ accept: z.boolean(), scopes: z.array(z.enum(OFFERED)).default([]) });

/** The `WWW-Authenticate` from which an MCP client finds all the rest. */
export function challengeOf(c: HttpContext, services: Services): string {
  return `Bearer resource_metadata="${dialledBase(c, services)}${RESOURCE_METADATA}${resourceOf(c.req.path)}"`;
}

function resourceOf(address: string): string {
  return address.endsWith(GATEWAY) ? GATEWAY : '/mcp';
}

/** A client refuses metadata about any URL but the one that it dialled, and may have dialled `localhost` for 127.0.0.1. */
function dialledBase(c: HttpContext, { link, settings }: Services): string {
  return settings.text('public_url') ? link('') : new URL(`http://${headerOf(c, 'host')}`).origin;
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
    // A client that sees this does not register, which fails on a server that cannot reach the internet.
    client_id_metadata_document_supported: services.settings.text('client_documents') !== 'off',
    revocation_endpoint: `${issuer}/oauth2/revoke`,
    scopes_supported: OFFERED,
    response_types_supported: ['code'],
    grant_types_supported: ['authorization_code', 'refresh_token'],
    code_challenge_methods_supported: ['S256'],
    token_endpoint_auth_methods_supported: AUTH_METHODS,
    revocation_endpoint_auth_methods_supported: AUTH_METHODS,
    authorization_response_iss_parameter_supported: true,
  };
  http.get(`${RESOURCE_METADATA}/*`, (c) =>
    reply(c, {
      resource: dialledBase(c, services) + resourceOf(c.req.path),
      resource_name: 'Countersign',
      authorization_servers: [issuer],
      scopes_supported: resourceOf(c.req.path) === GATEWAY ? ['gateway'] : DEFAULT_SCOPES,
      bearer_methods_supported: ['header'],
    }),
  );
  http.get('/.well-known/oauth-authorization-server/*', (c) => reply(c, metadata));
  // Of the places where clients look, only this one lies under a sub-path. They read it as OpenID's, which has three
  // more required fields. No ID token is ever issued.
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

  // Errors of these routes have OAuth's shape, which is the one that their callers read.
  const refuse = (c: HttpContext, error: string, error_description: string, status = 400): Response =>
    reply(c, { error, error_description }, status);
  const limited = (serve: (c: HttpContext) => Promise<Response>) => (c: HttpContext) =>
    serve(c).catch((error) => {
      if (!isFault(error)) throw error;
      if (error.status === 429) c.header('retry-after', String(error.details?.retry_after_seconds));
      return refuse(c, error.status === 429 ? 'too_many_requests' : 'invalid_request', error.message, error.status);
    });

  // Nothing is validated, and so nothing is sent to the client's address, until a person is signed in and looking.
  http.get('/auth/oauth2/authorize', (c) => c.redirect(services.link(`/consent${new URL(c.req.url).search}`)));
  http.post(
    '/auth/oauth2/register',
    limited(async (c) => {
      await registrations.take(addressOf(c));
      const client = REGISTRATION.safeParse(await readJsonBody(c, SIGN_IN_BYTES));
      if (!client.success) return refuse(c, 'invalid_client_metadata', z.prettifyError(client.error));
      return oauth.serve('register', { 'content-type': 'application/json' }, JSON.stringify(client.data));
    }),
  );
  for (const endpoint of ['token', 'revoke'] as const) {
    http.post(
      `/auth/oauth2/${endpoint}`,
      limited(async (c) => {
        const form = new URLSearchParams((await readBody(c, SIGN_IN_BYTES)).toString());
        // There is one resource, /mcp, and no other route takes these tokens.
        form.delete('resource');
        // The person chose the scopes, which need not be those that the client asked for and repeats here.
        form.delete('scope');
        const authorization = headerOf(c, 'authorization');
        const headers = {
          'content-type': 'application/x-www-form-urlencoded',
          ...(authorization && { authorization }),
        };
        await badGrants.take(addressOf(c));
        const response = await oauth.serve(endpoint, headers, form.toString());
        if (response.ok) await badGrants.refund(addressOf(c));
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
      maxBytes: SIGN_IN_BYTES,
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
    const { query } = await readPosted(c, REQUEST);
    const { principal } = await browserCaller(c, identity);
    const request = requestOf(c, query);
    const client = await identity.oauth.clientOf(request);
    const scopes = choicesFor(request.query).filter(({ scope }) => principal.scopes.has(scope));
    return reply(c, { client, scopes });
  });
  http.post('/auth/consent', async (c) => {
    const { query, accept, scopes } = await readPosted(c, ANSWER);
    const caller = await browserCaller(c, identity);
    return reply(c, { redirect: await identity.oauth.answer(caller, requestOf(c, query), accept ? scopes : []) });
  });
}

/** A client can ask for less than the usual scopes, but only the person adds to them. */
function choicesFor(query: URLSearchParams): { scope: Scope; description?: string; ticked: boolean }[] {
  const choice = (scope: Scope, ticked: boolean) => ({ scope, description: MEANINGS[scope], ticked });
  // With any other scope, a client of the gateway could go round its asks.
  if (resourceOf(query.get('resource') ?? '') === GATEWAY) return [choice('gateway', true)];
  const asked = DEFAULT_SCOPES.filter((scope) => query.get('scope')?.split(' ').includes(scope));
  const ticked = asked.length > 0 ? asked : DEFAULT_SCOPES;
  return OFFERED.filter((scope) => scope !== 'gateway').map((scope) => choice(scope, ticked.includes(scope)));
}
