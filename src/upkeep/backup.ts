import { isoTime } from '../core/clock.ts';
import { VERSION } from '../settings/package.ts';
import type { Settings } from '../settings/settings.ts';
import { FORMAT } from '../store/migrate.ts';
import { type BackupLine, writeLines } from './backup-file.ts';
import { readKeyCheck, requireKey } from './secret-key.ts';
import { quoteNames } from './tables.ts';
import { inTransaction } from './transaction.ts';

/** Writes a consistent snapshot of the store to a file. A server may keep running meanwhile. */
export function backUp(settings: Settings, path: string, { withKey = false } = {}): Promise<{ rows: number }> {
  return inTransaction(settings, 'snapshot', async (transaction, tables) => {
    const key_check = await readKeyCheck(transaction);
    const secret_key = withKey ? requireKey(settings, key_check) : undefined;
    let rows = 0;
    async function* lines(): AsyncGenerator<BackupLine> {
      const created_at = isoTime(Date.now());
      yield { countersign_backup: true, format: FORMAT, version: VERSION, created_at, key_check, secret_key };
      for (const { name, columns } of tables) {
        yield { table: name, columns };
        for await (const row of transaction.stream(`select ${quoteNames(columns)} from "${name}"`)) {
          rows++;
          yield row;
        }
      }
      yield { end: true, rows };
    }
    await writeLines(path, lines());
    return { rows };
  });
}
