// Finds the server of this machine's data folder, or starts one in the background.

import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, fstatSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { Fault } from '../core/fault.ts';
import { asText, isObject } from '../core/json.ts';
import { diskFullFault, explainFailedStart, isDiskFull } from '../settings/disk.ts';
import { packageFile } from '../settings/package.ts';
import { readServerFile, type ServerFile } from '../settings/server-file.ts';
import type { Settings } from '../settings/settings.ts';
import { LOCAL } from './account.ts';
import { objectIn } from './requests.ts';
import { postOperation } from './rest.ts';

// Longer than a server that is stopping may hold the data folder.
const START_MS = 45_000;
const POLL_MS = 20;
const RESPAWN_MS = 2_000;
const PROBE_MS = 10_000;

/**
 * The server that is running on this data folder. A killed server leaves its file behind, and another program may have
 * its port by now, so the server counts as running only if it answers a harmless call that carries its token.
 */
export async function runningServer(settings: Settings): Promise<ServerFile | undefined> {
  const server = readServerFile(settings);
  if (!server) return undefined;
  const endpoint = { account: LOCAL, url: server.url, token: server.token, timeoutMs: PROBE_MS };
  const probe = postOperation(endpoint, 'list', '{"type":"account"}', { via: 'cli', presence: 'relayed' });
  return (await probe.catch(() => undefined))?.items ? server : undefined;
}

export function isProcessAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Any number of clients may do this at once: the folder's lock lets one server live, and the others end quietly. */
export async function startInBackground(settings: Settings): Promise<ServerFile> {
  settings.check();
  const deadline = Date.now() + START_MS;
  let attempt = await spawnServer(settings).catch((error) => Promise.reject(explainFailedStart(error, settings)));
  while (Date.now() < deadline) {
    await delay(POLL_MS);
    const server = await runningServer(settings);
    if (server) {
      if (server.pid === attempt.child.pid) {
        console.error(`Started Countersign in the background at ${server.url}. \`countersign stop\` ends it.`);
      } else {
        // Ours may still be waiting for the lock, and would take over if the winner were stopped meanwhile.
        attempt.child.kill();
      }
      return server;
    }
    const { exitCode, signalCode } = attempt.child;
    if (exitCode || signalCode) {
      const cause = attempt.cause();
      // On a full disk the server could not write the cause to its log either.
      if (!cause && isDiskFull(settings)) throw diskFullFault(settings);
      throw new Fault(
        'unavailable',
        `The server could not start: ${cause || `it ended with ${signalCode ?? `code ${exitCode}`}.`}`,
      );
    }
    // Ours exited because another server holds the lock. That one may be stopping, so try again.
    if (exitCode === 0 && Date.now() - attempt.startedAt > RESPAWN_MS) attempt = await spawnServer(settings);
  }
  throw new Fault(
    'unavailable',
    `No server answered on ${settings.home} within ${START_MS / 1000} s. See ${settings.file('server.log')}.`,
    { next: [{ to: 'watch it start', command: 'serve' }] },
  );
}

interface Attempt {
  child: ChildProcess;
  startedAt: number;
  /** Why it ended, according to its log. */
  cause(): string;
}

async function spawnServer(settings: Settings): Promise<Attempt> {
  const { spawn } = await import('node:child_process');
  mkdirSync(settings.home, { recursive: true, mode: 0o700 });
  const logFile = settings.file('server.log');
  const log = openSync(logFile, 'a', 0o600);
  const logStart = fstatSync(log).size;
  // The server has no use for the keys of the client's other accounts, so it does not inherit them.
  const inherited = Object.entries(settings.environment).filter(
    ([name]) => !/^(GUMLOOP_|COUNTERSIGN_ACCOUNT)/.test(name),
  );
  const child = spawn(process.execPath, [packageFile('dist', 'cli.js'), 'serve', '--background'], {
    cwd: settings.home,
    env: { ...Object.fromEntries(inherited), COUNTERSIGN_HOME: settings.home },
    stdio: ['ignore', log, log],
    detached: true,
    windowsHide: true,
  });
  closeSync(log);
  child.unref();
  await once(child, 'spawn');
  return {
    child,
    startedAt: Date.now(),
    cause: () => causeIn(readFileSync(logFile).subarray(logStart).toString().trim()),
  };
}

/** A command that fails prints its error as a last line of JSON. After a crash the log may end with any text. */
function causeIn(log: string): string {
  const error = objectIn(Buffer.from(log.slice(log.lastIndexOf('\n') + 1)))?.error;
  return isObject(error) ? asText(error.message) : log.slice(-1_000);
}
