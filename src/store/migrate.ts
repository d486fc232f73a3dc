import { sql } from 'kysely';
import { Fault } from '../core/fault.ts';
import { format2 } from './migrations/format-2.ts';
import { format3 } from './migrations/format-3.ts';
import { format4 } from './migrations/format-4.ts';
import { format5 } from './migrations/format-5.ts';
import { format6 } from './migrations/format-6.ts';
import { format1 } from './schema/index.ts';
import { createSchemaBuilder, type Migration } from './schema/schema.ts';
import { retryOnConflict, type Store } from './store.ts';

/** Migration n takes a store from format n - 1 to format n. A released one is never changed. */
const MIGRATIONS: Migration[] = [format1, format2, format3, format4, format5, format6];

export const FORMAT = MIGRATIONS.length;

/** Migrates a store up to `format`. An earlier format than the latest is needed only to restore an old backup. */
export function migrate(store: Store, format = FORMAT): Promise<void> {
  const { db } = store;
  // If several processes start at once, only one can insert the row for a format. The others get a conflict, read
  // again, and find the migration done.
  return retryOnConflict(async () => {
    await store.commit([sql`create table if not exists formats (format integer primary key)`.compile(db)]);
    const current = await readFormat(store);
    if (current > FORMAT) {
      throw new Fault(
        'newer_format',
        `This data has format ${current}, and this Countersign knows formats up to ${FORMAT}. Nothing was changed. Upgrade Countersign.`,
      );
    }
    for (const [index, migration] of MIGRATIONS.slice(0, format).entries()) {
      if (index < current) continue;
      const changes = await migration(createSchemaBuilder(store), store);
      await store.commit([db.insertInto('formats').values({ format: index + 1 }), ...changes]);
    }
  });
}

/** Returns 0 if no migration has run yet. */
export async function readFormat({ db }: Store): Promise<number> {
  const found = await db.selectFrom('formats').select('format').orderBy('format', 'desc').executeTakeFirst();
  return found?.format ?? 0;
}
