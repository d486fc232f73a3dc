import { type Awaitable, andThen } from '../../core/awaitable.ts';
import { Fault } from '../../core/fault.ts';
import { isObject, type JsonObject, own } from '../../core/json.ts';
import { evaluate } from '../expressions/evaluate.ts';
import { type CompiledText, isTruthy } from '../expressions/evaluation.ts';
import { canonicalText, type Expression } from '../expressions/expression.ts';
import { FILTERS } from '../expressions/filters/index.ts';
import { type Reads, ReferenceCollector, type Segments } from '../expressions/reads.ts';
import { runEvaluation, withEvaluation } from '../expressions/run.ts';
import { parseTemplate } from '../liquid/parse.ts';
import { LANGUAGE } from '../schema.ts';
import { parseCondition } from './parser.ts';

/** Before this language, a condition was a Liquid expression. */
const FIRST_LANGUAGE_WITH_BRACKETS = 3;

/** A part that must hold for a condition to, and that compares a path with a plain value, as `a.b == 1` does. */
export type Equality = { keys: string[]; value: unknown };

/** The text of an `if`, parsed once. The constructor throws a fault for anything that could not be evaluated as it reads. */
export class Condition implements CompiledText {
  readonly text: string;
  readonly language: number;
  readonly owner: string;
  readonly reads: Reads;
  readonly keepsType = true;
  readonly #references: Segments[];
  readonly #expression: Expression;
  #knownEqualities?: Equality[];

  constructor(text: string, language: number = LANGUAGE, owner = '') {
    this.text = text;
    this.owner = owner;
    this.language = language;
    this.#expression = language < FIRST_LANGUAGE_WITH_BRACKETS ? parseAsLiquid(text, language) : parseCondition(text);
    const collector = new ReferenceCollector();
    collector.add(this.#expression);
    this.#references = collector.references;
    this.reads = collector.reads;
  }

  /** For comparing versions: equal for two conditions that were parsed into the same tree, however they were written. */
  get canonical(): string {
    return canonicalText(this.#expression);
  }

  /** Conditions that must all hold for this one to. Where it cannot be taken apart, that is only itself. */
  conjuncts(): Condition[] {
    const whole = this.#expression;
    if (whole.kind !== 'and') return [this];
    const clauses = whole.operands.filter((part) => part.kind === 'clause');
    const parts = clauses.map(({ text }) => new Condition(text, this.language, this.owner));
    return clauses.length < whole.operands.length ? [...parts, this] : parts;
  }

  /** The values that it demands of a variable's members, as `a.b == 1 and …` demands `{b: 1}` of `a`. */
  fixedMembersOf(variable: string): JsonObject {
    const entries = this.#equalities().flatMap(({ keys: [root, key, ...rest], value }) =>
      root === variable && key !== undefined && rest.length === 0 ? [[key, value]] : [],
    );
    return Object.fromEntries(entries);
  }

  /**
   * A quick test for many conditions on the same data. If it is true, `evaluate` gives false and no fault, because one false
   * clause settles an `and`. It compares only values of the same type, which `==` does not convert.
   */
  isPlainlyFalse(variables: object): boolean {
    return this.quickTests.some(({ keys, value }) => {
      const found = memberAt(variables, keys);
      return typeof found === typeof value && found !== value;
    });
  }

  /** What `isPlainlyFalse` compares. */
  get quickTests(): readonly Equality[] {
    return this.language < FIRST_LANGUAGE_WITH_BRACKETS ? [] : this.#equalities();
  }

  #equalities(): Equality[] {
    this.#knownEqualities ??= equalitiesIn(this.#expression);
    return this.#knownEqualities;
  }

  references(): Segments[] {
    return this.#references;
  }

  /**
   * Rejects with a fault where the condition has no answer, so that the caller must decide what that means. This gives a
   * promise even when the answer is known at once: the compiler then catches a caller that forgets to wait for it.
   */
  async holds(variables: object): Promise<boolean> {
    return this.evaluate(variables);
  }

  /** As `holds`, but it gives a promise only if the condition is heavy. */
  evaluate(variables: object): Awaitable<boolean> {
    const result = withEvaluation(this, variables, FILTERS, (evaluation) =>
      runEvaluation(this, evaluate(this.#expression, evaluation), evaluation),
    );
    return andThen(result, isTruthy);
  }
}

export function memberAt(variables: object, keys: Equality['keys']): unknown {
  let found: unknown = variables;
  for (const key of keys) found = isObject(found) ? own(found, key) : undefined;
  return found;
}

function equalitiesIn(whole: Expression): Equality[] {
  return (whole.kind === 'and' ? whole.operands : [whole]).flatMap((part) => {
    const body = part.kind === 'clause' ? part.body : part;
    if (body.kind !== 'comparison' || body.comparator !== '==') return [];
    const { left, right } = body;
    if (left.kind !== 'path' || left.base || right.kind !== 'literal' || typeof right.value === 'object') return [];
    const keys = left.keys.map((each) => (each.kind === 'literal' ? each.value : undefined));
    return keys.every((key) => typeof key === 'string') ? { keys, value: right.value } : [];
  });
}

/** Here `and` and `or` group from the right, and a filter applies to everything before it. */
function parseAsLiquid(text: string, language: number): Expression {
  const { whole } = parseTemplate(text.includes('{{') ? text : `{{ ${text} }}`, language, true);
  if (!whole) throw new Fault('invalid_template', 'A condition is one expression, with no braces around its parts.');
  if (whole.kind === 'literal' && typeof whole.value === 'string')
    throw new Fault('invalid_template', 'A text in quotes always holds. Remove the inner quotes around the condition.');
  return whole;
}
