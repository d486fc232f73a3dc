import { setImmediate } from 'node:timers/promises';
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  type LineCounter,
  type Node,
  type Pair,
  type Scalar,
  visit,
  type YAMLMap,
} from 'yaml';
import type { z } from 'zod';
import { Fault, messageOf } from '../core/fault.ts';
import { checkJson, isObject, type Json, parseJson, stringifyJson } from '../core/json.ts';
import type { NextStep } from '../core/next-step.ts';
import { didYouMean } from '../core/suggest.ts';
import { hasTemplate } from '../parameters/given.ts';
import { n8nNodeTypes, PORTING } from './n8n.ts';
import { type ParsedYaml, parseAtOnce, parseYaml } from './yaml-document.ts';

/** The keys and indexes that lead to a node of a source. */
export type SourcePath = readonly (string | number)[];
export type TextRange = readonly [start: number, end: number];

export type Diagnostic = {
  /** `unchecked` means that a check could not run, as when an account is unreachable. It never counts as a pass. */
  severity: 'error' | 'unchecked' | 'warning' | 'info';
  code: string;
  message: string;
  line: number;
  /** The value that it is about, where that is known. */
  path?: (string | number)[];
  step?: string;
  fix: string;
  /** What else helps with the fix. It is put into the reader's words, and added to `fix`, when it is shown. */
  next?: NextStep[];
  /** The name that leads to nothing, or to a workflow that is not published. */
  reference?: string;
};

/** A diagnostic before it has been given its line. It is an error unless it says otherwise. */
export type Finding = Omit<Diagnostic, 'line' | 'severity'> & { severity?: Diagnostic['severity'] };

/** A fault that a check met, as a finding. */
export function findingOf({ code, message, next, details }: Fault, fix: string): Finding {
  return { code, message, fix, next, reference: details?.reference as string | undefined };
}

const MAX_ALIASES = 100;

/**
 * A workflow's or an agent's parsed YAML, and the diagnostics reported on it so far. Errors are collected here instead of
 * thrown, so that an author sees all of them at once, each with its line.
 */
export class Source {
  readonly text: string;
  readonly document: Document;
  /** Absent when the text is not well-formed. */
  readonly value: Json | undefined;
  readonly #reported: { diagnostic: Diagnostic; range: TextRange }[] = [];
  readonly #pairs = new Map<YAMLMap, Map<string, Pair>>();
  readonly #lines: LineCounter;

