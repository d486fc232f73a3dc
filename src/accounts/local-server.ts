import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, fstatSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { Fault } from '../core/fault.ts';
import { asText, isObject, type JsonObject } from '../core/json.ts';
import { packageFile, VERSION } from '../settings/package.ts';
import { readServerFile, type ServerFile } from '../settings/server-file.ts';
import type { Settings } from '../settings/settings.ts';
import type { CallerContext } from './account.ts';
import { Channel } from './channel.ts';
import { exchange, objectIn } from './exchange.ts';
import type { Place } from './server-account.ts';

// Longer than a server that is stopping may hold the data folder.
const START_MS = 45_000;
const POLL_MS = 20;
const RESPAWN_MS = 2_000;
const PROBE_MS = 10_000;

/** The server that runs on this data folder. Its file outlives a kill, so only an answer to its token proves it. */
export async function runningServer(settings: Settings): Promise<ServerFile | undefined> {
  const server = readServerFile(settings);
  if (!server) return undefined;
  const reply = await exchange({
    url: `${server.url}/api/v1/operations/list`,
    method: 'POST',
    headers: { authorization: `Bearer ${server.token}`, 'content-type': 'application/json' },
    body: '{"type":"account"}',
    timeoutMs: PROBE_MS,
  }).catch(() => undefined);
  return reply?.status === 200 && objectIn(reply.body)?.items ? server : undefined;
}

/** The data folder's server. It is started when there is none, and does not idle out while the channel is open. */
export class LocalServer implements Place {
  readonly #settings: Settings;
  readonly #space: string | undefined;
  #channel: Channel | undefined;
  #opening: Promise<Channel> | undefined;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.#space = settings.text('space');
  }

  async send(name: string, input: string, caller: CallerContext): Promise<JsonObject> {
    if (!this.#channel?.isOpen) {
      this.#opening ??= this.#open().finally(() => {
        this.#opening = undefined;
      });
      this.#channel = await this.#opening;
    }
    return this.#channel.call(name, input, caller, this.#space);
  }

  async #open(): Promise<Channel> {
    const known = readServerFile(this.#settings);
    const channel = known?.version === VERSION && (await Channel.open(known, PROBE_MS).catch(() => undefined));
    if (channel) return channel;
    const server = (await runningServer(this.#settings)) ?? (await startInBackground(this.#settings));
    if (server.version !== VERSION) {
      throw new Fault(
        'version_mismatch',
        `This client is version ${VERSION} and the running server is ${server.version}. Restart the older one; \`countersign stop\` ends the server, and its runs go on at the next start.`,
        { status: 409 },
      );
    }
    return Channel.open(server, PROBE_MS);
  }
}

/** Any number of clients may do this at once: the folder's lock lets one server live, and the others end quietly. */
async function startInBackground(settings: Settings): Promise<ServerFile> {
  const deadline = Date.now() + START_MS;
  let attempt = await spawnServer(settings);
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
      throw new Fault('unavailable', `The server could not start: ${attempt.cause() || `it ended by ${signalCode}.`}`);
    }
    // It gave way to another, which may be one that is stopping.
    if (exitCode === 0 && Date.now() - attempt.startedAt > RESPAWN_MS) attempt = await spawnServer(settings);
  }
  throw new Fault(
    'unavailable',
    `No server answered on ${settings.home} within ${START_MS / 1000} s. See ${settings.file('server.log')}, or run \`countersign serve\` to watch it start.`,
  );
}

interface Attempt {
  child: ChildProcess;
  startedAt: number;
  /** Why it ended, by its own account. */
  cause(): string;
}

async function spawnServer(settings: Settings): Promise<Attempt> {
  const { spawn } = await import('node:child_process');
  mkdirSync(settings.home, { recursive: true, mode: 0o700 });
  const logFile = settings.file('server.log');
  const log = openSync(logFile, 'a', 0o600);
  const logStart = fstatSync(log).size;
  // The keys of other accounts are the client's alone.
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

/** A command that fails ends with its error as a line of JSON; one that crashes ends with anything. */
function causeIn(log: string): string {
  const error = objectIn(Buffer.from(log.slice(log.lastIndexOf('\n') + 1)))?.error;
  return isObject(error) ? asText(error.message) : log.slice(-1_000);
}
