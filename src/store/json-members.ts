import { type RawBuilder, sql } from 'kysely';
import type { Database } from './database.ts';

/**
 * Two or more members of the JSON object in a text column, as the text of a JSON list, with null for a missing one. It is for
 * ids, times and the like: on Postgres, a control character in them does not come back as it was. An object that is nested too deep for
 * SQLite comes whole.
 */
export function membersOf({ dialect }: Database, column: string, names: readonly string[]): RawBuilder<string> {
  const text = sql.ref(column);
  if (dialect === 'sqlite') {
    const paths = names.map((name) => sql.lit(`$.${name}`));
    return sql`iif(json_valid(${text}), json_extract(${text}, ${sql.join(paths)}), ${text})`;
  }
  // Postgres refuses an escaped NUL or half a surrogate pair anywhere in the object, so those escapes become harmless ones.
  const object = sql`cast(replace(${text}, ${'\\u'}, ${'\\/'}) as json)`;
  const members = names.map((name) => sql.id(name));
  const columns = members.map((member) => sql`${member} json`);
  return sql`(select cast(json_build_array(${sql.join(members)}) as text)
    from json_to_record(${object}) as members(${sql.join(columns)}))`;
}
