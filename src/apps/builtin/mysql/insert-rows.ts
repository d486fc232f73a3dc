import { Fault, messageOf } from '../../../core/fault.ts';
import type { AppContext } from '../../app.ts';
import { type BatchSession, insertInBatches } from '../sql/batches.ts';
import { columnsGiven, encodeRows } from '../sql/bulk.ts';
import { type BulkInsert, bindingsOf, type Driver } from '../sql/driver.ts';
import { checkOverwritten } from '../sql/overwritten.ts';
import { quote } from './catalog.ts';
import { faultOf, type MysqlDatabase } from './database.ts';
import { encode, type MysqlParameter } from './values.ts';

const ENGINE_WITHOUT_TRANSACTIONS = `
  SELECT engine AS engine FROM information_schema.tables JOIN information_schema.engines USING (engine)
  WHERE table_schema = DATABASE() AND table_name = ? AND transactions = 'NO'`;
const OUT_OF_RANGE = 1690;

export async function insertRows(
  driver: Driver,
  database: MysqlDatabase,
  context: AppContext,
  insert: BulkInsert,
): Promise<number> {
  const { table, rows } = insert;
  const encoded = await encodeRows(insert, columnsGiven(insert), encode);
  // The reset frees the prepared statements, which are large, and clears the count.
  return database.transaction(context, { writes: true, afterwards: 'reset' }, async (session) => {
    const [found] = (await session.run({ sql: ENGINE_WITHOUT_TRANSACTIONS, values: bindingsOf([table.id]) })).rows;
    if (found) {
      throw new Fault(
        'unsupported',
        `${table.id} is a ${found.engine} table, which could not undo a failed insert. Convert it to InnoDB, or use insertRow in a loop.`,
      );
    }
    await checkOverwritten(insert, ({ sql, values }) => session.run({ sql: `${sql} FOR UPDATE`, values }));
    await session.command('SET @skipped = 0');
    const batches: BatchSession = {
      command: (sql) => session.command(sql),
      insert: async (sql, values) => (await session.runEncoded(sql, values as MysqlParameter[])).changes,
      conflictClause: (names) => conflictClause(insert, names),
      refusalOf: (error) => refusalOf(error, insert, context.signal),
    };
    await insertInBatches(driver, batches, insert, encoded);
    const [count] = await session.command<{ skipped: unknown }>('SELECT @skipped AS skipped');
    return rows.length - Number(count?.skipped);
  });
}

function conflictClause({ onConflict, key }: BulkInsert, names: readonly string[]): string {
  if (onConflict === 'fail') return '';
  const first = quote(names[0] as string);
  const unchangedAfter = (test: string): string =>
    ` ON DUPLICATE KEY UPDATE ${first} = IF(${test}, ${first}, ${first})`;
  // INSERT IGNORE would also let through values that do not fit. The server's own count takes a skipped row for a written one.
  if (onConflict === 'skip') return unchangedAfter('@skipped := @skipped + 1');
  // MySQL updates the row that conflicts on any unique index, which may be another row than the key names. It has no
  // way to raise an error here but a calculation that overflows.
  const isSameKey = key.map(quote).map((name) => `${name} <=> VALUES(${name})`);
  const changes = names.filter((name) => !key.includes(name)).map(quote);
  const guard = unchangedAfter(`EXP(1000 * (NOT (${isSameKey.join(' AND ')})))`);
  return [guard, ...changes.map((name) => `${name} = VALUES(${name})`)].join(', ');
}

function refusalOf(error: unknown, { key }: BulkInsert, signal: AbortSignal): ReturnType<BatchSession['refusalOf']> {
  const message = messageOf(error);
  if ((error as { errno?: number }).errno === OUT_OF_RANGE && message.includes('exp(1000')) {
    const cause = `Another row, with a different ${key.join(' and ')}, already has one of its unique values.`;
    return { fault: new Fault('constraint_failed', `${cause} Nothing was changed. Correct the values.`) };
  }
  const fault = faultOf(error, signal, false);
  if (fault.code !== 'constraint_failed' && fault.code !== 'app_error') return undefined;
  const column = /(?:[Cc]olumn|Field) (?:`[^`]*`\.)*['`]([^'`]+)['`]/.exec(message)?.[1];
  // The server counts the rows of its statement, which by now has only one.
  return { fault: fault.with({ message: fault.message.replace(' at row 1', '') }), column };
}
