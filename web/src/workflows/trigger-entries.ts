// A draft writes its triggers as nothing, a word, one mapping or a list. The forms see a list of mappings in each case.
import { asText, isObject, isSameJson, type JsonObject } from '../../../src/core/json.ts';
import { objectIn, withMember } from '../forms/field.ts';
import type { Part } from './part-form.tsx';
import { type EditOp, freeId } from './step-places.ts';

export function entriesOf({ trigger }: JsonObject): JsonObject[] {
  if (trigger === undefined || trigger === null) return [];
  if (Array.isArray(trigger)) return trigger.map(objectIn);
  return [isObject(trigger) ? trigger : { [asText(trigger)]: {} }];
}

export function kindOf(entry: JsonObject): string {
  return 'app' in entry ? 'app' : (Object.keys(entry).find((key) => key !== 'id') ?? 'manual');
}

/** In a list every entry needs an id. One without gets that of its kind. */
function named(entry: JsonObject, others: readonly JsonObject[]): JsonObject {
  return { id: entry.id ?? freeId(kindOf(entry), others), ...entry };
}

/** The part of the draft that holds the trigger `old`, or without it a new trigger. */
export function triggerPart(old?: JsonObject): Part {
  const indexIn = (entries: JsonObject[]): number => (old ? entries.findIndex(({ id }) => id === old.id) : -1);
  const id = old?.id === undefined ? '' : ` "${asText(old.id)}"`;
  return {
    name: old ? `trigger${id}` : 'new trigger',
    what: old ? `the trigger${id}` : 'a new trigger',
    valueIn: (values) => entriesOf(values)[indexIn(entriesOf(values))] ?? {},
    edit(values, value) {
      const entries = entriesOf(values);
      const found = indexIn(entries);
      const index = found < 0 ? entries.length : found;
      const path = ['trigger', index];
      if (Array.isArray(values.trigger)) return { ops: [{ path, value: named(value, entries) }], path };
      if (index === 0) {
        const ops = isSameJson(entries[0], value)
          ? []
          : [{ path: ['trigger'], value: withMember(value, 'id', undefined) }];
        return { ops, path: ['trigger'] };
      }
      const first = named(entries[0] ?? {}, [value]);
      return { ops: [{ path: ['trigger'], value: [first, named(value, [first])] }], path };
    },
  };
}

/** Without its last trigger, a workflow starts by hand. */
export function removalOf(entries: readonly JsonObject[], index: number): EditOp {
  return { path: entries.length > 1 ? ['trigger', index] : ['trigger'] };
}

export function moveUpOf(entries: readonly JsonObject[], index: number): EditOp {
  return {
    path: ['trigger'],
    value: entries.toSpliced(index - 1, 2, ...entries.slice(index - 1, index + 1).reverse()),
  };
}
