import { expect, test } from 'vitest';
import { send } from '../../src/connections/outbound.ts';
import { faultOf, service } from '../support/service.ts';

const CREDENTIALS = { headers: { Authorization: 'Bearer the-key' }, query: { key: 'the-key' } };
const bound = ({ url }) => ({ origins: [url], credentials: () => CREDENTIALS });
const redirect = (status, location) => ({ status, headers: { location } });

test('credentials are added at their own origin, over whatever the request says', async () => {
  const a = await service(() => ({ status: 418, body: 'tea' }));
  const response = await send(bound(a), {
    method: 'GET',
    url: `${a.url}/x?key=mine&q=1`,
    headers: { AUTHORIZATION: 'mine' },
  });
  expect([response.status, String(response.body)]).toEqual([418, 'tea']);
  expect(a.requests).toMatchObject([{ url: '/x?key=the-key&q=1', headers: { authorization: 'Bearer the-key' } }]);
});

test("a cookie that is a credential joins the request's own", async () => {
  const a = await service();
  const reach = { origins: [a.url], credentials: () => ({ headers: { Cookie: 'key=secret' } }) };
  await send(reach, { method: 'GET', url: a.url, headers: { cookie: 'region=eu' } });
  expect(a.requests[0].headers.cookie).toBe('key=secret; region=eu');
});

test('a request with credentials goes to no other origin', async () => {
  const [a, b] = [await service(), await service()];
  for (const url of [b.url, b.url.replace('//', `//${a.url.slice(7)}@`)]) {
    expect(await faultOf(send(bound(a), { method: 'GET', url }))).toMatchObject({
      code: 'credential_destination',
      uncertain: false,
    });
  }
  expect(b.requests).toEqual([]);
});

test('a private address that no connection names is refused, however it is spelt', async () => {
  const a = await service();
  for (const host of ['127.0.0.1', 'localhost', '2130706433', '0x7f.1', '[::ffff:127.0.0.1]']) {
    const fault = await faultOf(send({ origins: [] }, { method: 'POST', url: a.url.replace('127.0.0.1', host) }));
    expect(fault, host).toMatchObject({ code: 'private_address', uncertain: false });
  }
  expect(a.requests).toEqual([]);
});

test('a redirect to a private address is refused, and leaves a write in doubt', async () => {
  const b = await service();
  const a = await service(() => redirect(302, `${b.url}/result`));
  expect(await faultOf(send(bound(a), { method: 'POST', url: a.url }))).toMatchObject({
    code: 'private_address',
    uncertain: true,
  });
  expect(b.requests).toEqual([]);
});

test("a request's own headers and body do not follow a redirect to another origin", async () => {
  const b = await service();
  const a = await service(({ path }) => redirect(Number(path.slice(1)), b.url));
  const reach = { origins: [a.url, b.url] };
  const own = { headers: { 'x-secret': 'mine' }, body: 'mine' };
  expect((await faultOf(send(reach, { method: 'POST', url: `${a.url}/307`, ...own }))).code).toBe('redirected');
  await send(reach, { method: 'POST', url: `${a.url}/303`, ...own });
  await send(reach, { method: 'GET', url: `${a.url}/302`, ...own });
  expect(b.requests.map(({ method, headers, text }) => [method, headers['x-secret'], text])).toEqual(
    Array(2).fill(['GET', undefined, '']),
  );
});

test('within an origin, 307 repeats a write and 303 reads its result with the same headers', async () => {
  const a = await service(({ path }) => (path === '/end' ? { body: 'done' } : redirect(Number(path.slice(1)), '/end')));
  for (const status of [307, 303]) {
    await send(bound(a), {
      method: 'POST',
      url: `${a.url}/${status}`,
      headers: { 'X-Version': '2', 'Content-Type': 'text/plain' },
      body: 'once',
    });
  }
  const ends = a.requests.filter(({ path }) => path === '/end');
  expect(
    ends.map(({ method, text, headers }) => [
      method,
      text,
      headers.authorization,
      headers['x-version'],
      headers['content-type'],
    ]),
  ).toEqual([
    ['POST', 'once', 'Bearer the-key', '2', 'text/plain'],
    ['GET', '', 'Bearer the-key', '2', undefined],
  ]);
});

