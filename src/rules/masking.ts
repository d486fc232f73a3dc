/**
 * Takes the secrets out of a coding agent's call before it is stored. `unmask` gives back the very call, for the rules.
 *
 * An approver decides on the masked form, and the agent may be trying to deceive them. So whatever could be more than a
 * credential to the shell stays as it is.
 */
import { createHmac } from 'node:crypto';
import { basename } from 'node:path/posix';
import { Fault } from '../core/fault.ts';
import { isObject, type Json, type JsonObject } from '../core/json.ts';
import { mapTexts } from '../core/mask.ts';
import { hasMask, MASKS, type MaskedSecrets, maskWith } from '../core/secret-masks.ts';
import { findSecrets, replaceSecrets, type WrittenSecret } from '../core/written-secrets.ts';
import { splitCommand } from './shell.ts';

export interface MaskedCall {
  values: JsonObject;
  real_paths?: string[];
  /** Absent if it has none. */
  secrets?: MaskedSecrets;
}

const COMMAND_KEY = /^(command|cmd|script)$/;
const PATH_KEY = /(path|paths|file|filename|dir|directory|folder|cwd)$/i;
/** With one of these, any text of the command may come back as a program or an operand. */
const FEEDS_BACK =
  /\$\(|`|<\(|\$\{!|\b(eval|xargs|parallel|source|printenv|read)\b|\|\s*(sudo\s+)?(\S{0,50}\/)?(\w{0,4}sh|python[\d.]*|node|perl|ruby)\b(?! -m json\.tool)/;
/** With this as well, even a random value may be a program. */
const DECODES = /\b(base(32|64|nc) +(-\w*[dD]|--decode)|xxd +-r)/;
/** What stands before and after a value that the command prints into a pipe. */
const ECHOES = /\b(echo|printf) [^;&|\n]*$/;
const PIPES = /^[^;&|\n]*\|(?!\|)/;
/** To these, `--password` takes no value, and the next word is the database. */
const PROMPTING_PROGRAMS = /^(psql|pg_\w+|createdb|dropdb|mysql\w*|mariadb.*)$/;
/** A command with more is read no further, and keeps the rest in view. */
const MAX_IN_COMMAND = 200;

/** `key` makes the tags, so that none can be checked against a guess. */
export function maskCall(values: JsonObject, real_paths: string[] | undefined, key: string): MaskedCall {
  const secrets = new Map<string, string>();
  const maskOf = (secret: string): string => {
    const mask = maskWith(createHmac('sha256', key).update(secret, 'utf16le').digest('hex'));
    if ((secrets.get(mask) ?? secret) !== secret)
      throw new Fault('invalid_request', 'Two secrets of this call cannot be told apart. Send fewer at once.');
    secrets.set(mask, secret);
    return mask;
  };
  const maskValue = (value: Json, name: string): Json => {
    if (Array.isArray(value)) return value.map((item) => maskValue(item, name));
    if (isObject(value))
      return Object.fromEntries(
        Object.entries(value).map(([each, item]) => [each.replace(MASKS, maskOf), maskValue(item ?? null, each)]),
      );
    if (typeof value !== 'string') return value;
    // Text that imitates a mask is masked too, or `unmask` would put a secret in its place.
    const text = value.replace(MASKS, maskOf);
    const found = secretsIn(text, name).filter(({ start }) => !text.startsWith('‹secret:', start - 8));
    return replaceSecrets(text, found, maskOf);
  };
  const masked = maskValue(values, '') as JsonObject;
  const known = [...secrets.values()].slice(0, MAX_IN_COMMAND);
  const repeatsOne = (text: string): boolean => known.some((secret) => text.includes(secret));
  // A command's description changes nothing, and a client takes each of its words for a path.
  if (
    'command' in values &&
    typeof masked.description === 'string' &&
    repeatsOne(masked.description.replace(MASKS, ''))
  )
    masked.description = maskOf(String(values.description));
  const paths = real_paths?.map((path) => (hasMask(path) || repeatsOne(path) ? maskOf(path) : path));
  return { values: masked, real_paths: paths, secrets: secrets.size > 0 ? Object.fromEntries(secrets) : undefined };
}

export function unmask<T>(value: T, secrets: MaskedSecrets): T {
  return mapTexts(value, (text) => text.replace(MASKS, (mask) => secrets[mask] ?? mask));
}

function secretsIn(text: string, name: string): WrittenSecret[] {
  if (COMMAND_KEY.test(name)) return secretsInCommand(text);
  if (PATH_KEY.test(name)) return [];
  const label = `${name}: "`;
  return findSecrets(`${label}${text}"`)
    .map((secret) => ({ ...secret, start: secret.start - label.length, end: secret.end - label.length }))
    .filter(({ start, end }) => start >= 0 && end <= text.length);
}

