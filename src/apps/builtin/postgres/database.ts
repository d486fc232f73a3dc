import pg, { type ClientConfig, type PoolClient, type QueryArrayResult } from 'pg';
import { GuardedSocket, type Network } from '../../../connections/addresses.ts';
import { Fault, messageOf } from '../../../core/fault.ts';
import { LIMITS } from '../../../core/limits.ts';
import { tlsAdvice, withTls } from '../../../store/postgres/tls.ts';
import type { AppContext } from '../../app.ts';
import { requireAsShown } from '../../shown-row.ts';
import { RowList, tooManyRows } from '../rows.ts';
import { type BatchSession, insertInBatches } from '../sql/batches.ts';
import { columnsGiven, encodeRows } from '../sql/bulk.ts';
import { conflictClause } from '../sql/conflicts.ts';
import {
  type BulkInsert,
  type Column,
  type Driver,
  insertAfterCheck,
  notExactlyOneRow,
  positionalValues,
  type QueryResult,
  type SqlQuery,
} from '../sql/driver.ts';
import { checkOverwritten } from '../sql/overwritten.ts';
import { MAX_SESSIONS, pauseLargeResult, SessionSlots } from '../sql/session-slots.ts';
import { changeStatement } from '../sql/statements.ts';
import { PgTypeCache } from './types.ts';
import { decode, encode } from './values.ts';

// Recognises a Countersign store by its tables, because one database can be reached under many addresses.
const IS_COUNTERSIGN_STORE = `
  SELECT 1 FROM pg_class WHERE relkind = 'r' AND relname IN ('formats', 'connections', 'journal', 'asks')
  GROUP BY relnamespace HAVING count(*) = 4`;
/** No row can be locked before it exists, so the upserts of one table take turns. Two could otherwise both insert. */
const UPSERT_LOCK = `SELECT pg_advisory_xact_lock(hashtextextended('countersign upsert ' || $1, 0))`;
/** The classes of errors that one row can cause: its data, a constraint, a view's check, a trigger or an index's limit. */
const ROW_ERRORS = /^(2[1237]|44|P0|54000)/;
const TEXT_ARRAY = 1009;
/** The server's time limit ends this much before ours, because its own timeout error proves that it rolled back. */
const SERVER_TIMEOUT_MARGIN_MS = 100;

/** The pooled sessions of one URL. */
export class PostgresDatabase {
  readonly #pool: pg.Pool;
  readonly #slots = new SessionSlots();
  readonly #types = new PgTypeCache();
  readonly #checkedClients = new WeakSet<PoolClient>();

