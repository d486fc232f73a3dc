/**
 * The ways in which rules read one call. Most calls have one reading: their arguments. A shell command has one for each
 * simple command, and a path or a URL can be spelled in several ways. An `allow` must hold for each of `parts`. A rule that
 * restricts needs to hold for only one reading of any list.
 */
import { basename, normalize, relative, resolve } from 'node:path/posix';
import type { CallFacts } from '../asks/verdict.ts';
import type { Json, JsonObject } from '../core/json.ts';
import { joinWords, splitCommand, withoutLeadingOptions } from './shell.ts';
import { spellingsOfUrl } from './urls.ts';

export type Reading = { arguments: JsonObject; program?: string; paths: string[]; outside_project: boolean };

export interface Readings {
  parts: Reading[];
  /** The call in the form that it was given in, without needless slashes, dots and escapes. */
  tidied: Reading[];
  /** The call in other forms, such as a relative path for an absolute one, and whatever else it may run. */
  suspected: Reading[];
  /**
   * A call that names nothing known. A rule that holds for it says "anything but…", and would hold for some other form of
   * every call, so `suspected` does not count for that rule.
   */
  unknown: Reading;
  /** The arguments whose meaning is not certain, and why. */
  unreadable?: { keys: string[]; reason: string };
}

type Place = Pick<CallFacts, 'folder' | 'project' | 'real_paths'>;

