import { createHash } from 'node:crypto';
import {
  accessSync,
  type BigIntStats,
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fstatSync,
  fsyncSync,
  ftruncateSync,
  openSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { cannotAppend } from './append.ts';
import { siblingPath } from './lock.ts';

/** The coarsest clock that a file system has: FAT's. */
const CLOCK_TICK_MS = 2_000;
const COMPARED_BYTES = 64 * 1024;

/**
 * A file that is read once and then written to, and that can tell whether anything else has changed it since.
 *
 * A change normally shows in the file's size or times, which we call its stamp. But a file system's clock ticks coarsely,
 * so a change of the same size within one tick leaves the stamp as it was. A file that had just been changed when we
 * read it is therefore compared in full until the tick is over. After our own writes that would make each append cost
 * as much as the file is long, so then only the first bytes are compared, which decide the most about a table.
 */
export class TrackedFile {
  readonly #path: string;
  /** Undefined once the file is known to have been changed by something else. */
  #stamp: string | undefined;
  #start: Buffer;
  /** The digest of the content, for as long as the stamp cannot be trusted. */
  #digest: string | undefined;
  size: number;

  static read(path: string): { file: TrackedFile; bytes: Buffer } {
    // Taken first, so that a change during the read shows later.
    const stats = statSync(path, { bigint: true });
    const isRecent = isWithinTick(stats);
    const bytes = readFileSync(path);
    const file = new TrackedFile(path, stampOf(stats), bytes);
    if (isRecent) file.#digest = digestOf(bytes);
    return { file, bytes };
  }

  private constructor(path: string, stamp: string, bytes: Buffer) {
    this.#path = path;
    this.#stamp = stamp;
    this.#start = startOf(bytes);
    this.size = bytes.length;
  }

  isUnchanged(): boolean {
    // Opening the file makes a network file system ask its server, where `stat` alone may answer from memory.
    const file = openSync(this.#path, 'r');
    try {
      const stats = fstatSync(file, { bigint: true });
      if (stampOf(stats) !== this.#stamp) return false;
      if (this.#digest !== undefined) {
        const isRecent = isWithinTick(stats);
        if (digestOf(readFileSync(file)) !== this.#digest) return false;
        if (!isRecent) this.#digest = undefined;
        return true;
      }
      const start = Buffer.alloc(this.#start.length);
      readSync(file, start);
      return start.equals(this.#start);
    } finally {
      closeSync(file);
    }
  }

  /** One write to the end, so that the rest of the file is never at risk. */
  append(bytes: Uint8Array): void {
    const file = openSync(this.#path, 'a');
    const before = fstatSync(file, { bigint: true });
    const wasUnchanged = stampOf(before) === this.#stamp;
    this.#stamp = undefined;
    this.#digest = undefined;
    try {
      writeFileSync(file, bytes);
      const after = fstatSync(file, { bigint: true });
      fsyncSync(file);
      this.size += bytes.length;
      if (this.#start.length < COMPARED_BYTES) this.#start = startOf(Buffer.concat([this.#start, bytes]));
      if (wasUnchanged && Number(after.size) === this.size) this.#stamp = stampOf(after);
    } catch (error) {
      ftruncateSync(file, Number(before.size));
      throw error;
    } finally {
      closeSync(file);
    }
  }

  /** Puts `bytes` in the file's place all at once, unless something else has changed the file. */
  replace(bytes: Buffer): void {
    const path = this.#path;
    accessSync(path, constants.W_OK);
    const temporary = siblingPath(path, 'new');
    rmSync(temporary, { force: true });
    const file = openSync(temporary, 'wx', 0o600);
    try {
      const { mode, uid, gid } = statSync(path);
      writeFileSync(file, bytes);
      fchmodSync(file, mode);
      if (process.getuid?.() === 0) fchownSync(file, uid, gid);
      fsyncSync(file);
      // Programs that synchronise a folder set attributes on a new file, which is no reason to refuse.
      if (!this.#stamp?.startsWith(contentStampOf(statSync(path, { bigint: true })))) {
        throw cannotAppend('Another program changed the file.', 'Try again.');
      }
      renameSync(temporary, path);
      this.#stamp = stampOf(fstatSync(file, { bigint: true }));
    } finally {
      closeSync(file);
      rmSync(temporary, { force: true });
    }
    this.#digest = undefined;
    this.#start = startOf(bytes);
    this.size = bytes.length;
    syncFolder(dirname(path));
  }
}

function stampOf(stats: BigIntStats): string {
  return contentStampOf(stats) + stats.ctimeNs;
}

/** The part of a stamp that a change of permissions or attributes leaves alone. */
function contentStampOf({ dev, ino, size, mtimeNs }: BigIntStats): string {
  return `${dev} ${ino} ${size} ${mtimeNs} `;
}

function isWithinTick({ ctimeMs }: BigIntStats): boolean {
  return Math.abs(Date.now() - Number(ctimeMs)) < CLOCK_TICK_MS;
}

function startOf(bytes: Buffer): Buffer {
  return Buffer.from(bytes.subarray(0, COMPARED_BYTES));
}

function digestOf(bytes: Buffer): string {
  return createHash('sha256').update(bytes).digest('base64');
}

/** Makes a rename in the folder durable. Windows cannot open a folder. */
function syncFolder(path: string): void {
  if (process.platform === 'win32') return;
  const folder = openSync(path, 'r');
  try {
    fsyncSync(folder);
  } finally {
    closeSync(folder);
  }
}
