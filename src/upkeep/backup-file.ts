import { createReadStream, createWriteStream, existsSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import { z } from 'zod';
import { Fault, isFault, messageOf } from '../core/fault.ts';
import { withPartialFile } from './partial-files.ts';
import type { SqlValue } from './transaction.ts';

export const headerSchema = z.object({
  countersign_backup: z.literal(true),
  format: z.number(),
  version: z.string(),
  created_at: z.string(),
  /**
   * A sealed constant. It opens only with the key that sealed the backup's secrets, so a restore can check the key
   * first.
   */
  key_check: z.string(),
  secret_key: z.string().optional(),
});
export type BackupHeader = z.output<typeof headerSchema>;

/**
 * A backup is gzipped JSON lines: a header, then for each table its name and its rows, then an end marker with the row
 * count. A row is a list, in which bytes are written as `{base64}`.
 */
export type BackupLine = BackupHeader | { table: string; columns: string[] } | SqlValue[] | { end: true; rows: number };

const CHUNK_CHARACTERS = 64 * 1024;

/**
 * Writes to a temporary file and renames it, so a partial backup never appears at `path`. Only the file's owner can
 * read it.
 */
export async function writeLines(path: string, lines: AsyncIterable<BackupLine>): Promise<void> {
  if (existsSync(path))
    throw new Fault('conflict', `${path} exists, and a backup replaces nothing. Give another name.`);
  try {
    await withPartialFile(path, async (partialPath) => {
      const file = createWriteStream(partialPath, { mode: 0o600, flags: 'wx', flush: true });
      await pipeline(serializeInChunks(lines), createGzip({ level: 1 }), file);
      await rename(partialPath, path);
    });
  } catch (error) {
    if (isFault(error)) throw error;
    throw new Fault(
      'file_unavailable',
      `No backup was made: ${messageOf(error)}. Check the folder and its free space.`,
    );
  }
}

async function* serializeInChunks(lines: AsyncIterable<BackupLine>): AsyncGenerator<string> {
  let chunk = '';
  for await (const line of lines) {
    chunk += `${JSON.stringify(Array.isArray(line) ? line.map(encodeValue) : line)}\n`;
    if (chunk.length < CHUNK_CHARACTERS) continue;
    yield chunk;
    chunk = '';
  }
  yield chunk;
}

/**
 * Throws if the file is truncated or corrupt. That may be noticed only at the gzip checksum, after lines have been
 * yielded.
 */
export async function* readLines(path: string): AsyncGenerator<BackupLine> {
  const text = createGunzip().setEncoding('utf8');
  // A pipeline error also destroys `text`, so the loop below reports it.
  pipeline(createReadStream(path), text).catch(() => {});
  let rest = '';
  try {
    for await (const chunk of text as AsyncIterable<string>) {
      const lines = chunk.split('\n');
      lines[0] = rest + lines[0];
      rest = lines.pop() as string;
      for (const line of lines) yield parseLine(line);
    }
  } catch (error) {
    if ((error as NodeJS.ErrnoException).syscall)
      throw new Fault('file_unavailable', `${path} cannot be read (${messageOf(error)}). Check the path.`);
    throw invalidBackupFault(path);
  }
}

export function invalidBackupFault(path: string): Fault {
  return new Fault(
    'invalid_backup',
    `${path} is cut short, altered, or no Countersign backup. Nothing was restored. Give a whole file, as the backup wrote it.`,
  );
}

function encodeValue(value: SqlValue): unknown {
  return Buffer.isBuffer(value) ? { base64: value.toString('base64') } : value;
}

function parseLine(text: string): BackupLine {
  const line = JSON.parse(text);
  if (!Array.isArray(line)) return line;
  return line.map((value) =>
    typeof value === 'object' && value !== null ? Buffer.from(value.base64, 'base64') : value,
  );
}
