import { sql } from 'kysely';
import { newId } from '../core/ids.ts';
import { stringifyJson } from '../core/json.ts';
import type { Audit } from '../identity/audit.ts';
import type { Statement } from '../store/database.ts';
import type { Base } from '../store/open.ts';
import { type Runs, subjectOf } from '../store/runs/runs.ts';
import type { AskRow, RunRow } from '../store/schema/runs.ts';
import { type Change, guard, type Query, retryOnConflict } from '../store/store.ts';
import { type Ask, type AskContent, type AskDraft, askOf, isGuarding, isUnplanned, voidedOf } from './ask.ts';
import { auditTrail } from './audit-trail.ts';
import { DefaultNotify } from './default-notify.ts';

/** The topic on which a space's id is told whenever one of its asks is raised or changes. */
export const ASKS_CHANGED = 'asks';
/** Kinds of timer, each with an ask's id. */
export const ASK_TIMERS = {
  expiry: 'ask-expiry',
  notice: 'ask-notice',
  reminder: 'ask-reminder',
  voided: 'ask-voided',
  closed: 'ask-closed',
} as const;

type Update = Pick<AskRow, 'id' | 'state' | 'decisions' | 'changes' | 'closed_at'> & { content: string | null };

/** The stored asks. Closing one only stores the answer: the run does the rest. */
export class Asks {
  readonly defaultNotify: DefaultNotify;
  readonly #base: Base;
  readonly #runs: Runs;
  readonly #audit: Audit;
  readonly #insert: (row: AskRow) => Statement;
  readonly #update: (row: Update) => Statement;
  readonly #get: (ask: { id: string }) => Query<AskRow>;
  readonly #pending: (session: { id: string }) => Query<AskRow>;

  constructor(base: Base, { runs, audit }: { runs: Runs; audit: Audit }) {
    const { store, dispatch } = base;
    const { db } = store;
    this.#base = base;
    this.#runs = runs;
    this.#audit = audit;
    this.defaultNotify = new DefaultNotify(base);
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
  raise(
    run: RunRow,
    { type, title, rules = {}, guarded, deadline, ...draft }: AskDraft,
  ): { ask: Ask; changes: Change[] } {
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
    const lifetime = Math.min(rules.expires_in_ms ?? Infinity, (deadline ?? Infinity) - now);
    const expiresAt = Number.isFinite(lifetime) ? now + lifetime : null;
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
      ...dispatch.publish(ASKS_CHANGED, run.space),
    ];
    if (expiresAt !== null) changes.push(...dispatch.at(ASK_TIMERS.expiry, id, expiresAt));
    if (this.#mayBeAnnounced(ask)) changes.push(...dispatch.at(ASK_TIMERS.notice, id, now));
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
   * Stores `ask`, a changed copy of `stored`, with its audit entries. Conflicts when anyone else has changed it since.
   * Whoever closes an ask must have its run go on in the same commit.
   */
  update(stored: Ask, ask: Ask): Change[] {
    const { clock, dispatch } = this.#base;
    const hasVoided = voidedOf(ask).length > voidedOf(stored).length;
    const isClosed = ask.state !== 'pending';
    const closed_at = isClosed ? clock.now() : null;
    return [
      guard(
        this.#update({
          id: ask.id,
          state: ask.state,
          content: ask.content !== stored.content ? stringifyJson(ask.content) : null,
          decisions: stringifyJson(ask.decisions),
          changes: ask.changes,
          closed_at,
        }),
      ),
      ...auditTrail(this.#audit, stored, ask),
      ...(hasVoided && !isClosed ? dispatch.at(ASK_TIMERS.voided, ask.id, clock.now()) : []),
      ...(isClosed && this.#mayBeAnnounced(ask) ? dispatch.at(ASK_TIMERS.closed, ask.id, clock.now()) : []),
      ...(isClosed && ask.expires_at !== null ? dispatch.cancel(ASK_TIMERS.expiry, ask.id) : []),
      ...dispatch.publish(ASKS_CHANGED, ask.space),
    ];
  }

  /** Closes the pending asks of a run that no longer waits for them: those in `ids`, or else all. */
  withdraw(run: RunRow, ids?: readonly string[]): Change[] {
    const { store, clock, dispatch } = this.#base;
    const isMeant = sql<boolean>`session_id = ${run.session_id ?? run.id} and run_id = ${run.id} and state = 'pending'
      ${ids ? sql`and id in (${sql.join(ids)})` : sql``}`;
    return [
      this.#audit.entriesFor(store.db.selectFrom('asks').select('id').where(isMeant), run.space, 'ask.withdrawn', {
        run: run.id,
      }),
      store.db
        .updateTable('asks')
        .set({ state: 'withdrawn', closed_at: clock.now(), changes: sql`changes + 1` })
        .where(isMeant),
      ...dispatch.publish(ASKS_CHANGED, run.space),
    ];
  }

  /** Most asks have nobody to tell and nothing to check, and are spared the timers for that. */
  #mayBeAnnounced({ space, content }: Ask): boolean {
    return (
      !!content.rules.notify?.length ||
      content.guarded ||
      isUnplanned(content) ||
      !this.defaultNotify.isKnownEmpty(space)
    );
  }

  #expire(id: string): Promise<void> {
    return retryOnConflict(async () => {
      const ask = await this.get(id);
      if (ask?.state !== 'pending') return;
      await this.#base.store.commit([
        ...this.#runs.signal(ask.run_id),
        ...this.update(ask, { ...ask, state: 'expired' }),
      ]);
    });
  }
}
