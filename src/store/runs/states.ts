import { type RawBuilder, sql } from 'kysely';
import type { RunState } from '../schema/runs.ts';

export const UNFINISHED_STATES = ['queued', 'processing', 'waiting', 'approval_required'] as const;

export function isFinished(state: RunState): boolean {
  return state === 'completed' || state === 'failed' || state === 'cancelled';
}

/** Whether the run will move on without a person or a timer. */
export function isAtWork(state: RunState): boolean {
  return state === 'queued' || state === 'processing';
}

/** A condition on runs. It repeats that of the index of runs that are not completed, which is what lets a query use it. */
export function inStates(states: readonly Exclude<RunState, 'completed'>[]): RawBuilder<boolean> {
  return sql`(state <> 'completed' and state in (${sql.join(states.map((state) => sql.lit(state)))}))`;
}
