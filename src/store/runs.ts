import { type RawBuilder, sql } from 'kysely';
import type { FaultBody } from '../core/fault.ts';
import { type ObjectType, objectId } from '../core/ids.ts';
import { type Json, parseJson } from '../core/json.ts';
import type { Statement } from './database.ts';
import type { Dispatch } from './dispatch.ts';
import type { RunRow, RunState, RunTables } from './schema/runs.ts';
import { type Change, guard, type Query, type Store } from './store.ts';

/**
 * One line of a run's journal. Lines with the same path add up to that path's record, later fields replacing earlier.
 * A step's path is its id, under those of the loops and calls around it: `each[3]/save`. A path with `#` in it is
 * bookkeeping, such as `review#ask`, and is not shown as a step.
 */
export interface Entry {
  path: string;
  /** `forgotten` drops the record. */
  status: 'begun' | 'waiting' | 'retrying' | 'completed' | 'failed' | 'skipped' | 'forgotten';
  input?: Json;
  output?: Json;
  error?: FaultBody | null;
  /** The failure was allowed by `on_error`, so later steps have seen it and a retry must leave it be. */
  handled?: boolean | null;
  /** The step ended its workflow. */
  stops?: 'bare' | 'with_output';
  /** A write was begun and nothing says how it ended. */
  inDoubt?: boolean;
  /** How often the write has been sent. */
  sends?: number;
  attempt?: number;
  until?: number;
  ask?: string;
  /** In a mocked run: what a real one would have done here. */
  mocked?: Json;
}

export type StepRecord = Entry & { startedAt: number; at: number };
export type Records = Map<string, StepRecord>;

/** A run with its journal at hand. */
export type RecordedRun = { run: RunRow; records: Records };

export const INPUT = '#input';
export const OUTPUT = '#output';

export function addEntry(records: Records, entry: Entry & { at: number }): void {
  const record = records.get(entry.path);
  if (entry.status === 'forgotten') records.delete(entry.path);
  else if (record) Object.assign(record, entry);
  else records.set(entry.path, Object.assign(entry, { startedAt: entry.at }));
}

/** How long a process may go unheard before another takes over its runs. */
export const LEASE_MS = 8_000;

/** The kind of timer that ends a paused run's sleep. */
export const RUN_DUE_TIMER = 'run-due';

export const UNFINISHED_STATES = ['queued', 'processing', 'waiting', 'approval_required'] as const;

/** A condition on runs that is served by the index of those that are not completed. */
export function inStates(states: readonly Exclude<RunState, 'completed'>[]): RawBuilder<boolean> {
  return sql`(state <> 'completed' and state in (${sql.join(states.map((state) => sql.lit(state)))}))`;
}

/** The workflow, connection or agent that a run is of. */
export function subjectOf({ space, program, subject }: RunRow): { type: ObjectType; id: string } {
  const type = program === 'workflow' ? 'workflow' : program === 'effect' ? 'connection' : 'agent';
  return { type, id: objectId(space, type, subject) };
}

export function isFinished(state: RunState): boolean {
  return state === 'completed' || state === 'failed' || state === 'cancelled';
}

/** Whether the run will move on without a person or a timer. */
export function isAtWork(state: RunState): boolean {
  return state === 'queued' || state === 'processing';
}

type Advance = Pick<RunRow, 'id' | 'commits' | 'state' | 'owner' | 'error' | 'finished_at' | 'signals'>;

/** The runs and their journals. These statements are on the path of every run, so each is compiled once. */
export class Runs {
  readonly insert: (run: RunRow) => Statement;
  readonly append: (commit: RunTables['journal']) => Statement;
  readonly #store: Store;
  readonly #dispatch: Dispatch;
  readonly #advance: (run: Advance) => Statement;
  readonly #goOn: (run: Advance) => Statement;
  readonly #pause: (run: Advance) => Statement;
  readonly #signal: (run: { id: string }) => Statement;
  readonly #get: (run: { id: string }) => Query<RunRow>;
  readonly #journal: (run: { id: string }) => Query<{ entries: string }>;

