import { stringifyJson } from '../core/json.ts';
import type { AuditEntry } from './audit.ts';

const COLUMNS = ['id', 'at', 'event', 'subject', 'person', 'name', 'email', 'key', 'via', 'direct', 'details', 'route'];

export function asJsonLines(entries: readonly AuditEntry[]): string {
  return entries.map((entry) => `${stringifyJson(entry)}\n`).join('');
}

/** The first piece has the header, and the mark by which a spreadsheet knows UTF-8. */
export async function csvWriter(isFirst: boolean): Promise<(entries: readonly AuditEntry[]) => string> {
  const { stringify } = await import('csv-stringify/sync');
  return (entries) =>
    stringify(entries.map(recordOf), {
      columns: COLUMNS,
      header: isFirst,
      bom: isFirst,
      escape_formulas: true,
      // Where the list separator is a semicolon, a spreadsheet would otherwise start a new cell inside a name.
      quoted: true,
    });
}

function recordOf({ actor, details, ...entry }: AuditEntry): object {
  return { ...actor, ...entry, person: actor.id, direct: String(actor.direct), details: stringifyJson(details) };
}