  /**
   * Parses `text` at once. A caller that can wait uses `parse`, since a large source takes a second or more.
   * `foreign` is the one error of a text that is in another product's language.
   */
  constructor(text: string, { document, lines, refusal }: ParsedYaml = parseAtOnce(text), foreign?: Finding) {
    this.text = text;
    this.document = document;
    this.#lines = lines;
    if (foreign) {
      this.#add([0, 0], foreign);
      return;
    }
    if (refusal) {
      const { offset, cause, fix } = refusal;
      this.#add([offset, offset], { code: 'invalid_yaml', message: `The YAML cannot be read: ${cause}`, fix });
      return;
    }
    if (text.trimStart().startsWith('```')) {
      const message = 'The source is inside a Markdown fence.';
      this.#add([0, 0], { code: 'invalid_yaml', message, fix: 'Remove the lines that start with ```.' });
      return;
    }
    for (const { code, message, pos } of this.document.errors.slice(0, 5)) {
      const [cause, fix] =
        code === 'MULTIPLE_DOCS'
          ? ['it holds several documents', 'Remove this "---", and give each workflow or agent its own source.']
          : [message, 'Indent with spaces, and put quotes around a value that starts with {{ or holds ": " or " #".'];
      this.#add([pos[0], pos[1]], { code: 'invalid_yaml', message: `The YAML is not well-formed: ${cause}.`, fix });
    }
    if (this.#reported.length === 0) this.value = this.#read();
  }

  /** Lets other work use the event loop while it parses. `isNew` is for text that is about to be saved. */
  static async parse(text: string, { isNew = false } = {}): Promise<Source> {
    const types = isNew ? n8nNodeTypes(text) : undefined;
    if (types) {
      const message = `This is an n8n workflow, which does not run here as it is. Its nodes are ${types}.`;
      const fix = 'Port it: write a trigger and steps that do the same.';
      return new Source(text, parseAtOnce(''), { code: 'n8n_workflow', message, fix, next: PORTING });
    }
    const parsing = parseYaml(text, isNew);
    for (let step = parsing.next(); ; step = parsing.next()) {
      if (step.done) return new Source(text, step.value);
      await setImmediate();
    }
  }

  get diagnostics(): Diagnostic[] {
    return this.#reported.map(({ diagnostic }) => diagnostic).sort((one, other) => one.line - other.line);
  }

  /** The errors that touch any of `ranges`. */
  errorsIn(ranges: readonly TextRange[]): Diagnostic[] {
    const touches = (range: TextRange): boolean =>
      this.value === undefined || ranges.some((other) => overlaps(range, other));
    return this.#reported
      .filter(({ diagnostic, range }) => diagnostic.severity === 'error' && touches(range))
      .map(({ diagnostic }) => diagnostic);
  }

  report(path: SourcePath, finding: Finding): void {
    this.#add(this.locate(path).range, { ...finding, path: [...path] });
  }

  reportAt(range: TextRange, finding: Finding): void {
    this.#add(range, finding);
  }

  /** The node at `path`, and its range with its key. If there is no such node, the range is its nearest ancestor's. */
  locate(path: SourcePath): { node?: Node; range: TextRange } {
    let node: unknown = this.document.contents;
    let range: TextRange = [0, this.text.length];
    for (const part of path) {
      const pair = isMap(node) ? this.#pairsOf(node).get(String(part)) : undefined;
      const next = pair ? pair.value : isSeq(node) ? node.items[Number(part)] : undefined;
      const [first, last] = [pair?.key ?? next, next ?? pair?.key];
      if (!isNode(first) || !isNode(last)) return { range };
      range = [first.range?.[0] ?? 0, last.range?.[1] ?? 0];
      node = next;
    }
    return { node: isNode(node) ? node : undefined, range };
  }

  /** The value of one node, as a client gets it in JSON and would send it back. */
  read(node: Node): Json {
    return parseJson(stringifyJson(node.toJS(this.document, { maxAliasCount: MAX_ALIASES })));
  }

  /** The first number or boolean at `path`, or directly inside it, that reads differently from how it is written, as 1.10 does. */
  respelled(path: SourcePath): { written: string; read: string } | undefined {
    const resolve = (node: unknown): unknown => (isAlias(node) ? node.resolve(this.document) : node);
    const node = resolve(this.locate(path).node);
    const members = isSeq(node) ? node.items : isMap(node) ? node.items.map(({ value }) => value) : [node];
    for (const { value, source = '' } of members.map(resolve).filter(isScalar)) {
      const isTyped = typeof value === 'number' || typeof value === 'boolean';
      if (isTyped && String(value) !== source) return { written: source, read: String(value) };
    }
    return undefined;
  }

  /** Validates part of the source against `schema`. Invalid keys are reported and left out, so that the rest can be checked. */
  shape<Schema extends z.ZodType>(
    schema: Schema,
    value: unknown,
    path: SourcePath,
    step?: string,
  ): z.output<Schema> | undefined {
    const result = schema.safeParse(value, { reportInput: true });
    if (result.success) return result.data;
    const rest = isObject(value) ? { ...value } : {};
    for (const issue of result.error.issues.slice(0, 50)) {
      const at = [...path, ...(issue.path as SourcePath)];
      const unknownKeys = issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 20) : [];
      for (const key of unknownKeys) {
        const hint = didYouMean(key, keysAt(schema, issue.path as SourcePath)).trim();
        this.report([...at, key], {
          code: 'unknown_key',
          message: `"${key.slice(0, 80)}" is not a key here.`,
          fix: hint || 'Remove it.',
          step,
        });
      }
      if (unknownKeys.length === 0) {
        const name = at.findLast((part) => typeof part === 'string') ?? 'The source';
        const finding =
          issue.input === undefined
            ? { code: 'missing_key', message: `${name} is required.`, fix: `Add ${name}.` }
            : {
                code: 'invalid_value',
                message: `${name}: ${issue.message.replace(/^Invalid input: /, '')}.`,
                fix: 'Correct it.',
                next: [{ to: 'find the page on the language', call: 'get_help' }],
              };
        this.report(at, { ...finding, step });
      }
      for (const key of issue.path.length > 0 ? [issue.path[0]] : unknownKeys) delete rest[key as string];
    }
    return isObject(value) ? schema.safeParse(rest).data : undefined;
  }

