import { useState } from 'react';
import { type JsonObject, own, stringifyJson } from '../../../src/core/json.ts';
import { type Value, withMember } from './field.ts';

export interface Entries {
  values: JsonObject;
  /** The keys whose values the person has made differ from the base. */
  changed: string[];
  set(values: JsonObject): void;
  /** Forgets what was entered. */
  clear(): void;
}

/** The order of keys counts here, since it is sent as it was entered. */
export function isIdentical(one: Value, other: Value): boolean {
  return one === undefined || other === undefined ? one === other : stringifyJson(one) === stringifyJson(other);
}

/**
 * What a person has entered, laid over `base`. When the base changes, the fields that they have not touched follow it,
 * and the others keep what they entered.
 */
export function useEntries(base: JsonObject = {}): Entries {
  const [entered, setEntered] = useState<ReadonlyMap<string, Value>>(new Map());
  const values = [...entered].reduce((all, [key, value]) => withMember(all, key, value), base);
  return {
    values,
    changed: [...entered].filter(([key, value]) => !isIdentical(value, own(base, key))).map(([key]) => key),
    set(next) {
      const touched = Object.keys({ ...values, ...next }).filter((key) => own(next, key) !== own(values, key));
      setEntered((before) => new Map([...before, ...touched.map((key) => [key, own(next, key)] as const)]));
    },
    clear: () => setEntered(new Map()),
  };
}

/** The text of a field, or undefined if it is blank. */
export function textAt({ values }: Entries, key: string): string | undefined {
  const value = own(values, key);
  return typeof value === 'string' ? value : undefined;
}

/** The options of a choice that are chosen. They are taken from `options`, and so have its type. */
export function chosenAt<Option extends string>(
  { values }: Entries,
  key: string,
  options: readonly Option[],
): Option[] {
  const chosen = [own(values, key)].flat();
  return options.filter((option) => chosen.includes(option));
}
