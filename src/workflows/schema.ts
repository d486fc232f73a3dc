// The schema of a workflow's source, and the pieces from which each kind of step builds its own.
import { z } from 'zod';
import { parseDuration } from '../core/clock.ts';
import { isTimeZone } from '../core/dates.ts';
import { labelled } from '../core/form-hints.ts';
import { isObject, type Json, type JsonObject } from '../core/json.ts';

/** The version of the language that this program publishes. A stored version runs in the one that it was published in. */
export const LANGUAGE = 5;

export const identifier = z
  .string()
  .regex(/^[A-Za-z_][\w-]{0,63}$/, 'expected letters, digits, _ and -, starting with a letter');
export const anyValue = z.custom<Json>((value) => value !== undefined);
export const mapping = z.custom<JsonObject>(isObject, 'expected a mapping of key: value').meta({ type: 'object' });
export const condition = labelled(
  z.union([z.string(), z.boolean()], 'expected a condition such as trigger.body.total > 100'),
  undefined,
  { control: 'condition' },
);
export const timezone = z.string().refine(isTimeZone, 'expected a time zone such as Europe/Paris');

const NEEDS_UNIT = 'expected a duration with its unit, such as 30s, 10m, 2h or 3d';
export const duration = labelled(z.string(NEEDS_UNIT), undefined, { control: 'duration', literal: true })
  .refine((text) => parseDuration(text) !== undefined, NEEDS_UNIT)
  .transform((text) => parseDuration(text) as number);

/**
 * Lets a short form, such as `retry: 3`, stand for the mapping that `expand` makes of it. The JSON Schema says what it
 * stands for under `x-expands`, with `$value` in the place of the short form.
 */
export function shorthand<Schema extends z.ZodType>(
  schema: Schema,
  short: z.ZodType,
  expand: (value: never) => unknown,
) {
  return z
    .preprocess((value) => (short.safeParse(value).success ? expand(value as never) : value), schema)
    .meta({ shorthand: z.toJSONSchema(short), 'x-expands': expand('$value' as never) });
}

function namesOf(name: z.ZodString) {
  return shorthand(z.array(name).min(1).max(100), z.string(), (only: string) => [only]);
}

export const names = namesOf(z.string());
const connectionNames = namesOf(labelled(z.string(), 'Connection', { control: 'connection' }));

/** How the JSON Schema refers to a step of any kind. */
export const STEP_REFERENCE = '#/$defs/step';

/**
 * A list of steps. Its items are parsed later, one at a time, so that an error in one does not hide those in the others.
 * An empty list is reported then too, so that the step which holds it can still be drawn and added to.
 */
export const stepList = z.array(z.unknown().meta({ $ref: STEP_REFERENCE })).meta({ minItems: 1 });

export const outcome = labelled(z.enum(['fail', 'continue']), undefined, {
  labels: { fail: 'Fail the run', continue: 'Go on' },
  usual: 'fail',
});

export const attachedFiles = labelled(anyValue, 'Attachments', {
  description: 'A file, or a list of files, from the trigger or an earlier step.',
});

const advanced = true;

/** Who may answer an ask, and for how long. Agents' tools take these too. */
export const askRules = {
  approvers: labelled(namesOf(labelled(z.string(), 'Approver')).optional(), 'Who may answer', {
    description: 'Their email addresses. Without any, every approver may.',
  }),
  quorum: labelled(z.int().min(1).max(100).optional(), 'How many must accept', { advanced }),
  allow_self: labelled(z.boolean().optional(), 'Whoever started the run may answer', { advanced, usual: true }),
  in_person: labelled(z.boolean().optional(), 'Only a person may answer', {
    control: 'checkbox',
    description: 'No agent can then answer for them.',
    advanced,
  }),
  expires_in: labelled(duration.optional(), 'Expire after', { advanced }),
  remind_after: labelled(duration.optional(), 'Remind after', { advanced }),
  notify: labelled(connectionNames.optional(), 'Announce through', {
    description: "Without any, the space's default applies.",
    advanced,
  }),
};

export const askTitle = labelled(z.string(), 'Title', { description: 'What the person reads first.' });

