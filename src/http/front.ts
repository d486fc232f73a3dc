import type { IncomingMessage, ServerResponse } from 'node:http';
import { isIP } from 'node:net';
import { getPath } from 'hono/utils/url';
import { LRUCache } from 'lru-cache';
import { Fault } from '../core/fault.ts';
import type { Base } from '../store/open.ts';

/** Of every answer whose route sets none of its own. */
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

/** What stands before every route: the sub-path, the checks of Host and Origin, and the headers for browsers. */
export class Front {
  readonly #origin: string;
  readonly #prefix: string;
  readonly #names: Set<string>;
  readonly #headers: Map<string, string>;
  readonly #isOurHost = new LRUCache<string, boolean>({ max: 100, memoMethod: (host) => this.#namesUs(host) });

  constructor({ settings, link }: Pick<Base, 'settings' | 'link'>) {
    const home = new URL(link('/'));
    this.#origin = home.origin;
    this.#prefix = decodeURI(home.pathname).slice(0, -1);
    const listed = [settings.get('host'), ...settings.get('allowed_hosts')];
    this.#names = new Set(['localhost', home.hostname, ...listed.flatMap(nameIn)]);
    this.#headers = new Map([
      ['content-security-policy', CONTENT_SECURITY_POLICY],
      ['x-content-type-options', 'nosniff'],
      // With "no-referrer", a form's POST would carry "Origin: null".
      ['referrer-policy', 'same-origin'],
      ['cross-origin-resource-policy', 'same-origin'],
      ['cache-control', 'no-store'],
    ]);
  }

  /** The path as routes know it, whether or not a proxy has taken the public URL's sub-path off. */
  pathOf(request: Request): string {
    const path = getPath(request);
    if (!this.#prefix) return path;
    return `${path}/`.startsWith(`${this.#prefix}/`) ? path.slice(this.#prefix.length) || '/' : path;
  }

  /** Throws for a request that a page of another site may have made a browser send. */
  admit({ headers }: IncomingMessage, outgoing: ServerResponse): void {
    // A browser shows no answer to a request with a key as a page. A route's own headers win over these.
    if (!headers.authorization?.startsWith('Bearer cs_')) {
      for (const [name, value] of this.#headers) outgoing.setHeader(name, value);
    }
    const { host = '', origin } = headers;
    if (!this.#isOurHost.memo(host)) {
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

  // DNS rebinding needs a name, so a bare address is always ours.
  #namesUs(host: string): boolean {
    return nameIn(host).some((name) => this.#names.has(name) || isIP(name.replace(/^\[|\]$/g, '')) !== 0);
  }
}

function nameIn(host: string): string[] {
  const url = host.includes('://') ? host : `http://${host}`;
  return URL.canParse(url) ? [new URL(url).hostname] : [];
}
