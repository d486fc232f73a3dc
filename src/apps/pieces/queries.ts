import type { KeepAsData } from '../app.ts';
import { keepMongodbData } from './mongodb-data.ts';
import { keepArgumentAsData, keepColumnAsData } from './mysql-data.ts';
import type { Properties } from './protocol.ts';

const TEXT_TYPES = new Set(['SHORT_TEXT', 'LONG_TEXT']);
const QUERY_KEY =
  /^(?:raw_?|select_?)?(?:sql(?:_?text|_?query|_?statement)?|query|statement|condition|where(?:_?clause)?|order_?by|mutation)$/i;
/** Languages in which values can be passed apart from the query. */
const LANGUAGE = /sql|postgres|oracle|snowflake|bigquery|redshift|clickhouse|duckdb|surreal|n1ql|cypher|graphql/i;
const VALUES_KEY = /^(args|arguments|binds|params|parameters|variables)$/i;

/**
 * If the property is a query, returns advice on where to put its values. Pieces have no property type for queries, so
 * we recognise one by its key, provided that the piece, the action or the property names a query language. `subject`
 * holds the names of the piece and the action.
 */
export function queryAdvice(key: string, properties: Properties, subject: string): string | undefined {
  const { type = '', displayName = '', description = '' } = properties[key] ?? {};
  // Snowflake takes a list of statements.
  const isQuery = TEXT_TYPES.has(type)
    ? QUERY_KEY.test(key)
    : type === 'ARRAY' && /^(sql_?texts|queries|statements)$/i.test(key);
  if (!isQuery || !LANGUAGE.test(`${subject} ${key} ${displayName} ${description}`)) return undefined;
  const values = Object.keys(properties).find((other) => VALUES_KEY.test(other));
  return values
    ? `Mark each value with a placeholder, and put the values in "${values}".`
    : 'A value inserted here could change the query.';
}

/** For the pieces that would read some values as part of their query. `subject` begins with the piece's name. */
export function keepAsDataOf(key: string, subject: string): KeepAsData | undefined {
  if (subject.startsWith('MongoDB '))
    return ['query', 'filter', 'update', 'projection', 'pipeline'].includes(key) ? keepMongodbData : undefined;
  if (!subject.startsWith('MySQL ')) return undefined;
  if (key === 'args') return keepArgumentAsData;
  return key === 'values' ? keepColumnAsData : undefined;
}
