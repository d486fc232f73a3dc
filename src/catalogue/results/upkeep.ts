import { z } from 'zod';
import { page, strings, time } from './fields.ts';
import { RunState } from './runs.ts';

export const Metrics = z.strictObject({ text: z.string().describe("In Prometheus's text format.") });

export const ServerChecks = z.strictObject({
  checks: z.array(
    z.strictObject({ name: z.string(), status: z.enum(['ok', 'warning', 'failed']), message: z.string() }),
  ),
});

export const HeldCounts = z.strictObject({
  held: z.strictObject({ runs: z.int(), triggers: z.int(), timers: z.int() }),
});

export const HeldPage = page(
  z.strictObject({
    id: z.string(),
    of: z.string().describe("The id of the run's workflow, agent or connection."),
    session_id: z.string().optional(),
    state: RunState,
    created_at: time,
  }),
).extend({ ...HeldCounts.shape, triggers: strings.describe('The workflows whose triggers are held.') });
