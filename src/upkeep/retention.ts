// Removes old history.
//
// One stored timer starts a pass every five minutes, so only one process cleans at a time. A pass is a series of small
// steps. Each reads one page of rows, commits the deletions and rests. At the end, the pass sets the
// timer for the next one. If the server stops first, it sets the timer to now, and the pass starts over later.
//
// The trade-off: a pass scans rows by id instead of using an index on finishing times. Cleaning reads more, but runs do
// not pay to maintain another index.

import { setTimeout as delay } from 'node:timers/promises';
import { sql } from 'kysely';
import type { Agents } from '../agents/agents.ts';
import { hasOpenTurn } from '../agents/sessions.ts';
import type { Confirmations } from '../identity/confirmations.ts';
import type { Identity } from '../identity/identity.ts';
import { Conflict } from '../store/database.ts';
import { Documents } from '../store/knowledge/documents.ts';
import type { Infrastructure } from '../store/open.ts';
import { findNextSubject, findNthNewestRun, listOldestRuns, listRunsOf } from '../store/runs/history.ts';
import { SWEEP_TIMER } from '../store/runs/runs.ts';
import { sweepRun } from '../store/runs/sweep.ts';
import type { RunRow } from '../store/schema/runs.ts';
import { SQLITE_FILE } from '../store/sqlite/database.ts';
import type { State } from '../store/state/state.ts';
import type { Change } from '../store/store.ts';
import type { Files } from '../store/values/files.ts';
import { reclaimDiskSpace } from './free-space.ts';
import { deleteRuns, deleteUnusedVersions } from './removals.ts';

const TIMER = 'retention';
const PASS_INTERVAL_MS = 5 * 60_000;
const DAY_MS = 86_400_000;
/** Every run is kept at least this long after it ends, because a caller may be about to read its result. */
const KEEP_ENDED_RUN_MS = 60_000;
/** A duplicate idempotency key is recognised only while its run exists, and senders retry for days. */
const KEEP_IDEMPOTENT_RUN_MS = 7 * DAY_MS;
/**
 * A polled service may return its latest events again until newer ones arrive. Keeping their runs lets us recognise
 * them.
 */
const KEEP_POLLED_RUNS = 200;
/** A chat service offers a message again for up to a day, and its row is how the repeat is recognised. */
const KEEP_CHAT_MESSAGE_DAYS = 2;
const PAGE_SIZE = 100;
/** Removing a run costs about half as much as running a small one. So a pass rests this many times as long as it has worked. */
const REST_FACTOR = 5;
/** Shutdown has to wait while a pass is resting, so no rest is longer than this. */
const MAX_REST_MS = 250;

export class Retention {
  /** Zero keeps everything. */
  readonly limits: { days: number; runs: number; session_days: number; audit_days: number };
  readonly #infra: Infrastructure;
  readonly #agents: Agents;
  readonly #confirmations: Confirmations;
  readonly #files: Files;
  readonly #state: State;
  #isStopping = false;

