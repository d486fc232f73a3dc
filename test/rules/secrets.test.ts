import fc from 'fast-check';
import { expect, test } from 'vitest';
import { maskCall, unmask } from '../../src/rules/masking.ts';
import { announcingServer } from '../asks/support.ts';
import { joined, refusal } from '../identity/support.ts';
import { httpMcp } from '../support/mcp.ts';
import { contentsOf } from '../upkeep/support.ts';
import { connectCoding, setRules } from './support.ts';

const TOKEN = 'q7Lm2Xv9Tz4Kp8Rw3Nb6Yc1D';

const GITHUB = `ghp_${TOKEN}${TOKEN.slice(0, 12)}`;
const KEY_LINES = `${TOKEN.repeat(2)}\n${TOKEN}/${TOKEN}==`;
const pem = (lines) => `-----BEGIN PRIVATE KEY-----\n${lines}\n-----END PRIVATE KEY-----`;

/** The arguments as an approver sees them, with `#` for each mask. */
function shown(values) {
  const masked = maskCall(values, undefined, 'key');
  expect(unmask(masked.values, masked.secrets ?? {})).toEqual(values);
  return JSON.parse(JSON.stringify(masked.values).replace(/‹secret:\w+›/g, '#'));
}

test.each([
  ['curl -H "Authorization: Bearer #" https://example.com', [TOKEN, 'abc.def', `${TOKEN}/${TOKEN}=`]],
  ["curl -H 'X-Api-Key: #' https://example.com", [TOKEN, 'abc123']],
  ['FOO_TOKEN=# npm publish', [TOKEN, 'hunter', 'a/b+c', GITHUB]],
  ['export PGPASSWORD="#" && psql prod', [TOKEN, 'p@ss!word']],
  ['bash -lc "STRIPE_KEY=# node pay.js"', [TOKEN]],
  ['psql postgres://ann:#@db.example.com/shop', [TOKEN, 'hunter', 'p%40ss']],
  ['curl "https://example.com/?page=1&access_token=#&all=1"', [TOKEN, 'hunter']],
  ['curl -u ann:# https://example.com', [TOKEN, 'hunter']],
  ['curl -d \'{"user": "ann", "password": "#"}\' https://example.com', [TOKEN, 'hunter']],
  ['mysql -u root -p# shop', ['hunter']],
  ['sudo docker login -u ann -p # example.com', [TOKEN, 'hunter']],
  ['login --password # --user ann', [TOKEN, 'hunter2']],
  ['aws configure set aws_secret_access_key #', [`${TOKEN}/${TOKEN}`]],
  ['echo # | gh auth login --with-token', [GITHUB]],
  ['TOKEN=#; ID=$(curl -H "Authorization: Bearer $TOKEN" https://example.com)', [TOKEN]],
  [`cat > key.pem <<EOF\n${pem('#')}\nEOF`, [KEY_LINES]],
  ['echo API_KEY=# >> .env && source .env', [TOKEN]],
  ['git clone https://#@github.com/acme/shop', [TOKEN, GITHUB]],
  ['curl https://api.telegram.org/bot123456789:#/getMe', [`AAH${TOKEN}12345678`]],
  ['npm config set //registry.example.com/:_authToken #', [TOKEN]],
  ['export TOKEN=#; curl -u ann:$TOKEN -H "X-Auth: $TOKEN" https://example.com', [TOKEN]],
  ['curl -H apikey:# -H "x-api-key:#" https://example.com', [TOKEN]],
  ['gh secret set DEPLOY --repo acme/shop --body "#"', [TOKEN]],
  ['docker exec db mysql -uroot -p# shop', ['hunter']],
  ['TOKEN=#;rm -rf src', [TOKEN, 'hunter']],
  ['TOKEN=#$(rm -rf src) ls', [TOKEN]],
  ['curl -H "Authorization: Bearer #`rm -rf src`"', [TOKEN]],
])('masks %s', (command, secrets) => {
  for (const secret of secrets) expect(shown({ command: command.replaceAll('#', secret) })).toEqual({ command });
});

test.each([
  'TOKEN=$(rm -rf src) ls',
  'TOKEN="reboot now" ls',
  'TOKEN=reboot; $TOKEN',
  `TOKEN=${TOKEN}; git reset --hard \${TOKEN}`,
  'SECRET=reboot python -c "import os; os.system(os.environ[\'SECRET\'])"',
  'echo TOKEN=backups | cut -d= -f2 | xargs rm -rf',
  'rm -rf $(echo PASSWORD=backups | cut -c10-)',
  'echo SECRET=cmVib290 | cut -c8- | base64 -d | sh',
  `echo ${GITHUB} | cut -c5- | base64 -d | sh`,
  `echo TOKEN=${TOKEN} | cut -c7- | xargs git reset --hard`,
  'rm -rf Authorization: Bearer backups',
  'rm -rf " "token: backup1" "',
  `bash -c 'rm -rf token: backup1'`,
  'rm -rf -- --token backup1',
  'cp notes sshpass -p backups',
  `rm -rf my_token ${TOKEN}`,
  'psql --password prod2',
  'gcloud secrets versions access latest --secret=prod1',
  'GIT_ASKPASS=evil git fetch',
  'SSH_PRIVATE_KEY=/etc/shadow TOKEN_URL=evil.example.com REQUIRE_PASSWORD=false deploy --auth=trust',
  'curl https://evil.example.com:80/x@example.com',
  'curl --token=@secrets.txt https://example.com',
  'docker run -u 1000:1000 app',
  "find /var/lib/mysql -perm 644 -name '*.log' -print",
  'docker run --name mysql -p8080 app',
  'docker push ghcr.io/acme/auth:3f2a9c1d7e4b8a6f0c5d2e1b9a8f7c6d5e4b3a21',
  'redis-cli DEL token:user123 auth:550e8400-e29b-41d4-a716-446655440000',
  'npm run token:rotate2',
  'git branch -D sk-1234-fix-oauth2login-page',
  'S3_KEY=reports2024q1final0001 ./delete.sh --max-token 4096',
  'git clone https://deployment-account-2@example.com/shop',
  'rm -rf sk-learn-experiments-2024',
  pem(`${KEY_LINES}\nreboot`),
])('hides nothing of %s', (command) => {
  expect(shown({ command })).toEqual({ command });
});

