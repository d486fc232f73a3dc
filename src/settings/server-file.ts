import { readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import type { Settings } from './settings.ts';

/** `server.json`, through which clients on this machine find the server. A killed server leaves a stale one behind. */
export interface ServerFile {
  pid: number;
  /** The address that the server listens on. Behind a proxy, this is not its public URL. */
  url: string;
  version: string;
  /** A bearer token with the owner's rights. It is valid until this server stops. */
  token: string;
  /** For a background server: how long it keeps running without a request or other work. */
  idleMs?: number;
}

export function readServerFile(settings: Settings): ServerFile | undefined {
  try {
    return JSON.parse(readFileSync(settings.file('server.json'), 'utf8'));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}

export function writeServerFile(settings: Settings, server: ServerFile): void {
  // The file of a killed server is of no use, and on a full disk its block may be the only one to be had.
  removeServerFile(settings);
  // Renamed into place, so that a client never reads half of it.
  const draft = settings.file('server.json.new');
  writeFileSync(draft, JSON.stringify(server), { mode: 0o600 });
  renameSync(draft, settings.file('server.json'));
}

export function removeServerFile(settings: Settings): void {
  rmSync(settings.file('server.json'), { force: true });
}
