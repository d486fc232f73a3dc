import { isFault } from '../core/fault.ts';
import { isObject, type Json, type JsonObject } from '../core/json.ts';
import { hasTemplate, type ParameterInput } from '../parameters/given.ts';
import { Condition } from './conditions/condition.ts';
import type { Step, StepList } from './definition.ts';
import type { Expression } from './expressions/expression.ts';
import type { Reads } from './expressions/reads.ts';
import { n8nVariableIn, PORTING } from './n8n.ts';
import { LANGUAGE } from './schema.ts';
import type { Source, SourcePath } from './source.ts';
import { type Segments, Template } from './template.ts';

/** Where a template is written. This decides which names it can read. */
export interface TemplateScope {
  /** The id of the step that it belongs to. */
  step?: string;
  /** The nested lists of steps that it is in, outermost first. */
  lists?: readonly StepList[];
  /** Names that only this template can read, each with an example of its value, or null for any. */
  locals?: JsonObject;
  /** Where the compiled template is recorded. */
  compiled?: Pick<Step, 'templates' | 'conditions'>;
}

/** A point in a workflow's order of execution. */
export interface Position {
  /** How many steps have ended before this point. */
  stepsEnded: number;
  lists: readonly StepList[];
}

/** One use of a variable in a template, such as `steps.order.output.id`. */
export interface VariableReference extends Position {
  segments: Segments;
  at: SourcePath;
  step?: string;
  /** The template allows for a missing value, because it is a condition or has a default. */
  isLenient: boolean;
  locals?: JsonObject;
}

/** A template that is exactly one expression, with its place in the source. */
export interface PlacedExpression extends Pick<VariableReference, 'at' | 'step' | 'lists' | 'locals'> {
  template: Template;
  expression: Expression;
}

/** A connection that the source names anywhere but in a step's `connection`. */
export interface NamedConnection {
  name: string;
  at: SourcePath;
  step?: string;
  /** The key of the app that it must be a connection to. Without it, any app that can send notices will do. */
  app?: string;
}

let readerCount = 0;

/**
 * Compiles the templates of one source, and collects the names that the source refers to. Those can be checked only
 * later, once all steps are known and the space can be asked.
 */
export class Reader {
  readonly source: Source;
  readonly references: VariableReference[] = [];
  /** What all of its templates and conditions may read. */
  readonly reads: Reads[number][] = [];
  /** The text of each template and condition. */
  readonly texts: string[] = [];
  /** JavaScript, which can read a run's variables without any template. */
  readonly scripts: string[] = [];
  readonly expressions: PlacedExpression[] = [];
  /** Only the checker refuses these, since versions that were published with one must still run. */
  readonly filteredComparisons: Pick<VariableReference, 'at' | 'step'>[] = [];
  readonly connections: NamedConnection[] = [];
  /** Approvers that are not named by an email address, and so must be the ids of members. */
  readonly people: Omit<NamedConnection, 'app'>[] = [];
  /** Every step id, with the position just after that step. */
  readonly stepEnds = new Map<string, Position>();
  /** The ids of the steps that have a URL under `waits`. */
  readonly waits = new Set<string>();
  stepsBegun = 0;
  stepsEnded = 0;
  readsClock = false;
  /** False if the trigger has an error, in which case references to it cannot be checked. */
  hasTrigger = true;
  readonly language: number;
  /** Identifies this source to the queues of heavy templates. */
  readonly #owner = `source ${++readerCount}`;

  constructor(source: Source, language = LANGUAGE) {
    this.source = source;
    this.language = language;
  }

  value(value: Json | undefined, at: SourcePath, scope: TemplateScope = {}): ParameterInput {
    if (!hasTemplate(value)) return value ?? null;
    if (Array.isArray(value)) return value.map((item, index) => this.value(item, [...at, index], scope));
    if (isObject(value))
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [key, this.value(item, [...at, key], scope)]),
      );
    const text = String(value);
    const isLenient = /\|\s*default\b|\{%-?\s*(if|unless)\b/.test(text);
    const template = this.#compile(Template, text, at, isLenient, scope);
    if (template) scope.compiled?.templates.push(template);
    const { step, lists = [], locals } = scope;
    if (template?.expression)
      this.expressions.push({ template, expression: template.expression, at, step, lists, locals });
    return template ?? null;
  }

  optional(value: Json | undefined, at: SourcePath, scope?: TemplateScope): ParameterInput | undefined {
    return value === undefined ? undefined : this.value(value, at, scope);
  }

  condition(text: string | boolean | undefined, at: SourcePath, scope: TemplateScope = {}): Condition | undefined {
    if (text === undefined) return undefined;
    const condition = this.#compile(Condition, String(text), at, true, scope);
    if (condition) scope.compiled?.conditions.push(condition);
    return condition;
  }

  /** Records the connections that a `notify` names. */
  notify(names: readonly string[] | undefined, at: SourcePath, step?: string): void {
    for (const [index, name] of names?.entries() ?? []) this.connections.push({ name, at: [...at, index], step });
  }

  #compile<T extends Template | Condition>(
    Kind: new (text: string, language: number | undefined, owner: string) => T,
    text: string,
    at: SourcePath,
    isLenient: boolean,
    scope: TemplateScope,
  ): T | undefined {
    const { step, lists = [], locals } = scope;
    try {
      const template = new Kind(text, this.language, this.#owner);
      for (const segments of template.references())
        this.references.push({ stepsEnded: this.stepsEnded, lists, segments, at, step, isLenient, locals });
      for (const path of template.reads) this.reads.push(path);
      this.texts.push(text);
      if (template instanceof Template && template.hasFilteredComparison) this.filteredComparisons.push({ at, step });
      this.readsClock ||= /\b(now|today)\b/.test(template.text);
      return template;
    } catch (error) {
      if (!isFault(error)) throw error;
      const helpTopic = Kind.prototype === Template.prototype ? 'templates' : 'conditions';
      this.source.report(at, {
        code: error.code,
        message: error.message,
        step,
        fix: 'Correct it.',
        next: n8nVariableIn(text) ? PORTING : [{ to: 'read about the language', read: helpTopic }],
      });
      return undefined;
    }
  }
}
