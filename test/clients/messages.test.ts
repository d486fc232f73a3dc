import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { parseAst } from 'vite';
import { expect, test } from 'vitest';
import { findOperation, OPERATIONS } from '../../src/catalogue/index.ts';

// A message is read through every interface, so it may not hold the syntax of one. That belongs in a `NextStep`.

const names = OPERATIONS.map(({ name }) => name);
const SYNTAX = {
  'a tool call': new RegExp(`\\b(${names.join('|')})\\([{…]`),
  "an operation's name": new RegExp(`\\b(${names.filter((name) => name.includes('_')).join('|')})\\b`),
  'a command': /`countersign [a-z]/,
  'a route': /\/api\/v1\/operations/,
};

/** The interfaces speak their own language, and the catalogue's descriptions refer to each other. */
const EXEMPT = /^(cli|mcp)\/|^catalogue\/(?!index|input\.)|^gumloop\/hosted-table/;

const ALLOWED = [
  // Not errors. Only someone at the server's terminal can act on them, so the command is the same for every reader.
  /^Started Countersign in the background|[Hh]eld since a restore|gives the cause\.$/,
  // Only one interface can meet these.
  /^There is no route|^From `countersign keys create`|so it is refused over HTTP/,
];

function* nodesIn(node) {
  if (typeof node !== 'object' || node === null) return;
  if (node.type) yield node;
  for (const child of Object.values(node)) yield* nodesIn(child);
}

function textOf({ type, value, quasis }) {
  if (type === 'TemplateLiteral') return quasis.map((part) => part.value.cooked).join('…');
  return type === 'Literal' && typeof value === 'string' ? value : '';
}

function syntaxIn(nodes) {
  return nodes
    .map(textOf)
    .filter((text) => /[ (]/.test(text) && !ALLOWED.some((pattern) => pattern.test(text)))
    .flatMap((text) =>
      Object.entries(SYNTAX).flatMap(([kind, pattern]) => (pattern.test(text) ? `${kind} in: ${text}` : [])),
    );
}

const parse = (code) => [...nodesIn(parseAst(code, { lang: 'ts' }))];
const FILES = readdirSync('src', { recursive: true })
  .filter((path) => path.endsWith('.ts'))
  .map((path) => ({ path, nodes: parse(readFileSync(`src/${path}`, 'utf8')) }));

test("no message outside an interface holds an interface's syntax", () => {
  const found = FILES.filter(({ path }) => !EXEMPT.test(path)).flatMap(({ path, nodes }) =>
    syntaxIn(nodes).map((each) => `${path} has ${each}`),
  );
  expect(found).toEqual([]);
});

test.each([
  'There is no run. list({type: "run"}) shows them.',
  'Use cancel_run first.',
  'Run `countersign stop`.',
  'POST /api/v1/operations/list',
])('the search finds the syntax in %j', (message) => {
  expect(syntaxIn(parse(`const message = ${JSON.stringify(message)};`))).toHaveLength(1);
});

test('every next step names an operation or a page that exists', () => {
  const steps = FILES.flatMap(({ nodes }) => nodes)
    .filter(({ type }) => type === 'ObjectExpression')
    .map(({ properties }) => Object.fromEntries(properties.map(({ key, value }) => [key?.name, value])))
    .filter(({ to, call, read }) => to && (call ?? read)?.type === 'Literal');
  expect(steps.length).toBeGreaterThan(30);
  const unknown = steps.flatMap(({ call, read, input }) => {
    if (read) return existsSync(`docs/${read.value}.md`) ? [] : read.value;
    const operation = findOperation(call.value);
    const keys = input?.properties?.map(({ key }) => key.name) ?? [];
    return operation && keys.every((key) => key in operation.input.shape) ? [] : `${call.value} ${keys}`;
  });
  expect(unknown).toEqual([]);
});
