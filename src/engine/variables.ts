import type { Execution } from '../effects/execution.ts';
import type { Path } from '../store/journal/path.ts';
import { bytesOf, type KeyPath, Packed, partsAt } from '../store/values/packed.ts';
import { requireLoadable } from '../store/values/run-data.ts';
import { readsOf as findReads, type Reads } from '../workflows/expressions/reads.ts';
import type { StepResult, Variables } from './frame.ts';

export type { Reads };

const READS = new WeakMap<object, Reads>();

/** What the templates and conditions in a compiled value read. It is cached, since every run of a step needs it. */
export function readsOf(value: unknown): Reads {
  if (typeof value !== 'object' || value === null) return [];
  let reads = READS.get(value);
  if (!reads) {
    reads = findReads(value);
    READS.set(value, reads);
  }
  return reads;
}

/** A variable, or a step's output, that has large parts, with the paths that are read in it. */
interface Wanted {
  name: string;
  step?: string;
  value: Packed;
  paths: KeyPath[];
}

/**
 * Loads the large values that one step reads. A run's variables hold only references to them. So a run's memory use is
 * what its running steps have loaded, and each step first waits until the process has room for that.
 */
export class VariableLoader {
  readonly #execution: Execution;
  readonly #path: Path;
  #reservation: { bytes: number; release(): void } | undefined;

  constructor(execution: Execution, path: Path) {
    this.#execution = execution;
    this.#path = path;
  }

  /**
   * Returns the variables with everything in `reads` loaded as plain JSON. `alsoBytes` is the size of other data that
   * the step is about to load.
   */
  load(variables: Variables, reads: Reads, alsoBytes = 0): Variables | Promise<Variables> {
    const wanted = findWanted(variables, reads);
    return wanted.length === 0 && alsoBytes === 0 ? variables : this.#load(variables, wanted, alsoBytes);
  }

  /** Call it when the step no longer holds what it has loaded. */
  release(): void {
    this.#reservation?.release();
    this.#reservation = undefined;
  }

  async #load(variables: Variables, wanted: readonly Wanted[], alsoBytes: number): Promise<Variables> {
    const parts = wanted.map(({ value, paths }) => partsAt(value, paths));
    parts.forEach(requireLoadable);
    const bytes = Math.max(bytesOf(parts.flat()), alsoBytes);
    if (bytes > (this.#reservation?.bytes ?? 0)) {
      // Release first. Steps that kept their reservations while waiting for larger ones could deadlock.
      this.release();
      this.#reservation = { bytes, release: await this.#execution.reserve(this.#path, bytes) };
    }
    const loaded = { ...variables };
    if (wanted.some(({ step }) => step !== undefined)) loaded.steps = { ...variables.steps };
    for (const { name, step, value, paths } of wanted) {
      const json = await this.#execution.load(value, paths);
      if (step === undefined) loaded[name] = json;
      else loaded.steps[step] = { ...(variables.steps[step] as StepResult), output: json };
    }
    return loaded;
  }
}

function findWanted(variables: Variables, reads: Reads): Wanted[] {
  const wanted: Wanted[] = [];
  const want = (value: unknown, path: KeyPath, name: string, step?: string): void => {
    if (!(value instanceof Packed)) return;
    const known = wanted.find((each) => each.name === name && each.step === step);
    if (known) known.paths.push(path);
    else wanted.push({ name, step, value, paths: [path] });
  };
  for (const path of reads) {
    for (const name of path.length > 0 ? [String(path[0])] : Object.keys(variables)) {
      if (name !== 'steps') want(variables[name], path.slice(1), name);
      else if (path.length < 3 || path[2] === 'output') {
        for (const step of path.length > 1 ? [String(path[1])] : Object.keys(variables.steps))
          want(variables.steps[step]?.output, path.slice(3), name, step);
      }
    }
  }
  return wanted;
}

/** Evaluates something against the variables, and holds what that reads only for as long as it takes. */
export async function evaluate<Result>(
  execution: Execution,
  path: Path,
  variables: Variables,
  reads: Reads,
  use: (loaded: Variables) => Result | Promise<Result>,
): Promise<Result> {
  const loader = new VariableLoader(execution, path);
  try {
    return await use(await loader.load(variables, reads));
  } finally {
    loader.release();
  }
}
