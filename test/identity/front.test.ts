import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { OPERATIONS } from '../../src/catalogue/index.ts';
import { freshEnvironment, restClient, serverInProcess } from '../support/server.ts';
import { refusal, serverUnderSubPath, signedInOwner, tokenOf, webClient } from './support.ts';

/** Goes to the test's own server whatever its Host says, which `fetch` cannot do. */
async function send(url, headers = {}, method = 'POST') {
  const [response] = await once(request(url, { method, headers }).end(), 'response');
  const body = await text(response);
  const code = response.headers['content-type'] === 'application/json' ? JSON.parse(body).error?.code : undefined;
  return { status: response.statusCode, headers: response.headers, code };
}

test('a Host that is not ours is refused, with a credential too', async () => {
  const server = await serverInProcess({
    environment: await freshEnvironment({
      COUNTERSIGN_PUBLIC_URL: 'https://flows.example.com',
      COUNTERSIGN_ALLOWED_HOSTS: 'countersign, Other.example.com:7878',
    }),
  });
  const authorization = `Bearer ${server.token}`;
  for (const host of [
    'rebound.example.com',
    'localhost.example.com',
    '127.0.0.1.example.com',
    'flows.example.com.example.org',
  ]) {
    for (const path of ['/api/v1/operations/whoami', '/mcp', '/auth/link', '/']) {
      expect(await send(server.url + path, { host, authorization })).toMatchObject({
        status: 403,
        code: 'host_not_allowed',
      });
    }
  }
  for (const host of [
    'flows.example.com',
    'localhost:1',
    '[::1]:1',
    '192.0.2.1',
    'countersign:7878',
    'other.example.com',
  ]) {
    expect([host, (await send(`${server.url}/api/v1/operations/whoami`, { host, authorization })).status]).toEqual([
      host,
      200,
    ]);
  }
});

test('an Origin that is not ours is refused, with a key or a cookie', async () => {
  const server = await serverInProcess();
  const { cookie } = await signedInOwner(server);
  for (const credential of [{ authorization: `Bearer ${server.token}` }, { cookie, 'countersign-via': 'web' }]) {
    for (const origin of ['https://example.com', 'http://127.0.0.1:1', 'null']) {
      for (const path of ['/api/v1/operations/whoami', '/mcp']) {
        expect(await send(server.url + path, { ...credential, origin })).toMatchObject({ code: 'origin_not_allowed' });
      }
    }
    expect((await send(`${server.url}/api/v1/operations/whoami`, { ...credential, origin: server.url })).status).toBe(
      200,
    );
  }
});

test("a cookie changes nothing without the web app's header, and never opens /mcp", async () => {
  const server = await serverInProcess();
  const { cookie } = await signedInOwner(server);
  for (const method of ['POST', 'PATCH', 'DELETE']) {
    expect(await send(`${server.url}/api/v1/operations/whoami`, { cookie }, method)).toMatchObject({
      code: 'forbidden',
    });
  }
  for (const route of ['link', 'sign-in', 'sign-out', 'accept', 'consent']) {
    expect(await send(`${server.url}/auth/${route}`, { cookie })).toMatchObject({ code: 'forbidden' });
  }
  expect((await send(`${server.url}/mcp`, { cookie, 'countersign-via': 'web' })).status).toBe(401);
});

test("a proxy's own password does not displace the cookie or the policy", async () => {
  const server = await serverInProcess();
  const { cookie } = await signedInOwner(server);
  const headers = { cookie, 'countersign-via': 'web', authorization: 'Basic YTpi' };
  const answer = await send(`${server.url}/api/v1/operations/whoami`, headers);
  expect(answer).toMatchObject({ status: 200, headers: { 'content-security-policy': expect.any(String) } });
});

test('without a credential only /healthz and webhooks answer, under any name', async () => {
  const server = await serverInProcess();
  const { triggers } = await server.publish('name: Hook\ntrigger:\n  webhook: {}\nsteps:\n  - id: a\n    set: 1\n');
  const elsewhere = { host: 'tunnel.example.com', origin: 'https://example.com' };
  expect((await send(triggers[0].url, elsewhere)).status).toBe(202);
  expect((await send(`${server.url}/healthz`, elsewhere, 'GET')).status).toBe(200);
  for (const path of [
    '/api/v1/openapi.json',
    '/api/v1/events',
    '/api/v1/agents',
    '/%61pi/v1/openapi.json',
    '/mcp',
    '/mcp/a',
  ]) {
    for (const headers of [{}, { authorization: 'Bearer wrong' }, { cookie: 'a=b' }]) {
      expect([path, (await send(server.url + path, headers, 'GET')).status]).toEqual([path, 401]);
    }
  }
});

