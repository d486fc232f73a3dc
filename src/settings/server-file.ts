import { readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import type { Settings } from './settings.ts';

/** What a running server leaves in its data folder for the clients on this machine. It outlives a killed server. */
export interface ServerFile {
  pid: number;
  /** Where the server listens, which a proxy's public URL may differ from. */
  url: string;
  version: string;
  /** Signs in as the owner until this server ends. */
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
