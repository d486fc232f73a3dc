// Makes the embeddings of documents that were added before their connection's model was set or changed.
//
// A timer for each connection embeds one batch at a time, so that it never holds up a stop. A document names its model only once
// all its vectors are that model's, and until then is found by its words. How far a document has got is kept in memory, so a
// restart begins that one again.
import type { Apps } from '../apps/apps.ts';
import type { AppCaller } from '../apps/caller.ts';
import { errorKind } from '../core/error-codes.ts';
import { isFault } from '../core/fault.ts';
import { Conflict } from '../store/database.ts';
import type { Documents, Owner } from '../store/knowledge/documents.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Change } from '../store/store.ts';
import type { TimerOutcome } from '../store/timers/timers.ts';
import { embeddedText, embedderOf } from './embeddings.ts';

type Dependencies = { apps: Apps; appCaller: AppCaller; documents: Documents };

const TIMER = 'embeddings';
const BATCH_PASSAGES = 64;
const RETRY_MS = 60_000;

export class Backfill {
  readonly #infra: Infrastructure;
  readonly #deps: Dependencies;
  /** By the timer's id. */
  readonly #progress = new Map<string, { document: string; model: string; position: number }>();

  constructor(infra: Infrastructure, deps: Dependencies) {
    this.#infra = infra;
    this.#deps = deps;
    infra.dispatch.handle(TIMER, (id) => this.#fire(id));
  }

  start({ space, key }: Owner): Change[] {
    const { dispatch, clock } = this.#infra;
    return dispatch.at(TIMER, `${space} ${key}`, clock.now(), { space, connection: key, workflow: TIMER });
  }

  async #fire(id: string): Promise<TimerOutcome> {
    const { clock, log } = this.#infra;
    try {
      if (await this.#embedBatch(id)) return { repeatAt: clock.now() };
    } catch (error) {
      // The document has been replaced or deleted meanwhile.
      if (error instanceof Conflict) return { repeatAt: clock.now() };
      if (!isFault(error)) throw error;
      log.warn({ connection: id, code: error.code, cause: error.message }, 'Earlier documents could not be embedded');
      if (errorKind(error.code).retry === 'later') return { repeatAt: clock.now() + RETRY_MS };
    }
    this.#progress.delete(id);
    return undefined;
  }

  /** Returns false if there is nothing left to do. */
  async #embedBatch(id: string): Promise<boolean> {
    const { apps, documents } = this.#deps;
    const [space = '', key] = id.split(' ');
    await this.#infra.dispatch.catchUp();
    const connection = (await apps.connections(space)).find((each) => each.key === key);
    const embedder = connection && (await embedderOf(this.#deps, connection));
    const version = embedder && (await documents.firstWithout(connection, embedder.model));
    if (!embedder || !version) return false;
    const { model } = embedder;
    const known = this.#progress.get(id);
    const goesOn = known?.document === version.id && known.model === model && version.embedding_model === null;
    const position = goesOn ? known.position : 0;
    const passages = await documents.passages(version, position, BATCH_PASSAGES);
    const texts = passages.map((passage) => embeddedText(version.name, passage));
    const vectors = texts.length > 0 ? await embedder.embed(texts) : [];
    const next = position + BATCH_PASSAGES;
    const isDone = next >= version.passages;
    await this.#infra.store.commit(documents.replaceVectors(version, position, vectors, isDone ? model : null));
    if (isDone) this.#progress.delete(id);
    else this.#progress.set(id, { document: version.id, model, position: next });
    return true;
  }
}
