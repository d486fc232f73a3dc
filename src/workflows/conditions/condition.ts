import { Fault } from '../../core/fault.ts';
import { evaluate } from '../expressions/evaluate.ts';
import { Evaluation, isTruthy } from '../expressions/evaluation.ts';
import { canonicalText, type Expression } from '../expressions/expression.ts';
import { FILTERS } from '../expressions/filters/index.ts';
import { type Reads, ReferenceCollector, type Segments } from '../expressions/reads.ts';
import { runEvaluation } from '../expressions/run.ts';
import { withoutPauses } from '../expressions/slices.ts';
import { parseTemplate } from '../liquid/parse.ts';
import { LANGUAGE } from '../schema.ts';
import { parseCondition } from './parser.ts';

/** Before this language, a condition was a Liquid expression. */
const FIRST_LANGUAGE_WITH_BRACKETS = 3;

/** The text of an `if`, parsed once. The constructor throws a fault for anything that could not be evaluated as it reads. */
export class Condition {
  readonly text: string;
  readonly owner: object;
  readonly reads: Reads;
  readonly keepsType = true;
  readonly #references: Segments[];
  readonly #language: number;
  readonly #expression: Expression;

  /** Heavy templates and conditions with the same `owner` share one queue. */
  constructor(text: string, language: number = LANGUAGE, owner: object = {}) {
    this.text = text;
    this.owner = owner;
    this.#language = language;
    this.#expression = language < FIRST_LANGUAGE_WITH_BRACKETS ? parseAsLiquid(text) : parseCondition(text);
    const collector = new ReferenceCollector();
    collector.add(this.#expression);
    this.#references = collector.references;
    this.reads = collector.reads;
  }

  /** For comparing versions: equal for two conditions that were parsed into the same tree, however they were written. */
  get canonical(): string {
    return canonicalText(this.#expression);
  }

  references(): Segments[] {
    return this.#references;
  }

  /**
   * Throws a fault where the condition has no answer, so that the caller must decide what that means.
   */
  holds(variables: object): boolean {
    const evaluation = new Evaluation(variables, this.#language, FILTERS);
    return isTruthy(withoutPauses(() => runEvaluation(this, evaluate(this.#expression, evaluation), evaluation)));
  }
}

/** Here `and` and `or` group from the right, and a filter applies to everything before it. */
function parseAsLiquid(text: string): Expression {
  const { whole } = parseTemplate(text.includes('{{') ? text : `{{ ${text} }}`, true);
  if (!whole) throw new Fault('invalid_template', 'A condition is one expression, with no braces around its parts.');
  if (whole.kind === 'literal' && typeof whole.value === 'string')
    throw new Fault('invalid_template', 'A text in quotes always holds. Remove the inner quotes around the condition.');
  return whole;
}
