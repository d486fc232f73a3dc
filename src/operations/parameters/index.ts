import { type Capability, isGroup, type Option, type Parameter } from '../../apps/app.ts';
import type { ConnectedApp } from '../../apps/caller.ts';
import type { parameterOperations } from '../../catalogue/parameters.ts';
import type * as Result from '../../catalogue/results/index.ts';
import { divisible, merge, reshape } from '../../core/cuts.ts';
import { Fault } from '../../core/fault.ts';
import { asText, type JsonObject, stringifyJson } from '../../core/json.ts';
import { matches, pageOf } from '../../core/page.ts';
import { shorten } from '../../core/shorten.ts';
import { didYouMean } from '../../core/suggest.ts';
import type { ResolvedField } from '../../parameters/field.ts';
import { type ParameterForms, toParameterForms } from '../../parameters/forms.ts';
import { shownOption } from '../../parameters/options.ts';
import type { Resolution } from '../../parameters/resolution.ts';
import type { Call } from '../call.ts';
import type { Handlers } from '../handler.ts';
import { columnsView, fieldView } from './field-view.ts';
import { stepOf } from './step-input.ts';
import { testAction } from './test-action.ts';

const MAX_NAMED = 50;
const PICKS_SHOWN = 20;

export const parameterHandlers: Handlers<typeof parameterOperations> = {
  async resolve_parameters({ search, cursor, ...step }, call) {
    const { connected, capability, input } = await stepOf(step, call);
    const resolution = await call.services.resolver.resolve({ connected, capability, input, purpose: 'discover' });
    const views = resolution.fields
      .filter(({ field }) => matches(search, field.key, field.label))
      .map((resolved) => ({
        ...fieldView(resolved.field, resolved.preview),
        ...columnsView(resolved.columns),
        ...pickerOf(resolved, connected, call),
      }));
    const { missing, invalid } = resolution;
    return merge(
      { status: 'success' as const, description: (!cursor && shorten(capability.description, 300)) || undefined },
      reshape(pageOf(views, cursor, views.length), ({ items, next_cursor }) => ({
        data: items,
        next_cursor: next_cursor ?? undefined,
        omitted: next_cursor
          ? [`There are ${views.length} fields. Pass next_cursor as cursor, or search, for the rest.`]
          : undefined,
      })),
      { complete: missing.length === 0 && invalid.length === 0 },
      divisible(Math.min(missing.length, MAX_NAMED), (count) => ({
        missing: missing.slice(0, count),
        omitted: noteOnRest(missing.length - count, 'are missing: those marked required.'),
      })),
      divisible(Math.min(invalid.length, MAX_NAMED), (count) => ({
        invalid: invalid.slice(0, count),
        omitted: noteOnRest(invalid.length - count, 'are invalid, and are named once these are mended.'),
      })),
      valueForms(resolution, capability),
    );
  },

  async list_parameter_options({ parameter, search, cursor, ...step }, call) {
    const { resolver } = call.services;
    const { connected, ...whole } = await stepOf(step, call);
    const { capability, input } = reduceToField(parameter, whole.capability, whole.input);
    const find = async (notBefore?: number): Promise<readonly Option[]> => {
      const resolution = await resolver.resolve({ connected, capability, input, purpose: 'run', notBefore });
      const field = resolution.fields.find((each) => each.field.key === parameter)?.field;
      if (!field) throw notListed(parameter, whole.capability, resolution);
      if (field.type === 'embedded') return matching(connected.connection.picked, search);
      if (field.type !== 'dropdown' && field.type !== 'multi_dropdown') {
        const message = `${parameter} is a ${field.type} field, and has no options. Give it a value of that type.`;
        throw new Fault('invalid_request', message);
      }
      const options = await resolver.lookups.options(field, resolution.lookupRequest(field), search);
      return field.searches ? options : matching(options, search);
    };
    const began = performance.now();
    const cached = await find();
    // What the caller searches for may have been created since the options were cached.
    const options = cached.length === 0 && search ? await find(began) : cached;
    const page = pageOf(options.map(shownOption), cursor);
    return reshape(page, ({ items, next_cursor }) => ({ status: 'success' as const, data: items, next_cursor }));
  },

  test_action: testAction,
};

