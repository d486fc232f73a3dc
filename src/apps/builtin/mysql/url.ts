import { readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { unescape as percentDecode } from 'node:querystring';
import type { PoolOptions } from 'mysql2';
import { GuardedSocket, type Network, withoutBrackets } from '../../../connections/addresses.ts';
import { Fault, messageOf } from '../../../core/fault.ts';
import type { JsonObject } from '../../../core/json.ts';

const SSL_MODES = ['DISABLED', 'PREFERRED', 'REQUIRED', 'VERIFY_CA', 'VERIFY_IDENTITY'];
export const FILE_PARAMETERS = ['ssl-ca', 'ssl-cert', 'ssl-key'];
/** `charset` changes nothing: the session is in UTF-8, and the server converts for each column. */
const PARAMETERS = ['ssl-mode', ...FILE_PARAMETERS, 'charset'];
const DEFAULT_PORT = 3306;

export interface MysqlAddress {
  host: string;
  port: number;
  user: string;
  password: string;
  database: string;
  parameters: URLSearchParams;
}

export function parseMysqlUrl({ url: text }: JsonObject): MysqlAddress {
  const url = URL.parse(String(text));
  if (!url || !/^(mysql|mariadb):$/.test(url.protocol) || !url.hostname || !url.username || url.pathname.length < 2) {
    throw invalidUrlFault(
      'needs the form mysql://user:password@host:3306/database. Percent-encode any / ? # or @ in the password.',
    );
  }
  return {
    host: withoutBrackets(url.hostname),
    port: Number(url.port || DEFAULT_PORT),
    user: percentDecode(url.username),
    password: percentDecode(url.password),
    database: percentDecode(url.pathname.slice(1)),
    parameters: url.searchParams,
  };
}

/**
 * Builds the connection options, interpreting `ssl-mode` as MySQL's own client does. `isTlsOptional` allows plain text
 * if the server has no TLS.
 */
export function optionsOf(
  { parameters, ...address }: MysqlAddress,
  network: Network,
): { options: PoolOptions; isTlsOptional: boolean } {
  // Refuse unknown parameters. Other clients have many names for TLS settings, and ignoring one would connect less
  // securely than the user asked.
  const unknown = [...parameters.keys()].find((name) => !PARAMETERS.includes(name));
  if (unknown !== undefined) {
    throw invalidUrlFault(
      `has the parameter "${unknown.slice(0, 40)}". Remove it: only ${PARAMETERS.join(', ')} are known.`,
    );
  }
  const [ca, cert, key] = FILE_PARAMETERS.map((name) => fileOf(parameters, name));
  const mode = parameters.get('ssl-mode')?.toUpperCase() ?? (ca ? 'VERIFY_CA' : 'PREFERRED');
  if (!SSL_MODES.includes(mode)) throw invalidUrlFault(`needs an ssl-mode of ${SSL_MODES.join(', ')}.`);
  // Anyone can get a certificate from a public authority, so unless the URL names its own authority we verify the host
  // name too.
  const verifyIdentity = mode === 'VERIFY_IDENTITY' || (mode === 'VERIFY_CA' && !ca);
  const ssl = { ca, cert, key, rejectUnauthorized: mode.startsWith('VERIFY'), verifyIdentity };
  return {
    options: { ...address, ssl: mode === 'DISABLED' ? undefined : ssl, stream: () => socketTo(address, network) },
    isTlsOptional: mode === 'PREFERRED',
  };
}

/** mysql2 does not pass an IP address on to TLS. Node then takes the socket's `_host`, or else checks for "localhost". */
function socketTo({ host, port }: Pick<MysqlAddress, 'host' | 'port'>, network: Network): Socket {
  const socket = new GuardedSocket(network).connect({ host, port }).setNoDelay().setKeepAlive(true);
  return Object.assign(socket, { _host: host });
}

function fileOf(parameters: URLSearchParams, name: string): string | undefined {
  const path = parameters.get(name);
  try {
    return path ? readFileSync(path, 'utf8') : undefined;
  } catch (error) {
    throw invalidUrlFault(`has an ${name} that cannot be read: ${messageOf(error)}. Correct the path.`);
  }
}

function invalidUrlFault(problem: string): Fault {
  return new Fault('invalid_settings', `url ${problem}`, { details: { fields: ['url'] } });
}
