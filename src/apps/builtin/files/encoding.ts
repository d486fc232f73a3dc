import { isAscii, isUtf8 } from 'node:buffer';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { decodeText, decodeUtf8, encodeText } from '../../../core/charsets.ts';
import { Fault } from '../../../core/fault.ts';
import { quote } from '../../../core/json.ts';
import { ambiguous, isBeforeLanguage5, type ReadOptions, unreadable } from './grid.ts';

/** What Excel's plain CSV is in western Europe and the Americas, in central Europe, and where Cyrillic is written. */
const CODE_PAGES = ['windows-1252', 'windows-1250', 'windows-1251'];
/** How a zip archive and an .xls file begin. */
const WORKBOOK = ['PK\x03\x04', '\xd0\xcf\x11\xe0'];

/** Text in a code page may be valid UTF-8 by chance, but not with this many different characters beyond ASCII. */
const PLAINLY_UTF8 = 3;

/** A code page is never guessed, since in a table of names that often goes wrong. UTF-8 can be told from one. */
export function encodingOf(bytes: Buffer, options: ReadOptions): string {
  const encoding = getBOMEncoding(bytes) ?? options.encoding ?? 'utf-8';
  if (!mayBeUtf8(bytes, encoding, options)) return encoding;
  const text = decodeUtf8(bytes);
  const characters = new Set<string>();
  for (const [character] of text.matchAll(/[^\0-\x7f]/gu)) {
    if (characters.has(character)) continue;
    // One character is enough if the stated code page has it too: "é" is far likelier than "Ã©".
    if (characters.add(character).size >= PLAINLY_UTF8 || encodeText(character, encoding)) return 'utf-8';
  }
  const [words = ''] = /[a-z ]{0,20}[^\0-\x7f](?:[a-z ]|[^\0-\x7f]){0,20}/iu.exec(text) ?? [];
  throw ambiguous(
    `The file has ${quote(words)} in UTF-8 and ${quote(decodeText(Buffer.from(words), encoding))} in ${encoding}, and does not say which it is. If the first is right, set encoding to utf-8. Otherwise save the file as "CSV UTF-8".`,
  );
}

/** Whether bytes that are said to be in a code page also make other text as UTF-8. */
export function mayBeUtf8(bytes: Uint8Array, encoding: string, options: ReadOptions): boolean {
  return CODE_PAGES.includes(encoding) && !isBeforeLanguage5(options) && !isAscii(bytes) && isUtf8(bytes);
}

export function decode(bytes: Buffer, encoding: string): string {
  if (WORKBOOK.includes(bytes.toString('latin1', 0, 4)))
    throw unreadable('The file is a workbook under the name of a CSV file. Open it, and save it as .xlsx or as CSV.');
  if (!encoding.startsWith('utf-16') && looksLikeUtf16(bytes)) {
    throw ambiguous(
      'The file has NUL bytes, as UTF-16 does, but no byte-order mark. Set encoding to utf-16le, which Windows writes, or to utf-16be, or save the file as "CSV UTF-8".',
    );
  }
  const text = decodeText(bytes, encoding);
  // UTF-32 decodes as UTF-16 with NULs, and UTF-16 in the wrong byte order has U+0A00 for each line end.
  const isGarbled = encoding.startsWith('utf-16') && /[\0\u0a00]/.test(text?.slice(0, 500) ?? '');
  if (text !== undefined && !isGarbled) return text;
  if (encoding !== 'utf-8')
    throw unreadable(`The file is not ${encoding} text. Set another encoding, or save it as "CSV UTF-8".`);
  const [words = ''] = /[a-z ]{0,20}[\x80-\xff][a-z \x80-\xff]{0,40}/i.exec(bytes.toString('latin1')) ?? [];
  const readings = CODE_PAGES.map((page) => `${quote(decodeText(Buffer.from(words, 'latin1'), page))} in ${page}`);
  throw ambiguous(
    `The file is not UTF-8, and does not say what it is. It has ${readings.join(', ')}. Set encoding to the one that reads right, or save the file as "CSV UTF-8".`,
  );
}

/** UTF-16 has a zero byte in every line end at the least. Stray NULs in other text are much rarer than that. */
function looksLikeUtf16(bytes: Buffer): boolean {
  const head = bytes.subarray(0, 10_000);
  const countOf = (byte: number): number => head.filter((each) => each === byte).length;
  return countOf(0) >= Math.max(countOf(0x0a) / 2, 2);
}

export function encode(text: string, encoding: string): Uint8Array {
  if (/[\0\u0a00\p{Cs}]/u.test(text)) {
    throw new Fault(
      'invalid_parameters',
      `${quote(text.trim())} holds a NUL or a broken character, which a CSV file cannot hold. Nothing was added. Remove it.`,
    );
  }
  const bytes = encodeText(text, encoding);
  if (bytes) return bytes;
  const message = `${quote(text.trim())} cannot be written in ${encoding}. Nothing was added. Save the file as UTF-8.`;
  throw new Fault('invalid_parameters', message);
}
