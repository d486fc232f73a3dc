import type { IncomingMessage, ServerResponse } from 'node:http';
import { isIP } from 'node:net';
import { getPath } from 'hono/utils/url';
import { LRUCache } from 'lru-cache';
import { Fault } from '../core/fault.ts';
import type { Infrastructure } from '../store/open.ts';

/** The default for every response whose route does not set its own. */
export const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self' data:",
  "font-src 'self'",
  "connect-src 'self'",
  "manifest-src 'self'",
  "base-uri 'self'",
  "form-action 'self'",
  "frame-ancestors 'none'",
].join('; ');

/**
 * Runs before routing. It strips the public URL's sub-path, checks the Host and Origin headers, and sets the security
 * headers for browsers.
 */
export class RequestGuards {
  readonly #origin: string;
  readonly #prefix: string;
  readonly #allowedNames: Set<string>;
  readonly #headers: Map<string, string>;
  readonly #hostCache = new LRUCache<string, boolean>({ max: 100, memoMethod: (host) => this.#isAllowedHost(host) });

  constructor({ settings, link }: Pick<Infrastructure, 'settings' | 'link'>) {
    const home = new URL(link('/'));
    this.#origin = home.origin;
    this.#prefix = decodeURI(home.pathname).slice(0, -1);
    const listed = [settings.get('host'), ...settings.get('allowed_hosts')];
    this.#allowedNames = new Set(['localhost', home.hostname, ...listed.flatMap(parseHostname)]);
    this.#headers = new Map([
      ['content-security-policy', CONTENT_SECURITY_POLICY],
      ['x-content-type-options', 'nosniff'],
      // With "no-referrer", a form's POST would carry "Origin: null".
      ['referrer-policy', 'same-origin'],
      ['cross-origin-resource-policy', 'same-origin'],
      ['cache-control', 'no-store'],
    ]);
  }

  /** Returns the path without the public URL's sub-path, which a proxy may or may not have removed already. */
  pathOf(request: Request): string {
    const path = getPath(request);
    if (!this.#prefix) return path;
    return `${path}/`.startsWith(`${this.#prefix}/`) ? path.slice(this.#prefix.length) || '/' : path;
  }

  /**
   * Throws if the request may have been sent by another site's page, through DNS rebinding or a cross-origin request.
   */
  check({ headers }: IncomingMessage, outgoing: ServerResponse): void {
    // A response to a request with a key is never rendered as a page, so it can skip these headers. A route may
    // override them.
    if (!headers.authorization?.startsWith('Bearer cs_')) {
      for (const [name, value] of this.#headers) outgoing.setHeader(name, value);
    }
    const { host = '', origin } = headers;
    if (!this.#hostCache.memo(host)) {
      throw new Fault(
        'host_not_allowed',
        `This server does not answer to the name "${host.slice(0, 100)}". Set COUNTERSIGN_PUBLIC_URL to its address, or add the name to COUNTERSIGN_ALLOWED_HOSTS.`,
      );
    }
    if (origin === undefined || origin === this.#origin || origin === `http://${host}` || origin === `https://${host}`)
      return;
    if (origin === 'null' && headers['sec-fetch-site'] === 'same-origin') return;
    throw new Fault(
      'origin_not_allowed',
      `A page at "${origin.slice(0, 100)}" may not call this server. If that is this server's own address, set COUNTERSIGN_PUBLIC_URL to it.`,
    );
  }

  // Any IP address is allowed, because DNS rebinding needs a host name.
  #isAllowedHost(host: string): boolean {
    return parseHostname(host).some((name) => this.#allowedNames.has(name) || isIP(name.replace(/^\[|\]$/g, '')) !== 0);
  }
}

function parseHostname(host: string): string[] {
  const url = host.includes('://') ? host : `http://${host}`;
  return URL.canParse(url) ? [new URL(url).hostname] : [];
}
