import { toValue } from 'liquidjs';
import { evaluate, readOperand, readRange } from '../expressions/evaluate.ts';
import { type Evaluation, isTruthy } from '../expressions/evaluation.ts';
import { isOperand, type Operand } from '../expressions/expression.ts';
import { enumerate } from '../expressions/filters/lists.ts';
import { equal, equalInLiquid } from '../expressions/operators.ts';
import type { Sliced } from '../expressions/slices.ts';
import { textInLiquid } from '../expressions/text.ts';
import { type Escaper, insertInPieces } from './escaping.ts';
import type { CaseNode, ForNode, TemplateNode } from './nodes.ts';

/** What a template reads as `forloop`. */
interface ForLoop {
  name: string;
  length: number;
  index: number;
  index0: number;
  rindex: number;
  rindex0: number;
  first: boolean;
  last: boolean;
  parentloop: ForLoop | null;
}

/** The items of a loop. A range is not built, so a loop over a long one that ends with `break` is cheap. */
interface Sequence {
  length: number;
  at(index: number): unknown;
}

/** Rounds or nodes between two looks at the clock. Anything slow inside them, such as a filter, looks for itself. */
const STRIDE = 16;

/** Renders a template's nodes once. */
export class Renderer {
  readonly #evaluation: Evaluation;
  readonly #escaper: Escaper;
  #text = '';
  /** Set by a `break` or `continue` tag, until the loop around it has acted on it. */
  #jump: 'break' | 'continue' | undefined;
  #loop: ForLoop | null = null;
  /** By the name of a loop, where it ended. */
  #loopEnds: Map<string, number> | undefined;

  constructor(evaluation: Evaluation, escaper: Escaper) {
    this.#evaluation = evaluation;
    this.#escaper = escaper;
  }

  *render(nodes: readonly TemplateNode[]): Sliced<string> {
    yield* this.#renderNodes(nodes);
    return this.#escaper.finish?.(this.#text) ?? this.#text;
  }

  *#renderNodes(nodes: readonly TemplateNode[]): Sliced<void> {
    const evaluation = this.#evaluation;
    for (let index = 0; index < nodes.length && !this.#jump; index++) {
      if (index % STRIDE === STRIDE - 1 && evaluation.pacer.shouldPause()) yield;
      const node = nodes[index] as TemplateNode;
      switch (node.kind) {
        case 'text':
          this.#write(node.text);
          break;
        case 'output': {
          const value = isOperand(node.value)
            ? readOperand(node.value, evaluation)
            : yield* evaluate(node.value, evaluation);
          evaluation.pacer.expect(value);
          if (evaluation.pacer.shouldPause()) yield;
          const isRaw = node.lastFilter !== undefined && this.#escaper.rawFilters.includes(node.lastFilter);
          this.#write(isRaw ? textInLiquid(value) : yield* insertInPieces(this.#escaper.insert, value, evaluation));
          break;
        }
        case 'assign':
          evaluation.assign(node.name, yield* evaluate(node.value, evaluation));
          break;
        case 'if': {
          let body = node.otherwise;
          for (let arm = 0; arm < node.branches.length && body === node.otherwise; arm++) {
            const branch = node.branches[arm] as (typeof node.branches)[number];
            if (isTruthy(yield* evaluate(branch.condition, evaluation))) body = branch.body;
          }
          if (body.length > 0) yield* this.#renderNodes(body);
          break;
        }
        case 'case':
          yield* this.#renderCase(node);
          break;
        case 'for':
          yield* this.#renderFor(node);
          break;
        default:
          this.#jump = node.kind;
      }
    }
  }

  #write(text: string): void {
    this.#evaluation.allocate(text.length);
    this.#text += text;
  }

  /** As in Liquid, every branch that matches is rendered. `when` matches as `==` does, so a form's "2" matches 2. */
  *#renderCase({ subject, branches, otherwise }: CaseNode): Sliced<void> {
    const evaluation = this.#evaluation;
    const isEqual = evaluation.isLanguage1 ? equalInLiquid : equal;
    const value = toValue(yield* evaluate(subject, evaluation));
    evaluation.pacer.expect(value);
    let hasMatched = false;
    for (const { values, body } of branches) {
      if (evaluation.pacer.shouldPause()) yield;
      if (!values.some((each) => isEqual(value, readOperand(each, evaluation)))) continue;
      hasMatched = true;
      yield* this.#renderNodes(body);
    }
    if (!hasMatched) yield* this.#renderNodes(otherwise);
  }

  *#renderFor(node: ForNode): Sliced<void> {
    const evaluation = this.#evaluation;
    const items = this.#itemsOf(node);
    const { length } = items;
    if (length === 0) return yield* this.#renderNodes(node.otherwise);
    const { name } = node;
    const parentloop = this.#loop;
    const loop = { name, length, index: 0, index0: 0, rindex: 0, rindex0: 0, first: true, last: true, parentloop };
    const { local: outer } = evaluation;
    const item = { name: node.variable, value: undefined as unknown, outer: { name: 'forloop', value: loop, outer } };
    evaluation.local = item;
    this.#loop = loop;
    for (let index = 0; index < length && this.#jump !== 'break'; index++) {
      if (index % STRIDE === 0 && evaluation.pacer.shouldPause()) yield;
      this.#jump = undefined;
      moveTo(loop, index);
      item.value = items.at(index);
      yield* this.#renderNodes(node.body);
    }
    this.#jump = undefined;
    this.#loop = parentloop;
    evaluation.local = outer;
  }

  /** Applies `offset`, then `limit`, then `reversed`, in whatever order they were written. */
  #itemsOf({ collection, name, offset, limit, isReversed }: ForNode): Sequence {
    const all = this.#sequenceOf(collection);
    const skipped = offset ? this.#readBound(offset, name) : 0;
    const start = Math.min(Math.max(skipped, 0), all.length);
    // The loop ends at offset + limit, so a negative offset shortens it.
    const most = limit ? Math.max(this.#readBound(limit, name) + Math.min(skipped, 0), 0) : all.length;
    const length = Math.min(all.length - start, most);
    this.#loopEnds ??= new Map();
    this.#loopEnds.set(name, skipped + length);
    return { length, at: (index) => all.at(start + (isReversed ? length - 1 - index : index)) };
  }

  #sequenceOf(collection: Operand): Sequence {
    if (collection.kind !== 'range') return enumerate(readOperand(collection, this.#evaluation));
    const { first, length } = readRange(collection, this.#evaluation);
    return { length, at: (index) => first + index };
  }

  #readBound(bound: Operand, loopName: string): number {
    if (bound.kind === 'path' && bound.text === 'continue') return this.#loopEnds?.get(loopName) ?? 0;
    return Math.trunc(Number(readOperand(bound, this.#evaluation))) || 0;
  }
}

function moveTo(loop: ForLoop, index: number): void {
  loop.index0 = index;
  loop.index = index + 1;
  loop.rindex = loop.length - index;
  loop.rindex0 = loop.length - index - 1;
  loop.first = index === 0;
  loop.last = index === loop.length - 1;
}
