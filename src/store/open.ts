import type { Clock } from '../core/clock.ts';
import { Outage, toFault } from '../core/fault.ts';
import type { Log } from '../core/log.ts';
import type { Settings } from '../settings/settings.ts';
import type { Dispatch } from './dispatch.ts';
import { LocalDispatch } from './local-dispatch.ts';
import { migrate } from './migrate.ts';
import { openSqlite, SQLITE_FILE } from './sqlite/database.ts';
import { Store } from './store.ts';

/** The low-level services that every part of the server depends on. */
export interface Infrastructure {
  readonly settings: Settings;
  readonly clock: Clock;
  readonly log: Log;
  readonly store: Store;
  readonly dispatch: Dispatch;
  /** True if a client started the server on demand. No service manager will then restart it after a reboot. */
  readonly isBackground: boolean;
  /** The absolute link to a path such as `/asks/areq_…`, under the public URL. */
  link(path: string): string;
}

/**
 * Opens and migrates the store, without a dispatcher. It is on Postgres if `database_url` is set, and on SQLite
 * otherwise. `format` defaults to the latest.
 */
export async function openMigratedStore(settings: Settings, format?: number): Promise<Store> {
  const url = settings.get('database_url');

  const store = new Store(
    url ? (await import('./postgres/database.ts')).openPostgres(url) : openSqlite(settings.file(SQLITE_FILE)),
  );
  try {
    await migrate(store, format);
    return store;
  } catch (error) {
    await store.close();
    throw error instanceof Outage ? toFault(error) : error;
  }
}

export async function openStore(
  infra: Pick<Infrastructure, 'settings' | 'clock' | 'log'>,
): Promise<Pick<Infrastructure, 'store' | 'dispatch'>> {
  const store = await openMigratedStore(infra.settings);
  const url = infra.settings.get('database_url');
  if (!url) return { store, dispatch: new LocalDispatch({ ...infra, store }) };
  const { PostgresDispatch } = await import('./postgres/dispatch.ts');
  return { store, dispatch: await new PostgresDispatch(url, { ...infra, store }).open() };
}
