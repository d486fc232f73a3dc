import { asText, type Json, type JsonObject } from '../../core/json.ts';
import { clip } from '../added/loose.ts';
import type { ToolField } from '../added/tools.ts';
import type { AppContext, Field, FieldType, Option, Parameter } from '../app.ts';
import { isCredential } from './auth.ts';
import type { Choice, Properties, Property } from './protocol.ts';
import { keepAsDataOf, queryAdvice } from './queries.ts';

/** A property type that is not listed here accepts any value unchanged. */
const FIELD_TYPES: Record<string, FieldType> = {
  SHORT_TEXT: 'text',
  LONG_TEXT: 'text',
  SECRET_TEXT: 'text',
  COLOR: 'text',
  FILE: 'file',
  RICH_TEXT: 'html',
  NUMBER: 'number',
  CHECKBOX: 'boolean',
  DATE_TIME: 'date',
  OBJECT: 'object',
  JSON: 'object',
  DATE_RANGE: 'object',
  STATIC_DROPDOWN: 'dropdown',
  DROPDOWN: 'dropdown',
  STATIC_MULTI_SELECT_DROPDOWN: 'multi_dropdown',
  MULTI_SELECT_DROPDOWN: 'multi_dropdown',
  MARKDOWN: 'message',
};

/** Loads the dynamic properties and dropdown options of one action or trigger from the piece. */
export interface PropertyLoader {
  options(context: AppContext, path: string[], values: JsonObject, search?: string): Promise<Choice[]>;
  props(context: AppContext, key: string, values: JsonObject): Promise<Properties>;
}

/** The properties as parameters, each after those that it depends on. `subject` names the piece and the action. */
export function parametersOf(properties: Properties, loader: PropertyLoader, subject: string): Parameter[] {
  const shown = new Map(Object.entries(properties).filter(([, property]) => !isCredential(property)));
  const parameters = new Map<string, Parameter>();
  // Lookups are cached by function identity, so reuse one function for each dropdown, including those inside a group.
  const lookups = new Map<string, Field['lookup']>();
  const lookupOf = (...path: string[]): Field['lookup'] => {
    const id = JSON.stringify(path);
    if (!lookups.has(id))
      lookups.set(id, async (context, values, search) =>
        optionsOf(await loader.options(context, path, values, search)),
      );
    return lookups.get(id);
  };

  const fieldIn = (siblings: Properties, key: string, lookup: Field['lookup']): ToolField => {
    const field = propertyToField(key, siblings[key] as Property, lookup);
    field.keepAsData = keepAsDataOf(key, subject);
    const advice = queryAdvice(key, siblings, subject);
    return advice ? { ...field, noTemplate: true, description: `${advice} ${field.description ?? ''}`.trim() } : field;
  };

  const add = (key: string): void => {
    const property = shown.get(key);
    // Delete it before visiting its dependencies, so that a cycle terminates.
    if (!property || !shown.delete(key)) return;
    for (const other of property.refreshers ?? []) add(other);
    const dependsOn = (property.refreshers ?? []).filter((other) => parameters.has(other));
    if (property.type !== 'DYNAMIC')
      return void parameters.set(key, { ...fieldIn(properties, key, lookupOf(key)), dependsOn });
    const expand = async (context: AppContext, values: JsonObject): Promise<Field[]> => {
      const inner = await loader.props(context, key, values);
      return Object.keys(inner).flatMap((name) => (inner[name] ? fieldIn(inner, name, lookupOf(key, name)) : []));
    };
    parameters.set(key, { key, dependsOn, expand });
  };
  for (const key of [...shown.keys()]) add(key);
  return [...parameters.values()];
}

function propertyToField(key: string, property: Property, lookup: Field['lookup']): ToolField {
  const { displayName, description = '', required, properties } = property;
  const label = displayName || key;
  // An `ARRAY` without declared properties often holds objects anyway, so its items are passed on unchanged.
  const type =
    property.type === 'ARRAY' ? (properties ? 'object' : 'reference') : (FIELD_TYPES[property.type] ?? 'reference');
  if (type === 'message') return { key, label, type, text: description };
  const isStatic = property.type.startsWith('STATIC_');
  const isDynamic = !isStatic && type.endsWith('dropdown');
  const fallback = defaultOf(property);
  return {
    key,
    label,
    type,
    required: required === true && fallback === undefined,
    default: fallback,
    description: [hintOf(property), clip(String(description).trim(), 500)].filter(Boolean).join(' ') || undefined,
    options: isStatic ? optionsOf(property.options?.options ?? []) : undefined,
    lookup: isDynamic ? lookup : undefined,
    itemType: property.type === 'ARRAY' ? (properties ? 'object' : 'string') : undefined,
    takesUrl: property.type === 'FILE' || undefined,
    searches: isDynamic ? property.refreshOnSearch : undefined,
  };
}

function hintOf({ type, properties }: Property): string | undefined {
  if (type === 'FILE') return 'A file, or a public URL to download it from.';
  if (type !== 'ARRAY') return undefined;
  if (!properties) return 'A list.';
  const members = Object.entries(properties).map(([key, { required, options }]) => {
    const choices = options?.options?.map(({ value }) => asText(value)).join('|');
    return `${key}${required ? '' : '?'}${choices ? `: ${clip(choices, 150)}` : ''}`;
  });
  return `A list of {${members.join(', ')}}.`;
}

/** The initial value of Activepieces' own form, provided that it is valid for the property. */
export function defaultOf({ type, required, defaultValue, options }: Property): Json | undefined {
  if (type === 'CHECKBOX') return defaultValue ?? (required ? false : undefined);
  if (defaultValue === '' || defaultValue === null || type === 'MARKDOWN') return undefined;
  if (!type.endsWith('DROPDOWN') || defaultValue === undefined) return defaultValue;
  const ids = (options?.options ?? []).map(({ value }) => asText(value));
  const chosen = type.includes('MULTI') ? [defaultValue].flat() : [defaultValue];
  return chosen.every((each) => ids.includes(asText(each))) ? defaultValue : undefined;
}

function optionsOf(choices: readonly Choice[]): Option[] {
  return choices.flatMap(({ label, value }) =>
    value === undefined ? [] : { id: value, label: asText(label ?? value) },
  );
}
