import { exactNumber, type JsonObject } from '../../../core/json.ts';
import { type ColumnBinding, type Driver, notExactlyOneRow, type RowChange } from '../sql/driver.ts';
import { changeStatement, findStatement } from '../sql/statements.ts';
import type { MysqlSession } from './session.ts';

/**
 * Changes one row and returns it. MySQL has no RETURNING, so the row is read again afterwards. For an update or a
 * delete it is also read and locked first, so that even a non-transactional table is changed only if exactly one row
 * matches.
 */
export async function changeRow(driver: Driver, session: MysqlSession, change: RowChange): Promise<JsonObject> {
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
  // If several identical rows match, return only what we know, rather than another row's defaults.
  return rows[0] && rows.length === 1 ? rows[0] : known;
}

/**
 * The conditions that find the row again: its primary key if we know all of it, and otherwise the values that the step
 * gave.
 */
function identityOf({ table, fields, conditions }: RowChange, known: JsonObject): ColumnBinding[] {
  const keys = table.columns.filter(({ key }) => key);
  const hasKey = keys.length > 0 && keys.every(({ name }) => Object.hasOwn(known, name));
  const autoKey = table.columns.filter(({ autoIncrement }) => autoIncrement);
  const columns = hasKey ? keys : [...autoKey, ...[...fields, ...conditions].map(({ column }) => column)];
  return columns.map((column) => ({ column, name: column.name, value: known[column.name] ?? null }));
}
