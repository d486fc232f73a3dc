// A page of rows that may each hold megabytes is read in two steps: first the ids and sizes, which both databases know
// without reading the values, and then only as many whole rows as a page could show.
import { type AliasedRawBuilder, sql } from 'kysely';

/** Selects the total size of these text columns as `bytes`. */
export function bytesIn(...columns: string[]): AliasedRawBuilder<number, 'bytes'> {
  const sizes = columns.map((column) => sql`octet_length(${sql.ref(column)})`);
  return sql<number>`${sql.join(sizes, sql` + `)}`.as('bytes');
}

/** The ids of the first rows that together have at most `limit` bytes. The very first is included whatever its size. */
export function idsWithin(rows: readonly { id: string; bytes: number }[], limit: number): string[] {
  let total = 0;
  const over = rows.findIndex(({ bytes }) => {
    total += bytes;
    return total > limit;
  });
  return (over < 0 ? rows : rows.slice(0, Math.max(over, 1))).map(({ id }) => id);
}