test.each([
  ['DELETE', 301, '/end', ['DELETE', 'once']],
  ['PUT', 301, '/end', ['PUT', 'once']],
  ['PATCH', 308, '/end', ['PATCH', 'once']],
  ['DELETE', 303, '/end', ['GET', '']],
  ['POST', 302, '/end', ['GET', '']],
])('a %s answered by %i to %s goes on as %j', async (method, status, location, sent) => {
  const a = await service(({ path }) => (path === '/start' ? redirect(status, location) : { body: 'done' }));
  expect((await send(bound(a), { method, url: `${a.url}/start`, body: 'once' })).status).toBe(200);
  expect(a.requests.slice(1).map(({ method, text }) => [method, text])).toEqual([sent]);
});

test.each([
  ['POST', 301, '/end', false],
  ['POST', 302, '/start/?key=the-key', false],
  ['DELETE', 302, '/', true],
  ['PUT', 302, '/login', true],
])('a %s answered by %i to %s fails, and is not sent again', async (method, status, location, uncertain) => {
  const a = await service(() => redirect(status, location));
  const fault = await faultOf(send(bound(a), { method, url: `${a.url}/start`, body: 'once' }));
  expect(fault).toMatchObject({ code: 'redirected', uncertain, details: { status } });
  expect(fault.message).toContain(`redirect to ${a.url}${location.split('?')[0]},`);
  expect(a.requests).toHaveLength(1);
});

test('a write that has moved to another origin fails, and reaches nothing there', async () => {
  const b = await service();
  const a = await service(({ path }) => redirect(Number(path.slice(1)), b.url + path));
  for (const [method, status] of [
    ['DELETE', 301],
    ['POST', 302],
    ['PUT', 308],
  ]) {
    const fault = await faultOf(send({ origins: [a.url, b.url] }, { method, url: `${a.url}/${status}` }));
    expect(fault).toMatchObject({ code: 'redirected', uncertain: false });
  }
  expect(b.requests).toEqual([]);
});

test('a redirect that loops, or leads out of HTTP, is given as it came', async () => {
  const a = await service(({ path }) => redirect(302, path === '/loop' ? '/loop' : 'mailto:someone@example.com'));
  expect((await send(bound(a), { method: 'GET', url: `${a.url}/loop` })).status).toBe(302);
  expect(a.requests).toHaveLength(6);
  expect((await send(bound(a), { method: 'POST', url: a.url })).status).toBe(302);
});

test('a reply over the limit, or too late, is a fault whose outcome is unknown', async () => {
  const a = await service(({ path }) => (path === '/large' ? { body: 'x'.repeat(64 * 1024 * 1024 + 1) } : undefined));
  expect(await faultOf(send(bound(a), { method: 'GET', url: `${a.url}/large` }))).toMatchObject({
    code: 'too_large',
    uncertain: true,
  });
  expect((await send(bound(a), { method: 'GET', url: `${a.url}/large`, maxBytes: 65 * 1024 * 1024 })).status).toBe(200);

  const giveUp = new AbortController();
  a.interfere = () => void giveUp.abort();
  expect(await faultOf(send(bound(a), { method: 'POST', url: a.url, signal: giveUp.signal }))).toMatchObject({
    code: 'timed_out',
    uncertain: true,
  });
  expect((await faultOf(send(bound(a), { method: 'GET', url: a.url, timeoutMs: 50 }))).code).toBe('timed_out');
});

test('what never left is certain', async () => {
  const a = await service();
  const post = (rest) => faultOf(send(bound(a), { method: 'POST', url: a.url, ...rest }));
  expect(await post({ url: 'ftp://example.com' })).toMatchObject({ code: 'invalid_url', uncertain: false });
  expect(await post({ headers: { 'x-a': 'one\r\nx-b: two' } })).toMatchObject({
    code: 'invalid_request',
    uncertain: false,
  });
  expect(await post({ timeoutMs: 0 })).toMatchObject({ code: 'timed_out', uncertain: false });
  expect(a.requests).toEqual([]);
  const closed = await service();
  closed.close();
  expect(await faultOf(send(bound(closed), { method: 'POST', url: closed.url }))).toMatchObject({
    code: 'unreachable',
    uncertain: false,
  });
});
