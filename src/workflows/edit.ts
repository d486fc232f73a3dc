import { isDeepStrictEqual } from 'node:util';
import { isMap, isScalar, type YAMLMap } from 'yaml';
import { Fault } from '../core/fault.ts';
import { type JsonObject, parseJson, stringifyJson } from '../core/json.ts';
import { didYouMean } from '../core/suggest.ts';
import { overlaps, Source, type SourcePath, type TextRange } from './source.ts';
import { addMembers, lineEnd, newlineOf, type Splice, spliceFor } from './splices.ts';
import type { StepKinds } from './step-kind.ts';
import { type StepNode, stepsOf } from './written-steps.ts';
import { blockLines, flowText } from './yaml-text.ts';

export interface EditOp {
  find?: string;
  replace?: string;
  step?: string;
  action?: 'replace' | 'insert_before' | 'insert_after' | 'delete';
  /** YAML, or one step as a value. */
  text?: string | JsonObject;
  params?: JsonObject;
}

type Refuse = (cause: string) => Fault;

/**
 * A source while it is being edited. Every change replaces one range of the text (a splice), and the YAML is never printed
 * anew, so comments and formatting elsewhere stay byte for byte. The price is that some rare forms of YAML cannot be
 * edited by step, and are refused.
 */
export class Edit {
  text: string;
  /** Where in `text` this edit has written. A deletion leaves an empty range. */
  written: TextRange[] = [];
  /** The steps whose params were set with `{step, params}`. No defaults are added to those. */
  readonly #exactSteps = new Set<string>();

  constructor(text: string) {
    this.text = text;
  }

  /** An edit that writes all of `text`. */
  static whole(text: string): Edit {
    const edit = new Edit('');
    edit.#splice(0, 0, text);
    return edit;
  }

  async apply(ops: readonly EditOp[], kinds: StepKinds): Promise<this> {
    for (const [index, op] of ops.entries()) {
      const refuse = (cause: string): Fault =>
        new Fault('invalid_edit', `Nothing was changed: op ${index + 1} ${cause}`);
      const { find, replace, step, action, text, params } = op;
      if (find !== undefined && replace !== undefined && step === undefined && !params)
        this.#replace(find, replace, refuse);
      else if (step !== undefined && action && find === undefined && !params) await this.#editStep(op, kinds, refuse);
      else if (step !== undefined && params && (find ?? action ?? text) === undefined)
        await this.#setParams(step, params, kinds, refuse);
      else throw refuse('must be one of {find, replace}, {step, action, text} and {step, params}.');
    }
    return this;
  }

  /** Adds `defaults` to the params of each step whose params this edit has written. `source` is the parsed `text`. */
  fillDefaults(source: Source, steps: readonly { id: string; at: SourcePath; defaults: JsonObject }[]): boolean {
    const insertions = steps.flatMap(({ id, at, defaults }): Splice[] => {
      const params = source.locate([...at, 'params']);
      const step = source.locate(at);
      const reach: TextRange = params.node ? params.range : [step.range[0], step.range[0] + 1];
      if (Object.keys(defaults).length === 0 || this.#exactSteps.has(id)) return [];
      if (!this.written.some((range) => overlaps(reach, range))) return [];
      if (isMap(params.node)) return [addMembers(this.text, params.node, defaults)];
      // If a merge key supplies the step's params, a `params` key added here would override them.
      if (!params.node) {
        const isAbsent = isMap(step.node) && (source.read(step.node) as JsonObject).params === undefined;
        return isAbsent ? [addMembers(this.text, step.node as YAMLMap, { params: defaults })] : [];
      }
      if (!isScalar(params.node)) return [];
      const [start = 0, end = 0] = params.node.range ?? [];
      const [before, after] = [this.text[start - 1] === ':' ? ' ' : '', this.text[end] === '#' ? ' ' : ''];
      return [{ start, end, text: before + flowText(defaults) + after }];
    });
    for (const { start, end, text } of insertions.sort((one, other) => other.start - one.start))
      this.#splice(start, end, text);
    return insertions.length > 0;
  }

  #splice(start: number, end: number, text: string): void {
    const shift = text.length - (end - start);
    const move = (offset: number, within: number): number =>
      offset <= start ? offset : offset >= end ? offset + shift : within;
    this.written = [
      ...this.written.map(([from, to]): TextRange => [move(from, start), move(to, start + text.length)]),
      [start, start + text.length],
    ];
    this.text = this.text.slice(0, start) + text + this.text.slice(end);
  }

