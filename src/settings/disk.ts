/**
 * The data folder's disk, and starting on one that is full.
 *
 * Even a server that stores nothing needs a little room to start, for SQLite's shared memory and for `server.json`. So
 * the data folder holds a reserve file, which is deleted when a server starts on a full disk and is written again once
 * there is room. The server can then answer reads and refuse writes clearly, and it goes on when space is freed.
 */
import { randomBytes } from 'node:crypto';
import { rmSync, statfsSync, statSync, writeFileSync } from 'node:fs';
import { Fault, isFault } from '../core/fault.ts';
import type { Settings } from './settings.ts';

const RESERVE_FILE = 'reserve';
const RESERVE_BYTES = 512 * 1024;
/** With less than this the disk counts as full. It is more than the reserve, so deleting that does not end the state. */
const FULL_BELOW_BYTES = 2 * RESERVE_BYTES;

/** Some network and virtual file systems report no size at all. Those are never taken for full. */
function freeBytes({ home }: Settings): number {
  try {
    const { blocks, bavail, bsize } = statfsSync(home);
    return blocks > 0 ? bavail * bsize : Number.POSITIVE_INFINITY;
  } catch {
    return Number.POSITIVE_INFINITY;
  }
}

export function isDiskFull(settings: Settings): boolean {
  return freeBytes(settings) < FULL_BELOW_BYTES;
}

export function isNoSpaceError(error: unknown): boolean {
  return ['ENOSPC', 'EDQUOT', 'SQLITE_FULL'].includes((error as NodeJS.ErrnoException | undefined)?.code ?? '');
}

export function diskFullFault({ home }: Settings): Fault {
  return new Fault(
    'unavailable',
    `The server cannot start, because the disk that holds ${home} is full. No data is lost. Free a few megabytes there, without deleting any file of that folder but server.log, then start it again.`,
  );
}

/** The error of a failed start, as a fault that names the full disk if that is the cause. */
export function explainFailedStart(error: unknown, settings: Settings): unknown {
  // SQLite reports a full disk under several codes, some of them no more than "disk I/O error".
  const isUnexplained = !isFault(error) || (error.code === 'unavailable' && !settings.get('database_url'));
  return isNoSpaceError(error) || (isUnexplained && isDiskFull(settings)) ? diskFullFault(settings) : error;
}

export function releaseReserve(settings: Settings): void {
  rmSync(settings.file(RESERVE_FILE), { force: true });
}

/** Writes the reserve if it is missing. Throws where that would leave the disk full. */
export function keepReserve(settings: Settings): void {
  const path = settings.file(RESERVE_FILE);
  if (statSync(path, { throwIfNoEntry: false })?.size === RESERVE_BYTES) return;
  if (freeBytes(settings) < FULL_BELOW_BYTES + RESERVE_BYTES) throw new Error('The disk has no room for the reserve.');
  // Random, because a file system that compresses would store zeros in no space.
  writeFileSync(path, randomBytes(RESERVE_BYTES), { mode: 0o600 });
}
