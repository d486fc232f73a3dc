/** The stored rows that `insertRows` would overwrite. Its ask shows them, and its transaction reads them again to compare. */
import { Fault, isFault } from '../../../core/fault.ts';
import { asText, type JsonObject, own, stringifyJson } from '../../../core/json.ts';
import { jsonSize } from '../../../core/json-size.ts';
import { LIMITS, megabytes } from '../../../core/limits.ts';
import { requireAsShown } from '../../shown-row.ts';
import type { BulkInsert, Column, Driver, QueryResult, SqlQuery } from './driver.ts';
import { columnOf } from './tables.ts';

/** Few enough that MySQL still looks each key up in the index. */
const VALUES_PER_QUERY = 2_000;

/**
 * The queries give only `columns`, which the insert writes, so a change to another one does not call for a new approval.
 * `comparands` are the key's columns as SQL.
 */
export function overwrittenQueries(
  driver: Driver,
  { table, rows, key }: BulkInsert,
  columns: readonly Column[],
  comparands: readonly string[],
): SqlQuery[] {
  const keyColumns = key.map((name) => columnOf(table, name));
  const selected = columns.map(({ name }) => driver.quote(name)).join(', ');
  const keyed = [...rows.entries()].filter(([, row]) => key.every((name) => (own(row, name) ?? null) !== null));
  const queries: SqlQuery[] = [];
  const size = Math.ceil(VALUES_PER_QUERY / key.length);
  for (let start = 0; start < keyed.length; start += size) {
    const values: SqlQuery['values'] = [];
    const tuples = keyed.slice(start, start + size).map(([index, row]) => {
      const marks = keyColumns.map((column) => {
        const name = `Row ${index + 1}, column "${column.name}": The value`;
        const position = values.push({ column, name, value: own(row, column.name) ?? null });
        return driver.placeholder(position, column);
      });
      return `(${marks})`;
    });
    const list = driver.keyList?.(table, key, tuples) ?? tuples.join();
    const sql = `SELECT ${selected} FROM ${table.sql} WHERE (${comparands}) IN (${list}) ORDER BY ${comparands}`;
    queries.push({ sql, values });
  }
  return queries;
}

export async function findOverwritten(
  queries: readonly SqlQuery[],
  run: (query: SqlQuery) => Promise<QueryResult>,
): Promise<JsonObject[]> {
  const pages: JsonObject[][] = [];
  let bytes = 0;
  for (const query of queries) {
    const { rows } = await run(query).catch((error) =>
      Promise.reject(isFault(error, 'too_large') ? tooLarge() : error),
    );
    bytes += jsonSize(rows, LIMITS.outputBytes);
    if (bytes > LIMITS.outputBytes) throw tooLarge();
    pages.push(rows);
  }
  return pages.flat();
}

function tooLarge(): Fault {
  return new Fault(
    'too_large',
    `The stored rows that it would overwrite come to more than ${megabytes(LIMITS.outputBytes)}, which is too much for an ask to compare. Nothing was written. Write fewer rows in one step.`,
  );
}

/** For a driver to call in the insert's transaction. `run` should lock the rows that it gives. */
export async function checkOverwritten(
  { check }: BulkInsert,
  run: (query: SqlQuery) => Promise<QueryResult>,
): Promise<void> {
  if (check) requireAsShown(check.shownRow, await findOverwritten(check.finds, run));
}

/** Each row once, and first those that would get other values, since a sync rewrites most rows as they are. */
export function inOrderOfInterest({ rows, key }: BulkInsert, found: readonly JsonObject[]): JsonObject[] {
  const idOf = (row: JsonObject): string => stringifyJson(key.map((name) => asText(own(row, name) ?? null)));
  const given = new Map(rows.map((row) => [idOf(row), row]));
  const [changed, same]: [JsonObject[], JsonObject[]] = [[], []];
  for (const [id, stored] of new Map(found.map((row) => [idOf(row), row]))) {
    const row = given.get(id);
    const isSame = row && Object.keys(row).every((name) => asText(row[name] ?? null) === asText(stored[name] ?? null));
    (isSame ? same : changed).push(stored);
  }
  return changed.concat(same);
}
