import { isFault } from '../../../core/fault.ts';
import type { Json, JsonObject } from '../../../core/json.ts';
import type { AppContext, TriggerEvent } from '../../app.ts';
import type { Column, Driver, Table } from './driver.ts';

/** The alias under which the feed's column is selected. It may be a hidden column, which `*` leaves out. */
export const POSITION = 'countersign position';
const PAGE = 100;

export interface FeedPage<Progress> {
  events: TriggerEvent[];
  progress: Progress;
  isLast: boolean;
}

/** Reads a table in the order of one column, for the `newRow` trigger. A subclass decides which rows are new. */
export abstract class Feed<Progress> {
  readonly table: Table;
  readonly name: string;
  protected readonly column: string;
  protected readonly position: string;
  /** The columns of the primary key. */
  protected readonly keys: string[];
  readonly #padded: Column[];
  readonly #driver: Driver;
  readonly #context: AppContext;

  constructor(driver: Driver, context: AppContext, table: Table, name: string) {
    this.#driver = driver;
    this.#context = context;
    this.table = table;
    this.#padded = table.columns.filter(({ width }) => width !== undefined);
    this.name = name;
    this.column = driver.quote(name);
    this.position = `${this.column} AS ${driver.quote(POSITION)}`;
    this.keys = table.columns.filter(({ key }) => key).map((column) => column.name);
  }

  /** The starting progress, at which none of the table's current rows counts as new. */
  abstract start(): Promise<Progress>;

  /**
   * A cheap fingerprint of the table. While it is unchanged, a poll can skip `page`, which would find no new rows and
   * make no progress. It is undefined for a feed whose `page` is cheap anyway.
   */
  async checksum(): Promise<string | undefined> {
    return undefined;
  }

  protected abstract read(progress: Progress, upTo: Json, size: number): Promise<FeedPage<Progress>>;

  /** The next new rows up to the position `upTo`, which is null for an empty table. */
  async page(progress: Progress, upTo: Json, size = PAGE): Promise<FeedPage<Progress>> {
    try {
      return await this.read(progress, upTo, size);
    } catch (error) {
      if (isFault(error, 'too_large') && size > 1) return this.page(progress, upTo, Math.ceil(size / 10));
      throw error;
    }
  }

  newest(): Promise<JsonObject[]> {
    return this.select('*', `IS NOT NULL ORDER BY ${this.column} DESC LIMIT 3`);
  }

  async highest(): Promise<Json> {
    const [row] = await this.select(this.position, `IS NOT NULL ORDER BY ${this.column} DESC LIMIT 1`);
    return row?.[POSITION] ?? null;
  }

  /** Puts back the padding of fixed-width text, because stored cursors identify rows by their padded values. */
  protected asStored(row: JsonObject): JsonObject {
    let stored = row;
    for (const { name, width } of this.#padded) {
      const value = row[name];
      if (width === undefined || typeof value !== 'string') continue;
      const padded = value + ' '.repeat(Math.max(width - [...value].length, 0));
      stored = { ...stored, [name]: padded, ...(name === this.name && { [POSITION]: padded }) };
    }
    return stored;
  }

  protected quote(name: string): string {
    return this.#driver.quote(name);
  }

  protected placeholder(number: number): string {
    return this.#driver.placeholder(number);
  }

  /** A checksum of these SQL expressions over the highest `count` rows, which never leave the database. */
  protected async checksumOfHighest(count: number, expressions: string[]): Promise<string> {
    const what = expressions.map((expression, index) => `${expression} AS c${index}`);
    const highest = `SELECT ${what} FROM ${this.table.sql} WHERE ${this.column} IS NOT NULL ORDER BY ${this.table.sql}.${this.column} DESC LIMIT ${count}`;
    const checksum = this.#driver.checksum(expressions.map((_, index) => `c${index}`));
    const sql = `SELECT ${checksum} AS checksum FROM (${highest}) AS highest`;
    return String((await this.#driver.query(this.#context, { sql, values: [], isCacheable: true })).rows[0]?.checksum);
  }

  protected async select(what: string, condition: string, values: Json[] = []): Promise<JsonObject[]> {
    const sql = `SELECT ${what} FROM ${this.table.sql} WHERE ${this.column} ${condition}`;
    const column = this.table.columns.find(({ name }) => name === this.name);
    const query = { sql, values: values.map((value) => ({ value, name: this.name, column })) };
    return (await this.#driver.query(this.#context, query)).rows;
  }
}