  #pairsOf(map: YAMLMap): Map<string, Pair> {
    let pairs = this.#pairs.get(map);
    if (!pairs) {
      pairs = new Map(
        map.items.flatMap((pair) => (isScalar(pair.key) ? [[String(pair.key.value), pair] as const] : [])),
      );
      this.#pairs.set(map, pairs);
    }
    return pairs;
  }

  #add(range: TextRange, { severity = 'error', code, message, step, fix, ...rest }: Finding): void {
    const { line } = this.#lines.linePos(range[0]);
    this.#reported.push({ range, diagnostic: { severity, code, message, line, ...(step && { step }), fix, ...rest } });
  }

  #read(): Json | undefined {
    try {
      let aliases = 0;
      const taggedOrCommented: Scalar[] = [];
      const templateKeys: Scalar[] = [];
      visit(this.document, {
        Alias: () => {
          if (++aliases > MAX_ALIASES) throw new Error(`It has more than ${MAX_ALIASES} aliases.`);
        },
        Map: (_, map) => this.#checkKeys(map.items.map(({ key }) => key)),
        Scalar: (role, scalar) => {
          if (role === 'key' && hasTemplate(scalar.value)) templateKeys.push(scalar);
          if (scalar.tag || scalar.comment) taggedOrCommented.push(scalar);
          if (typeof scalar.value !== 'bigint' && typeof scalar.value !== 'number') return;
          // Only plain decimals are numbers. A postcode would lose its leading 0, a phone number its +, and an id such as
          // 12e345 would become Infinity.
          if (!/^-?(0|[1-9]\d*)(\.\d+)?$/.test(scalar.source ?? '')) scalar.value = scalar.source;
          else if (Number.isSafeInteger(Number(scalar.value))) scalar.value = Number(scalar.value);
        },
      });
      if (this.#reported.length > 0) return undefined;
      const value = this.document.toJS({ maxAliasCount: MAX_ALIASES });
      checkJson(value, 'It');
      for (const scalar of taggedOrCommented) this.#checkLostText(scalar);
      for (const { range } of templateKeys) {
        this.#add([range?.[0] ?? 0, range?.[1] ?? 0], {
          code: 'invalid_template',
          message: 'A key takes no template.',
          fix: 'Write the key out, or build the object in a code step.',
        });
      }
      return value;
    } catch (error) {
      this.#add([0, 0], {
        code: 'invalid_yaml',
        message: `The YAML cannot be read: ${messageOf(error)}`,
        fix: 'Use fewer aliases and less nesting.',
      });
      return undefined;
    }
  }

  /** YAML silently drops the `!` of `if: ! paid`, and the `#12` of `subject: Order #12`. */
  #checkLostText({ tag, type, range: written }: Scalar): void {
    const [start = 0, end = 0] = written ?? [];
    const range: TextRange = [start - 1, end + 1];
    if (tag?.startsWith('!')) {
      const fix = 'Put the value in quotes. In a condition, write "not" for "!".';
      this.#add(range, { code: 'unquoted_text', message: 'YAML reads ! at the start of a value as a tag.', fix });
    }
    const [, sign] = (type === 'PLAIN' && /^[ \t]*#( ?\{\{|\S)/.exec(this.text.slice(end, end + 80))) || [];
    if (sign === undefined) return;
    this.#add(range, {
      severity: sign.endsWith('{{') ? 'error' : 'warning',
      code: 'unquoted_text',
      message: 'YAML reads " #" as the start of a comment, so the rest of this line is not in the value.',
      fix: 'Put the value in quotes. If it is a comment, begin it with a space and a word.',
    });
  }

  #checkKeys(keys: unknown[]): void {
    const seen = new Set<string>();
    for (const key of keys) {
      if (!isNode(key) || this.#reported.length >= 20) continue;
      const range: TextRange = [key.range?.[0] ?? 0, key.range?.[1] ?? 0];
      if (!isScalar(key)) {
        this.#add(range, {
          code: 'unquoted_template',
          message: 'YAML reads {{ at the start of a value as a mapping.',
          fix: 'Put the value in quotes: "{{ … }}".',
        });
      } else if (seen.size === seen.add(String(key.value)).size) {
        this.#add(range, {
          code: 'duplicate_key',
          message: `The key "${String(key.value)}" stands twice.`,
          fix: 'Keep one.',
        });
      }
    }
  }
}

export function overlaps(one: TextRange, other: TextRange): boolean {
  // A deletion is an empty range. It overlaps a range if it is inside it or at its end.
  return other[0] === other[1] ? one[0] < other[0] && other[0] <= one[1] : one[0] < other[1] && other[0] < one[1];
}

/** The keys that an object schema takes at `path`. */
function keysAt(schema: z.ZodType, path: SourcePath): string[] {
  type Inner = {
    shape?: Record<string, z.ZodType>;
    innerType?: z.ZodType;
    element?: z.ZodType;
    in?: z.ZodType;
    out?: z.ZodType;
    options?: z.ZodType[];
  };
  const inner = schema.def as Inner;
  const [first, ...rest] = path;
  if (inner.shape)
    return first === undefined ? Object.keys(inner.shape) : keysAt(inner.shape[first] as z.ZodType, rest);
  if (inner.element) return keysAt(inner.element, rest);
  return [inner.innerType, inner.in, inner.out, ...(inner.options ?? [])].flatMap((each) =>
    each ? keysAt(each, path) : [],
  );
}

/** The fault that refuses a save or a publish. `diagnostics` are all of them, and `errors` those that caused it. */
export function refuseSource(what: string, errors: readonly Diagnostic[], diagnostics: readonly Diagnostic[]): Fault {
  const shown = errors.slice(0, 3).map(({ line, message, fix }) => `Line ${line}: ${message} ${fix}`);
  const more = errors.length > shown.length ? ` The details list ${errors.length - shown.length} more.` : '';
  return new Fault('invalid_source', `${what} ${shown.join(' ')}${more}`, {
    details: { diagnostics: [...diagnostics] },
  });
}
