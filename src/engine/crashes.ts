/**
 * Stops one run from crashing the server again at every start.
 *
 * We cannot tell why a process died, so every run that it had in memory could be the cause. A run's crash count goes up
 * when it is taken over from a dead process, and is reset when it finishes a step, sleeps or pauses. As the count rises:
 * - `run`: it runs normally, since most such runs are not the cause.
 * - `run_alone`: only one such run executes at a time, so that another crash identifies it. It first
 *   waits for the process to prove stable without it, so that it is not blamed for a process that dies at every start.
 * - `set_aside`: the process died while it ran alone, so it is failed. `retry_run` can resume it.
 */
import { Fault } from '../core/fault.ts';
import type { RunRow } from '../store/schema/runs.ts';

/** A run with this much data is a likely cause. */
export const HEAVY_BYTES = 1024 * 1024;
/** A small run is almost never the cause, and must not be blamed for a few kills in quick succession. */
const CRASHES_BEFORE_SUSPECTING_ANY = 9;

/** How long a process must have been up before a crash says anything about the run that it was trying alone. */
export const STABLE_AFTER_MS = 3_000;

export type CrashAction = 'run' | 'run_alone' | 'set_aside';

export function crashActionFor({ crashes, stored_bytes }: RunRow): CrashAction {
  const isolateAfter = (stored_bytes ?? 0) >= HEAVY_BYTES ? 1 : CRASHES_BEFORE_SUSPECTING_ANY;
  return (crashes ?? 0) < isolateAfter ? 'run' : crashes === isolateAfter ? 'run_alone' : 'set_aside';
}

export function setAsideFault({ id, program, crashes }: RunRow): Fault {
  return new Fault(
    'crashed_server',
    `The server died ${crashes} times in a row with this run at the same step, so the run was set aside. Nothing that it has done is lost. If the server ran out of memory, give it more or have the step read less.`,
    { next: program === 'workflow' ? [{ to: 'go on from that step', call: 'retry_run', input: { id } }] : [] },
  );
}
