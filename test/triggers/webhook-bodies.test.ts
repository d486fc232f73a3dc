import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseBody } from '../../src/triggers/body.ts';
import { timedServer } from './support.ts';

const FORM = 'application/x-www-form-urlencoded';
const MULTIPART = 'multipart/form-data; boundary=b';
/** Each character of `text` is one byte. */
const bytes = (text) => Buffer.from(text, 'latin1');
const part = (disposition, content, ...headers) =>
  ['--b', `Content-Disposition: form-data; ${disposition}`, ...headers, '', content, ''].join('\r\n');
const multipart = (...parts) => `${parts.join('')}--b--\r\n`;
const file = (filename) => ({ filename, content_type: 'text/plain', size: 1, base64: 'eA==' });

test.each([
  ['text/plain; charset=ISO-8859-1', 'J\xf6rg', 'Jörg'],
  ['text/xml;Charset="windows-1251"', '<a>\xc8\xe2\xe0\xed</a>', '<a>Иван</a>'],
  ['text/plain; charset=utf-16', '\xfe\xff\0h\0i', 'hi'],
  ['text/plain; charset=utf-16le', 'h\0i\0', 'hi'],
  ['application/json; charset=windows-1252', '{"price":"5 \x80"}', { price: '5 €' }],
  [`${FORM}; charset=ISO-8859-1`, 'n%E4me=J%F6rg+M&raw=\xe9', { näme: 'Jörg M', raw: 'é' }],
  [`${FORM}; charset=Shift_JIS`, 'a=%83e%83X%83g', { a: 'テスト' }],
  [FORM, '_charset_=windows-1252&a=%80', { _charset_: 'windows-1252', a: '€' }],
  [FORM, 'a=b=c&&d&e=%2B%0A%u00e9%&raw=\xc3\xa9', { a: 'b=c', d: '', e: '+\n%u00e9%', raw: 'é' }],
  [
    'image/png; charset=ISO-8859-1',
    '\x89P',
    { content_type: 'image/png; charset=ISO-8859-1', size: 2, base64: 'iVA=' },
  ],
])('a body of the type %s is read in its charset', async (type, body, expected) => {
  expect(await parseBody(bytes(body), type)).toEqual(expected);
});

test('each part is read in its own charset, or else in that of the form', async () => {
  const body = multipart(
    part('name="latin"', 'J\xf6rg', 'Content-Type: text/plain; charset=ISO-8859-1'),
    part('name="japanese"', '\x83e\x83X\x83g', 'content-type: text/plain; charset=Shift_JIS'),
    part('name="pr\xe9cis"', '5 \x80'),
    part('name="_charset_"', 'windows-1252'),
  );
  expect(await parseBody(bytes(body), MULTIPART)).toEqual({
    latin: 'Jörg',
    japanese: 'テスト',
    précis: '5 €',
    _charset_: 'windows-1252',
  });
});

test('parts are named as their senders really spell them', async () => {
  const body = multipart(
    part('name=text', 'plain'),
    part('name=a[0]', ''),
    part('NAME="say %22hi%22; ok"', 'quoted'),
    part('name="packed"', 'aGk=', 'Content-Transfer-Encoding: base64'),
    part("name=dotnet; filename=naive.txt; filename*=utf-8''na%C3%AFve.txt", 'x'),
    part('filename="C:\\tmp\\100%25 \\"a\\".txt"; name="windows"', 'x'),
  );
  expect(await parseBody(bytes(`A preamble.\r\n${body}An epilogue.`), 'Multipart/Form-Data; boundary="b"')).toEqual({
    text: 'plain',
    'a[0]': '',
    'say "hi"; ok': 'quoted',
    packed: 'hi',
    dotnet: file('naïve.txt'),
    windows: file('C:\\tmp\\100%25 "a".txt'),
  });
});

