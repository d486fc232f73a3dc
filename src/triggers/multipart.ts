import { setImmediate } from 'node:timers/promises';
import { Fault } from '../core/fault.ts';
import { quote } from '../core/json.ts';
import { parametersOf } from '../core/media-types.ts';

/** One part of a multipart/form-data body. Its names are as they were sent, with one character for each byte. */
export interface MultipartPart {
  name: string;
  filename?: string;
  /** The charset of `filename`, where the part names one for it. */
  filenameCharset?: string;
  contentType?: string;
  bytes: Buffer;
}

interface RawPart {
  headers: Record<string, string[] | undefined>;
  chunks: Buffer[];
}

const CHUNK_BYTES = 64 * 1024;

/**
 * Splits a body into its parts, and stops early once there are more than `maxParts`. It uses only busboy's splitter,
 * because busboy's field decoding gets most charsets wrong.
 */
export async function splitMultipart(body: Buffer, contentType: string, maxParts: number): Promise<MultipartPart[]> {
  const boundary = parametersOf(contentType).get('boundary');
  if (!boundary) throw malformed('its Content-Type names no boundary');
  const { Dicer } = await import('@fastify/busboy');
  const parts: RawPart[] = [];
  const parser = new Dicer({ boundary });
  const isComplete = new Promise<boolean>((resolve) => {
    parser.on('finish', () => resolve(true)).on('error', () => resolve(false));
  });
  parser.on('part', (stream) => {
    const part: RawPart = { headers: {}, chunks: [] };
    parts.push(part);
    stream.on('header', (headers) => Object.assign(part, { headers }));
    stream.on('data', (chunk) => part.chunks.push(chunk as Buffer));
    // The parser reports the same error itself.
    stream.on('error', () => {});
  });
  for (let start = 0; start < body.length; start += CHUNK_BYTES) {
    await Promise.race([
      isComplete,
      new Promise((done) => parser.write(body.subarray(start, start + CHUNK_BYTES), done)),
    ]);
    if (parts.length > maxParts) return readParts(parts.slice(0, maxParts + 1));
    if (start > 0) await setImmediate();
  }
  parser.end();
  if (!(await isComplete)) throw malformed('it does not end with the boundary that its Content-Type names');
  return readParts(parts);
}

/** Lets other requests in now and then, since thousands of long headers take a second to read. */
async function readParts(parts: readonly RawPart[]): Promise<MultipartPart[]> {
  const read: MultipartPart[] = [];
  for (const part of parts) if (read.push(readPart(part)) % 16 === 0) await setImmediate();
  return read;
}

function readPart({ headers, chunks }: RawPart): MultipartPart {
  // Browsers and curl leave a backslash in a name as it is, so it is an escape only before a quote or another one.
  const disposition = (headers['content-disposition']?.[0] ?? '').replace(/\\(["\\])|\\/g, (all, escaped) =>
    escaped ? all : '\\\\',
  );
  const parameters = parametersOf(disposition);
  const name = parameters.get('name');
  if (name === null) throw malformed('a part has no Content-Disposition with a name');
  const part: MultipartPart = {
    name: unescapeName(name),
    contentType: headers['content-type']?.[0],
    bytes: decodeTransferEncoding(Buffer.concat(chunks), headers['content-transfer-encoding']?.[0]),
  };
  // RFC 8187's form, filename*=UTF-8''na%C3%AFve.txt, is exact where the plain one beside it may not be.
  const [, charset, encoded] = /^([^']+)'[^']*'(.*)$/.exec(parameters.get('filename*') ?? '') ?? [];
  if (encoded !== undefined) return { ...part, filename: percentDecode(encoded), filenameCharset: charset };
  const filename = parameters.get('filename');
  return filename === null ? part : { ...part, filename: unescapeName(filename) };
}

/** Browsers escape only a quote and line breaks in a name. */
function unescapeName(name: string): string {
  return name.replace(/%(22|0D|0A)/g, percentDecode);
}

/** Turns each `%XX` into the character with that code, so that the result still has one character for each byte. */
export function percentDecode(text: string): string {
  // The deprecated `unescape` does this many times faster than a replacer function. It would also decode %uXXXX, which
  // we prevent.
  return unescape(text.replaceAll('%u', '%25u'));
}

function decodeTransferEncoding(bytes: Buffer, transferEncoding = 'binary'): Buffer {
  if (/^\s*(7bit|8bit|binary)\s*$/i.test(transferEncoding)) return bytes;
  if (/^\s*base64\s*$/i.test(transferEncoding)) return Buffer.from(bytes.toString('latin1'), 'base64');
  throw malformed(`a part has the Content-Transfer-Encoding ${quote(transferEncoding)}, which forms do not use`);
}

function malformed(cause: string): Fault {
  return new Fault(
    'invalid_request',
    `The request body is not valid multipart/form-data: ${cause}. Correct the sender, and send it again.`,
  );
}
