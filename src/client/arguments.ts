// Arguments as a person or a model gives them, turned into those that the operation takes.
import { conflictingArguments, type ObjectSchema, typesOf } from '../catalogue/input-schema.ts';
import type { Operation } from '../catalogue/operation.ts';
import { Fault } from '../core/fault.ts';
import { isObject, type Json, type JsonObject, own, readJson } from '../core/json.ts';
import { LIMITS } from '../core/limits.ts';
import { readRegularFile, textOf } from '../settings/user-files.ts';

/** Some clients send objects and arrays as JSON text. Where text is allowed too, it stays text. */
export function decodeJsonText(properties: ObjectSchema['properties'], given: JsonObject): JsonObject {
  let decoded = given;
  for (const key of Object.keys(given)) {
    const value = given[key];
    const schema = own(properties, key);
    if (typeof value !== 'string' || !schema || schema.type === 'string') continue;
    const types = typesOf(schema);
    const isStructured = !types.includes('string') && (types.includes('object') || types.includes('array'));
    if (isStructured) decoded = { ...decoded, [key]: readJson(value, key) };
  }
  return decoded;
}

export function textArgument(value: Json | undefined, name: string): string | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof value === 'string' && value !== '') return value;
  throw new Fault('invalid_request', `${name} must be text that is not empty. Correct it, or leave it out.`);
}

/** Replaces `payload` or `payload_file` by the arguments that it holds. */
export async function withPayload(operation: Operation, given: JsonObject): Promise<JsonObject> {
  if (!('payload' in given || 'payload_file' in given)) return given;
  // Some operations have an ordinary argument named `payload`, which is left as it is.
  if (!operation.body && 'payload' in operation.input.shape) return given;
  const { payload, payload_file, ...flat } = given;
  const file = textArgument(payload_file, 'payload_file');
  const hasPayload = payload !== undefined && payload !== null;
  if (!hasPayload && file === undefined) return flat;

  const fields = operation.body?.filter((key) => flat[key] !== undefined) ?? [];
  const sources = [...fields.slice(0, 1), ...(hasPayload ? ['payload'] : []), ...(file ? ['payload_file'] : [])];
  if (sources.length > 1) throw conflictingArguments(sources);
  const source = file ? 'payload_file' : 'payload';
  const text = file ? textOf(await readRegularFile(file, source, LIMITS.payloadFileBytes), source) : payload;
  const body = typeof text === 'string' ? readJson(text, source) : text;
  if (!isObject(body)) throw new Fault('invalid_request', `${source} must hold a JSON object: the whole request body.`);
  // A hosted operation takes `payload` itself, and passes on the fields that it does not know.
  if ('payload' in operation.input.shape) return { ...flat, payload: body };

  // A file must not be able to confirm itself, nor to name another target than the call does.
  const stray = Object.keys(body).find((key) => key === 'confirm' || operation.body?.includes(key) === false);
  if (stray !== undefined) {
    const allowed = operation.body ? ` It holds only ${operation.body.join(', ')}.` : ' Pass that beside it.';
    throw new Fault('invalid_request', `${source} cannot hold "${stray.slice(0, 100)}".${allowed}`);
  }
  const twice = Object.keys(body).find((key) => own(flat, key) !== undefined);
  if (twice !== undefined) throw conflictingArguments([twice, source]);
  return { ...flat, ...body };
}
