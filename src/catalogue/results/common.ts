import { z } from 'zod';
import { json, jsonObject, nextCursor } from './fields.ts';

const NextStep = z.union([
  z.strictObject({ to: z.string(), call: z.string(), input: jsonObject.optional() }),
  z.strictObject({ to: z.string(), read: z.string() }),
  z.strictObject({ to: z.string(), command: z.string() }),
]);

export const ErrorBody = z.strictObject({
  code: z.string().describe('Stable, for programs.'),
  message: z.string().describe('The cause and the next step.'),
  details: jsonObject.optional(),
  next: z.array(NextStep).optional().describe('Only for the web app. Others find the next steps in message.'),
});

export const Deleted = z.strictObject({ id: z.string(), deleted: z.literal(true) });

export const Option = z
  .strictObject({ id: json, label: z.string() })
  .describe('One choice of a dropdown, or one file of a picker.');
export type Option = z.output<typeof Option>;

export const JsonPiece = z
  .strictObject({ text: z.string(), next_cursor: nextCursor, characters: z.int(), note: z.string() })
  .describe('One piece of a value that is too large for one result. Join the texts, then parse them as JSON.');
export type JsonPiece = z.output<typeof JsonPiece>;
