// Reads the files that a user names on this machine, such as a token file, a payload or a workflow's source.
import { constants } from 'node:fs';
import { lstat, open } from 'node:fs/promises';
import { resolve } from 'node:path';
import { Fault, isFault } from '../core/fault.ts';
import { megabytes } from '../core/limits.ts';

export function fileFault(what: string, path: string, error: unknown): Fault {
  if (isFault(error)) return error;
  const { code } = error as NodeJS.ErrnoException;
  const causes: Record<string, string> = {
    ENOENT: 'there is no such file or folder',
    EACCES: 'permission is denied',
    EEXIST: 'it exists, and nothing is overwritten',
  };
  return new Fault('invalid_file', `${what} ${path} cannot be used: ${causes[code ?? ''] ?? code}. Give another path.`);
}

/** The bytes of a regular file. `what` names the argument in an error. */
export async function readRegularFile(given: string, what: string, limit: number): Promise<Buffer> {
  const path = resolve(given);
  try {
    const found = await lstat(path);
    if (!found.isFile()) {
      throw new Fault(
        'invalid_file',
        `${what} ${path} is not a regular file. Give a file's own path, not a link, folder or device.`,
      );
    }
    if (found.size > limit) {
      const most = limit < 1024 * 1024 ? `${limit / 1024} KB` : megabytes(limit);
      throw new Fault('too_large', `${what} ${path} is over the limit of ${most}. Give a smaller file.`);
    }
    // The flags guard against a link or a pipe that has replaced the file since the check above.
    const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    return await file.readFile().finally(() => file.close());
  } catch (error) {
    throw fileFault(what, path, error);
  }
}

/** A file's text, without its byte-order mark. */
export function textOf(bytes: Uint8Array, what: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new Fault('invalid_file', `${what} is not UTF-8 text. Save it as UTF-8.`);
  }
}
