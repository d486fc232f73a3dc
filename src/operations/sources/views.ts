// The views that `fetch` gives of both workflows and agents.

import type { Revision, SourceDiagnostics, SourceDiff, SourceText } from '../../catalogue/results/sources.ts';
import { isoTime } from '../../core/clock.ts';
import { divisible, reshape } from '../../core/cuts.ts';
import { Fault } from '../../core/fault.ts';
import { offsetOf, type Page, textFrom } from '../../core/page.ts';
import { withoutFormerSecrets } from '../../workflows/source-secrets.ts';
import type { VersionSummary } from '../../workflows/version-store.ts';
import { type Call, pageSize, personNames } from '../call.ts';
import type { FetchQuery } from '../handler.ts';
import { diagnosticsOf } from './diagnostics.ts';
import { diffOf } from './diff.ts';
import type { CurrentSource, SourceKind } from './kind.ts';

export const SOURCE_VIEWS = [
  'source',
  'source:VERSION',
  'source:rREVISION',
  'versions',
  'revisions',
  'diff',
  'diff:FROM..TO',
  'diagnostics',
];

type View<Result> = (query: FetchQuery, call: Call) => Promise<Result>;

export function sourceViews(kind: SourceKind): {
  source: View<SourceText>;
  diff: View<SourceDiff>;
  diagnostics: View<SourceDiagnostics>;
  revisions: View<Page<Revision>>;
} {
  const textOf = (current: CurrentSource, name: string, call: Call) => sourceNamed(kind, current, name, call);
  return {
    async source({ id, detail = 'draft', cursor }, call) {
      const current = await kind.find(id, call);
      return inPieces('source', await textOf(current, detail, call), current, cursor);
    },

    async diff({ id, detail, cursor }, call) {
      const current = await kind.find(id, call);
      const [defaultFrom, defaultTo] = kind.defaultDiff(current);
      const [from = defaultFrom, to = defaultTo] = detail?.split('..') ?? [];
      const diff = diffOf(await textOf(current, from, call), await textOf(current, to, call), [from, to]);
      return inPieces('diff', diff, current, cursor);
    },

    async diagnostics({ id }, call) {
      const { key, source, revision } = await kind.find(id, call);
      return { revision, ...diagnosticsOf((await kind.check(source, key, call)).source, call.reader) };
    },

    async revisions({ id, cursor }, call) {
      const { services, space } = call;
      const { key, live_version } = await kind.find(id, call);
      const size = pageSize(call);
      const found = await kind.revisions(services).history(space, key, size + 1, numberAt(cursor));
      const [live] = live_version === null ? [] : await kind.store(services).history(space, key, 1, live_version);
      const nameOf = await personNames(call);
      const views = found.slice(0, size).map(({ number, author, via, createdAt }) => ({
        revision: number,
        saved_by: author ?? undefined,
        saved_by_name: author === null ? undefined : nameOf(author),
        via: via ?? undefined,
        created_at: isoTime(createdAt),
        is_live: number === live?.revision,
      }));
      return numberedPage(views, found);
    },
  };
}

/** `name` is a version's number, `r` and a revision's number, `live` or `draft`. */
export async function sourceNamed(
  kind: SourceKind,
  current: CurrentSource,
  name: string,
  { services, space }: Call,
): Promise<string> {
  if (name === 'draft') return current.source;
  const isRevision = /^r\d{1,9}$/.test(name);
  const number = versionNumber(isRevision ? name.slice(1) : name, current.live_version);
  if (number === 0) return '';
  const sourceOf = async (version: number | null): Promise<string> =>
    version === null ? '' : (await kind.store(services).version(space, current.key, version)).source;
  const text = await (isRevision ? kind.revisions(services).source(space, current.key, number) : sourceOf(number));
  return withoutFormerSecrets(text, current.source, await sourceOf(current.live_version));
}

function inPieces<Field extends string>(field: Field, whole: string, { revision }: CurrentSource, cursor?: string) {
  return reshape(textFrom(whole, cursor), ({ text, next_cursor }) => ({
    ...({ [field]: text } as Record<Field, string>),
    revision,
    next_cursor: next_cursor ?? undefined,
    omitted: next_cursor ? [`${field} goes on. Pass next_cursor as cursor, and join the pieces.`] : undefined,
  }));
}

/** The number that `name` stands for. Zero is the empty text before version 1, which is also live while nothing is. */
function versionNumber(name: string, live: number | null): number {
  if (name === 'live') return live ?? 0;
  if (/^\d{1,9}$/.test(name)) return Number(name);
  throw new Fault(
    'not_found',
    `"${name.slice(0, 50)}" is not a version. Write its number, live, draft, or a revision as in r3.`,
  );
}

/** One page of versions, newest first. The cursor is the number of the next one. */
export async function versionPage<View>(
  kind: SourceKind,
  { key, cursor, size }: { key: string; cursor?: string; size: number },
  viewOf: (version: VersionSummary) => View | Promise<View>,
  { services, space }: Call,
): Promise<Page<View>> {
  const versions = await kind.store(services).history(space, key, size + 1, numberAt(cursor));
  return numberedPage(await Promise.all(versions.slice(0, size).map(viewOf)), versions);
}

function numberAt(cursor: string | undefined): number | undefined {
  // PostgreSQL refuses to compare the column with a number that does not fit it.
  return cursor ? Math.min(offsetOf(cursor), 2 ** 31 - 1) : undefined;
}

/** `found` has one more than `views` if there is a further page. */
function numberedPage<View>(views: View[], found: readonly { number: number }[]): Page<View> {
  return divisible(views.length, (count) => ({
    items: views.slice(0, count),
    next_cursor: found[count]?.number.toString() ?? null,
  }));
}
