import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { fetchId } from '../catalogue/fetch-id.ts';
import { Fault, messageOf } from '../core/fault.ts';
import { parseObjectId } from '../core/ids.ts';
import { stringifyJson } from '../core/json.ts';
import { LIMITS } from '../core/limits.ts';
import { readRegularFile, textOf } from '../settings/user-files.ts';
import type { SourceType } from '../workflows/version-store.ts';
import { call } from './kit.ts';

export const SOURCE_TYPES = ['workflow', 'agent'] as const;

/** A workflow or an agent on the server. */
export type StoredSource = { id: string; key: string; name: string };

type Exported = { file: string; result: 'created' | 'updated' | 'unchanged' | 'not on the server' };

export const YAML_EXTENSION = /\.ya?ml$/i;
const SCHEMA_LINE = /^# yaml-language-server:.*\n/;

export async function listStored(type: SourceType): Promise<StoredSource[]> {
  const stored: StoredSource[] = [];
  let cursor: string | undefined;
  do {
    const page = await call('list', { type, cursor });
    stored.push(
      ...page.items.map(({ id, title }) => ({ id, key: basename(parseObjectId(id)?.key ?? id), name: title })),
    );
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
  return stored;
}

export async function fetchSource(type: SourceType, id: string): Promise<{ text: string; revision: number }> {
  const view = fetchId(type, id, 'source');
  let piece = await call('fetch', { id: view });
  let text = piece.source;
  const { revision } = piece;
  while (piece.next_cursor) {
    piece = await call('fetch', { id: view, cursor: piece.next_cursor });
    if (piece.revision !== revision) return fetchSource(type, id);
    text += piece.source;
  }
  return { text: sourceIn(text).text, revision };
}

/** The paths of one type's files, relative to `folder`. Hidden files are skipped, since editors and the system leave them. */
export async function listFiles(folder: string, type: SourceType): Promise<string[]> {
  const inner = join(folder, `${type}s`);
  if (!existsSync(inner)) return [];
  const names = await readdir(inner).catch(folderFault(inner));
  return names
    .filter((name) => YAML_EXTENSION.test(name) && !name.startsWith('.'))
    .sort()
    .map((name) => `${type}s/${name}`);
}

/** `linesAbove` is what to add to a line of `text` to find it in the file. */
export async function readSource(path: string): Promise<{ text: string; linesAbove: number }> {
  return sourceIn(textOf(await readRegularFile(path, 'The file', 2 * LIMITS.sourceBytes), 'The file'));
}

/** Writes each draft under its key. It removes no file, since one that the server lacks may be someone's new work. */
export async function exportFolder(folder: string): Promise<Exported[]> {
  const exported: Exported[] = [];
  for (const type of SOURCE_TYPES) {
    const others = new Set(await listFiles(folder, type));
    await write(folder, `schemas/${type}.json`, `${stringifyJson(await call('get_source_schema', { type }), 2)}\n`);
    for (const { id, key } of await listStored(type)) {
      const file =
        [...others].find((path) => path.replace(YAML_EXTENSION, '') === `${type}s/${key}`) ?? `${type}s/${key}.yaml`;
      const { text } = await fetchSource(type, id);
      exported.push({
        file,
        result: await write(folder, file, `# yaml-language-server: $schema=../schemas/${type}.json\n${text}`),
      });
      others.delete(file);
    }
    exported.push(...Array.from(others, (file): Exported => ({ file, result: 'not on the server' })));
  }
  return exported;
}

/** Normalises line endings and drops the editor's schema comment, since neither is part of the source. */
function sourceIn(content: string): { text: string; linesAbove: number } {
  const whole = withPlainLineEnds(content);
  return { text: whole.replace(SCHEMA_LINE, ''), linesAbove: Number(SCHEMA_LINE.test(whole)) };
}

function withPlainLineEnds(text: string): string {
  return text.replace(/\r\n?/g, '\n');
}

async function write(folder: string, file: string, content: string): Promise<Exported['result']> {
  const path = join(folder, file);
  const before = existsSync(path) ? await readFile(path).catch(folderFault(path)) : undefined;
  if (before && withPlainLineEnds(new TextDecoder().decode(before)) === content) return 'unchanged';
  await mkdir(dirname(path), { recursive: true }).catch(folderFault(path));
  await writeFile(path, content).catch(folderFault(path));
  return before ? 'updated' : 'created';
}

function folderFault(path: string): (error: unknown) => never {
  return (error) => {
    throw new Fault('invalid_file', `${path} cannot be used: ${messageOf(error)}. Give another folder.`);
  };
}
