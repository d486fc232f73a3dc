import type { Answer, AskDraft } from '../asks/ask.ts';
import type { Json } from '../core/json.ts';
import type { AskKey, Entry, Note, StepChange } from '../store/journal/entries.ts';
import type { Path } from '../store/journal/path.ts';
import type { PathRecord, RecordsView, StepRecord } from '../store/journal/records.ts';
import type { RunRow } from '../store/schema/runs.ts';
import type { Change } from '../store/store.ts';
import type { KeyPath, Recorded } from '../store/values/packed.ts';

/**
 * A run in memory, as its program sees it.
 *
 * A program is an async function that is called again from its start whenever its run is woken or recovered, so it
 * looks at what the journal holds before it does anything anew. When a run pauses, is cancelled or is lost to another
 * process, the promises given here never settle, and the program is dropped where it stands.
 */
export interface Execution {
  readonly run: RunRow;
  readonly records: RecordsView;
  /** Aborts when the run is cancelled or lost. A write that has been sent is left to finish. */
  readonly signal: AbortSignal;

  recall(path: Path): StepRecord | undefined;
  /** Adds a step's change of status to the journal in memory. It reaches the disk with the next commit, as do `changes`. */
  record(change: StepChange, changes?: readonly Change[]): void;
  /** As `record`, for an entry of any kind. */
  append(entry: Entry, changes?: readonly Change[]): void;
  /** Resolves once all that has been recorded is on disk, and the run is known to be still ours and not cancelled. */
  save(): Promise<void>;
  /**
   * Await this before each new piece of work. It lets other runs use the event loop when this one has had it for
   * long, and lets the disk catch up. It never resolves when the server is stopping, and throws when the run is too large.
   */
  yieldIfNeeded(): Promise<void> | undefined;

  /** Recorded data as JSON: all of it, or what is at `paths`. Large parts come from the store. */
  load(value: Recorded | undefined, paths?: readonly KeyPath[]): Promise<Json>;
  /** One member of a recorded list or object, for which as little is loaded as can be. */
  member(value: Recorded | undefined, key: string | number): Promise<Recorded | undefined>;
  /** Waits until the process has memory for what the step at `path` will load, and gives the way to hand it back. */
  reserve(path: Path, bytes: number): Promise<() => void>;
  /** For something held across `save`: `release` is called by the function given back, or when the run is dropped. */
  hold(release: () => void): () => void;

  /** Raises the ask once, and gives its answer when there is one. */
  ask(key: AskKey, draft: () => AskDraft): Promise<Answer>;
  /** Closes, with the next commit, the asks that these records still wait for. */
  withdrawAsks(records: readonly PathRecord[]): void;
  /** Ends sooner once `isOver` holds, which is asked whenever the run is signalled. */
  sleep(until: number, isOver?: () => Promise<boolean>): Promise<void>;
  /**
   * Runs tasks side by side, all to their end. The run pauses only when every task waits, so work that may ask or
   * sleep must be forked here and never with `Promise.all`.
   */
  together<T>(tasks: readonly (() => Promise<T>)[]): Promise<PromiseSettledResult<T>[]>;
}

/** The entry that keeps `value` for the step at `path`, or drops the note if there is no value. */
export function noteEntry<Value>(path: Path, { name }: Note<Value>, value: Value | undefined): Entry {
  return value === undefined ? { kind: 'note_dropped', path, name } : { kind: 'note', path, name, kept: value as Json };
}
