// The title of an ask whose source gives it none. It is worked out from the present arguments, so it follows an edit.
// The stored title has no arguments, and is the one to use where they may not be shown.
import { wordsOfName } from '../core/credential-names.ts';
import { isObject, type Json, type JsonObject } from '../core/json.ts';
import type { Ask } from './ask.ts';
import { rowCountOf } from './bulk-rows.ts';
import { countOfRows, withoutRows } from './row-change.ts';
import { factsOfFile } from './shown-files.ts';

const MAX_VALUES = 4;
const NAME_CHARACTERS = 30;
const VALUE_CHARACTERS = 40;
/** No further value is added once they are this long together. */
const ENOUGH_CHARACTERS = 60;
const MAX_DEPTH = 2;

/** A title ends up in mail subjects and in a browser's history, so whatever may be a credential is left out. */
const SECRET_NAME =
  /secret|token|passw|passphrase|passcode|credential|cookie|signature|authorization|apikey|\b(pass|pwd|pin|otp|key|auth|jwt|bearer|session|headers?|env|cvv|cvc|ssn|iban|card)\b/;
/** Tokens, but also the opaque ids and the card numbers that tell a reader nothing. */
const OPAQUE = /(?=[\w+=-]*\d)[A-Za-z\d+=]{12,}|[\w+=-]{28,}|(\d{4}[ -]){3}/;
/** The user and password of a URL, and its query and fragment. */
const URL_SECRETS = /(?<=\/\/)[^/\s]*@|(?<=\/[^\s?#]*)[?#]\S*/g;

export function titleOf(ask: Ask): string {
  const { is_untitled, arguments: values = {}, rows_key } = ask.content;
  if (!is_untitled) return ask.title;
  const count = rowCountOf(ask);
  const parts = count === undefined ? [] : [countOfRows(count)];
  for (const part of partsOf(withoutRows(values, rows_key), 0)) {
    parts.push(part);
    if (parts.length === MAX_VALUES || parts.join(', ').length >= ENOUGH_CHARACTERS) break;
  }
  if (parts.length === 0) return ask.title;
  return ask.title.endsWith('?') ? `${ask.title} (${parts.join(', ')})` : `${ask.title}: ${parts.join(', ')}`;
}

/** Plain values come before those in groups, so that a table's name comes before its columns. */
function* partsOf(values: JsonObject, depth: number): Generator<string> {
  const entries = Object.entries(values).filter(([name]) => !SECRET_NAME.test(wordsOfName(name)));
  for (const [name, value = null] of entries) {
    const text = textOf(value);
    if (text) yield `${clip(name, NAME_CHARACTERS)} ${text}`;
  }
  if (depth === MAX_DEPTH) return;
  for (const [, value] of entries) if (isObject(value) && !factsOfFile(value)) yield* partsOf(value, depth + 1);
}

function textOf(value: Json): string | undefined {
  if (Array.isArray(value)) {
    const first = textOf(value[0] ?? null);
    return first && value.length > 1 ? `${first} and ${value.length - 1} more` : first;
  }
  const plain = typeof value === 'object' ? factsOfFile(value)?.filename : typeof value !== 'boolean' && String(value);
  if (!plain) return undefined;
  const text = plain.slice(0, 10 * VALUE_CHARACTERS).replace(URL_SECRETS, '');
  // Text that speaks of a secret, such as a JSON body or a statement, may well hold it.
  return OPAQUE.test(text) || SECRET_NAME.test(wordsOfName(text)) ? undefined : clip(text, VALUE_CHARACTERS);
}

/** One line, without the characters that could hide or reorder a part of it. */
function clip(text: string, length: number): string {
  const characters = [...text.replace(/[\s\p{C}]+/gu, ' ').trim()];
  return characters.length > length ? `${characters.slice(0, length - 1).join('')}…` : characters.join('');
}
