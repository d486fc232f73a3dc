// The stored documents of knowledge connections.
//
// A version of a document goes through these states:
// - `adding`: its passages are written in many small commits, and no search sees them.
// - `live`: one commit makes it so, and marks the version before it as removed.
// - `removed`: no search sees it, and its passages are deleted in many small commits.
//
// The trade-off: every search must leave out the versions that are not live. In return a change is atomic for readers,
// and no commit grows with the size of a document.
import { type Selectable, sql } from 'kysely';
import { newId } from '../../core/ids.ts';
import type { Infrastructure } from '../open.ts';
import { type DocumentRow, PASSAGE_IDS, type PassageRow } from '../schema/knowledge.ts';
import { type Change, guard, locking, type Store } from '../store.ts';

/** A knowledge connection. */
export type Owner = { space: string; key: string };
export type NewPassage = Omit<PassageRow, 'id'>;
type Version = Selectable<DocumentRow>;

/** One lock for all documents. It is held only by the short commits that number, publish or remove one. */
const LOCK = 'knowledge';
const DELETED_AT_ONCE = 200;
/** A version that has had no passage added for this long was left by a process that stopped. */
const ABANDONED_MS = 3_600_000;

/** Hides a deleted connection's documents. Retention then deletes their passages. */
export function dropDocuments({ db }: Store, { space, key }: Owner): Change[] {
  const documents = db.updateTable('knowledge_documents').set({ state: 'removed' });
  return [
    locking(LOCK, documents.where('space', '=', space).where('connection', '=', key)),
    db.deleteFrom('knowledge_totals').where('space', '=', space).where('connection', '=', key),
  ];
}

export class Documents {
  readonly #store: Store;
  readonly #clock: Infrastructure['clock'];

  constructor({ store, clock }: Pick<Infrastructure, 'store' | 'clock'>) {
    this.#store = store;
    this.#clock = clock;
  }

  /** The query for a connection's documents. */
  live({ space, key }: Owner) {
    const documents = this.#store.db.selectFrom('knowledge_documents').selectAll();
    return documents.where('space', '=', space).where('connection', '=', key).where('state', '=', 'live');
  }

  async countPassages({ space, key }: Owner): Promise<number> {
    const totals = this.#store.db.selectFrom('knowledge_totals').select('passages');
    return (await totals.where('space', '=', space).where('connection', '=', key).executeTakeFirst())?.passages ?? 0;
  }

  /** The first document that has no embeddings of this model. */
  firstWithout(owner: Owner, model: string): Promise<Version | undefined> {
    const without = this.live(owner).where(sql<boolean>`coalesce(embedding_model, '') <> ${model}`);
    return without.orderBy('name').limit(1).executeTakeFirst();
  }

  passages({ number, passages }: Version, position: number, count: number): Promise<PassageRow[]> {
    return this.#store.db
      .selectFrom('knowledge_passages')
      .selectAll()
      .where('id', '>=', number * PASSAGE_IDS + position)
      .where('id', '<', number * PASSAGE_IDS + Math.min(position + count, passages))
      .orderBy('id')
      .execute();
  }

