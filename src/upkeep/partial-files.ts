/**
 * A backup is written under a temporary name until it is whole. That file is removed when the backup fails or is
 * interrupted. A process that is killed outright cannot do that, so the next backup into the same folder does.
 */
import { rmSync } from 'node:fs';
import { readdir, rm, stat } from 'node:fs/promises';
import { hostname } from 'node:os';
import { dirname, join } from 'node:path';
import { digest } from '../core/ids.ts';

const PARTIAL_NAME = /\.part-([0-9a-f]{8})-(\d+)$/;
/** A backup writes all the time, so one that has not for this long is dead, whichever machine it ran on. */
const ABANDONED_AFTER_MS = 3_600_000;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

const thisHost = (): string => digest(hostname()).slice(0, 8);

/** Calls `write` with a temporary path beside `path`. Whatever is still at that path afterwards is removed. */
export async function withPartialFile(path: string, write: (partialPath: string) => Promise<void>): Promise<void> {
  await removeAbandoned(dirname(path));
  const partialPath = `${path}.part-${thisHost()}-${process.pid}`;
  const interrupt = (signal: NodeJS.Signals): void => {
    rmSync(partialPath, { force: true });
    // This listener is gone now, so the signal ends the process as it would have.
    process.kill(process.pid, signal);
  };
  for (const signal of SIGNALS) process.once(signal, interrupt);
  try {
    await write(partialPath);
  } finally {
    for (const signal of SIGNALS) process.off(signal, interrupt);
    await rm(partialPath, { force: true }).catch(() => {});
  }
}

/** Never throws: a file that cannot be cleared away is no reason to make no backup. */
async function removeAbandoned(folder: string): Promise<void> {
  const names = await readdir(folder).catch(() => []);
  await Promise.allSettled(
    names.map(async (name) => {
      const [, host, pid] = PARTIAL_NAME.exec(name) ?? [];
      if (!host) return;
      const path = join(folder, name);
      const isDead = host === thisHost() && !isAnotherProcess(Number(pid));
      if (isDead || Date.now() - (await stat(path)).mtimeMs > ABANDONED_AFTER_MS) await rm(path);
    }),
  );
}

/** In a container, each backup may well get the process id that the last one had. */
function isAnotherProcess(pid: number): boolean {
  try {
    return pid !== process.pid && process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
