/** Tells what templates put into a field's value from what its author wrote, for a field with `keepAsData`. */
import type { Field, Insertion } from '../apps/app.ts';
import type { Json, JsonObject } from '../core/json.ts';
import { coerce, ValidationError } from './coerce.ts';
import { DeferredValue, type ParameterInput } from './given.ts';

type Keep = (insertion: Insertion) => Json;

/** `filled` is `given` with its templates rendered, and `earlier` has the values of the fields before this one. */
export function withInsertionsKept(field: Field, given: ParameterInput, filled: Json, earlier: JsonObject): Json {
  const keep: Keep = (insertion) => field.keepAsData?.(insertion, earlier) ?? insertion.value;
  const isJsonText = field.type === 'object' && given instanceof DeferredValue && typeof filled === 'string';
  if (!isJsonText || !given.insertsData) return keepIn(given, filled, [field.key], keep);
  const parsed = coerce(field, filled);
  return parsed instanceof ValidationError ? filled : keepIn(given.asJson() ?? given, parsed, [field.key], keep);
}

function keepIn(given: ParameterInput | undefined, filled: Json, path: Insertion['path'], keep: Keep): Json {
  if (given instanceof DeferredValue) return given.insertsData ? keep({ value: filled, path }) : filled;
  if (typeof given !== 'object' || given === null || typeof filled !== 'object' || filled === null) return filled;
  const written = given as Record<string, ParameterInput | undefined>;
  const member = (key: string | number, item: Json = null): Json => keepIn(written[key], item, [...path, key], keep);
  return Array.isArray(filled)
    ? filled.map((item, index) => member(index, item))
    : Object.fromEntries(Object.entries(filled).map(([key, item]) => [key, member(key, item)]));
}
