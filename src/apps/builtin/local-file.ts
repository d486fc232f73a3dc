import { readdirSync, realpathSync, type Stats, statSync } from 'node:fs';
import { isAbsolute, join, relative, sep } from 'node:path';
import { Fault, messageOf } from '../../core/fault.ts';

export interface LocalFile {
  /** With every symbolic link resolved. */
  path: string;
  stats: Stats;
}

export function isInside(folder: string, path: string): boolean {
  const relativePath = relative(folder, path);
  return relativePath.split(sep)[0] !== '..' && !isAbsolute(relativePath);
}

/** Finds an existing file or folder. Refuses anything in Countersign's data folder, even if it is reached through a link. */
export function resolveLocalFile(given: string, home: string): LocalFile {
  if (!isAbsolute(given)) throw new Fault('invalid_path', `${given} is not an absolute path. Give the whole path.`);
  let file: LocalFile;
  try {
    const path = realpathSync.native(given);
    file = { path, stats: statSync(path) };
  } catch (error) {
    const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    const cause = isMissing ? 'does not exist' : `cannot be opened (${messageOf(error)})`;
    throw new Fault('file_unavailable', `${given} ${cause}. Check the path, as the server sees it.`);
  }
  if (isInside(realpathSync.native(home), file.path) || isLinkedInto(home, file.stats)) {
    throw new Fault(
      'forbidden',
      `${given} belongs to Countersign's own data folder, which no connection may reach. Keep your data elsewhere.`,
    );
  }
  return file;
}

function isLinkedInto(folder: string, stats: Stats): boolean {
  if (!stats.isFile() || stats.nlink === 1) return false;
  return readdirSync(folder, { recursive: true, withFileTypes: true }).some((entry) => {
    const other = entry.isFile() ? statSync(join(entry.parentPath, entry.name), { throwIfNoEntry: false }) : undefined;
    return other?.ino === stats.ino && other.dev === stats.dev;
  });
}