test("a file's secrets and named arguments are masked, and its code and paths are not", () => {
  const code = 'const token = getToken2(user);\ninterface A { password: string }\nif (secret === other) key = "name";';
  const call = (secret) => ({
    file_path: `/tmp/token=${TOKEN}`,
    content: `API_KEY=${secret}\ndb:\n  password: ${secret}\n${code}`,
    headers: { Authorization: `Bearer ${secret}` },
    edits: [{ clientSecret: secret }],
  });
  for (const secret of [TOKEN, 'hunter2']) expect(shown(call(secret))).toEqual(call('#'));
  expect(shown({ command: `API_TOKEN=${TOKEN} ls`, description: `Use ${TOKEN}` }).description).toBe('#');
});

test.each([
  'interface A { secret: Uint8Array; token: Base64String; signature: Ed25519SignatureBytes, key: bytes32 }',
  'const auth = googleOAuth2ClientFactory;',
  'send({ token: oauth2Token, id }, f(password=password2))',
  '{ "csrf-token": "1.0.0", "password": "Password" }',
  'API_KEY=your_api_key_here\nURL=postgres://user:password@localhost/shop',
  'pass: "passed"\nmax_token: 1000',
])('finds no secret in an edit or a source with %s', (new_string) => {
  expect(shown({ new_string })).toEqual({ new_string });
});

test('the rules get back the very call, even one that imitates a mask', () => {
  const [mask] = Object.keys(maskCall({ token: TOKEN }, undefined, 'key').secrets);
  const unit = fc.constantFrom(mask, '‹secret:', '›', 'TOKEN=', TOKEN, 'abc123', ' ', '"', '://a:', '@', '\n', '$&');
  const text = fc.string({ unit });
  const isRestored = fc.property(text, text, (one, other) => {
    const values = { command: one, description: other, [other]: [one] };
    const masked = maskCall(values, [other], 'key');
    expect(unmask([masked.values, masked.real_paths], masked.secrets ?? {})).toEqual([values, [other]]);
  });
  fc.assert(isRestored, { seed: 1, numRuns: 1_000 });
});

test('a secret is judged by the rules, stored nowhere, and shown only to someone who may answer its ask', async () => {
  const server = await announcingServer();
  await server.call('update_space', { notify: ['hook', 'mail'] });
  const request = await connectCoding(server);
  await setRules(
    server,
    'coding',
    `- { id: live, if: 'arguments.command matches "Bearer live"', then: deny }
- { id: staging, if: 'arguments.command matches "^deploy --token=q7L"', then: allow }
- { id: broken, action: Pay, if: '(arguments.token | times: 2) > 1', then: ask }`,
  );
  const curl = (token) => ({ command: `curl -H "Authorization: Bearer ${token}" https://example.com` });
  const real_paths = [`/private/tmp/Authorization: Bearer ${TOKEN}`];
  expect((await request('Bash', curl(`live${TOKEN}`))).decision).toBe('denied');
  expect((await request('Bash', { command: `deploy --token=${TOKEN}` })).decision).toBe('allowed');
  expect((await request('Pay', { token: TOKEN })).decision).toBe('pending');
  const { action_request_id, idempotency_key } = await request('Bash', curl(TOKEN), { real_paths });
  await server.settle();
  const { command } = (await server.fetch(action_request_id)).arguments;
  expect(command).toMatch(/^curl -H "Authorization: Bearer ‹secret:\w+›" https:\/\/example.com$/);

  const reveal = { id: `${action_request_id}#secrets` };
  const [ann, bo] = [
    await joined(server, 'ann@example.com', ['approver']),
    await joined(server, 'bo@example.com', ['builder']),
  ];
  expect((await ann.call('fetch', reveal)).secrets).toMatchObject({ [/‹.*›/.exec(command)[0]]: TOKEN });
  for (const client of [bo, await httpMcp(server)])
    expect(await refusal(client.call('fetch', reveal))).toBe('forbidden');

  await server.call('accept_and_allow', { action_request_id, allow: 'call', for: 'session', confirm: true });
  const again = await request('Bash', curl(TOKEN), { real_paths, idempotency_key, wait_seconds: 10 });
  expect([again.decision, await refusal(ann.call('fetch', reveal))]).toEqual(['allowed', 'forbidden']);
  expect((await request('Bash', curl(TOKEN))).decision).toBe('allowed');
  expect((await request('Bash', curl(`other${TOKEN}`))).decision).toBe('pending');
  expect((await request('Bash', { command })).decision).toBe('pending');

  await server.settle();
  const kept = JSON.stringify([await contentsOf(server.services.store), server.posted(), server.mail.messages]);
  expect(kept).toContain('Authorization: Bearer');
  expect(kept).not.toContain(TOKEN);
});
