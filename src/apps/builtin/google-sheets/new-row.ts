import { digest } from '../../../core/ids.ts';
import { asText, type Json } from '../../../core/json.ts';
import type { Trigger } from '../../app.ts';
import { positionOf, rowOf, type SheetGrid, type SheetRow, type Sheets } from './sheets.ts';

const EVENTS_PER_POLL = 500;
const SAMPLE_SIZE = 3;

/**
 * `given` counts the events so far. It is part of each event's id, so a value that is deleted and entered again is a
 * new event.
 */
type Cursor = { keys: string[]; given: number };

/**
 * Detects new rows by their value in one column. Rows have no ids, and their numbers shift when rows are sorted,
 * inserted or deleted, so counting rows would miss some and repeat others.
 */
export function createNewRowHandlers(sheets: Sheets): Pick<Trigger, 'sample' | 'poll'> {
  return {
    async sample(context, values) {
      const grid = await sheets.grid(context, values);
      return keyedRows(grid, values.column)
        .slice(-SAMPLE_SIZE)
        .reverse()
        .map(({ row }) => rowOf(grid, row));
    },

    async poll(context, values, stored) {
      const grid = await sheets.grid(context, values);
      const rows = keyedRows(grid, values.column);
      if (stored === undefined) return { events: [], cursor: { keys: rows.map(({ key }) => key), given: 0 } };
      const { keys, given } = stored as Cursor;
      const known = new Set(keys);
      const added = rows.filter(({ key }) => !known.has(key));
      const taken = added.slice(0, EVENTS_PER_POLL);
      return {
        events: taken.map(({ key, row }, offset) => ({ id: `${key} ${given + offset}`, data: rowOf(grid, row) })),
        cursor: {
          keys: [...rows.filter(({ key }) => known.has(key)), ...taken].map(({ key }) => key),
          given: given + taken.length,
        },
        more: taken.length < added.length,
      };
    },
  };
}

/**
 * Gives a key to each row that has a value in the column. Rows with the same value get different keys, by their order.
 */
function keyedRows(grid: SheetGrid, column: Json | undefined): { key: string; row: SheetRow }[] {
  const position = positionOf(grid, column);
  const counts = new Map<string, number>();
  return grid.rows.flatMap((row) => {
    if (row.cells[position] === null) return [];
    const value = asText(row.cells[position]);
    const count = (counts.get(value) ?? 0) + 1;
    counts.set(value, count);
    return { key: digest(`${count} ${value}`).slice(0, 16), row };
  });
}
