/**
 * Fits a result to the size that its reader takes.
 *
 * A result is cut only in the ways that its handler declared (see `core/cuts.ts`), because each of those comes with a
 * way to get the rest: a page ends earlier and its cursor moves with it, or a value is shortened and the result says
 * where it is whole. The room is shared so that small fields stay whole and the largest are cut first.
 *
 * Declarations do not cross HTTP, so the server fits every result, also for a thin client. What is still too large
 * after that, such as a hosted account's reply, is shortened as a last resort just before it goes to the model. REST
 * has no last resort, since a program would rather have a large reply than one whose rest it cannot get.
 *
 * Nothing here measures or copies more of a value than could be kept, so a value of 100 MB costs no more than a small one.
 */
import { CUTS, type Cut, cutsOf, type Division, notesOf, type Shortening } from '../core/cuts.ts';
import { isObject, type Json, type JsonObject } from '../core/json.ts';
import { LIMITS } from '../core/limits.ts';
import { fitsIn, jsonLength, shorten } from '../core/shorten.ts';
import type { CallInterface } from '../identity/caller.ts';

/** Kept free for the notes that say what was cut. */
const NOTE_CHARACTERS = 1_000;
/** A value that is shortened further would tell a reader nothing. */
const MIN_VALUE_LENGTH = 300;
/** How many times the room of another field is given to one that is cut last. */
const CUT_LAST_WEIGHT = 5;
/** The keys with which a reader goes on: ids, states, cursors and errors. */
const ESSENTIAL_KEY = /^(id|state|status|error|pending_approvals|omitted)$|_(id|cursor)$/;

export function limitFor(reader: CallInterface): number {
  return reader === 'mcp' ? LIMITS.resultCharacters : LIMITS.pageCharacters;
}

/**
 * `result` within `limit` characters of JSON, as far as its declared cuts allow. With `wayToWhole`, which tells the
 * reader how to get the rest, anything else is shortened too, so that the result always fits.
 */
export function fitResult<Result extends object>(result: Result, limit: number, wayToWhole?: string): Result {
  const room = limit - NOTE_CHARACTERS;
  let fitted = result as JsonObject;
  // A field whose smallest form exceeds its share overdraws the room, and the others must then make do with less.
  for (const fraction of [1, 0.5, 0.25, 0]) {
    if (fitsIn(fitted, limit)) return withoutCuts(fitted) as Result;
    fitted = fitObject(result as JsonObject, room * fraction);
  }
  const isFinal = wayToWhole === undefined || fitsIn(fitted, limit);
  return (isFinal ? withoutCuts(fitted) : shortenAnything(fitted, room, wayToWhole)) as Result;
}

function withoutCuts(value: JsonObject): JsonObject {
  if (!cutsOf(value)) return value;
  const { [CUTS]: _, ...fields } = value as JsonObject & { [CUTS]?: unknown };
  return fields;
}

/** Something that competes for room. */
interface Claim<Value> {
  readonly whole: Value;
  readonly weight: number;
  fit(room: number): Value;
}

/** Shares `room` by weight. A claim that needs less than its share stays whole, and leaves the rest to the others. */
function share<Value>(claims: readonly Claim<Value>[], room: number): Value[] {
  const weightOf = (all: readonly Claim<Value>[]): number => all.reduce((sum, { weight }) => sum + weight, 0);
  let left = room;
  let large = claims;
  for (let before = Number.POSITIVE_INFINITY; large.length < before; ) {
    before = large.length;
    const unit = Math.max(left, 0) / weightOf(large);
    large = large.filter(({ whole, weight }) => {
      const size = jsonLength(whole, unit * weight);
      if (size <= unit * weight) left -= size + 1;
      return size > unit * weight;
    });
  }
  let weights = weightOf(large);
  const fitted = new Map<Claim<Value>, Value>();
  for (const claim of large) {
    const value = claim.fit((Math.max(left, 0) * claim.weight) / weights);
    fitted.set(claim, value);
    left -= Math.min(jsonLength(value, left), left) + 1;
    weights -= claim.weight;
  }
  return claims.map((claim) => fitted.get(claim) ?? claim.whole);
}

function hasCuts(value: Json | undefined): boolean {
  return Array.isArray(value) ? value.some((item) => cutsOf(item)) : cutsOf(value) !== undefined;
}

/** Applies the cuts that a value, or each item of a list, declares. No item is left out. */
function fitValue(value: Json, room: number): Json {
  if (!hasCuts(value)) return value;
  if (!Array.isArray(value)) return fitObject(value as JsonObject, room);
  return share(
    value.map((item) => ({ whole: item, weight: 1, fit: (itemRoom) => fitValue(item, itemRoom) })),
    room,
  );
}

