import { AsyncLocalStorage } from 'node:async_hooks';
import { isoTime } from '../core/clock.ts';
import { Fault } from '../core/fault.ts';
import { digest, newId } from '../core/ids.ts';
import { quote } from '../core/json.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Auth } from './auth.ts';
import { type Caller, type Principal, SCOPES, type Scope } from './caller.ts';
import { type DocumentLookup, documentLookup, type GuardedGet } from './client-documents.ts';
import type { Keys } from './keys.ts';
import type { Principals } from './principals.ts';
import { requireCanGrant } from './roles.ts';

export const ACCESS_TOKEN_PREFIX = 'cs_mcp_';
export const OFFLINE_ACCESS = 'offline_access';

/**
 * The id of the key that represents the consent being processed. better-auth copies it onto every token issued for that
 * consent.
 */
export const consentKey = new AsyncLocalStorage<string>();

const UNUSED_CLIENT_MS = 30 * 24 * 3_600_000;
// Only these parameters are passed on. Others, such as `prompt` and `scope`, would let a client influence choices that
// belong to the person.
const REQUEST_PARAMETERS = [
  'response_type',
  'client_id',
  'redirect_uri',
  'state',
  'code_challenge',
  'code_challenge_method',
];

export type OauthClient = { name: string; redirect_host: string };

/** An authorization request, with the cookie of the person who is viewing the consent page. */
export interface ConsentRequest {
  query: URLSearchParams;
  cookie: string;
  /** Fetches the client's metadata document, where its id is a URL. */
  get: GuardedGet;
}

interface Dependencies {
  auth(): Promise<Auth>;
  keys: Keys;
  principals: Principals;
}

/**
 * OAuth 2.1 for MCP clients. better-auth implements the protocol. Each consent is stored as one of our keys, which
 * holds the client's scopes.
 */
export class Oauth {
  readonly #infra: Infrastructure;
  readonly #deps: Dependencies;

  constructor(infra: Infrastructure, deps: Dependencies) {
    this.#infra = infra;
    this.#deps = deps;
  }

  async principalOf(accessToken: string): Promise<Principal | undefined> {
    const token = await this.#infra.store.db
      .selectFrom('oauth_access_token')
      .select('reference_id')
      .where('token', '=', digest(accessToken.slice(ACCESS_TOKEN_PREFIX.length)))
      .where('expires_at', '>', isoTime(Date.now()))
      .where('revoked', 'is', null)
      .executeTakeFirst();
    return token?.reference_id ? this.#deps.principals.ofKey('id', token.reference_id) : undefined;
  }

  /** Handles a request to one of the OAuth protocol endpoints. */
  async serve(
    endpoint: 'register' | 'token' | 'revoke',
    headers: Record<string, string>,
    body: string,
  ): Promise<Response> {
    await this.#deleteExpired();
    return this.#send(endpoint, { method: 'POST', headers, body });
  }

  /** Validates an authorization request and describes the client that made it. */
  async clientOf(request: ConsentRequest): Promise<OauthClient> {
    await this.#authorize(request, []);
    return this.#describe(request.query);
  }

