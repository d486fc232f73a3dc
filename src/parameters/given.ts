import type { Field } from '../apps/app.ts';
import { escapeHtml } from '../core/html.ts';
import { isObject, type Json } from '../core/json.ts';

export type Escape = 'html' | NonNullable<Field['escape']>;

/**
 * A template in a running step. Rendering is deferred until its field is known, because the field determines the
 * escaping.
 */
export abstract class Deferred {
  /** Throws `missing_value` if the template refers to a value that does not exist. */
  abstract fill(variables: object, escaping?: Escape): Json;
}

/**
 * One member of an object that a single template produced for a whole group of fields. It is data, so it is escaped
 * like any inserted value.
 */
export class InsertedValue extends Deferred {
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
export type Given = Json | Deferred | Given[] | { [key: string]: Given | undefined };
export type GivenValues = { readonly [key: string]: Given | undefined };

export function isInputObject(value: unknown): value is GivenValues {
  return isObject(value) && !(value instanceof Deferred);
}

/**
 * Renders every template in `given`. `escaping` applies only if `given` itself is a template, since a nested template
 * produces a separate value.
 */
export function fill(given: Given | undefined, variables: object, escaping?: Escape): Json {
  if (given instanceof Deferred) return given.fill(variables, escaping);
  if (Array.isArray(given)) return given.map((item) => fill(item, variables));
  if (!isInputObject(given)) return (given as Json | undefined) ?? null;
  // Copying first is faster than adding keys one by one, and also keeps a key named `__proto__` as an ordinary key.
  const filled: Record<string, Given | undefined> = { ...given };
  for (const key in filled) filled[key] = fill(filled[key], variables);
  return filled as Json;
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
