import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { writeLines } from '../../src/upkeep/backup-file.ts';
import { scratch } from '../support/server.ts';

/** A process that has begun to write a backup, and never ends it. */
async function stalledBackup(path) {
  const script = `
    import { writeLines } from '${new URL('../../src/upkeep/backup-file.ts', import.meta.url)}';
    setInterval(() => {}, 1000);
    await writeLines(process.argv[1], (async function* () { await new Promise(() => {}); })());`;
  const child = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script, path]);
  onTestFinished(() => void child.kill('SIGKILL'));
  await expect.poll(() => readdirSync(join(path, '..')).join()).toContain(`-${child.pid}`);
  return (signal) => child.kill(signal) && once(child, 'exit');
}

test("an interrupted backup removes its partial file, and the next backup removes a killed one's", async () => {
  const folder = scratch();
  const names = () => readdirSync(folder).map((name) => name.replace(/\.part-.*/, '.part'));
  const [interrupted, killed] = await Promise.all(
    ['interrupted', 'killed', 'running'].map((name) => stalledBackup(join(folder, name))),
  );
  expect(await interrupted('SIGTERM')).toEqual([null, 'SIGTERM']);
  await killed('SIGKILL');
  expect(names()).toEqual(['killed.part', 'running.part']);

  // Two of another machine, whose processes cannot be seen, and a file that is not ours.
  for (const name of ['new.part-00000000-1', 'old.part-00000000-1', 'video.part'])
    writeFileSync(join(folder, name), '');
  for (const name of ['old.part-00000000-1', 'video.part']) utimesSync(join(folder, name), 0, 0);
  await writeLines(join(folder, 'whole'), (async function* () {})());
  expect(names()).toEqual(['new.part', 'running.part', 'video.part', 'whole']);
});
