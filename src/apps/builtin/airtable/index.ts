import { Fault } from '../../../core/fault.ts';
import { type Json, type JsonObject, quote, stringifyJson } from '../../../core/json.ts';
import { LIMITS } from '../../../core/limits.ts';
import type { ActionCall, App, AppContext, Field } from '../../app.ts';
import { requireAsShown } from '../../shown-row.ts';
import { writeInBatches } from '../batched-rows.ts';
import { rethrowAsNotWritten } from '../hosted-api.ts';
import { countOf, exampleRow, LIMIT_FIELD, rowsFields, tooManyRows } from '../rows.ts';
import {
  AIRTABLE_URL,
  apiRootOf,
  callAirtable,
  listRecords,
  type RecordPage,
  type StoredRecord,
  tableAt,
} from './api.ts';
import { equals } from './formula.ts';
import { newRecord } from './new-record.ts';
import {
  ALL_COLUMNS,
  columnsOf,
  enteredFields,
  recordOf,
  SEARCHED_COLUMN,
  TABLE_FIELDS,
  WRITABLE_COLUMNS,
} from './schema.ts';

const VALUE: Field = { key: 'value', label: 'Value to find', type: 'reference', filter: true };
const RECORD_ID: Field = { key: 'recordId', label: 'Record id', type: 'text', required: true };

/** The most that Airtable creates in one request. */
const BATCH_RECORDS = 10;

const exampleRecord = (fields: readonly Field[]): Json => ({ id: 'rec', fields: exampleRow(fields) });
const RECORD_OUTPUT = { outputFields: ALL_COLUMNS, output: exampleRecord };

export const airtable: App = {
  key: 'airtable',
  name: 'Airtable',
  description: 'Find, create and update the records of Airtable bases.',
  settings: [
    {
      key: 'token',
      label: 'Personal access token',
      type: 'text',
      required: true,
      secret: true,
      description:
        'Make one at airtable.com/create/tokens, with your bases and the scopes schema.bases:read, data.records:read and data.records:write.',
    },
    { key: 'baseUrl', label: 'API address', type: 'text', description: `Only for a proxy. Default: ${AIRTABLE_URL}` },
  ],
  destination: apiRootOf,
  origins: (settings) => [new URL(apiRootOf(settings)).origin],
  credentials: ({ token }) => ({ headers: { authorization: `Bearer ${String(token).trim()}` } }),
  secrets: ({ token }) => [String(token).trim()],
  async check(context) {
    await callAirtable(context, { path: 'meta/bases' });
  },
  triggers: { newRecord },
  actions: {
    findRecord: {
      title: 'Find a record',
      description: 'Gives {id, fields} of the one record whose field equals the value. Fails unless exactly one does.',
      class: 'read',
      parameters: [...TABLE_FIELDS, { ...SEARCHED_COLUMN, required: true }, { ...VALUE, required: true }],
      ...RECORD_OUTPUT,
      async run(context, values) {
        const [record, another] = await find(context, values, 2);
        if (record && !another) return record;
        const [code, count] = record
          ? (['ambiguous', 'Several records have'] as const)
          : (['not_found', 'No record has'] as const);
        throw new Fault(code, `${count} the value ${quote(values.value)} in that field. findRecords takes any number.`);
      },
    },
    findRecords: {
      title: 'Find records',
      description: 'Gives {records: [{id, fields}]}: those whose field equals the value, or all without the two.',
      class: 'read',
      parameters: [...TABLE_FIELDS, SEARCHED_COLUMN, VALUE, LIMIT_FIELD],
      outputFields: ALL_COLUMNS,
      output: (fields) => ({ records: [exampleRecord(fields)] }),
      run: async (context, values) => ({ records: await find(context, values, countOf(values, 'limit')) }),
    },
    createRecord: {
      title: 'Create a record',
      description: 'Adds one record, and gives its {id, fields}.',
      parameters: [...TABLE_FIELDS, WRITABLE_COLUMNS],
      ...RECORD_OUTPUT,
      run: (context, values) => write(context, values, 'POST', ''),
    },
    createRecords: {
      title: 'Create records',
      description: `Adds many records, ${BATCH_RECORDS} to a request, and gives {written, ids}. If a request fails, the earlier ones stay, and a retry goes on after them.`,
      parameters: [...TABLE_FIELDS, ...rowsFields(WRITABLE_COLUMNS)],
      output: { written: 1, ids: ['rec'] },
      run: createRecords,
    },
    updateRecord: {
      title: 'Update a record',
      description: 'Changes the given fields of one record, and gives its {id, fields}. Null empties a field.',
      parameters: [...TABLE_FIELDS, RECORD_ID, WRITABLE_COLUMNS],
      ...RECORD_OUTPUT,
      preview: async (context, values) => ({ found: [await readRecord(context, values)] }),
      async run(context, values, { shownRow }) {
        if (shownRow) requireAsShown(shownRow, [await readRecord(context, values).catch(rethrowAsNotWritten)]);
        return write(context, values, 'PATCH', recordPathOf(values));
      },
    },
  },
};

