import { isFault } from '../../../core/fault.ts';
import type { JsonObject } from '../../../core/json.ts';
import type { AppContext, Trigger } from '../../app.ts';
import { exampleRow } from '../rows.ts';
import { listRecords, type StoredRecord } from './api.ts';
import { createdAfter } from './formula.ts';
import { type AirtableColumn, ALL_COLUMNS, columnsOf, recordOf, TABLE_FIELDS } from './schema.ts';

// A record may become visible after one that was created later, so each scan overlaps the previous one by this much.
const OVERLAP_MS = 120_000;
// Creation times and the Date header are given to the second.
const ROUNDING_MS = 2_000;
const PAGES_PER_POLL = 5;
const SAMPLE_SIZE = 3;
const DAY_MS = 86_400_000;

/**
 * Airtable cannot sort by creation time. So a scan reads everything created after `since`, in any order and over as
 * many polls as it needs, and `since` advances only when the scan ends. All times come from Airtable's clock.
 */
type Cursor = {
  since: number;
  /** The ids and creation times of the records after `since` that have already been emitted. */
  seen: Record<string, number>;
  scan?: { began: number; offset: string };
};

export const newRecord: Trigger = {
  title: 'New record',
  description: 'Starts a run for each record that is created in a table. Gives {id, fields, createdTime}.',
  parameters: TABLE_FIELDS,
  metered: {
    everyMs: 3_600_000,
    reason:
      "It is polled once an hour, which takes up to 744 of the 1,000 calls a month that Airtable's free plan allows. Once a minute takes 44,640 of the Team plan's 100,000.",
  },
  outputFields: ALL_COLUMNS,
  output: (fields) => ({ id: 'rec', fields: exampleRow(fields), createdTime: '2000-01-01T00:00:00.000Z' }),

  async sample(context, values) {
    const recent = await listRecords(context, values, { filterByFormula: createdAfter(Date.now() - DAY_MS) });
    const { body } = recent.body.records.length > 0 ? recent : await listRecords(context, values, {});
    const columns = await columnsOf(context, values);
    return oldestFirst(body.records)
      .slice(-SAMPLE_SIZE)
      .reverse()
      .map((record) => eventOf(record, columns));
  },

  async poll(context, values, stored) {
    if (stored === undefined) return { events: [], cursor: await initialCursor(context, values) };
    const { found, cursor } = await advance(context, values, stored as Cursor);
    const columns = found.length > 0 ? await columnsOf(context, values) : [];
    return {
      events: oldestFirst(found).map((record) => ({ id: record.id, data: eventOf(record, columns) })),
      cursor,
      more: cursor.scan !== undefined,
    };
  },
};

async function initialCursor(context: AppContext, values: JsonObject): Promise<Cursor> {
  const { time } = await listRecords(context, values, { maxRecords: 1 });
  let cursor: Cursor = { since: time - ROUNDING_MS, seen: {} };
  do ({ cursor } = await advance(context, values, cursor));
  while (cursor.scan);
  return cursor;
}

async function advance(
  context: AppContext,
  values: JsonObject,
  from: Cursor,
): Promise<{ found: StoredRecord[]; cursor: Cursor }> {
  const seen = new Map(Object.entries(from.seen));
  const found: StoredRecord[] = [];
  const filterByFormula = createdAfter(from.since);
  let { scan } = from;
  for (let pages = 0; pages < PAGES_PER_POLL; pages++) {
    const page = await listRecords(context, values, { filterByFormula, offset: scan?.offset }).catch((error) => {
      // An unused offset expires. The scan then starts over, and `seen` prevents duplicates.
      if (scan && isFault(error) && error.details?.status === 422) return undefined;
      throw error;
    });
    if (!page) {
      scan = undefined;
      continue;
    }
    for (const record of page.body.records.filter(({ id }) => !seen.has(id))) {
      seen.set(record.id, Date.parse(record.createdTime));
      found.push(record);
    }
    const began = scan?.began ?? page.time;
    if (!page.body.offset) {
      const since = Math.max(from.since, began - OVERLAP_MS);
      const kept = [...seen].filter(([, created]) => created > since - ROUNDING_MS);
      return { found, cursor: { since, seen: Object.fromEntries(kept) } };
    }
    scan = { began, offset: page.body.offset };
  }
  return { found, cursor: { since: from.since, seen: Object.fromEntries(seen), scan } };
}

function oldestFirst(records: readonly StoredRecord[]): StoredRecord[] {
  return records.toSorted((a, b) => Date.parse(a.createdTime) - Date.parse(b.createdTime));
}

function eventOf(record: StoredRecord, columns: readonly AirtableColumn[]): JsonObject {
  return { ...recordOf(record, columns), createdTime: record.createdTime };
}
