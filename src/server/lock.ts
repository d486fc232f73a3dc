import Sqlite from 'better-sqlite3';
import { Fault } from '../core/fault.ts';
import type { Settings } from '../settings/settings.ts';

/**
 * Locks the data folder for this process, and returns the function that unlocks it. The operating system releases the
 * file lock if the process dies.
 */
export function lockHome(settings: Settings): () => void {
  // Wait briefly, because two processes that start together can each block the other's first attempt.
  const lock = new Sqlite(settings.file('server.lock'), { timeout: 300 });
  try {
    lock.exec('begin exclusive');
  } catch (error) {
    lock.close();
    if ((error as { code?: string }).code !== 'SQLITE_BUSY') throw error;
    throw new Fault('already_running', `A server already runs on ${settings.home}.`, {
      next: [
        { to: 'see it', command: 'status' },
        { to: 'end it', command: 'stop' },
      ],
    });
  }
  return () => lock.close();
}
