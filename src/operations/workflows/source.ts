import type { WorkflowRow } from '../../store/schema/workflows.ts';
import { reportWarnings } from '../../triggers/warnings.ts';
import type { Checked } from '../../workflows/check.ts';
import { workflowJsonSchema } from '../../workflows/json-schema.ts';
import type { Author } from '../../workflows/revisions.ts';
import { NO_STEPS } from '../../workflows/step-reader.ts';
import type { Draft } from '../../workflows/workflows.ts';
import type { Call } from '../call.ts';
import type { SourceKind } from '../sources/kind.ts';

/** A workflow's draft may be unfinished, so an edit is refused only for errors in the part that it wrote. */
export const workflowSource: SourceKind<WorkflowRow, Checked> = {
  type: 'workflow',
  store: ({ workflows }) => workflows,
  revisions: ({ workflows }) => workflows.revisions,
  find: (reference, { services, space }) => services.workflows.find(space, reference),
  jsonSchema: ({ services }) => workflowJsonSchema(services.workflows.stepKinds),
  async check(text, key, { services, space, principal }) {
    const checked = await services.checker.check({ by: principal, text, key });
    const { source, definition, bindings } = checked;
    if (source.diagnostics.some(({ severity }) => severity === 'error')) return checked;
    const warnings = await services.triggers.sourceWarnings({ space, key: key ?? '', definition, bindings });
    reportWarnings(source, definition, warnings);
    return checked;
  },
  complete: (edit, { source, uses }) => edit.fillDefaults(source, uses),
  refusingErrors: ({ source }, edit) => source.errorsIn(edit.written).filter(({ code }) => code !== NO_STEPS),
  insert: (key, checked, call) => call.services.workflows.insert(call.space, key, draftOf(checked), authorOf(call)),
  update: (workflow, checked, call) =>
    call.services.workflows.saveDraft(workflow, draftOf(checked, workflow), authorOf(call)),
  defaultDiff: () => ['live', 'draft'],
};

function authorOf({ principal: { personId }, caller: { via } }: Call): Author {
  return { personId, via };
}

function draftOf({ source, definition }: Checked, workflow?: WorkflowRow): Draft {
  return {
    // Half of a surrogate pair would come back from SQLite at another length, which would shift the next delta.
    source: source.text.toWellFormed(),
    name: definition.name || (workflow?.name ?? ''),
    description: definition.description ?? null,
  };
}