test('pages get a strict policy, and the cookie is closed to scripts, to other paths and to plain HTTP', async () => {
  const environment = await freshEnvironment({ COUNTERSIGN_PUBLIC_URL: 'https://example.com/flows' });
  const server = await serverInProcess({ environment });
  const { headers } = await send(`${server.url}/sign-in`, {}, 'GET');
  expect(headers['content-security-policy']).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
  expect(headers['content-security-policy']).not.toMatch(/unsafe|\*/);
  expect(headers['x-content-type-options']).toBe('nosniff');

  const body = JSON.stringify({ token: tokenOf((await server.call('create_sign_in_link')).url) });
  const response = await fetch(`${server.url}/auth/link`, {
    method: 'POST',
    headers: { 'countersign-via': 'web' },
    body,
  });
  expect(response.headers.getSetCookie()[0].split('; ')).toEqual(
    expect.arrayContaining(['Path=/flows/', 'HttpOnly', 'Secure', 'SameSite=Lax']),
  );
});

test.each([true, false])(
  'under a sub-path (stripped by the proxy: %s) the browser and local clients both work',
  async (strips) => {
    const server = await serverUnderSubPath({ strips });
    expect((await server.call('create_sign_in_link')).url).toContain(`${server.url}/sign-in#`);
    expect(await (await signedInOwner(server)).call('whoami')).toMatchObject({ id: 'owner' });
    expect(await restClient(server.directUrl, server.token).call('whoami')).toMatchObject({ id: 'owner' });
    expect((await send(`${server.url}/api/v1/operations/whoami`)).status).toBe(401);
  },
);

test('behind a trusted proxy, attempts are counted by the address that the proxy saw', async () => {
  const server = await serverInProcess({ environment: await freshEnvironment({ COUNTERSIGN_TRUSTED_PROXIES: '1' }) });
  const guess = (forwarded) =>
    refusal(webClient(server.url, { 'x-forwarded-for': forwarded }).post('auth/link', { token: 'a' }));
  await Promise.all(Array.from({ length: 20 }, (_, n) => guess(`198.51.100.${n}, 192.0.2.1`)));
  expect([await guess('192.0.2.1'), await guess('192.0.2.2')]).toEqual(['rate_limited', 'invalid_link']);
});

test('every error has one shape, for an unknown route and a bad body too', async () => {
  const server = await serverInProcess();
  const post = async (path, body) =>
    (
      await fetch(server.url + path, { method: 'POST', headers: { authorization: `Bearer ${server.token}` }, body })
    ).json();
  expect(await post('/nowhere')).toEqual({
    error: { code: 'not_found', message: expect.stringContaining('POST /nowhere') },
  });
  expect((await post('/api/v1/operations/whoam')).error.message).toContain('whoami');
  expect((await post('/api/v1/operations/whoami', '{')).error.code).toBe('invalid_json');
  expect((await post('/api/v1/operations/whoami', '[]')).error.code).toBe('invalid_request');
  expect(await post('/api/v1/operations/whoami', '\ufeff{}')).toMatchObject({ id: 'owner' });
});

test('the OpenAPI document describes every operation, with its scope and arguments', async () => {
  const server = await serverInProcess();
  const response = await fetch(`${server.url}/api/v1/openapi.json`, {
    headers: { authorization: `Bearer ${server.token}` },
  });
  const { paths, servers } = await response.json();
  expect(servers).toEqual([{ url: server.url }]);
  const { '/api/v1/files': upload, '/api/v1/files/{id}': download, ...operations } = paths;
  expect([Object.keys(upload), Object.keys(download)]).toEqual([['post'], ['get']]);
  expect(Object.values(operations).map(({ post }) => post.operationId)).toEqual(OPERATIONS.map(({ name }) => name));
  const { security, requestBody } = paths['/api/v1/operations/publish'].post;
  expect(security).toEqual([{ key: ['author'] }]);
  expect(requestBody.content['application/json'].schema.required).toEqual(['id', 'expected']);
});
