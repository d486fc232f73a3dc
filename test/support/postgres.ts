import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import pg from 'pg';
import { findProgram } from './programs.ts';

const INITDB = findProgram('initdb') ?? '';
export const hasPostgres = INITDB !== '';

type Options = { durable?: boolean; tls?: { key: string; cert: string }; admits?: string };

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

export async function query(url: string, text: string, values?: unknown[]) {
  const client = new pg.Client(url);
  client.on('error', () => {});
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** A new, empty database in the server at `url`. Gives its own URL. */
export async function createDatabase(url: string) {
  const name = `test_${randomBytes(6).toString('hex')}`;
  await query(url, `create database ${name}`);
  return url.replace(/[^/]*$/, name);
}

/**
 * Starts a real PostgreSQL on a free loopback port. fsync is off unless `durable` is set. `tls` is a key and a
 * certificate to offer TLS with. `admits` replaces the content of pg_hba.conf.
 */
export async function startPostgres({ durable = false, tls, admits }: Options = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'countersign-pg-'));
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};
  if (user.uid) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder, stdio: 'ignore' } as const;
  execFileSync(INITDB, ['-D', folder, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-sync'], options);
  const files = { 'server.key': tls?.key, 'server.crt': tls?.cert, 'pg_hba.conf': admits };
  for (const [name, text] of Object.entries(files)) {
    if (text === undefined) continue;
    writeFileSync(join(folder, name), text, { mode: 0o600 });
    if (user.uid) chownSync(join(folder, name), user.uid, user.gid);
  }
  const port = await freePort();
  const url = `postgres://postgres@127.0.0.1:${port}/postgres`;
  const settings = [
    'listen_addresses=127.0.0.1',
    'unix_socket_directories=',
    'max_connections=300',
    `fsync=${durable}`,
    `ssl=${tls !== undefined}`,
  ];
  let child: ChildProcess;
  const start = async () => {
    child = spawn(
      join(dirname(INITDB), 'postgres'),
      ['-D', folder, '-p', String(port), ...settings.flatMap((each) => ['-c', each])],
      options,
    );
    while (!(await query(url, 'select 1').catch(() => undefined))) {
      if (child.exitCode !== null) throw new Error('PostgreSQL did not start.');
      await delay(50);
    }
  };
  /** Ends it as a crash would, with no checkpoint. */
  const crash = async () => {
    if (child.exitCode !== null) return;
    child.kill('SIGQUIT');
    await once(child, 'exit');
  };
  await start();
  return {
    url,
    createDatabase: () => createDatabase(url),
    pid: () => child.pid,
    start,
    crash,
    async stop() {
      await crash();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
