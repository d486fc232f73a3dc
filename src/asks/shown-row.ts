/** What an ask keeps of the row that its call would update or delete, and how that is shown. */
import { digestOfRows, type RowPreview } from '../apps/shown-row.ts';
import type { AskPolicy } from '../connections/connections.ts';
import { isObject, type Json, type JsonObject } from '../core/json.ts';
import { jsonLength, shorten } from '../core/shorten.ts';
import type { RowChange } from './row-change.ts';
import { withoutBase64 } from './shown-files.ts';

export type ShownRow = {
  kind: RowChange['kind'];
  /** The stored row, with long values shortened. For an insert, the values that the call adds to its `fields`. For a bulk write, `{count, rows}`. */
  values: JsonObject;
  /** Of the whole of what was found. */
  digest: string;
  /** The connection asks before reads too, so the row is only for those who answer directly. */
  isPrivate?: boolean;
};

const ROW_CHARACTERS = 40_000;
const OVERWRITTEN = { rows: 100, characters: 20_000, rowCharacters: 2_000 };

export function shownRowOf({ found, deletes, inserts, overwrites }: RowPreview, policy: AskPolicy): ShownRow {
  const [digest, isPrivate] = [digestOfRows(found), policy === 'all' || undefined];
  if (overwrites)
    return { kind: 'overwrite', values: { count: overwrites.length, rows: firstOf(overwrites) }, digest, isPrivate };
  const [row, another] = found;
  const kind = another ? 'several_rows' : row ? (deletes ? 'delete' : 'update') : inserts ? 'insert' : 'no_row';
  const values = another ? {} : shorten(withoutBase64(row ?? inserts ?? {}), ROW_CHARACTERS);
  return { kind, values, digest, isPrivate };
}

function firstOf(rows: readonly JsonObject[]): JsonObject[] {
  let left = OVERWRITTEN.characters;
  const shortened = rows
    .slice(0, OVERWRITTEN.rows)
    .map((row) => shorten(withoutBase64(row), OVERWRITTEN.rowCharacters));
  return shortened.filter((row) => {
    left -= jsonLength(row, OVERWRITTEN.characters);
    return left >= 0;
  });
}

/** `after` is worked out from the present arguments, so it shows an approver's edit. */
export function rowChangeOf({ kind, values }: ShownRow, { fields }: JsonObject = {}): RowChange {
  if (kind === 'overwrite')
    return { kind, before: null, after: null, count: Number(values.count), rows: values.rows as Json[] };
  const writes = kind === 'update' || kind === 'insert';
  return {
    kind,
    before: kind === 'update' || kind === 'delete' ? values : null,
    after: writes ? { ...values, ...(isObject(fields) && withoutBase64(fields)) } : null,
  };
}
