import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { onTestFinished } from 'vitest';
import { freshEnvironment, restClient, serverInProcess } from '../support/server.ts';

export const PASSWORD = 'a long enough password';

export const tokenOf = (url) => new URLSearchParams(new URL(url).hash.slice(1)).get('token');

/** What the web app does, without a browser: it keeps its cookie and sends its header. */
export function webClient(url, headers = {}) {
  const client = {
    cookie: '',
    async post(path, body = {}) {
      const response = await fetch(`${url}/${path}`, {
        method: 'POST',
        headers: { cookie: client.cookie, 'countersign-via': 'web', 'content-type': 'application/json', ...headers },
        body: JSON.stringify(body),
      });
      const pairs = [
        ...client.cookie.split('; '),
        ...response.headers.getSetCookie().map((line) => line.split(';')[0]),
      ];
      client.cookie = [...new Map(pairs.filter(Boolean).map((pair) => [pair.split('=')[0], pair])).values()].join('; ');
      const answer = await response.json();
      if (response.ok) return answer;
      const { status } = response;
      throw Object.assign(new Error(answer.error.message), answer.error, { status, headers: response.headers });
    },
    call: (name, input) => client.post(`api/v1/operations/${name}`, input),
    inSpace: (space) => Object.assign(webClient(url, { 'countersign-space': space }), { cookie: client.cookie }),
    /** A REST client with a new key of this person's. */
    key: async (scopes) => restClient(url, (await client.call('create_key', { name: 'test', scopes })).key),
  };
  return client;
}

export async function signedInOwner(server) {
  const web = webClient(server.url);
  await web.post('auth/link', { token: tokenOf((await server.call('create_sign_in_link')).url) });
  return web;
}

/** Has `admin` invite a person, who accepts and is then signed in. */
export async function joined(admin, email, roles) {
  const { url } = await admin.call('invite_person', { email, roles });
  const web = webClient(url.slice(0, url.indexOf('/invite#')));
  await web.post('auth/accept', { token: tokenOf(url), name: email.split('@')[0], password: PASSWORD });
  return web;
}

export async function keyOf(server, scopes) {
  return restClient(server.url, (await server.call('create_key', { name: 'test', scopes })).key);
}

export async function newSpace(server, name = 'Second') {
  const { id } = await server.call('create_space', { name });
  return restClient(server.url, server.token, { 'countersign-space': id });
}

/** The code of the fault that a call ends in. */
export const refusal = (calling) =>
  calling.then(
    () => 'let through',
    (error) => error.code,
  );

/** A server of the test's own on a free port. Gives its URL. */
export async function listening(handler) {
  const server = createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** A server behind a proxy that passes on only what lies under /tools/countersign. `url` is the public one. */
export async function serverUnderSubPath({ strips }) {
  const prefix = '/tools/countersign';
  const proxy = await listening((incoming, outgoing) => {
    if (!incoming.url.startsWith(`${prefix}/`)) return outgoing.writeHead(404).end();
    const path = strips ? incoming.url.slice(prefix.length) : incoming.url;
    const passed = request(server.url + path, { method: incoming.method, headers: incoming.headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(passed.on('error', () => outgoing.destroy()));
  });
  const environment = await freshEnvironment({ COUNTERSIGN_PUBLIC_URL: proxy + prefix });
  const server = await serverInProcess({ environment });
  return { ...server, ...restClient(proxy + prefix, server.token), directUrl: server.url };
}

/** The part of an MCP SDK's `authProvider` that stores what the client learns, here in `kept`. */
export function keepingIn(kept) {
  return {
    clientInformation: () => kept.client,
    saveClientInformation: (client) => Object.assign(kept, { client }),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => Object.assign(kept, { tokens }),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => Object.assign(kept, { verifier }),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => Object.assign(kept, { discovery }),
    redirectToAuthorization: (authorization) => Object.assign(kept, { authorization }),
  };
}
