import { z } from 'zod';
import type { Json } from '../core/json.ts';
import { confirm, defineOperation, jsonObject } from './operation.ts';

const workflow = z.string().describe("The workflow's id or name.");
const dryRun = z.boolean().optional().describe('Check without saving.');

// Strict MCP clients refuse a property without a type, and a list without one for its items.
const type = ['string', 'number', 'boolean', 'object'];
const anyValue = z.custom<Json>().meta({ anyOf: [{ type }, { type: 'array', items: { type } }] });

export const editOp = z.strictObject({
  find: z.string().min(1).optional().describe('Literal text that occurs exactly once.'),
  replace: z.string().optional().describe('What takes its place.'),
  step: z.string().optional().describe('A step id.'),
  action: z
    .enum(['replace', 'insert_before', 'insert_after', 'append', 'rename', 'delete'])
    .optional()
    .describe('append adds to the list at path.'),
  text: z.union([z.string(), jsonObject]).optional().describe('New steps as YAML or one as an object, or the new id.'),
  move: z.string().optional().describe('A step to move, in place of text.'),
  params: jsonObject.optional().describe("All of that step's params."),
  path: z
    .array(z.union([z.string(), z.number()]))
    .max(100)
    .optional()
    .describe('Keys, from step or the top.'),
  value: anyValue.optional().describe('Omit to remove.'),
});