function secretsInCommand(text: string): WrittenSecret[] {
  const found = findSecrets(text);
  if (found.length === 0) return found;
  const { commands, suspected, isPartial } = splitCommand(text);
  // Of what a launcher may run, its own last words are read with the launcher.
  const whole = commands.map((words) => words.join('\0'));
  const all = [
    ...commands,
    ...suspected.filter((words) => !whole.some((each) => each.endsWith(`\0${words.join('\0')}`))),
  ];
  const feedsBack = FEEDS_BACK.test(text);
  if (feedsBack && DECODES.test(text)) return [];
  const isInert = !isPartial && !feedsBack;
  return found.filter((secret, index) => {
    const { start, end, kind, name } = secret;
    if (kind === 'issued') return true;
    const lines = text.slice(start, end).split(/\r?\n/);
    if (index >= MAX_IN_COMMAND || ((kind === 'plain' || lines.length > 1) && !isInert)) return false;
    if (feedsBack && ECHOES.test(text.slice(Math.max(start - 200, 0), start)) && PIPES.test(text.slice(end, end + 200)))
      return false;
    if (name && !isPartial && isUsedOtherwise(name, text)) return false;
    if (commands.some(([program = '']) => lines.some((line) => program.includes(line)))) return false;
    return !all.some((words) => isOperand(lines[0] as string, secret, words));
  });
}

/** A value that begins a word of its own is a file, a branch or the like, unless the word before it says otherwise. */
function isOperand(value: string, { kind, name = '-p' }: WrittenSecret, [program = '', ...args]: string[]): boolean {
  const takesIt =
    name === '-p'
      ? ['sshpass', 'docker'].includes(program === 'sudo' ? (args[0] ?? '') : program)
      : name.startsWith('--')
        ? kind === 'random' || ![program, ...args].some((word) => PROMPTING_PROGRAMS.test(basename(word)))
        : args.includes('set');
  const endOfOptions = args.includes('--') ? args.indexOf('--') : args.length;
  return args.some(
    (word, index) =>
      word.split(' ', 1)[0] === value &&
      !(takesIt && (args[index - 1] === name || args[index - 1]?.endsWith(`:${name}`)) && index < endOfOptions),
  );
}

/** Whether the command reads the variable anywhere but after the word for a credential, as in `rm -r $TOKEN`. */
function isUsedOtherwise(name: string, text: string): boolean {
  if (!/^\w+$/.test(name)) return false;
  const uses = text.matchAll(new RegExp(`(?:\\$\\{?|environ\\W{1,6}(?:get\\W{1,3})?|env\\W{1,3})${name}\\b(?!=)`, 'g'));
  const asCredential =
    /(?:(?:bearer|basic|token) |(?:token|key|secret|password|auth)["']?[=:] ?|(?:-u|--user) ["']?[\w.@+-]*:|--[\w-]*(?:token|key|password) |:\/\/[\w.-]*:)["']?$/i;
  return [...uses].some(({ index }) => !asCredential.test(text.slice(Math.max(index - 60, 0), index)));
}
