import type { Network } from '../../connections/addresses.ts';
import type { Secrets } from '../../connections/secrets.ts';
import { Fault } from '../../core/fault.ts';
import { newId } from '../../core/ids.ts';
import { parseJson, stringifyJson } from '../../core/json.ts';
import type { Infrastructure } from '../../store/open.ts';
import type { AppRow } from '../../store/schema/apps.ts';
import { type Change, guard } from '../../store/store.ts';
import type { App } from '../app.ts';
import type { Adapter, AdapterHost, AddedApp, AppKind, StoredApp } from './adapter.ts';
import { AppValues } from './values.ts';

const CHANGED_TOPIC = 'apps';
const SUMMARY_COLUMNS = [
  'space',
  'key',
  'kind',
  'name',
  'description',
  'standing',
  'network',
  'held',
  'revision',
] as const;

// Adapters are imported on first use, so a server loads only those that it needs.
const ADAPTERS = {
  piece: async (host: AdapterHost) => new (await import('../pieces/adapter.ts')).PieceAdapter(host),
  openapi: async () => (await import('../openapi/adapter.ts')).openApiAdapter,
  mcp: async (host: AdapterHost) => new (await import('../mcp/adapter.ts')).McpAdapter(host),
  path: async () => (await import('./own-app.ts')).ownAppAdapter,
} satisfies Record<AppKind, (host: AdapterHost) => Promise<Adapter>>;

type AdapterOf<Kind extends AppKind> = Awaited<ReturnType<(typeof ADAPTERS)[Kind]>>;

/** The apps that people have added. Listing reads no definition, and an app is loaded when it is first used. */
export class AddedApps {
  readonly values: AppValues;
  readonly #host: AdapterHost;
  readonly #adapters = new Map<AppKind, Promise<Adapter>>();
  readonly #bySpace = new Map<string, Promise<AddedApp[]>>();
  /**
   * Keyed by space and app key. Unlike `#bySpace`, an entry survives changes to other apps, so the app's cached lookups
   * stay valid.
   */
  readonly #loaded = new Map<string, { revision: string; app: Promise<App> }>();

  constructor(infra: Infrastructure, secrets: Secrets) {
    this.values = new AppValues(infra, secrets);
    this.#host = { infra, secrets, added: this };
    infra.dispatch.invalidates(CHANGED_TOPIC, this.#bySpace);
  }

  all(space: string): Promise<AddedApp[]> {
    let apps = this.#bySpace.get(space);
    if (!apps) {
      apps = this.#read(space);
      this.#bySpace.set(space, apps);
      apps.catch(() => this.#bySpace.delete(space));
    }
    return apps;
  }

  load(added: AddedApp): Promise<App> {
    const id = `${added.space}:${added.key}`;
    const known = this.#loaded.get(id);
    if (known?.revision === added.revision) return known.app;
    const app = this.#build(added);
    this.#loaded.set(id, { revision: added.revision, app });
    app.catch(() => this.#loaded.delete(id));
    return app;
  }

  adapter<Kind extends AppKind>(kind: Kind): Promise<AdapterOf<Kind>> {
    if (!this.#adapters.has(kind)) this.#adapters.set(kind, ADAPTERS[kind](this.#host));
    return this.#adapters.get(kind) as Promise<AdapterOf<Kind>>;
  }

  /** Reads the app and its definition from the store, bypassing the caches. */
  async stored<Definition>({ space, key }: Pick<AddedApp, 'space' | 'key'>): Promise<[AddedApp, Definition]> {
    const { infra, secrets } = this.#host;
    const rows = infra.store.db.selectFrom('apps').selectAll().where('space', '=', space).where('key', '=', key);
    const row = await rows.executeTakeFirst();
    if (!row) throw new Fault('not_found', `The app ${key} has been removed. Add it again.`);
    const { definition, ...summary } = row;
    return [parseAppRow(summary), parseJson<Definition>(secrets.open(definition))];
  }

  /** Conflicts when the key is taken. */
  insert(space: string, kind: AppKind, app: StoredApp): Change[] {
    const { store, dispatch } = this.#host.infra;
    const row = { ...this.#columnsOf(app, []), space, kind, key: app.key };
    return [store.db.insertInto('apps').values(row), ...dispatch.publish(CHANGED_TOPIC, space)];
  }

  /** Conflicts when `app` is no longer the stored revision. */
  update(app: AddedApp, next: Omit<StoredApp, 'key'>, held: readonly string[] = []): Change[] {
    const { store, dispatch } = this.#host.infra;
    const update = store.db
      .updateTable('apps')
      .set(this.#columnsOf(next, held))
      .where('space', '=', app.space)
      .where('key', '=', app.key)
      .where('revision', '=', app.revision);
    return [guard(update), ...dispatch.publish(CHANGED_TOPIC, app.space)];
  }

  delete({ space, key }: AddedApp): Change[] {
    const { store, dispatch } = this.#host.infra;
    return [
      store.db.deleteFrom('apps').where('space', '=', space).where('key', '=', key),
      store.db.deleteFrom('app_values').where('space', '=', space).where('app', '=', key),
      ...dispatch.publish(CHANGED_TOPIC, space),
      () => this.#loaded.delete(`${space}:${key}`),
    ];
  }

  async close(): Promise<void> {
    const parts = [...this.#adapters.values(), ...[...this.#loaded.values()].map(({ app }) => app)];
    await Promise.allSettled(parts.map(async (part) => (await part).close?.()));
  }

  #columnsOf({ name, description, standing, network, definition }: Omit<StoredApp, 'key'>, held: readonly string[]) {
    return {
      name,
      description,
      standing: Number(standing),
      network,
      held: stringifyJson(held),
      revision: newId('rev'),
      definition: this.#host.secrets.seal(stringifyJson(definition)),
    };
  }

  async #read(space: string): Promise<AddedApp[]> {
    const { db } = this.#host.infra.store;
    const rows = await db
      .selectFrom('apps')
      .select(SUMMARY_COLUMNS)
      .where('space', '=', space)
      .orderBy('key')
      .execute();
    return rows.map(parseAppRow);
  }

  async #build(listed: AddedApp): Promise<App> {
    const [added, definition] = await this.stored(listed);
    const adapter: Adapter = await this.adapter(added.kind);
    const { key, name, description, standing, network } = added;
    return { ...(await adapter.load(added, definition)), key, name, description, standing, network };
  }
}

function parseAppRow(row: Omit<AppRow, 'definition'>): AddedApp {
  return {
    ...row,
    kind: row.kind as AppKind,
    standing: row.standing === 1,
    network: (row.network ?? 'link_local') as Network,
    held: parseJson<string[]>(row.held),
  };
}
