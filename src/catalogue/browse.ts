import { z } from 'zod';
import { cursor, defineOperation } from './operation.ts';
import type { ListType } from './results/resources.ts';

export const LIST_TYPES = [
  'app',
  'connection',
  'workflow',
  'run',
  'agent',
  'session',
  'skill',
  'ask',
  'account',
  'operation',
] as const satisfies ListType[];

/** The types that each filter applies to. Any type can be searched. */
const FILTERED_TYPES = {
  parent: ['connection', 'run', 'session', 'ask'],
  state: ['run', 'session', 'ask'],
  input: ['run'],
};

/** Rejects a filter that does not apply to the type. If it were ignored, the whole list would pass for a filtered one. */
function rejectUnusedFilters(
  query: { type: string; parent?: string; state?: string; input?: string },
  context: z.RefinementCtx,
): void {
  for (const filter of ['parent', 'state', 'input'] as const) {
    const types = FILTERED_TYPES[filter];
    if (!query[filter] || types.includes(query.type)) continue;
    const message = `it filters only the types ${types.join(', ')}. Leave it out for ${query.type}`;
    context.addIssue({ code: 'custom', path: [filter], input: query[filter], message });
  }
}

export const browseOperations = [
  defineOperation({
    name: 'get_help',
    title: 'Read the manual',
    description:
      'Read the manual, or the schema of any operation. Before you write a workflow, read topic "workflows"; before an agent, "agents". Pass topic (a page, or an operation\'s name) or query (words to search for); with neither it lists the topics. For stored things use list or fetch.',
    input: z.strictObject({
      topic: z.string().optional().describe("A page's or an operation's name."),
      section: z.string().optional().describe('Headings of that page, separated by ;'),
      query: z.string().optional().describe('Words to find in the manual.'),
    }),
    result: 'Help',
    scope: 'read',
    class: 'read',
    tool: true,
  }),
  defineOperation({
    name: 'list',
    title: 'List things of one type',
    description:
      'List things of one type as {items: [{id, title, …}], next_cursor}. Start with type "connection": it shows each connected account with its app, actions and triggers. Type "ask" shows what waits for a person; "operation" shows what read_operation and write_operation can call. Use fetch for one thing in full, and list_parameter_options for data inside an account.',
    input: z
      .strictObject({
        type: z.enum(LIST_TYPES).describe('What to list.'),
        search: z.string().max(200).optional().describe('Words in the name or title.'),
        parent: z.string().optional().describe('Only those of this app, workflow, agent, run or session.'),
        state: z.string().optional().describe('Only runs, sessions or asks in this state. Asks default to pending.'),
        input: z.string().max(200).optional().describe('Only runs whose input has these words.'),
        cursor,
      })
      .superRefine(rejectUnusedFilters),
    result: 'Listed',
    scope: 'read',
    class: 'read',
    tool: true,
  }),
  defineOperation({
    name: 'fetch',
    title: 'Fetch one thing',
    description:
      'Fetch one thing by the id that list gave, or one view of it as id#view. App: actions, triggers and connections; #schema or #schema:ACTION (static fields), #search:WORDS. Workflow or agent: #source gives {source, revision} for edit_source; also #step:ID, #versions, #revisions, #diff. Run: state, output, error, steps, pending_approvals; #output, #input, #steps and #step:ID give in full what was shortened. For the fields of a step on a live account use resolve_parameters.',
    input: z.strictObject({ id: z.string().describe('An id, optionally followed by #view.'), cursor }),
    result: 'Fetched',
    scope: 'read',
    class: 'read',
    tool: true,
  }),
] as const;
