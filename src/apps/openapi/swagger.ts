import { Fault, messageOf } from '../../core/fault.ts';
import { type Json, type JsonObject, stringifyJson } from '../../core/json.ts';
import { listOf, objectOf } from '../added/loose.ts';

/** Where a converted list parameter keeps its `collectionFormat`. The converter drops it for forms, and for tabs. */
export const COLLECTION_FORMAT = 'x-collectionFormat';

/** Converts a Swagger 2.0 description to OpenAPI 3.0. It fetches nothing, so a `$ref` to another file stays as it is. */
export async function fromSwagger(swagger: JsonObject, address: string | undefined): Promise<Json> {
  const { default: converter } = await import('swagger2openapi');
  try {
    // Copy through JSON, because the converter cannot handle a bigint, or an object that appears twice through a YAML
    // anchor.
    const text = stringifyJson(swagger);
    const copy = JSON.parse(text);
    for (const parameter of allParameters(copy)) {
      if (parameter.type === 'array') parameter[COLLECTION_FORMAT] = parameter.collectionFormat ?? 'csv';
    }
    // The first scheme becomes the base URL's. If there is none, Swagger says to use the scheme that the description
    // was fetched with.
    const schemes = listOf(copy.schemes);
    if (schemes.includes('https') || (schemes.length === 0 && !address?.startsWith('http:'))) copy.schemes = ['https'];
    else if (schemes.length === 0) copy.schemes = ['http'];
    const { openapi } = await converter.convertObj(copy, { text, patch: true, warnOnly: true });
    return openapi as unknown as Json;
  } catch (error) {
    throw new Fault('invalid_description', `It is not valid Swagger 2.0 (${messageOf(error)}). Correct it.`);
  }
}

function allParameters({ parameters, paths }: JsonObject): JsonObject[] {
  const items = Object.values(objectOf(paths)).map(objectOf);
  const holders = [...items, ...items.flatMap((item) => Object.values(item).map(objectOf))];
  return [...Object.values(objectOf(parameters)), ...holders.flatMap((holder) => listOf(holder.parameters))].map(
    objectOf,
  );
}
