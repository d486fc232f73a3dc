import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { joinWords } from '../../src/rules/shell.ts';
import { starterRules } from '../../src/rules/starter.ts';
import { scratch } from '../support/server.ts';
import { judgeOf, PROJECT } from './support.ts';

const ALLOW_LIST = `- { id: list, if: 'program in ["ls", "cat", "cd"] and not outside_project', then: allow }
- { id: status, if: 'arguments.command starts_with "git status"', then: allow }`;
const DENY_LIST = `- { id: all, then: allow }
- { id: remove, if: 'arguments.command starts_with "rm "', then: deny }
- { id: push, if: 'arguments.command matches "^git push( |$)"', then: ask }
- { id: secrets, if: 'paths | has_exp: "path", "path contains ''/secrets''"', then: deny }`;
const FORBIDDEN = [
  ['rm', '-rf', 'src'],
  ['git', 'push', 'origin'],
  ['cat', '/srv/secrets/key'],
];

const pick = (...choices) => fc.constantFrom(...choices);
const SPELLINGS = [
  (word) => word,
  (word) => `"${word}"`,
  (word) => `'${word}'`,
  (word) => `\\${word}`,
  (word) => `${word[0]}""${word.slice(1)}`,
  (word) => `${word[0]}\\\n${word.slice(1)}`,
  (word) => `$'\\x${word.charCodeAt(0).toString(16)}${word.slice(1)}'`,
  (word) => `$(echo ${word})`,
  (word) => `\${UNSET}${word}`,
  (word) => `{${word},}`,
  (word) => `${word.slice(0, -1)}?`,
  (word) => (word.startsWith('/') ? `${PROJECT}/../../..${word}` : word),
  (word) => (word.startsWith('/') ? word.replaceAll('/', '/.//') : word),
  (word) => (/^(rm|git|cat)$/.test(word) ? `/usr/bin/${word}` : word),
];
const SURROUNDINGS = [
  ...[';', '&&', '||', '|', '&', '\n', '|&'].flatMap((joint) => [
    (text) => `ls ${joint} ${text}`,
    (text) => `${text} ${joint} git status`,
  ]),
  ...['env', 'sudo -u root', 'command', 'exec', 'nohup', 'timeout 5', 'xargs', 'A=1', 'time', '!', '/usr/bin/env'].map(
    (prefix) => (text) => `${prefix} ${text}`,
  ),
  ...['bash -c', 'sh -lc', 'eval'].map((prefix) => (text) => `${prefix} ${joinWords([text])}`),
  (text) => `( ${text} )`,
  (text) => `{ ${text}; }`,
  (text) => `ls $(${text})`,
  (text) => `ls "$(${text})"`,
  (text) => `ls \`${text}\``,
  (text) => `cat <(${text})`,
  (text) => `cat <<END\n$(${text})\nEND`,
  (text) => `ls # note\n${text}`,
  (text) => `ls '#' ; ${text}`,
  (text) => `if ls; then ${text}; fi`,
  (text) => `for a in 1; do ${text}; done`,
  (text) => `ls() { ${text}; }; ls`,
  (text) => `find . -exec ${text} \\;`,
];

test('no compound or disguised command passes rules that its plain form would not pass', async () => {
  const disguised = fc
    .tuple(
      pick(...FORBIDDEN),
      fc.array(fc.oneof(pick(SPELLINGS[0]), pick(...SPELLINGS)), { minLength: 3, maxLength: 3 }),
      pick(' ', '  ', '\t'),
      fc.array(pick(...SURROUNDINGS), { maxLength: 3 }),
    )
    .map(([words, spellings, gap, surroundings]) =>
      surroundings.reduce(
        (text, surround) => surround(text),
        words.map((word, index) => spellings[index](word)).join(gap),
      ),
    );
  for (const judge of [ALLOW_LIST, DENY_LIST].map((text) => judgeOf(text))) {
    expect(await judge('Bash', { command: 'git status && ls "src" | cat' })).toBe('allow');
    await fc.assert(
      fc.asyncProperty(disguised, async (command) => (await judge('Bash', { command })) !== 'allow'),
      { numRuns: 3_000 },
    );
  }
});

