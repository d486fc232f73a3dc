import { isGroup, type Option, type Parameter } from '../apps/app.ts';
import type { Json, JsonObject } from '../core/json.ts';
import type { ResolvedField } from './field.ts';
import { hasTemplate, isInputObject, type ParameterInput } from './given.ts';
import { shownOption } from './options.ts';

/** A step's values in two forms: `input` has plain values under flat keys, and `params` is nested as in a source. */
export type ParameterForms = { input: JsonObject; params: JsonObject };

/** A value that could not be resolved appears in both forms as it was given. */
export function toParameterForms(
  parameters: readonly Parameter[],
  fields: readonly ResolvedField[],
  given: ReadonlyMap<string, ParameterInput>,
): ParameterForms {
  const plain = new Map(given as Map<string, Json>);
  const source = new Map(plain);
  for (const { field, value, chosen } of fields) {
    if (value === undefined) continue;
    plain.set(field.key, value);
    if (field.type === 'html' && isInputObject(given.get(field.key))) continue;
    if (!chosen || !(field.lookup || field.type === 'embedded')) source.set(field.key, value);
    else source.set(field.key, Array.isArray(chosen) ? chosen.map(optionForSource) : optionForSource(chosen));
  }
  return { input: Object.fromEntries(plain), params: nest(source, parameters) };
}

/** Drops a label that looks like a template. Labels come from the account, and must never be evaluated. */
function optionForSource(option: Option): Json {
  return hasTemplate(option.label) ? { id: option.id } : shownOption(option);
}

function nest(flat: ReadonlyMap<string, Json>, parameters: readonly Parameter[]): JsonObject {
  const params = new Map(flat);
  // If a whole group is given as one template, there is no object to nest its other fields in, so they stay flat.
  for (const { key: group } of parameters.filter((each) => isGroup(each) && !flat.has(each.key))) {
    const members = [...flat].filter(([key]) => key.startsWith(`${group}.`));
    if (members.length === 0) continue;
    for (const [key] of members) params.delete(key);
    params.set(group, Object.fromEntries(members.map(([key, value]) => [key.slice(group.length + 1), value])));
  }
  return Object.fromEntries(params);
}
