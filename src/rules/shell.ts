/**
 * Splits a shell command into its simple commands. It never guesses: whatever could make Bash run or touch something
 * other than the words say is named in `unreadable`, and no rule allows such a command.
 */
import { basename } from 'node:path/posix';
import { forEachChild, parse, type SyntaxNode } from 'unbash';

export interface ShellCommand {
  /** The words of each simple command, without their quotes, in the order in which they stand. */
  commands: string[][];
  /** What it may run or touch besides, such as the command after `sudo`. Only rules that restrict are tried on these. */
  suspected: string[][];
  unreadable?: string;
  /** It is too large to be read in full, so some of its commands are missing. */
  isPartial?: true;
}

const MAX_CHARACTERS = 50_000;
const MAX_COMMANDS = 100;
const MAX_NESTING = 3;
/** The parser takes quadratic time over substitutions within each other. */
const MAX_SUBSTITUTIONS = 100;
/** How many words after a launcher may be its own options. */
const LAUNCHER_WORDS = 8;

const PLAIN_NODES = new Set(
  'Script Statement Command Pipeline AndOr Subshell BraceGroup CompoundList If Elif Negation Time Word Literal SingleQuoted DoubleQuoted'.split(
    ' ',
  ),
);
const CAUSES: Partial<Record<SyntaxNode['type'], string>> = {
  CommandExpansion: 'a substitution',
  ProcessSubstitution: 'a substitution',
  SimpleExpansion: 'a variable',
  ParameterExpansion: 'a variable',
  Assignment: 'an assignment',
  Redirect: 'a redirection',
  Redirected: 'a redirection',
  HereDoc: 'a redirection',
  HereString: 'a redirection',
  Glob: 'a wildcard',
  ExtendedGlob: 'a wildcard',
  BraceExpansion: 'a list in braces',
};

/** These run their arguments as a command, or change what later words mean. */
const LAUNCHERS = new Set(
  `. alias ash bash builtin busybox chroot chrt command dash declare doas enable env eval exec export fish flock hash ionice
  ksh let local mapfile nice nohup nsenter parallel popd read readarray readonly runuser script set setsid sh shopt source
  stdbuf strace su sudo taskset time timeout trap typeset unshare watch xargs zsh caffeinate compgen csh fakeroot fc
  getopts gtimeout jobs ltrace pkexec prlimit pwsh setarch setpriv sg systemd-run tcsh unbuffer unset`.split(/\s+/),
);
/** Where Bash takes the name of a variable, it runs a substitution in `a[…]`, even in quotes. */
const RUNNING_OPTIONS: Record<string, RegExp> = {
  find: /^-(exec|ok)(dir)?$/,
  printf: /^-v/,
  test: /^-v$/,
  '[': /^-v$/,
  wait: /^-\w*p/,
};
/** These take options before their subcommand, as in `git -C src push`. */
const WITH_SUBCOMMANDS = new Set(
  'aws az bun cargo docker gcloud gh git helm kubectl make npm npx pip pnpm podman systemctl terraform uv yarn'.split(
    ' ',
  ),
);

export function splitCommand(text: string, depth = 0): ShellCommand {
  const result: ShellCommand = { commands: [], suspected: [] };
  const mark = (cause: string): void => {
    result.unreadable ??= cause;
  };
  if (text.length > MAX_CHARACTERS)
    return { ...result, unreadable: `more than ${MAX_CHARACTERS} characters`, isPartial: true };
  if ((text.match(/[$<>][({[]/g)?.length ?? 0) > MAX_SUBSTITUTIONS)
    return { ...result, unreadable: 'too many substitutions', isPartial: true };
  // Bash and its parsers differ on these, and a person cannot see them.
  if (/[^\P{C}\n\t]|[^\S \n\t]/u.test(text)) mark('an invisible character');

  const visit = (node: SyntaxNode): void => {
    if (node.type === 'Script' && node.errors?.length) mark('a syntax error');
    if (!PLAIN_NODES.has(node.type)) mark(CAUSES[node.type] ?? 'shell syntax that is worked out only as it runs');
    if (node.type === 'Word' && /^(~|=\w)/.test(node.text)) mark('a path that the shell fills in');
    if (node.type === 'Redirect' && node.target) result.suspected.push([node.operator, node.target.value]);
    if (node.type === 'Command' && node.name) {
      const words = [node.name, ...node.args].map((word) => (word.type === 'Word' ? word.value : word.text));
      result.commands.push(words);
      if (isLauncher(words)) {
        mark(`"${basename(node.name.value)}", which runs or changes other commands`);
        result.suspected.push(...launchedBy(words, depth));
      }
    }
    forEachChild(node, visit);
  };
  visit(parse(text));

  if (result.commands.length === 0) mark('no command');
  if (result.commands.length + result.suspected.length <= MAX_COMMANDS) return result;
  const [commands, suspected] = [result.commands.slice(0, MAX_COMMANDS), result.suspected.slice(0, MAX_COMMANDS)];
  return { commands, suspected, unreadable: `more than ${MAX_COMMANDS} commands`, isPartial: true };
}

function isLauncher([name = '', ...args]: string[]): boolean {
  const program = basename(name);
  const option = Object.hasOwn(RUNNING_OPTIONS, program) ? RUNNING_OPTIONS[program] : undefined;
  return LAUNCHERS.has(program) || (option !== undefined && args.some((word) => option.test(word)));
}

/** Any of the next words may begin the command, or be one as text, as after `bash -c`. */
function launchedBy(words: string[], depth: number): string[][] {
  return words.slice(1, LAUNCHER_WORDS + 1).flatMap((word, index) => {
    const inner = depth < MAX_NESTING && /[\s;&|]/.test(word) ? splitCommand(word, depth + 1) : undefined;
    return [words.slice(index + 1), ...(inner?.commands ?? []), ...(inner?.suspected ?? [])];
  });
}

/** The arguments from each word that may be the subcommand. Only the program knows which of its options take a value. */
export function withoutLeadingOptions(program: string, args: readonly string[]): string[][] {
  if (!WITH_SUBCOMMANDS.has(program)) return [];
  const rests: string[][] = [];
  for (const [index, word] of args.slice(0, 2 * LAUNCHER_WORDS).entries()) {
    if (word.startsWith('-')) continue;
    if (index > 0) rests.push(args.slice(index));
    if (!/^-[^=]+$/.test(args[index - 1] ?? '')) break;
  }
  return rests;
}

/**
 * The one way in which rules see these words, however they were quoted and spaced. An option's name stays outside the
 * quotes, as in `--output='a b'`, so that a rule which looks for the option finds it.
 */
export function joinWords(words: readonly string[]): string {
  const needsQuotes = /^$|^[~#=]|[\s'"\\;&|<>()$`*?[\]{}!]/;
  const quoted = (word: string): string => {
    const [option = ''] = /^-[\w-]*=?/.exec(word) ?? [];
    return `${option}'${word.slice(option.length).replaceAll("'", "'\\''")}'`;
  };
  return words.map((word) => (needsQuotes.test(word) ? quoted(word) : word)).join(' ');
}
