import { Fault } from '../core/fault.ts';
import { type Json, type JsonObject, quote, readJson } from '../core/json.ts';
import { isJsonType, MULTIPART, parseMediaType, requireText, textOfBody, URL_ENCODED } from '../core/media-types.ts';
import { type MultipartPart, percentDecode, splitMultipart } from './multipart.ts';

const MAX_FIELDS = 10_000;
/** The field in which an HTML form declares the charset of its other fields. */
const CHARSET_FIELD = '_charset_';

/**
 * Parses a request body. Files and other bytes are represented by their content, never by a path or a handle, so a
 * sender gains nothing by imitating a file.
 */
export async function parseBody(bytes: Buffer, contentType = ''): Promise<Json> {
  if (bytes.length === 0) return null;
  const mediaType = parseMediaType(contentType);
  const { type, charset } = mediaType;
  if (type === MULTIPART) return multipartFields(await splitMultipart(bytes, contentType, MAX_FIELDS), charset);
  if (isJsonType(type)) return readJson(requireText(bytes, charset, 'The request body'), 'The request body');
  const text = textOfBody(bytes, mediaType);
  if (text === undefined) return bytesOf(bytes, contentType);
  // curl and fetch send JSON with these types if the user sets none.
  const unlabelled = type === URL_ENCODED || type === 'text/plain' || type === '' ? tryParseJson(text) : undefined;
  return unlabelled ?? (type === URL_ENCODED ? parseUrlEncoded(bytes.toString('latin1'), charset) : text);
}

/**
 * Parses a query or a URL-encoded form. `encoded` has one character for each byte, as a request's URL does. A repeated
 * name becomes a list.
 */
export function parseUrlEncoded(encoded: string, declaredCharset?: string): JsonObject {
  if (encoded === '') return {};
  const pairs = encoded.split('&', MAX_FIELDS + 1);
  if (pairs.length > MAX_FIELDS) throw tooManyFields();
  const charset =
    declaredCharset ?? (pairs.find((pair) => pair.startsWith(`${CHARSET_FIELD}=`))?.split('=')[1] || undefined);
  const decode = (text: string, what: string): string =>
    decodeField(percentDecode(plusesToSpaces(text)), charset, what);
  return groupByName(
    pairs.filter(Boolean).map((pair) => {
      const [encodedName = ''] = pair.split('=', 1);
      const name = decode(encodedName, "A field's name");
      return [name, decode(pair.slice(encodedName.length + 1), `The field ${quote(name)}`)];
    }),
  );
}

function multipartFields(parts: MultipartPart[], declaredCharset: string | undefined): JsonObject {
  if (parts.length > MAX_FIELDS) throw tooManyFields();
  const charset = parts.find(({ name }) => name === CHARSET_FIELD)?.bytes.toString('latin1') || declaredCharset;
  return groupByName(
    parts.map((part): [string, Json] => {
      const { bytes, contentType = 'text/plain', filenameCharset = charset } = part;
      const name = decodeField(part.name, charset, "A field's name");
      if (part.filename === undefined)
        return [name, requireText(bytes, parseMediaType(contentType).charset ?? charset, `The field ${quote(name)}`)];
      const filename = decodeField(part.filename, filenameCharset, `The file name in ${quote(name)}`);
      return [name, { filename, ...bytesOf(bytes, contentType) }];
    }),
  );
}

/** `raw` has one character for each byte. Printable ASCII is the same in every charset that a form can use. */
function decodeField(raw: string, charset: string | undefined, what: string): string {
  return /[^ -~]/.test(raw) ? requireText(Buffer.from(raw, 'latin1'), charset, what) : raw;
}

function tryParseJson(text: string): Json | undefined {
  try {
    return /^\s*[{[]/.test(text) ? readJson(text, 'The request body') : undefined;
  } catch {
    return undefined;
  }
}

function bytesOf(bytes: Buffer, contentType: string): JsonObject {
  return { content_type: contentType, size: bytes.length, base64: bytes.toString('base64') };
}

function groupByName(entries: Iterable<[string, Json]>): JsonObject {
  const groups = new Map<string, Json[]>();
  for (const [name, value] of entries) {
    if (!groups.get(name)?.push(value)) groups.set(name, [value]);
  }
  return Object.fromEntries(Array.from(groups, ([name, values]) => [name, values.length > 1 ? values : values[0]]));
}

function tooManyFields(): Fault {
  return new Fault('too_large', `The request has more than ${MAX_FIELDS} fields. Send them as JSON.`);
}

/** For text with one character for each byte. `replaceAll` takes a second where millions of them are pluses. */
function plusesToSpaces(text: string): string {
  if (!text.includes('+')) return text;
  const bytes = Buffer.from(text, 'latin1');
  for (let index = 0; index < bytes.length; index++) if (bytes[index] === 0x2b) bytes[index] = 0x20;
  return bytes.toString('latin1');
}
