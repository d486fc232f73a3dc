// OpenAPI's styles: the ways of writing a value into a path, a query, a header, a cookie or a form.
import { Fault } from '../../core/fault.ts';
import { asText, isObject, type Json, quote, stringifyJson } from '../../core/json.ts';
import { bracketedPairs, formPairs, jsonPairs, percentEncode } from '../builtin/http/form.ts';
import type { ApiInput } from './definition.ts';

export interface InputValue {
  /** `language` is that of the workflow's version, where a workflow makes the request. */
  input: ApiInput & { language?: number };
  value: Json;
}

const DELIMITERS: Record<string, string> = { spaceDelimited: ' ', pipeDelimited: '|', tabDelimited: '\t' };

/** Serialises the `simple` and delimited styles as one string. `write` encodes each item. */
export function serializeJoined(
  { input, value }: InputValue,
  write = (text: string): string => text,
  separator = ',',
): string {
  // Text for a number, or for a property of a form, is JSON already.
  const isJsonText = input.field.type === 'number' || input.place === 'property';
  if (input.style === 'json') return write(isJsonText ? asText(value) : stringifyJson(value));
  const special = DELIMITERS[input.style ?? ''];
  const delimiter = special === undefined ? separator : write(special);
  const writeItem = (item: Json = null): string => write(asText(item));
  if (Array.isArray(value)) return value.map(writeItem).join(delimiter);
  if (!isObject(value)) return writeItem(value);
  const members = Object.entries(value).map(([key, item]) => [write(key), writeItem(item)]);
  return members.map((member) => member.join(input.explode ? '=' : delimiter)).join(delimiter);
}

export function serializePathSegment(given: InputValue): string {
  const { style, explode = false, field } = given.input;
  if (style === 'matrix') return `;${serializePairs({ ...given, input: { ...given.input, explode } }).join(';')}`;
  const segment =
    style === 'label'
      ? `.${serializeJoined(given, percentEncode, explode ? '.' : ',')}`
      : serializeJoined(given, percentEncode);
  if (!['', '.', '..'].includes(segment)) return segment;
  throw new Fault(
    'invalid_parameters',
    `${field.key} is ${quote(given.value)}, which would lead to another path. Nothing was sent. Give it a real value.`,
  );
}

/** Whether a list or object is written as one value, and not as one for each of its items. */
export function isJoined({ style = 'form', explode = style === 'form' }: ApiInput): boolean {
  return style === 'json' || (style !== 'deepObject' && !explode);
}

/** The `form` style and its variants, as `name=value` pairs. */
export function serializePairs(given: InputValue, charset?: string): string[] {
  const { input, value } = given;
  const { name, place, style, explode } = input;
  const encode = (text: string): string => percentEncode(text, charset);
  if (style === 'deepObject') return bracketedPairs(name, value, charset);
  if (isJoined(input)) return [`${encode(name)}=${serializeJoined(given, encode)}`];
  if (input.language === 1) {
    // In workflow language 1, an object's own name is always dropped, and nested values are sent as JSON text.
    if (!isObject(value)) return jsonPairs(name, value, charset);
    return Object.entries(value).flatMap(([key, item]) => jsonPairs(key, asText(item), charset));
  }
  // The `form` style drops an object's own name. In a form body we do that only if the description sets a style or
  // `explode`.
  const isInBody = place === 'property' || place === 'body';
  if (!isObject(value) || (isInBody && style === undefined && explode === undefined))
    return formPairs(name, value, charset);
  return Object.entries(value).flatMap(([key, item]) => formPairs(key, item, charset));
}
