import { LRUCache } from 'lru-cache';
import type { Connection } from '../../../connections/connections.ts';
import { Fault } from '../../../core/fault.ts';
import type { Json, JsonObject } from '../../../core/json.ts';
import { readNumber } from '../../../core/numbers.ts';
import { didYouMean } from '../../../core/suggest.ts';
import type { AppContext, Field, FieldGroup, Option } from '../../app.ts';
import type { Column, ColumnKind, Driver, Table } from './driver.ts';

const FIELD_TYPES: Record<ColumnKind, Pick<Field, 'type' | 'precision'>> = {
  text: { type: 'text' },
  integer: { type: 'number', precision: 'integer' },
  decimal: { type: 'number', precision: 'decimal' },
  float: { type: 'number' },
  boolean: { type: 'boolean' },
  date: { type: 'date' },
  timestamp: { type: 'date' },
  json: { type: 'object' },
  list: { type: 'object' },
  bytes: { type: 'reference' },
  other: { type: 'reference' },
};

/** A database's tables and columns, as parameters. Actions share these, and so share the answers of their lookups. */
export class SqlTables {
  readonly driver: Driver;
  readonly #described = new WeakMap<Connection, LRUCache<string, Table>>();

  readonly table: Field = {
    key: 'table',
    label: 'Table',
    type: 'dropdown',
    required: true,
    lookup: async (context) => (await this.driver.tables(context)).map(option),
  };

  readonly column: Field = {
    key: 'column',
    label: 'Column',
    type: 'dropdown',
    required: true,
    dependsOn: ['table'],
    lookup: async (context, values) => (await this.describe(context, values)).columns.map(({ name }) => option(name)),
  };

  readonly newValues = this.#group((columns) => columns.filter(isWritable).map(newValueField));
  // Null is passed on even where the table forbids it, since leaving the column as it is would hide the mistake.
  readonly changedValues = this.#group((columns) =>
    columns.filter(isWritable).map((column) => ({ ...fieldOf(column), nullable: true })),
  );
  readonly allColumns = this.#group((columns) => columns.map(fieldOf));

  constructor(driver: Driver) {
    this.driver = driver;
  }

  async describe(context: AppContext, values: JsonObject): Promise<Table> {
    const id = String(values.table);
    const table = await this.driver.describe(context, id);
    if (!table)
      throw new Fault('not_found', `There is no table "${id}".`, {
        next: [{ to: 'see the tables', call: 'list_parameter_options' }],
      });
    const known = this.#described.get(context.connection) ?? new LRUCache<string, Table>({ max: 200, ttl: 30_000 });
    this.#described.set(context.connection, known.set(id, table));
    return table;
  }

  /** Uses the latest description if there is one, which saves each step a query. Lookups always call `describe`. */
  async describeCached(context: AppContext, values: JsonObject): Promise<Table> {
    return this.#described.get(context.connection)?.get(String(values.table)) ?? this.describe(context, values);
  }

  #group(fieldsOf: (columns: Column[]) => Field[]): FieldGroup {
    return {
      key: 'fields',
      dependsOn: ['table'],
      expand: async (context, values) => fieldsOf((await this.describe(context, values)).columns),
    };
  }
}

export function columnOf({ id, columns }: Table, name: string): Column {
  const column = columns.find((each) => each.name === name);
  if (column) return column;
  const names = columns.map((each) => each.name);
  throw new Fault('invalid_parameters', `The table ${id} has no column "${name}".${didYouMean(name, names)}`);
}

function option(name: string): Option {
  return { id: name, label: name };
}

function isWritable(column: Column): boolean {
  return !column.generated;
}

function fieldOf({ name, kind, choices }: Column): Field {
  const type = choices ? { type: 'dropdown' as const, options: choices.map(option) } : FIELD_TYPES[kind];
  return { key: name, label: name, ...type };
}

function newValueField(column: Column): Field {
  const literal = literalDefault(column);
  const field: Field = {
    ...fieldOf(column),
    required: column.notNull && column.default === null && !column.autoIncrement,
    nullable: !column.notNull && !column.autoIncrement,
  };
  if (column.autoIncrement) return { ...field, description: 'Numbered by the database when left out.' };
  if (literal !== undefined) return { ...field, default: literal };
  return column.default === null ? field : { ...field, description: `When left out: ${column.default}` };
}

function literalDefault({ default: sql, kind }: Column): Json | undefined {
  const [, quoted, bare] = /^(?:'((?:[^']|'')*)'|([+-]?[\d.]+|true|false))(?:::[\w ."]+)?$/i.exec(sql ?? '') ?? [];
  const text = quoted?.replaceAll("''", "'") ?? bare;
  if (text === undefined) return undefined;
  if (kind === 'boolean') return /^(1|true)$/i.test(text);
  const isNumber = FIELD_TYPES[kind].type === 'number' || (kind === 'other' && bare !== undefined);
  return isNumber ? readNumber(text) : text;
}
