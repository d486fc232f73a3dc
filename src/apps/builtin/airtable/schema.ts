import { LRUCache } from 'lru-cache';
import { Fault } from '../../../core/fault.ts';
import { type Json, type JsonObject, own } from '../../../core/json.ts';
import type { AppContext, Field, FieldGroup, Option } from '../../app.ts';
import { ask, type StoredRecord } from './api.ts';

export interface Column {
  id: string;
  name: string;
  type: string;
  description?: string;
  options?: { choices?: { name: string }[]; result?: { type: string } | null };
}

type Table = { id: string; name: string; fields: Column[] };
type Shape = Pick<Field, 'type' | 'precision' | 'description'>;

/** The types of column that take a value. Airtable computes the others. */
const WRITABLE: Record<string, Shape> = {
  singleLineText: { type: 'text' },
  multilineText: { type: 'text' },
  richText: { type: 'text', description: 'Markdown.' },
  email: { type: 'text' },
  url: { type: 'text' },
  phoneNumber: { type: 'text' },
  number: { type: 'number' },
  currency: { type: 'number' },
  percent: { type: 'number', description: 'A fraction: 0.25 is 25%.' },
  duration: { type: 'number', description: 'In seconds.' },
  rating: { type: 'number', precision: 'integer' },
  checkbox: { type: 'boolean' },
  date: { type: 'date' },
  dateTime: { type: 'date' },
  singleSelect: { type: 'dropdown' },
  multipleSelects: { type: 'multi_dropdown' },
  multipleRecordLinks: { type: 'text_list', description: 'The ids of the linked records, as findRecord gives them.' },
  multipleAttachments: { type: 'object', description: 'A list of {url, filename}.' },
  singleCollaborator: { type: 'object', description: '{id} or {email}.' },
  multipleCollaborators: { type: 'object', description: 'A list of {id} or {email}.' },
  barcode: { type: 'object', description: '{text, type}.' },
};

const COMPUTED_AS: Record<string, string> = {
  autoNumber: 'number',
  count: 'number',
  createdTime: 'dateTime',
  lastModifiedTime: 'dateTime',
};

/** What a column holds, whether it is typed in or computed. */
export function shapeOf({ type, options }: Column): Shape {
  const result = type === 'formula' || type === 'rollup' ? options?.result?.type : undefined;
  return own(WRITABLE, result ?? own(COMPUTED_AS, type) ?? type) ?? { type: 'reference' };
}

const schemas = new LRUCache<string, Promise<Table[]>>({ max: 50, ttl: 60_000, ttlAutopurge: true });

/**
 * One request gives a base's tables with all their columns. The table is resolved before whatever depends on it, so
 * only its lookup asks anew, and the others use what that one got.
 */
function tablesOf(context: AppContext, { applicationId }: JsonObject, when: 'anew' | 'recalled'): Promise<Table[]> {
  const base = String(applicationId);
  const key = `${context.connection.id} ${context.connection.revision} ${base}`;
  const known = when === 'recalled' && schemas.get(key);
  if (known) return known;
  const path = `meta/bases/${encodeURIComponent(base)}/tables`;
  const tables = ask<{ tables: Table[] }>(context, { base, path }).then(({ body }) => body.tables);
  schemas.set(key, tables);
  tables.catch(() => schemas.delete(key));
  return tables;
}

export async function columnsOf(context: AppContext, values: JsonObject): Promise<Column[]> {
  const table = (await tablesOf(context, values, 'recalled')).find(({ id }) => id === values.tableId);
  if (table) return table.fields;
  throw new Fault('not_found', `The base has no table ${values.tableId}.`, {
    next: [{ to: 'see its tables', call: 'list_parameter_options' }],
  });
}

async function basesOf(context: AppContext): Promise<Option[]> {
  const bases: Option[] = [];
  let offset: string | undefined;
  do {
    const path = offset === undefined ? 'meta/bases' : `meta/bases?${new URLSearchParams({ offset })}`;
    const { body } = await ask<{ bases: { id: string; name: string }[]; offset?: string }>(context, { path });
    bases.push(...body.bases.map(optionOf));
    offset = body.offset;
  } while (offset);
  return bases;
}

/** Airtable leaves out a cell that is empty or unticked, which a template would take for a misspelt name. */
export function recordOf({ id, fields }: StoredRecord, columns: readonly Column[]): JsonObject {
  const emptyOf = ({ type }: Column): Json => {
    if (type === 'checkbox') return false;
    return type.startsWith('multiple') ? [] : null;
  };
  return { id, fields: { ...Object.fromEntries(columns.map((column) => [column.name, emptyOf(column)])), ...fields } };
}

function optionOf({ id, name }: { id: string; name: string }): Option {
  return { id, label: name };
}

function fieldOf(column: Column): Field {
  const { name, description, options } = column;
  const shape = shapeOf(column);
  return {
    key: name,
    label: name,
    ...shape,
    description: [description, shape.description].filter(Boolean).join(' ') || undefined,
    // Records give and take a choice by its name.
    options: options?.choices?.map((choice) => ({ id: choice.name, label: choice.name })),
    nullable: true,
  };
}

const IN_TABLE = ['applicationId', 'tableId'];

export const TABLE_FIELDS: readonly Field[] = [
  { key: 'applicationId', label: 'Base', type: 'dropdown', required: true, lookup: basesOf },
  {
    key: 'tableId',
    label: 'Table',
    type: 'dropdown',
    required: true,
    dependsOn: ['applicationId'],
    lookup: async (context, values) => (await tablesOf(context, values, 'anew')).map(optionOf),
  },
];

export const SEARCHED_COLUMN: Field = {
  key: 'field',
  label: 'Field to search',
  type: 'dropdown',
  filter: true,
  dependsOn: IN_TABLE,
  lookup: async (context, values) => (await columnsOf(context, values)).map(optionOf),
};

export const WRITABLE_COLUMNS: FieldGroup = {
  key: 'fields',
  dependsOn: IN_TABLE,
  expand: async (context, values) =>
    (await columnsOf(context, values)).filter(({ type }) => own(WRITABLE, type)).map(fieldOf),
};

export const ALL_COLUMNS: FieldGroup = {
  key: 'fields',
  dependsOn: IN_TABLE,
  // A record holds a list there, where an example of one choice would say that it holds a text.
  expand: async (context, values) =>
    (await columnsOf(context, values))
      .map(fieldOf)
      .map((field) => (field.type === 'multi_dropdown' ? { ...field, options: undefined } : field)),
};
