import { toValue } from 'liquidjs';
import { evaluate, readOperand, readRange, valueOrWork } from '../expressions/evaluate.ts';
import { type Evaluation, isTruthy } from '../expressions/evaluation.ts';
import type { Expression, Operand } from '../expressions/expression.ts';
import { enumerate } from '../expressions/filters/lists.ts';
import { equal, equalInLiquid } from '../expressions/operators.ts';
import { isSliced, type Sliced } from '../expressions/slices.ts';
import { textInLiquid } from '../expressions/text.ts';
import { type Escaper, insertInPieces } from './escaping.ts';
import type { CaseNode, ForNode, IfNode, OutputNode, TemplateNode } from './nodes.ts';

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
    for (let index = 0; index < nodes.length && !this.#jump; index++) {
      if (index % STRIDE === STRIDE - 1 && this.#evaluation.pacer.shouldPause()) yield;
      const rest = this.#startNode(nodes[index] as TemplateNode);
      if (rest) yield* rest;
    }
  }

  /** Renders a node as far as that needs no pause, and gives the work that is left, if any. */
  #startNode(node: TemplateNode): Sliced<void> | undefined {
    switch (node.kind) {
      case 'text':
        this.#write(node.text);
        return undefined;
      case 'output':
        return this.#renderOutput(node);
      case 'assign':
        return this.#assign(node.name, node.value);
      case 'if':
        return this.#startIf(node);
      case 'case':
        return this.#renderCase(node);
      case 'for':
        return this.#renderFor(node);
      default:
        this.#jump = node.kind;
        return undefined;
    }
  }

  #startBody(nodes: readonly TemplateNode[]): Sliced<void> | undefined {
    if (nodes.length > 1) return this.#renderNodes(nodes);
    return nodes[0] && this.#startNode(nodes[0]);
  }

  *#renderOutput({ value: expression, lastFilter }: OutputNode): Sliced<void> {
    const evaluation = this.#evaluation;
    const outcome = valueOrWork(expression, evaluation);
    const value = isSliced(outcome) ? yield* outcome : outcome;
    evaluation.pacer.expect(value);
    if (evaluation.pacer.shouldPause()) yield;
    const isRaw = lastFilter !== undefined && this.#escaper.rawFilters.includes(lastFilter);
    this.#write(isRaw ? textInLiquid(value) : yield* insertInPieces(this.#escaper.insert, value, evaluation));
  }

  *#assign(name: string, value: Expression): Sliced<void> {
    this.#evaluation.assign(name, yield* evaluate(value, this.#evaluation));
  }

  #startIf(node: IfNode): Sliced<void> | undefined {
    for (let index = 0; index < node.branches.length; index++) {
      const { condition, body } = node.branches[index] as IfNode['branches'][number];
      const outcome = valueOrWork(condition, this.#evaluation);
      if (isSliced(outcome)) return this.#finishIf(node, index, outcome);
      if (isTruthy(outcome)) return this.#startBody(body);
    }
    return this.#startBody(node.otherwise);
  }

  /** Goes on from branch number `first`, whose condition is still being evaluated. */
  *#finishIf({ branches, otherwise }: IfNode, first: number, work: Sliced<unknown>): Sliced<void> {
    let taken = otherwise;
    for (let index = first; index < branches.length && taken === otherwise; index++) {
      const { condition, body } = branches[index] as IfNode['branches'][number];
      if (isTruthy(yield* index === first ? work : evaluate(condition, this.#evaluation))) taken = body;
    }
    const rest = this.#startBody(taken);
    if (rest) yield* rest;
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
      const rest = this.#startBody(node.body);
      if (rest) yield* rest;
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
