// Loaded into a piece's process by tests and by check-pieces.mjs, so that no request leaves the machine. It is
// configured by the query of its own URL:
// - `slack.com=4321` redirects that host to a local port.
// - `trust=FILE` names a certificate to trust.
// - `exit=CODE` ends the process at its first request to any other host, so that we do not wait for its retries.
import dns from 'node:dns';
import { readFileSync } from 'node:fs';
import { Socket } from 'node:net';
import tls from 'node:tls';

const query = new URL(import.meta.url).searchParams;

function refusal(host) {
  if (query.has('exit')) process.exit(Number(query.get('exit')));
  return Object.assign(new Error(`${host} is outside this machine`), { code: 'ENETUNREACH' });
}

const connect = Socket.prototype.connect;
Socket.prototype.connect = function (options, ...rest) {
  if (query.has(options.host)) {
    return connect.call(this, { ...options, host: '127.0.0.1', port: Number(query.get(options.host)) }, ...rest);
  }
  if (options.host === '127.0.0.1') return connect.call(this, options, ...rest);
  process.nextTick(() => this.destroy(refusal(options.host)));
  return Object.assign(this, { connecting: true });
};

// Database drivers look up names and service records before they connect.
dns.lookup = (host, ...rest) => process.nextTick(rest.at(-1), refusal(host));
dns.promises.lookup = (host) => Promise.reject(refusal(host));
dns.setServers(['127.0.0.1:1']);

if (query.has('trust')) {
  const connectSecurely = tls.connect;
  tls.connect = (options, ...rest) => connectSecurely({ ...options, ca: readFileSync(query.get('trust')) }, ...rest);
}