function fitObject(whole: JsonObject, room: number): JsonObject {
  const declared = (cutsOf(whole) ?? []).flatMap((cut) => claimsOf(cut, whole));
  const isDeclared = (key: string): boolean => declared.some((claim) => key in claim.whole);
  const nested = Object.keys(whole)
    .filter((key) => !isDeclared(key) && hasCuts(whole[key]))
    .map((key) => ({
      whole: { [key]: whole[key] },
      weight: 1,
      fit: (fieldRoom: number) => ({ [key]: fitValue(whole[key] as Json, fieldRoom) }),
    }));
  const claims: Claim<JsonObject>[] = [...declared, ...nested];
  if (claims.length === 0) return whole;

  const result = Object.fromEntries(Object.entries(whole));
  for (const claim of claims) for (const key of Object.keys(claim.whole)) result[key] = undefined;
  const parts = share(claims, room - jsonLength(result, room));
  const replacedNotes = claims.flatMap((claim) => notesOf(claim.whole));
  const notes = new Set([...notesOf(whole).filter((note) => !replacedNotes.includes(note)), ...parts.flatMap(notesOf)]);
  return Object.assign(result, ...parts, { omitted: notes.size > 0 ? [...notes] : undefined });
}

function claimsOf(cut: Cut, holder: JsonObject): Claim<JsonObject>[] {
  const weight = cut.isCutLast ? CUT_LAST_WEIGHT : 1;
  if ('take' in cut) return [{ whole: cut.whole as JsonObject, weight, fit: (room) => divide(cut, room) }];
  return cut.fields
    .filter((key) => holder[key] !== undefined)
    .map((key) => ({ whole: { [key]: holder[key] }, weight, fit: (room) => shortenField(holder, key, cut, room) }));
}

function shortenField(holder: JsonObject, key: string, { notice }: Shortening, room: number): JsonObject {
  const value = holder[key] as Json;
  const limit = Math.max(room - jsonLength({ [key]: 0, ...notice }, room), MIN_VALUE_LENGTH);
  return fitsIn(value, limit) ? { [key]: value } : { [key]: shorten(fitValue(value, limit), limit), ...notice };
}

/** Keeps as many units as fit, and at least one, so that paging always advances. */
function divide({ count, take, whole, shortensItemsFirst, shortenedNote }: Division, room: number): JsonObject {
  const fits = (kept: number): boolean => {
    const fields = (kept === count ? whole : take(kept)) as JsonObject;
    return fitsIn(shortensItemsFirst ? fitObject(fields, 0) : fields, room);
  };
  // All the units are tried apart from the search, because only then is there no cursor or note to make room for.
  let kept = count <= 1 || fits(count) ? count : 1;
  // A unit takes at least a character, so more units than there is room for need not be tried.
  for (let tooMany = Math.min(count, Math.ceil(room)); tooMany - kept > 1; ) {
    const middle = Math.floor((kept + tooMany) / 2);
    if (fits(middle)) kept = middle;
    else tooMany = middle;
  }
  const fields = fitObject(take(kept) as JsonObject, room);
  const hasShortened = Object.values(fields).some(
    (items) => Array.isArray(items) && items.some((item) => isObject(item) && item.shortened),
  );
  return shortenedNote && hasShortened ? { ...fields, omitted: [...notesOf(fields), shortenedNote] } : fields;
}

function shortenAnything(result: JsonObject, room: number, wayToWhole: string): JsonObject {
  const shown = shortenAroundEssentials(result, room);
  const cut = Object.keys(result).filter((key) => shown[key] !== result[key]);
  const note = `Shortened to fit, at each "…": ${cut.join(', ').slice(0, 200)}. ${wayToWhole}`;
  return { ...shown, omitted: [...notesOf(shown), note] };
}

function shortenAroundEssentials(whole: JsonObject, room: number): JsonObject {
  const entries = Object.entries(whole).filter(([, value]) => value !== undefined);
  const claimOn = (isWanted: (key: string) => boolean, weight: number): Claim<JsonObject> => {
    const fields = Object.fromEntries(entries.filter(([key]) => isWanted(key)));
    return { whole: fields, weight, fit: (fieldsRoom) => shorten(fields, fieldsRoom) as JsonObject };
  };
  // Gumloop's replies hold a session's id, state and asks one level down.
  const { session } = whole;
  const isNested = (key: string): boolean => key === 'session' && isObject(session);
  const claims = [
    claimOn((key) => ESSENTIAL_KEY.test(key), CUT_LAST_WEIGHT),
    claimOn((key) => !ESSENTIAL_KEY.test(key) && !isNested(key), 1),
  ];
  if (isObject(session)) {
    const fit = (sessionRoom: number): JsonObject => ({ session: shortenAroundEssentials(session, sessionRoom) });
    claims.push({ whole: { session }, weight: CUT_LAST_WEIGHT, fit });
  }
  return Object.fromEntries(share(claims, room).flatMap(Object.entries));
}