function matching(options: readonly Option[], search: string | undefined): readonly Option[] {
  return search ? options.filter(({ id, label }) => matches(search, label, asText(id))) : options;
}

function noteOnRest(count: number, predicate: string): string[] | undefined {
  return count > 0 ? [`${count} more ${predicate}`] : undefined;
}

/**
 * The step's values as `input` and `params`. A shortened value could be copied into a workflow as it stands, so values
 * are only ever left out whole: first those that the caller gave and so knows, then the largest of the others.
 */
function valueForms(
  { fields, given }: Resolution,
  { parameters }: Capability,
): ParameterForms & { omitted?: string[] } {
  const smallestFirst = fields
    .filter(({ chosen, defaulted }) => chosen || defaulted)
    .map((resolved) => ({ resolved, size: stringifyJson(resolved.chosen ?? resolved.value).length }))
    .sort((one, other) => one.size - other.size)
    .map(({ resolved }) => resolved);
  // The first unit is the forms without any value, and the last is all the values that the caller gave.
  const units = smallestFirst.length + 2;
  const take = (count: number): ParameterForms & { omitted?: string[] } => {
    if (count === units) return toParameterForms(parameters, fields, given);
    const omitted = [
      'input and params hold only chosen options and defaults. Write the other values as you gave them.',
    ];
    return { ...toParameterForms(parameters, smallestFirst.slice(0, count - 1), new Map()), omitted };
  };
  return divisible(units, take);
}

function pickerOf({ field, chosen }: ResolvedField, { connection }: ConnectedApp, call: Call): Partial<Result.Field> {
  if (field.type !== 'embedded') return {};
  const { ownerId, key, picked } = connection;
  return {
    pick_url: ownerId === call.principal.personId ? call.services.link(`/connections/${key}/pick`) : undefined,
    picked: chosen ?? picked.at(-1),
    note:
      !chosen && picked.length > 0
        ? 'The user has picked this file already. If it is the one meant, write picked as the value.'
        : undefined,
    options: picked.length > 1 ? picked.slice(-PICKS_SHOWN).map(shownOption) : undefined,
    more_options: picked.length > PICKS_SHOWN ? picked.length - PICKS_SHOWN : undefined,
  };
}

function parameterOf(key: string, parameters: readonly Parameter[]): Parameter | undefined {
  return parameters.find((each) => each.key === key || (isGroup(each) && key.startsWith(`${each.key}.`)));
}

/** The step reduced to one field and the fields that it depends on, so that no other field is looked up or can fail. */
function reduceToField(
  key: string,
  capability: Capability,
  input: JsonObject,
): { capability: Capability; input: JsonObject } {
  const target = parameterOf(key, capability.parameters);
  const above = new Set(target?.dependsOn);
  // A parameter depends only on earlier ones.
  for (const { key: each, dependsOn = [] } of capability.parameters.toReversed()) {
    if (above.has(each)) for (const other of dependsOn) above.add(other);
  }
  const parameters = capability.parameters.filter((each) => above.has(each.key));
  return {
    capability: { ...capability, parameters: target ? [...parameters, target] : [] },
    input: Object.fromEntries(Object.entries(input).filter(([each]) => parameterOf(each, parameters))),
  };
}

function notListed(key: string, { parameters }: Capability, { fields, missing, invalid }: Resolution): Fault {
  const target = parameterOf(key, parameters);
  const members = fields.map(({ field }) => field.key).filter((each) => each.startsWith(`${target?.key}.`));
  const causes = [...invalid.map(({ message }) => message), ...missing.map((each) => `${each} has no value yet.`)];
  if (target && members.length === 0 && causes.length > 0) {
    const message = `${key} depends on ${target.dependsOn?.join(', ')}. ${causes.slice(0, 3).join(' ')} Put those in input.`;
    return new Fault('invalid_parameters', message);
  }
  const hint = didYouMean(key, target ? members : parameters.map((each) => each.key));
  return new Fault('not_found', `This step has no field "${key.slice(0, 300)}".${hint}`, {
    next: [{ to: 'see its fields', call: 'resolve_parameters' }],
  });
}
