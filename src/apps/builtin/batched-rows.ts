import { Fault, isFault } from '../../core/fault.ts';
import type { Json } from '../../core/json.ts';
import type { ActionCall, AppContext, Batch } from '../app.ts';

export interface BatchedWrite {
  total: number;
  /** Where the batch that begins at `start` ends. */
  endOf(start: number): number;
  /** Writes the rows from `start` up to before `end`, all of them or none. It may give a small result for each. */
  write(start: number, end: number): Promise<Json[] | undefined>;
}

/**
 * Writes rows to a service that takes only so many in one request, and has no transaction around several.
 *
 * The run stores how far it has got before each batch. So a fault says exactly which rows were written, and the next
 * attempt begins with the first that was not. The time limit applies to each batch. Returns the rows' results.
 */
export async function writeInBatches(
  { budget }: AppContext,
  call: ActionCall,
  { total, endOf, write }: BatchedWrite,
): Promise<Json[]> {
  const results = call.rowResults?.() ?? [];
  let previous: Json[] | undefined;
  for (let done = call.rowsWritten ?? 0; done < total; ) {
    const batch = { done, end: endOf(done), total };
    try {
      // The caller has given up by now, and may be asking a person about the previous batch.
      if (budget.leftMs <= 0) throw new Fault('timed_out', 'The time ran out. Allow the step more time.');
      budget.extend(budget.totalMs - budget.leftMs);
      await budget.excluding(Promise.resolve(call.beginBatch?.(batch, previous)));
      previous = await write(batch.done, batch.end);
      results.push(...(previous ?? []));
    } catch (error) {
      throw isFault(error) && !error.uncertain ? withProgress(error, batch) : error;
    }
    done = batch.end;
  }
  return results;
}

function withProgress(fault: Fault, { done, end, total }: Batch): Fault {
  const outcome =
    done === 0
      ? 'No row was written.'
      : `Rows 1 to ${done} were written, and rows ${done + 1} to ${total} were not. A retry goes on from row ${done + 1}, whereas a new run would write them all again.`;
  return fault.with({
    message: `The batch of rows ${done + 1} to ${end} failed. ${fault.message} ${outcome}`,
    details: { ...fault.details, written: done },
  });
}
