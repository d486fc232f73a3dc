// Changes or deletes a step. What is typed is kept until it is saved or given up.

import { useQuery } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { Link } from 'react-router';
import { fetchId } from '../../../src/catalogue/fetch-id.ts';
import type { Workflow, WrittenStep } from '../../../src/catalogue/results/index.ts';
import { isFault } from '../../../src/core/fault.ts';
import { asText, isObject, isSameJson, type Json, type JsonObject } from '../../../src/core/json.ts';
import { call, fetchInFull } from '../api/call.ts';
import { ValuesConflict } from '../forms/conflict.tsx';
import { wordsOfDiagnostic } from '../forms/errors.ts';
import { mergeValues } from '../forms/merge.ts';
import { useCan } from '../shell/me.tsx';
import { Failure, Loaded, Notice } from '../ui/feedback.tsx';
import { useUnsaved } from '../ui/unsaved.tsx';
import { Code } from '../ui/value.tsx';
import { useDraftDiagnostics } from './draft-diagnostics.tsx';
import { useWarnedEdit } from './step-changes.tsx';
import { WithStepData } from './step-data.tsx';
import { StepForm } from './step-form.tsx';
import { kindOfStep } from './step-kinds.ts';
import { KindHeading, type Loads, type PanelProps, WithKinds } from './step-panel.tsx';
import { depthOf, type EditOp, placeAtEnd, stepsInside } from './step-places.ts';
import { errorsOfStep, typedStep, useSave } from './step-saving.ts';
import { StepView } from './step-view.tsx';

function readStep({ id }: Workflow, step: string): Promise<WrittenStep> {
  return fetchInFull(fetchId('workflow', id, 'step', step), 'step');
}

export function ExistingStep(props: PanelProps & { id: string }): ReactNode {
  const mayAuthor = useCan('author');
  // Read only when the form opens. A save names this revision, so it cannot overwrite someone else's later change.
  const query = useQuery({
    queryKey: ['step', props.workflow.id, props.id],
    queryFn: () => readStep(props.workflow, props.id),
    staleTime: 'static',
    gcTime: 0,
  });
  return (
    <Loaded query={query} inPart>
      {(written) =>
        mayAuthor ? (
          <WithKinds>{(loads) => <StepEditor {...props} {...loads} written={written} />}</WithKinds>
        ) : (
          <StepView written={written} />
        )
      }
    </Loaded>
  );
}

/** A change of a step, with the step and the revision that it began from. */
interface Typed {
  base: JsonObject;
  revision: number;
  step: JsonObject;
}

/** Every `id` at any depth, which takes in those of nested steps. */
function idsIn(value: Json | undefined): Json[] {
  if (typeof value !== 'object' || value === null) return [];
  return [...(isObject(value) && value.id ? [value.id] : []), ...Object.values(value).flatMap(idsIn)];
}

