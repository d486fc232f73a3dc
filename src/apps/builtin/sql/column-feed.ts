import { digest } from '../../../core/ids.ts';
import { type Json, type JsonObject, stringifyJson } from '../../../core/json.ts';
import type { TriggerEvent } from '../../app.ts';
import { Feed, type FeedPage, POSITION } from './feed.ts';

type Progress = {
  /** Every row below this position has been delivered. Null while the table has been empty. */
  at: Json;
  /** The ids of the events delivered at exactly that position. Later rows may have the same position. */
  seen: string[];
};

/** Follows a column that is never lower in a newer row, such as a creation time. */
export class ColumnFeed extends Feed<Progress> {
  async start(): Promise<Progress> {
    const at = await this.highest();
    const rows = at === null ? [] : await this.select(`*, ${this.position}`, `= ${this.placeholder(1)}`, [at]);
    return { at, seen: rows.map((row) => this.#eventOf(row).id) };
  }

  protected async read(before: Progress, upTo: Json, size: number): Promise<FeedPage<Progress>> {
    if (upTo === null) return { events: [], progress: before, isLast: true };
    const from = before.at === null ? '' : `AND ${this.column} >= ${this.placeholder(2)}`;
    const limit = before.seen.length + size;
    const rows = await this.select(
      `*, ${this.position}`,
      `<= ${this.placeholder(1)} ${from} ORDER BY ${this.column} LIMIT ${limit}`,
      before.at === null ? [upTo] : [upTo, before.at],
    );
    const given = new Set(before.seen);
    const found = rows.map((row) => this.#eventOf(row)).filter(({ id }) => !given.has(id));
    const at = found.at(-1)?.position ?? before.at;
    const isAt = (position: Json): boolean => stringifyJson(position) === stringifyJson(at);
    const seen = found.filter(({ position }) => isAt(position)).map(({ id }) => id);
    return {
      events: found.map(({ id, data }) => ({ id, data })),
      progress: { at, seen: isAt(before.at) ? [...before.seen, ...seen] : seen },
      isLast: rows.length < limit || found.length === 0,
    };
  }

  #eventOf(row: JsonObject): TriggerEvent & { position: Json } {
    const { [POSITION]: _, ...data } = row;
    const { [POSITION]: position = null, ...stored } = this.asStored(row);
    const identity = this.keys.length > 0 ? this.keys.map((key) => stored[key]) : stored;
    return { id: digest(stringifyJson([position, identity])).slice(0, 24), data, position };
  }
}
