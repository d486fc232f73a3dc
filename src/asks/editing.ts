import { isDeepStrictEqual } from 'node:util';
import { type Action, isGroup, type Parameter } from '../apps/app.ts';
import { Fault } from '../core/fault.ts';
import { isObject, type Json, type JsonObject, own } from '../core/json.ts';
import type { AskRules } from './ask.ts';

/** A parameter whose name ends in one of these words usually selects where a call goes or what it acts on. */
const DESTINATION_WORDS = new Set(
  `id ids url uri host endpoint method headers path to cc bcc recipient recipients receiver address email phone channel
  chat account table database collection bucket folder repo repository owner destination`.split(/\s+/),
);

/**
 * Whether a parameter selects where a call goes. It does if its options come from the account, other parameters depend
 * on it, it selects rows, it is code, or it is named like an address. A group, such as a row's columns, counts as data.
 */
function choosesDestination(parameter: Parameter, all: readonly Parameter[]): boolean {
  if (isGroup(parameter)) return false;
  const { key, type, lookup, filter, noTemplate, destination } = parameter;
  if (destination || type === 'embedded' || lookup || filter || noTemplate) return true;
  if (all.some(({ dependsOn }) => dependsOn?.includes(key))) return true;
  const words = key
    .replace(/([a-z\d])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .match(/[a-z]+/g);
  return DESTINATION_WORDS.has(words?.at(-1) ?? '');
}

/** The arguments that an approver may change, each a parameter's key or `key.name` for one entry of an object. */
export function editableFields({ parameters }: Pick<Action, 'parameters'>, editable: AskRules['editable']): string[] {
  if (editable !== true) return editable || [];
  return parameters.filter((parameter) => !choosesDestination(parameter, parameters)).map(({ key }) => key);
}

/** Merges `edits` into the arguments. An edit lists only what changes, so an object keeps its other entries. */
export function withEdits(action: Action, values: JsonObject, edits: JsonObject): JsonObject {
  const merged = Object.entries(edits).map(([key, edit]) => {
    const value = own(values, key);
    return [key, isObject(value) && isObject(edit) ? { ...value, ...edit } : edit];
  });
  return Object.fromEntries([...flatEntries(action, values), ...flatEntries(action, Object.fromEntries(merged))]);
}

function flatEntries({ parameters }: Action, values: JsonObject): [string, Json | undefined][] {
  return Object.entries(values).flatMap(([key, value]): [string, Json | undefined][] =>
    isObject(value) && parameters.some((parameter) => parameter.key === key && isGroup(parameter))
      ? Object.entries(value).map(([name, item]) => [`${key}.${name}`, item])
      : [[key, value]],
  );
}

/** Throws unless `before` and `after` differ only in the fields that are `allowed`. */
export function requireEditable(allowed: readonly string[], before: JsonObject, after: JsonObject): void {
  const locked = changedKeys(before, after)
    .filter((key) => !allowed.includes(key))
    .flatMap((key) => {
      const [was = {}, is = {}] = [own(before, key), own(after, key)];
      if (!isObject(was) || !isObject(is)) return key;
      return changedKeys(was, is)
        .map((name) => `${key}.${name}`)
        .filter((field) => !allowed.includes(field));
    });
  if (locked.length === 0) return;
  const choice = allowed.length > 0 ? `Only ${allowed.join(', ')} can.` : 'None of its arguments can.';
  throw new Fault(
    'not_editable',
    `${locked.slice(0, 10).join(', ')} cannot be changed by an approver. ${choice} Nothing was decided: accept the rest as shown, or reject it with a reason.`,
    { details: { fields: locked.slice(0, 10) } },
  );
}

function changedKeys(before: JsonObject, after: JsonObject): string[] {
  const keys = new Set([...Object.keys(before), ...Object.keys(after)]);
  return [...keys].filter((key) => !isDeepStrictEqual(own(before, key), own(after, key)));
}
