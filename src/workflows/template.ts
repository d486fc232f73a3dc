import type { Json } from '../core/json.ts';
import { DeferredValue, type Escape, type ParameterInput } from '../parameters/given.ts';
import { evaluate, readOperand } from './expressions/evaluate.ts';
import type { CompiledText, Evaluation } from './expressions/evaluation.ts';
import { type Expression, isOperand } from './expressions/expression.ts';
import { type Reads, ReferenceCollector, type Segments } from './expressions/reads.ts';
import { faultOfEvaluation, runEvaluation, toJson, withEvaluation } from './expressions/run.ts';
import { ESCAPERS } from './liquid/escaping.ts';
import { collectReferences, hasFilteredComparison, type TemplateNode } from './liquid/nodes.ts';
import { parseTemplate } from './liquid/parse.ts';
import { Renderer } from './liquid/render.ts';
import { LANGUAGE } from './schema.ts';

export type { Segments };

/** Text that opens a JSON list or object, after any spaces and tags. */
const JSON_START = /^(?:\s|\{%(?:(?!%\}).)*%\})*(\[|\{(?![{%]))/s;
const OUTPUT = /\{\{.*?\}\}/gs;
/** Stands for an output while the JSON around it is parsed. No author writes this character. */
const HOLE = '\uffff';

/** Liquid text, parsed once. The constructor throws a fault for anything that could not be evaluated as it reads. */
export class Template extends DeferredValue implements CompiledText {
  readonly text: string;
  readonly language: number;
  readonly owner: string;
  readonly reads: Reads;
  readonly #references: Segments[];
  readonly #nodes: TemplateNode[];
  /** Set where the text is exactly one `{{ … }}`, whose value keeps its type. */
  readonly expression: Expression | undefined;

  constructor(text: string, language: number = LANGUAGE, owner = '') {
    super();
    this.text = text;
    this.owner = owner;
    this.language = language;
    const { nodes, whole } = parseTemplate(text, language);
    this.#nodes = nodes;
    this.expression = whole;
    const collector = new ReferenceCollector();
    collectReferences(nodes, collector);
    this.#references = collector.references;
    this.reads = collector.reads;
  }

  /** Whether it can give anything but text. */
  get keepsType(): boolean {
    return this.expression !== undefined;
  }

  override get insertsData(): boolean {
    const { expression } = this;
    return this.language >= 5 && !(expression?.kind === 'filtered' && expression.filters.at(-1)?.name === 'raw');
  }

  override asJson(): ParameterInput | undefined {
    const outputs: string[] = [];
    const text = this.text.replace(OUTPUT, (output) => `"${HOLE}${outputs.push(output) - 1}"`);
    try {
      return JSON.parse(text, (key, value) => {
        if (key.startsWith(HOLE)) throw new SyntaxError('A key is inserted, so the shape is not known.');
        if (typeof value !== 'string' || !value.startsWith(HOLE)) return value;
        return new Template(outputs[Number(value.slice(1))] ?? '', this.language, this.owner);
      });
    } catch {
      return undefined;
    }
  }

  get hasFilteredComparison(): boolean {
    return hasFilteredComparison(this.#nodes);
  }

  references(): Segments[] {
    return this.#references;
  }

  /** A template that is exactly one `{{ path }}` gives the very object that the variables hold, and gives it at once. */
  fill(variables: object, escaping?: Escape): Json | Promise<Json> {
    const kind = this.#kindOfText(escaping);
    return withEvaluation(this, variables, ESCAPERS[kind].filters, (evaluation) => this.#evaluate(kind, evaluation));
  }

  #evaluate(kind: Escape | 'text', evaluation: Evaluation): Json | Promise<Json> {
    const escaper = ESCAPERS[kind];
    const whole = kind === 'text' ? this.expression : undefined;
    if (!whole) return runEvaluation(this, new Renderer(evaluation, escaper).render(this.#nodes), evaluation);
    if (!isOperand(whole)) return runEvaluation(this, evaluate(whole, evaluation), evaluation);
    try {
      return toJson(readOperand(whole, evaluation), evaluation);
    } catch (error) {
      throw faultOfEvaluation(this, error);
    }
  }

  #kindOfText(escaping: Escape | undefined): Escape | 'text' {
    if (escaping === 'html') return escaping;
    // A whole URL or body is not inserted into anything, and text that is not a JSON document needs no JSON escapes.
    if (escaping === undefined || this.expression) return 'text';
    return escaping === 'url' || JSON_START.test(this.text) ? escaping : 'text';
  }
}
