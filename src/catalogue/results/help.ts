// What a client can learn of the product itself: its manual, its operations and its accounts.
import { z } from 'zod';
import { omitted, page } from './fields.ts';
import { Scope } from './people.ts';
import { JsonSchema } from './sources.ts';

const operationClass = z.enum(['read', 'draft', 'write']);

export const OperationHelp = z.strictObject({
  name: z.string(),
  title: z.string(),
  description: z.string(),
  scope: Scope,
  class: operationClass,
  input_schema: JsonSchema,
});
export type OperationHelp = z.output<typeof OperationHelp>;

export const HelpMatches = z.strictObject({
  results: z.array(z.strictObject({ topic: z.string(), section: z.string().optional(), excerpt: z.string() })),
});
export type HelpMatches = z.output<typeof HelpMatches>;

export const Help = z.union([
  z.strictObject({ topics: z.array(z.strictObject({ topic: z.string(), title: z.string().optional() })) }),
  z.strictObject({ topic: z.string(), text: z.string(), omitted }),
  HelpMatches,
  OperationHelp,
]);
export type Help = z.output<typeof Help>;

export const OperationPage = page(z.strictObject({ id: z.string(), title: z.string(), class: operationClass }));

export const AccountPage = page(
  z.strictObject({
    id: z.string(),
    title: z.string(),
    kind: z.enum(['countersign', 'gumloop']).optional(),
    base_url: z.string().optional(),
    default: z.boolean().optional(),
  }),
).describe('The accounts that a client has set up. A server knows only itself, and gives only id and title.');
export type AccountPage = z.output<typeof AccountPage>;
