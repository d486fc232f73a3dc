// The form of one part of a draft that is not a step: a trigger, or the workflow's settings.
import { useQuery } from '@tanstack/react-query';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import { fetchId } from '../../../src/catalogue/fetch-id.ts';
import type { Workflow, WrittenSettings } from '../../../src/catalogue/results/index.ts';
import { isSameJson, type JsonObject } from '../../../src/core/json.ts';
import { valueAtPath } from '../../../src/core/json-paths.ts';
import { call, fetchInFull } from '../api/call.ts';
import { queryClient, useAction } from '../api/queries.ts';
import { ValuesConflict } from '../forms/conflict.tsx';
import { errorsOfDiagnostics } from '../forms/errors.ts';
import type { FieldError, Path } from '../forms/field.ts';
import type { Schema } from '../forms/from-schema.ts';
import { mergeValues } from '../forms/merge.ts';
import { diagnosticsIn } from '../sources/diagnostics.tsx';
import { Loaded, Notice } from '../ui/feedback.tsx';
import { Form } from '../ui/form.tsx';
import { useUnsaved } from '../ui/unsaved.tsx';
import { useDraftErrors } from './draft-diagnostics.tsx';
import { useWorkflowSchema } from './step-kinds.ts';
import type { EditOp } from './step-places.ts';

function readSettings(id: string): Promise<WrittenSettings> {
  return fetchInFull(fetchId('workflow', id, 'settings'), 'settings');
}

/** Loads the keys of a draft other than its steps, and the schema that describes them. */
export function WithSettings(props: {
  id: string;
  children(settings: WrittenSettings, schema: Schema): ReactNode;
}): ReactNode {
  const settings = useQuery({ queryKey: ['settings', props.id], queryFn: () => readSettings(props.id) });
  const schema = useWorkflowSchema();
  const data = settings.data && schema.data && ([settings.data, schema.data] as const);
  return <Loaded query={{ data, error: settings.error ?? schema.error }}>{(both) => props.children(...both)}</Loaded>;
}

export interface Part {
  /** Tells it from the other parts of its workflow. */
  name: string;
  /** Completes "Your changes to …". */
  what: string;
  /** Its value among the keys of a draft. It is empty if the draft does not have it. */
  valueIn(values: JsonObject): JsonObject;
  /** How to give it `value` in a draft with these keys, and where it then is. */
  edit(values: JsonObject, value: JsonObject): { ops: EditOp[]; path: Path };
  /** Whether an error at this path from it is about it. */
  has?(path: Path): boolean;
}

interface PartFormProps {
  workflow: Workflow;
  settings: WrittenSettings;
  part: Part;
  /** What a new part starts as. */
  blank?: JsonObject;
  /** Turns what was typed into what is saved. */
  prepare?(value: JsonObject, before: JsonObject): Promise<JsonObject>;
  submit: string;
  beside?: ReactNode;
  onDone?(): void;
  children(value: JsonObject, onChange: (value: JsonObject) => void, errors: FieldError[]): ReactNode;
}

/** A save goes into whatever the draft has become. If this very part has changed meanwhile, the person merges first. */
export function PartForm({
  workflow,
  settings,
  part,
  blank,
  prepare,
  submit,
  beside,
  onDone,
  children,
}: PartFormProps): ReactNode {
  const [typed, setTyped] = useUnsaved<{ base: JsonObject; value: JsonObject }>(
    `${workflow.id} ${part.name}`,
    part.what,
  );
  const saved = part.valueIn(settings.values);
  const { base, value } = typed ?? { base: saved, value: blank ?? saved };
  const [theirs, setTheirs] = useState<JsonObject>();
  const [news, setNews] = useState<string>();
  const [tried, setTried] = useState<{ value: JsonObject; path: Path }>();
  const goOnFrom = (latest: JsonObject, merged: JsonObject): void => {
    setTheirs(undefined);
    setTyped({ base: latest, value: merged });
    setNews(
      'Someone else changed this meanwhile. The form now has their changes and yours. Look it over, and save again.',
    );
  };
  const save = useAction<void, FormData>(async () => {
    const prepared = (await prepare?.(value, base)) ?? value;
    const { values, revision } = await readSettings(workflow.id);
    const latest = part.valueIn(values);
    if (isSameJson(latest, base)) {
      const { ops, path } = part.edit(values, prepared);
      setTried({ value, path });
      setNews(undefined);
      if (ops.length > 0) await call('edit_source', { id: workflow.id, expected: revision, ops });
      // The form must not fall back to the old values while the new ones are read.
      await queryClient.invalidateQueries({ queryKey: ['settings', workflow.id] });
      setTyped((now) => (now && !isSameJson(now.value, value) && !onDone ? { ...now, base: prepared } : undefined));
      onDone?.();
    } else if (isSameJson(latest, {})) {
      setTyped({ base: latest, value });
      setNews('Someone else has deleted or renamed this. Save again to add yours.');
    } else {
      const { merged, overlaps } = mergeValues({ base, mine: value, theirs: latest });
      if (overlaps.length > 0) setTheirs(latest);
      else goOnFrom(latest, merged);
    }
  });

  const refusal = diagnosticsIn(save.error);
  const known = useDraftErrors(workflow);
  const checked = (refusal && tried) || { value: saved, path: part.edit(settings.values, saved).path };
  const own = errorsOfDiagnostics(refusal ?? (blank ? [] : known), checked.path).filter(
    ({ path }) => part.has?.(path) ?? true,
  );
  // An error goes once the value that it is about has been changed.
  const errors = own.filter(({ path }) => isSameJson(valueAtPath(checked.value, path), valueAtPath(value, path)));
  const isRefused = refusal !== undefined && own.length > 0;
  const fields = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (isRefused) fields.current?.querySelector<HTMLElement>('[aria-invalid=true]')?.focus();
  }, [isRefused]);

  if (theirs)
    return <ValuesConflict sides={{ base, mine: value, theirs }} onMerged={(merged) => goOnFrom(theirs, merged)} />;
  const change = (next: JsonObject): void =>
    setTyped(isSameJson(next, blank ?? base) ? undefined : { base, value: next });
  const failure = isRefused ? <Notice tone="bad">Nothing is saved yet. Mend what is marked above.</Notice> : undefined;
  return (
    <Form action={save} submit={submit} beside={beside} failure={failure}>
      <div ref={fields} className="stack">
        {children(value, change, errors)}
      </div>
      {news && <Notice tone="warn">{news}</Notice>}
      {save.isSuccess && !typed && <Notice tone="good">Saved in the draft.</Notice>}
    </Form>
  );
}
