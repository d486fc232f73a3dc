// The rules for which addresses a connection may reach, and the checks that apply them when a socket is opened.
import { lookup } from 'node:dns';
import { isIP, type LookupFunction, Socket, type TcpNetConnectOpts } from 'node:net';
import ipaddr from 'ipaddr.js';
import { Fault } from '../core/fault.ts';

/**
 * The class of an address, and also how far a connection may reach: each level includes those before it. Anyone may
 * name a public address, an admin also a private one, and the server's owner also a link-local one, because that is
 * where cloud providers hand out the machine's own credentials.
 */
export type Network = (typeof NETWORKS)[number];
export const NETWORKS = ['public', 'private', 'link_local'] as const;

/** The metadata services of AWS over IPv6, Google over IPv6, Alibaba, Oracle and Azure, which count as link-local. */
const METADATA_ADDRESSES = new Set([
  'fd00:ec2::254',
  'fd20:ce::254',
  '100.100.100.200',
  '192.0.0.192',
  '168.63.129.16',
]);

export function networkOf(address: string): Network {
  const parsed = ipaddr.process(address);
  const range = parsed.range();
  if (range === 'linkLocal' || METADATA_ADDRESSES.has(parsed.toString().replace(/%.*/, ''))) return 'link_local';
  // A NAT64 gateway forwards to the IPv4 address in the last four bytes.
  const isTranslated = range === 'rfc6052' || range === 'rfc6145';
  if (isTranslated && networkOf(parsed.toByteArray().slice(-4).join('.')) === 'link_local') return 'link_local';
  return range === 'unicast' ? 'public' : 'private';
}

export function widest(one: Network, other: Network): Network {
  return NETWORKS.indexOf(one) > NETWORKS.indexOf(other) ? one : other;
}

/** Returns a fault unless `allowed` includes every one of the `addresses` that `host` resolved to. */
export function refusalOf(host: string, addresses: readonly string[], allowed: Network): Fault | undefined {
  return refusalFor(host, addresses.map(networkOf).reduce(widest, 'public'), allowed);
}

function refusalFor(host: string, needed: Network, allowed: Network): Fault | undefined {
  if (needed === 'public' || widest(needed, allowed) === allowed) return undefined;
  const [kind, who] = needed === 'private' ? ['private', 'an admin'] : ['link-local or metadata', "the server's owner"];
  return new Fault(
    'private_address',
    `${host} is a ${kind} address, and those are reached only through a connection that names them and was set up by ${who}. Have ${who} make one and share it.`,
  );
}

/** Checks the addresses that the socket is about to use, so a name cannot change its answer after the check. */
export function lookupWithin(allowed: Network): LookupFunction {
  return (host, options, callback) => {
    lookup(host, options, (error, found, family) => {
      if (error) return callback(error, found, family);
      const addresses = typeof found === 'string' ? [found] : found.map(({ address }) => address);
      callback(refusalOf(host, addresses, allowed) ?? null, found, family);
    });
  };
}

export type SocketTarget = Partial<TcpNetConnectOpts> & { path?: string };

/** Checks the targets that never reach `lookupWithin`: an IP address, and a Unix socket, which counts as private. */
export function refusalOfTarget({ host = '', path }: SocketTarget, allowed: Network): Fault | undefined {
  if (path) return refusalFor(path, 'private', allowed);
  const bare = withoutBrackets(host);
  return isIP(bare) ? refusalOf(bare, [bare], allowed) : undefined;
}

/** A URL writes an IPv6 address in brackets, and a socket takes it without them. */
export function withoutBrackets(host: string): string {
  return host.replace(/^\[|\]$/g, '');
}

/** Reads the arguments of `Socket.connect`, whose forms are (options), (port, host) and (path). */
export function targetOf([first, second]: unknown[]): SocketTarget {
  if (typeof first === 'object' && first !== null) return first;
  if (Number.isNaN(Number(first))) return { path: String(first) };
  return { port: Number(first), host: typeof second === 'string' ? second : undefined };
}

/** Ends a socket with an error in place of connecting it. Until then it buffers writes, as a connecting socket does. */
export function failToConnect<Given extends Socket>(socket: Given, error: Error): Given {
  process.nextTick(() => socket.destroy(error));
  return Object.assign(socket, { connecting: true });
}

/** A socket for protocols other than HTTP. Connecting it beyond `allowed` fails with `private_address`. */
export class GuardedSocket extends Socket {
  readonly #allowed: Network;

  constructor(allowed: Network) {
    super();
    this.#allowed = allowed;
  }

  override connect(...given: unknown[]): this {
    const target = targetOf(given);
    const refusal = refusalOfTarget(target, this.#allowed);
    if (refusal) return failToConnect(this, refusal);
    const onConnect = given.find((item) => typeof item === 'function') as (() => void) | undefined;
    return super.connect({ ...target, lookup: lookupWithin(this.#allowed) } as TcpNetConnectOpts, onConnect);
  }
}
