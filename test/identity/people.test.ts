import { expect, test } from 'vitest';
import { fakeClock } from '../support/clock.ts';
import { serverInProcess } from '../support/server.ts';
import { joined, keyOf, newSpace, PASSWORD, refusal, signedInOwner, tokenOf, webClient } from './support.ts';

const MINUTE = 60_000;
const signIn = async (server, email, password = PASSWORD) => {
  const web = webClient(server.url);
  await web.post('auth/sign-in', { email, password });
  return web;
};

test("the owner's link signs in once, and a GET does not use it up", async () => {
  const server = await serverInProcess();
  const { url } = await server.call('create_sign_in_link', { next: '/runs' });
  expect(url).toMatch(/\/sign-in#token=[\w-]{43}&next=%2Fruns$/);
  await fetch(url);
  await fetch(`${server.url}/auth/link?token=${tokenOf(url)}`);

  const browsers = [webClient(server.url), webClient(server.url), webClient(server.url)];
  const outcomes = await Promise.all(browsers.map((web) => refusal(web.post('auth/link', { token: tokenOf(url) }))));
  expect(outcomes.toSorted()).toEqual(['invalid_link', 'invalid_link', 'let through']);
  const web = browsers[outcomes.indexOf('let through')];
  expect(await web.call('whoami')).toMatchObject({ id: 'owner', roles: ['admin'], has_password: false });

  const { cookie } = web;
  await web.post('auth/sign-out');
  web.cookie = cookie;
  expect(await refusal(web.call('whoami'))).toBe('unauthenticated');
});

test("only the owner's token makes the owner's link, and only to a page of the app", async () => {
  const server = await serverInProcess();
  const key = await keyOf(server, ['read', 'author', 'run', 'approve', 'admin']);
  const admin = await joined(server, 'admin@example.com', ['admin']);
  for (const client of [key, admin]) {
    expect(await refusal(client.call('create_sign_in_link'))).toBe('forbidden');
    expect(await refusal(client.call('create_reset_link', { id: 'owner' }))).toBe('forbidden');
  }
  for (const next of ['//example.com', '/\\example.com', 'https://example.com']) {
    expect(await refusal(server.call('create_sign_in_link', { next }))).toBe('invalid_request');
  }
});

test('links expire, and one kind does not stand in for another', async () => {
  const clock = fakeClock();
  const server = await serverInProcess({ clock });
  const web = webClient(server.url);
  const owner = tokenOf((await server.call('create_sign_in_link')).url);
  const invitation = tokenOf((await server.call('invite_person', { email: 'a@example.com', roles: ['viewer'] })).url);
  expect(await refusal(web.post('auth/link', { token: invitation }))).toBe('invalid_link');
  expect(await refusal(web.post('auth/accept', { token: owner, password: PASSWORD }))).toBe('invalid_link');
  clock.move(10 * MINUTE);
  expect(await refusal(web.post('auth/link', { token: owner }))).toBe('invalid_link');
  expect(await web.post('auth/invitation', { token: invitation })).toMatchObject({ email: 'a@example.com' });
  clock.move(7 * 24 * 60 * MINUTE);
  expect(await refusal(web.post('auth/invitation', { token: invitation }))).toBe('invalid_link');
});

test('an invited person joins, signs in with their password, and is found as an approver', async () => {
  const server = await serverInProcess();
  const { url } = await server.call('invite_person', {
    email: ' Finance@Example.com ',
    roles: ['approver', 'builder'],
  });
  const token = tokenOf(url);
  const web = webClient(server.url);
  expect((await server.call('list_people')).items.at(-1)).toMatchObject({
    email: 'finance@example.com',
    state: 'invited',
  });
  expect(await web.post('auth/invitation', { token })).toEqual({
    kind: 'invitation',
    email: 'finance@example.com',
    space_name: 'Main',
    roles: ['builder', 'approver'],
    has_account: false,
  });
  await expect(web.post('auth/accept', { token, password: 'short' })).rejects.toThrow('10 to 128 characters');
  await web.post('auth/accept', { token, name: 'Finance', password: PASSWORD });
  expect(await refusal(web.post('auth/accept', { token, password: PASSWORD }))).toBe('invalid_link');

  const again = await signIn(server, 'FINANCE@example.com');
  expect(await again.call('whoami')).toMatchObject({
    name: 'Finance',
    scopes: ['read', 'author', 'run', 'gateway', 'request', 'connect', 'approve'],
  });
  expect(await server.services.identity.people('1')).toMatchObject([{ id: 'owner' }, { email: 'finance@example.com' }]);
  expect(await refusal(signIn(server, 'finance@example.com', 'not the password'))).toBe('wrong_password');
  expect(await refusal(signIn(server, 'nobody@example.com'))).toBe('wrong_password');
  expect(await refusal(web.post('auth/sign-up/email', { email: 'x@example.com', password: PASSWORD }))).toBe(
    'not_found',
  );
});

test('an invitation is replaced by a later one, can be withdrawn, and ends with the power of its maker', async () => {
  const server = await serverInProcess();
  const admin = await joined(server, 'admin@example.com', ['admin']);
  const invite = async (email) => tokenOf((await admin.call('invite_person', { email, roles: ['admin'] })).url);
  const look = (token) => refusal(webClient(server.url).post('auth/invitation', { token }));
  const [replaced, withdrawn, orphaned] = [
    await invite('a@example.com'),
    await invite('a@example.com'),
    await invite('b@example.com'),
  ];
  expect([await look(replaced), await look(withdrawn)]).toEqual(['invalid_link', 'let through']);
  await admin.call('remove_person', { id: 'a@example.com', confirm: true });
  expect([await look(withdrawn), await look(orphaned)]).toEqual(['invalid_link', 'let through']);
  await server.call('set_roles', { id: 'admin@example.com', roles: ['viewer'] });
  expect(await look(orphaned)).toBe('invalid_link');
});

test('an admin of one space cannot take over someone of another, by invitation or by a reset link', async () => {
  const server = await serverInProcess();
  const second = await newSpace(server);
  const outsider = await joined(second, 'outsider@example.com', ['admin']);
  await joined(server, 'finance@example.com', ['approver']);

  const token = tokenOf(
    (await outsider.call('invite_person', { email: 'finance@example.com', roles: ['viewer'] })).url,
  );
  const web = webClient(server.url);
  expect(await refusal(web.post('auth/accept', { token, password: 'chosen by the admin' }))).toBe('wrong_password');
  expect(await web.post('auth/accept', { token, password: PASSWORD })).toEqual({ space: '2' });
  expect(await web.inSpace('2').call('whoami')).toMatchObject({
    roles: ['viewer'],
    spaces: [{ id: '1' }, { id: '2' }],
  });
  expect(await refusal(outsider.call('create_reset_link', { id: 'finance@example.com' }))).toBe('forbidden');
  expect(await refusal(outsider.inSpace('1').call('whoami'))).toBe('not_in_space');
  expect(await refusal(outsider.call('create_space', { name: 'Third' }))).toBe('forbidden');
});

test('a reset link sets a new password and signs every browser out', async () => {
  const server = await serverInProcess();
  const before = await joined(server, 'a@example.com', ['viewer']);
  const token = tokenOf((await server.call('create_reset_link', { id: 'a@example.com' })).url);
  const after = webClient(server.url);
  expect(await after.post('auth/invitation', { token })).toMatchObject({ kind: 'reset', email: 'a@example.com' });
  await after.post('auth/accept', { token, password: 'another long password' });
  expect(await refusal(before.call('whoami'))).toBe('unauthenticated');
  expect(await refusal(signIn(server, 'a@example.com'))).toBe('wrong_password');
  expect(await refusal(signIn(server, 'a@example.com', 'another long password'))).toBe('let through');
});

test('the owner sets a name, an email and a password, and changing it needs the present one', async () => {
  const server = await serverInProcess();
  const web = await signedInOwner(server);
  await expect(web.call('update_profile', { password: PASSWORD })).rejects.toThrow('Give the email too');
  const profile = { name: 'Head office', email: 'owner@example.com' };
  expect(await web.call('update_profile', { ...profile, password: PASSWORD })).toMatchObject({
    ...profile,
    has_password: true,
  });
  const other = await signIn(server, 'owner@example.com');
  expect(await server.call('whoami')).toMatchObject(profile);

  const password = 'another long password';
  expect(await refusal(web.call('update_profile', { password }))).toBe('wrong_password');
  await web.call('update_profile', { password, current_password: PASSWORD });
  expect([await refusal(web.call('whoami')), await refusal(other.call('whoami'))]).toEqual([
    'let through',
    'unauthenticated',
  ]);
  expect(JSON.stringify(await server.call('list_audit'))).not.toContain('long');
});

test("nobody gives themselves another's email", async () => {
  const server = await serverInProcess();
  const admin = await joined(server, 'admin@example.com', ['admin']);
  await server.call('invite_person', { email: 'invited@example.com', roles: ['approver'] });
  expect(await refusal(admin.call('update_profile', { email: 'finance@example.com' }))).toBe('forbidden');
  for (const email of ['ADMIN@example.com', 'invited@example.com']) {
    expect(await refusal(server.call('update_profile', { email }))).toBe('conflict');
  }
  const key = await keyOf(server, ['read', 'admin']);
  expect(await refusal(key.call('update_profile', { email: 'finance@example.com' }))).toBe('forbidden');
});

test('removing a person ends their sign-ins and keys, and the last admin cannot be removed', async () => {
  const server = await serverInProcess();
  const admin = await joined(server, 'admin@example.com', ['admin']);
  const { id } = await admin.call('whoami');
  const key = await admin.key();
  await key.call('whoami');
  expect(await refusal(admin.call('remove_person', { id: 'owner', confirm: true }))).toBe('forbidden');
  expect(await refusal(admin.call('set_roles', { id: 'owner', roles: ['viewer'] }))).toBe('forbidden');

  await server.call('remove_person', { id, confirm: true });
  expect(await refusal(signIn(server, 'admin@example.com'))).toBe('wrong_password');
  expect(await (await joined(server, 'admin@example.com', ['viewer'])).call('whoami')).toMatchObject({ id });
  for (const client of [admin, key]) expect(await refusal(client.call('whoami'))).toBe('unauthenticated');
});

test('guesses at a password are limited, also when they come at once', async () => {
  const clock = fakeClock();
  const server = await serverInProcess({ clock });
  await joined(server, 'a@example.com', ['viewer']);
  const guesses = Array.from({ length: 13 }, () => refusal(signIn(server, 'a@example.com', 'a guess')));
  expect((await Promise.all(guesses)).filter((code) => code === 'wrong_password')).toHaveLength(10);
  const refused = await signIn(server, 'a@example.com').catch((error) => error);
  expect([refused.status, refused.headers.get('retry-after')]).toEqual([429, '900']);
  clock.move(15 * MINUTE);
  expect(await refusal(signIn(server, 'a@example.com'))).toBe('let through');
});

test("a stranger's guesses do not shut out a browser that has been signed in, whose own guesses are limited", async () => {
  const server = await serverInProcess({ clock: fakeClock() });
  const [email, password] = ['a@example.com', 'another long password'];
  const [laptop, stranger] = [
    await joined(server, email, ['viewer']),
    await joined(server, 'b@example.com', ['viewer']),
  ];
  const attempt = (web, given) => refusal(web.post('auth/sign-in', { email, password: given }));
  const guess = (web, length) => Promise.all(Array.from({ length }, () => attempt(web, 'a guess')));
  const earlier = Object.assign(webClient(server.url), { cookie: laptop.cookie });
  await guess(stranger, 10);
  await laptop.call('update_profile', { password, current_password: PASSWORD });
  await laptop.post('auth/sign-out');

  // These use up the attempts of the email, and of the address that all of these browsers share.
  await guess(stranger, 10);
  expect([await attempt(stranger, password), await attempt(earlier, password)]).toEqual([
    'rate_limited',
    'rate_limited',
  ]);
  expect(await attempt(laptop, password)).toBe('let through');
  expect((await guess(laptop, 12)).filter((code) => code === 'wrong_password')).toHaveLength(10);
});

test('guesses at links are limited by address, whatever X-Forwarded-For claims', async () => {
  const server = await serverInProcess({ clock: fakeClock() });
  const guess = (n) =>
    refusal(webClient(server.url, { 'x-forwarded-for': `192.0.2.${n}` }).post('auth/link', { token: 'a' }));
  for (let n = 0; n < 20; n++) expect(await guess(n)).toBe('invalid_link');
  expect(await guess(20)).toBe('rate_limited');
});

test("an invitation's roles can be changed, a reset lifts a lock-out, and the owner's email can be removed", async () => {
  const server = await serverInProcess();
  const email = 'ops@example.com';
  const { id, url } = await server.call('invite_person', { email, roles: ['admin'] });
  expect(await server.call('set_roles', { id, roles: ['viewer'] })).toMatchObject({ email, roles: ['viewer'] });
  const ops = webClient(server.url);
  await ops.post('auth/accept', { token: tokenOf(url), name: 'Ops', password: PASSWORD });
  expect((await ops.call('whoami')).roles).toEqual(['viewer']);

  const signIn = (password) => refusal(webClient(server.url).post('auth/sign-in', { email, password }));
  await Promise.all(Array.from({ length: 10 }, () => signIn('not the password')));
  expect(await signIn(PASSWORD)).toBe('rate_limited');
  const reset = await server.call('create_reset_link', { id: email });
  await ops.post('auth/accept', { token: tokenOf(reset.url), password: 'another long password' });
  expect(await signIn('another long password')).toBe('let through');

  await server.call('update_profile', { email: 'owner@example.com' });
  await server.call('update_profile', { email: null });
  expect((await server.call('whoami')).email).toBeUndefined();
  await server.call('update_profile', { email: 'owner@example.com', password: PASSWORD });
  for (const client of [server, ops])
    await expect(client.call('update_profile', { email: null })).rejects.toThrow('cannot be removed');
});

test("a refused input gives the web app, and no program, a reason for each field in a person's words", async () => {
  const server = await serverInProcess();
  const invite = (client) => client.call('invite_person', { email: 'ops', roles: [] }).catch(({ details }) => details);
  expect((await invite(await signedInOwner(server))).reasons).toEqual({
    email: 'needs an email address, such as name@example.com.',
    roles: 'needs at least one.',
  });
  expect(await invite(server)).toEqual({ fields: ['email', 'roles'] });
});
