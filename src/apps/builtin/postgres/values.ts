import { readIsoDate } from '../../../core/dates.ts';
import { exactNumber, isObject, type Json, readJson, stringifyJson } from '../../../core/json.ts';
import { fromBytes, toBytes } from '../rows.ts';
import type { Binding } from '../sql/driver.ts';
import { invalidValue, readDecimal, requireBytes, requireDay, shortestFloat, toUtcTimestamp } from '../sql/values.ts';
import type { PgType } from './types.ts';

/** Each value in the text of a range or an array, or the whole text of a single value. */
const ITEMS = /[^[\](){},"]+/g;
const TIME_WITHOUT_ZONE = /^\s*\d[\d/.-]*([T ][\d:.]+)?\s*$/i;
const HEX_BYTES = /^\\x[\da-f]*$/i;

function number(text: string): Json {
  return Number.isFinite(Number(text)) ? Number(text) : text;
}

function timestamp(text: string): Json {
  const iso = text.replace(/^([\d-]+) /, '$1T').replace(/(:[\d.]+[+-]\d\d)$/, '$1:00');
  // Dates from before standard time zones have offsets with seconds, which ISO 8601 cannot express, so convert those to
  // UTC.
  const [, time, fraction = '', zone, sign, seconds] = /^(.{19})(\.\d+)?(([+-])\d\d:\d\d):(\d\d)$/.exec(iso) ?? [];
  const date = readIsoDate(`${time}${zone}`);
  if (!date) return iso;
  return new Date(date.time - Number(`${sign}${seconds}`) * 1000).toISOString().replace('.000Z', `${fraction}+00:00`);
}

function json(text: string): Json {
  return readJson(text, 'A JSON value');
}

/**
 * Decoders by type name. Other types, including dates, are left as the text that PostgreSQL returns, which loses
 * nothing.
 */
const DECODERS = new Map<string, (text: string) => Json>([
  ['bool', (text) => text === 't'],
  // char(n) is padded with spaces, which PostgreSQL itself ignores in comparisons and drops in a cast to text.
  ['bpchar', (text) => text.replace(/(?<! ) +$/, '')],
  ['bytea', (text) => fromBytes(Buffer.from(text.slice(2), 'hex'))],
  ['float4', (text) => (Number.isFinite(Number(text)) ? shortestFloat(Number(text)) : text)],
  ['float8', number],
  ['int2', Number],
  ['int4', Number],
  ['int8', exactNumber],
  ['json', json],
  ['jsonb', json],
  ['numeric', readDecimal],
  ['timestamp', timestamp],
  ['timestamptz', timestamp],
]);

/** `cell` is text, or lists of text for an array of the type. */
export function decode(cell: unknown, type: string): Json {
  if (Array.isArray(cell)) return cell.map((item) => decode(item, type));
  if (typeof cell !== 'string') return null;
  const decoder = DECODERS.get(type);
  return decoder ? decoder(cell) : cell;
}

/** `type` is absent if the statement has no placeholder for the value. PostgreSQL then rejects the statement. */
export function encode(binding: Binding, type: PgType | undefined, writes: boolean): unknown {
  const { value } = binding;
  if (value === null || !type) return null;
  const { name, isArray } = type;
  const isJson = name === 'json' || name === 'jsonb';
  const one = (item: Json): unknown => {
    if (item === null) return null;
    // Text for a JSON type is JSON already, as it is in any SQL client.
    if (isJson) return typeof item === 'string' ? item : stringifyJson(item);
    if (name === 'bytea') return typeof item === 'string' && HEX_BYTES.test(item) ? item : requireBytes(binding, item);
    if (typeof item === 'object') return (name === 'text' && toBytes(item)) || stringifyJson(item);
    if (name === 'date' && writes && !binding.allowsLoss) requireDay(binding, String(item));
    return withExplicitZone(String(item), name, binding);
  };
  const each = (item: Json): unknown => (Array.isArray(item) && !isJson ? item.map(each) : one(item));
  if (!isArray) return one(value);
  if (isObject(value)) throw invalidValue(binding, 'goes into an array. Give a list.');
  return Array.isArray(value) ? value.map(each) : withExplicitZone(String(value), name, binding);
}

/**
 * Makes the time zone explicit, treating a time without one as UTC. PostgreSQL would otherwise use the session's zone,
 * and would drop the offset for a type without zones. We do not change the session's zone, because the database's
 * defaults and triggers may rely on it.
 */
function withExplicitZone(text: string, type: string, binding: Binding): string {
  if (/^(timestamp|ts(multi)?range)$/.test(type)) return text.replace(ITEMS, toUtcTimestamp);
  if (/^(timestamptz|timetz|tstz(multi)?range)$/.test(type)) {
    const hasNoZone = (item: string): boolean => TIME_WITHOUT_ZONE.test(type === 'timetz' ? `0 ${item}` : item);
    return text.replace(ITEMS, (item) => (hasNoZone(item) ? `${item}${item.includes(':') ? '' : ' '}+00` : item));
  }
  if (type === 'time' && !binding.allowsLoss && /:[\d.]+ ?[+-][0:]*[1-9]/.test(text)) {
    throw invalidValue(binding, 'has an offset that a time without a zone would lose. Give the time alone.');
  }
  return text;
}
