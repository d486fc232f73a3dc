import { Fault, isFault } from '../../../core/fault.ts';
import { isObject, type Json, type JsonObject } from '../../../core/json.ts';
import type { Action, ActionCall, AppContext, Field } from '../../app.ts';
import { countOf, exampleRow, LIMIT_FIELD } from '../rows.ts';
import { insertRowsAction } from './bulk.ts';
import {
  type Binding,
  bindingsOf,
  type ColumnBinding,
  type Driver,
  firstKeyword,
  type QueryResult,
  type RowChange,
  type Table,
} from './driver.ts';
import { changeQuery, findStatement } from './statements.ts';
import { columnOf, type SqlTables } from './tables.ts';
import { requireLossless, requireUnicode } from './values.ts';

const VALUE: Field = { key: 'value', label: 'Value', type: 'reference', required: true, filter: true };
const WHERE: Field = {
  key: 'where',
  label: 'Further conditions',
  type: 'object',
  filter: true,
  description: 'Column → value. All must match too.',
};
const IGNORE_MISSING: Field = {
  key: 'ignore_missing',
  label: 'Ignore a missing row',
  type: 'boolean',
  description: 'Gives {row: null} if there is none.',
};

type ChangeKind = RowChange['kind'] | 'upsert';

/** The actions of an SQL database. */
export function sqlActions(tables: SqlTables): Record<string, Action> {
  const { driver } = tables;
  const matching = [tables.table, tables.column, VALUE, WHERE];
  const givesRow = {
    outputFields: tables.allColumns,
    output: (fields: readonly Field[]): Json => ({ row: exampleRow(fields) }),
  };
  const readQueue: Action['queue'] = (connection) => driver.queue(connection, false);
  const writeQueue: Action['queue'] = (connection) => driver.queue(connection, true);
  const foreseenFields: Action['foreseenFields'] = ({ column, value }) => ({ [String(column)]: value });
  const preview =
    (kind: ChangeKind): Action['preview'] =>
    async (context, values, call) => {
      const table = await tables.describeCached(context, values);
      const conditions = conditionsOf(table, values, call);
      const { rows } = await driver.query(context, findStatement(driver, table, conditions, 2));
      const given = Object.fromEntries(conditions.map(({ column, value }) => [column.name, value]));
      return { found: rows, deletes: kind === 'delete', inserts: kind === 'upsert' ? given : undefined };
    };
  const changeRow =
    (kind: ChangeKind): Action['run'] =>
    async (context, values, call) => {
      const table = await tables.describeCached(context, values);
      const fields = fieldsOf(table, values).map((binding) => checked(binding, call));
      const conditions = kind === 'insert' ? [] : conditionsOf(table, values, call);
      const upserts = kind === 'upsert';
      for (const binding of upserts ? [...fields, ...conditions] : fields) {
        if (!binding.allowsLoss) requireLossless(binding);
      }
      if ((kind === 'update' || upserts) && fields.length === 0) {
        throw new Fault('invalid_parameters', 'fields is empty. Give a column to change.');
      }
      const { shownRow } = call;
      const change: RowChange = { kind: upserts ? 'update' : kind, table, fields, conditions, shownRow, upserts };
      const { rows, inserted = false }: QueryResult = await (driver.changeRow?.(context, change) ??
        driver.query(context, changeQuery(driver, change)));
      return upserts ? { row: rows[0], inserted } : { row: rows[0] };
    };

  return {
    findRows: {
      title: 'Find rows',
      description: 'Gives {rows}: every row whose column equals the value, in the order of the primary key.',
      class: 'read',
      queue: readQueue,
      parameters: [...matching, LIMIT_FIELD],
      outputFields: tables.allColumns,
      output: (fields) => ({ rows: [exampleRow(fields)] }),
      async run(context, values, call) {
        const table = await tables.describeCached(context, values);
        const query = findStatement(driver, table, conditionsOf(table, values, call), countOf(values, 'limit'));
        return { rows: (await driver.query(context, query)).rows };
      },
    },
    insertRow: {
      title: 'Insert a row',
      description: 'Adds one row, and gives {row} as it was stored.',
      parameters: [tables.table, tables.newValues],
      ...givesRow,
      queue: writeQueue,
      run: changeRow('insert'),
    },
    insertRows: { ...insertRowsAction(tables), queue: writeQueue },
    updateRow: {
      title: 'Update a row',
      description: 'Changes the one row whose column equals the value, and gives {row}. Fails unless exactly one does.',
      parameters: [...matching, tables.changedValues],
      ...givesRow,
      queue: writeQueue,
      preview: preview('update'),
      foreseenFields,
      run: changeRow('update'),
    },
    upsertRow: {
      title: 'Insert or update a row',
      description:
        'Changes the one row whose column equals the value, or adds it with that value if there is none. Gives {row, inserted}.',
      parameters: [...matching, tables.changedValues],
      outputFields: tables.allColumns,
      output: (fields) => ({ row: exampleRow(fields), inserted: true }),
      queue: writeQueue,
      preview: preview('upsert'),
      foreseenFields,
      run: changeRow('upsert'),
    },
    deleteRow: {
      title: 'Delete a row',
      description: 'Deletes the one row whose column equals the value, and gives {row}. Fails unless exactly one does.',
      parameters: [...matching, IGNORE_MISSING],
      ...givesRow,
      queue: writeQueue,
      preview: preview('delete'),
      foreseenFields,
      async run(context, values, call) {
        try {
          return await changeRow('delete')(context, values, call);
        } catch (error) {
          if (values.ignore_missing && isFault(error, 'row_not_found')) return { row: null };
          throw error;
        }
      },
    },
    select: {
      title: 'Run a query',
      description: 'Runs one read-only SQL query, and gives {rows}.',
      class: 'read',
      queue: readQueue,
      parameters: sqlFields(driver),
      output: { rows: [null] },
      run: async (context, values, call) => ({
        rows: (await runUserSql(driver, context, 'select', values, call)).rows,
      }),
    },
    execute: {
      title: 'Run a statement',
      description: 'Runs one SQL statement that changes data, and gives {changes, rows}. Rows come from RETURNING.',
      parameters: sqlFields(driver),
      output: { changes: 1, rows: [null] },
      queue: writeQueue,
      run: async (context, values, call) => ({ ...(await runUserSql(driver, context, 'execute', values, call)) }),
    },
  };
}

