import { sql } from 'kysely';
import { newId } from '../core/ids.ts';
import { stringifyJson } from '../core/json.ts';
import type { Statement } from '../store/database.ts';
import type { Base } from '../store/open.ts';
import { type Runs, subjectOf } from '../store/runs.ts';
import type { AskRow, RunRow } from '../store/schema/runs.ts';
import { type Change, guard, type Query, retryOnConflict } from '../store/store.ts';
import { type Ask, type AskContent, type AskDraft, askOf, isGuarding } from './ask.ts';

/** The topic on which a space's id is told whenever one of its asks is raised or changes. */
export const ASKS_CHANGED = 'asks';
/** Kinds of timer, each with an ask's id. */
export const ASK_TIMERS = { expiry: 'ask-expiry', notice: 'ask-notice', reminder: 'ask-reminder' } as const;

type Update = Pick<AskRow, 'id' | 'state' | 'decisions' | 'changes' | 'closed_at'> & { content: string | null };

/** The stored asks. Closing one only stores the answer: the run does the rest. */
export class Asks {
  readonly #base: Base;
  readonly #runs: Runs;
  readonly #insert: (row: AskRow) => Statement;
  readonly #update: (row: Update) => Statement;
  readonly #get: (ask: { id: string }) => Query<AskRow>;
  readonly #pending: (session: { id: string }) => Query<AskRow>;

  constructor(base: Base, runs: Runs) {
    const { store, dispatch } = base;
    const { db } = store;
    this.#base = base;
    this.#runs = runs;
    this.#insert = store.prepare((row: AskRow) => {
      const { id, space, run_id, session_id, type, state, title, content, decisions, changes, expires_at, created_at } =
        row;
      return db.insertInto('asks').values({
        id,
        space,
        run_id,
        session_id,
        type,
        state,
        title,
        content,
        decisions,
        changes,
        expires_at,
        created_at,
      });
    });
    this.#update = store.prepare(({ id, state, content, decisions, changes, closed_at }: Update) =>
      db
        .updateTable('asks')
        .set({ state, content: sql`coalesce(${content}, content)`, decisions, closed_at, changes: sql`changes + 1` })
        .where('id', '=', id)
        .where('changes', '=', changes),
    );
    this.#get = store.prepare(({ id }: { id: string }) => db.selectFrom('asks').selectAll().where('id', '=', id));
    this.#pending = store.prepare(({ id }: { id: string }) =>
      db.selectFrom('asks').selectAll().where('session_id', '=', id).where('state', '=', 'pending').orderBy('id'),
    );
    dispatch.handle(ASK_TIMERS.expiry, (id) => this.#expire(id));
  }

  /** The changes that store an ask. They go in its run's commit, so it is announced only once it can be answered. */
  raise(run: RunRow, { type, title, rules = {}, guarded, ...draft }: AskDraft): { ask: Ask; changes: Change[] } {
    const { clock, dispatch } = this.#base;
    const id = newId('areq');
    const now = clock.now();
    const content: AskContent = {
      rules,
      guarded: guarded === true || isGuarding(rules) || run.cause === 'gateway',
      requested_by: run.started_by,
      subject: run.subject,
      subject_id: subjectOf(run).id,
      revision: 1,
      ...draft,
    };
    const expiresAt = rules.expires_in_ms === undefined ? null : now + rules.expires_in_ms;
    const ask: Ask = {
      id,
      space: run.space,
      run_id: run.id,
      session_id: run.session_id ?? run.id,
      type,
      state: 'pending',
      title: title.slice(0, 500),
      content,
      decisions: [],
      changes: 0,
      expires_at: expiresAt,
      created_at: now,
      closed_at: null,
    };
    const changes: Change[] = [
      this.#insert({ ...ask, content: stringifyJson(content), decisions: '[]' }),
      ...dispatch.tell(ASKS_CHANGED, run.space),
    ];
    if (expiresAt !== null) changes.push(...dispatch.at(ASK_TIMERS.expiry, id, expiresAt));
    if (rules.notify?.length) changes.push(...dispatch.at(ASK_TIMERS.notice, id, now));
    if (rules.remind_after_ms) changes.push(...dispatch.at(ASK_TIMERS.reminder, id, now + rules.remind_after_ms));
    return { ask, changes };
  }

  async get(id: string): Promise<Ask | undefined> {
    const [row] = await this.#base.store.rows(this.#get({ id }));
    return row && askOf(row);
  }

  /** Those of a session, or of a run that has none, oldest first. */
  async pending(sessionId: string): Promise<Ask[]> {
    return (await this.#base.store.rows(this.#pending({ id: sessionId }))).map(askOf);
  }

  /**
   * Stores `ask`, which was read and then changed. Conflicts when it has been changed by anyone else since.
   * Whoever closes an ask must have its run go on in the same commit.
   */
  update(ask: Ask): Change[] {
    const { clock, dispatch } = this.#base;
    const isClosed = ask.state !== 'pending';
    const closed_at = isClosed ? clock.now() : null;
    return [
      guard(
        this.#update({
          id: ask.id,
          state: ask.state,
          // Only an edit of its arguments changes it.
          content: ask.content.revision > 1 ? stringifyJson(ask.content) : null,
          decisions: stringifyJson(ask.decisions),
          changes: ask.changes,
          closed_at,
        }),
      ),
      ...(isClosed && ask.expires_at !== null ? dispatch.cancel(ASK_TIMERS.expiry, ask.id) : []),
      ...dispatch.tell(ASKS_CHANGED, ask.space),
    ];
  }

  /** Closes the pending asks of a run that no longer waits for them. */
  withdraw(run: RunRow): Change[] {
    const { store, clock, dispatch } = this.#base;
    return [
      store.db
        .updateTable('asks')
        .set({ state: 'withdrawn', closed_at: clock.now(), changes: sql`changes + 1` })
        .where('session_id', '=', run.session_id ?? run.id)
        .where('run_id', '=', run.id)
        .where('state', '=', 'pending'),
      ...dispatch.tell(ASKS_CHANGED, run.space),
    ];
  }

  #expire(id: string): Promise<void> {
    return retryOnConflict(async () => {
      const ask = await this.get(id);
      if (ask?.state !== 'pending') return;
      await this.#base.store.commit([...this.#runs.signal(ask.run_id), ...this.update({ ...ask, state: 'expired' })]);
    });
  }
}
