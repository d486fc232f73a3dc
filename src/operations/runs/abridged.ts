// A model tries a draft to see what it would do, and pays for all that it reads. So a mocked run that went well shows
// it every write, ask and failure in full, and less of the data in between.
import type { StepSummary } from '../../catalogue/results/index.ts';
import { isObject, type Json } from '../../core/json.ts';
import { shorten } from '../../core/shorten.ts';
import type { Checked } from '../../workflows/check.ts';
import { allSteps, childrenOf } from '../../workflows/definition.ts';

/** Gives the same object for a step that it leaves as it is. */
export type Abridge = (steps: readonly StepSummary[]) => StepSummary[];

/** How often a step of a loop is listed with the same status, if it neither was mocked nor failed. */
const ROUNDS_SHOWN = 2;
const PREVIEW_CHARACTERS = 600;
/** The headers that tell an author of more pages, another address or a limit. */
const TELLING_HEADER = /link|location|total|page|cursor|next|limit|retry|warning|deprecat|sunset/i;

/** The keys of a step's output that the workflow reads. */
type KeysRead = ReadonlySet<string> | 'all';

export function abridgerOf(checked: Checked): Abridge {
  const written = new Map(allSteps(checked.definition.steps).map((step) => [step.id, step]));
  const keysRead = new Map([...written.keys()].map((id) => [id, keysReadOf(id, checked)]));
  return (steps) => {
    const mocked = new Set(steps.filter(({ status }) => status === 'mocked').map(idOf));
    return withoutRepeats(steps).map((step) => {
      const [definition, keys] = [written.get(idOf(step)), keysRead.get(idOf(step))];
      // The steps of a called workflow are read by another source, which may use the same ids.
      const isCalled = step.id
        .split('/')
        .slice(0, -1)
        .some((owner) => written.get(owner)?.target);
      if (isCalled || !definition || !keys || step.output === undefined) return step;
      const isRead = keys === 'all' || keys.size > 0;
      const holdsMocked = allSteps(childrenOf(definition)).some(({ id }) => mocked.has(id));
      // What is made up matters only where it steers the run.
      if (!isRead && (step.status === 'mocked' || holdsMocked)) return { ...step, output: undefined };
      const kept = step.status === 'mocked' ? onlyKeys(step.output, keys) : withTellingHeaders(step.output, keys);
      // A real output that nothing reads yet is the one that its author wants to look at.
      const output = isRead ? shorten(kept, PREVIEW_CHARACTERS) : kept;
      if (output === step.output) return step;
      return output === kept ? { ...step, output } : { ...step, output, shortened: true };
    });
  };
}

function idOf({ id: path }: StepSummary): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

function keysReadOf(id: string, { reads, source }: Checked): KeysRead {
  const keys = reads
    .filter(([root = 'steps', step = id, part = 'output']) => root === 'steps' && step === id && part === 'output')
    .map((path) => path[3]);
  // JavaScript reads steps without a template.
  const isReadByCode = keys.length === 0 && source.text.includes(`steps.${id}.output`);
  return isReadByCode || keys.includes(undefined) ? 'all' : new Set(keys.map(String));
}

function withoutRepeats(steps: readonly StepSummary[]): StepSummary[] {
  const counts = new Map<string, number>();
  return steps.filter(({ id, status, error, attempt, rules }) => {
    if ((status !== 'completed' && status !== 'skipped') || error || attempt || rules) return true;
    const key = `${status} ${id.replace(/\[\d+\]/g, '')}`;
    const count = (counts.get(key) ?? 0) + 1;
    counts.set(key, count);
    return count <= ROUNDS_SHOWN;
  });
}

function onlyKeys(output: Json, keys: KeysRead): Json {
  if (keys === 'all' || !isObject(output) || Object.keys(output).every((key) => keys.has(key))) return output;
  return Object.fromEntries(Object.entries(output).filter(([key]) => keys.has(key)));
}

function withTellingHeaders(output: Json, keys: KeysRead): Json {
  if (keys === 'all' || keys.has('headers') || !isObject(output)) return output;
  const { status, headers } = output;
  if (typeof status !== 'number' || !isObject(headers)) return output;
  const telling = Object.entries(headers).filter(([name]) => TELLING_HEADER.test(name));
  return { ...output, headers: telling.length > 0 ? Object.fromEntries(telling) : undefined };
}
