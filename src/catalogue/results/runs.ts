import { z } from 'zod';
import { RUN_STATES } from '../../core/run-states.ts';
import { AskType, PendingAsk } from './asks.ts';
import { ErrorBody, JsonPiece } from './common.ts';
import { flag, json, nextCursor, omitted, page, strings, time } from './fields.ts';

export const RunState = z.enum(RUN_STATES);

/** In a mocked run: what a real run would have done at this step. */
const mockedFields = {
  would_send: z.strictObject({ app: z.string(), action: z.string(), destination: z.string() }).optional(),
  would_ask: z
    .strictObject({
      type: AskType,
      title: z.string(),
      description: z.string().optional(),
      questions: z.array(json).optional().describe('A preview, which is cut off after 2,000 characters.'),
      approvers: strings.optional(),
      quorum: z.int().optional(),
      editable: z.union([z.literal(true), strings]).optional(),
    })
    .optional(),
  would_wait_until: time.optional(),
  would_wait_for_callback: flag,
  would_run_agent: z.string().optional(),
  would_change_state: flag,
  would_repeat: flag.describe('The mocked run ended this loop early. A real run would go on.'),
};

export const StepSummary = z.strictObject({
  id: z.string().describe("The step's path, such as each[3]/save."),
  status: z.enum([
    'processing',
    'waiting',
    'retrying',
    'completed',
    'mocked',
    'skipped',
    'failed',
    'cancelled',
    'outcome_unknown',
  ]),
  input: json.optional(),
  output: json.optional(),
  shortened: flag.describe('Its input or output is not whole. The view #step:ID has them in full.'),
  error: ErrorBody.optional(),
  rules: strings
    .optional()
    .describe("The connection's rules that allowed or denied the call, or in a mocked run would ask."),
  attempt: z.int().optional(),
  waits_for: z.literal('callback').optional().describe("Present while it waits for a request to its wait's URL."),
  waits_until: time.optional().describe('When its wait ends at the latest.'),
  ...mockedFields,
});
export type StepSummary = z.output<typeof StepSummary>;

export const Step = StepSummary.extend({
  started_at: time,
  ms: z.number().describe('How long it took, without idle_ms.'),
  idle_ms: z.number().optional().describe('For a step that was retried: the time between its attempts.'),
});
export type Step = z.output<typeof Step>;

const runFields = {
  id: z.string(),
  title: z.string(),
  state: RunState,
  workflow: z.string().optional(),
  connection: z.string().optional().describe('For a single call of an action.'),
  agent: z.string().optional().describe("For a session's turn."),
  version: z.int().nullable(),
  session_id: z.string().optional(),
  cause: z.string().describe('What started it, such as manual, webhook, schedule or mock.'),
  started_by: z.string(),
  started_by_name: z.string().optional(),
  created_at: time,
  finished_at: time.nullable(),
  queued_behind: z.string().optional().describe('The run that holds the concurrency key which this one waits for.'),
  held: z.string().optional().describe('Present while a restore holds the run.'),
};

export const RunSummary = z.strictObject({
  ...runFields,
  error: z.string().optional().describe("The start of its error's message."),
});
export type RunSummary = z.output<typeof RunSummary>;

export const Run = z.strictObject({
  ...runFields,
  pending_approvals: z.array(PendingAsk),
  more_pending: z.string().optional(),
  output: json,
  error: ErrorBody.nullable(),
  trigger: json.optional().describe('What the run was given. Present only when it has failed.'),
  reply: z
    .strictObject({ status: z.int(), headers: z.record(z.string(), z.string()), body: json.optional() })
    .optional()
    .describe("For a mocked run: what its webhook's reply would be."),
  steps: z.array(StepSummary),
  omitted,
  note: z.string().optional(),
});
export type Run = z.output<typeof Run>;

export const RetriedRuns = z.strictObject({
  retried: z.int().describe('How many runs were queued again. Their results come later.'),
  refused: z.array(
    z.strictObject({ reason: z.string(), count: z.int(), runs: strings.describe('The ids of the first few.') }),
  ),
  next_cursor: nextCursor,
});

export const RunPage = page(RunSummary).extend({ note: z.string().optional() });
export const StepPage = page(Step).extend({ total: z.int() });
export const RunInput = z.union([z.strictObject({ input: json }), JsonPiece]);
export const RunOutput = z.union([z.strictObject({ output: json }), JsonPiece]);
export const RunStep = z.union([z.strictObject({ step: Step }), JsonPiece]);
