import { expect, test } from 'vitest';
import { parseJson } from '../../src/core/json.ts';
import { JsonText } from '../../src/core/json-text.ts';

test('the ranges of a large value join to its JSON, wherever the blocks end', async () => {
  const rows = Array.from({ length: 20_000 }, (_, id) => ({ id: 2n ** 60n + BigInt(id), name: `é"${id}` }));
  const value = { text: `x${'😀'.repeat(300_000)}`, rows, empty: [], absent: undefined };
  const text = await JsonText.of(value);
  let joined = '';
  while (joined.length < text.length) joined += text.slice(joined.length, joined.length + 99_991);
  expect(parseJson(joined)).toEqual(value);
});
