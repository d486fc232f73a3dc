/** What a template or a condition reads, worked out from its tree before it is ever run. */
import { stringifyJson } from '../../core/json.ts';
import { type Expression, type Operand, partsOf, type ValuePath } from './expression.ts';
import { DATE_FILTERS } from './filters/dates.ts';

/** The names along a reference such as `steps.order.output.rows[0]`. A part that only a run can tell is a list. */
export type Segments = readonly (string | number | readonly unknown[])[];

/**
 * All that an evaluation may read, as paths from its variables: `['steps', 'order', 'output']` stands for that value and
 * everything inside it. A path ends where only a run can tell the next key, so `[]` stands for every variable. They can
 * name more than a particular run reads, but never less.
 */
export type Reads = readonly (readonly (string | number)[])[];

/** These are worked out from the value that they are read from, so they read all of it. */
const COMPUTED_KEYS: ReadonlySet<unknown> = new Set(['size', 'length', 'first', 'last']);

/** Collects the references of the expressions that it is shown, in the order in which they are evaluated. */
export class ReferenceCollector {
  readonly #references = new Map<string, Segments>();
  readonly #assigned = new Set<string>();
  readonly #locals: string[] = [];
  readonly #reads = new Map<string, Reads[number]>();

  /** For the checker: each reference to the run's variables, once. */
  get references(): Segments[] {
    return [...this.#references.values()];
  }

  get reads(): Reads {
    return [...this.#reads.values()];
  }

  add(expression: Expression): void {
    if (expression.kind === 'path' && !expression.base) this.#addPath(expression);
    if (expression.kind !== 'filtered') {
      for (const part of partsOf(expression)) this.add(part);
      return;
    }
    this.add(expression.input);
    for (const { name, args } of expression.filters) {
      // They take "now" for the run's time, and show dates in the workflow's time zone.
      if (Object.hasOwn(DATE_FILTERS, name)) for (const variable of ['now', 'workflow']) this.#addRead([variable]);
      const itemName = args[0]?.kind === 'literal' ? [String(args[0].value)] : [];
      for (const arg of args) this.withLocals(arg.kind === 'item_expression' ? itemName : [], () => this.add(arg));
    }
  }

  addAssignment(name: string): void {
    this.#assigned.add(name);
  }

  withLocals(names: readonly string[], collect: () => void): void {
    this.#locals.push(...names);
    collect();
    this.#locals.length -= names.length;
  }

  #addPath({ keys }: ValuePath): void {
    const segments = keys.map(segmentOf);
    const [root] = segments;
    if (this.#locals.includes(root as string)) return;
    if (typeof root !== 'object' && !this.#assigned.has(String(root)))
      this.#references.set(stringifyJson(segments), segments);
    // An assignment may stand in a branch that is not taken, so its name still counts as read.
    const end = segments.findIndex(
      (key, index) => typeof key === 'object' || (index > 0 && (COMPUTED_KEYS.has(key) || Number(key) < 0)),
    );
    this.#addRead((end < 0 ? segments : segments.slice(0, end)) as Reads[number]);
  }

  #addRead(path: Reads[number]): void {
    this.#reads.set(stringifyJson(path), path);
  }
}

function segmentOf(key: Operand): Segments[number] {
  if (key.kind === 'path') return [key.text];
  return key.kind === 'literal' && (typeof key.value === 'string' || typeof key.value === 'number') ? key.value : [];
}

/** What all the templates and conditions in these values read. They may stand at any depth in lists and objects. */
export function readsOf(...values: unknown[]): Reads {
  return values.flatMap(function find(value: unknown): Reads {
    if (typeof value !== 'object' || value === null) return [];
    // Data from a source holds no functions, so it cannot pass for a template.
    const isCompiled = 'references' in value && typeof value.references === 'function' && 'reads' in value;
    return isCompiled ? (value.reads as Reads) : Object.values(value).flatMap(find);
  });
}