async function find(context: AppContext, values: JsonObject, maxRecords: number | undefined): Promise<JsonObject[]> {
  const { field, value } = values;
  if ((field === undefined) !== (value === undefined)) {
    throw new Fault('invalid_parameters', 'field and value go together. Give both, or neither for all records.');
  }
  const columns = await columnsOf(context, values);
  const column = columns.find(({ id }) => id === field);
  if (field !== undefined && !column) throw new Fault('not_found', `The table has no field ${field}. Choose another.`);
  if (maxRecords === 0) return [];

  const filterByFormula = column && equals(column, value ?? null);
  const records: JsonObject[] = [];
  let bytes = 0;
  let offset: string | undefined;
  do {
    const { body } = await listRecords(context, values, { filterByFormula, maxRecords, offset });
    const page = body.records.map((record) => recordOf(record, columns));
    bytes += Buffer.byteLength(stringifyJson(page));
    if (bytes > LIMITS.outputBytes) throw tooManyRows();
    records.push(...page);
    offset = body.offset;
  } while (offset);
  return records;
}

function recordPathOf({ recordId }: JsonObject): string {
  if (/^rec\w+$/.test(String(recordId))) return `/${recordId}`;
  throw new Fault('invalid_parameters', `recordId ${quote(recordId)} is not a record's id. findRecord gives one.`);
}

async function readRecord(context: AppContext, values: JsonObject): Promise<JsonObject> {
  const { base, path } = tableAt(values);
  const { body } = await callAirtable<StoredRecord>(context, { base, path: path + recordPathOf(values) });
  return enteredFields(body, await columnsOf(context, values));
}

async function createRecords(context: AppContext, values: JsonObject, call: ActionCall): Promise<JsonObject> {
  const rows = values.rows as JsonObject[];
  const ids = await writeInBatches(context, call, {
    total: rows.length,
    endOf: (start) => Math.min(start + BATCH_RECORDS, rows.length),
    async write(start, end) {
      const records = rows.slice(start, end).map((fields) => ({ fields }));
      const request = { ...tableAt(values), method: 'POST', body: { records } };
      const { body } = await callAirtable<RecordPage>(context, request);
      return body.records.map(({ id }) => id);
    },
  });
  return { written: rows.length, ids };
}

async function write(context: AppContext, values: JsonObject, method: string, suffix: string): Promise<JsonObject> {
  // Read the columns before writing. Then nothing can fail after the record is written, and a failure here means that
  // nothing was written.
  const columns = await columnsOf(context, values).catch(rethrowAsNotWritten);
  const { base, path } = tableAt(values);
  const request = { base, path: path + suffix, method, body: { fields: values.fields } };
  return recordOf((await callAirtable<StoredRecord>(context, request)).body, columns);
}