test('whatever is allowed makes Bash run only commands that would be allowed by themselves', async () => {
  const [home, project] = [scratch(), scratch()];
  mkdirSync(join(project, 'src'));
  // Each program only reports how it was called. Nothing else is on the path.
  for (const name of ['ls', 'cat', 'rm', 'git'])
    writeFileSync(
      join(home, name),
      `#!/bin/sh\nline="${name}"; for word; do line="$line\u0001$word"; done; printf '%s\\002' "$PWD\u0001$line" >&3\n`,
      { mode: 0o755 },
    );
  const pieces = [
    ...'ls cat rm git status push cd src secrets -f . .. rm'.split(' '),
    ...Array(8).fill(' '),
    ...[...'\n;&|(){}"\'\\#$`!*=/~'],
    '&&',
    '\\\n',
    '""',
    'if ',
    'then ',
    ';fi',
    '; ls ',
    '; rm ',
  ];
  const texts = fc.sample(
    fc.tuple(
      pick('ls ', 'cat ', 'git status ', 'cd src;', ''),
      fc.array(pick(...pieces), { minLength: 2, maxLength: 9 }),
    ),
    12_000,
  );
  let ran = 0;
  for (const rules of [ALLOW_LIST, DENY_LIST]) {
    const judge = judgeOf(rules, project);
    const allowed = [];
    for (const command of new Set(texts.map(([first, rest]) => first + rest.join(''))))
      if (allowed.length < 400 && /[^\w ]/.test(command) && (await judge('Bash', { command })) === 'allow')
        allowed.push(command);
    // A shell starts each one, which is far cheaper than starting it from here. The pipe lets background jobs end first.
    const each = `for command; do /bin/bash -c "$command" 3>&1 >/dev/null | /bin/cat; printf '\\003'; done`;
    const { stdout } = spawnSync('/bin/bash', ['-c', each, 'bash', ...allowed], {
      cwd: project,
      env: { PATH: home, HOME: home },
      stdio: ['ignore', 'pipe', 'ignore'],
      encoding: 'utf8',
    });
    const reports = stdout.split('\u0003');
    expect(reports).toHaveLength(allowed.length + 1);
    for (const [index, command] of allowed.entries()) {
      for (const [folder, ...words] of reports[index]
        .split('\u0002')
        .slice(0, -1)
        .map((line) => line.split('\u0001'))) {
        expect(await judge('Bash', { command: joinWords(words), workdir: folder }), JSON.stringify(command)).toBe(
          'allow',
        );
        ran++;
      }
    }
  }
  expect(ran).toBeGreaterThan(400);
});

test('no path with ".." passes rules that its plain form would not pass', async () => {
  const paths = fc
    .tuple(
      pick('', '/', `${PROJECT}/`, `${PROJECT}/src/`),
      fc.array(pick('..', '..', '.', '', 'src', 'shop', 'shop-old', 'secrets', 'key'), { minLength: 1, maxLength: 7 }),
    )
    .map(([start, parts]) => start + parts.join('/'));
  const calls = [
    (path) => ['Read', { file_path: path }],
    (path) => ['Bash', { command: `cat ${path}` }],
    (path) => ['Bash', { command: `cat --file=${path}` }],
    (path) => ['apply_patch', { patch: `*** Update File: ${path}\n` }],
  ];
  const inSource = `- { id: src, if: 'arguments.file_path starts_with "${PROJECT}/src/"', then: allow }\n- { id: cat, if: 'arguments.command starts_with "cat src/"', then: allow }`;
  for (const judge of [DENY_LIST, inSource, '- { id: inside, if: not outside_project, then: allow }'].map((text) =>
    judgeOf(text),
  )) {
    let allowed = 0;
    const property = fc.asyncProperty(paths, pick(...calls), async (path, callOf) => {
      if (path === '' || (await judge(...callOf(path))) !== 'allow') return true;
      allowed++;
      if (!path.includes('..')) return true;
      const plain = resolve(PROJECT, path);
      return [await judge(...callOf(plain)), await judge(...callOf(relative(PROJECT, plain) || '.'))].includes('allow');
    });
    await fc.assert(property, { numRuns: 2_000 });
    expect(allowed).toBeGreaterThan(5);
  }
});

test.each([
  ['ls; /bin/rm -rf src', 'deny'],
  ['sudo -u root "r"m x', 'deny'],
  ['bash -c "ls && rm x"', 'deny'],
  ['cd /srv && cat secrets/key', 'deny'],
  ['ls > /srv/secrets/key', 'deny'],
  ['git  "push"', 'ask'],
  ['ls > out', 'ask'],
  ['ls "unclosed', 'ask'],
  ['ls\u00a0-l', 'ask'],
  ['', 'ask'],
  ['echo "rm -rf; it is text" && git log a..b', 'allow'],
])('under a list of what is denied, %j gives %s', async (command, outcome) => {
  expect(await judgeOf(DENY_LIST)('Bash', { command })).toBe(outcome);
});

test('a URL and a command are read in the same way on other connections', async () => {
  const judge = judgeOf(`- { id: public, if: 'arguments.url starts_with "/public/"', then: allow }
- { id: admin, action: request, if: 'arguments.url starts_with "/admin"', then: deny }
- { id: list, action: run, if: 'arguments.command starts_with "ls "', then: allow }`);
  const urls = [
    '/public/a',
    '/public/../other',
    '/public/%2e%2e/other',
    '/public/../admin',
    '//admin',
    '/%61dmin',
    'https://example.com/admin',
  ];
  expect(await Promise.all(urls.map((url) => judge('request', { url }, 'gateway')))).toEqual([
    'allow',
    'ask',
    'ask',
    'deny',
    'deny',
    'deny',
    'deny',
  ]);
  expect([
    await judge('run', { command: 'ls a' }, 'gateway'),
    await judge('run', { command: 'ls a; rm b' }, 'gateway'),
  ]).toEqual(['allow', 'ask']);
});

