import { newId } from '../../../core/ids.ts';
import { type Json, type JsonObject, stringifyJson } from '../../../core/json.ts';
import { Feed, type FeedPage, POSITION } from './feed.ts';

/** How many of the highest-numbered rows a poll compares, which bounds its cost and the size of its cursor. */
const WATCHED_ROWS = 5_000;

export type KeyProgress = {
  /** Rows numbered up to this are old, and are no longer read. Null if the whole table is read. */
  floor: Json;
  /** The keys of the rows above `floor` that are not new. */
  known: string[];
  /** The highest number among the `known` rows. */
  top: Json;
};

/**
 * Follows a table's automatic numbering. A number may be given by hand, or again after a deletion, so a row is new
 * when its key was not there at the last poll, even if its number is not the highest.
 */
export class KeyFeed extends Feed<KeyProgress> {
  async start(): Promise<KeyProgress> {
    const top = await this.highest();
    return this.#lowerFloor({ floor: top, known: [], top });
  }

  /** It covers one row more than is watched, since a new row may come between the floor and the lowest known row. */
  override checksum(more: string[] = []): Promise<string> {
    const columns = new Set([this.name, ...this.keys]);
    return this.checksumOfHighest(WATCHED_ROWS + 1, [...Array.from(columns, (name) => this.quote(name)), ...more]);
  }

  protected async read(before: KeyProgress, upTo: Json, size: number): Promise<FeedPage<KeyProgress>> {
    const known = new Set(before.known);
    const limit = known.size + size;
    const rows = await this.keysAbove(before.floor, limit);
    // VACUUM renumbers the rows of an SQLite table that has no key, so a filled gap there is no new row.
    const isOld = (row: JsonObject): boolean =>
      known.has(this.keyOf(row)) || (this.keys.length === 0 && isUpTo(row, before.top));
    const waiting = rows.filter((row) => !isOld(row));
    const due = waiting.filter((row) => isUpTo(row, upTo));
    const given = due.slice(0, size);
    const left = new Set(waiting.slice(given.length));
    const kept = rows.filter((row) => !left.has(row));

    // The floor never passes a row that has not been delivered yet.
    const firstLeft = rows.findIndex((row) => left.has(row));
    const dropped = Math.min(Math.max(kept.length - WATCHED_ROWS, 0), firstLeft < 0 ? kept.length : firstLeft);
    const isCut = rows.length === limit;
    const read = new Set(rows.map((row) => this.keyOf(row)));
    const unread = isCut ? before.known.filter((key) => !read.has(key)) : [];
    const highest = kept.at(-1);
    const progress = {
      floor: kept[dropped - 1]?.[POSITION] ?? before.floor,
      known: [...kept.slice(dropped).map((row) => this.keyOf(row)), ...unread],
      top: isCut && (!highest || isUpTo(highest, before.top)) ? before.top : (highest?.[POSITION] ?? before.floor),
    };
    return {
      // A key can be reused, so it cannot be the event's id. Only the progress keeps a row from being delivered twice.
      events: (await this.#fullRows(given)).map(({ [POSITION]: _, ...data }) => ({ id: newId('row'), data })),
      progress: await this.#lowerFloor(progress),
      isLast: given.length === 0 || (!isCut && due.length === given.length),
    };
  }

  /** Lowers the floor where there is room for more rows, as there is after a deletion. */
  async #lowerFloor({ floor, known, top }: KeyProgress): Promise<KeyProgress> {
    const room = WATCHED_ROWS - known.length;
    if (floor === null || room <= 0) return { floor, known, top };
    const rows = await this.#keysWhere(
      `<= ${this.placeholder(1)} ORDER BY ${this.column} DESC LIMIT ${room + 1}`,
      floor,
    );
    return {
      floor: rows[room]?.[POSITION] ?? null,
      known: [...rows.slice(0, room).map((row) => this.keyOf(row)), ...known],
      top: known.length > 0 ? top : (rows[0]?.[POSITION] ?? null),
    };
  }

  /** The lowest rows above `floor`, each with its key, its position and the SQL expressions in `more`. */
  protected keysAbove(floor: Json, limit: number, more?: string[]): Promise<JsonObject[]> {
    const above = floor === null ? 'IS NOT NULL' : `> ${this.placeholder(1)}`;
    return this.#keysWhere(`${above} ORDER BY ${this.column} LIMIT ${limit}`, floor, more);
  }

  #keysWhere(condition: string, bound: Json, more: string[] = []): Promise<JsonObject[]> {
    const what = [this.position, ...this.keys.map((key) => this.quote(key)), ...more].join(', ');
    return this.select(what, condition, bound === null ? [] : [bound]);
  }

  async #fullRows(rows: JsonObject[]): Promise<JsonObject[]> {
    if (rows.length === 0) return [];
    const wanted = new Set(rows.map((row) => this.keyOf(row)));
    const found = await this.select(
      `*, ${this.position}`,
      `IN (${rows.map((_, index) => this.placeholder(index + 1)).join(', ')}) ORDER BY ${this.column}`,
      rows.map((row) => row[POSITION] ?? null),
    );
    return found.filter((row) => wanted.has(this.keyOf(row)));
  }

  protected keyOf(row: JsonObject): string {
    const stored = this.asStored(row);
    const values = this.keys.map((key) => stored[key] ?? null);
    // SQLite lets any number of rows have null in a primary key.
    return stringifyJson(values.length > 0 && !values.includes(null) ? values : (row[POSITION] ?? null));
  }
}

function isUpTo(row: JsonObject, bound: Json): boolean {
  return bound !== null && (row[POSITION] as number) <= (bound as number);
}
