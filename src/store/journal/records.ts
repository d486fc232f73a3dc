import type { Json } from '../../core/json.ts';
import type { AskKey, Note, StepChange, StepFields, TimedEntry } from './entries.ts';
import type { Path } from './path.ts';

export interface StepRecord extends StepFields {
  path: Path;
  status: StepChange['status'];
  startedAt: number;
  /** The time of its latest entry. */
  at: number;
}

export interface AskRecord extends AskKey {
  id: string;
  /** Absent while the run waits for it. */
  answer?: Json;
}

/** All that is recorded at one path. */
export interface PathRecord {
  readonly path: Path;
  step?: StepRecord;
  asks?: AskRecord[];
  notes?: Map<string, Json>;
}

/** What the entries of a run's journal add up to. */
export class Records {
  input: Json = null;
  /** Absent until the run has completed, and for a workflow that gives no output. */
  output: Json | undefined;
  readonly #byPath = new Map<string, PathRecord>();
  /** The records in each loop item, so that work on one item never looks through those of the others. */
  readonly #byItem = new Map<string, Set<PathRecord>>();

  get isEmpty(): boolean {
    return this.input === null && this.#byPath.size === 0;
  }

  step(path: Path): StepRecord | undefined {
    return this.#byPath.get(path.text)?.step;
  }

  ask({ path, purpose, round }: AskKey): AskRecord | undefined {
    return this.#byPath.get(path.text)?.asks?.find((ask) => ask.purpose === purpose && ask.round === round);
  }

  note<Value>(path: Path, { name }: Note<Value>): Value | undefined {
    return this.#byPath.get(path.text)?.notes?.get(name) as Value | undefined;
  }

  /** In the order in which they began. */
  steps(): StepRecord[] {
    return this.all().flatMap(({ step }) => step ?? []);
  }

  all(): PathRecord[] {
    return [...this.#byPath.values()];
  }

  /** The records at these paths, which have one parent, and those of everything inside them. */
  within(path: Path, ...siblings: Path[]): PathRecord[] {
    let item: Path | undefined = path;
    while (item && !item.isItem) item = item.parent;
    const near = item ? (this.#byItem.get(item.text) ?? []) : this.#byPath.values();
    const roots = new Set([path, ...siblings].map(({ text }) => text));
    const isWithin = (each: Path | undefined): boolean => !!each && (roots.has(each.text) || isWithin(each.parent));
    return [...near].filter((record) => isWithin(record.path));
  }

  apply(entry: TimedEntry): void {
    switch (entry.kind) {
      case 'input':
        this.input = entry.value;
        break;
      case 'output':
        this.output = entry.value;
        break;
      case 'step': {
        const record = this.#at(entry.path);
        record.step = Object.assign(record.step ?? { startedAt: entry.at }, entry);
        break;
      }
      case 'ask_raised': {
        const { path, purpose, round, id } = entry;
        const record = this.#at(path);
        record.asks = [...(record.asks ?? []), { path, purpose, round, id }];
        break;
      }
      case 'ask_answered':
        (this.ask(entry) as AskRecord).answer = entry.value;
        break;
      case 'ask_dropped': {
        const [record, dropped] = [this.#at(entry.path), this.ask(entry)];
        record.asks = record.asks?.filter((ask) => ask !== dropped);
        break;
      }
      case 'note': {
        const record = this.#at(entry.path);
        record.notes = (record.notes ?? new Map<string, Json>()).set(entry.name, entry.value);
        break;
      }
      case 'note_dropped':
        this.#at(entry.path).notes?.delete(entry.name);
        break;
    }
  }

  #at(path: Path): PathRecord {
    const known = this.#byPath.get(path.text);
    if (known) return known;
    const record: PathRecord = { path, step: undefined, asks: undefined, notes: undefined };
    this.#byPath.set(path.text, record);
    for (let outer: Path | undefined = path; outer; outer = outer.parent) {
      if (outer.isItem)
        this.#byItem.set(outer.text, (this.#byItem.get(outer.text) ?? new Set<PathRecord>()).add(record));
    }
    return record;
  }
}

/** Records as those who only read them have them. */
export type RecordsView = Readonly<Omit<Records, 'apply'>>;

/** The ids of the asks in `records` that the run has had no answer to. */
export function unansweredAsks(records: readonly PathRecord[]): string[] {
  const ids: string[] = [];
  for (const { asks = [] } of records) for (const { id, answer } of asks) if (answer === undefined) ids.push(id);
  return ids;
}
