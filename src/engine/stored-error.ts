import type { FaultBody } from '../core/fault.ts';
import type { JsonObject } from '../core/json.ts';
import { shorten } from '../core/shorten.ts';

const MESSAGE_CHARACTERS = 10_000;
const DETAILS_CHARACTERS = 50_000;

/**
 * An error as a run keeps it. It can quote a user's data of any size, and it is copied into the record of every step around
 * the one that failed and into the run's row, which every list of runs reads.
 */
export function storedError(error: FaultBody): FaultBody {
  const message = shorten(error.message, MESSAGE_CHARACTERS);
  const details = error.details && (shorten(error.details, DETAILS_CHARACTERS) as JsonObject);
  return message === error.message && details === error.details ? error : { ...error, message, details };
}
