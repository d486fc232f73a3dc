import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { runOnce } from './load.ts';
import type { Contender } from './workloads.ts';

const PAUSED = 100_000;
const FINISHED = 1_000_000;

/**
 * Creates one real finished run and one real paused run, then stops the server. If `isFull`, it copies them many times
 * in SQL.
 */
export async function seed(contender: Contender, home: string, counter: string, isFull = true): Promise<void> {
  const running = await contender.start(counter);
  await runOnce(running.cycles.W1);
  await runOnce(running.cycles.W2, 1);
  await running.stop();
  if (!isFull) return;

  // Retention would remove most of the copies.
  writeFileSync(join(home, 'config.json'), '{"retention_runs": 0, "retention_days": 0}');
  const db = new Sqlite(join(home, 'countersign.db'));
  db.pragma('synchronous = OFF');
  const copy = (table: string, where: string, count: number, changed: Record<string, string>): void => {
    const columns = (db.pragma(`table_info(${table})`) as { name: string }[]).map(
      ({ name }) => changed[name] ?? `model.${name}`,
    );
    db.exec(`create temp table model as select * from ${table} where ${where};
      insert into ${table} with recursive numbers(i) as (select 1 union all select i + 1 from numbers where i < ${count})
      select ${columns} from numbers, model; drop table model`);
  };
  // Ids of the usual length that sort before any made today, with the paused ones spread among the finished.
  const idOf = (prefix: string, position: string, tail: string): string =>
    `printf('${prefix}_00%011d${tail.padEnd(10, '0')}', ${position})`;
  for (const [state, count, tail] of [
    ['completed', FINISHED, 'f'],
    ['approval_required', PAUSED, 'a'],
  ] as const) {
    const { id } = db.prepare('select id from runs where state = ? order by id desc limit 1').get(state) as {
      id: string;
    };
    const position = `i * ${FINISHED / count}`;
    const [run, ask] = [idOf('run', position, tail), idOf('areq', position, tail)];
    const asked = db.prepare('select id from asks where run_id = ?').pluck().get(id) ?? 'none';
    copy('runs', `id = '${id}'`, count, { id: run });
    copy('journal', `run_id = '${id}'`, count, { run_id: run, entries: `replace(entries, '${asked}', ${ask})` });
    copy('asks', `run_id = '${id}'`, count, { id: ask, run_id: run, session_id: run });
  }
  db.close();
}