test.each([
  [MULTIPART, multipart(part('name="who"', 'J\xf6rg')), 'The field "who" is not UTF-8'],
  [MULTIPART, multipart(part('name=a', 'x', 'Content-Type: text/plain; charset=klingon')), '"klingon"'],
  [MULTIPART, multipart(part('name=a', '=E9', 'Content-Transfer-Encoding: quoted-printable')), 'quoted-printable'],
  [MULTIPART, multipart(part('filename=a', 'x')), 'no Content-Disposition with a name'],
  [MULTIPART, multipart(part('name=a', 'x').repeat(10_001)), 'more than 10000 fields'],
  ['multipart/form-data', multipart(part('name=a', 'x')), 'names no boundary'],
  [FORM, 'who=J%F6rg', 'The field "who" is not UTF-8'],
  ['application/json', '"J\xf6rg"', 'The request body is not UTF-8'],
])('what cannot be read is refused with the cause: %#', async (type, body, cause) => {
  await expect(parseBody(bytes(body), type)).rejects.toThrow(cause);
});

test('a multipart body that is cut short anywhere is refused', async () => {
  const body = multipart(part('name=a', 'one'), part('name=b; filename=c', 'two')).trimEnd();
  for (let length = 1; length < body.length; length++) {
    await expect(parseBody(bytes(body.slice(0, length)), MULTIPART)).rejects.toMatchObject({ code: 'invalid_request' });
  }
});

test('whatever fetch sends as a form arrives as it was given', async () => {
  const text = fc.string({ unit: 'grapheme' });
  const sizes = fc.oneof(fc.nat(100), fc.integer({ min: 65_000, max: 65_600 }), fc.nat(300_000));
  const property = fc.asyncProperty(text, sizes, async (note, size) => {
    const content = Buffer.alloc(size, '\r\n--\xff', 'latin1');
    const form = new FormData();
    form.append('file', new Blob([content], { type: 'image/png' }), 'é.png');
    form.append('note', note);
    const request = new Response(form);
    expect(await parseBody(Buffer.from(await request.arrayBuffer()), request.headers.get('content-type'))).toEqual({
      file: { filename: 'é.png', content_type: 'image/png', size, base64: content.toString('base64') },
      note,
    });
    expect(await parseBody(Buffer.from(String(new URLSearchParams({ note }))), FORM)).toEqual({ note });
  });
  await fc.assert(property, { seed: 7, numRuns: 150 });
});

test('a hosted form and a REST call honour a declared charset too', async () => {
  const server = await timedServer();
  const { id, triggers } = await server.publish(
    'name: Who\ntrigger: {form: {inputs: [{name: who}]}}\nsteps: [{id: one, set: 1}]\noutput: "{{ trigger.input.who }}"',
  );
  const post = (url, type, body) =>
    fetch(url, {
      method: 'POST',
      headers: { 'content-type': type, authorization: `Bearer ${server.token}` },
      body: bytes(body),
    });
  const [, field] = /name="([^"]*who)"/.exec(await (await fetch(triggers[0].url)).text());
  await post(triggers[0].url, `${FORM}; charset=ISO-8859-1`, `${field}=J%F6rg`);
  await server.settle();
  const [{ run_id }] = (await server.call('list_deliveries', { id })).items;
  expect((await server.call('fetch', { id: run_id })).output).toBe('Jörg');

  const call = (type) =>
    post(`${server.url}/api/v1/operations/run_workflow`, type, `{"id":"who","input":{"who":"J\xf6rg"},"confirm":true}`);
  expect(await (await call('application/json; charset=ISO-8859-1')).json()).toMatchObject({ output: 'Jörg' });
  expect((await call('application/json')).status).toBe(400);
});

test("a long run of spaces in a part's header is refused, and in a Content-Type is passed over", async () => {
  const spaces = ' '.repeat(70_000);
  await expect(parseBody(bytes(multipart(part(`name="a";${spaces}x`, '1'))), MULTIPART)).rejects.toThrow(
    /100 spaces in a row/,
  );
  expect(await parseBody(bytes('J\xf6rg'), `text/plain;${spaces}charset=latin1`)).toBe('Jörg');
});
