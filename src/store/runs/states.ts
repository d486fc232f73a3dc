import { type RawBuilder, sql } from 'kysely';
import type { RunState } from '../schema/runs.ts';

export const UNFINISHED_STATES = ['queued', 'processing', 'waiting', 'approval_required'] as const;

export function isFinished(state: RunState): boolean {
  return state === 'completed' || state === 'failed' || state === 'cancelled';
}

/** Whether the run is queued or processing, and so will make progress without a person or a timer. */
export function isRunnable(state: RunState): boolean {
  return state === 'queued' || state === 'processing';
}

/**
 * An SQL condition on a run's state. It repeats the condition of the partial index on unfinished runs, because
 * otherwise the index is not used.
 */
export function inStates(states: readonly Exclude<RunState, 'completed'>[]): RawBuilder<boolean> {
  return sql`(state <> 'completed' and state in (${sql.join(states.map((state) => sql.lit(state)))}))`;
}
