import type { AppContext } from '../apps/app.ts';
import type { Apps } from '../apps/apps.ts';
import type { AppCaller } from '../apps/caller.ts';
import type { Connection } from '../connections/connections.ts';
import { Fault } from '../core/fault.ts';
import { LIMITS } from '../core/limits.ts';
import { runDocumentJob } from '../documents/pool.ts';
import { loadDocument, requireReadable } from '../documents/run-files.ts';
import { Conflict } from '../store/database.ts';
import { Documents, type NewPassage } from '../store/knowledge/documents.ts';
import { passagesById } from '../store/knowledge/passages.ts';
import type { Infrastructure } from '../store/open.ts';
import { findFirstMatches } from '../store/search.ts';
import type { Store } from '../store/store.ts';
import type { OpenFile } from '../store/values/open-file.ts';
import { Backfill } from './backfill.ts';
import { type Embedder, embeddedText, embedderOf } from './embeddings.ts';
import { fuse, rankByMeaning, rankByWords } from './ranking.ts';
import type { DocumentFacts, Hit } from './views.ts';
import { documentFacts, hitOf } from './views.ts';

type Dependencies = { apps: Apps; appCaller: AppCaller };

const PAGE_SIZE = 100;

/** The documents of knowledge connections, and the search over them. Its callers have checked who may use which. */
export class Knowledge {
  readonly documents: Documents;
  readonly backfill: Backfill;
  readonly #store: Store;
  readonly #deps: Dependencies;

  constructor(infra: Infrastructure, deps: Dependencies) {
    this.documents = new Documents(infra);
    this.backfill = new Backfill(infra, { ...deps, documents: this.documents });
    this.#store = infra.store;
    this.#deps = deps;
  }

  embedderOf(connection: Connection): Promise<Embedder | undefined> {
    return embedderOf(this.#deps, connection);
  }

  /** Adds a document, or replaces the one with its name. If this fails, the earlier one stays. */
  async add({ connection, budget, signal, memory }: AppContext, name: string, file: OpenFile): Promise<DocumentFacts> {
    requireReadable(file);
    const embedder = await this.embedderOf(connection);
    const { count, batches } = await runDocumentJob(
      'passages',
      { document: await loadDocument(file), scope: connection.id, name },
      { filename: name, key: connection.id, timeLimit: budget.leftMs, signal, memory },
    );
    const facts = { name, size: file.size, passages: count, embedding_model: embedder?.model ?? null };
    const version = await this.documents.begin(connection, facts);
    try {
      let position = 0;
      for (const batch of batches) {
        const passages: NewPassage[] = JSON.parse(new TextDecoder().decode(batch));
        const texts = passages.map((passage) => embeddedText(name, passage));
        // The limit on passages bounds this work, and each request has a time limit of its own.
        const vectors = embedder && (await budget.excluding(embedder.embed(texts)));
        await budget.excluding(this.#store.commit(this.documents.append(version, position, passages, vectors)));
        position += passages.length;
        signal.throwIfAborted();
      }
      await this.#store.commit(this.documents.publish(version));
    } catch (error) {
      await this.#store.commit([this.documents.abandon(version)]);
      if (!(error instanceof Conflict)) throw error;
      throw new Fault('connection_deleted', `"${connection.name}" was deleted meanwhile. Add the document to another.`);
    } finally {
      await budget.excluding(this.#sweep(connection, name));
    }
    return documentFacts(version);
  }

  /** Returns false if there was no such document. */
  async delete({ connection, budget }: AppContext, name: string): Promise<boolean> {
    if (!(await this.documents.live(connection).where('name', '=', name).executeTakeFirst())) return false;
    await this.#store.commit(this.documents.remove(connection, name));
    await budget.excluding(this.#sweep(connection, name));
    return true;
  }

  /** In the order of their names. The cursor is the last name given. */
  async list(connection: Connection, { search, cursor }: { search?: string; cursor?: string }, size = PAGE_SIZE) {
    const documents = this.documents.live(connection).orderBy('name');
    const rows = await findFirstMatches<Parameters<typeof documentFacts>[0]>(
      search,
      size + 1,
      ({ name }) => name,
      (limit, last) =>
        documents
          .where('name', '>', last?.name ?? cursor ?? '')
          .limit(limit)
          .execute(),
    );
    return { documents: rows.slice(0, size).map(documentFacts), hasMore: rows.length > size };
  }

  async search(connection: Connection, query: string, limit = 5): Promise<Hit[]> {
    if (query.length > LIMITS.queryCharacters)
      throw new Fault('too_large', `query has over ${LIMITS.queryCharacters} characters. Give only the question.`);
    if (!(limit >= 1 && limit <= LIMITS.hits))
      throw new Fault('invalid_parameters', `limit is ${limit}. Give a number from 1 to ${LIMITS.hits}.`);
    const total = await this.documents.countPassages(connection);
    if (total === 0) return [];
    const embedder = await this.embedderOf(connection);
    const byWords = () => rankByWords(this.#store, connection, query, { total, wanted: limit });
    if (!embedder) return (await byWords()).slice(0, limit).map(hitOf);
    const [question] = await embedder.embed([query]);
    // Saving the connection starts this too, but it may have been given up, or a document may have been on its way.
    if (await this.documents.firstWithout(connection, embedder.model))
      await this.#store.commit(this.backfill.start(connection));
    const byMeaning = await rankByMeaning(this.#store, connection, embedder.model, question as Buffer);
    const ranked = fuse(await byWords(), byMeaning);
    // One statement reads them all, so a result never mixes two versions of a document.
    const live = await passagesById(
      this.#store,
      connection,
      ranked.map(({ id }) => id),
    );
    return ranked
      .flatMap(({ id, score }) => live.flatMap((passage) => (passage.id === id ? hitOf({ ...passage, score }) : [])))
      .slice(0, limit);
  }

  async #sweep(owner: Connection, name: string): Promise<void> {
    try {
      for await (const changes of this.documents.sweep({ owner, name })) await this.#store.commit(changes);
    } catch (error) {
      // Another call or retention got there first, and retention takes whatever is left.
      if (!(error instanceof Conflict)) throw error;
    }
  }
}
