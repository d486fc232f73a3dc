import Sqlite from 'better-sqlite3';
import { Fault } from '../core/fault.ts';
import type { Settings } from '../settings/settings.ts';

/** Makes this process the one that owns the data folder. It is a file lock, so it ends with the process however that ends. */
export function lockHome(settings: Settings): () => void {
  // Two that start at once can each block the other's first try, so a short wait is allowed.
  const lock = new Sqlite(settings.file('server.lock'), { timeout: 300 });
  try {
    lock.exec('begin exclusive');
  } catch (error) {
    lock.close();
    if ((error as { code?: string }).code !== 'SQLITE_BUSY') throw error;
    throw new Fault(
      'already_running',
      `A server already runs on ${settings.home}. \`countersign status\` shows it, and \`countersign stop\` ends it.`,
    );
  }
  return () => lock.close();
}
