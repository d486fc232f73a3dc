// How values are written into a query or a URL-encoded form, for the HTTP app and for OpenAPI apps alike.
import { encodeText } from '../../../core/charsets.ts';
import { Fault } from '../../../core/fault.ts';
import { asText, type Json, quote } from '../../../core/json.ts';

/**
 * One field as `name=value` pairs. A list of plain values repeats the name. Anything else that is nested is written
 * with brackets, as in `metadata[order]=7` and `items[0][price]=5`, which is how Stripe, PHP and Express read it.
 */
export function formPairs(name: string, value: Json | undefined, charset?: string): string[] {
  const isPlainList = Array.isArray(value) && !value.some(isNested);
  return (isPlainList ? value : [value]).flatMap((item) => bracketedPairs(name, item, charset));
}

/**
 * Like `formPairs`, but sends nested values as JSON text. Workflows published in language 1 rely on this, since a
 * service that expects a JSON filter would ignore one in brackets.
 */
export function jsonPairs(name: string, value: Json | undefined, charset?: string): string[] {
  return [value].flat().flatMap((item) => bracketedPairs(name, asText(item ?? ''), charset));
}

/** Like `formPairs`, but writes every list with indexes. */
export function bracketedPairs(name: string, value: Json | undefined, charset?: string): string[] {
  if (!isNested(value)) return [`${percentEncode(name, charset)}=${percentEncode(asText(value ?? ''), charset)}`];
  return Object.entries(value).flatMap(([key, item]) => bracketedPairs(`${name}[${key}]`, item, charset));
}

function isNested(value: Json | undefined): value is Json & object {
  return typeof value === 'object' && value !== null;
}

export function percentEncode(text: string, charset?: string): string {
  if (!/[^ -~]/.test(text)) return encodeURIComponent(text);
  return requireBytes(text, charset)
    .toString('latin1')
    .replace(/[^\w.!~*'()-]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`);
}

/** `text` in the charset that its request declares, or else in UTF-8. */
export function requireBytes(text: string, charset?: string): Buffer {
  const bytes = encodeText(text, charset);
  if (bytes) return bytes;
  throw new Fault(
    'invalid_request',
    `${quote(text)} cannot be written in ${quote(charset)}, the charset that the Content-Type names. Nothing was sent. Use charset=utf-8.`,
  );
}
