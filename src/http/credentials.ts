import { Fault } from '../core/fault.ts';
import { type Caller, PRESENCES, type Principal } from '../identity/caller.ts';
import type { Identity } from '../identity/identity.ts';
import { ACCESS_TOKEN_PREFIX } from '../identity/oauth.ts';
import { type HttpContext, headerOf } from './context.ts';

/**
 * The caller of a route under `/api/v1`. A thin client says through which interface it is called and how near its
 * person is. `routeOf` decides what that claim is worth.
 */
export async function apiCaller(c: HttpContext, identity: Identity): Promise<Caller> {
  // A browser behind a proxy with a password of its own sends an Authorization header too.
  if (bearerOf(c) === undefined && headerOf(c, 'cookie')) return browserCaller(c, identity);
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

/** The caller of `/mcp`, which alone takes OAuth tokens. No header makes it direct. */
export async function mcpCaller(c: HttpContext, identity: Identity): Promise<Caller> {
  const token = bearerOf(c);
  const principal = token?.startsWith(ACCESS_TOKEN_PREFIX)
    ? await identity.oauth.principalOf(token)
    : await bearerPrincipal(c, identity);
  if (principal) return { principal, via: 'mcp', presence: 'relayed' };
  throw new Fault('unauthenticated', 'This token has expired or was revoked. Refresh it, or connect again.');
}

/** The person who is signed in to this browser. */
export async function browserCaller(c: HttpContext, identity: Identity): Promise<Caller> {
  const cookie = headerOf(c, 'cookie');
  const signIn = cookie ? await identity.signIns.find(cookie) : undefined;
  const isRead = c.env.incoming.method === 'GET';
  // An EventSource cannot send a header.
  const space = headerOf(c, 'countersign-space') ?? (isRead ? c.req.query('space') : undefined);
  const principal = signIn && (await identity.principals.ofPerson(signIn.personId, space));
  if (signIn && !principal && space) throw notInSpace(space);
  if (!signIn || !principal) throw new Fault('unauthenticated', 'You are not signed in. Sign in, then try again.');
  if (!isRead) requireOwnPage(c);
  const confirmed = headerOf(c, 'countersign-confirmed');
  return { principal: { ...principal, signIn: signIn.id }, via: 'web', presence: 'direct', confirmed };
}

/** Another site can make a browser post a form with its cookies, but not add a header, since we allow no CORS. */
export function requireOwnPage(c: HttpContext): void {
  if (headerOf(c, 'countersign-via') === 'web') return;
  throw new Fault('forbidden', 'Only the web app may send this. A script uses a key in "Authorization: Bearer".');
}

function bearerOf(c: HttpContext): string | undefined {
  return /^Bearer +(\S+)$/i.exec(headerOf(c, 'authorization') ?? '')?.[1];
}

async function bearerPrincipal(c: HttpContext, identity: Identity): Promise<Principal> {
  const token = bearerOf(c) ?? '';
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