  #replace(find: string, replace: string, refuse: Refuse): void {
    // A model writes \n even if the source has Windows line endings, so we try those as well.
    const [sought, put] = this.text.includes(find)
      ? [find, replace]
      : [this.#withNewlines(find), this.#withNewlines(replace)];
    const start = this.text.indexOf(sought);
    if (start < 0)
      throw refuse("finds nothing. Its text must match exactly, spaces included, as in the draft's view #source.");
    if (this.text.includes(sought, start + 1))
      throw refuse('matches more than once. Take in more of the text around it.');
    this.#splice(start, start + sought.length, put);
  }

  #withNewlines(text: string): string {
    return text.replace(/\r?\n/g, newlineOf(this.text));
  }

  async #editStep({ step = '', action, text }: EditOp, kinds: StepKinds, refuse: Refuse): Promise<void> {
    if ((text === undefined) !== (action === 'delete'))
      throw refuse(action === 'delete' ? 'deletes, and takes no text.' : 'needs the new steps as text.');
    const { list, node } = findStep(await Source.parse(this.text), kinds, step, refuse);
    const item =
      list.srcToken?.type === 'block-seq'
        ? list.srcToken.items.find(({ value }) => value === node.srcToken)
        : undefined;
    const dash = item?.start.find(({ type }) => type === 'seq-item-ind')?.offset;
    if (dash === undefined)
      throw refuse(`cannot be applied: "${step}" is not on lines of its own. Use find and replace.`);
    const start = this.text.lastIndexOf('\n', dash) + 1;
    const end = lineEnd(this.text, (node.range?.[1] ?? 0) - 1);
    const yaml = typeof text === 'object' ? blockLines(text).join('\n') : text;
    const lines = yaml === undefined ? '' : this.#withNewlines(asListItems(yaml, ' '.repeat(dash - start)));
    const lineBreak = this.text[end - 1] === '\n' ? '' : newlineOf(this.text);
    if (action === 'insert_before') this.#splice(start, start, lines);
    else if (action === 'insert_after') this.#splice(end, end, lineBreak + lines);
    else this.#splice(start, end, lines);
  }

  async #setParams(step: string, given: JsonObject, kinds: StepKinds, refuse: Refuse): Promise<void> {
    const source = await Source.parse(this.text);
    if (source.value === undefined) throw refuse('needs a source that is well-formed YAML. Use find and replace.');
    const { node, path } = findStep(source, kinds, step, refuse);
    const params = parseJson<JsonObject>(stringifyJson(given));
    const before = source.read(node) as JsonObject;
    if (isDeepStrictEqual(before.params ?? {}, params)) return;
    const wanted = copyOfValue(source);
    path.reduce((value, part) => value[part] as JsonObject, wanted).params = params;
    // YAML has too many forms to foresee, so we parse the result, and use it only if nothing but the params has changed.
    for (const style of ['block', 'flow'] as const) {
      const { start, end, text } = spliceFor(source, node, { ...before, params }, style);
      const edited = await Source.parse(this.text.slice(0, start) + text + this.text.slice(end));
      if (!isDeepStrictEqual(copyOfValue(edited), wanted)) continue;
      this.#exactSteps.add(step);
      this.#splice(start, end, text);
      return;
    }
    throw refuse(`cannot change the params of "${step}" and leave all else as it is. Change them in the source.`);
  }
}

/** A deep copy in which an alias and its anchor are no longer the same object. */
function copyOfValue({ value }: Source): JsonObject {
  return parseJson(stringifyJson(value));
}

function findStep(source: Source, kinds: StepKinds, id: string, refuse: Refuse): StepNode {
  const steps = stepsOf(source, kinds);
  const found = steps.get(id);
  if (!found) throw refuse(`names no step: there is none with the id "${id}".${didYouMean(id, steps.keys())}`);
  return found;
}

/** Re-indents steps, written at any indentation and with or without their dash, to fit the list that they go into. */
function asListItems(text: string, indent: string): string {
  const lines = text.replace(/^\s*\n|\s+$/g, '').split(/\r?\n/);
  const margin = lines.reduce(
    (least, line) => (line.trim() ? Math.min(least, line.search(/[^ ]/)) : least),
    text.length,
  );
  const flush = lines.map((line) => line.slice(margin));
  const first = flush.findIndex((line) => !line.startsWith('#'));
  const isList = /^-(\s|$)/.test(flush[first] ?? '');
  const lead = (index: number): string => (isList || index < first ? '' : index === first ? '- ' : '  ');
  return flush.map((line, index) => (line ? `${indent}${lead(index)}${line}\n` : '\n')).join('');
}
