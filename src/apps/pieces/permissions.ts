// Limits a piece's process with Node's permission model. This keeps honest mistakes and careless dependencies away from
// the data folder. Node does not promise that it holds against hostile code, so it is not a sandbox.
import { existsSync, realpathSync } from 'node:fs';
import { readdir, realpath } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Fault } from '../../core/fault.ts';
import { packageFile } from '../../settings/package.ts';
import type { PiecePermissions } from '../added/adapter.ts';
import { isInside, resolveLocalFile } from '../builtin/local-file.ts';

/** Where a piece is on this machine, as real paths. */
export interface PieceFiles {
  /** The piece's package. */
  folder: string;
  /** The folder that holds the package and, for a piece from npm, its dependencies. */
  root: string;
}

const supports = (flag: string): boolean => process.allowedNodeEnvironmentFlags.has(flag);

/** Resolves the paths that the owner wants to allow, and refuses any that would expose the data folder. */
export function checkedPermissions(
  { read = [], write = [], programs }: PiecePermissions,
  home: string,
): PiecePermissions {
  const checked = (given: string): string => requireNotExposingData(resolveLocalFile(given, home).path, home);
  return { read: read.map(checked), write: write.map(checked), programs };
}

/** The Node flags that limit a piece to its own files and to what the owner has allowed. */
export async function permissionFlags(
  { folder, root }: PieceFiles,
  { read = [], write = [], programs = false }: PiecePermissions,
  { home, nodeOptions }: { home: string; nodeOptions: readonly string[] },
): Promise<string[]> {
  // A child program can do whatever the server's user can, so file restrictions would be pointless.
  if (programs) return [];
  const own = [root, ...(folder === root ? dependenciesAbove(root) : [])];
  const readable = [
    ...own.map((path) => requireNotExposingData(path, home)),
    packageFile('dist'),
    packageFile('package.json'),
    ...preloadsIn(nodeOptions),
    ...read,
    ...write,
  ];
  await rejectEscapingLinks(root, readable);
  return [
    supports('--permission') ? '--permission' : '--experimental-permission',
    ...outermost(readable).map((path) => `--allow-fs-read=${path}`),
    ...outermost(write).map((path) => `--allow-fs-write=${path}`),
    // node:sqlite opens files without asking the permission model.
    ...(supports('--experimental-sqlite') ? ['--no-experimental-sqlite'] : []),
    // From Node 25 the model also covers the network, which has rules of its own here.
    ...(supports('--allow-net') ? ['--allow-net'] : []),
  ];
}

function requireNotExposingData(path: string, home: string): string {
  // Node treats `*` in a path as a wildcard.
  if (!isInside(path, realpathSync.native(home)) && !path.includes('*')) return path;
  throw new Fault(
    'forbidden',
    `A piece may not read ${path}, because that contains Countersign's data folder or a "*". Choose another folder.`,
  );
}

/** Every `node_modules` above `folder`. Node looks for a piece's imports in each, so the piece must be able to read them. */
function dependenciesAbove(folder: string): string[] {
  const parent = dirname(folder);
  if (parent === folder) return [];
  const modules = join(parent, 'node_modules');
  return [...(existsSync(modules) ? [realpathSync.native(modules)] : []), ...dependenciesAbove(parent)];
}

/** The files that the operator has Node load before the piece, with `--import` or `--require`. */
function preloadsIn(nodeOptions: readonly string[]): string[] {
  const words = nodeOptions.flatMap((option) => /^(--import|--require)=(.*)/s.exec(option)?.slice(1) ?? option);
  return words
    .filter((_, index) => ['--import', '--require', '-r'].includes(words[index - 1] ?? ''))
    .map((file) => (file.startsWith('file:') ? fileURLToPath(file) : file))
    .filter((file) => existsSync(file));
}

/** Node's permission model follows symbolic links, so no link among the piece's files may point outside `readable`. */
async function rejectEscapingLinks(folder: string, readable: readonly string[]): Promise<void> {
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) await rejectEscapingLinks(path, readable);
    if (!entry.isSymbolicLink()) continue;
    const target = await realpath(path).catch(() => undefined);
    if (target !== undefined && readable.some((allowed) => isInside(allowed, target))) continue;
    throw new Fault(
      'invalid_app',
      `${path} is a link that leads out of the piece's own files. Remove it, or have the server's owner let the piece read its target.`,
      { next: [{ to: 'allow that', command: 'apps add piece:NAME --allow-read TARGET' }] },
    );
  }
}

/** Leaves out each path that another one already covers. Some versions of Node crash when given such a pair. */
function outermost(paths: readonly string[]): string[] {
  const unique = [...new Set(paths)];
  return unique.filter((path) => !unique.some((other) => other !== path && isInside(other, path)));
}
