import fc from 'fast-check';
import { expect, test } from 'vitest';
import { merge, shortenable } from '../../src/core/cuts.ts';
import { parseJson, stringifyJson } from '../../src/core/json.ts';
import { inFull, pageOf, pageOfRows } from '../../src/core/page.ts';
import { fitResult } from '../../src/mcp/fit.ts';

const LIMIT = 20_000;

/** Every page as an MCP client gets it: fitted by the server, sent as JSON, and fitted again by the thin client. */
function everyPage(handler) {
  const pages = [];
  for (let cursor; cursor !== null; cursor = pages.at(-1).next_cursor ?? null) {
    const page = fitResult(parseJson(stringifyJson(fitResult(handler(cursor), LIMIT))), LIMIT, 'Ask for less.');
    expect(stringifyJson(page).length).toBeLessThanOrEqual(LIMIT);
    pages.push(page);
  }
  return pages;
}

const text = fc
  .tuple(fc.constantFrom('a', '"', '\u0001', '語', '😀'), fc.oneof(fc.nat(50), fc.nat(3_000), fc.nat(30_000)))
  .map(([character, count]) => character.repeat(count));

test('pages give every item once, whatever the sizes of the items and of what stands beside them', () => {
  fc.assert(
    fc.property(fc.array(text, { maxLength: 30 }), text, fc.boolean(), (values, beside, shortensItemsFirst) => {
      const rows = values.map((value, index) => ({ id: String(900 - index), value }));
      const items = everyPage((cursor) => {
        const rest = rows.filter(({ id }) => !cursor || id < cursor).slice(0, 11);
        const views = rest.map((row) => shortenable({ ...row }, ['value'], { shortened: true }));
        return merge(pageOfRows(views, 10, { shortensItemsFirst }), shortenable({ beside }, ['beside']));
      }).flatMap((page) => page.items);
      expect(items.map(({ id }) => id)).toEqual(rows.map(({ id }) => id));
      expect(items.map((item) => item.shortened ?? false)).toEqual(items.map(({ value }, at) => value !== values[at]));
      const undeclared = everyPage((cursor) => ({ ...pageOf(rows, cursor), beside })).flatMap((page) => page.items);
      expect(undeclared.map(({ id }) => id)).toEqual(rows.map(({ id }) => id));
    }),
    { numRuns: 25 },
  );
});

test('the pieces of a long value join to the whole, and none ends in half a character', () => {
  const value = { id: 2n ** 64n, text: '😀"\u0001語'.repeat(10_000) };
  const pieces = everyPage((cursor) => inFull('output', value, cursor)).map((page) => page.text);
  expect(parseJson(pieces.join(''))).toEqual(value);
  expect(pieces.filter((piece) => !piece.isWellFormed())).toEqual([]);
});

test('the limit counts characters, and a result within it is not touched', () => {
  const output = '語'.repeat(LIMIT - 20);
  expect(fitResult(shortenable({ output }, ['output']), LIMIT, 'Ask for less.')).toEqual({ output });
});

test('ids, states, cursors and errors survive in a result that declares nothing', () => {
  const noise = Object.fromEntries(Array.from({ length: 2_000 }, (_, n) => [`field${n}`, 'x'.repeat(100)]));
  const essentials = { id: 's1', state: 'failed', next_cursor: 'c'.repeat(500), error: { code: 'app_error' } };
  const fitted = fitResult({ ...noise, ...essentials, session: { ...noise, ...essentials } }, LIMIT, 'Ask for less.');
  expect(fitted).toMatchObject({ ...essentials, session: essentials, omitted: [expect.stringContaining('for less')] });
  expect(stringifyJson(fitted).length).toBeLessThanOrEqual(LIMIT);
});

test('the part of a large value that is cut off is never read', () => {
  const rows = Array(100_000).fill({ text: 'x'.repeat(1_000) });
  Object.defineProperty(rows, 1_000, { get: () => expect.unreachable('A row far beyond the limit was read.') });
  const fitted = fitResult(shortenable({ output: { rows } }, ['output'], { shortened: true }), LIMIT);
  expect([fitted.shortened, fitted.output.rows.at(-1)]).toEqual([true, expect.stringMatching(/999\d\d more items/)]);
});
