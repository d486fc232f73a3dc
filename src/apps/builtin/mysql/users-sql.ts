import { readIsoDate } from '../../../core/dates.ts';
import { Fault, isFault } from '../../../core/fault.ts';
import type { AppContext } from '../../app.ts';
import { type Binding, firstKeyword, type QueryResult, type SqlQuery } from '../sql/driver.ts';
import { invalidValue, toUtcTimestamp } from '../sql/values.ts';
import type { MysqlDatabase, TransactionMode } from './database.ts';

const WRITE_VERBS = ['INSERT', 'UPDATE', 'DELETE', 'REPLACE'];
/** After any other statement, such as USE or SET ROLE, even a reset does not restore the session. */
const DATA_VERBS = ['SELECT', 'WITH', ...WRITE_VERBS];
/** The error codes for a truncated value and for a value of the wrong type. */
const REFUSED_VALUE = [1265, 1292];
/**
 * Each timestamp costs two more attempts of the statement, and even a rolled-back attempt uses up auto-increment keys.
 */
const MAX_ZONED_TIMESTAMPS = 20;
const REFUSED_MARK = /incorrect (?:datetime|timestamp) value: 'value (\d+)'/i;

/**
 * Runs a statement that a user wrote.
 *
 * MariaDB rejects timestamps with a time zone, and does not tell us which parameters it will read as timestamps. The
 * same string might be meant for a text column, where it must stay unchanged. So we convert a value to UTC only after
 * the server has rejected it as a timestamp, and then retry the statement, which was rolled back.
 */
export async function runUserSql(database: MysqlDatabase, context: AppContext, query: SqlQuery): Promise<QueryResult> {
  const { sql, writes } = query;
  // A read-only transaction still lets a query write its result to a file on the server.
  if (!writes && /(OUT|DUMP)FILE\b/i.test(sql)) {
    throw new Fault('invalid_sql', 'select is read-only, so it takes no OUTFILE or DUMPFILE. Use execute for those.');
  }
  const verb = firstKeyword(sql);
  const isData = DATA_VERBS.includes(verb);
  const mode: TransactionMode = {
    writes,
    mayCommit: verb === 'CALL',
    afterwards: isData || !writes ? 'reset' : 'close',
  };
  for (let { values } = query; ; ) {
    try {
      return await database.transaction(context, mode, async (session) => {
        const { rows, changes } = await session.run({ ...query, values });
        return { rows, changes: rows.length > 0 && WRITE_VERBS.includes(verb) ? rows.length : changes };
      });
    } catch (error) {
      // Any other statement may have committed some of its work before it failed, so it is never sent again.
      const mayBeTime =
        isData && isFault(error) && !error.uncertain && REFUSED_VALUE.includes(Number(error.details?.errno));
      const position = mayBeTime
        ? await findRejectedTimestamp(database, context, mode, { ...query, values })
        : undefined;
      const time = position === undefined ? undefined : values[position];
      if (!time || !hasZone(time)) throw error;
      if (values.filter(hasZone).length > MAX_ZONED_TIMESTAMPS) {
        throw invalidValue(
          time,
          `is one of over ${MAX_ZONED_TIMESTAMPS} times with a zone. Give that many in UTC, and without a zone.`,
        );
      }
      values = values.map((each) => (each === time ? { ...time, value: toUtcTimestamp(String(time.value)) } : each));
    }
  }
}

function hasZone({ value }: Binding): boolean {
  return readIsoDate(value)?.hasZone === true;
}

/**
 * Returns the index of a value with a time zone that the server reads as a timestamp. The server's error does not
 * always identify the value, so we run the statement with a numbered marker in place of each candidate. The error then
 * quotes the marker, and the transaction is rolled back.
 */
async function findRejectedTimestamp(
  database: MysqlDatabase,
  context: AppContext,
  mode: TransactionMode,
  query: SqlQuery,
): Promise<number | undefined> {
  if (!query.values.some(hasZone)) return undefined;
  const values = query.values.map((each, index) => (hasZone(each) ? { ...each, value: `value ${index}` } : each));
  const refusal = await database
    .transaction(context, mode, async (session) => {
      await session.run({ ...query, values });
      throw new Fault('app_error', 'MySQL refused a value of the statement. Correct the statement or its values.');
    })
    .catch((fault: Fault) => fault);
  if (refusal.uncertain) throw refusal;
  const [, position] = REFUSED_MARK.exec(refusal.message) ?? [];
  return position === undefined ? undefined : Number(position);
}