  /** Stores a live version's vectors from `position` on. `embedding_model` is null until all of them are one model's. */
  replaceVectors(version: Version, position: number, vectors: Buffer[], embedding_model: string | null): Change[] {
    const rows = vectors.map((vector, index) => ({ id: version.number * PASSAGE_IDS + position + index, vector }));
    const upsert = this.#store.db
      .insertInto('knowledge_vectors')
      .values(rows)
      .onConflict((conflict) => conflict.column('id').doUpdateSet(({ ref }) => ({ vector: ref('excluded.vector') })));
    return [guard(this.#update(version, 'live').set({ embedding_model })), ...(rows.length > 0 ? [upsert] : [])];
  }

  async begin(
    { space, key }: Owner,
    facts: Pick<DocumentRow, 'name' | 'size' | 'passages' | 'embedding_model'>,
  ): Promise<Version> {
    const { db } = this.#store;
    const id = newId('doc');
    const number = sql<number>`(select coalesce(max(number), 0) + 1 from knowledge_documents)`;
    const row = { ...facts, id, number, space, connection: key, updated_at: this.#clock.now() };
    await this.#store.commit([locking(LOCK, db.insertInto('knowledge_documents').values({ ...row, state: 'adding' }))]);
    return db.selectFrom('knowledge_documents').selectAll().where('id', '=', id).executeTakeFirstOrThrow();
  }

  /** Stores the passages from `position` on. Conflicts if the version has been removed. */
  append(version: Version, position: number, passages: NewPassage[], vectors: Buffer[] = []): Change[] {
    const { db } = this.#store;
    const first = version.number * PASSAGE_IDS + position;
    const rows = vectors.map((vector, index) => ({ id: first + index, vector }));
    return [
      guard(this.#update(version, 'adding').set({ updated_at: this.#clock.now() })),
      db.insertInto('knowledge_passages').values(passages.map((passage, index) => ({ id: first + index, ...passage }))),
      ...(rows.length > 0 ? [db.insertInto('knowledge_vectors').values(rows)] : []),
    ];
  }

  /** Puts a version in the place of the one with its name. Conflicts if it, or its connection, has been removed. */
  publish(version: Version): Change[] {
    const { db } = this.#store;
    const { space, connection, name, passages } = version;
    const owner = db.selectFrom('connections').select('key').where('space', '=', space).where('key', '=', connection);
    const live = this.#update(version, 'adding').set({ state: 'live', updated_at: this.#clock.now() });
    return [
      ...this.remove({ space, key: connection }, name),
      guard(live.where(({ exists }) => exists(owner))),
      db
        .insertInto('knowledge_totals')
        .values({ space, connection, passages })
        .onConflict((conflict) =>
          conflict
            .columns(['space', 'connection'])
            .doUpdateSet({ passages: sql`knowledge_totals.passages + ${passages}` }),
        ),
    ];
  }

  /** Hides the document with this name, if there is one. */
  remove({ space, key }: Owner, name: string): Change[] {
    const { db } = this.#store;
    const isNamed = sql<boolean>`space = ${space} and connection = ${key} and state = 'live' and name = ${name}`;
    const passages = sql<number>`passages - (select coalesce(sum(passages), 0) from knowledge_documents where ${isNamed})`;
    const totals = db.updateTable('knowledge_totals').set({ passages });
    return [
      locking(LOCK, totals.where('space', '=', space).where('connection', '=', key)),
      db.updateTable('knowledge_documents').set({ state: 'removed' }).where(isNamed),
    ];
  }

  /** Gives up a version that could not be finished. */
  abandon(version: Version): Change {
    return this.#update(version, 'adding').set({ state: 'removed' });
  }

  /**
   * Yields the commits that delete removed versions: those of one document, or else all. One conflicts if another process
   * has finished the job, and its guard then protects a new document that has been given the same number.
   */
  async *sweep(only?: { owner: Owner; name: string }): AsyncGenerator<Change[]> {
    const { db } = this.#store;
    let hidden = db.selectFrom('knowledge_documents').selectAll();
    hidden = only
      ? hidden.where((row) =>
          row.and({ space: only.owner.space, connection: only.owner.key, state: 'removed', name: only.name }),
        )
      : hidden.where('state', '<>', sql.lit('live'));
    for (const version of await hidden.execute()) {
      if (version.state === 'adding') {
        if (version.updated_at > this.#clock.now() - ABANDONED_MS) continue;
        yield [this.abandon(version)];
      }
      const isRemoved = guard(this.#update(version, 'removed').set({ state: 'removed' }));
      for (let position = 0; position < version.passages; position += DELETED_AT_ONCE) {
        const first = version.number * PASSAGE_IDS + position;
        const tables = ['knowledge_passages', 'knowledge_vectors'] as const;
        yield [
          isRemoved,
          ...tables.map((table) =>
            db
              .deleteFrom(table)
              .where('id', '>=', first)
              .where('id', '<', first + DELETED_AT_ONCE),
          ),
        ];
      }
      yield [isRemoved, db.deleteFrom('knowledge_documents').where('id', '=', version.id)];
    }
  }

  #update({ id }: Version, state: DocumentRow['state']) {
    return this.#store.db.updateTable('knowledge_documents').where('id', '=', id).where('state', '=', state);
  }
}
