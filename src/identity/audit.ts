import { setImmediate as nextTick } from 'node:timers/promises';
import { type Expression, sql } from 'kysely';
import { isoTime } from '../core/clock.ts';
import { newId } from '../core/ids.ts';
import { type Json, type JsonObject, parseJson, stringifyJson } from '../core/json.ts';
import { LIMITS } from '../core/limits.ts';
import type { Statement } from '../store/database.ts';
import { membersOf } from '../store/json-members.ts';
import type { Infrastructure } from '../store/open.ts';
import { bytesIn, idsWithin } from '../store/row-sizes.ts';
import type { IdentityTables } from '../store/schema/identity.ts';
import { type Actor, actorOf, type Caller, SERVER_ACTOR, upgradeStoredActor } from './caller.ts';

export type AuditEntry = { id: string; at: string; event: string; subject: string; actor: Actor; details: JsonObject };

export interface AuditFilter {
  event?: string;
  subject?: string;
  /** The id of the last entry that was read. */
  cursor?: string;
}

export interface ScanFilter {
  since: number;
  /** Passes at least the entries whose details, as JSON, hold this text. */
  containing?: string;
}

export type ScannedEntry = Pick<AuditEntry, 'subject' | 'actor' | 'details'> & { at: number; characters: number };

// SQLite answers on the event loop, so these bound what one query of a scan reads.
const FIRST_BATCH_ENTRIES = 50;
const BATCH_ENTRIES = 1_000;
const BATCH_BYTES = 4_000_000;
const MAX_INTEGER = 2 ** 31 - 1;

export class Audit {
  readonly #infra: Infrastructure;
  readonly #insert: (row: IdentityTables['audit']) => Statement;