export const workflowOperations = [
  defineOperation({
    name: 'create',
    title: 'Create a workflow or agent',
    description: `Create a workflow draft or an agent from YAML, checked against the live accounts. Gives {id, revision, diagnostics}; any error but no_steps saves nothing. A draft does not run until you publish it; change it with edit_source. get_help topic "workflows" has the language and common actions; resolve_parameters gives any action's params. Example:
name: Refund
trigger: {webhook: {}}
steps:
  - id: save
    if: trigger.body.total > 0
    app: sqlite
    action: insertRow
    connection: shop
    approval: true
    params: {table: refunds, fields: {total: "{{ trigger.body.total }}"}}
output: "{{ steps.save.output }}"`,
    input: z.strictObject({
      type: z.enum(['workflow', 'agent']).describe('What the source defines.'),
      source: z.string().describe('The YAML.'),
      dry_run: dryRun,
    }),
    result: 'CreatedSource',
    scope: 'author',
    class: 'draft',
    tool: true,
    hints: { openWorld: true },
  }),
  defineOperation({
    name: 'edit_source',
    title: 'Edit a source',
    description:
      "Change a workflow's draft or an agent with ordered ops, each {find, replace}, {step, action, text}, {step, params} or {path, value}. Gives {revision, diff, diagnostics}. All ops apply or none: an error in what they write refuses the edit. No other byte changes, except that plain defaults are filled in. The live version is untouched until publish. For a new one use create.",
    input: z.strictObject({
      id: z.string().describe("The workflow's or agent's id."),
      expected: z.int().describe('The revision that you last saw; a stale one is refused.'),
      ops: z.array(editOp).min(1).max(100).describe('Applied in order.'),
      dry_run: dryRun,
    }),
    result: 'EditedSource',
    scope: 'author',
    class: 'draft',
    tool: true,
    hints: { destructive: true, openWorld: true },
  }),
  defineOperation({
    name: 'publish',
    title: 'Publish a workflow',
    description:
      "Make a workflow's draft its live version: its triggers start real runs from now on. Gives {version, triggers: [{type, url?}], diagnostics}. The draft is checked afresh against the accounts, and any error refuses it. Runs under way stay on their version. Needs confirm. To try a draft first, use run_workflow with mock, or test_workflow on past runs.",
    input: z.strictObject({
      id: workflow,
      expected: z.int().describe('The draft revision to publish.'),
      allow_unchecked: z.boolean().optional().describe('Publish although some checks could not run.'),
      accept_tests: z.boolean().optional().describe("Have a person accept failing tests' new results."),
      confirm,
    }),
    result: 'Published',
    scope: 'author',
    class: 'write',
    confirm: 'handler',
    tool: true,
    hints: { destructive: true, idempotent: true, openWorld: true },
  }),
  defineOperation({
    name: 'roll_back',
    title: 'Roll back a workflow',
    description:
      'Make an earlier version of a workflow live again. The draft and runs under way are untouched. fetch with #versions lists the versions.',
    input: z.strictObject({ id: workflow, version: z.int().describe('The version to make live.'), confirm }),
    result: 'RolledBack',
    scope: 'author',
    class: 'write',
    confirm: 'handler',
    hints: { destructive: true, idempotent: true },
  }),
  defineOperation({
    name: 'unpublish',
    title: 'Unpublish a workflow',
    description:
      "Stop a workflow's triggers and refuse new runs. Its draft, versions and runs under way stay; publish makes it live again.",
    input: z.strictObject({ id: workflow, confirm }),
    result: 'Unpublished',
    scope: 'author',
    class: 'write',
    confirm: 'flag',
    hints: { destructive: true, idempotent: true },
  }),
  defineOperation({
    name: 'delete_workflow',
    title: 'Delete a workflow',
    description:
      "Delete a workflow's draft, revisions and triggers for good. It is refused while a run of it is unfinished. Finished runs stay until retention removes them. To only stop it, use unpublish.",
    input: z.strictObject({ id: workflow, confirm }),
    result: 'Deleted',
    scope: 'author',
    class: 'write',
    confirm: 'handler',
    hints: { destructive: true },
  }),
  defineOperation({
    name: 'replace_source',
    title: 'Replace a source',
    description:
      "Replace the whole draft of a workflow, or an agent's source, as an editor or an import does. It is checked and refused as edit_source is, which suits small changes better.",
    input: z.strictObject({
      id: z.string().describe("The workflow's or agent's id."),
      expected: z.int().describe('The revision that you last saw.'),
      source: z.string().describe('The new YAML.'),
      dry_run: dryRun,
    }),
    result: 'EditedSource',
    scope: 'author',
    class: 'draft',
    hints: { destructive: true, openWorld: true },
  }),
  defineOperation({
    name: 'list_examples',
    title: 'List the example workflows',
    description: 'The examples that create_draft can start from, each with the connections that it needs.',
    input: z.strictObject({}),
    result: 'ExampleList',
    scope: 'read',
    class: 'read',
  }),
  defineOperation({
    name: 'create_draft',
    title: 'Start a workflow from an example',
    description:
      'Create a workflow draft from an example, or with no steps. Unlike create, it saves a draft that has errors, such as a connection that is still missing, and gives them as diagnostics.',
    input: z.strictObject({
      name: z.string().trim().min(1).max(200).describe("The new workflow's name."),
      example: z.string().optional().describe('An id from list_examples.'),
      connections: z
        .record(z.string(), z.string())
        .optional()
        .describe("A connection's name in the example → the id or name of yours to use in its place."),
    }),
    result: 'CreatedSource',
    scope: 'author',
    class: 'draft',
    hints: { openWorld: true },
  }),
  defineOperation({
    name: 'restore_revision',
    title: 'Restore a revision',
    description:
      "Save an earlier text of a workflow's draft, or of an agent, as its next revision. No revision is lost. fetch with #revisions lists them, #source:r3 reads one, and #diff:r3..draft compares.",
    input: z.strictObject({
      id: z.string().describe("The workflow's or agent's id."),
      expected: z.int().describe('The revision that you last saw.'),
      revision: z
        .union([
          z.int().min(1),
          z.string().regex(/^(r?[1-9]\d{0,8}|live)$/, 'expected the number of a revision, or live'),
        ])
        .describe('The revision to bring back, or "live" for the text of the live version.'),
      dry_run: dryRun,
    }),
    result: 'EditedSource',
    scope: 'author',
    class: 'draft',
    hints: { destructive: true, openWorld: true },
  }),
  defineOperation({
    name: 'get_workflow_trend',
    title: "Count a workflow's runs by day",
    description:
      "A workflow's runs by state, and how long they waited for people, for each day on which they began. Mocked runs, and runs that retention has removed, are not counted.",
    input: z.strictObject({
      id: workflow,
      days: z.int().min(1).max(366).optional().describe('How many days, up to today in UTC. Default 30.'),
    }),
    result: 'WorkflowTrend',
    scope: 'read',
    class: 'read',
  }),
  defineOperation({
    name: 'get_source_schema',
    title: 'Get the JSON Schema of a source',
    description: 'The JSON Schema of the YAML of a workflow, an agent or rules, for completion in an editor.',
    input: z.strictObject({ type: z.enum(['workflow', 'agent', 'rules']).describe('Which kind of source.') }),
    result: 'JsonSchema',
    scope: 'read',
    class: 'read',
  }),
] as const;