/** The keys of any ask in a workflow, apart from its title. */
export const askKeys = {
  description: labelled(z.string().optional(), 'Details', { control: 'lines' }),
  files: labelled(
    z.union([labelled(z.string(), 'Data'), z.array(labelled(anyValue, 'File'))], 'expected a list of files').optional(),
    'Files to show',
  ),
  ...askRules,
  on_reject: labelled(outcome.optional(), 'If it is rejected', { advanced }),
  on_expire: labelled(outcome.optional(), 'If it expires', { advanced }),
};

export const approval = z.strictObject({
  title: askTitle.optional(),
  if: labelled(condition.optional(), 'Ask only if'),
  editable: labelled(
    z
      .union(
        [z.boolean(), labelled(z.array(labelled(z.string(), 'Argument')).min(1).max(1000), 'Only some')],
        'expected true, or a list of parameters such as [fields.amount]',
      )
      .optional(),
    'The person may edit the arguments',
    { advanced, literal: true },
  ),
  ...askKeys,
});

/** The keys that every step takes. */
export const commonStepKeys = {
  id: labelled(identifier, 'Step id', { description: 'Its name on the graph, and to later steps.' }),
  description: labelled(z.string().optional(), 'Note', { control: 'lines', literal: true, advanced }),
  if: labelled(condition.optional(), 'Run only if', { advanced }),
};

/** The keys that say what happens when a step fails or takes too long. Each kind chooses which of them it takes. */
export const failureKeys = {
  retry: labelled(
    shorthand(
      z.strictObject({
        attempts: labelled(z.int().min(1).max(100), 'Attempts in all'),
        backoff: labelled(duration.optional(), 'First pause', { description: 'It doubles each time.' }),
        max_backoff: labelled(duration.optional(), 'Longest pause'),
      }),
      z.number(),
      (attempts: number) => ({ attempts }),
    ).optional(),
    'Try again if it fails',
    { advanced },
  ),
  timeout: labelled(duration.optional(), 'Time limit', { advanced }),
  on_error: labelled(outcome.optional(), 'If it fails', { advanced }),
};

export type FailureKey = keyof typeof failureKeys;

const MAX_RUNS_PER_KEY = 100;
const CONCURRENCY_EXAMPLE = 'expected a mapping such as {limit: 1} or {key: "{{ trigger.body.customer }}"}';

export const concurrencySchema = z.strictObject(
  {
    key: labelled(z.string().optional(), 'Key', {
      description: 'Runs with the same key take turns, as with {{ trigger.body.customer }}. Without one, all runs do.',
    }),
    limit: labelled(z.int().min(1).max(MAX_RUNS_PER_KEY).optional(), 'Runs at once', {
      description: 'One, if it is blank.',
    }),
    when_busy: labelled(z.enum(['queue', 'skip']).optional(), 'A further run', {
      labels: { queue: 'Waits for its turn', skip: 'Is skipped' },
    }),
  },
  CONCURRENCY_EXAMPLE,
);

const onFailure = z
  .strictObject({
    notify: labelled(connectionNames.optional(), 'Announce through'),
    workflow: labelled(z.string().optional(), 'Run this workflow', { control: 'workflow' }),
    each: labelled(z.boolean().optional(), 'Run it for every failure', {
      description: 'Otherwise the repeats of a failure are gathered, and run it once an hour.',
    }),
  })
  .refine(
    ({ notify, workflow, each }) => workflow || (notify && !each),
    'expected notify, a workflow, or both. "each" needs a workflow',
  );

export const workflowSchema = z.strictObject({
  name: labelled(z.string().trim().min(1).max(200), undefined, { literal: true }),
  description: labelled(z.string().max(2000).optional(), undefined, { control: 'lines', literal: true }),
  timezone: labelled(timezone.optional(), 'Time zone', {
    description: 'For its schedules and dates. UTC, if it is blank.',
    literal: true,
  }),
  trigger: z.unknown().meta({ $ref: '#/$defs/trigger' }).optional(),
  concurrency: labelled(concurrencySchema.optional(), 'Limit how many runs go at once'),
  steps: stepList,
  output: labelled(anyValue.optional(), 'Output', { description: 'What a finished run gives to whoever started it.' }),
  on_failure: labelled(onFailure.optional(), 'Act when a run fails', { literal: true }),
});
