/**
 * Keeps one run from killing the server at every start.
 *
 * A process that dies leaves no word of why, so every run that it had in memory is a suspect. A run's count of crashes
 * goes up when it is taken over from a dead process, and back to zero when it finishes a step or pauses. Suspects run
 * together at first, since nearly all of them are innocent, and then one at a time. A run that is in memory when the
 * process dies during its own trial is set aside: it fails, and `retry_run` can take it up again.
 */
import { Fault } from '../core/fault.ts';
import type { RunRow } from '../store/schema/runs.ts';

/** A run with this much data is the likeliest cause, so its trial comes straight after the first crash. */
export const HEAVY_BYTES = 1024 * 1024;

export type Verdict = 'run' | 'run_alone' | 'set_aside';

export function verdictOn({ crashes, stored_bytes }: RunRow): Verdict {
  const trialAfter = (stored_bytes ?? 0) >= HEAVY_BYTES ? 1 : 2;
  return (crashes ?? 0) < trialAfter ? 'run' : crashes === trialAfter ? 'run_alone' : 'set_aside';
}

export function setAside({ id, crashes }: RunRow): Fault {
  return new Fault(
    'crashed_server',
    `The server died ${crashes} times in a row with this run at the same step, so the run was set aside. Nothing that it has done is lost. If the server ran out of memory, give it more or have the step read less.`,
    { next: [{ to: 'go on from that step', call: 'retry_run', input: { id } }] },
  );
}
