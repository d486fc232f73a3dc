import { parse, stringify } from 'lossless-json';
import { Fault, messageOf } from './fault.ts';
import { LIMITS } from './limits.ts';

/** An integer beyond 2^53 is a bigint, so that it arrives as it was sent. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json | undefined };

const MAY_HOLD_LARGE_INTEGER = /(?:^|[:,[])\s*-?\d{16}/;

/** Spreadsheets and decimal columns write a whole number with a fraction of zeros, so `7.0` counts as one. */
const WHOLE_NUMBER = /^(-?\d+)(?:\.0*)?$/;

export function exactNumber(text: string): number | bigint {
  const value = Number(text);
  const digits = Number.isSafeInteger(value) ? undefined : WHOLE_NUMBER.exec(text)?.[1];
  return digits === undefined ? value : BigInt(digits);
}

/** For text that we wrote. Text from outside goes through `readJson`. */
export function parseJson<T = Json>(text: string): T {
  const plain = JSON.parse(text);
  if (!MAY_HOLD_LARGE_INTEGER.test(text)) return plain;
  return withExactIntegers(
    plain,
    parse(text, null, { parseNumber: exactNumber, onDuplicateKey: (d) => d.newValue }),
  ) as T;
}

// The exact parser would let a "__proto__" key set a prototype, so only its integers are taken over.
function withExactIntegers(plain: unknown, exact: unknown): unknown {
  if (typeof plain === 'number') return typeof exact === 'bigint' ? exact : plain;
  if (typeof plain !== 'object' || plain === null) return plain;
  const target = plain as Record<string, unknown>;
  for (const key of Object.keys(target)) {
    target[key] = withExactIntegers(target[key], (exact as Record<string, unknown> | undefined)?.[key]);
  }
  return plain;
}

/** Parses text from outside. `what` names it in the error, such as "The request body". */
export function readJson(text: string, what: string): Json {
  let value: Json;
  try {
    value = parseJson(text);
  } catch (error) {
    if (error instanceof RangeError) throw tooDeep(what);
    throw new Fault('invalid_json', `${what} is not valid JSON: ${messageOf(error)}. Correct it and send it again.`);
  }
  checkJson(value, what);
  return value;
}

/** Refuses what could not be stored as it is: deep nesting, and a number such as 1e400, which would be written as null. */
export function checkJson(value: unknown, what: string, depth = 0): void {
  if (typeof value === 'number' && !Number.isFinite(value)) {
    throw new Fault('invalid_json', `${what} has a number beyond ±1.79e308, which cannot be kept. Send it as text.`);
  }
  if (typeof value !== 'object' || value === null) return;
  if (depth >= LIMITS.jsonDepth) throw tooDeep(what);
  for (const item of Object.values(value)) checkJson(item, what, depth + 1);
}

function tooDeep(what: string): Fault {
  return new Fault('too_large', `${what} is nested more than ${LIMITS.jsonDepth} levels deep. Flatten it.`);
}

export function stringifyJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, null, indent) ?? 'null';
  } catch (error) {
    // The native call refuses a bigint with a TypeError. A RangeError means that the text is too long or too deep.
    if (!(error instanceof TypeError)) throw error;
    return stringify(value, null, indent) ?? 'null';
  }
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Reads a key that a user chose, which may be "constructor" or "__proto__". */
export function own<T>(table: Readonly<Record<string, T>>, key: string): T | undefined {
  return Object.hasOwn(table, key) ? table[key] : undefined;
}

/** A value as a person reads it: text as it is, anything else as JSON. */
export function asText(value: unknown): string {
  return typeof value === 'string' ? value : stringifyJson(value);
}

/** A value quoted in a message, cut to a length that a message can carry. */
export function quote(value: unknown): string {
  const text = stringifyJson(value);
  return text.length > 80 ? `${text.slice(0, 79)}…` : text;
}

/** A copy with every object's keys in order. A model that repeats a call may write its arguments in another order. */
export function sortedKeys(value: Json | undefined): Json | undefined {
  if (Array.isArray(value)) return value.map((item) => sortedKeys(item) ?? null);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.keys(value)
      .sort()
      .map((key) => [key, sortedKeys(value[key])]),
  );
}
