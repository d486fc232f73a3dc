// Merges two people's changes of one form, value by value.
import { isObject, isSameJson, type Json, type JsonObject, own } from '../../../src/core/json.ts';
import type { JsonPath } from '../../../src/core/json-paths.ts';
import type { Value } from './field.ts';

/** A value that both sides have changed, each in its own way. */
export interface Overlap {
  path: JsonPath;
  mine: Value;
  theirs: Value;
}

/** Items can be merged by their position only if none was added, removed or moved. */
function hasSameOrder(base: Json[], list: Value): list is Json[] {
  if (!Array.isArray(list) || list.length !== base.length) return false;
  return list.every((item, index) => isSameJson(item, base[index]) || !base.some((other) => isSameJson(item, other)));
}

/** An overlap takes my value, unless `takesTheirs` says otherwise. */
export function mergeValues(
  sides: { base: JsonObject; mine: JsonObject; theirs: JsonObject },
  takesTheirs: (path: JsonPath) => boolean = () => false,
): { merged: JsonObject; overlaps: Overlap[] } {
  const overlaps: Overlap[] = [];
  const merge = (base: Value, mine: Value, theirs: Value, path: JsonPath): Value => {
    if (isSameJson(mine, base)) return theirs;
    if (isSameJson(theirs, base) || isSameJson(mine, theirs)) return mine;
    if (isObject(mine) && isObject(theirs) && (base === undefined || isObject(base))) {
      const keys = [...new Set([...Object.keys(theirs), ...Object.keys(mine)])];
      const members = keys.map((key) => [
        key,
        merge(own(base ?? {}, key), own(mine, key), own(theirs, key), [...path, key]),
      ]);
      return Object.fromEntries(members.filter(([, value]) => value !== undefined));
    }
    if (Array.isArray(base) && hasSameOrder(base, mine) && hasSameOrder(base, theirs))
      return base.map((item, index) => merge(item, mine[index], theirs[index], [...path, index]) ?? null);
    overlaps.push({ path, mine, theirs });
    return takesTheirs(path) ? theirs : mine;
  };
  return { merged: merge(sides.base, sides.mine, sides.theirs, []) as JsonObject, overlaps };
}
