/**
 * An ask for an update or a delete shows the row as it is. What the approver accepts is a change to that row, so the
 * action compares the row again when it writes, and the run asks anew if it differs.
 */
import { Fault } from '../core/fault.ts';
import { digest } from '../core/ids.ts';
import { type JsonObject, sortedKeys, stringifyJson } from '../core/json.ts';

/** What a call would change. The new values are the call's `fields`, which an approver may still edit. */
export interface RowPreview {
  /** The rows that the call matches. Two are enough to show that there are several. */
  found: readonly JsonObject[];
  deletes?: boolean;
  /** For a call that adds a row when it finds none: the values that this row gets besides `fields`. */
  inserts?: JsonObject;
  /** For a bulk write, whose `found` has all that it matches: those rows in the order in which to show them. */
  overwrites?: readonly JsonObject[];
}

export function digestOfRows(found: readonly JsonObject[]): string {
  return digest(stringifyJson(found.map(sortedKeys)));
}

/** `shown` is `ActionCall.shownRow`. */
export function requireAsShown(shown: string | undefined, found: readonly JsonObject[]): void {
  if (shown === undefined || shown === digestOfRows(found)) return;
  throw new Fault('row_changed', 'The row has changed since it was shown for approval, so nothing was written.');
}
