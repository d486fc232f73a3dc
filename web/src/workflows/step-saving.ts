// What the forms of a new and of an existing step share when they save.
import type { UseMutationResult } from '@tanstack/react-query';
import { useState } from 'react';
import type { Connection, Diagnostic, OutlineStep } from '../../../src/catalogue/results/index.ts';
import { isSameJson, type JsonObject } from '../../../src/core/json.ts';
import { valueAtPath } from '../../../src/core/json-paths.ts';
import { useAction } from '../api/queries.ts';
import { wordsOfDiagnostic } from '../forms/errors.ts';
import { type FieldError, objectIn } from '../forms/field.ts';
import { typedParams } from '../forms/params-fields.tsx';
import { diagnosticsIn } from '../sources/diagnostics.tsx';
import { targetOf, type Uses } from './step-action.tsx';

/** The step or trigger with each changed param converted to the type of its field. `before` is as it was read. */
export async function typedStep(
  step: JsonObject,
  before: JsonObject,
  connections: Connection[],
  uses: Uses = 'action',
): Promise<JsonObject> {
  const target = targetOf(step, connections, uses);
  if (!target || (step[uses] === before[uses] && isSameJson(step.params, before.params))) return step;
  const params = await typedParams(target, objectIn(step.params), objectIn(before.params));
  return step.params === undefined && Object.keys(params).length === 0 ? step : { ...step, params };
}

/**
 * The errors of a step that is `depth` keys into its source, with paths from the step. `checked` is the step as the
 * checker saw it, and an error goes once the value that it is about has been changed.
 */
export function errorsOfStep(
  diagnostics: readonly Diagnostic[],
  depth: number,
  checked: JsonObject,
  now: JsonObject,
): FieldError[] {
  return diagnostics.flatMap((diagnostic) => {
    if (diagnostic.severity !== 'error' || diagnostic.code === 'no_steps' || diagnostic.step !== checked.id) return [];
    const path = diagnostic.path?.slice(depth) ?? [];
    return isSameJson(valueAtPath(checked, path), valueAtPath(now, path))
      ? { path, message: wordsOfDiagnostic(diagnostic) }
      : [];
  });
}

export interface Saving {
  save: UseMutationResult<void, Error, FormData>;
  errors: FieldError[];
  /** The last save was refused for errors in the step. */
  isRefused: boolean;
}

export function useSave(
  step: JsonObject,
  { depth, others }: { depth: number; others: readonly OutlineStep[] },
  act: () => Promise<void>,
): Saving {
  const [checked, setChecked] = useState(step);
  // Of two steps with one id the checker blames the later, and so would let this one be saved above the other.
  const isTaken = ({ id }: JsonObject): boolean => others.some((other) => other.id === id);
  const save = useAction<void, FormData>(async () => {
    setChecked(step);
    if (isTaken(step)) throw new Error('Another step has this id.');
    await act();
  });
  const diagnostics = diagnosticsIn(save.error) ?? [];
  const taken = save.error && isTaken(step) ? [{ path: ['id'], message: 'Another step has this id.' }] : [];
  return {
    save,
    errors: [...taken, ...errorsOfStep(diagnostics, depth, checked, step)],
    isRefused: save.isError && (isTaken(checked) || errorsOfStep(diagnostics, depth, checked, checked).length > 0),
  };
}
