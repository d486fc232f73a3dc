import type { FieldPacket } from 'mysql2';
import { readBoolean } from '../../../core/booleans.ts';
import { readIsoDate } from '../../../core/dates.ts';
import { exactNumber, type Json, readJson, stringifyJson } from '../../../core/json.ts';
import { readNumber } from '../../../core/numbers.ts';
import { fromBytes } from '../rows.ts';
import type { Binding } from '../sql/driver.ts';
import {
  bytesOf,
  invalidValue,
  readDecimal,
  requireBytes,
  shortestFloat,
  toUtcTimestamp,
  trimFloatError,
} from '../sql/values.ts';

export type MysqlParameter = string | number | boolean | Buffer | null;

/** The ids that the protocol gives to types. */
const TYPES = { tiny: 1, float: 4, timestamp: 7, bigint: 8, time: 11, datetime: 12, bit: 16, json: 245, decimal: 246 };

/**
 * Numbers are sent as strings. MySQL converts a string exactly for a numeric column, whereas it compares a text column
 * with a number as floats, so 1.1 would match "1.10".
 */
export function encode(binding: Binding): MysqlParameter {
  const { value, column } = binding;
  if (value === null) return null;
  if (column?.kind === 'bytes') return bytesFor(binding, column.type);
  if (typeof value === 'object') return (column?.kind !== 'json' && bytesOf(value)) || stringifyJson(value);
  const text = String(value);
  switch (column?.kind) {
    case 'text':
      return textFor(binding, column.type);
    case 'json':
      return text;
    case 'decimal':
      return typeof value === 'number' ? trimFloatError(value, column.scale) : text;
    case 'boolean':
      return readBoolean(value) ?? text;
    case 'date':
      return readIsoDate(text) ? text.trim().slice(0, 10) : text;
    case 'timestamp':
      return datetimeOf(text, column.type);
    case 'float': {
      const number = readNumber(value);
      // A FLOAT is compared as a double, so 0.1 finds it only when rounded in the same way.
      const isSingle = /^float( |$)/.test(column.type) && number !== undefined;
      return isSingle && Number.isFinite(Math.fround(Number(number))) ? Math.fround(Number(number)) : text;
    }
    default:
      if (column?.type.startsWith('year') && /^[1-9]\d?$|^0$/.test(text)) {
        throw invalidValue(binding, 'a YEAR column would move into another century. Write all four digits.');
      }
      return typeof value === 'boolean' ? value : text;
  }
}

/**
 * Refuses bare digits for the two types that would misread them: TIME reads "1030" as 00:10:30, and SET reads "1" as
 * its first member.
 */
function textFor(binding: Binding, type: string): string {
  const text = String(binding.value);
  if (!/^\s*-?[\d.]+\s*$/.test(text)) return text;
  if (/^time\b/.test(type)) throw invalidValue(binding, 'is no time. Write it with colons, as in 10:30:00.');
  if (type.startsWith('set(') && !type.includes(`'${text}'`))
    throw invalidValue(binding, `is no member of its column, a ${type}. Name the members, with commas between them.`);
  return text;
}

function bytesFor(binding: Binding, type: string): Buffer {
  const bytes = requireBytes(binding);
  const [, size] = /^binary\((\d+)\)/.exec(type) ?? [];
  if (size === undefined || bytes.length === Number(size)) return bytes;
  throw invalidValue(binding, `has ${bytes.length} bytes, and its column holds exactly ${size}. Give that many.`);
}

/**
 * Truncates fractional seconds to the column's precision. MariaDB truncates them and MySQL rounds them, and both
 * compare with the full value.
 */
function datetimeOf(text: string, type: string): string {
  const digits = Number(/\((\d)\)/.exec(type)?.[1] ?? 0);
  if (!readIsoDate(text)) return text;
  return toUtcTimestamp(text).replace(/\.\d+/, (fraction) => (digits > 0 ? fraction.slice(0, digits + 1) : ''));
}

/** MariaDB's JSON type is text with a constraint, and is reported only in `extendedFormat`. */
export function isJson({ columnType, extendedFormat }: FieldPacket): boolean {
  return columnType === TYPES.json || extendedFormat === 'json';
}

export function decode(cell: unknown, field: FieldPacket): Json {
  if (cell === null) return null;
  if (isJson(field)) return readJson(String(cell), 'A JSON value');
  switch (field.columnType) {
    case TYPES.tiny:
      // BOOLEAN is an alias for TINYINT(1). Templates treat 0 as true, so a flag must be decoded as a boolean.
      return field.columnLength === 1 && (cell === 0 || cell === 1) ? cell === 1 : (cell as number);
    case TYPES.bit: {
      const bits = BigInt(`0x${(cell as Buffer).toString('hex')}`);
      return field.columnLength === 1 ? bits === 1n : exactNumber(String(bits));
    }
    case TYPES.bigint:
      return exactNumber(String(cell));
    case TYPES.decimal:
      return readDecimal(String(cell));
    case TYPES.float:
      return shortestFloat(cell as number);
    case TYPES.time:
    case TYPES.datetime:
      return isoOf(String(cell));
    case TYPES.timestamp:
      return `${isoOf(String(cell))}+00:00`;
    default:
      return Buffer.isBuffer(cell) ? fromBytes(cell) : (cell as Json);
  }
}

function isoOf(text: string): string {
  return text.replace(' ', 'T').replace(/\.\d+$/, (fraction) => fraction.replace(/\.?0*$/, ''));
}
