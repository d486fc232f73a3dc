import type { AskRules } from '../asks/ask.ts';
import type { Json, JsonObject } from '../core/json.ts';
import type { ParameterInput, ParameterInputs } from '../parameters/given.ts';
import type { Concurrency } from './concurrency.ts';
import type { Condition } from './conditions/condition.ts';
import type { FailureHandler } from './failure-handler.ts';
import type { QueryUse } from './query-reads.ts';
import type { SourcePath } from './source.ts';
import type { StepKind } from './step-kind.ts';
import type { Template } from './template.ts';
import type { TriggerList } from './trigger.ts';
import type { VarUse } from './var-reads.ts';

/** A workflow as the engine runs it: parsed and checked, with every template compiled. */
export interface Definition {
  name: string;
  description?: string;
  timezone: string;
  triggers: TriggerList;
  concurrency?: Concurrency;
  steps: Step[];
  output?: ParameterInput;
  /** The names of the connections that announce a failed run. */
  failureNotify: string[];
  /** The workflow that handles a failed run, by the name that the source gives. */
  failureHandler?: FailureHandler;
  vars: VarUse;
  query: QueryUse;
  /** The `trigger`, `concurrency`, `timezone` and `output` as they are written, for comparing versions. */
  writtenSettings: (Json | undefined)[];
  /** Some template may read `now`. If none does, a run need not update it before each step. */
  readsClock: boolean;
}

export interface AskDefinition {
  /** Where it is in the source. */
  at: SourcePath;
  title?: ParameterInput;
  description?: ParameterInput;
  files?: ParameterInput;
  /** For an approval: it is needed only if this condition is true. */
  if?: Condition;
  approvers?: ParameterInput;
  /** As written: `notify` holds connections' names, not their keys, and `approvers` may hold templates. */
  rules: AskRules;
  onReject: 'fail' | 'continue';
  onExpire: 'fail' | 'continue';
}

export interface Retry {
  attempts: number;
  backoffMs: number;
  maxBackoffMs: number;
}

/** A compiled step. Its kind decides what `body` holds. The fields after `body` are recorded by `StepReader`. */
export interface Step {
  id: string;
  kind: StepKind;
  /** Where it is in the source, and what is written there. */
  at: SourcePath;
  written: JsonObject;
  if?: Condition;
  retry?: Retry;
  timeoutMs?: number;
  continuesOnError: boolean;
  /** What the kind's `read` returned. */
  body: unknown;
  /** Its nested steps. */
  lists: StepList[];
  /** All of its own templates and conditions, `if` included, but not those of nested steps. */
  templates: Template[];
  conditions: Condition[];
  ask?: AskDefinition;
  action?: AppAction;
  target?: CallTarget;
  model?: ModelTarget;
}

/** A list of steps inside another step, such as a branch or the body of a loop. It cannot read its owner's other lists. */
export interface StepList {
  /** The id of the step that holds it. */
  owner: string;
  /** Where it is in that step. */
  path: SourcePath;
  steps: Step[];
  /** A caption for the graph, such as a branch's condition. */
  label?: string;
  /**
   * The list runs any number of times. Each round then has its own journal paths and results, and no step outside can
   * read the steps inside. Otherwise the list runs at most once, and later steps can read them.
   */
  repeats?: true;
  /** Names that the owner supplies to the steps inside, each with an example of its value, or null for any. */
  locals?: JsonObject;
}

/** A call of an app's action. */
export interface AppAction {
  app: string;
  action: string;
  connection?: string;
  params: ParameterInputs;
  /** `params` as they were before a version put ids in place of labels, if it did. */
  unboundParams?: ParameterInputs;
}

/** A workflow or an agent that a step runs, by the name that the source gives. */
export interface CallTarget {
  type: 'workflow' | 'agent';
  name: string;
  at: SourcePath;
}

/** A model that a step asks, with its connection by the name that the source gives. */
export interface ModelTarget {
  connection: string;
  name: string;
  at: SourcePath;
}

/** What the names in a source meant when it was checked. A version stores these, so a later rename cannot redirect it. */
export type Bindings = {
  /** By step id, and by its `triggerName` for an app's trigger. */
  steps: Record<string, StepBinding>;
  /** The keys of the other connections that the source names, as in `notify`. */
  connections: Record<string, string>;
  /** The workflow that `on_failure` names, by its key. */
  failureHandler?: FailureHandler;
};

export type StepBinding = {
  /** The key of the connection, or of the workflow or agent that the step calls. */
  target: string;
  /** The ids of the options that the source gives by label. */
  options?: Record<string, Json>;
  /** For a trigger without `every`: the interval that its app asked for. */
  everyMs?: number;
  /** The called workflow holds a guarded ask. */
  guarded?: boolean;
};

export function childrenOf({ lists }: Step): Step[] {
  return lists.flatMap(({ steps }) => steps);
}

/** Every step at any depth, in the order of the source. */
export function allSteps(steps: readonly Step[]): Step[] {
  return steps.flatMap((step) => [step, ...allSteps(childrenOf(step))]);
}
