// Building blocks of the result schemas. They have no names of their own in the OpenAPI document.
import { z } from 'zod';
import type { Json } from '../../core/json.ts';

export { jsonObject } from '../operation.ts';

/** Any JSON value. Use it only for data whose shape a user or an outside service decides. */
export const json = z.custom<Json>((value) => value !== undefined, 'expected a JSON value');

/** A time in ISO 8601, in UTC. */
export const time = z.string().meta({ format: 'date-time' });

export const strings = z.array(z.string());

/** A flag that is either true or absent. */
export const flag = z.literal(true).optional();

export const nextCursor = z.string().nullable().describe('Pass it as cursor for the next page. Null on the last page.');

/** For a result that usually comes whole, and has a cursor only when it does not. */
export const optionalCursor = z.string().optional().describe('Present when there is more. Pass it as cursor.');

export const omitted = strings.optional().describe('What was left out of this result, and how to get it.');

/** A list that is cut off if the result would otherwise be too large. Its last item is then a text that says so. */
export function cuttable<Item extends z.ZodType>(item: Item) {
  return z.array(z.union([item, z.string().describe('Only as the last item, such as "… [12 more items]".')]));
}

export function page<Item extends z.ZodType>(item: Item) {
  return z.strictObject({ items: z.array(item), next_cursor: nextCursor });
}
