import type { Json, JsonObject } from '../../../core/json.ts';
import type { App, Field, FieldGroup } from '../../app.ts';
import { rethrowAsNotWritten } from '../hosted-api.ts';
import { countOf, exampleRow, LIMIT_FIELD, RowList, rowsFields } from '../rows.ts';
import { appendRows } from './append-rows.ts';
import { enteredCells, matchingRows } from './matching.ts';
import { createNewRowHandlers } from './new-row.ts';
import { rowOf, type Sheets, TYPE_SAMPLE_ROWS } from './sheets.ts';
import { updateRow } from './update-row.ts';
import { appendRequests, cellWritesOf, FIRST_ROWS, findAppendPosition } from './writing.ts';

const IN_SHEET = ['spreadsheet', 'sheet', 'headerRow'];
const VALUE: Field = { key: 'value', label: 'Value to find', type: 'reference', filter: true };

export function capabilitiesOf(sheets: Sheets): Pick<App, 'actions' | 'triggers'> {
  const sheet: Field[] = [
    { key: 'spreadsheet', label: 'Spreadsheet', type: 'embedded', required: true },
    {
      key: 'sheet',
      label: 'Sheet',
      type: 'dropdown',
      required: true,
      dependsOn: ['spreadsheet'],
      lookup: (context, values) => sheets.tabs(context, values),
    },
    {
      key: 'headerRow',
      label: 'Row of the column names',
      type: 'number',
      precision: 'integer',
      filter: true,
      description: 'Without it, the first row that is not empty or a title.',
    },
  ];
  const fields: FieldGroup = {
    key: 'fields',
    dependsOn: IN_SHEET,
    async expand(context, values) {
      const { columns } = await sheets.grid(context, values, TYPE_SAMPLE_ROWS);
      return columns.map(({ name, type }) => ({ key: name, label: name, type, nullable: true }));
    },
  };
  const column: Field = {
    key: 'column',
    label: 'Column to search',
    type: 'dropdown',
    filter: true,
    dependsOn: IN_SHEET,
    lookup: async (context, values) =>
      (await fields.expand(context, values)).map(({ key }) => ({ id: key, label: key })),
  };
  const rowOutput = { outputFields: fields, output: (all: readonly Field[]): Json => ({ row: exampleRow(all) }) };

  return {
    actions: {
      findRows: {
        title: 'Find rows',
        description: 'Gives {rows}: those whose column equals the value, or all without the two.',
        class: 'read',
        parameters: [...sheet, column, VALUE, LIMIT_FIELD],
        outputFields: fields,
        output: (all) => ({ rows: [exampleRow(all)] }),
        async run(context, values) {
          const grid = await sheets.grid(context, values);
          const found = new RowList(grid.columns.map(({ name }) => name));
          for (const { cells } of matchingRows(grid, values).slice(0, countOf(values, 'limit'))) found.add(cells);
          return { rows: found.rows };
        },
      },
      appendRow: {
        title: 'Append a row',
        description: 'Adds one row under the last, and gives {row}. Text stays text, also when it starts with "=".',
        parameters: [...sheet, fields],
        ...rowOutput,
        async run(context, values) {
          const grid = await sheets.grid(context, values, FIRST_ROWS).catch(rethrowAsNotWritten);
          const entries = cellWritesOf(grid, values.fields);
          const written = new Set(entries.map((entry) => entry.column));
          const position = await findAppendPosition(sheets, context, values, grid, written).catch(rethrowAsNotWritten);
          await sheets.change(context, values, appendRequests(values.sheet, grid, position, [entries]));
          return { row: { ...rowOf(grid, { index: 0, cells: [] }), ...(values.fields as JsonObject) } };
        },
      },
      appendRows: {
        title: 'Append rows',
        description:
          'Adds many rows under the last, and gives {written}. Thousands take several requests: if one fails, the earlier ones stay, and a retry goes on after them.',
        parameters: [...sheet, ...rowsFields(fields)],
        output: { written: 1 },
        run: (context, values, call) => appendRows(sheets, context, values, call),
      },
      updateRow: {
        title: 'Update a row',
        description:
          'Changes the given cells of the one row whose column equals the value, and gives {row}. Fails unless exactly one does. Null empties a cell.',
        parameters: [...sheet, { ...column, required: true }, { ...VALUE, required: true }, fields],
        ...rowOutput,
        async preview(context, values) {
          const grid = await sheets.grid(context, values);
          return {
            found: matchingRows(grid, values)
              .slice(0, 2)
              .map(({ index }) => enteredCells(grid, grid.lines[index])),
          };
        },
        run: (context, values, { shownRow }) => updateRow(sheets, context, values, shownRow),
      },
    },
    triggers: {
      newRow: {
        title: 'New row',
        description: 'Starts a run for each row that is added to a sheet, wherever it is put. Gives the row.',
        parameters: [
          ...sheet,
          {
            ...column,
            label: 'Column that identifies a row',
            required: true,
            description:
              'One that is filled once and not edited, such as an id or a timestamp. A row is new when it gets a value there.',
          },
        ],
        outputFields: fields,
        output: exampleRow,
        ...createNewRowHandlers(sheets),
      },
    },
  };
}