function StepEditor({
  workflow,
  id,
  written,
  kinds,
  connections,
  onDone,
}: PanelProps & Loads & { id: string; written: WrittenStep }): ReactNode {
  const [typed, setTyped] = useUnsaved<Typed>(`${workflow.id} step ${id}`, `the step "${id}"`);
  const [latest, setLatest] = useState(written);
  const [news, setNews] = useState<'merged' | 'overlaps' | 'deleted'>();
  const { base, revision, step } = typed ?? { base: latest.value, revision: latest.revision, step: latest.value };
  const diagnostics = useDraftDiagnostics(workflow);
  const warnings = typed ? [] : diagnostics.filter((each) => each.step === id && each.severity === 'warning');
  const known = errorsOfStep(diagnostics, latest.path.length, latest.value, step);
  const removal = useWarnedEdit(workflow);
  const change = (next: JsonObject): void =>
    setTyped(isSameJson(next, base) ? undefined : { base, revision, step: next });
  const opsFor = (value: JsonObject): EditOp[] => [{ step: id, path: [], value: { ...value, id } }];
  const goOnFrom = (theirs: WrittenStep, merged: JsonObject): void => {
    setTyped({ base: theirs.value, revision: theirs.revision, step: merged });
    setNews('merged');
  };

  const saveAt = async (expected: number, value: JsonObject): Promise<void> => {
    const renames: EditOp[] = value.id === id ? [] : [{ step: id, action: 'rename', text: asText(value.id) }];
    const ops = news === 'deleted' ? [{ ...placeAtEnd().op, text: value }] : [...opsFor(value), ...renames];
    try {
      await call('edit_source', { id: workflow.id, expected, ops });
    } catch (error) {
      if (!isFault(error, 'stale_revision')) throw error;
      const theirs = await readStep(workflow, id).catch((cause) =>
        isFault(cause, 'not_found') ? undefined : Promise.reject(cause),
      );
      if (!theirs) return news === 'deleted' ? saveAt(Number(error.details?.revision), value) : setNews('deleted');
      if (news !== 'deleted' && isSameJson(theirs.value, base)) return saveAt(theirs.revision, value);
      // The person sees the merged step before it is saved: their values may now go to another connection.
      setLatest(theirs);
      const { merged, overlaps } = mergeValues({ base, mine: step, theirs: theirs.value });
      return overlaps.length > 0 ? setNews('overlaps') : goOnFrom(theirs, merged);
    }
    setTyped(undefined);
    onDone(asText(value.id));
  };
  const { save, errors, isRefused } = useSave(
    step,
    {
      depth: news === 'deleted' ? depthOf([]) : latest.path.length,
      others: workflow.steps.filter((each) => each.id !== id),
    },
    async () => (typed ? saveAt(revision, await typedStep(step, base, connections)) : onDone()),
  );

  const kind = kindOfStep(kinds, base);
  if (!kind)
    return (
      <>
        <Notice tone="bad">
          This is no known kind of step, so it has no form. Mend it under <Link to="?tab=source">Source</Link>.
        </Notice>
        <Code>{written.text}</Code>
      </>
    );
  if (news === 'overlaps')
    return (
      <ValuesConflict
        sides={{ base, mine: step, theirs: latest.value }}
        onMerged={(merged) => goOnFrom(latest, merged)}
      />
    );
  const inside = stepsInside(workflow.steps, id).map((each) => each.id);
  const dropped = inside.filter((each) => idsIn(base).includes(each) && !idsIn(step).includes(each));
  const remove = (): void =>
    removal.begin({
      op: { step: id, action: 'delete' },
      verb: 'Delete',
      warning: `It is taken out of the draft${inside.length > 0 ? `, with the steps inside it: ${inside.join(', ')}` : ''}. The live version does not change.`,
      onDone() {
        setTyped(undefined);
        onDone();
      },
    });
  return (
    <>
      <KindHeading kind={kind} />
      {warnings.map((warning) => (
        <Notice key={warning.message} tone="warn">
          {wordsOfDiagnostic({ ...warning, path: [] })}
        </Notice>
      ))}
      <WithStepData {...{ workflow, kind, id, step, opsFor }}>
        <StepForm
          {...{ connections, save, isRefused }}
          before={base}
          depth={latest.path.length}
          errors={isRefused ? errors : known}
          onChange={change}
          beside={
            <button type="button" className="button caution" disabled={removal.isPending} onClick={remove}>
              Delete step
            </button>
          }
        >
          {news === 'merged' && (
            <Notice tone="warn">
              Someone else changed this step meanwhile. The form now has their changes and yours. Look it over, and save
              again.
            </Notice>
          )}
          {news === 'deleted' && (
            <Notice tone="warn">
              Someone else has deleted or renamed this step. Save again to add yours at the end of the workflow.
            </Notice>
          )}
          {dropped.length > 0 && (
            <Notice tone="warn">Saving deletes the steps that were inside: {dropped.join(', ')}.</Notice>
          )}
          <Failure error={removal.error} />
        </StepForm>
      </WithStepData>
      {removal.question}
    </>
  );
}
