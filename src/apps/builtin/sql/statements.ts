import type { ColumnBinding, Driver, RowChange, SqlQuery, Table } from './driver.ts';

/** The rows that meet all conditions, in the order of the primary key. */
export function findStatement(driver: Driver, table: Table, conditions: ColumnBinding[], limit?: number): SqlQuery {
  const keys = table.columns.filter(({ key }) => key).map(({ name }) => driver.quote(name));
  const order = keys.length > 0 ? ` ORDER BY ${keys.join(', ')}` : '';
  const end = limit === undefined ? '' : ` LIMIT ${limit}`;
  return { sql: `SELECT * FROM ${table.sql}${whereClause(driver, conditions, 0)}${order}${end}`, values: conditions };
}

export function changeStatement(driver: Driver, { kind, table, fields, conditions }: RowChange): SqlQuery {
  const values = [...fields, ...conditions];
  const names = fields.map(({ column }) => driver.quote(column.name));
  const placeholders = fields.map(({ column }, index) => driver.placeholder(index + 1, column));
  if (kind === 'insert') {
    const given = `(${names.join(', ')}) VALUES (${placeholders.join(', ')})`;
    return {
      sql: `INSERT INTO ${table.sql} ${fields.length > 0 ? given : (driver.emptyInsert ?? 'DEFAULT VALUES')}`,
      values,
    };
  }
  const where = whereClause(driver, conditions, fields.length);
  if (kind === 'delete') return { sql: `DELETE FROM ${table.sql}${where}`, values };
  const changes = names.map((name, index) => `${name} = ${placeholders[index]}`);
  return { sql: `UPDATE ${table.sql} SET ${changes.join(', ')}${where}`, values };
}

/** `bound` is the number of values that come before the conditions in the statement. */
function whereClause(driver: Driver, conditions: readonly ColumnBinding[], bound: number): string {
  const tests = conditions.map(({ column }, index) => {
    const placeholder = driver.placeholder(bound + index + 1, column);
    return driver.equals?.(column, placeholder) ?? `${driver.quote(column.name)} = ${placeholder}`;
  });
  return tests.length > 0 ? ` WHERE ${tests.join(' AND ')}` : '';
}
