/**
 * Runs a user's JavaScript in QuickJS. That happens in a thread, which can be killed, because QuickJS does not check for
 * an interrupt inside its built-in functions.
 */
import { Fault } from '../../core/fault.ts';
import { type Json, readJson, stringifyJson } from '../../core/json.ts';
import { inThread } from '../../workers/launch.ts';
import { CPU_SLOTS, WorkerFault, WorkerPool } from '../../workers/pool.ts';
import type { CodeJob } from './code.worker.ts';

export interface CodeRequest {
  /** The body of an async function of `input`, `trigger` and `steps`. */
  source: string;
  input: Json;
  trigger: Json;
  steps: Readonly<Record<string, Json>>;
  timeoutMs: number;
  /** The workflow that the code belongs to. Threads are shared fairly between keys. */
  key: string;
}

const pool = new WorkerPool<CodeJob, string>({
  subject: 'The code',
  slots: CPU_SLOTS,
  launch: inThread('code.worker.js', { heapMb: 512 }),
});

export async function runCode({ source, input, trigger, steps, timeoutMs, key }: CodeRequest): Promise<Json> {
  // Only what the code names is copied in.
  const data = stringifyJson({
    input,
    trigger: /\btrigger\b/.test(source) ? trigger : null,
    steps: /\bsteps\b/.test(source) ? steps : null,
  });
  try {
    return readJson(await pool.run({ source, data }, { key, timeLimit: timeoutMs }), "The code's result");
  } catch (error) {
    if (!(error instanceof WorkerFault && error.code === 'timed_out' && error.uncertain)) throw error;
    const message = `The code ran for more than ${timeoutMs / 1000} s. Make it do less, or raise the step's timeout.`;
    throw new Fault('timed_out', message);
  }
}
