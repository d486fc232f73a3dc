import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { copyRun, openStore } from './copy-rows.ts';
import { runOnce } from './load.ts';
import type { Contender } from './workloads.ts';

const PAUSED = 100_000;
const FINISHED = 1_000_000;

/**
 * Creates one real finished run and one real paused run, then stops the server. If `isFull`, it copies them many times
 * in SQL.
 */
export async function seed(
  contender: Contender,
  environment: Record<string, string>,
  counter: string,
  isFull = true,
): Promise<void> {
  const running = await contender.start(counter);
  await runOnce(running.cycles.W1);
  await runOnce(running.cycles.W2, 1);
  await running.stop();
  if (!isFull) return;

  // Retention would remove most of the copies.
  writeFileSync(join(environment.COUNTERSIGN_HOME ?? '', 'config.json'), '{"retention_runs": 0, "retention_days": 0}');
  const db = await openStore(environment);
  const newest = async (state: string): Promise<string> =>
    (await db.value(`select max(id) from runs where state = '${state}'`)) ?? '';
  await copyRun(db, await newest('completed'), FINISHED, 'f');
  await copyRun(db, await newest('approval_required'), PAUSED, 'a');
  await db.close();
}
