import { Fault } from '../core/fault.ts';
import { type Caller, PRESENCES, type Principal } from '../identity/caller.ts';
import type { Identity } from '../identity/identity.ts';
import { ACCESS_TOKEN_PREFIX } from '../identity/oauth.ts';
import { type HttpContext, headerOf } from './context.ts';

/**
 * Authenticates a request under `/api/v1`. Our CLI and MCP clients use headers to state their interface and whether
 * their user has confirmed. Those are only claims: `routeOf` decides how far to trust them.
 */
export async function apiCaller(c: HttpContext, identity: Identity): Promise<Caller> {
  // Test for a bearer token, not just the header: a browser behind a proxy with basic authentication also sends
  // Authorization.
  if (bearerTokenOf(c) === undefined && headerOf(c, 'cookie')) return browserCaller(c, identity);
  const principal = await bearerPrincipal(c, identity);
  const stated = headerOf(c, 'countersign-via');
  const via = stated === 'mcp' || stated === 'cli' ? stated : 'rest';
  const claimed = headerOf(c, 'countersign-presence');
  const presence = PRESENCES.find((name) => name === claimed) ?? (via === 'rest' && !claimed ? 'direct' : 'relayed');
  return {
    principal,
    via,
    presence,
    confirmed: headerOf(c, 'countersign-confirmed'),
    hasLeft: () => c.env.incoming.socket.destroyed,
  };
}

/**
 * Authenticates a request to `/mcp`, the only route that accepts OAuth tokens. No header can make its decisions direct.
 */
export async function mcpCaller(c: HttpContext, identity: Identity): Promise<Caller> {
  const token = bearerTokenOf(c);
  const principal = token?.startsWith(ACCESS_TOKEN_PREFIX)
    ? await identity.oauth.principalOf(token)
    : await bearerPrincipal(c, identity);
  if (principal) return { principal, via: 'mcp', presence: 'relayed' };
  throw new Fault('unauthenticated', 'This token has expired or was revoked. Refresh it, or connect again.');
}

/** Authenticates a request by its sign-in cookie. */
export async function browserCaller(c: HttpContext, identity: Identity): Promise<Caller> {
  const cookie = headerOf(c, 'cookie');
  const signIn = cookie ? await identity.signIns.find(cookie) : undefined;
  const isRead = c.env.incoming.method === 'GET';
  // An EventSource cannot send a header.
  const space = headerOf(c, 'countersign-space') ?? (isRead ? c.req.query('space') : undefined);
  const principal = signIn && (await identity.principals.ofPerson(signIn.personId, space));
  if (signIn && !principal && space) throw notInSpace(space);
  if (!signIn || !principal) throw new Fault('unauthenticated', 'You are not signed in. Sign in, then try again.');
  if (!isRead) requireCsrfHeader(c);
  const confirmed = headerOf(c, 'countersign-confirmed');
  return { principal: { ...principal, signIn: signIn.id }, via: 'web', presence: 'direct', confirmed };
}

/**
 * CSRF protection. Another site can make a browser post a form with its cookies, but cannot add a header, because we
 * allow no CORS.
 */
export function requireCsrfHeader(c: HttpContext): void {
  if (headerOf(c, 'countersign-via') === 'web') return;
  throw new Fault('forbidden', 'Only the web app may send this. A script uses a key in "Authorization: Bearer".');
}

function bearerTokenOf(c: HttpContext): string | undefined {
  return /^Bearer +(\S+)$/i.exec(headerOf(c, 'authorization') ?? '')?.[1];
}

async function bearerPrincipal(c: HttpContext, identity: Identity): Promise<Principal> {
  const token = bearerTokenOf(c) ?? '';
  const space = headerOf(c, 'countersign-space');
  const principal = await identity.principalOf(token, space);
  if (principal && (space === undefined || principal.space === space)) return principal;
  if (space && (await identity.principalOf(token))) throw notInSpace(space);
  throw new Fault('unauthenticated', 'This needs a valid key in "Authorization: Bearer".', {
    next: [{ to: 'make one', command: 'keys create' }],
  });
}

function notInSpace(space: string): Fault {
  return new Fault(
    'not_in_space',
    `This credential does not reach a space "${space.slice(0, 50)}". Name no space, or one that it reaches.`,
    { next: [{ to: 'see those, with no space named', call: 'whoami' }] },
  );
}