  constructor(url: string, password: string, network: Network) {
    const { Client, ...address } = withTls(url);
    this.#pool = new pg.Pool({
      ...address,
      stream: () => new GuardedSocket(network),
      max: MAX_SESSIONS,
      idleTimeoutMillis: 30_000,
      connectionTimeoutMillis: LIMITS.effectMs,
      allowExitOnIdle: true,
      keepAlive: true,
      fallback_application_name: 'countersign',
      types: { getTypeParser: () => (text: string) => text },
      // Force this password, even if it is empty. Otherwise pg would send one from our environment or .pgpass to this
      // host.
      Client: class extends Client {
        constructor(config?: ClientConfig) {
          super(config);
          this.password = password;
        }
      },
    });
    // A lost session fails the query that uses it, and is otherwise just dropped from the pool.
    this.#pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  }

  close(): Promise<void> {
    return this.#pool.end();
  }

  query(context: AppContext, query: SqlQuery): Promise<QueryResult> {
    return this.#slots.use(context, () =>
      this.#transaction(context, query, (client) =>
        query.check ? this.#runChecked(client, query, query.check) : this.#run(client, query),
      ),
    );
  }

  insertRows(driver: Driver, context: AppContext, insert: BulkInsert): Promise<number> {
    const columns = columnsGiven(insert);
    const fields = columns.map((column) => ({ column, name: column.name, value: null }));
    const oneRow = changeStatement(driver, { kind: 'insert', table: insert.table, fields, conditions: [] });
    const work = async (client: PoolClient): Promise<number> => {
      const types = await this.#types.ofParameters(client, oneRow.sql);
      const encoded = await encodeRows(insert, columns, (binding, position) => encode(binding, types[position], true));
      const session: BatchSession = {
        command: (sql) => client.query(sql),
        insert: async (text, values) => (await client.query({ text, values })).rowCount ?? 0,
        conflictClause: (names) => conflictClause(insert, names, driver.quote),
        refusalOf: (error, sent) =>
          error instanceof pg.DatabaseError && ROW_ERRORS.test(error.code ?? '')
            ? { fault: this.#faultOf(error, context.signal, false), column: refusedColumn(error, sent) }
            : undefined,
      };
      await checkOverwritten(insert, ({ sql, values }) =>
        this.#run(client, { sql: `${sql} FOR NO KEY UPDATE`, values }),
      );
      const written = await insertInBatches(driver, session, insert, encoded);
      // A trigger that sends rows to another table makes the server report none.
      return insert.onConflict === 'skip' ? written : insert.rows.length;
    };
    return this.#slots.use(context, () => this.#transaction(context, { writes: true, isBulk: true }, work));
  }

  async #run(client: PoolClient, query: SqlQuery): Promise<QueryResult> {
    const values = await this.#valuesOf(client, query);
    // The extended protocol allows only one statement, so the SQL cannot end our transaction and continue outside it.
    const statement = { text: query.sql, values, rowMode: 'array' as const, queryMode: 'extended' };
    const result = await this.#resultOf(client, await client.query(statement));
    if (query.single && result.changes !== 1) throw notExactlyOneRow(result.changes);
    return result;
  }

  async #runChecked(client: PoolClient, query: SqlQuery, check: NonNullable<SqlQuery['check']>): Promise<QueryResult> {
    const { change, find, shownRow } = check;
    // Locking a row takes the right to update it. A delete needs no lock, since it gives the row as it was.
    if (change.kind === 'delete') {
      const result = await this.#run(client, query);
      requireAsShown(shownRow, result.rows);
      return result;
    }
    if (change.upserts) await client.query(UPSERT_LOCK, [change.table.sql]);
    const { rows } = await this.#run(client, { sql: `${find.sql} FOR NO KEY UPDATE`, values: find.values });
    const insert = insertAfterCheck(check, rows);
    return insert ? { ...(await this.#run(client, insert)), inserted: true } : this.#run(client, query);
  }

  async #transaction<T>(
    context: AppContext,
    query: Pick<SqlQuery, 'writes' | 'isUserSql'> & { isBulk?: boolean },
    work: (client: PoolClient) => Promise<T>,
  ): Promise<T> {
    const { signal, budget } = context;
    const client = await this.#connect(signal);
    const socket = client.connection.stream;
    let received = 0;
    // pg keeps a whole result in memory, so an oversized one is cut off at the socket.
    const count = (chunk: Buffer): void => {
      received += chunk.length;
      if (received > 2 * LIMITS.outputBytes) socket.destroy(tooManyRows());
    };
    const timeOut = (): void => void socket.destroy(new Error('the time is up'));
    socket.on('data', count);
    signal.addEventListener('abort', timeOut);
    const stopWatching = pauseLargeResult(socket, context);
    let isSent = false;
    try {
      if (!this.#checkedClients.has(client)) await this.#rejectOwnStore(client);
      await client.query(`
        BEGIN ${query.writes ? '' : 'READ ONLY'};
        SET LOCAL statement_timeout = ${Math.max(Math.floor(budget.leftMs - SERVER_TIMEOUT_MARGIN_MS), 1)};
        SET LOCAL DateStyle = ISO; SET LOCAL bytea_output = hex; SET LOCAL extra_float_digits = 3`);
      // A bulk insert that is cut off before its commit has certainly changed nothing.
      isSent = !query.isBulk;
      const result = await work(client);
      isSent = true;
      await client.query(query.writes ? 'COMMIT' : 'ROLLBACK');
      await cleanUp(client, query.isUserSql ? ['DISCARD ALL'] : []);
      return result;
    } catch (error) {
      await cleanUp(client, ['ROLLBACK', 'DISCARD ALL']);
      throw this.#faultOf(error, signal, isSent && query.writes === true);
    } finally {
      socket.off('data', count);
      stopWatching();
      signal.removeEventListener('abort', timeOut);
      client.release(socket.destroyed);
    }
  }

  #connect(signal: AbortSignal): Promise<PoolClient> {
    return new Promise((resolve, reject) => {
      const fail = (error: unknown): void => reject(this.#faultOf(error, signal, false));
      if (signal.aborted) return fail(signal.reason);
      signal.addEventListener('abort', fail);
      this.#pool
        .connect()
        .then((client) => (signal.aborted ? client.release() : resolve(client)), fail)
        .finally(() => signal.removeEventListener('abort', fail));
    });
  }

  async #rejectOwnStore(client: PoolClient): Promise<void> {
    if ((await client.query(IS_COUNTERSIGN_STORE)).rowCount) {
      throw new Fault(
        'forbidden',
        "This is Countersign's own database, which no connection may reach. Keep your data in another database.",
      );
    }
    this.#checkedClients.add(client);
  }

  /** Encodes each value for the type that PostgreSQL will read it as, so that one rule serves every action. */
  async #valuesOf(client: PoolClient, query: SqlQuery): Promise<unknown[]> {
    const bindings = positionalValues(query);
    const types = bindings.length > 0 ? await this.#types.ofParameters(client, query.sql) : [];
    return bindings.map((binding, index) => encode(binding, types[index], query.writes === true));
  }

  async #resultOf(client: PoolClient, { fields, rows, rowCount, command }: QueryArrayResult): Promise<QueryResult> {
    const list = new RowList(fields.map(({ name }) => name));
    const types = await this.#types.byId(
      client,
      fields.map(({ dataTypeID }) => dataTypeID),
    );
    const split: (text: string) => unknown = pg.types.getTypeParser(TEXT_ARRAY as number);
    for (const cells of rows) {
      list.add(
        types.map(({ name, isArray }, index) =>
          decode(isArray && cells[index] ? split(cells[index]) : cells[index], name),
        ),
      );
    }
    return { rows: list.rows, changes: command === 'SELECT' ? 0 : (rowCount ?? 0) };
  }

  #faultOf(error: unknown, signal: AbortSignal, uncertain: boolean): Fault {
    if (error instanceof Fault) return error;
    const refusal = error instanceof pg.DatabaseError ? error : undefined;
    const code = refusal?.code ?? '';
    const serverMessage = ['PostgreSQL says:', `${messageOf(error)}.`, refusal?.detail, refusal?.hint]
      .filter(Boolean)
      .join(' ');
    if (code === '57014' || (!refusal && signal.aborted)) {
      const message = 'PostgreSQL did not finish in time. Check that it is up, ask for less, or allow it more time.';
      return new Fault('timed_out', message, { uncertain: uncertain && !refusal });
    }
    const advice = tlsAdvice(error);
    if (advice) return new Fault('unreachable', `PostgreSQL cannot be reached. ${advice}`, { uncertain });
    if (code.startsWith('28') || messageOf(error).startsWith('SASL:')) {
      return new Fault('reconnect_needed', `${serverMessage} Check the user and password in the connection's url.`);
    }
    // These errors end the session, possibly after the commit.
    if (!refusal || /^(08(?!P01)|57P|58|XX|3D|53300)/.test(code)) {
      const message = `PostgreSQL cannot be reached: ${messageOf(error)}. Check the url, and that it is up.`;
      return new Fault('unreachable', message, { uncertain });
    }
    if (code === '25006')
      return new Fault('invalid_sql', `${serverMessage} select is read-only: use execute to change data.`);
    const cause = code.startsWith('23') ? 'constraint_failed' : code.startsWith('42') ? 'invalid_sql' : 'app_error';
    const details = { sqlstate: code };
    return new Fault(cause, `${serverMessage} Nothing was changed. Correct the statement or its values.`, { details });
  }
}

/** `sent` are the columns of the statement's values, in their order. */
function refusedColumn({ column, where, detail }: pg.DatabaseError, sent: readonly Column[]): string | undefined {
  const position = /parameter \$(\d+)/.exec(where ?? '')?.[1];
  return column ?? sent[Number(position) - 1]?.name ?? /^Key \("?([^,"]+?)"?\)=/.exec(detail ?? '')?.[1];
}

/** The query's outcome is already known, so if the clean-up fails we just discard the connection. */
async function cleanUp(client: PoolClient, statements: string[]): Promise<void> {
  try {
    for (const statement of statements) await client.query(statement);
  } catch {
    client.connection.stream.destroy();
  }
}
