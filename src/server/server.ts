import { chmodSync, mkdirSync } from 'node:fs';
import { createServer, type RequestListener, type Server } from 'node:http';
import { setTimeout as delay } from 'node:timers/promises';
import { getRequestListener } from '@hono/node-server';
import type { App } from '../apps/app.ts';
import { type Clock, systemClock } from '../core/clock.ts';
import { Fault, isFault } from '../core/fault.ts';
import { makeHttp } from '../http/app.ts';
import type { Services } from '../operations/services.ts';
import { VERSION } from '../settings/package.ts';
import { readServerFile, removeServerFile, writeServerFile } from '../settings/server-file.ts';
import type { Settings } from '../settings/settings.ts';
import { openStore } from '../store/open.ts';
import { idleLimitMs, watchIdle } from './idle.ts';
import { listen } from './listen.ts';
import { lockHome } from './lock.ts';
import { makeLog } from './log.ts';
import { makeServices } from './wiring.ts';

export interface ServerOptions {
  port?: number;
  host?: string;
  /** It was started by a client, and ends when it has been idle for long. */
  isBackground?: boolean;
  /** It only steps runs and fires timers, and listens nowhere. */
  isWorker?: boolean;
  clock?: Clock;
  /** Apps beyond the built-in ones. */
  apps?: readonly App[];
}

export interface RunningServer {
  /** Where it listens; for a worker, where its links lead. */
  url: string;
  services: Services;
  /** Resolves once it has stopped, for whatever cause. */
  stopped: Promise<void>;
  stop(): Promise<void>;
}

const DRAIN_MS = 30_000;
// Those who waited for a run are let go as the server stops, and get this long to be answered.
const LAST_ANSWERS_MS = 20;

export async function startServer(settings: Settings, options: ServerOptions = {}): Promise<RunningServer> {
  mkdirSync(settings.home, { recursive: true, mode: 0o700 });
  chmodSync(settings.home, 0o700);
  // What has been set up so far, undone last to first.
  const undo: (() => unknown)[] = [];
  let markStopped!: () => void;
  const stopped = new Promise<void>((resolve) => {
    markStopped = resolve;
  });
  let stopping: Promise<void> | undefined;
  const stop = (): Promise<void> => {
    stopping ??= undoAll(undo).finally(markStopped);
    return stopping;
  };
  try {
    return { ...(await setUp(settings, options, undo, stop)), stopped, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function undoAll(undo: (() => unknown)[]): Promise<void> {
  for (const step of undo.toReversed()) await step();
}

async function setUp(
  settings: Settings,
  options: ServerOptions,
  undo: (() => unknown)[],
  stop: () => void,
): Promise<{ url: string; services: Services }> {
  const { clock = systemClock, isBackground = false } = options;
  const log = makeLog(settings);
  const publicUrl = publicUrlOf(settings);
  const workerUrl = options.isWorker ? workerUrlOf(settings, publicUrl) : undefined;
  const unlock = options.isWorker ? undefined : claimHome(settings, isBackground);
  if (unlock) undo.push(unlock, () => removeServerFile(settings));
  const { store, dispatch } = await openStore({ settings, clock, log });
  undo.push(() => store.close());
  let letGo = async (): Promise<void> => {};

  // Links need the port, so the server listens before it can answer, and holds what comes meanwhile.
  const early: Parameters<RequestListener>[] = [];
  let handle: RequestListener = (...exchange) => void early.push(exchange);
  const server = createServer({ keepAliveTimeout: 65_000 }, (request, response) => handle(request, response));
  undo.push(
    () => close(server),
    () => dispatch.stop(letGo()),
  );
  const url = workerUrl ?? (await listen(server, settings, log, options));

  const link = (path: string): string => (publicUrl ?? url) + path;
  const services = makeServices({ settings, clock, log, store, dispatch, isBackground, link }, options.apps);
  letGo = () => services.engine.stop(DRAIN_MS).then(() => services.apps.close());
  await services.upkeep.start();
  undo.push(() => services.upkeep.stop());
  await services.identity.start();
  await dispatch.start();
  if (options.isWorker) return { url, services };

  handle = getRequestListener(makeHttp(services).fetch);
  for (const exchange of early) handle(...exchange);
  if (unlock) {
    const idleMs = isBackground ? idleLimitMs(settings) : undefined;
    writeServerFile(settings, { pid: process.pid, url, version: VERSION, token: services.identity.ownerToken, idleMs });
  }
  if (isBackground) undo.push(watchIdle(server, services, stop));
  return { url, services };
}

async function close(server: Server): Promise<void> {
  server.close();
  await delay(LAST_ANSWERS_MS);
  server.closeAllConnections();
}

/** On Postgres further servers may share a data folder, and its clients go on talking to the first. */
function claimHome(settings: Settings, isBackground: boolean): (() => void) | undefined {
  try {
    return lockHome(settings);
  } catch (error) {
    if (isFault(error, 'already_running') && !isBackground && settings.text('database_url')) return undefined;
    throw error;
  }
}

function workerUrlOf(settings: Settings, publicUrl: string | undefined): string {
  if (!settings.text('database_url')) {
    throw new Fault(
      'invalid_setting',
      "A worker shares a server's Postgres. Set COUNTERSIGN_DATABASE_URL; on SQLite the server does all the work.",
    );
  }
  const url = publicUrl ?? readServerFile(settings)?.url;
  if (url) return url;
  throw new Fault(
    'invalid_setting',
    'A worker puts links in notices. Set COUNTERSIGN_PUBLIC_URL to the address of the server.',
  );
}

function publicUrlOf(settings: Settings): string | undefined {
  const given = settings.text('public_url')?.replace(/\/+$/, '');
  if (given === undefined || (/^https?:\/\/[^?#]+$/.test(given) && URL.canParse(given))) return given;
  throw new Fault(
    'invalid_setting',
    `COUNTERSIGN_PUBLIC_URL is "${given}". Set it to an address such as https://example.com/countersign.`,
  );
}
