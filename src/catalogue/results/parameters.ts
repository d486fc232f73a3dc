import { z } from 'zod';
import { PendingAsk } from './asks.ts';
import { Option } from './common.ts';
import { json, jsonObject, nextCursor, omitted, optionalCursor, strings } from './fields.ts';
import { RunState } from './runs.ts';
import { Diagnostic } from './sources.ts';

export const Field = z
  .strictObject({
    key: z.string(),
    label: z.string(),
    type: z.enum([
      'text',
      'html',
      'number',
      'boolean',
      'date',
      'text_list',
      'dropdown',
      'multi_dropdown',
      'file',
      'file_list',
      'list',
      'object',
      'reference',
      'embedded',
      'message',
      'error',
    ]),
    required: z.boolean(),
    default: json.optional(),
    dynamic: z.boolean().describe('Its options come from the account.'),
    dependent: z.boolean().describe('It changes with the values of earlier fields.'),
    description: z.string().optional(),
    text: z.string().optional().describe('What a message or error field says.'),
    no_template: z.boolean().optional(),
    options: z.array(Option).optional(),
    preview: z.array(Option).optional().describe('The first options of a dynamic dropdown.'),
    more_options: z.int().optional(),
    columns: z
      .array(
        z.strictObject({
          key: z.string(),
          type: z.string(),
          required: z.boolean().optional(),
          default: json.optional(),
          description: z.string().optional(),
          options: z.array(json).optional(),
        }),
      )
      .optional()
      .describe('For the rows of a bulk write: what each row takes.'),
    more_columns: z.int().optional(),
    pick_url: z.string().optional().describe("For an embedded field: where the connection's owner picks a file."),
    picked: z.union([Option, z.array(Option)]).optional(),
    note: z.string().optional(),
  })
  .describe('A parameter of an action or trigger.');
export type Field = z.output<typeof Field>;

export const ResolvedParameters = z.strictObject({
  status: z.literal('success'),
  description: z.string().optional().describe('What the action or trigger does and gives. On the first page only.'),
  data: z.array(Field),
  complete: z.boolean(),
  missing: strings,
  invalid: z.array(z.strictObject({ key: z.string(), message: z.string(), suggestions: z.array(json) })),
  input: jsonObject.describe('The values under flat keys.'),
  params: jsonObject.describe('The same values, as they are written in a step.'),
  next_cursor: optionalCursor,
  omitted,
});
export type ResolvedParameters = z.output<typeof ResolvedParameters>;

export const OptionList = z.strictObject({
  status: z.literal('success'),
  data: z.array(Option),
  next_cursor: nextCursor,
});

export const KeptExample = z.strictObject({
  stored: z.boolean(),
  note: z.string().optional(),
  diagnostics: z.array(Diagnostic).optional(),
});
export type KeptExample = z.output<typeof KeptExample>;

export const ActionTest = z.discriminatedUnion('status', [
  z.strictObject({
    status: z.literal('success'),
    data: json,
    run_id: z.string(),
    omitted,
    example: KeptExample.optional(),
  }),
  z.strictObject({
    status: RunState.exclude(['completed']),
    run_id: z.string(),
    pending_approvals: z.array(PendingAsk),
    more_pending: z.string().optional(),
    next: z.string(),
  }),
]);
export type ActionTest = z.output<typeof ActionTest>;
