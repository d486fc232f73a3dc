/**
 * Compiles steps. This file handles what all kinds share, and hands each kind's `read` a `StepReader` for the rest.
 */

import type { z } from 'zod';
import { isObject, type Json, type JsonObject } from '../core/json.ts';
import { valueAtPath } from '../core/json-paths.ts';
import { LIMITS } from '../core/limits.ts';
import { didYouMean } from '../core/suggest.ts';
import type { ParameterInput, ParameterInputs } from '../parameters/given.ts';
import { type AskSource, readAsk } from './ask.ts';
import type { Condition } from './conditions/condition.ts';
import type { AppAction, AskDefinition, CallTarget, ModelTarget, Step, StepList } from './definition.ts';
import type { Reader, TemplateScope } from './reader.ts';
import type { commonStepKeys, failureKeys } from './schema.ts';
import type { Finding, SourcePath } from './source.ts';
import type { StepKind, StepKinds } from './step-kind.ts';

type SharedKeys = z.output<z.ZodObject<typeof commonStepKeys & typeof failureKeys>>;
type Recorded = Pick<Step, 'lists' | 'templates' | 'conditions' | 'ask' | 'action' | 'target' | 'model'>;

/** Which names a template can read, besides those that its step can. */
export interface Visibility {
  /** It is evaluated at the end of this list of the step's own, and so can read the list's steps and locals. */
  after?: StepList;
  /** Names that the step supplies when it evaluates the template, each with an example of its value, or null for any. */
  locals?: JsonObject;
}

/** The one error that a draft may be saved with wherever it is, since a list is empty until its first step is added. */
export const NO_STEPS = 'no_steps';

const FIRST_BACKOFF_MS = 1_000;
const MAX_BACKOFF_MS = 300_000;

/**
 * Compiles the parts of one step, and records each on the compiled step. Every `path` leads from the step to the part,
 * such as `['for_each', 'items']`, and places diagnostics. Read the parts in the order in which a run evaluates them: a
 * template can refer only to steps that were read before it.
 */
export class StepReader {
  /** The step's id. */
  readonly id: string;
  readonly recorded: Recorded = { lists: [], templates: [], conditions: [] };
  readonly #reader: Reader;
  readonly #kinds: StepKinds;
  readonly #at: SourcePath;
  readonly #enclosing: readonly StepList[];

  constructor(reader: Reader, kinds: StepKinds, id: string, at: SourcePath, enclosing: readonly StepList[]) {
    this.#reader = reader;
    this.#kinds = kinds;
    this.id = id;
    this.#at = at;
    this.#enclosing = enclosing;
  }

  /** Any JSON value, with templates at any depth. */
  value(value: Json, path: SourcePath, visibility?: Visibility): ParameterInput {
    return this.#reader.value(value, [...this.#at, ...path], this.#scope(visibility));
  }

  /** As `value`, for a key that may be absent. */
  optional(value: Json | undefined, path: SourcePath, visibility?: Visibility): ParameterInput | undefined {
    return value === undefined ? undefined : this.value(value, path, visibility);
  }

  /** JavaScript that is given the run's variables. */
  script(source: string): string {
    this.#reader.scripts.push(source);
    return source;
  }

  /** Undefined where there is none, or where it has an error. */
  condition(text: string | boolean | undefined, path: SourcePath, visibility?: Visibility): Condition | undefined {
    return this.#reader.condition(text, [...this.#at, ...path], this.#scope(visibility));
  }