  constructor(
    infra: Infrastructure,
    { agents, identity, files, state }: { agents: Agents; identity: Identity; files: Files; state: State },
  ) {
    const { settings, dispatch } = infra;
    this.#infra = infra;
    this.#agents = agents;
    this.#files = files;
    this.#state = state;
    this.#confirmations = identity.confirmations;
    this.limits = {
      days: settings.get('retention_days'),
      runs: settings.get('retention_runs'),
      session_days: settings.get('retention_session_days'),
      audit_days: settings.get('retention_audit_days'),
    };
    dispatch.handle(TIMER, () => this.#runPass());
    dispatch.handle(SWEEP_TIMER, (id) => sweepRun(infra.store, id));
  }

  /** Sets the timer for the next pass. A new store commits this once, and after that each pass schedules the next. */
  schedule(): Change[] {
    return this.#infra.dispatch.at(TIMER, '', this.#infra.clock.now() + PASS_INTERVAL_MS);
  }

  stop(): void {
    this.#isStopping = true;
  }

  async #runPass(): Promise<void> {
    const { store, dispatch, clock } = this.#infra;
    const began = performance.now();
    let stepBegan = began;
    for await (const changes of this.#steps()) {
      if (this.#isStopping) return store.commit(dispatch.at(TIMER, '', clock.now()));
      // A conflict means that a session was used after we read it, so it should stay.
      if (changes.length > 0) await store.commit(changes).catch(ignoreConflict);
      // A pass that has outlasted the interval may be losing to new runs, so it no longer rests.
      const now = performance.now();
      await delay(now - began < PASS_INTERVAL_MS ? Math.min((now - stepBegan) * REST_FACTOR, MAX_REST_MS) : 1);
      stepBegan = performance.now();
    }
    await store.commit(this.schedule());
  }

  /** Each step reads a small page of rows and yields the changes that delete the expired ones. */
  async *#steps(): AsyncGenerator<Change[]> {
    const { store, clock, settings } = this.#infra;
    const { days, runs, session_days, audit_days } = this.limits;
    const daysAgo = (count: number): number => clock.now() - count * DAY_MS;
    if (days > 0) yield* this.#oldRuns(daysAgo(days));
    if (runs > 0) yield* this.#surplusRuns(runs);
    if (days > 0) yield* this.#oldNotices(daysAgo(days));
    for (const { id: space } of await store.db.selectFrom('spaces').select('id').execute()) {
      if (session_days > 0) yield* this.#oldSessions(space, daysAgo(session_days));
      if (audit_days > 0) yield* this.#oldAudit(space, daysAgo(audit_days));
    }
    yield [this.#confirmations.removeExpired()];
    yield* this.#oldChatMessages(daysAgo(KEEP_CHAT_MESSAGE_DAYS));
    yield* deleteUnusedVersions(store);
    yield* this.#state.removeUnused();
    yield* new Documents(this.#infra).sweep();
    yield* this.#files.removeUnheld();
    if (store.database.dialect === 'sqlite') for (const _ of reclaimDiskSpace(settings.file(SQLITE_FILE))) yield [];
  }

  /**
   * Returns the changes that delete each run that ended at or before `endedBy(run)`, unless it must be kept for one of
   * the reasons at the top of this file.
   */
  async #deleteExpiredRuns(runs: RunRow[], endedBy: (run: RunRow) => number): Promise<Change[]> {
    const { clock } = this.#infra;
    const oldestKeptIds = new Map<string, Promise<string | undefined>>();
    const old: RunRow[] = [];
    for (const run of runs) {
      const latest = clock.now() - (run.idempotency_key === null ? KEEP_ENDED_RUN_MS : KEEP_IDEMPOTENT_RUN_MS);
      // A cancelled run may still hold its concurrency key, and only its row can hand that on.
      if (run.key_position !== null) continue;
      if (run.finished_at === null || run.finished_at > Math.min(endedBy(run), latest)) continue;
      const name = `${run.space}:${run.subject}`;
      if (!oldestKeptIds.has(name)) oldestKeptIds.set(name, this.#oldestPolled(run));
      const oldestKeptId = await oldestKeptIds.get(name);
      if (oldestKeptId === undefined || run.id < oldestKeptId) old.push(run);
    }
    return deleteRuns(this.#infra, old);
  }

  /** If the run's workflow polls, returns the id of its oldest run that must be kept. */
  async #oldestPolled({ space, subject }: RunRow): Promise<string | undefined> {
    const { db } = this.#infra.store;
    const polls = db
      .selectFrom('watches')
      .select('kind')
      .where((where) => where.and({ space, workflow: subject, kind: 'poll' }));
    if (!(await polls.executeTakeFirst())) return undefined;
    return (await findNthNewestRun(this.#infra.store, { space, subject }, KEEP_POLLED_RUNS)) ?? '';
  }

  /** Ids sort by creation time, so we scan from the lowest id and stop at the first page that passes the cutoff. */
  async *#oldRuns(cutoff: number): AsyncGenerator<Change[]> {
    const next = (last?: RunRow) => listOldestRuns(this.#infra.store, last?.id ?? '', PAGE_SIZE);
    for await (const page of readPages(next, (run) => run.created_at > cutoff))
      yield this.#deleteExpiredRuns(page, () => cutoff);
  }

  /**
   * Applies the limit on the number of runs. It counts per workflow, agent or connection, so that a busy one never
   * pushes out the history of another.
   */
  async *#surplusRuns(maxRuns: number): AsyncGenerator<Change[]> {
    const { store } = this.#infra;
    for (let subject = await findNextSubject(store); subject; subject = await findNextSubject(store, subject)) {
      yield [];
      if ((await findNthNewestRun(store, subject, maxRuns + 1)) === undefined) continue;
      const next = (last?: RunRow) => listRunsOf(store, subject, { before: last?.id, limit: PAGE_SIZE });
      const kept = new Map<string, { count: number; lastEnd: number }>();
      for await (const page of readPages(next)) {
        const surplus = page.filter(({ program, finished_at }) => {
          const count = kept.get(program)?.count ?? 0;
          if (finished_at !== null && count < maxRuns) kept.set(program, { count: count + 1, lastEnd: finished_at });
          return count >= maxRuns;
        });
        // Keep a run that started long ago but ended after the oldest run that we keep.
        yield this.#deleteExpiredRuns(surplus, (run) => kept.get(run.program)?.lastEnd ?? 0);
      }
    }
  }

  async *#oldNotices(cutoff: number): AsyncGenerator<Change[]> {
    const { db } = this.#infra.store;
    const notices = db.selectFrom('notices').select(['id', 'created_at']).orderBy('id').limit(PAGE_SIZE);
    const next = (last?: { id: string; created_at: number }) => notices.where('id', '>', last?.id ?? '').execute();
    for await (const page of readPages(next, (notice) => notice.created_at > cutoff)) {
      const old = page.filter((notice) => notice.created_at <= cutoff).map(({ id }) => id);
      if (old.length === 0) continue;
      // An ask's notices are deleted together with the ask, not here.
      const isDeletable = sql<boolean>`state <> 'pending' and not exists (select 1 from asks where asks.id = about)`;
      yield [db.deleteFrom('notices').where('id', 'in', old).where(isDeletable)];
    }
  }

  async *#oldChatMessages(cutoff: number): AsyncGenerator<Change[]> {
    const { db } = this.#infra.store;
    const old = db
      .selectFrom('chat_messages')
      .select('id')
      .where('received_at', '<=', cutoff)
      .where('message', 'is', null);
    for await (const page of readPages(() => old.limit(PAGE_SIZE).execute())) {
      const ids = page.map(({ id }) => id);
      yield [db.deleteFrom('chat_messages').where('id', 'in', ids)];
    }
  }

  async *#oldSessions(space: string, cutoff: number): AsyncGenerator<Change[]> {
    const { sessions } = this.#agents;
    const next = (last?: { id: string; created_at: number }) =>
      sessions
        .select()
        .where('sessions.space', '=', space)
        .where('sessions.created_at', '<=', cutoff)
        .where(sql<boolean>`(sessions.created_at, sessions.id) > (${last?.created_at ?? 0}, ${last?.id ?? ''})`)
        .orderBy('sessions.created_at')
        .orderBy('sessions.id')
        .limit(PAGE_SIZE)
        .execute();
    for await (const page of readPages(next)) {
      yield [];
      for (const session of page) {
        if (session.updated_at > cutoff || hasOpenTurn(session)) continue;
        yield [...sessions.update(session), ...sessions.delete(session.id)];
      }
    }
  }

  async *#oldAudit(space: string, cutoff: number): AsyncGenerator<Change[]> {
    const { db } = this.#infra.store;
    const entries = db
      .selectFrom('audit')
      .select(['id', 'at'])
      .where('space', '=', space)
      .orderBy('id')
      .limit(PAGE_SIZE);
    const next = (last?: { id: string; at: number }) => entries.where('id', '>', last?.id ?? '').execute();
    for await (const page of readPages(next, (entry) => entry.at > cutoff)) {
      const old = page.filter((entry) => entry.at <= cutoff).map(({ id }) => id);
      if (old.length > 0) yield [db.deleteFrom('audit').where('space', '=', space).where('id', 'in', old)];
    }
  }
}

/** Yields pages until one is empty, or `isPast` is true for its last row. */
async function* readPages<Row>(
  next: (last?: NoInfer<Row>) => Promise<Row[]>,
  isPast: (row: Row) => boolean = () => false,
): AsyncGenerator<Row[]> {
  for (let page = await next(); page.length > 0; page = await next(page.at(-1))) {
    yield page;
    if (isPast(page.at(-1) as Row)) return;
  }
}

function ignoreConflict(error: unknown): void {
  if (!(error instanceof Conflict)) throw error;
}
