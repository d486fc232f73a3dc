/**
 * Merges appends to one file, as a database's group commit does.
 *
 * A batch is open until it has the file's lock, and every append that arrives until then joins it. It is then written
 * with one rewrite and one flush of the file. So an append waits for at most the batch that is being written, and the
 * more appends there are, the less each costs. If the write itself fails, the whole batch fails.
 */
import { Fault } from '../../../core/fault.ts';
import { type JsonObject, stringifyJson } from '../../../core/json.ts';
import { TimeBudget } from '../../../core/time-budget.ts';
import type { AppendOutcome } from './jobs.ts';
import { withFileLock } from './lock.ts';
import type { FileRequest } from './open-tables.ts';
import { runFileJob } from './pool.ts';

interface Batch {
  rows: JsonObject[];
  /** The longest time limit among its appends. */
  timeoutMs: number;
  outcomes: Promise<AppendOutcome[]>;
}

const openBatches = new Map<string, Batch>();

/** Returns the row as it now reads. The batch keeps the time limit, and starts counting only when it begins its work. */
export async function appendInBatch(request: FileRequest, fields: JsonObject, budget: TimeBudget): Promise<JsonObject> {
  const key = stringifyJson(request);
  const batch = openBatches.get(key) ?? openBatch(key, request);
  const index = batch.rows.push(fields) - 1;
  batch.timeoutMs = Math.max(batch.timeoutMs, budget.totalMs);
  const outcome = (await budget.excluding(batch.outcomes))[index] as AppendOutcome;
  if ('fault' in outcome) throw Fault.from(outcome.fault);
  return outcome;
}

function openBatch(key: string, request: FileRequest): Batch {
  const close = (): void => void (openBatches.get(key) === batch && openBatches.delete(key));
  const write = (): Promise<AppendOutcome[]> => {
    close();
    return runFileJob('append', { ...request, rows: batch.rows }, { budget: new TimeBudget(batch.timeoutMs) });
  };
  const batch: Batch = { rows: [], timeoutMs: 0, outcomes: withFileLock(request.path, write).finally(close) };
  openBatches.set(key, batch);
  return batch;
}
