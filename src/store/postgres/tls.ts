/**
 * Gives `sslmode` in a PostgreSQL URL the meaning that it has in libpq, and so in psql and in every provider's
 * instructions. pg by itself takes most modes for `verify-full`, and cannot fall back as `prefer` and `allow` do.
 */
import { readFileSync } from 'node:fs';
import type { ConnectionOptions } from 'node:tls';
import pg from 'pg';
import { Fault, messageOf } from '../../core/fault.ts';

type Tls = ConnectionOptions | false;
type Connected = (error: Error | null, client?: pg.Client) => void;

const TLS_PARAMETER = /^(ssl|sslmode|sslrootcert|sslcert|sslkey|sslpassword|uselibpqcompat)=/;
/** pg's own spellings, which URLs written for Node programs use. */
const MODE_OF_SSL = new Map([
  ['true', 'verify-full'],
  ['1', 'verify-full'],
  ['false', 'disable'],
  ['0', 'disable'],
]);
const NO_TLS = 'The server does not support SSL connections';
/** The server's pg_hba.conf does not admit this kind of connection, or the two sides cannot agree on TLS. */
const TRY_OTHER_MODE = /^(28000|ERR_SSL_.*|EPROTO|ECONNRESET)$/;

/** The part of a pool's or client's settings that says where and how to connect. Clients must be of the class given. */
export function withTls(url: string): { connectionString: string; ssl: Tls; Client: typeof pg.Client } {
  // Not `URL`, which refuses the form without a host that names a Unix socket.
  const [, address, query = ''] = /^([^?]*)(?:\?(.*))?$/s.exec(url) ?? [];
  const others = query.split('&').filter((pair) => pair && !TLS_PARAMETER.test(pair));
  const connectionString = others.length > 0 ? `${address}?${others.join('&')}` : String(address);
  const [ssl, fallback] = choicesOf(new URLSearchParams(query));
  return { connectionString, ssl, Client: fallback === undefined ? pg.Client : withFallback(ssl, fallback) };
}

/** What to try first, and what to try if the server does not take that. */
function choicesOf(parameters: URLSearchParams): [Tls, Tls?] {
  const file = (name: string): string | undefined => {
    const path = parameters.get(name);
    try {
      return path ? readFileSync(path, 'utf8') : undefined;
    } catch (error) {
      throw new Fault('invalid_settings', `${name} in the URL cannot be read: ${messageOf(error)}. Correct the path.`);
    }
  };
  const trustsSystem = parameters.get('sslrootcert') === 'system';
  const ca = trustsSystem ? undefined : file('sslrootcert');
  const ssl = parameters.get('ssl');
  const hasFiles = ['sslrootcert', 'sslcert', 'sslkey'].some((name) => parameters.has(name));
  const mode =
    parameters.get('sslmode') ??
    (ssl === null ? undefined : (MODE_OF_SSL.get(ssl) ?? ssl)) ??
    // Whoever names a certificate means it to be used, so there is no falling back to clear text.
    (hasFiles ? 'verify-full' : process.env.PGSSLMODE || 'prefer');

  const full = {
    ca,
    cert: file('sslcert'),
    key: file('sslkey'),
    passphrase: parameters.get('sslpassword') ?? undefined,
  };
  // Anyone can get a certificate from a public authority, so without an authority of its own the name is checked too.
  const signed = ca ? { ...full, checkServerIdentity: (): undefined => undefined } : full;
  const unverified = { ...full, rejectUnauthorized: false };
  const encrypted = ca || trustsSystem ? signed : unverified;
  const modes = new Map<string, [Tls, Tls?]>([
    ['disable', [false]],
    ['allow', [false, encrypted]],
    ['prefer', [encrypted, false]],
    ['require', [encrypted]],
    ['verify-ca', [signed]],
    ['verify-full', [full]],
  ]);
  const choices = mode === 'no-verify' ? ([unverified] as [Tls]) : modes.get(mode);
  if (choices) return choices;
  throw new Fault('invalid_settings', `sslmode in the URL needs one of ${[...modes.keys()].join(', ')}.`);
}

/** A pg client connects only once, so a separate client probes which of the two modes the server accepts. */
function withFallback(first: Tls, second: Tls): typeof pg.Client {
  let choice: Promise<Tls> | undefined;
  const choose = async (config: pg.ClientConfig, password?: string): Promise<Tls> => {
    const { connectionString, stream, connectionTimeoutMillis } = config;
    const probe = new pg.Client({ connectionString, stream, connectionTimeoutMillis, ssl: first });
    probe.password = password;
    try {
      await probe.on('error', () => {}).connect();
      return first;
    } catch (error) {
      if (messageOf(error) === NO_TLS || TRY_OTHER_MODE.test(String((error as pg.DatabaseError).code))) return second;
      throw error;
    } finally {
      void probe.end();
    }
  };
  return class extends pg.Client {
    readonly #config: pg.ClientConfig;

    constructor(config?: string | pg.ClientConfig) {
      super(config);
      this.#config = config as pg.ClientConfig;
    }

    override connect(): Promise<pg.Client>;
    override connect(callback: Connected): void;
    override connect(callback?: Connected): Promise<pg.Client> | undefined {
      choice ??= choose(this.#config, this.password);
      const connecting = choice.then((ssl) => {
        for (const holder of [this, this.connection]) Object.assign(holder, { ssl });
        return super.connect();
      });
      // The server may have been reconfigured, so it is probed again after any failure.
      connecting.catch(() => {
        choice = undefined;
      });
      if (!callback) return connecting;
      connecting.then((client) => callback(null, client), callback);
      return undefined;
    }
  };
}

/** Explains a failure to connect that was caused by TLS or a certificate. Returns undefined for any other error. */
export function tlsAdvice(error: unknown): string | undefined {
  const message = messageOf(error);
  if (message === NO_TLS) {
    return 'The URL asks for TLS, and the server offers none. Turn it on there, or set sslmode=disable.';
  }
  const { code = '' } = error as { code?: string };
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID') {
    return `The server's certificate is for another host (${message}). Use that name in the URL, or sslmode=verify-ca with sslrootcert.`;
  }
  if (!/CERT|^UNABLE_TO_VERIFY|^INVALID_(CA|PURPOSE)$/.test(code)) return undefined;
  return `The server's certificate is not trusted (${message}). Give the file of its certificate authority as sslrootcert=PATH in the URL, or use sslmode=require alone to encrypt without checking it.`;
}
