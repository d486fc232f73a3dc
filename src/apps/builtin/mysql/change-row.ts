import { exactNumber, type JsonObject } from '../../../core/json.ts';
import { type ColumnBinding, type Driver, notExactlyOneRow, type RowChange } from '../sql/driver.ts';
import { changeStatement, findStatement } from '../sql/statements.ts';
import type { Session } from './session.ts';

/**
 * Changes one row and gives it, without RETURNING, which MySQL lacks. The row is read and locked before an update or a
 * delete, so that even a table without transactions is left alone unless exactly one row matches.
 */
export async function changeRow(driver: Driver, session: Session, change: RowChange): Promise<JsonObject> {
  const { kind, table, fields, conditions } = change;
  let before: JsonObject = {};
  if (kind !== 'insert') {
    const { sql, values } = findStatement(driver, table, conditions, 2);
    const { rows } = await session.run({ sql: `${sql} FOR UPDATE`, values });
    if (!rows[0] || rows.length > 1) throw notExactlyOneRow(rows.length);
    before = rows[0];
  }
  const { changes, insertId } = await session.run(changeStatement(driver, change));
  if (changes !== 1) throw notExactlyOneRow(changes);
  if (kind === 'delete') return before;

  const written = Object.fromEntries(fields.map(({ column, value }) => [column.name, value]));
  const numbered = kind === 'insert' && table.autoKey && insertId ? { [table.autoKey]: exactNumber(insertId) } : {};
  const known: JsonObject = { ...before, ...written, ...numbered };
  const { rows } = await session.run(findStatement(driver, table, identityOf(change, known), 2));
  // Among rows that nothing tells apart, another one's defaults must not be passed off as this one's.
  return rows[0] && rows.length === 1 ? rows[0] : known;
}

/** What finds the row again: its primary key where all of that is known, and else the values that the step named. */
function identityOf({ table, fields, conditions }: RowChange, known: JsonObject): ColumnBinding[] {
  const keys = table.columns.filter(({ key }) => key);
  const hasKey = keys.length > 0 && keys.every(({ name }) => Object.hasOwn(known, name));
  const autoKey = table.columns.filter(({ autoIncrement }) => autoIncrement);
  const columns = hasKey ? keys : [...autoKey, ...[...fields, ...conditions].map(({ column }) => column)];
  return columns.map((column) => ({ column, name: column.name, value: known[column.name] ?? null }));
}
