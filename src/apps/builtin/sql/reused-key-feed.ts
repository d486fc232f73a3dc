import { digest } from '../../../core/ids.ts';
import type { Json, JsonObject } from '../../../core/json.ts';
import { type FeedPage, POSITION } from './feed.ts';
import { KeyFeed, type KeyProgress } from './key-feed.ts';

const DIGEST = 'countersign digest';

type Progress = KeyProgress & {
  /** The digest of each known row at the last poll, by its key. */
  digests?: Record<string, string>;
  /** A digest of the list of columns. If the columns change, old and new row digests cannot be compared. */
  columns?: string;
};

/**
 * Follows a table in which a new row may get the key of a deleted one, and treats every row that could be one as new.
 *
 * SQLite numbers a new row one above the highest. It can therefore reuse a number only after all rows above that
 * number were deleted too. So a changed row counts as new only if no unchanged row stands above it.
 */
export class ReusedKeyFeed extends KeyFeed {
  override async start(): Promise<Progress> {
    const progress = await super.start();
    return this.#withDigests(progress, await this.#readDigests(progress, 0));
  }

  override checksum(): Promise<string> {
    return super.checksum([String(this.table.rowDigest)]);
  }

  protected override async read(before: Progress, upTo: Json, size: number): Promise<FeedPage<Progress>> {
    // The digests are read before the rows, so that a row replaced in between is delivered twice rather than missed.
    const rows = await this.#readDigests(before, size);
    const page = await super.read(this.#withoutReplaced(before, rows), upTo, size);
    return { ...page, progress: this.#withDigests(page.progress, rows) };
  }

  get #columns(): string {
    return digest(String(this.table.rowDigest));
  }

  #readDigests({ floor, known }: Progress, more: number): Promise<JsonObject[]> {
    return this.keysAbove(floor, known.length + more, [`${this.table.rowDigest} AS ${this.quote(DIGEST)}`]);
  }

  #withDigests(progress: KeyProgress, rows: readonly JsonObject[]): Progress {
    const known = new Set(progress.known);
    const digests = rows
      .map((row) => [this.keyOf(row), String(row[DIGEST])] as const)
      .filter(([key]) => known.has(key));
    return { ...progress, digests: Object.fromEntries(digests), columns: this.#columns };
  }

  #withoutReplaced(before: Progress, rows: readonly JsonObject[]): Progress {
    const { digests = {}, columns } = before;
    if (columns !== this.#columns) return before;
    const known = new Set(before.known);
    const knownRows = rows.filter((row) => known.has(this.keyOf(row)));
    // VACUUM renumbers the rows of a table without a key, so a row is unchanged if any known row had its values.
    const seen = new Set(Object.values(digests));
    const last = knownRows.findLastIndex((row) => seen.has(String(row[DIGEST])) || !digests[this.keyOf(row)]);
    if (last === knownRows.length - 1) return before;
    for (const row of knownRows.slice(last + 1)) known.delete(this.keyOf(row));
    return { floor: before.floor, known: [...known], top: knownRows[last]?.[POSITION] ?? before.floor };
  }
}
