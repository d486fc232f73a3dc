import { existsSync } from 'node:fs';
import { rm, stat, utimes, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { Queues } from '../../../core/fair-slots.ts';
import { Fault, messageOf } from '../../../core/fault.ts';

const RENEW_MS = 2_000;
const STALE_MS = 20_000;
const MAX_WAIT_MS = 120_000;

const queues = new Queues();

/** A hidden file of ours next to `path`. */
export function siblingPath(path: string, purpose: string): string {
  return join(dirname(path), `.${basename(path)}.countersign-${purpose}`);
}

/** Does `work` while nobody else appends to the file: a queue orders this process, and a lock file the others. */
export async function withFileLock<T>(path: string, work: () => Promise<T>): Promise<T> {
  const release = await queues.take({ name: path, total: 1, reserved: 0 }, path);
  try {
    refuseIfOpen(path);
    return await withLockFile(siblingPath(path, 'lock'), work);
  } finally {
    release();
  }
}

async function withLockFile<T>(lock: string, work: () => Promise<T>): Promise<T> {
  const deadline = performance.now() + MAX_WAIT_MS;
  while (!(await take(lock))) {
    if (performance.now() > deadline) {
      throw new Fault('timed_out', "Another server's appends kept the file busy. Nothing was added. Try again.");
    }
    await delay(25);
  }
  const renewal = setInterval(() => utimes(lock, new Date(), new Date()).catch(() => {}), RENEW_MS);
  try {
    return await work();
  } finally {
    clearInterval(renewal);
    await rm(lock, { force: true });
  }
}

async function take(lock: string): Promise<boolean> {
  try {
    await writeFile(lock, '', { flag: 'wx' });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') {
      throw new Fault('file_unavailable', `The folder cannot be written (${messageOf(error)}). Check its permissions.`);
    }
  }
  const held = await stat(lock).catch(() => undefined);
  // A live holder renews the lock, so this one's holder has died, perhaps while the clock ran ahead.
  if (held && Math.abs(Date.now() - held.mtimeMs) > STALE_MS) await rm(lock, { force: true });
  return false;
}

/** Saving from Excel or LibreOffice would write over the new row. Each leaves a mark while it has a file open. */
function refuseIfOpen(path: string): void {
  const name = basename(path);
  const mark = [`~$${name}`, `.~lock.${name}#`].find((each) => existsSync(join(dirname(path), each)));
  if (!mark) return;
  throw new Fault(
    'unavailable',
    `${name} is open in a spreadsheet program. Nothing was added. Close it, or delete ${mark} if it is closed.`,
  );
}