  /**
   * Records the person's consent and returns the URL to redirect the browser to. An empty `chosen` denies the request.
   */
  async answer(caller: Caller, request: ConsentRequest, chosen: readonly Scope[]): Promise<string> {
    const scopes = SCOPES.filter((scope) => chosen.includes(scope));
    requireCanGrant(caller.principal, scopes);
    const signed = await this.#authorize(request, scopes);
    const accept = scopes.length > 0;
    const id = newId('key');
    if (accept) {
      const { name, redirect_host } = await this.#describe(request.query);
      const key = { id, name: `${name} (${redirect_host})`, scopes };
      await this.#infra.store.commit(this.#deps.keys.insert(caller, key, null));
    }
    const body = JSON.stringify({ accept, oauth_query: signed });
    return consentKey.run(id, () => this.#fetchRedirectUrl('consent', request.cookie, body));
  }

  /** Runs better-auth's authorize step, and returns the signed query that its consent step expects. */
  async #authorize({ query, cookie, get }: ConsentRequest, scopes: readonly Scope[]): Promise<string> {
    // Refuse other resources. Another MCP server could name this one as its authorization server, and would then
    // receive tokens that work here.
    const foreign = query.getAll('resource').find((resource) => !this.#isOwnResource(resource));
    if (foreign !== undefined)
      throw invalidRequestFault(`it asks for access to ${quote(foreign)}, which is not this server`);
    const asked = new URLSearchParams([...query].filter(([name]) => REQUEST_PARAMETERS.includes(name)));
    asked.set('scope', [...scopes, OFFLINE_ACCESS].join(' '));
    asked.set('prompt', 'consent');
    const lookup: DocumentLookup = { get };
    const redirect = documentLookup.run(lookup, () => this.#fetchRedirectUrl(`authorize?${asked}`, cookie));
    const next = new URL(
      await redirect.finally(() => {
        if (lookup.failure) throw unusableDocumentFault(query.get('client_id'), lookup.failure);
      }),
    );
    if (next.href.startsWith(this.#infra.link('/consent?')) && !next.searchParams.has('error'))
      return next.search.slice(1);
    throw invalidRequestFault(next.searchParams.get('error_description'));
  }

  #isOwnResource(resource: string): boolean {
    if (!URL.canParse(resource)) return false;
    const [asked, own] = [new URL(resource), new URL(this.#infra.link('/mcp'))];
    if (isLoopbackName(asked.hostname) && isLoopbackName(own.hostname)) asked.hostname = own.hostname;
    return `${asked.href}/`.startsWith(`${own.href}/`);
  }

  async #describe(query: URLSearchParams): Promise<OauthClient> {
    const client = await this.#infra.store.db
      .selectFrom('oauth_client')
      .select('name')
      .where('client_id', '=', query.get('client_id'))
      .executeTakeFirst();
    const { protocol, host } = new URL(query.get('redirect_uri') ?? '');
    return {
      name: client?.name?.slice(0, 100) || 'An MCP client',
      // Show a custom scheme too. It identifies the app better than the host, which the app can choose freely.
      redirect_host: /^https?:$/.test(protocol) ? host : `${protocol}//${host}`,
    };
  }

  async #fetchRedirectUrl(endpoint: string, cookie: string, body?: string): Promise<string> {
    const { origin } = new URL(this.#infra.link(''));
    const response = await this.#send(endpoint, {
      method: body === undefined ? 'GET' : 'POST',
      headers: { cookie, origin, accept: 'application/json', 'content-type': 'application/json' },
      body,
    });
    const answer = (await response.json()) as { url?: string; error_description?: string };
    if (!answer.url) throw invalidRequestFault(answer.error_description);
    return answer.url;
  }

  async #send(endpoint: string, request: RequestInit): Promise<Response> {
    const auth = await this.#deps.auth();
    return auth.handler(new Request(this.#infra.link(`/auth/oauth2/${endpoint}`), request));
  }

  /**
   * Deletes expired tokens and unused clients, which pile up because anyone may register and every refresh adds rows.
   * It uses the system clock, as better-auth does.
   */
  #deleteExpired(): Promise<void> {
    const { db } = this.#infra.store;
    const now = Date.now();
    return this.#infra.store.commit([
      ...(['oauth_code', 'oauth_access_token', 'oauth_refresh_token'] as const).map((table) =>
        db.deleteFrom(table).where('expires_at', '<', isoTime(now)),
      ),
      db
        .deleteFrom('oauth_client')
        .where('created_at', '<', isoTime(now - UNUSED_CLIENT_MS))
        .where('client_id', 'not in', db.selectFrom('oauth_consent').select('client_id')),
    ]);
  }
}

function isLoopbackName(hostname: string): boolean {
  return ['localhost', '127.0.0.1', '[::1]'].includes(hostname);
}

function invalidRequestFault(cause: string | null | undefined): Fault {
  return new Fault(
    'invalid_request',
    `The MCP client's request is not valid: ${cause ?? 'it is incomplete'}. Remove this server from the client, then add it again.`,
  );
}

function unusableDocumentFault(url: string | null, cause: string): Fault {
  return new Fault(
    'invalid_request',
    `The MCP client describes itself at ${quote(url)}, and that document cannot be used. ${cause} To have clients register without one, start the server with COUNTERSIGN_CLIENT_DOCUMENTS=off.`,
  );
}
