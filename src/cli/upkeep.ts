import { chmodSync, mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import type { Settings } from '../settings/settings.ts';
import { doctor } from './doctor.ts';
import { accounts, call, localSettings, print } from './kit.ts';

export function addUpkeepCommands(program: Command): void {
  program
    .command('worker')
    .description('step runs and fire timers for the servers on the same Postgres, listening on no port')
    .action(work);
  program
    .command('doctor')
    .description('check the server, its data and the accounts')
    .option('--network', 'also make one read on each other account')
    .action(doctor);
  program
    .command('backup')
    .argument('<file>', 'the file to make')
    .description('write all data to a file, whether or not the server is running')
    .option('--with-key', 'put the secret key in it, so that the file alone opens every connection')
    .action(backUp);
  program
    .command('restore')
    .argument('<file>', 'a backup, of either database')
    .description('fill a new data folder or database from a backup, with runs and triggers held')
    .action(restore);
  program
    .command('held')
    .description('list what a restore has held')
    .option('--cursor <cursor>', 'next_cursor from the previous page')
    .action(async (input: object) => print(await call('list_held', input)));
  program
    .command('release')
    .argument('[id]', 'a held run, session or workflow')
    .description('let what a restore has held go on')
    .option('--all', 'everything, with notices and retention')
    .option('--catch-up', 'schedules and polls make up for the time since the backup')
    .action(async (id: string | undefined, { all, catchUp }: { all?: boolean; catchUp?: boolean }) =>
      print(await call('release_held', { id, all, catch_up: catchUp })),
    );
  program.command('rotate-key').description("seal a stopped server's secrets with a new key").action(rotateKey);
}

async function work(): Promise<void> {
  const { startServer } = await import('../server/server.ts');
  const worker = await startServer(localSettings(), { isWorker: true });
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, worker.stop);
  console.log(`Worker ${worker.services.dispatch.worker} is at work for ${worker.url}.`);
  await worker.stopped;
  process.exit(0);
}

/** Refuses any account but `local`, even a default one: a backup of the wrong data would look like a good one. */
function dataSettings(): Settings {
  return localSettings(accounts().defaultName);
}

/** Holds the data folder's lock while `work` runs, so that no server can start. */
async function whileStopped<T>(work: (settings: Settings) => Promise<T>): Promise<T> {
  const { lockHome } = await import('../server/lock.ts');
  const settings = dataSettings();
  mkdirSync(settings.home, { recursive: true, mode: 0o700 });
  chmodSync(settings.home, 0o700);
  const unlock = lockHome(settings);
  return work(settings).finally(unlock);
}

async function backUp(given: string, { withKey = false }: { withKey?: boolean }): Promise<void> {
  const file = resolve(given);
  const { rows } = await (await import('../upkeep/backup.ts')).backUp(dataSettings(), file, { withKey });
  const note = withKey
    ? 'It holds the secret key, so whoever reads it can use every connection.'
    : 'It cannot be restored without the secret key, which is not in it. Keep a copy of that key somewhere else.';
  await print({ file, rows, note }, `Backed up ${rows} rows to ${file}.\n${note}`);
}

async function restore(file: string): Promise<void> {
  const restoring = await import('../upkeep/restore.ts');
  const restored = await whileStopped((settings) => restoring.restore(settings, resolve(file)));
  const next = `Unfinished runs (${restored.held.runs}), triggers (${restored.held.triggers}), notices and retention are held. See \`countersign held\`, cancel each run that went on after the backup, then run \`countersign release --all\`.`;
  await print({ ...restored, next }, `Restored the backup of ${restored.created_at}.\n${next}`);
}

async function rotateKey(): Promise<void> {
  const rotated = await whileStopped((await import('../upkeep/rotation.ts')).rotateKey);
  const next = rotated.key_file
    ? `The new key is in ${rotated.key_file}: give it to every other server and worker. Earlier backups need the old one, so move the secret.key.until-… file beside it to where you keep keys.`
    : 'Set COUNTERSIGN_SECRET_KEY to the new key for every server and worker. Keep the old one for earlier backups.';
  await print({ ...rotated, next }, `The secrets are sealed with the new key.\n${next}`);
}