  constructor(store: Store, dispatch: Dispatch) {
    const { db } = store;
    this.#store = store;
    this.#dispatch = dispatch;
    this.insert = store.prepare((run: RunRow) => {
      const { id, space, program, subject, version, session_id, state, cause, started_by, idempotency_key } = run;
      const { commits, signals, owner, error, created_at, finished_at } = run;
      const fixed = {
        id,
        space,
        program,
        subject,
        version,
        session_id,
        cause,
        started_by,
        idempotency_key,
        created_at,
      };
      return db.insertInto('runs').values({ ...fixed, state, commits, signals, owner, error, finished_at });
    });
    this.append = store.prepare(({ run_id, position, entries }: RunTables['journal']) =>
      db.insertInto('journal').values({ run_id, position, entries }),
    );
    const goOn = ({ id, commits }: Advance) =>
      db
        .updateTable('runs')
        .set({ commits: sql`commits + 1` })
        .where('id', '=', id)
        .where('commits', '=', commits)
        .where('state', '<>', 'cancelled');
    const advance = (run: Advance) =>
      goOn(run).set({ owner: run.owner, error: run.error, finished_at: run.finished_at });
    this.#goOn = store.prepare(goOn);
    this.#advance = store.prepare((run: Advance) => advance(run).set({ state: run.state }));
    this.#pause = store.prepare((run: Advance) =>
      advance(run).set({ state: sql`case when signals = ${run.signals} then ${run.state} else 'queued' end` }),
    );
    this.#signal = store.prepare(({ id }: { id: string }) =>
      db
        .updateTable('runs')
        .set({
          signals: sql`signals + 1`,
          state: sql`case when state in ('waiting', 'approval_required') then 'queued' else state end`,
        })
        .where('id', '=', id),
    );
    this.#get = store.prepare(({ id }: { id: string }) => db.selectFrom('runs').selectAll().where('id', '=', id));
    this.#journal = store.prepare(({ id }: { id: string }) =>
      db.selectFrom('journal').select('entries').where('run_id', '=', id).orderBy('position'),
    );
  }

  /**
   * The check in front of every commit of a run: it follows commit number `run.commits`, and the run is not cancelled.
   * A run that pauses is left queued instead if it was signalled after it last looked.
   */
  advance(run: Advance): Statement {
    const isPausing = run.state === 'waiting' || run.state === 'approval_required';
    return guard(isPausing ? this.#pause(run) : this.#advance(run));
  }

  /** As `advance`, where this process made the commit before and the state stays. It touches no index. */
  goOn(run: Advance): Statement {
    return guard(this.#goOn(run));
  }

  /** Has the run look again at what it waits for. */
  signal(id: string): Change[] {
    return [this.#signal({ id }), ...this.#dispatch.wake(id)];
  }

  async get(id: string): Promise<RunRow | undefined> {
    return (await this.#store.rows(this.#get({ id })))[0];
  }

  /** Some unfinished run of a workflow or an agent. Only the index of unfinished runs is searched. */
  async unfinished({
    space,
    program,
    subject,
  }: Pick<RunRow, 'space' | 'program' | 'subject'>): Promise<RunRow | undefined> {
    const found = await this.#store.db
      .selectFrom('runs')
      .select('id')
      .where(inStates(UNFINISHED_STATES))
      .where(sql<boolean>`space = ${space} and program || '' = ${program} and subject || '' = ${subject}`)
      .limit(1)
      .executeTakeFirst();
    return found && this.get(found.id);
  }

  /** Read it after the run's row: it is then at least as new, and a commit made on stale `commits` is refused. */
  async records(id: string): Promise<Records> {
    const records: Records = new Map();
    for (const { entries } of await this.#store.rows(this.#journal({ id }))) {
      for (const entry of parseJson<(Entry & { at: number })[]>(entries)) addEntry(records, entry);
    }
    return records;
  }
}
