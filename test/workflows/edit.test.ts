import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Edit } from '../../src/workflows/edit.ts';
import { Source } from '../../src/workflows/source.ts';
import { stepKinds } from '../support/step-kinds.ts';

const SHAPES = [
  (id) => [`- id: ${id}`, '  set:   { a:  1 }   # spaced'],
  (id) => [`- {id: ${id}, set: 'é😀'}`],
  (id) => ['-', `  id: ${id}`, '  set: |', '    - id: decoy', '', '    text'],
  (id) => [`-   id: "${id}"`, '    set:', '      steps:', `        - id: ${id}`],
  (id) => [`- id: ${id}`, '  for_each:', '    items: [1]', '    steps:', `    - id: ${id}_inner`, '      set: 1'],
];

const layouts = fc.record({
  steps: fc.array(
    fc.record({ shape: fc.nat(SHAPES.length - 1), gap: fc.constantFrom([], [''], ['# a note - with a dash']) }),
    { minLength: 2, maxLength: 6 },
  ),
  indent: fc.constantFrom('', '  ', '    '),
  newline: fc.constantFrom('\n', '\r\n'),
  head: fc.constantFrom('', '\uFEFF', '# top\n---\n'),
  tail: fc.constantFrom('', 'output: 1\n', '\n# end'),
});

/** The source as the text before, of and after each step. */
function lay({ steps, indent, newline, head, tail }) {
  const text = (lines) => lines.map((line) => (line ? indent + line : '') + newline).join('');
  const parts = steps.flatMap(({ shape, gap }, index) => [text(gap), text(SHAPES[shape](`s${index}`))]);
  return [`${head}name: A\nsteps:\n`.replaceAll('\n', newline), ...parts, tail.replaceAll('\n', newline)];
}

test('a step op changes no byte outside the step that it names', async () => {
  const actions = fc.constantFrom('replace', 'insert_before', 'insert_after', 'delete');
  const texts = fc.constantFrom(
    'id: fresh\nset: 2',
    '\n      - id: fresh\n        set: 2\n\n',
    '- id: fresh\r\n  set: 2\r\n',
  );
  await fc.assert(
    fc.asyncProperty(layouts, fc.nat(), actions, texts, async (layout, pick, action, text) => {
      const parts = lay(layout);
      const index = pick % layout.steps.length;
      const at = 2 * index + 2;
      const fresh = `${layout.indent}- id: fresh${layout.newline}${layout.indent}  set: 2${layout.newline}`;
      const middle = { replace: fresh, insert_before: fresh + parts[at], insert_after: parts[at] + fresh, delete: '' }[
        action
      ];
      const edit = await new Edit(parts.join('')).apply(
        [{ step: `s${index}`, action, text: action === 'delete' ? undefined : text }],
        stepKinds,
      );
      expect(edit.text).toBe(parts.with(at, middle).join(''));
    }),
    { seed: 1, numRuns: 600 },
  );
});

test('find and replace is literal, and changes only its one match', async () => {
  await fc.assert(
    fc.asyncProperty(
      layouts,
      fc.string({ unit: fc.constantFrom('$&', '$1', '\\', 'x', '😀') }),
      async (layout, replace) => {
        const text = lay(layout).join('');
        expect((await new Edit(text).apply([{ find: 'name: A', replace }], stepKinds)).text).toBe(
          text.split('name: A').join(replace),
        );
      },
    ),
    { seed: 2, numRuns: 200 },
  );
});

test.each([
  ['    params:\n      a: 1 # one\n', '    params:\n      a: 1 # one\n      method: GET\n      flag: "true"\n'],
  [
    '    params:\n      a: |\n        text\n    if: x\n',
    '    params:\n      a: |\n        text\n      method: GET\n      flag: "true"\n    if: x\n',
  ],
  ['    params: { a: 1 }\n', '    params: { a: 1, method: GET, flag: "true" }\n'],
  ['    params: {}', '    params: {method: GET, flag: "true"}'],
  ['    params:\n', '    params: { method: GET, flag: "true" }\n'],
  ['    if: x', '    if: x\n    params:\n      method: GET\n      flag: "true"\n'],
  ['    <<: { params: { a: 1 } }\n', '    <<: { params: { a: 1 } }\n'],
])('defaults are added to %j and nothing else moves', (before, after) => {
  const head = 'steps:\n  - id: a\n';
  const edit = Edit.whole(head + before);
  edit.fillDefaults(new Source(edit.text), [{ id: 'a', at: ['steps', 0], defaults: { method: 'GET', flag: 'true' } }]);
  expect(edit.text).toBe(head + after);
});

test('a step of very many lines can be put in', async () => {
  const text = `id: a\nset: |\n${' x\n'.repeat(140_000)}`;
  const edit = await new Edit('steps:\n- id: a\n  set: 1\n').apply([{ step: 'a', action: 'replace', text }], stepKinds);
  expect(edit.text).toBe(`steps:\n- id: a\n  set: |\n${'   x\n'.repeat(140_000)}`);
});
