import { distance } from 'fastest-levenshtein';

/** The names nearest to `given`, nearest first. */
export function nearest(given: string, names: Iterable<string>, count = 5): string[] {
  const wanted = given.toLowerCase().slice(0, 100);
  return Array.from(names, (name) => ({ name, gap: dissimilarity(wanted, name.toLowerCase().slice(0, 100)) }))
    .sort((a, b) => a.gap - b.gap)
    .slice(0, count)
    .map(({ name }) => name);
}

function dissimilarity(wanted: string, name: string): number {
  const edits = distance(wanted, name) / Math.max(wanted.length, name.length, 1);
  return name.includes(wanted) || wanted.includes(name) ? edits / 3 : edits;
}

/** The name that `given` is probably a misspelling of. */
export function likelyMeant(given: string, names: Iterable<string>): string | undefined {
  const [name] = nearest(given, names, 1);
  return name !== undefined && dissimilarity(given.toLowerCase().slice(0, 100), name.toLowerCase()) <= 0.5
    ? name
    : undefined;
}

/** A sentence to append to a message, with its leading space: the likely name, or else the choices. */
export function didYouMean(given: string, names: Iterable<string>): string {
  const all = [...names];
  const near = nearest(given, all, 12);
  if (near.length === 0) return '';
  const likely = likelyMeant(given, near);
  if (likely !== undefined) return ` Did you mean "${likely}"?`;
  return ` The choices ${all.length > near.length ? 'include' : 'are'} ${near.join(', ')}.`;
}
