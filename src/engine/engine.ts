import { sql } from 'kysely';
import type { Ask } from '../asks/ask.ts';
import type { Asks } from '../asks/asks.ts';
import { Fault, type FaultBody } from '../core/fault.ts';
import { newId } from '../core/ids.ts';
import { type Json, parseJson, stringifyJson } from '../core/json.ts';
import { Conflict } from '../store/database.ts';
import type { Base } from '../store/open.ts';
import { type Entry, INPUT, isAtWork, isFinished, type RecordedRun, type Runs } from '../store/runs.ts';
import type { RunRow } from '../store/schema/runs.ts';
import { type Change, guard } from '../store/store.ts';
import { laneOf } from './admission.ts';
import { type Program, RUN_NUDGED, RUN_SETTLED, Stepper } from './stepper.ts';
import type { Snapshot } from './waiters.ts';

export interface NewRun extends Pick<RunRow, 'space' | 'program' | 'subject' | 'version' | 'cause' | 'started_by'> {
  input: Json;
  session_id?: string;
  /** A run with the same program, subject and key is given in place of a new one. */
  idempotency_key?: string;
  /** Committed together with the run. If one of them conflicts, no run is started. */
  changes?: readonly Change[];
}

export type Started = Snapshot & { isNew: boolean };

export { type Program, RUN_SETTLED };

/** Starts, resumes, cancels and reopens runs. */
export class Engine {
  readonly #base: Base;
  readonly #runs: Runs;
  readonly #asks: Asks;
  readonly #stepper: Stepper;

  constructor(base: Base, parts: { runs: Runs; asks: Asks }) {
    this.#base = base;
    this.#runs = parts.runs;
    this.#asks = parts.asks;
    this.#stepper = new Stepper(base, parts);
  }

  get ended(): Stepper['ended'] {
    return this.#stepper.ended;
  }

  define(name: string, program: Program): void {
    this.#stepper.programs.set(name, program);
  }

  /** Resolves once the run is on disk and then has paused, ended, or used up `waitMs`. */
  async start(newRun: NewRun, waitMs = 0): Promise<Started> {
    const { admission, isStopping } = this.#stepper;
    if (isStopping)
      throw new Fault('stopping', 'The server is stopping, and started nothing. Try again shortly.', {
        status: 503,
        details: { retry_after_seconds: 5 },
      });
    const repeated = newRun.idempotency_key === undefined ? undefined : await this.#repeat(newRun, waitMs);
    if (repeated) return repeated;
    try {
      const stored = await (admission.enter(laneOf(newRun))
        ? this.#stepper.begin(this.#rowOf(newRun), newRun.input, newRun.changes)
        : this.#defer(newRun));
      const { run, records, pending } =
        waitMs > 0 && isAtWork(stored.run.state) ? await this.wait(stored.run.id, waitMs) : stored;
      return { run, records, pending, isNew: true };
    } catch (error) {
      const winner =
        error instanceof Conflict && newRun.idempotency_key !== undefined && (await this.#repeat(newRun, waitMs));
      if (winner) return winner;
      throw error;
    }
  }

  /** The changes that store a run and have it started, for a caller that commits it with changes of its own. */
  queue(newRun: NewRun): { id: string; run: RunRow; changes: Change[] } {
    const run = this.#rowOf(newRun);
    const input: Entry & { at: number } = {
      path: INPUT,
      status: 'completed',
      output: newRun.input,
      at: run.created_at,
    };
    return {
      id: run.id,
      run,
      changes: [
        this.#runs.insert({ ...run, commits: 1 }),
        this.#runs.append({ run_id: run.id, position: 0, entries: stringifyJson([input]) }),
        ...(newRun.changes ?? []),
        ...this.#changesFor(run),
        ...this.#base.dispatch.wake(run.id),
      ],
    };
  }

  /**
   * Commits `changes`, which close the asks in `closed`, and has their runs go on. Gives the run where it ended in that
   * same commit.
   */
  async resume(closed: readonly Ask[], changes: readonly Change[]): Promise<RecordedRun | undefined> {
    const ids = [...new Set(closed.map(({ run_id }) => run_id))];
    const stored = ids.length === 1 ? await this.#stepper.runAhead(ids[0] as string, closed, changes) : undefined;
    // The run's row comes before its asks' in every commit, so that two processes do not deadlock over them.
    if (!stored) await this.#base.store.commit([...ids.flatMap((id) => this.#runs.signal(id)), ...changes]);
    return stored && isFinished(stored.run.state) ? stored : undefined;
  }

  /** The run once it has paused or ended, or as it is after `waitMs`. */
  wait(id: string, waitMs: number): Promise<Snapshot> {
    return this.#stepper.waiters.wait(id, waitMs);
  }

  /** Conflicts when the run has ended. */
  cancel(run: RunRow): Change[] {
    const { store, clock, dispatch } = this.#base;
    const ending = { state: 'cancelled', owner: null, finished_at: clock.now() } as const;
    return [
      guard(store.db.updateTable('runs').set(ending).where('id', '=', run.id).where('finished_at', 'is', null)),
      ...this.#asks.withdraw(run),
      ...this.#changesFor({ ...run, ...ending }),
      ...dispatch.tell(RUN_NUDGED, run.id),
      ...dispatch.tell(RUN_SETTLED, run.id),
      () => void this.ended.cancelled++,
    ];
  }

  /** Queues a failed run again, with `entries` added to its journal. Conflicts when it has changed since it was read. */
  reopen(run: RunRow, entries: readonly Entry[]): Change[] {
    const { clock, dispatch } = this.#base;
    const reopened: RunRow = { ...run, state: 'queued', error: null, finished_at: null };
    const lines = stringifyJson(entries.map((entry) => ({ ...entry, at: clock.now() })));
    return [
      this.#runs.advance(reopened),
      this.#runs.append({ run_id: run.id, position: run.commits, entries: lines }),
      ...this.#changesFor(reopened),
      ...dispatch.wake(run.id),
    ];
  }

  /** Lets effects in flight end, for up to `graceMs`, and leaves their runs queued for the next start. */
  stop(graceMs: number): Promise<void> {
    return this.#stepper.stop(graceMs);
  }

  async #defer(newRun: NewRun): Promise<Snapshot> {
    await this.#stepper.admission.joinBacklog(newRun);
    const { run, changes } = this.queue(newRun);
    await this.#base.store.commit(changes);
    return { run };
  }

  #rowOf({ space, program, subject, version, cause, started_by, session_id, idempotency_key }: NewRun): RunRow {
    return {
      id: newId('run'),
      space,
      program,
      subject,
      version,
      session_id: session_id ?? null,
      state: 'queued',
      cause,
      started_by,
      idempotency_key: idempotency_key ?? null,
      commits: 0,
      signals: 0,
      owner: null,
      error: null,
      created_at: this.#base.clock.now(),
      finished_at: null,
    };
  }

  async #repeat({ space, program, subject, idempotency_key }: NewRun, waitMs: number): Promise<Started | undefined> {
    const found = await this.#base.store.db
      .selectFrom('runs')
      .select('id')
      .where(
        sql<boolean>`space = ${space} and program = ${program} and subject = ${subject} and idempotency_key = ${idempotency_key}`,
      )
      .executeTakeFirst();
    return found && { ...(await this.wait(found.id, waitMs)), isNew: false };
  }

  #changesFor(run: RunRow): Change[] {
    return this.#stepper.programs.get(run.program)?.changesFor?.(run) ?? [];
  }
}

export function errorOf(run: RunRow): FaultBody | null {
  return run.error === null ? null : parseJson<FaultBody>(run.error);
}
