import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import { divisible, shortenable } from '../../core/cuts.ts';
import { Fault } from '../../core/fault.ts';
import { objectId } from '../../core/ids.ts';
import type { WorkflowRow } from '../../store/schema/workflows.ts';
import { retryOnConflict } from '../../store/store.ts';
import type { Checked } from '../../workflows/check.ts';
import { Edit } from '../../workflows/edit.ts';
import { workflowJsonSchema } from '../../workflows/json-schema.ts';
import { type Diagnostic, refuseSource, type Source } from '../../workflows/source.ts';
import type { Draft } from '../../workflows/workflows.ts';
import type { Call, Editable } from '../call.ts';

const SEVERITIES: Diagnostic['severity'][] = ['error', 'unchecked', 'warning', 'info'];
const DIFF_MS = 500;
const DIAGNOSTICS_IN_FAULT = 1_000;

/** The gravest diagnostics first. If some are left out, a last one counts them. */
export function diagnosticsOf(source: Source, most = Number.POSITIVE_INFINITY): { diagnostics: Diagnostic[] } {
  const ranked = source.diagnostics.toSorted(
    (one, other) => SEVERITIES.indexOf(one.severity) - SEVERITIES.indexOf(other.severity),
  );
  return divisible(Math.min(ranked.length, most), (count) => {
    const diagnostics = ranked.slice(0, count);
    const next = ranked[count];
    if (next) {
      const message = `${ranked.length - count} more diagnostics are left out.`;
      const fix = 'Mend those above, then check again.';
      diagnostics.push({ severity: next.severity, code: 'more', line: next.line, message, fix });
    }
    return { diagnostics };
  });
}

/** The fault for a source with `errors`. `consequence` says what was therefore not done. */
export function refusal(consequence: string, errors: readonly Diagnostic[], source: Source): Fault {
  return refuseSource(consequence, errors, diagnosticsOf(source, DIAGNOSTICS_IN_FAULT).diagnostics);
}

export function diffOf(before: string, after: string, names: [string, string] = ['before', 'after']): string {
  const patch = createTwoFilesPatch(...names, before, after, undefined, undefined, {
    context: 1,
    timeout: DIFF_MS,
    headerOptions: FILE_HEADERS_ONLY,
  });
  return patch ?? 'The two differ in too many lines to show. Read the source of each.';
}

export function requireRevision(id: string, revision: number, expected: number): void {
  if (revision === expected) return;
  throw new Fault(
    'stale_revision',
    `The draft is at revision ${revision}, not ${expected}, so nothing was changed. Make your change to that revision.`,
    {
      next: [{ to: 'read it', call: 'fetch', input: { id: `${id}#source` } }],

      details: { revision },
    },
  );
}

/** Checks an edit, filling in defaults where it has written params. Unless it is a dry run, its own errors refuse it. */
async function vet(edit: Edit, key: string | undefined, isDryRun: boolean, call: Call): Promise<Checked> {
  const check = (): Promise<Checked> => call.services.checker.check({ by: call.principal, text: edit.text, key });
  let checked = await check();
  if (edit.fillDefaults(checked.source, checked.uses)) checked = await check();
  const errors = checked.source.errorsIn(edit.written);
  if (errors.length > 0 && !isDryRun) throw refusal('Nothing was saved.', errors, checked.source);
  return checked;
}

function draftOf({ source, definition }: Checked, workflow?: WorkflowRow): Draft {
  return {
    source: source.text,
    name: definition.name || (workflow?.name ?? ''),
    description: definition.description ?? null,
  };
}

export const workflowEditable: Editable = {
  async create(text, isDryRun, call) {
    const { services, space } = call;
    const checked = await vet(Edit.whole(text), undefined, isDryRun, call);
    const diagnostics = diagnosticsOf(checked.source);
    if (isDryRun) return { id: null, revision: 0, ...diagnostics };
    return retryOnConflict(async () => {
      const key = await services.workflows.freeKey(space, checked.definition.name);
      await services.store.commit(services.workflows.insert(space, key, draftOf(checked)));
      return { id: objectId(space, 'workflow', key), revision: 1, ...diagnostics };
    });
  },

  edit: ({ id, expected, dry_run = false }, change, call) =>
    retryOnConflict(async () => {
      const { workflows, store } = call.services;
      const workflow = await workflows.find(call.space, id);
      requireRevision(objectId(call.space, 'workflow', workflow.key), workflow.revision, expected);
      const checked = await vet(change(workflow.source), workflow.key, dry_run, call);
      const isSaved = !dry_run && checked.source.text !== workflow.source;
      if (isSaved) await store.commit(workflows.saveDraft(workflow, draftOf(checked, workflow)));
      const diff = diffOf(workflow.source, checked.source.text);
      const revision = workflow.revision + Number(isSaved);
      return shortenable({ revision, diff, ...diagnosticsOf(checked.source) }, ['diff']);
    }),

  jsonSchema: ({ services }) => workflowJsonSchema(services.workflows.stepKinds),
};
