import { copyFileSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { runCli } from '../support/cli.ts';
import { freshEnvironment, scratch } from '../support/server.ts';
import { keeping, timedServer } from '../triggers/support.ts';
import { contentsOf } from './support.ts';

const [OLD, NEW] = ['a'.repeat(64), 'b'.repeat(64)];
const sealedIn = async ({ services }) => JSON.stringify(await contentsOf(services.store)).match(/sealed:[\w+/]{30,}/g);

test('rotation seals everything anew, and connections, webhooks and MCP clients go on working', async () => {
  const first = await timedServer();
  await first.call('create_connection', { app: 'webhook', name: 'out', settings: { secret: 'hush-hush-hush' } });
  await first.call('update_profile', { name: 'sealed:name' });
  const { id, triggers } = await first.publish(keeping('webhook'));
  const client = { redirect_uris: ['https://example.com/back'], token_endpoint_auth_method: 'client_secret_post' };
  const registration = await fetch(`${first.url}/auth/oauth2/register`, {
    method: 'POST',
    body: JSON.stringify(client),
  });
  const { client_id, client_secret } = await registration.json();
  const before = await sealedIn(first);
  expect((await runCli(first.environment, ['rotate-key'])).error.code).toBe('already_running');
  await first.stop();

  const { json } = await runCli(first.environment, ['rotate-key']);
  expect(json.resealed).toBe(before.length + 1);
  expect(readFileSync(json.key_file, 'utf8')).not.toBe(readFileSync(json.old_key_file, 'utf8'));
  const server = await first.restart();
  expect((await sealedIn(server)).filter((sealed) => before.includes(sealed))).toEqual([]);
  expect(await server.services.apps.connections('1')).toContainEqual(
    expect.objectContaining({ name: 'out', settings: { secret: 'hush-hush-hush' } }),
  );
  expect(JSON.stringify(await server.call('whoami'))).toContain('sealed:name');
  expect(JSON.stringify(await server.call('fetch', { id }))).toContain(new URL(triggers[0].url).pathname);
  const revoke = async (secret) => {
    const body = new URLSearchParams({ client_id, client_secret: secret, token: 'cs_refresh_unknown' });
    return (await fetch(`${server.url}/auth/oauth2/revoke`, { method: 'POST', body })).text();
  };
  expect(await revoke('wrong')).toContain('invalid_client');
  expect(await revoke(client_secret)).not.toMatch(/invalid_client|internal|server_error/);
});

test('a rotation that is cut short on either side of its commit loses nothing', async () => {
  const first = await timedServer();
  const { environment } = first;
  const next = join(environment.COUNTERSIGN_HOME, 'secret.key.next');
  writeFileSync(next, NEW);
  await (await first.restart()).stop();

  const { key_file, old_key_file } = (await runCli(environment, ['rotate-key'])).json;
  renameSync(key_file, next);
  renameSync(old_key_file, key_file);
  await expect(first.restart()).rejects.toMatchObject({ next: [{ command: 'rotate-key' }] });
  expect((await runCli(environment, ['rotate-key'])).json.resealed).toBe(0);
  await first.restart();
});

test('a key that is a setting is rotated to another, and a process with the old one is refused', async () => {
  const environment = await freshEnvironment({ COUNTERSIGN_SECRET_KEY: OLD });
  await (await timedServer({ environment })).stop();
  expect((await runCli(environment, ['rotate-key'])).error.message).toContain('COUNTERSIGN_NEW_SECRET_KEY');
  expect((await runCli({ ...environment, COUNTERSIGN_NEW_SECRET_KEY: 'short' }, ['rotate-key'])).code).toBe(2);
  expect((await runCli({ ...environment, COUNTERSIGN_NEW_SECRET_KEY: NEW }, ['rotate-key'])).code).toBe(0);
  await expect(timedServer({ environment })).rejects.toMatchObject({ code: 'wrong_secret_key' });
  await timedServer({ environment: { ...environment, COUNTERSIGN_SECRET_KEY: NEW } });
});

if (inject('postgres'))
  test('a second data folder on one Postgres needs its key, and cannot rotate it', async () => {
    const server = await timedServer();
    const environment = { ...server.environment, COUNTERSIGN_HOME: join(scratch(), 'second') };
    await expect(timedServer({ environment })).rejects.toMatchObject({ code: 'wrong_secret_key' });
    copyFileSync(
      join(server.environment.COUNTERSIGN_HOME, 'secret.key'),
      join(environment.COUNTERSIGN_HOME, 'secret.key'),
    );
    expect((await runCli(environment, ['rotate-key'])).error.code).toBe('already_running');
    await timedServer({ environment });
  });
