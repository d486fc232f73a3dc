import type { OutlineStep } from '../../catalogue/results/index.ts';
import { isoTime } from '../../core/clock.ts';
import { reshape } from '../../core/cuts.ts';
import { Fault } from '../../core/fault.ts';
import { objectId } from '../../core/ids.ts';
import type { JsonObject } from '../../core/json.ts';
import { inFull, matches, pageOf, textFrom } from '../../core/page.ts';
import type { WorkflowRow } from '../../store/schema/workflows.ts';
import { compile } from '../../workflows/compile.ts';
import type { Step } from '../../workflows/definition.ts';
import { Source } from '../../workflows/source.ts';
import { inputsOf } from '../../workflows/trigger.ts';
import { stepAsWritten } from '../../workflows/written-steps.ts';
import { type Call, type FetchQuery, pageSize, personNames, type Resource, unknownView } from '../call.ts';
import { diagnosticsOf, diffOf } from './drafts.ts';

const VIEWS = ['source', 'source:VERSION', 'step:ID', 'versions', 'diff', 'diff:FROM..TO', 'diagnostics'];

type Summarised = Omit<WorkflowRow, 'source' | 'last_live_version' | 'last_version' | 'created_at'>;

function summaryOf({
  space,
  key,
  name,
  description,
  revision,
  live_version,
  updated_at,
}: Summarised): JsonObject & { id: string; title: string } {
  return {
    id: objectId(space, 'workflow', key),
    title: name,
    description: description ?? undefined,
    revision,
    live_version,
    updated_at: isoTime(updated_at),
  };
}

/** Every step at any depth, in the order of the source, with all that the web app needs to draw it. */
function outlineOf(steps: readonly Step[], parent?: string, arm?: number): OutlineStep[] {
  return steps.flatMap(({ id, kind, body, written, ask, action, lists }) => {
    const entry: OutlineStep = {
      id,
      kind: kind.key,
      parent,
      arm,
      if: typeof written.if === 'string' || typeof written.if === 'boolean' ? written.if : undefined,
      asks: ask && true,
      app: action?.app,
      action: action?.action,
      connection: action?.connection,
      label: kind.label,
      icon: kind.icon,
      summary: kind.summary?.(body),
      lists: lists.length > 0 ? lists.map(({ label, repeats }) => ({ label, repeats })) : undefined,
    };
    return [entry, ...lists.flatMap((list, index) => outlineOf(list.steps, id, index))];
  });
}

/** `name` is a version's number, `live` or `draft`. */
async function textOf(workflow: WorkflowRow, name: string, { services }: Call): Promise<string> {
  if (name === 'draft') return workflow.source;
  if (name === 'live' && workflow.live_version === null) return '';
  const number = name === 'live' ? workflow.live_version : /^\d{1,9}$/.test(name) ? Number(name) : null;
  if (number === null)
    throw new Fault('invalid_request', `"${name.slice(0, 50)}" is not a version. Write its number, live or draft.`);
  return (await services.workflows.version(workflow.space, workflow.key, number)).source;
}

async function overview(workflow: WorkflowRow, cursor: string | undefined, call: Call): Promise<object> {
  const { services, space, principal } = call;
  const live =
    workflow.live_version === null
      ? undefined
      : await services.workflows.version(space, workflow.key, workflow.live_version);
  const isChanged = live?.source !== workflow.source;
  const { trigger, steps } =
    live && !isChanged
      ? live.definition
      : compile(new Source(workflow.source), services.workflows.stepKinds).definition;
  const outline = reshape(pageOf(outlineOf(steps), cursor, Number.POSITIVE_INFINITY), ({ items, next_cursor }) => ({
    steps: items,
    next_cursor: next_cursor ?? undefined,
    omitted: next_cursor ? ['There are more steps. Pass next_cursor as cursor for them.'] : undefined,
  }));
  return {
    ...summaryOf(workflow),
    has_unpublished_changes: isChanged,
    error: live?.fault?.message,
    trigger: trigger.type,
    inputs: inputsOf(live?.definition.trigger ?? trigger),
    draft_inputs: live && isChanged ? (inputsOf(trigger) ?? []) : undefined,
    triggers: live ? await services.triggers.describe(live, principal.scopes.has('run')) : [],
    ...outline,
  };
}

async function fetchWorkflow({ id, view, detail, cursor }: FetchQuery, call: Call): Promise<object> {
  const { services, space } = call;
  const workflow = await services.workflows.find(space, id);
  const { key, revision } = workflow;
  const paged = (name: string, whole: string): object =>
    reshape(textFrom(whole, cursor), ({ text, next_cursor }) => ({
      [name]: text,
      revision,
      ...(next_cursor && {
        next_cursor,
        omitted: [`${name} goes on. Pass next_cursor as cursor, and join the pieces.`],
      }),
    }));
  switch (view) {
    case undefined:
      return overview(workflow, cursor, call);
    case 'source':
      return paged('source', await textOf(workflow, detail ?? 'draft', call));
    case 'step':
      return inFull(
        'step',
        { ...stepAsWritten(new Source(workflow.source), services.workflows.stepKinds, detail ?? ''), revision },
        cursor,
      );
    case 'diff': {
      const [from = 'live', to = 'draft'] = detail?.split('..') ?? [];
      return paged('diff', diffOf(await textOf(workflow, from, call), await textOf(workflow, to, call), [from, to]));
    }
    case 'diagnostics': {
      const { source } = await services.checker.check({ by: call.principal, text: workflow.source, key });
      return { revision, ...diagnosticsOf(source) };
    }
    case 'versions': {
      const rows = await services.store.db
        .selectFrom('versions')
        .select(['version', 'revision', 'published_by', 'created_at'])
        .where('space', '=', space)
        .where('workflow', '=', key)
        .orderBy('version', 'desc')
        .execute();
      const nameOf = await personNames(call);
      return pageOf(
        rows.map((row) => ({
          ...row,
          published_by_name: nameOf(row.published_by),
          created_at: isoTime(row.created_at),
          is_live: row.version === workflow.live_version,
        })),
        cursor,
        pageSize(call),
      );
    }
    default:
      throw unknownView(view, VIEWS);
  }
}

export const workflowResource: Resource = {
  async list({ search, cursor }, call) {
    const rows = await call.services.store.db
      .selectFrom('workflows')
      .select(['space', 'key', 'name', 'description', 'revision', 'live_version', 'updated_at'])
      .where('space', '=', call.space)
      .orderBy('key')
      .execute();
    const found = rows.filter(({ key, name, description }) => matches(search, key, name, description ?? undefined));
    return pageOf(found.map(summaryOf), cursor, 2 * pageSize(call));
  },
  fetch: fetchWorkflow,
  idOf: async (reference, { services, space }) =>
    objectId(space, 'workflow', (await services.workflows.find(space, reference)).key),
};
