import { isUtf8 } from 'node:buffer';
import { getMimeType } from 'hono/utils/mime';
import { Fault } from '../core/fault.ts';
import { newId } from '../core/ids.ts';
import { megabytes } from '../core/limits.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Change } from '../store/store.ts';
import type { Attachment } from './messages.ts';

export interface Upload {
  file_name: string;
  /** Base64. */
  file_content: string;
  media_type?: string | null;
}

/** The largest file that, as base64, still fits in one request. */
const FILE_BYTES = 7 * 1024 * 1024;
/** The total size of the files in one request to a model. Gemini accepts 20 MB in all, after base64 encoding. */
const SHOWN_BYTES = 14 * 1024 * 1024;
const BINARY_TYPES = ['image/png', 'image/jpeg', 'image/webp', 'image/gif', 'application/pdf'];

function bytesOf(content: string): Buffer {
  const base64 = content.replace(/\s/g, '');
  const bytes = Buffer.from(base64, 'base64');
  // Node silently skips characters that are not base64, which would store a different file.
  if (bytes.length === 0 || /[^\w+/-]/.test(base64.replace(/==?$/, '')))
    throw new Fault('invalid_file_content', "file_content must be the file's bytes in base64, and not empty.");
  if (bytes.length <= FILE_BYTES) return bytes;
  const message = `A file is at most ${megabytes(FILE_BYTES)}. Split it, or send the part that matters.`;
  throw new Fault('file_too_large', message);
}

function mediaTypeOf(name: string, given: Upload['media_type'], bytes: Buffer): string {
  const types = [given, getMimeType(name.toLowerCase())].map((type) => type?.split(';')[0]?.trim().toLowerCase() ?? '');
  const binary = types.find((type) => BINARY_TYPES.includes(type));
  if (binary) return binary;
  if (isUtf8(bytes) && !bytes.includes(0)) return types.find((type) => /^text\/[\w.+-]+$/.test(type)) ?? 'text/plain';
  throw new Fault(
    'invalid_file_content',
    `${name} is not UTF-8 text, a PDF, or a PNG, JPEG, WebP or GIF image, so a model cannot read it. Save it as one of those.`,
  );
}

/**
 * The files that have been uploaded to each session. They are kept in the store, so that every process can read them.
 */
export class SessionFiles {
  readonly #infra: Infrastructure;

  constructor(infra: Infrastructure) {
    this.#infra = infra;
  }

  /** Each upload gets a name of its own, so that a later one cannot change what an earlier message showed. */
  add(
    session: string,
    upload: Upload,
  ): { file: { file_name: string; media_type: string; size: number }; change: Change } {
    const baseName = upload.file_name
      .slice(Math.max(upload.file_name.lastIndexOf('/'), upload.file_name.lastIndexOf('\\')) + 1)
      .replace(/[\p{Cc}\p{Cs}]/gu, '')
      .trim();
    if (/^\.*$/.test(baseName) || baseName.length > 255)
      throw new Fault('invalid_file_name', 'file_name must be a name of 1 to 255 characters, such as orders.csv.');
    const bytes = bytesOf(upload.file_content);
    const name = `${newId('file')}/${baseName}`;
    const facts = { media_type: mediaTypeOf(baseName, upload.media_type, bytes), size: bytes.length };
    const row = { session_id: session, name, ...facts, content: bytes.toString('base64') };
    return {
      file: { file_name: name, ...facts },
      change: this.#infra.store.db.insertInto('session_files').values(row),
    };
  }

  /** Refuses attachments that the session lacks, or that a model could not be sent together. */
  async check(session: string, names: readonly string[]): Promise<void> {
    const sizes = await this.#sizes(session, names);
    const stray = names.find((name) => !sizes.has(name));
    if (stray !== undefined) {
      const message = `This session has no file "${stray.slice(0, 300)}". Pass the file_name that its upload gave.`;
      throw new Fault('invalid_attachment', message);
    }
    if (names.reduce((total, name) => total + (sizes.get(name) ?? 0), 0) > SHOWN_BYTES)
      throw new Fault('invalid_attachment', `A message carries at most ${megabytes(SHOWN_BYTES)}. Attach fewer files.`);
  }

  /** The last of `names` that fit in one request to a model. */
  async read(session: string, names: readonly string[]): Promise<Map<string, Attachment>> {
    const sizes = await this.#sizes(session, names);
    let total = 0;
    const fitting = names.toReversed().filter((name) => {
      total += sizes.get(name) ?? 0;
      return total <= SHOWN_BYTES;
    });
    const rows = fitting.length === 0 ? [] : await this.#named(session, fitting).selectAll().execute();
    return new Map(rows.map((row) => [row.name, row]));
  }

  async #sizes(session: string, names: readonly string[]): Promise<Map<string, number>> {
    const rows = names.length === 0 ? [] : await this.#named(session, names).select(['name', 'size']).execute();
    return new Map(rows.map(({ name, size }) => [name, size]));
  }

  #named(session: string, names: readonly string[]) {
    return this.#infra.store.db
      .selectFrom('session_files')
      .where('session_id', '=', session)
      .where('name', 'in', names);
  }
}
