import type { CreatedSource, EditedSource } from '../../catalogue/results/sources.ts';
import type { Awaitable } from '../../core/awaitable.ts';
import { shortenable } from '../../core/cuts.ts';
import { Fault } from '../../core/fault.ts';
import { objectId } from '../../core/ids.ts';
import { retryOnConflict } from '../../store/store.ts';
import { Edit } from '../../workflows/edit.ts';
import type { Call } from '../call.ts';
import { diagnosticsOf, refusal } from './diagnostics.ts';
import { diffOfSources } from './diff.ts';
import type { CheckedSource, CurrentSource, SourceKind } from './kind.ts';
import { sourceNamed } from './views.ts';

export interface EditTarget {
  id: string;
  /** The revision that the edit was made for. */
  expected: number;
  dry_run?: boolean;
}

export async function createSource(
  kind: SourceKind,
  edit: Edit,
  isDryRun: boolean,
  call: Call,
): Promise<CreatedSource> {
  const { services, space } = call;
  const checked = await checkEdit(kind, edit, undefined, isDryRun, call);
  const diagnostics = diagnosticsOf(checked.source, call.reader);
  if (isDryRun) return { id: null, revision: 0, ...diagnostics };
  return retryOnConflict(async () => {
    const key = await kind.store(services).freeKey(space, checked.definition.name);
    await services.store.commit(kind.insert(key, checked, call));
    return { id: objectId(space, kind.type, key), revision: 1, ...diagnostics };
  });
}

/** An edit that leaves the text as it was makes no revision, unless its names now stand for other things. */
export function editSource(
  kind: SourceKind,
  { id, expected, dry_run = false }: EditTarget,
  change: (current: CurrentSource) => Awaitable<Edit>,
  call: Call,
): Promise<EditedSource> {
  return retryOnConflict(async () => {
    const current = await kind.find(id, call);
    requireRevision(objectId(call.space, kind.type, current.key), current.revision, expected);
    const checked = await checkEdit(kind, await change(current), current.key, dry_run, call);
    const isSaved = !dry_run && (checked.source.text !== current.source || !!kind.isRebound?.(current, checked));
    if (isSaved) await call.services.store.commit(kind.update(current, checked, call));
    const diff = diffOfSources(current.source, checked.source.text);
    const revision = current.revision + Number(isSaved);
    return shortenable({ revision, diff, ...diagnosticsOf(checked.source, call.reader) }, ['diff']);
  });
}

/**
 * The edit that brings back an earlier text. It counts as writing nothing, so no default is added to it, and a draft is
 * not refused for an error that has come about since, such as a deleted connection.
 */
export async function restoringEdit(
  kind: SourceKind,
  current: CurrentSource,
  revision: number | string,
  call: Call,
): Promise<Edit> {
  if (revision === 'live' && current.live_version === null)
    throw new Fault('not_published', `"${current.key}" has no live version. Give the number of a revision.`);
  return new Edit(await sourceNamed(kind, current, String(revision).replace(/^(?=\d)/, 'r'), call));
}

export function requireRevision(id: string, revision: number, expected: number): void {
  if (revision === expected) return;
  throw new Fault(
    'stale_revision',
    `The draft is at revision ${revision}, not ${expected}, so nothing was changed. Make your change to that revision.`,
    {
      next: [{ to: 'read it', call: 'fetch', input: { id: `${id}#source` } }],
      details: { revision },
    },
  );
}

/** A dry run reports the errors that would refuse the edit, and is not refused for them. */
async function checkEdit(
  kind: SourceKind,
  edit: Edit,
  key: string | undefined,
  isDryRun: boolean,
  call: Call,
): Promise<CheckedSource> {
  let checked = await kind.check(edit.text, key, call);
  if (kind.complete?.(edit, checked)) checked = await kind.check(edit.text, key, call);
  const errors = kind.refusingErrors(checked, edit);
  if (errors.length > 0 && !isDryRun) throw refusal('Nothing was saved.', errors, checked.source, call.reader);
  return checked;
}
