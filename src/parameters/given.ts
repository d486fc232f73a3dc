import type { Field } from '../apps/app.ts';
import { escapeHtml } from '../core/html.ts';
import { isObject, type Json } from '../core/json.ts';

export type Escape = 'html' | NonNullable<Field['escape']>;

/**
 * A template in a running step. Rendering is deferred until its field is known, because the field determines the
 * escaping.
 */
export abstract class DeferredValue {
  /**
   * Throws `missing_value` if the template refers to a value that does not exist. Only a heavy template gives a promise:
   * it goes on in slices, so that it does not hold the event loop.
   */
  abstract fill(variables: object, escaping?: Escape): Json | Promise<Json>;

  /** Whether a field's `keepAsData` applies to what it gives. */
  get insertsData(): boolean {
    return true;
  }

  /** If it is JSON text with templates as values: that JSON, with each template in its place. */
  asJson(): ParameterInput | undefined {
    return undefined;
  }
}

/**
 * One member of an object that a single template produced for a whole group of fields. It is data, so it is escaped
 * like any inserted value.
 */
export class InsertedValue extends DeferredValue {
  readonly #value: Json;

  constructor(value: Json) {
    super();
    this.#value = value;
  }

  fill(_variables: object, escaping?: Escape): Json {
    return escaping === 'html' && typeof this.#value === 'string' ? escapeHtml(this.#value) : this.#value;
  }
}

/** A parameter's value before resolution: JSON that may contain templates at any depth. */
export type ParameterInput = Json | DeferredValue | ParameterInput[] | { [key: string]: ParameterInput | undefined };
export type ParameterInputs = { readonly [key: string]: ParameterInput | undefined };

export function isInputObject(value: unknown): value is ParameterInputs {
  return isObject(value) && !(value instanceof DeferredValue);
}

/** How the values that are inserted into a field are escaped. An `html` field may wrap its value to switch that off. */
export function escapingOf(
  field: Field,
  value: ParameterInput | undefined,
): { value: ParameterInput | undefined; escaping: Escape | undefined } {
  if (field.type !== 'html') return { value, escaping: field.escape };
  if (!isInputObject(value) || value.value === undefined) return { value, escaping: 'html' };
  const isOff = isInputObject(value.options) && value.options.encodeHTML === false;
  return { value: value.value, escaping: isOff ? undefined : 'html' };
}

/**
 * Renders every template in `given`. `escaping` applies only if `given` itself is a template, since a nested template
 * produces a separate value. The result is a promise only if one of the templates is heavy.
 */
export function fill(given: ParameterInput | undefined, variables: object, escaping?: Escape): Json | Promise<Json> {
  if (given instanceof DeferredValue) return given.fill(variables, escaping);
  if (typeof given !== 'object' || given === null) return given ?? null;
  // Copying first is faster than adding keys one by one, and also keeps a key named `__proto__` as an ordinary key.
  const copy = (Array.isArray(given) ? [...given] : { ...given }) as Record<string, ParameterInput | undefined>;
  const keys = Object.keys(copy);
  for (let index = 0; index < keys.length; index++) {
    const key = keys[index] as string;
    const value = fill(copy[key], variables);
    if (value instanceof Promise) return fillRest(copy, keys.slice(index), value, variables);
    copy[key] = value;
  }
  return copy as Json;
}

/** Finishes `fill` once the first of `keys` has proved heavy. The order is kept, so the first fault is the one reported. */
async function fillRest(
  copy: Record<string, ParameterInput | undefined>,
  keys: readonly string[],
  first: Promise<Json>,
  variables: object,
): Promise<Json> {
  for (const [index, key] of keys.entries()) copy[key] = await (index === 0 ? first : fill(copy[key], variables));
  return copy as Json;
}

/** Whether source text, at any depth, holds a template. */
export function hasTemplate(value: unknown): boolean {
  if (typeof value === 'string') return value.includes('{{') || value.includes('{%');
  return typeof value === 'object' && value !== null && Object.values(value).some(hasTemplate);
}

/**
 * Whether `value` is JSON text with a template that does not end in `| json`. An inserted quote could then break the
 * JSON.
 */
export function insertsIntoJson(value: Json): boolean {
  if (typeof value !== 'string' || !/^\s*(\[|\{(?![{%]))/.test(value)) return false;
  const outputs = value
    .split('{{')
    .slice(1)
    .map((rest) => rest.split('}}', 1)[0] ?? '');
  return outputs.some((output) => !/^\s*json[\s-]*$/.test(output.split('|').at(-1) ?? ''));
}
