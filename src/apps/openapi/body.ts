// Writes the body of a request: first it picks the media type, and then it encodes the value in that type.
import { Fault } from '../../core/fault.ts';
import { asText, isObject, JSON_NUMBER, type Json, stringifyJson } from '../../core/json.ts';
import { parseMediaType } from '../../core/media-types.ts';
import { readNumber } from '../../core/numbers.ts';
import { type FileContent, readFile } from '../added/data-url.ts';
import { defaultTypeOf, textBody } from '../builtin/http/text-body.ts';
import { JSON_PATCH, type RequestBody } from './definition.ts';
import { bodyFormatOf, takesJson } from './formats.ts';
import { type InputValue, isJoined, serializeJoined, serializePairs } from './styles.ts';

/**
 * A step's values for the body: individual properties, a `body` value that holds the whole body or its remaining
 * properties, and `content_type`.
 */
interface BodyValues {
  properties: InputValue[];
  whole?: InputValue;
  chosenType?: Json;
}

type Content = { type: string; body: string | Uint8Array };

/** The part name for a file if the description gives none, as in Jira's. Most services expect this name. */
const FILE_PART = 'file';

export async function encodeBody(described: RequestBody, given: BodyValues): Promise<Content | undefined> {
  const { properties, whole, chosenType } = given;
  if (!described.required && !whole && properties.length === 0) return undefined;
  if (whole && !isObject(whole.value) && properties.length > 0) {
    const keys = properties.map(({ input }) => input.field.key).join(', ');
    throw invalidParametersFault(
      `${whole.input.field.key} is the whole body, so there is no place for ${keys}. Give one or the other.`,
    );
  }
  const offered = chosenType === undefined ? chooseMediaType(described, given) : asText(chosenType);
  const isWildcard = offered.includes('*');
  const format = bodyFormatOf(offered);
  const file = whole && wholeFileOf(whole, described);
  const members = file && properties.length === 0 ? undefined : membersOf(given);
  // Use multipart if there is a file. A URL-encoded form cannot carry one, although Swagger descriptions often declare
  // that type.
  if (format === 'multipart' || (format === 'form' && members?.some(({ input }) => input.isFile)))
    return encodeMultipart(members ?? [unnamedFiles(whole as InputValue)]);

  if (file) return { type: isWildcard ? (file.type ?? 'application/octet-stream') : offered, body: file.bytes };
  if (members && format === 'form') {
    const { charset } = parseMediaType(offered);
    return { type: offered, body: members.flatMap((member) => serializePairs(member, charset)).join('&') };
  }

  const value = members ? Object.fromEntries(members.map(({ input, value }) => [input.name, value])) : whole?.value;
  const contentType = isWildcard ? defaultTypeOf(format === 'json' ? {} : (value ?? null)) : offered;
  if (typeof value === 'object' && !takesJson(contentType))
    throw invalidParametersFault(`A body of the type ${contentType} cannot hold an object or a list. Give it as text.`);
  // If the description says JSON, text is sent as a JSON string. For a wildcard type it is sent unchanged.
  const isJsonValue = format === 'json' && described.mediaType !== '*/*';
  const body = members ? jsonOf(members) : isJsonValue ? stringifyJson(value) : (value ?? null);
  return { type: contentType, body: textBody(body, parseMediaType(contentType)) };
}

/** The first of the described types that suits the value. Only a list of operations is a JSON Patch. */
function chooseMediaType({ mediaType, alternatives = [] }: RequestBody, { whole }: BodyValues): string {
  const value = whole?.value;
  const isPatch = Array.isArray(value) && value.every((item) => isObject(item) && 'op' in item);
  const fitting = [mediaType, ...alternatives].find((type) => type.includes(JSON_PATCH) === isPatch);
  // Some services declare the JSON Patch type for ordinary objects. Their descriptions list properties, so they do not
  // reach the error below.
  if (fitting || !isObject(value)) return fitting ?? mediaType;
  throw invalidParametersFault(
    `${whole?.input.field.key} is sent as a JSON Patch, which is a list such as [{op: replace, path: /a, value: 1}]. If the service also takes other patches, replace the app by adding it again.`,
  );
}

/** Returns the members of an object body. An individual property overrides the member of `body` with the same name. */
function membersOf({ properties, whole }: BodyValues): InputValue[] | undefined {
  if (!whole) return properties;
  if (!isObject(whole.value)) return undefined;
  const rest = Object.entries(whole.value).map(([name, value = null]) => ({ input: { ...whole.input, name }, value }));
  return [...new Map([...rest, ...properties].map((member) => [member.input.name, member])).values()];
}

function jsonOf(members: InputValue[]): string {
  return `{${members.map((member) => `${stringifyJson(member.input.name)}:${jsonValueOf(member)}`).join(',')}}`;
}

/** Numeric text becomes a JSON number with the same digits, where JSON can spell it that way. */
function jsonValueOf({ input: { field }, value }: InputValue): string {
  if (field.type !== 'number' || typeof value !== 'string') return stringifyJson(value);
  return field.precision !== 'integer' && JSON_NUMBER.test(value) ? value : stringifyJson(readNumber(value));
}

function wholeFileOf(whole: InputValue, { mediaType }: RequestBody): FileContent | undefined {
  if (whole.input.isFile) return fileOf(whole);
  const mayBeFile = bodyFormatOf(mediaType) !== 'json' && !/^text\/|xml/.test(mediaType);
  // If the body is described as an object, a value with a `base64` key is an ordinary object and not a file.
  return mayBeFile && whole.input.field.type !== 'object' ? readFile(whole.value) : undefined;
}

function unnamedFiles({ input, value }: InputValue): InputValue {
  return { input: { ...input, name: FILE_PART, isFile: true }, value };
}

async function encodeMultipart(members: InputValue[]): Promise<Content> {
  const { FormData, Response } = await import('undici');
  const form = new FormData();
  for (const { input, value } of members.flatMap(partsOf)) {
    const text = asText(value ?? '');
    // Where the description does not list the parts, only the value shows that it is a file.
    if (input.isFile || (input.place === 'body' && readFile(value))) {
      const { bytes, type, filename } = fileOf({ input, value });
      form.append(input.name, new Blob([new Uint8Array(bytes)], { type }), filename);
    } else if (isObject(value) || Array.isArray(value) || input.style === 'json') {
      // A blob with an empty file name is written as a field that has a type.
      form.append(input.name, new Blob([text], { type: 'application/json' }), '');
    } else if (/[\r\n]/.test(text)) {
      // FormData rewrites the line breaks of a string, and leaves those of a blob as they are.
      form.append(input.name, new Blob([text], { type: 'text/plain; charset=utf-8' }), '');
    } else form.append(input.name, text);
  }
  const encoded = new Response(form);
  return { type: encoded.headers.get('content-type') as string, body: new Uint8Array(await encoded.arrayBuffer()) };
}

/** A list becomes one part for each item, unless its style joins the items into one value. */
function partsOf(member: InputValue): InputValue[] {
  const { input, value } = member;
  if (!Array.isArray(value)) return [member];
  if (input.isFile || !isJoined(input)) return value.map((item) => ({ input, value: item }));
  return [{ input, value: serializeJoined(member) }];
}

function fileOf({ input, value }: InputValue): FileContent {
  const file = readFile(value);
  if (file) return file;
  throw invalidParametersFault(
    `${input.field.key} needs a data: URL, such as data:text/plain;base64,aGk=, or a webhook's upload.`,
  );
}

function invalidParametersFault(message: string): Fault {
  return new Fault('invalid_parameters', `${message} Nothing was sent.`);
}
