import { stringifyJson } from '../core/json.ts';
import type { AuditEntry } from './audit.ts';

const COLUMNS = ['id', 'at', 'event', 'subject', 'person', 'name', 'email', 'key', 'via', 'direct', 'details', 'route'];

export function asJsonLines(entries: readonly AuditEntry[]): string {
  return entries.map((entry) => `${stringifyJson(entry)}\n`).join('');
}

/**
 * Formats one page of entries. The first page gets the header row, and a byte order mark so that spreadsheets read it
 * as UTF-8.
 */
export async function csvWriter(isFirst: boolean): Promise<(entries: readonly AuditEntry[]) => string> {
  const { stringify } = await import('csv-stringify/sync');
  return (entries) =>
    stringify(entries.map(recordOf), {
      columns: COLUMNS,
      header: isFirst,
      bom: isFirst,
      escape_formulas: true,
      // Quote every cell. In locales that separate lists with semicolons, a spreadsheet would otherwise split a name
      // that contains one.
      quoted: true,
    });
}

function recordOf({ actor, details, ...entry }: AuditEntry): object {
  return { ...actor, ...entry, person: actor.id, direct: String(actor.direct), details: stringifyJson(details) };
}
