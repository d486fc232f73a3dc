import { readIsoDate } from '../../../core/dates.ts';
import { Fault, isFault } from '../../../core/fault.ts';
import type { AppContext } from '../../app.ts';
import { type Binding, firstKeyword, type Query, type QueryResult } from '../sql/driver.ts';
import { invalidValue, toUtcTimestamp } from '../sql/values.ts';
import type { Database, Mode } from './database.ts';

const WRITE_VERBS = ['INSERT', 'UPDATE', 'DELETE', 'REPLACE'];
/** After any other statement, such as USE or SET ROLE, not even a reset makes the session as it was. */
const DATA_VERBS = ['SELECT', 'WITH', ...WRITE_VERBS];
/** The errors that a value was cut, and that it is not of its type. */
const REFUSED_VALUE = [1265, 1292];
/** Each time costs two more tries of the statement, and a try that is undone still uses up automatic keys. */
const MOST_TIMES = 20;
const REFUSED_MARK = /incorrect (?:datetime|timestamp) value: 'value (\d+)'/i;

/**
 * Runs a statement that a user wrote.
 *
 * MariaDB takes no zone in a time, and does not say which values it will read as times. The same text may be meant for
 * a text column, where it must stay as it is. So a value is put on the UTC clock only once the server has refused it as
 * a time, and the statement, which was rolled back, is then sent again.
 */
export async function runUserSql(database: Database, context: AppContext, query: Query): Promise<QueryResult> {
  const { sql, writes } = query;
  // A read-only transaction still lets a query write its result to a file on the server.
  if (!writes && /(OUT|DUMP)FILE\b/i.test(sql)) {
    throw new Fault('invalid_sql', 'select is read-only, so it takes no OUTFILE or DUMPFILE. Use execute for those.');
  }
  const verb = firstKeyword(sql);
  const isData = DATA_VERBS.includes(verb);
  const mode: Mode = { writes, mayCommit: verb === 'CALL', afterwards: isData || !writes ? 'reset' : 'close' };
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
      const place = mayBeTime ? await placeOfTime(database, context, mode, { ...query, values }) : undefined;
      const time = place === undefined ? undefined : values[place];
      if (!time || !hasZone(time)) throw error;
      if (values.filter(hasZone).length > MOST_TIMES) {
        throw invalidValue(
          time,
          `is one of over ${MOST_TIMES} times with a zone. Give that many in UTC, and without a zone.`,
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
 * Finds a value with a zone that the server reads as a time. Its error does not always say which it refused, so the
 * statement is tried with a numbered mark in place of each such value. The server quotes the mark, and all is undone.
 */
async function placeOfTime(
  database: Database,
  context: AppContext,
  mode: Mode,
  query: Query,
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
  const [, place] = REFUSED_MARK.exec(refusal.message) ?? [];
  return place === undefined ? undefined : Number(place);
}