  /** A list of nested steps, which the schema describes with `stepList`. */
  steps(
    values: readonly unknown[],
    path: SourcePath,
    options?: Pick<StepList, 'label' | 'repeats' | 'locals'>,
  ): StepList {
    const list: StepList = { ...options, owner: this.id, path, steps: [] };
    this.recorded.lists.push(list);
    list.steps = readSteps(this.#reader, this.#kinds, values, [...this.#at, ...path], [...this.#enclosing, list]);
    return list;
  }

  /** What the step asks of a person, which the schema describes with `askKeys` or `approval`. */
  ask(ask: AskSource, path: SourcePath, visibility?: Visibility): AskDefinition {
    return this.#recordOnce('ask', readAsk(this.#reader, ask, [...this.#at, ...path], this.#scope(visibility)));
  }

  /** An app's action, from the step's keys of these names. The checker checks it against the account, and binds it. */
  action({ app, action, connection, params }: Omit<AppAction, 'params'> & { params?: JsonObject | null }): AppAction {
    const compiled = this.value(params ?? {}, ['params']) as ParameterInputs;
    return this.#recordOnce('action', { app, action, connection, params: compiled });
  }

  /** A workflow or agent that the step runs. The checker binds the name, and a run finds the key in `context.targetKey`. */
  target(type: CallTarget['type'], name: string, path: SourcePath): CallTarget {
    return this.#recordOnce('target', { type, name, at: [...this.#at, ...path] });
  }

  /** A model that the step asks. The checker binds its connection, and a run finds the key in `context.targetKey`. */
  model(model: Omit<ModelTarget, 'at'>, path: SourcePath): void {
    this.recorded.model = { ...model, at: [...this.#at, ...path] };
  }

  report(path: SourcePath, finding: Finding): void {
    this.#reader.source.report([...this.#at, ...path], { ...finding, step: this.id });
  }

  /** A step has one binding and one journal entry for an ask, so a second of these would go unseen. */
  #recordOnce<Part extends 'ask' | 'action' | 'target'>(
    part: Part,
    value: NonNullable<Recorded[Part]>,
  ): NonNullable<Recorded[Part]> {
    const { ask, action, target } = this.recorded;
    if (part === 'ask' ? ask : (action ?? target))
      throw new Error(`A kind of step may read one ask, and one action or target. "${this.id}" reads more.`);
    this.recorded[part] = value;
    return value;
  }

  #scope({ after, locals }: Visibility = {}): TemplateScope {
    const lists = after ? [...this.#enclosing, after] : this.#enclosing;
    return { step: this.id, lists, locals, compiled: this.recorded };
  }
}

/** `enclosing` are the lists that these steps are nested in, outermost first. A step with an error may be left out. */
export function readSteps(
  reader: Reader,
  kinds: StepKinds,
  values: readonly unknown[],
  at: SourcePath,
  enclosing: readonly StepList[] = [],
): Step[] {
  if (enclosing.length > LIMITS.stepDepth) {
    reader.source.report(at, {
      code: 'too_deep',
      message: `Steps are nested more than ${LIMITS.stepDepth} deep.`,
      fix: 'Move the inner ones to a workflow of their own, and call it.',
    });
    return [];
  }
  if (isEmptyList(valueAtPath(reader.source.value, at))) {
    const step = enclosing.at(-1)?.owner;
    reader.source.report(at, { code: NO_STEPS, message: 'This list has no steps yet.', step, fix: 'Add one.' });
  }
  return values.flatMap(
    (value, index) => readStep(reader, kinds, isObject(value) ? value : {}, [...at, index], enclosing) ?? [],
  );
}

function isEmptyList(value: unknown): boolean {
  return Array.isArray(value) && value.length === 0;
}

function readStep(
  reader: Reader,
  kinds: StepKinds,
  written: JsonObject,
  at: SourcePath,
  lists: readonly StepList[],
): Step | undefined {
  const { source, stepEnds } = reader;
  const id = typeof written.id === 'string' ? written.id : undefined;
  if (reader.stepsBegun++ >= LIMITS.steps) {
    if (reader.stepsBegun === LIMITS.steps + 1) {
      source.report(at, {
        code: 'too_many_steps',
        message: `A workflow has at most ${LIMITS.steps} steps.`,
        fix: 'Split it, and join the parts with call steps.',
      });
    }
    return undefined;
  }
  if (id !== undefined && (stepEnds.has(id) || id === 'trigger' || id === '__proto__')) {
    source.report([...at, 'id'], {
      code: 'duplicate_step',
      message: `The id "${id}" is taken.`,
      step: id,
      fix: 'Give each step an id of its own.',
    });
  }
  // While a step is being read it counts as coming after everything, so neither it nor its children can refer to it.
  if (id !== undefined) stepEnds.set(id, { stepsEnded: Number.POSITIVE_INFINITY, lists });
  const kind = kindOf(reader, kinds, written, at, id);
  const parsed =
    kind && (source.shape(kinds.schemas.get(kind) as z.ZodType, written, at, id) as SharedKeys | undefined);
  const step = parsed && compileStep(new StepReader(reader, kinds, parsed.id, at, lists), kind, parsed, written, at);
  if (step?.kind.hasUrl?.(step.body)) reader.waits.add(step.id);
  reader.stepsEnded++;
  if (id !== undefined) stepEnds.set(id, { stepsEnded: reader.stepsEnded, lists });
  return step;
}

function kindOf(
  { source }: Reader,
  kinds: StepKinds,
  written: JsonObject,
  at: SourcePath,
  step: string | undefined,
): StepKind | undefined {
  const marked = kinds.markedIn(written);
  if (marked.length === 1) return marked[0];
  const stray = Object.keys(written).find((key) => !['id', 'if', 'description'].includes(key));
  const hint = marked.length === 0 && stray ? didYouMean(stray, kinds.keys) : '';
  source.report(at, {
    code: 'unknown_step',
    message: `A step has exactly one of the keys ${kinds.keys.join(', ')}.`,
    step,
    fix: hint.trim() || 'Give it one of them.',
  });
  return undefined;
}

function compileStep(
  reader: StepReader,
  kind: StepKind,
  parsed: SharedKeys,
  written: JsonObject,
  at: SourcePath,
): Step {
  const { id, retry, timeout, on_error } = parsed;
  // The condition is read before the steps inside this one, and so cannot refer to them.
  const condition = reader.condition(parsed.if, ['if']);
  const body = kind.read(parsed, reader);
  const { lists, templates, conditions, ask, action, target, model } = reader.recorded;
  return {
    id,
    kind,
    at,
    written,
    if: condition,
    retry: retry && {
      attempts: retry.attempts,
      backoffMs: retry.backoff ?? FIRST_BACKOFF_MS,
      maxBackoffMs: retry.max_backoff ?? Math.max(retry.backoff ?? 0, MAX_BACKOFF_MS),
    },
    timeoutMs: timeout,
    continuesOnError: on_error === 'continue',
    body,
    lists,
    templates,
    conditions,
    ask,
    action,
    target,
    model,
  };
}