  constructor(infra: Infrastructure) {
    this.#infra = infra;
    this.#insert = infra.store.prepare(({ id, space, at, event, subject, actor, details }: IdentityTables['audit']) =>
      infra.store.db.insertInto('audit').values({ id, space, at, event, subject, actor, details }),
    );
  }

  /**
   * Returns the insert for an audit entry. Commit it together with the change that it records. `event` is a name such
   * as `ask.accepted`.
   */
  entry(caller: Caller, event: string, subject: string, details: JsonObject = {}): Statement {
    return this.entryBy(actorOf(caller), caller.principal.space, event, subject, details);
  }

  /** Like `entry`, for code that has an actor but no caller. */
  entryBy(actor: Actor, space: string, event: string, subject: string, details: JsonObject): Statement {
    return this.#insert({
      id: newId('aud'),
      space,
      at: this.#infra.clock.now(),
      event,
      subject,
      actor: stringifyJson(actor),
      details: stringifyJson(details),
    });
  }

  serverEntry(space: string, event: string, subject: string, details: JsonObject): Statement {
    return this.entryBy(SERVER_ACTOR, space, event, subject, details);
  }

  /** Inserts one entry, attributed to the server, for each id that the query `subjects` returns at commit time. */
  entriesFor(subjects: Expression<{ id: string }>, space: string, event: string, details: JsonObject): Statement {
    const { store, clock } = this.#infra;
    const [actor, json] = [stringifyJson(SERVER_ACTOR), stringifyJson(details)];
    return sql`insert into audit (id, space, at, event, subject, actor, details)
      select ${newId('aud')} || substr(id, 5), ${space}, cast(${clock.now()} as bigint), ${event}, id, ${actor}, ${json}
      from ${subjects} subjects`.compile(store.db);
  }

  /** Up to `limit` entries, newest first. A decision holds its arguments whole, so fewer are read where they are large. */
  async read(
    space: string,
    { event, subject, cursor }: AuditFilter,
    limit: number,
  ): Promise<{ entries: AuditEntry[]; hasMore: boolean }> {
    const entries = this.#infra.store.db.selectFrom('audit').where('space', '=', space).orderBy('id', 'desc');
    // Select the ids first. If asked for other columns, SQLite scans the table instead of using the filter's index.
    let ids = entries.select('id').limit(limit + 1);
    if (event) ids = ids.where('event', '=', event);
    if (subject) ids = ids.where('subject', '=', subject);
    if (cursor) ids = ids.where('id', '<', cursor);
    const found = await entries
      .select(['id', bytesIn('details')])
      .where('id', 'in', ids)
      .execute();
    const wanted = idsWithin(found.slice(0, limit), LIMITS.pageCharacters / 2);
    const rows = wanted.length > 0 ? await entries.selectAll().where('id', 'in', wanted).execute() : [];
    return { entries: rows.map(entryOf), hasMore: wanted.length < found.length };
  }

  /** The entries of one event since a time, newest first. It reads a batch at a time, and lets other work run between. */
  async *scan(space: string, event: string, filter: ScanFilter): AsyncGenerator<ScannedEntry[]> {
    const { db } = this.#infra.store;
    const entries = db.selectFrom('audit').select(['at', 'subject', 'actor', 'details']).where('space', '=', space);
    for await (const ids of this.#gather<string>(space, event, filter, sql`'"' || audit.id || '"'`)) {
      const rows = await entries.where('id', 'in', ids).orderBy('id', 'desc').execute();
      yield rows.map(({ at, subject, actor, details }) => ({
        at,
        subject,
        actor: upgradeStoredActor(parseJson<Actor>(actor)),
        details: parseJson<JsonObject>(details),
        characters: details.length,
      }));
    }
  }

  /** As `scan`, but several times faster: it gives only each entry's time and the named details, and a batch has no order. */
  async *scanDetails(
    space: string,
    event: string,
    filter: ScanFilter,
    names: readonly string[],
  ): AsyncGenerator<[at: number, details: Json[]][]> {
    const members = membersOf(this.#infra.store.database, 'details', names);
    const item = sql<string>`'[' || at || ',' || ${members} || ']'`;
    for await (const batch of this.#gather<[number, Json[] | JsonObject]>(space, event, filter, item))
      yield batch.map(([at, found]) => [at, Array.isArray(found) ? found : names.map((name) => found[name] ?? null)]);
  }

  /**
   * Gives the JSON that `item` makes of each entry. A batch comes as one text, which costs far less than a row for each.
   * A decision holds its arguments whole, so the size of a batch follows its largest entry.
   */
  async *#gather<Item>(
    space: string,
    event: string,
    { since, containing }: ScanFilter,
    item: Expression<string>,
  ): AsyncGenerator<Item[]> {
    const { db } = this.#infra.store;
    const ofEvent = db.selectFrom('audit').select('id').where('space', '=', space).where('event', '=', event);
    const isWanted = containing ? sql`at >= ${since} and details like ${`%${containing}%`}` : sql`at >= ${since}`;
    const bytes = bytesIn('details').expression;
    for (let rest = ofEvent, size = FIRST_BATCH_ENTRIES; ; await nextTick()) {
      const room = size === 1 ? MAX_INTEGER : Math.floor(BATCH_BYTES / size);
      const itemIfWanted = sql`case when ${bytes} > ${room} then null when ${isWanted} then ${item} end`;
      const { count, last, latest, largest, items } = await db
        .selectFrom(rest.orderBy('id', 'desc').limit(size).as('batch'))
        // SQLite keeps the order of a cross join. Otherwise it scans the table instead of using the event's index.
        .crossJoin('audit')
        .where('space', '=', space)
        .whereRef('audit.id', '=', 'batch.id')
        .select(({ fn }) => [
          fn.countAll<number>().as('count'),
          fn.min('batch.id').as('last'),
          fn.max('at').as('latest'),
          fn.max(bytes).as('largest'),
          sql<string | null>`string_agg(${itemIfWanted}, ',')`.as('items'),
        ])
        .executeTakeFirstOrThrow();
      if (count === 0 || latest < since) return;
      const isLast = count < size;
      size = Math.max(Math.min(Math.floor(BATCH_BYTES / 2 / largest), size * 4, BATCH_ENTRIES), 1);
      if (largest > room) continue;
      if (items) yield JSON.parse(`[${items}]`);
      if (isLast) return;
      rest = ofEvent.where('id', '<', last);
    }
  }
}

function entryOf({ id, at, event, subject, actor, details }: IdentityTables['audit']): AuditEntry {
  const by = upgradeStoredActor(parseJson<Actor>(actor));
  return { id, at: isoTime(at), event, subject, actor: by, details: parseJson<JsonObject>(details) };
}