const FOLDER_KEY = /(dir|dir_path|directory|folder|cwd)$/i;
const FILE_KEY = /(path|paths|file|filename)$/i;
/** These match files, and may reach as far as a path does. */
const GLOB_KEYS = ['glob', 'include', 'include_pattern'];
const GLOB_TOOLS = ['Glob', 'glob'];
const PATCHED_FILE = /\*\*\* (?:(?:Add|Update|Delete) File|Move to): ([^\n]+)/g;
const CLIMBS = /(^|[/\\={,])\.\.([/\\},]|$)/;
/** A tool may trim a path, decode it as a URL, or fill in its variables. */
const REWRITTEN = /^[\s~$@]|\s$|[{,][/~]|^file:|%(2[ef]|5c)/i;
const CHANGES_FOLDER = ['cd', 'pushd'];
const UNKNOWN = '\ufffd';

// These bound the time that one call takes to read.
const MAX_FOLDERS = 16;
const MAX_WORDS = 500;
const MAX_PATHS = 500;
const MAX_PATH_CHARACTERS = 4_096;
/** A word counts once for each folder that it may be read in. */
const MAX_WORDS_IN_ALL = 5_000;

export function readingsOf(
  values: JsonObject,
  facts: Place & Pick<CallFacts, 'action' | 'destination'>,
  splitsCommand: boolean,
): Readings {
  const keys = Object.keys(values).filter((key) => namesPaths(key, facts.action));
  const all = [...keys.flatMap((key) => textsIn(values[key])), ...patchedFilesOf(values)];
  const named = all.slice(0, MAX_PATHS).filter((path) => path.length <= MAX_PATH_CHARACTERS);
  const folder = facts.folder ?? '/';
  const whole = readingOf(
    values,
    named.map((path) => absolute(folder, path)),
    facts,
  );
  const respell = (respelled: string[], change: (path: string) => string): Reading => ({
    ...whole,
    arguments: { ...values, ...Object.fromEntries(respelled.map((key) => [key, mapTexts(values[key], change)])) },
  });
  const spelledKeys = [...keys, 'url', 'command'].filter((key) => key in values);
  const { arguments: unnamed } = respell(spelledKeys, () => UNKNOWN);
  const unknown = { arguments: unnamed, program: UNKNOWN, paths: [], outside_project: false };
  const readings: Readings = { parts: [whole], tidied: [], suspected: [], unknown };

  if (named.length < all.length)
    markUnreadable(readings, [...keys, 'patch'], 'It has too many paths, or too long a one.');
  else if (named.length > 0) {
    readings.tidied.push(respell(keys, normalize));
    readings.suspected.push(
      respell(keys, (path) => absolute(folder, path)),
      respell(keys, (path) => relative(folder, absolute(folder, path))),
    );
  }
  // A link in the path makes ".." lead elsewhere than it seems to.
  if (named.some((path) => CLIMBS.test(path) || REWRITTEN.test(path)))
    markUnreadable(readings, [...keys, 'patch'], 'A path has "..", "~" or the like, so it may lead anywhere.');

  if (typeof values.url === 'string') {
    const { tidied, others, unreadable } = spellingsOfUrl(values.url, facts.destination);
    readings.tidied.push(respell(['url'], () => tidied));
    readings.suspected.push(...others.map((spelling) => respell(['url'], () => spelling)));
    if (unreadable) markUnreadable(readings, ['url'], unreadable);
  }

  const command = splitsCommand ? commandOf(values) : undefined;
  if (command !== undefined) {
    const [given = '.'] = keys.filter((key) => FOLDER_KEY.test(key)).flatMap((key) => textsIn(values[key]));
    addCommand(readings, whole, command, facts, absolute(folder, given.slice(0, MAX_PATH_CHARACTERS)));
  }
  return readings;
}

function namesPaths(key: string, action: string): boolean {
  const isGlob = GLOB_KEYS.includes(key) || (key === 'pattern' && GLOB_TOOLS.includes(action));
  return isGlob || FILE_KEY.test(key) || FOLDER_KEY.test(key);
}

/** It stops at one more than can be read. */
function patchedFilesOf({ patch }: JsonObject): string[] {
  const files: string[] = [];
  for (const [, file = ''] of typeof patch === 'string' ? patch.matchAll(PATCHED_FILE) : [])
    if (files.push(file.trim()) > MAX_PATHS) break;
  return files;
}

/** Some tools take a command as the list of its words. */
function commandOf({ command }: JsonObject): string | undefined {
  if (Array.isArray(command)) return joinWords(command.slice(0, MAX_WORDS + 1).map(String));
  return typeof command === 'string' ? command : undefined;
}

function markUnreadable(readings: Readings, keys: string[], reason: string): void {
  readings.unreadable = { keys: [...keys, ...(readings.unreadable?.keys ?? [])], reason };
}

/** `start` is the folder in which the command begins, which a client may give beside it. */
function addCommand(readings: Readings, whole: Reading, text: string, place: Place, start: string): void {
  const { commands, suspected, unreadable } = splitCommand(text);
  let cause = unreadable;
  let wordsLeft = MAX_WORDS_IN_ALL;
  // A `cd` may fail, or stand in a subshell, so each folder that was reached stays a possible one.
  const folders = new Set([start]);
  /** Gives the reading of the words as they stand, and adds their other spellings. */
  const read = (allWords: string[]): Reading => {
    const words = allWords.slice(0, Math.max(Math.min(MAX_WORDS, wordsLeft / folders.size), 1));
    wordsLeft -= words.length * folders.size;
    if (words.length < allWords.length) cause ??= 'too many words';
    const paths = [...folders].flatMap((folder) => pathsIn(words).map((path) => absolute(folder, path)));
    const reading = readingOf(whole.arguments, [...whole.paths, ...paths], place);
    reading.outside_project ||= [...folders].some((folder) => !isInside(folder, place.project));
    const spelled = (spelling: string[]): Reading => ({
      ...reading,
      arguments: { ...whole.arguments, command: joinWords(spelling) },
      program: spelling[0],
    });
    readings.suspected.push(...spellingsOf(words, [...folders]).map(spelled));
    return spelled(words);
  };

  readings.suspected.push(whole);
  const parts = commands.map((words) => {
    const [name = '', target] = words;
    const part = read(words);
    if (words.some((word) => CLIMBS.test(word) || /^-\w+\.\.(\/|$)/.test(word))) cause ??= 'a path with ".."';
    if (!CHANGES_FOLDER.includes(name)) return part;
    const isKnown = words.length === 2 && target && !/^[-+]/.test(target) && target.length <= MAX_PATH_CHARACTERS;
    if (!isKnown || folders.size * 2 > MAX_FOLDERS) cause ??= 'a change to an unknown folder';
    else for (const folder of [...folders]) folders.add(absolute(folder, target));
    return part;
  });
  // A command that could not be split stays one part, which is unreadable.
  if (parts.length > 0) readings.parts = parts;
  for (const words of suspected) read(words);
  if (cause) markUnreadable(readings, ['command'], `The command has ${cause}.`);
}

/** The program by its bare name, which a Mac finds in any case, with its paths as they are, absolute and relative. */
function spellingsOf([name = '', ...args]: readonly string[], folders: readonly string[]): string[][] {
  const withPaths = (change: (path: string) => string): string[] =>
    args.map((word) => (word.includes('/') || word === '..' ? change(word) : word));
  const respelled = folders.flatMap((folder) => [
    withPaths((path) => absolute(folder, path)),
    withPaths((path) => relative(folder, absolute(folder, path)) || '.'),
  ]);
  const distinct = new Map([args, ...respelled].map((words) => [words.join('\0'), words]));
  return [...new Set([basename(name), basename(name).toLowerCase()])].flatMap((program) =>
    [...distinct.values(), ...withoutLeadingOptions(program, args)].map((words) => [program, ...words]),
  );
}

/** Any argument may be a path, and so may the value that is joined to an option, as in `--file=x` or `-f/x`. */
function pathsIn([, ...args]: readonly string[]): string[] {
  const endOfOptions = args.includes('--') ? args.indexOf('--') : args.length;
  return args.flatMap((word, index) => {
    const value = /^(?:[\w-]+=|-\w+(?=[/~.])|@)(.+)$/s.exec(word)?.[1];
    const isOption = word.startsWith('-') && index <= endOfOptions;
    return [...(isOption ? [] : [word]), ...(value === undefined ? [] : [value])];
  });
}

function readingOf(values: JsonObject, named: string[], { folder, project, real_paths = [] }: Place): Reading {
  const paths = [...new Set([...named, ...real_paths])];
  const reached = named.length > 0 ? paths : [folder ?? '/', ...paths];
  return { arguments: values, paths, outside_project: reached.some((path) => !isInside(path, project)) };
}

/** The server does not know the agent's home, so `~` stays as it is, and is outside every project. */
function absolute(folder: string, path: string): string {
  return path.startsWith('~') ? normalize(path) : resolve('/', folder, path);
}

function isInside(path: string, project: string | undefined): boolean {
  return project !== undefined && (path === project || path.startsWith(`${project}/`));
}

function textsIn(value: Json | undefined): string[] {
  return [value].flat().filter((item): item is string => typeof item === 'string' && item !== '');
}

function mapTexts(value: Json | undefined, change: (text: string) => string): Json {
  if (Array.isArray(value)) return value.map((item) => (typeof item === 'string' ? change(item) : item));
  return typeof value === 'string' ? change(value) : (value ?? null);
}
