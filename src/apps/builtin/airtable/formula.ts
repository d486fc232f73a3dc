import { readBoolean } from '../../../core/booleans.ts';
import { readIsoDate } from '../../../core/dates.ts';
import { Fault } from '../../../core/fault.ts';
import { type Json, quote } from '../../../core/json.ts';
import { readNumber } from '../../../core/numbers.ts';
import { type AirtableColumn, shapeOf } from './schema.ts';

const ESCAPES: Record<string, string> = { '\\': '\\\\', "'": "\\'", '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/**
 * Builds a formula that matches records whose `column` equals `value`. The value is escaped, so it cannot change the
 * formula.
 */
export function equals(column: AirtableColumn, value: Json): string {
  const cell = fieldReference(column);
  const refuse = (kind: string): never => {
    throw new Fault(
      'invalid_parameters',
      `value needs ${kind} to match "${column.name}", and ${quote(value)} is not that.`,
    );
  };
  switch (shapeOf(column).type) {
    case 'number': {
      const number = readNumber(value) ?? refuse('a number');
      // In a formula, an empty cell equals 0.
      return number === 0 ? `AND(${cell}=0,${cell}&''!='')` : `${cell}=${number}`;
    }
    case 'boolean':
      return `${cell}=${(readBoolean(value) ?? refuse('true or false')) ? 'TRUE()' : 'FALSE()'}`;
    case 'date':
      return `${cell}=${dateLiteral((readIsoDate(value) ?? refuse('a date such as 2027-03-01')).time)}`;
    default:
      return `${cell}=${typeof value === 'object' ? refuse('text') : stringLiteral(String(value))}`;
  }
}

export function createdAfter(time: number): string {
  return `IS_AFTER(CREATED_TIME(),${dateLiteral(time)})`;
}

/** Refers to the field by name, because `filterByFormula` does not reliably accept a field id. */
function fieldReference({ name }: AirtableColumn): string {
  if (!name.includes('\\') && name.split('}').length <= 2) return `{${name.replace('}', '\\}')}}`;
  throw new Fault(
    'invalid_parameters',
    `An Airtable formula cannot name the field "${name}", for its backslash or its braces. Rename it, or search another.`,
  );
}

function stringLiteral(text: string): string {
  return `'${text.replace(/[\\'\n\r\t]/g, (character) => ESCAPES[character] ?? character)}'`;
}

function dateLiteral(time: number): string {
  return `DATETIME_PARSE('${new Date(time).toISOString()}')`;
}
