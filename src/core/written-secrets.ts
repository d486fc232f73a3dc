/**
 * Finds secrets that nobody has declared, in a command, a file or a source: by the name before them, by their place in a URL,
 * or by their issuer's prefix.
 *
 * A secret never has a character with which a shell or a template does something, so masking one hides no syntax. Every
 * pattern is bounded or begins with a rare text, since the input may be megabytes of anything.
 */
import { namesCredential, wordsOfName } from './credential-names.ts';

export interface WrittenSecret {
  start: number;
  end: number;
  /**
   * `issued` has the form of one issuer's tokens, and `random` is long and means nothing to a reader. `plain`, such as a
   * short password, could be a word that matters if it were anywhere else.
   */
  kind: 'issued' | 'random' | 'plain';
  /** The name that it is given under. */
  name?: string;
}

const ISSUED =
  /(?<![\w/.-])(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|npm_|hf_|AIza|cs_(?:key|owner|mcp|refresh)_|eyJ(?=[\w-]{8,4096}\.eyJ))[\w.-]{15,4096}[\w-]/g;
const PRIVATE_KEY =
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\r?\n|\\n)((?:[A-Za-z\d+/=\r\n]|\\n){64,16384}?)(?:\r?\n|\\n)\+?-----END/dg;
/** The group is a password, which has no character that would end the host's part of a URL. */
const PLACED = [
  /:\/\/[\w.%+-]{0,100}:([\w+=.%!~^-]{3,500})@/dg,
  /\bcurl\b[^\n;|&]{0,500}? (?:-u ?|--user[ =])["']?[\w.@+-]{0,100}:([\w+=.%!@#^-]{3,500})(?=["']?(?:\s|$))/dg,
  /\b(?:mysql|mysqldump|mariadb)\b(?<!--name[ =]\w+|\bfind [^\n;|&]{0,200})[^\n;|&]{0,500}? -p["']?([\w+=.%!@#^-]{3,500})(?=["']?(?:\s|$))/dg,
  /\b(?:sshpass|docker login\b[^\n;|&]{0,200}?) -p ?["']?([\w+=.%!@#^-]{3,500})(?=["']?(?:\s|$))/dg,
];

/** The group is a token that stands in a URL, where any other word would be a user's name or a path. */
const IN_URL = /:\/\/([\w-]{16,500})(?:@|:(?:x-oauth-basic)?@)|\/bot\d{6,16}:([\w-]{30,100})/dg;
const STORED_BY_GH = /\bgh secret set\b[^\n;|&]{0,200}? --body[ =]["']?([\w+/=.~%-]{16,4096})(?=["']?(?:\s|$))/dg;

const NAME_END =
  /(?:token|secret|pass(?:phrase|w(?:or)?d)?|pwd|credentials?|auth(?:orization)?|cookie|jwt|sig(?:nature)?|key)\b/gi;
/** What stands between a name and its value, and the value. */
const VALUE =
  /(\\?["']?[ \t]{0,8}[:=][ \t]{0,8}|[ \t]{1,8})(\\?["'])?((?:bearer|basic|token|bot) )?([^\s"'`$&;|<>(),\\\]}]{4,4096})/iy;
const LONG_VALUE = 100;
/** After any other name of a credential, a plain word is as likely a setting, as in `--auth trust`. */
const PLAINLY_SECRET = /(token|secret|pass|passphrase|passw(or)?d|pwd|authorization|(api|access|secret) ?key)$/;
const SETTING = /^(true|false|null|none|undefined|string|required|optional|enabled|disabled|prompt|bearer|basic)$/i;
const PLACEHOLDER = /^(password|secret|token|your[_-][a-z_-]+)$/i;
const KEY_OF_RECORD = /(^|_)(cache|s3|object|sort|partition|primary|idempotency|public)_key$/i;
const TYPE_NAME = /^(bytes\d\d?|[uif](8|16|32|64|128)(x\d\d?)?|[A-Z][a-z]+\d+([A-Z][a-z]+)?(Array|String|Bytes))$/;

/** In order, and without overlaps. */
export function findSecrets(text: string): WrittenSecret[] {
  const found: WrittenSecret[] = [];
  for (const { 0: token, index: start } of text.matchAll(ISSUED))
    if (isIssued(token)) found.push({ start, end: start + token.length, kind: 'issued' });
  for (const { 1: user, 2: value = user ?? '', indices } of text.matchAll(IN_URL)) {
    const [start = 0, end = 0] = indices?.[1] ?? indices?.[2] ?? [];
    if (isRandom(value)) found.push({ start, end, kind: 'random' });
  }
  for (const { 1: value = '', indices } of text.matchAll(STORED_BY_GH)) {
    const [start = 0, end = 0] = indices?.[1] ?? [];
    if (isRandom(value)) found.push({ start, end, kind: 'random', name: '--body' });
  }
  for (const pattern of [PRIVATE_KEY, ...PLACED]) {
    for (const { 1: value = '', indices } of text.matchAll(pattern)) {
      const [start = 0, end = 0] = indices?.[1] ?? [];
      if (pattern === PRIVATE_KEY || isRandom(value)) found.push({ start, end, kind: 'random' });
      else if (!value.startsWith('-') && !value.includes('..') && !PLACEHOLDER.test(value))
        found.push({ start, end, kind: 'plain' });
    }
  }
  let readTo = 0;
  for (const { 0: ending, index } of text.matchAll(NAME_END)) {
    if (index < readTo) continue;
    VALUE.lastIndex = index + ending.length;
    const match = VALUE.exec(text);
    const secret = match && namedSecretOf(match);
    if (secret) found.push(secret);
    // Reading a long value again for each name in it would take quadratic time.
    if (match && match[0].length > LONG_VALUE) readTo = match.index + match[0].length;
  }
  let reached = 0;
  return found
    .sort((one, other) => one.start - other.start)
    .filter(({ start, end }) => {
      if (start < reached) return false;
      reached = end;
      return true;
    });
}

export function replaceSecrets(
  text: string,
  secrets: readonly WrittenSecret[],
  by: (secret: string) => string,
): string {
  let [result, from] = ['', 0];
  for (const { start, end } of secrets) {
    result += text.slice(from, start) + by(text.slice(start, end));
    from = end;
  }
  return result + text.slice(from);
}

function namedSecretOf(match: RegExpExecArray): WrittenSecret | undefined {
  const { input: text, index: nameEnd } = match;
  const [whole, separator = '', quote, scheme, value = ''] = match;
  const end = nameEnd + whole.length;
  let nameStart = nameEnd;
  while (nameEnd - nameStart < 80 && /[\w-]/.test(text[nameStart - 1] ?? '')) nameStart--;
  const name = text.slice(nameStart, nameEnd);
  const [before = '', after = ''] = [text[nameStart - 1], text[end]];
  const isVariable = /^[A-Z][A-Z\d_]*$/.test(name);
  const isOption = name.startsWith('--');
  const isSpaced = separator.trim() === '';
  // A bare `key` is mostly that of a record, but not in a URL's query or the environment.
  const isKey = /(^|_)key$/i.test(name) && !KEY_OF_RECORD.test(name) && (isVariable || /[?&]/.test(before));
  if (!(namesCredential(name) || isKey) || /^--(no|with)-/.test(name) || after === '(') return undefined;
  // In prose and among a command's operands, the next word is no value.
  if (isSpaced && !isOption && !name.includes('_')) return undefined;
  const isAssigned = separator === '=' && (isVariable || isOption || /[?&]/.test(before));
  const isBare = !quote && !scheme && !isAssigned && !isSpaced;
  // `auth:1a2b` is an image's tag, a record's key or a script's name, unless it is a header.
  const isHeader =
    /^([A-Z]|x-)/.test(name) || /(-H|--header)[ =]?["']?$/.test(text.slice(Math.max(nameStart - 10, 0), nameStart));
  if (isBare && ((separator === ':' && !isHeader) || isCode(value, after))) return undefined;
  const place = { start: end - value.length, end, name };
  if (isRandom(value)) return { ...place, kind: 'random' };

  const words = wordsOfName(name);
  const isPlain =
    (isVariable ? /^\w[\w+=.%!@#^/-]*$/ : /^\w[\w+=.%!@#^-]*$/).test(value) &&
    !value.includes('..') &&
    !SETTING.test(value) &&
    !PLACEHOLDER.test(value) &&
    // A number is a count or a version, though a password may be one.
    (!/^[\d.]{1,8}$/.test(value) || /passw|pwd|_pass$/i.test(name));
  // `--secret` names a stored secret, and a quoted text of several words is more than its first.
  if (!isPlain || !PLAINLY_SECRET.test(words) || name === '--secret' || (quote && !/["'\\$]/.test(after)))
    return undefined;
  const hasDigit = /\d/.test(value);
  const isLiteral = quote
    ? hasDigit || (/pass|pwd/.test(words) && words !== 'pass')
    : hasDigit && !/ =|= /.test(separator) && !value.includes('.');
  return isAssigned || scheme || (isLiteral && (!isSpaced || isOption)) ? { ...place, kind: 'plain' } : undefined;
}

/** Whether a value without quotes, and the character after it, read as a part of a program. */
function isCode(value: string, after: string): boolean {
  if (!/^[a-z]\w*$/i.test(value)) return false;
  const inWords = value.match(/[A-Z]?[a-z]{3,}/g)?.join('').length ?? 0;
  const isWords = value.length >= 16 ? inWords >= 0.7 * value.length : /token|secret|password/i.test(value);
  return TYPE_NAME.test(value) || (isWords && /[,;)]/.test(after));
}

/** A branch or a variable may begin as a token does. It has only short words, in one case. */
function isIssued(token: string): boolean {
  return isRandom(token, 8) && /[A-Z].*[a-z]|[A-Za-z\d]{20}/.test(token.slice(3));
}

/** Whether it could not pass for a word, a path or a host. `run` is how many letters and digits in a row show that. */
function isRandom(value: string, run = 12): boolean {
  if (value.length < 16 || !/^[\w+][\w+/=.~%-]*$/.test(value) || value.includes('..')) return false;
  if (/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(value)) return true;
  const isMixed = (part: string): boolean => /[a-z]/.test(part) && /[A-Z]/.test(part);
  if (/[/.]/.test(value) && (value.length < 32 || !isMixed(value) || /\.[a-z]{1,11}$/.test(value))) return false;
  const isNoise = (part: string): boolean =>
    (/\d/.test(part) && /[a-z]/i.test(part)) || (isMixed(part) && part.replace(/[^A-Z]/g, '').length * 3 > part.length);
  return value.split(/[\W_]+/).some((part) => part.length >= run && isNoise(part));
}
