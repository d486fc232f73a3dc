import { z } from 'zod';
import { AskType } from './asks.ts';
import { json, nextCursor, page, strings, time } from './fields.ts';
import { OptionList, ResolvedParameters } from './parameters.ts';
import { RunState } from './runs.ts';
import { JsonSchema } from './sources.ts';

export const Gateway = z.strictObject({
  url: z.string(),
  offers: z.array(
    z.strictObject({
      type: z.enum(['connection', 'workflow']),
      key: z.string(),
      title: z.string(),
      actions: strings.optional(),
    }),
  ),
  tools: z.array(z.strictObject({ name: z.string(), description: z.string() })),
});
export type Gateway = z.output<typeof Gateway>;

export const GatewayTool = z.strictObject({
  name: z.string(),
  title: z.string(),
  description: z.string(),
  input_schema: JsonSchema,
  read_only: z.boolean(),
  has_lookups: z.boolean().describe('get_gateway_fields has something to look up for it.'),
});
export type GatewayTool = z.output<typeof GatewayTool>;

export const GatewayToolPage = page(GatewayTool);

export const GatewayOutcome = z.discriminatedUnion('status', [
  z.strictObject({ status: z.literal('completed'), run_id: z.string(), output: json }),
  z.strictObject({
    status: RunState.exclude(['completed', 'failed', 'cancelled']),
    run_id: z.string(),
    pending_approvals: z.array(
      z.strictObject({
        action_request_id: z.string(),
        type: AskType,
        title: z.string(),
        url: z.string(),
        expires_at: time.nullable(),
      }),
    ),
    next: z.string(),
  }),
]);
export type GatewayOutcome = z.output<typeof GatewayOutcome>;

export const GatewayResult = z.union([
  GatewayOutcome,
  z
    .strictObject({
      status: z.literal('completed'),
      run_id: z.string(),
      output_text: z.string(),
      next_cursor: nextCursor,
      next: z.string().optional(),
    })
    .describe('One piece of the JSON of an output that is too large for one result.'),
]);
export type GatewayResult = z.output<typeof GatewayResult>;

export const GatewayFields = z.union([ResolvedParameters, OptionList]);
