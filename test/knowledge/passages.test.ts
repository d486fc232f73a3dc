import { expect, test } from 'vitest';
import { passageBatches } from '../../src/documents/passages.ts';
import { docx, pdf } from '../support/documents.ts';

async function passagesOf(filename, content) {
  const { batches } = await passageBatches(
    { filename, content_type: '', bytes: Buffer.from(content) },
    'scope',
    filename,
  );
  return batches.flatMap((batch) => JSON.parse(batch)).map(({ heading, page, text }) => [heading, page, text]);
}

test('a passage keeps its headings or its page', async () => {
  const markdown =
    'Intro\r\n\r\nShop\r\n====\r\n## Returns\r\nWithin 30 days.\r\n```\r\n# code\r\n```\r\n## Closed on Sundays\r\n';
  expect(await passagesOf('a.md', markdown)).toEqual([
    [null, null, 'Intro'],
    ['Shop > Returns', null, 'Within 30 days.\n```\n# code\n```'],
    ['Shop > Closed on Sundays', null, 'Closed on Sundays'],
  ]);
  expect(await passagesOf('a.html', '<h1 id="a">Shop</h1><h2><b>Hours</b></h2><p>Nine to five.</p>')).toEqual([
    ['Shop > Hours', null, 'Nine to five.'],
  ]);
  expect(await passagesOf('a.pdf', pdf([['One'], null, ['Three']]))).toEqual([
    [null, 1, 'One'],
    [null, 3, 'Three'],
  ]);
  expect(await passagesOf('a.docx', docx(['Hello']))).toEqual([[null, null, 'Hello']]);
  const rows = await passagesOf('a.csv', `sku,price\n${'A-1,20\n'.repeat(400)}`);
  expect(rows.map(([heading, , text]) => [heading, text.endsWith('A-1,20')])).toEqual(
    Array(3).fill(['sku,price', true]),
  );
});

test.each([
  ['a title', 'Price list,,\n,,\nsku,price,stock\nA-1,20,3\n', 'sku,price,stock'],
  ["Excel's line for the separator", 'sep=;\n"sku";"price"\nA-1;20\n', 'sku,price'],
  ['no clear names', '1,2\n3,4\n', '1,2'],
])("a table with %s has its columns' names as its heading", async (_, content, heading) => {
  expect(await passagesOf('a.csv', content)).toEqual([[heading, null, content.trim()]]);
});

test('the words of a JSON file are those that its escapes spell', async () => {
  const json = String.raw`{"a": "R\u00fcckgabe\nform \ud83d\ude00", "b": "C:\\new \"x\" \u0000\ud83d"}`;
  expect(await passagesOf('a.json', json)).toEqual([
    [null, null, String.raw`{"a": "${'Rückgabe form 😀'}", "b": "C:\\new \"x\"  ${'\ufffd'}"}`],
  ]);
});

test.each([
  ['sentences', 'This sentence has some words. '.repeat(200), /words\.$/],
  ['Chinese', '这是一个句子。'.repeat(600), /。$/],
  ['one word', '😀'.repeat(3_000), /😀$/],
])('a long text of %s is cut at its borders, and loses nothing', async (_, text, ending) => {
  const texts = (await passagesOf('a.txt', text)).map((passage) => passage[2]);
  expect(texts.filter((each) => each.length > 1_200 || !ending.test(each))).toEqual([]);
  expect(texts.join('').replaceAll(' ', '')).toBe(text.replaceAll(' ', ''));
});
