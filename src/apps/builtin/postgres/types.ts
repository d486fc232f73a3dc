import type { Connection, PoolClient } from 'pg';

/** A type with domains resolved to their base type. For an array, `name` is the item type. */
export type PgType = { name: string; isArray: boolean };

/** Goes from a domain to its base and from an array to its items, until neither is left. */
const BASE_TYPES = `
  WITH RECURSIVE layers (id, type, is_array, depth) AS (
    SELECT oid, oid, false, 0 FROM pg_type WHERE oid = ANY ($1)
    UNION ALL
    SELECT id, under.oid, is_array OR t.typtype <> 'd', depth + 1
    FROM layers JOIN pg_type t ON t.oid = type
      JOIN pg_type under ON under.oid = t.typbasetype OR (under.typarray = t.oid AND under.typdelim = ',')
  )
  SELECT DISTINCT ON (id) id, typname, is_array FROM layers JOIN pg_type ON oid = type ORDER BY id, depth DESC`;

const TEXT: PgType = { name: 'text', isArray: false };

/** The types of one database. Each is looked up when it is first met, so one that was just created is known too. */
export class PgTypeCache {
  readonly #known = new Map<number, PgType>();

  async byId(client: PoolClient, ids: readonly number[]): Promise<PgType[]> {
    const unknown = ids.filter((id) => !this.#known.has(id));
    if (unknown.length > 0) {
      const { rows } = await client.query({ text: BASE_TYPES, values: [unknown], rowMode: 'array' });
      for (const [id, name, isArray] of rows) this.#known.set(Number(id), { name, isArray: isArray === 't' });
    }
    return ids.map((id) => this.#known.get(id) ?? TEXT);
  }

  /** The type that PostgreSQL infers for each of $1, $2 and so on. The statement is parsed, and not run. */
  async ofParameters(client: PoolClient, text: string): Promise<PgType[]> {
    const ids = await new Promise<number[]>((resolve, reject) => {
      let described: number[] = [];
      const onDescription = ({ dataTypeIDs }: { dataTypeIDs: number[] }): void => {
        described = dataTypeIDs;
      };
      // pg has no API for this, but accepts a custom query object that speaks the wire protocol.
      client.query({
        submit(connection: Connection): void {
          connection.once('parameterDescription', onDescription);
          connection.parse({ name: '', text, types: [] }, true);
          connection.describe({ type: 'S', name: '' }, true);
          connection.sync();
        },
        handleRowDescription(): void {},
        handleReadyForQuery: () => resolve(described),
        handleError(error: Error, connection: Connection): void {
          connection.off('parameterDescription', onDescription);
          reject(error);
        },
      });
    });
    return this.byId(client, ids);
  }
}
