import { z } from 'zod';
import { JsonPiece } from './common.ts';
import { flag, json, jsonObject, page, strings, time } from './fields.ts';
import { Interface, Route } from './people.ts';

export const AskType = z.enum(['tool_approval', 'human_input', 'checkpoint']);

const action = z.enum(['accept', 'reject']);

export const Question = z.strictObject({
  name: z.string(),
  type: z.enum(['text', 'email', 'number', 'integer', 'boolean', 'date', 'select', 'multi_select', 'file']),
  title: z.string().optional(),
  description: z.string().optional(),
  required: z.boolean().optional(),
  default: json.optional(),
  min: z.number().optional(),
  max: z.number().optional(),
  multiple: z.boolean().optional(),
  accept: strings.optional(),
  max_megabytes: z.number().optional(),
  options: z.array(z.strictObject({ value: json, label: z.string() })).optional(),
});
export type Question = z.output<typeof Question>;

const FileFacts = z.strictObject({ filename: z.string(), content_type: z.string(), size: z.number() });

const RowChange = z
  .strictObject({
    kind: z.enum(['update', 'delete', 'insert', 'no_row', 'several_rows', 'overwrite']),
    before: jsonObject.nullable(),
    after: jsonObject.nullable(),
    count: z.int().optional().describe('For overwrite: how many stored rows a bulk write overwrites.'),
    rows: z.array(json).optional().describe('The first of those, as they are now.'),
  })
  .describe('For an update or a delete: the row as it is, and as it will be.');

export const PendingAsk = z
  .strictObject({
    action_request_id: z.string().describe("The ask's id."),
    type: AskType,
    title: z.string(),
    reason: z.string().nullable(),
    description: z.string().optional(),
    step: z.string().describe('The path of the step that waits.'),
    recipient_user_id: z.string().nullable().describe('The requester, or null where the ask names its approvers.'),
    tool_name: z.string().optional(),
    server_label: z.string().optional(),
    destination: z.string().optional(),
    display_fields: z.array(z.array(z.string())).describe('The first arguments as [label, text] pairs.'),
    arguments: jsonObject.optional(),
    shortened: z.string().optional().describe('Present when arguments is not whole. It says how to get all of them.'),
    files: z.array(FileFacts).optional().describe('Files to look at before deciding, beside any in arguments.'),
    preview: z.string().optional().describe('Present when it has files. It says how to preview them.'),
    rows: z
      .strictObject({
        count: z.int(),
        argument: z.string().describe('The argument that holds them.'),
        id: z.string().describe('Fetch it to page through them.'),
      })
      .optional()
      .describe('For a bulk write.'),
    change: RowChange.optional(),
    rules: strings.optional().describe("The connection's rules that demand it."),
    workplace: z
      .strictObject({
        client: z.string().optional(),
        folder: z.string().optional(),
        project: z.string().optional(),
        session: z.string(),
      })
      .optional()
      .describe("For a coding agent's call: where it says that it works."),
    questions: z.array(Question),
    guarded: flag,
    approvers: strings.optional(),
    quorum: z.int().optional(),
    allow_self: z.boolean().optional(),
    editable: z.boolean().optional(),
    editable_fields: strings.optional(),
    revision: z.int(),
    expires_at: time.nullable(),
    url: z.string(),
    stalled: z.string().optional().describe('Why too few people can complete it.'),
  })
  .describe('An ask that waits for an answer, as a run or session lists it.');
export type PendingAsk = z.output<typeof PendingAsk>;

export const Decision = z.strictObject({
  action,
  by: z.string().describe("The person's email, or else their name."),
  key: z.string().optional().describe('The name of the key that they used.'),
  via: Interface,
  direct: z.boolean(),
  route: Route,
  at: time,
  revision: z.int(),
  reason: z.string().optional(),
  values: jsonObject.optional(),
  edited_from: jsonObject.optional().describe('The arguments before this decision changed them.'),
  defaulted: strings.optional().describe('The questions that were left out, and so have their defaults.'),
  revoked: flag.describe('The person has since lost the right to answer.'),
});
export type Decision = z.output<typeof Decision>;

export const Ask = z.strictObject({
  id: z.string(),
  ...PendingAsk.shape,
  state: z.enum(['pending', 'accepted', 'rejected', 'expired', 'withdrawn']),
  session_id: z.string().describe("The run's session, or else the run itself."),
  run_id: z.string(),
  subject: z.string().describe("The key of the run's workflow, agent or connection."),
  subject_id: z.string(),
  requested_by: z.string(),
  requested_by_name: z.string().optional(),
  created_at: time,
  closed_at: time.nullable(),
  decisions: z.array(Decision),
  barred: z.string().optional().describe('Why the caller may not answer it.'),
  may_allow: flag.describe('The caller may use accept_and_allow on it.'),
  answered: flag.describe("The caller's answer is already counted."),
  answer_voided: flag.describe('The caller accepted it, and that acceptance no longer counts.'),
});
export type Ask = z.output<typeof Ask>;

export const AskPage = page(Ask);

export const AskArguments = z.union([z.strictObject({ arguments: jsonObject.nullable() }), JsonPiece]);

export const AskSecrets = z.strictObject({
  secrets: z.record(z.string(), z.string()).describe("What each mask in a coding agent's call stands for."),
});

export const AskFile = FileFacts.extend({
  sha256: z.string().optional(),
  url: z.string().optional().describe('Gives the content to whoever may see the ask. Absent if it is not stored.'),
  shows_as: z.enum(['image', 'pdf']).optional().describe('Present when a browser can show the content.'),
  text: z.string().optional().describe('How its text begins.'),
});
export type AskFile = z.output<typeof AskFile>;

export const AskFilePage = page(AskFile);
export const AskRows = page(json).extend({
  first_row: z.int().describe('The number of the first item, counted from 1.'),
  total: z.int(),
  revision: z.int(),
});

export const DecisionResult = z.strictObject({
  action_request_id: z.string(),
  action,
  outcome: z.enum(['accepted', 'rejected', 'already_accepted', 'already_rejected']),
  acceptances_needed: z.int().optional().describe('Present until the quorum is reached.'),
});
