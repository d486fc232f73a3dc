/**
 * Frees the keys of new built-in apps. If a user has added an app under such a key, it is renamed to `KEY-KIND` (such
 * as `mysql-piece`), which is the key that it would get if it were added now.
 *
 * Published versions, agents, runs and triggers are bound to connection keys, which do not change. We still rewrite the
 * sources, so that the next publish or rollback refers to the same app as before.
 */
import type { Compilable } from 'kysely';
import { type Alias, isAlias, isScalar, parseDocument, type Scalar, visit } from 'yaml';
import type { Migration } from '../schema/schema.ts';
import type { Store } from '../store.ts';

type Named = { key: string; name: string };
type AddedApp = Named & { space: string; kind: string };
/** Returns the key that should replace a source's reference to an app, or `undefined` if the reference can stay. */
type AppRenamer = (reference: string) => string | undefined;

/** The tables that hold sources, each with the columns that identify a row within its space. */
const SOURCE_TABLES = [
  ['workflows', ['key']],
  ['versions', ['workflow', 'version']],
  ['agent_versions', ['agent', 'version']],
] as const;
/** These keys contain the user's own data. An `app` key inside them is not a reference to an app. */
const DATA_KEYS = ['params', 'set', 'input', 'output', 'metadata'];

/**
 * Pass all of a format's new apps in one call. Two calls would each rewrite the original source, and one change would
 * be lost.
 */
export function reserveBuiltInKeys(builtIn: readonly Named[]): Migration {
  return async (_, store) => {
    const added = await store.db.selectFrom('apps').select(['space', 'key', 'name', 'kind']).execute();
    const spaces = new Set(added.filter((app) => collides(app, builtIn)).map(({ space }) => space));
    const changes: Compilable[] = [];
    for (const space of spaces) {
      const apps = added.filter((app) => app.space === space);
      const moved = apps.filter((app) => builtIn.some(({ key }) => key === app.key));
      const newKeys = new Map(moved.map((app) => [app.key, findFreeKey(app, apps)]));
      for (const [key, newKey] of newKeys) changes.push(...moveApp(store, space, key, newKey));
      for (const change of await rewriteSources(store, space, createAppRenamer(space, apps, builtIn, newKeys)))
        changes.push(change);
    }
    return changes;
  };
}

/** Titles can collide too, because a source may name an app by its key or, case-insensitively, by its title. */
function collides(app: Named, builtIn: readonly Named[]): boolean {
  return builtIn.some(({ key, name }) => key === app.key || [key, name.toLowerCase()].includes(app.name.toLowerCase()));
}

function findFreeKey({ key, kind }: AddedApp, others: readonly Named[]): string {
  let candidate = `${key}-${kind}`;
  for (let count = 2; others.some((other) => other.key === candidate); count++) candidate = `${key}-${kind}-${count}`;
  return candidate;
}

function moveApp({ db }: Store, space: string, key: string, newKey: string): Compilable[] {
  return [
    db.updateTable('apps').set({ key: newKey }).where('space', '=', space).where('key', '=', key),
    db.updateTable('connections').set({ app: newKey }).where('space', '=', space).where('app', '=', key),
    db.updateTable('app_values').set({ app: newKey }).where('space', '=', space).where('app', '=', key),
  ];
}

function createAppRenamer(
  space: string,
  apps: readonly Named[],
  builtIn: readonly Named[],
  newKeys: Map<string, string>,
): AppRenamer {
  const taken = builtIn.flatMap(({ key, name }) => [key, name.toLowerCase()]);
  return (reference) => {
    const bare = reference.replace(`${space}:app:`, '');
    if (apps.some(({ key }) => key === bare)) return newKeys.get(bare);
    const [app, another] = apps.filter(({ name }) => name.toLowerCase() === bare.toLowerCase());
    return app && !another && taken.includes(bare.toLowerCase()) ? (newKeys.get(app.key) ?? app.key) : undefined;
  };
}

async function rewriteSources({ db }: Store, space: string, rename: AppRenamer): Promise<Compilable[]> {
  const changes: Compilable[] = [];
  for (const [table, key] of SOURCE_TABLES) {
    const rows = await db
      .selectFrom(table)
      .select(['source', ...key])
      .where('space', '=', space)
      .execute();
    for (const { source: before, ...row } of rows) {
      const source = withAppsRenamed(before, rename);
      if (source !== before)
        changes.push(
          db
            .updateTable(table)
            .set({ source })
            .where((where) => where.and({ space, ...row })),
        );
    }
  }
  return changes;
}

/** Replaces the value of `app` in steps, triggers and agents' tools, and leaves every other byte as it is. */
export function withAppsRenamed(source: string, rename: AppRenamer): string {
  const document = parseDocument(source, { uniqueKeys: false, merge: true, logLevel: 'silent' });
  const replacements = new Map<Scalar | Alias, string>();
  visit(document, {
    Pair(_, { key, value }) {
      if (!isScalar(key)) return undefined;
      if (DATA_KEYS.includes(String(key.value))) return visit.SKIP;
      if (key.value !== 'app' || !(isScalar(value) || isAlias(value))) return undefined;
      const named = isScalar(value) ? value : value.resolve(document);
      const newKey = isScalar(named) ? rename(String(named.value)) : undefined;
      if (newKey !== undefined) replacements.set(value, newKey);
      return undefined;
    },
  });
  // A YAML anchor on the app's key may be reused for something else, such as a connection of the same name. Those
  // aliases must keep the old value.
  visit(document, {
    Alias(_, alias) {
      const named = alias.resolve(document);
      if (isScalar(named) && replacements.has(named) && !replacements.has(alias))
        replacements.set(alias, JSON.stringify(named.value));
    },
  });
  let result = '';
  let position = 0;
  for (const [node, text] of [...replacements].sort(([one], [other]) => rangeOf(one)[0] - rangeOf(other)[0])) {
    const [start, end] = rangeOf(node);
    // Keep the quotes, because the source may be JSON. Keep the line ending too, which is part of a block scalar's
    // range.
    const [, quote = '', lineEnd = ''] = /^(["']?).*?(\r?\n)?$/s.exec(source.slice(start, end)) ?? [];
    result += source.slice(position, start) + quote + text + quote + lineEnd;
    position = end;
  }
  return result + source.slice(position);
}

function rangeOf({ range }: Scalar | Alias): [number, number] {
  return [range?.[0] ?? 0, range?.[1] ?? 0];
}
