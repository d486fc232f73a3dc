/**
 * How a result may be cut when it is too large for its reader.
 *
 * A handler returns its whole result and knows no sizes. What it does know is how a reader gets the rest, such as the
 * cursor that follows an item or the view that holds a value in full. It declares that here, and `mcp/fit.ts` decides
 * how much to keep. The declarations sit under a symbol, so they survive a spread and never reach JSON. Two objects
 * that both have declarations must be combined with `merge`, since a spread would keep only those of the second.
 */

export const CUTS = Symbol('cuts');

export interface CutOptions {
  /** These fields get most of the room, so the other fields of the result are cut first. */
  readonly isCutLast?: boolean;
}

export interface DivisionOptions extends CutOptions {
  /** The items are previews: their large values are shortened before any item is left out. */
  readonly shortensItemsFirst?: boolean;
  /** Added to `omitted` when an item that is kept is marked `shortened`. */
  readonly shortenedNote?: string;
}

/** Fields that are made of units, such as the items of a page or the characters of a text, of which fewer may be kept. */
export interface Division extends DivisionOptions {
  readonly count: number;
  /** The fields with only this many units, including those that lead to the rest. */
  take(count: number): object;
  /** What `take` gave for all the units. */
  readonly whole: object;
}

/** Fields whose values may be shortened in place. */
export interface Shortening extends CutOptions {
  readonly fields: readonly string[];
  /** The fields to add once a value is shortened, which say so. */
  readonly notice: object;
}

export type Cut = Division | Shortening;

export function cutsOf(value: unknown): readonly Cut[] | undefined {
  return typeof value === 'object' && value !== null ? (value as { [CUTS]?: Cut[] })[CUTS] : undefined;
}

export function notesOf(value: object): string[] {
  const { omitted } = value as { omitted?: unknown };
  return Array.isArray(omitted) ? omitted : [];
}

/** The fields that `take` gives for all `count` units. If they are too large, it is asked for fewer, but never for none. */
export function divisible<T extends object>(
  count: number,
  take: (count: number) => T,
  options: DivisionOptions = {},
): T {
  const whole = take(count);
  const cut: Division = Object.assign({ count, take, whole }, options);
  return Object.assign({}, whole, { [CUTS]: [cut] });
}

/** Gives what `divisible` made another shape, such as a page whose items go under another name. */
export function reshape<T extends object, Shaped extends object>(part: T, shape: (part: T) => Shaped): Shaped {
  const [{ count, take, whole: _, ...options }] = cutsOf(part) as [Division];
  return divisible(count, (kept) => shape(take(kept) as T), options);
}

/** Declares on `view` that the values of `fields` may be shortened, and that `notice` is then added to it. */
export function shortenable<T extends object>(
  view: T,
  fields: readonly (keyof T & string)[],
  notice: object = {},
  options: CutOptions = {},
): T {
  const cut: Shortening = { fields, notice, isCutLast: options.isCutLast };
  return Object.assign(view, { [CUTS]: [...(cutsOf(view) ?? []), cut] });
}

type Merged<Parts> = Parts extends [infer First, ...infer Rest] ? First & Merged<Rest> : unknown;

/** The fields of all the parts, with all their declarations and all their notes in `omitted`. */
export function merge<Parts extends object[]>(...parts: Parts): Merged<Parts> {
  const notes = parts.flatMap(notesOf);
  return Object.assign({}, ...parts, {
    omitted: notes.length > 0 ? notes : undefined,
    [CUTS]: parts.flatMap((part) => cutsOf(part) ?? []),
  });
}