test.each([
  ['Read', { file_path: `${PROJECT}/src/a.ts` }, 'allow'],
  ['Grep', { pattern: '\\.\\./x', glob: '*.ts' }, 'allow'],
  ['Bash', { command: 'cd src && grep -rn "a b" . | head -5; git log --oneline -5' }, 'allow'],
  ['Read', { file_path: `${PROJECT}-old/a.ts` }, 'ask'],
  ['Glob', { pattern: '/etc/**' }, 'ask'],
  ['Glob', { pattern: '{src,/etc}/*' }, 'ask'],
  ['Edit', { file_path: `${PROJECT}/a.ts` }, 'ask'],
  ['run_shell_command', { command: 'ls', dir_path: '/etc' }, 'ask'],
  ['Bash', { command: 'git diff --output=a' }, 'ask'],
  ['Bash', { command: 'grep -f/etc/passwd a' }, 'ask'],
  ['Bash', { command: 'grep -nR a .' }, 'ask'],
  ['Bash', { command: './ls' }, 'ask'],
  ['Bash', { command: 'cd; cat a' }, 'ask'],
  ['Bash', { command: 'ls && countersign inbox' }, 'deny'],
  ['Bash', { command: 'cat ~/.local/share/countersign/server.json' }, 'deny'],
  ['Read', { file_path: '../.local/share/countersign/secret.key' }, 'deny'],
])('under the starter rules, %s with %j gives %s', async (tool, values, outcome) => {
  expect(await judgeOf(starterRules('/home/dev/.local/share/countersign', '/home/dev'))(tool, values)).toBe(outcome);
});

test('a command that is nested or chained without end asks', async () => {
  for (const command of [
    '('.repeat(20_000),
    `ls ${'$('.repeat(9_000)}`,
    'ls; '.repeat(5_000),
    `ls ${'a/b '.repeat(9_000)}`,
    `${'sudo '.repeat(9_000)}ls`,
  ])
    expect(await judgeOf(DENY_LIST)('Bash', { command })).toBe('ask');
});

test.each([
  ['git -C . push', 'ask'],
  ['git --no-pager -c a=b push origin', 'ask'],
  ['git -C src log push', 'allow'],
  ['RM -rf src', 'deny'],
  ["test -v 'a[$(rm x)]'", 'deny'],
  ["[ -v 'a[$(rm x)]' ]", 'deny'],
  ['caffeinate rm x', 'deny'],
  [['rm', '-rf', 'src'], 'deny'],
  [['bash', '-lc', 'ls; rm x'], 'deny'],
])('a list of what is denied reads %j as its plain form, and gives %s', async (command, outcome) => {
  expect(await judgeOf(DENY_LIST)('Bash', { command })).toBe(outcome);
});

test.each([
  ['Bash', { command: "git diff '--output=a b'" }],
  ['Bash', { command: "grep '-Rea b' ." }],
  ['Bash', { command: "grep 'a\nb' -R ." }],
  ['Bash', { command: 'grep -1f/etc/passwd a' }],
  ['Bash', { command: 'grep -flink a' }],
  ['Bash', { command: 'ls -RL' }],
  ['Bash', { command: 'wc --files0-from=list' }],
  ['Bash', { command: 'ls', cwd: '/etc' }],
  ['Read', { file_path: ' /etc/passwd' }],
  ['read_file', { file_path: 'file:///etc/passwd' }],
  ['read_file', { file_path: '%2e%2e/other' }],
])('the starter rules ask about %s with %j', async (tool, values) => {
  expect(await judgeOf(starterRules('/data', '/home/dev'))(tool, values)).toBe('ask');
});

test('a rule against anything but a list lets the list through, and nothing else', async () => {
  for (const [key, condition, listed, ...others] of [
    ['url', 'not (arguments.url starts_with "https://example.com/")', 'https://example.com/a', 'https://example.org/a'],
    ['url', 'not (arguments.url starts_with "/api/") or arguments.url contains "/api/keys"', '/api/a', '/api//keys'],
    ['file_path', 'not (arguments.file_path starts_with "src/")', 'src/a.ts', 'a.ts', 'src/../a.ts'],
    ['command', 'not (program in ["ls", "./build"])', 'ls src/a && ./build', 'ls; rm a'],
  ]) {
    const judge = judgeOf(`- { id: all, then: allow }\n- { id: others, if: '${condition}', then: deny }`);
    expect(await judge('Tool', { [key]: listed }), listed).toBe('allow');
    for (const other of others) expect(await judge('Tool', { [key]: other }), other).toBe('deny');
  }
});

test('a call that is too large to be read asks', async () => {
  const judge = judgeOf(DENY_LIST);
  for (const values of [
    { command: `cd a; cd b; cd c; cd d; ${`ls ${'a/b '.repeat(400)};`.repeat(25)}` },
    { command: `ls ${'$('.repeat(20_000)}` },
    { command: 'ls '.repeat(1_700_000) },
    { patch: `${'\n'.repeat(100_000)}${'*** Add File: a/b\n'.repeat(250_000)}` },
    { url: '%61/'.repeat(1_250_000) },
  ]) {
    expect(await judge('Tool', values)).toBe('ask');
  }
});