function sqlFields({ placeholderSyntax }: Driver): Field[] {
  const description = `One statement. Mark each value with ${placeholderSyntax}, and put the values in "values".`;
  return [
    { key: 'sql', label: 'SQL', type: 'text', required: true, noTemplate: true, description },
    {
      key: 'values',
      label: 'Values',
      type: 'list',
      takesObject: true,
      filter: true,
      description: 'In the order of the marks.',
    },
  ];
}

function runUserSql(
  driver: Driver,
  context: AppContext,
  action: 'select' | 'execute',
  { sql, values = [] }: JsonObject,
  call: ActionCall,
): ReturnType<Driver['query']> {
  const allowedKeywords = driver.allowedKeywords[action];
  if (allowedKeywords && !allowedKeywords.includes(firstKeyword(String(sql)))) {
    const next = action === 'select' ? 'Use execute to change data.' : 'Run others in a database client.';
    throw new Fault(
      'invalid_sql',
      `${action} takes only a statement that begins with ${allowedKeywords.join(', ')}. ${next}`,
    );
  }
  const named = !Array.isArray(values);
  const bindings = named ? entriesOf(values, 'values').map(([name, value]) => ({ name, value })) : bindingsOf(values);
  return driver.query(context, {
    sql: String(sql),
    values: bindings.map((binding) => checked(binding, call)),
    named: named && bindings.length > 0,
    writes: action === 'execute',
    isUserSql: true,
  });
}

function entriesOf(value: Json | undefined, key: string): [string, Json][] {
  if (value === undefined) return [];
  if (isObject(value)) return Object.entries(value).map(([name, item]) => [name, item ?? null]);
  throw new Fault('invalid_parameters', `${key} needs an object of column → value.`);
}

function bind(table: Table, columnName: string, value: Json, name: string): ColumnBinding {
  return { value, name, column: columnOf(table, columnName) };
}

function checked<Bound extends Binding>(binding: Bound, { language }: Pick<ActionCall, 'language'>): Bound {
  if (language === 1) return { ...binding, allowsLoss: true };
  requireUnicode(binding);
  return binding;
}

function fieldsOf(table: Table, { fields }: JsonObject): ColumnBinding[] {
  return entriesOf(fields, 'fields').map(([name, value]) => bind(table, name, value, `fields.${name}`));
}

function conditionsOf(
  table: Table,
  { column, value = null, where }: JsonObject,
  call: Pick<ActionCall, 'language'>,
): ColumnBinding[] {
  const conditions = [
    bind(table, String(column), value, 'value'),
    ...entriesOf(where, 'where').map(([name, wanted]) => bind(table, name, wanted, `where.${name}`)),
  ];
  const empty = conditions.find((condition) => condition.value === null);
  if (!empty) return conditions.map((binding) => checked(binding, call));
  throw new Fault('invalid_parameters', `${empty.name} is null, which equals nothing. Use SQL with IS NULL.`);
}
