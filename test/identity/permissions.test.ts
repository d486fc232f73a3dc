import { expect, test } from 'vitest';
import { z } from 'zod';
import { LIST_TYPES } from '../../src/catalogue/browse.ts';
import { OPERATIONS } from '../../src/catalogue/index.ts';
import { defineOperation } from '../../src/catalogue/operation.ts';
import { upkeepOperations } from '../../src/catalogue/upkeep.ts';
import { prepareCall, sendCall } from '../../src/client/call.ts';
import { MachineAccounts } from '../../src/client/machine-accounts.ts';
import { SCOPES } from '../../src/identity/caller.ts';
import { Settings } from '../../src/settings/settings.ts';
import { httpMcp, stdioMcp } from '../support/mcp.ts';
import { restClient, scratch } from '../support/server.ts';
import { gumloopRequests } from './gumloop-requests.ts';
import { joined, keyOf, newSpace, refusal } from './support.ts';
import { argumentsFor, furnishedServer, MARK, storedRows } from './world.ts';

// Written out, so that a change to the product's own table fails here.
const ROLES = {
  admin: ['read', 'author', 'run', 'gateway', 'request', 'connect', 'approve', 'admin'],
  builder: ['read', 'author', 'run', 'gateway', 'request', 'connect'],
  approver: ['read', 'approve'],
  viewer: ['read'],
};
const INCLUDES = { run: ['gateway', 'request'], admin: ['connect'] };
/** All that changes something with no more than `read`. Each concerns only the caller. */
const SELF_SERVICE = [
  'update_profile',
  'create_key',
  'revoke_key',
  'choose_channel',
  'link_chat',
  'unlink_contact',
  'get_push_key',
  'add_push_device',
  'answer_confirmation',
];
const SLOW = { timeout: 240_000 };

/** The ways in that a key has. `cli` is what a command does once it has read its flags, without a process for each call. */
async function interfacesOf(key) {
  const account = { name: 'team', kind: 'countersign', base_url: key.url, api_key: key.token };
  const environment = {
    COUNTERSIGN_HOME: scratch(),
    COUNTERSIGN_ACCOUNT: 'team',
    COUNTERSIGN_ACCOUNTS: JSON.stringify([account]),
  };
  const accounts = new MachineAccounts(new Settings(environment));
  const asTools =
    (mcp) =>
    ({ name, tool, class: effect }, input) =>
      tool
        ? mcp.call(name, input)
        : mcp.call(effect === 'read' ? 'read_operation' : 'write_operation', { name, arguments: input });
  // The real client keeps some calls to itself, and the server must refuse them all the same.
  const claimsMcp = restClient(key.url, key.token, { 'countersign-via': 'mcp', 'countersign-presence': 'direct' });
  return {
    rest: ({ name }, input) => key.call(name, input),
    cli: async ({ name }, input) =>
      sendCall(accounts, await prepareCall(accounts, name, input), { via: 'cli', presence: 'direct' }),
    'mcp on stdio': asTools(await stdioMcp(environment)),
    'mcp on http': asTools(await httpMcp(key)),
    'mcp by its header': ({ name }, input) => claimsMcp.call(name, input),
  };
}

const textOf = (calling) => calling.then(JSON.stringify, (error) => JSON.stringify([error.message, error.details]));

/** An operation's first call goes through every interface. They all end in one handler, so for the others they take turns. */
async function answersTo(calls, ways) {
  const all = Object.entries(ways);
  const answers = [];
  for (const [index, [operation, input]] of calls.entries()) {
    const chosen = operation === calls[index - 1]?.[0] ? [all[index % all.length]] : all;
    const tries = chosen.map(
      async ([via, send]) => `${operation.name} through ${via}: ${await textOf(send(operation, input))}`,
    );
    answers.push(...(await Promise.all(tries)));
  }
  return answers;
}

test('an operation with no declared scope cannot be defined, and read changes nothing of anyone else', () => {
  const operation = { name: 'a', title: 'A', description: 'A.', input: z.strictObject({}), class: 'read' };
  expect(() => defineOperation(operation)).toThrow('declares no scope');
  expect(() => defineOperation({ ...operation, scope: 'anyone' })).toThrow('declares no scope');
  const open = OPERATIONS.filter(({ scope, class: effect }) => scope === 'read' && effect !== 'read');
  expect(open.map(({ name }) => name)).toEqual(SELF_SERVICE);
  // A default key reaches REST, so being for people is no protection by itself.
  const forPeople = OPERATIONS.filter(
    ({ forPeople, scope }) => forPeople && !['connect', 'approve', 'admin'].includes(scope),
  );
  expect(forPeople.map(({ name }) => name).toSorted()).toEqual(
    [...SELF_SERVICE, 'list_keys', 'list_channels', 'get_confirmation'].toSorted(),
  );
});

test(
  'security/role-not-enforced: every operation, through every interface, with every role and scope',
  SLOW,
  async () => {
    const server = await furnishedServer();
    const callers = [];
    const keys = [];
    for (const [role, scopes] of Object.entries(ROLES)) {
      const web = await joined(server, `${role}@example.com`, ['admin']);
      // The key is made with every scope, so that it is the role alone that holds it back.
      keys.push([`the key of a ${role}`, scopes, await web.key([...SCOPES])]);
      await server.call('set_roles', { id: `${role}@example.com`, roles: [role] });
      callers.push({ who: `a ${role}`, via: 'web', scopes, send: ({ name }, input) => web.call(name, input) });
    }
    for (const scopes of [...SCOPES.map((scope) => [scope]), ['read', 'author', 'run']]) {
      keys.push([
        `a key with ${scopes}`,
        scopes.flatMap((scope) => [scope, ...(INCLUDES[scope] ?? [])]),
        await keyOf(server, scopes),
      ]);
    }
    for (const [who, scopes, key] of keys) {
      for (const [via, send] of Object.entries(await interfacesOf(key))) callers.push({ who, via, scopes, send });
    }

    const before = await storedRows(server);
    const wrong = [];
    for (const operation of OPERATIONS) {
      const [input] = argumentsFor(operation, server.values);
      const tries = callers.map(async ({ who, via, scopes, send }) => {
        const isBarred = operation.forPeople && via.startsWith('mcp');
        const expected = isBarred
          ? 'forbidden'
          : scopes.includes(operation.scope)
            ? 'invalid_request'
            : 'insufficient_scope';
        // Whoever may call it sends a stray argument: that refusal comes after the check of permission, and does nothing.
        const code = await refusal(send(operation, expected === 'invalid_request' ? { ...input, stray: 1 } : input));
        if (code !== expected) wrong.push(`${operation.name} by ${who} through ${via}: ${code}`);
      });
      await Promise.all(tries);
    }
    for (const { title, scope, send } of gumloopRequests(server.values)) {
      for (const [who, , key] of keys.filter(([, scopes]) => !scopes.includes(scope))) {
        const { status, text } = await send(key);
        if (status !== 403) wrong.push(`${title} by ${who}: ${text}`);
      }
    }
    expect(wrong).toEqual([]);
    expect(await storedRows(server)).toEqual(before);
    expect(server.writes).toEqual([]);
  },
);

test('whatever a read-only key may call changes nothing, and shows it no URL that starts a run', SLOW, async () => {
  const server = await furnishedServer();
  const key = await keyOf(server, ['read']);
  const before = await storedRows(server);
  const texts = [];
  for (const operation of OPERATIONS.filter(({ scope }) => scope === 'read')) {
    for (const input of argumentsFor(operation, server.values))
      texts.push(await textOf(key.call(operation.name, input)));
  }
  // This shows that the ids are real, and that the test below would see a leak.
  expect(texts.filter((text) => text.includes(MARK)).length).toBeGreaterThan(20);
  expect(texts.filter((text) => text.includes('/hooks/'))).toEqual([]);
  expect(await storedRows(server)).toEqual(before);
});

test("an admin of another space, naming the first space's things, sees and changes none of them", SLOW, async () => {
  const server = await furnishedServer();
  const web = await joined(await newSpace(server), 'outsider@example.com', ['admin']);
  const key = await web.key([...SCOPES]);
  const ways = { ...(await interfacesOf(key)), web: ({ name }, input) => web.call(name, input) };
  const before = await storedRows(server, '2');

  const list = OPERATIONS.find(({ name }) => name === 'list');
  const lists = LIST_TYPES.flatMap((type) =>
    [undefined, ...server.values.parent].map((parent) => [list, { type, parent }]),
  );
  // The profile is the outsider's own, and is stored outside any space.
  const calls = OPERATIONS.filter(({ name }) => name !== 'update_profile').flatMap((operation) =>
    argumentsFor(operation, server.values).map((input) => [operation, input]),
  );
  const answers = await answersTo([...lists, ...calls], ways);
  for (const { title, send } of gumloopRequests(server.values)) {
    const { text } = await send(key);
    // A request that is refused for its form proves nothing about the space.
    expect.soft(text, title).not.toContain('"code":"invalid_request"');
    answers.push(`${title}: ${text}`);
  }
  // These tell of every space at once, and hold no mark to find.
  for (const operation of upkeepOperations) {
    const codes = await Promise.all(Object.values(ways).map((send) => refusal(send(operation, {}))));
    expect(new Set(codes), operation.name).toEqual(new Set(['forbidden']));
  }

  expect(answers.filter((text) => text.includes(MARK) || text.includes('met an unexpected error'))).toEqual([]);
  expect(await storedRows(server, '2')).toEqual(before);
  expect(server.writes).toEqual([]);
});

test("a member, naming someone else's session and its turn and ask, sees and changes none of them", SLOW, async () => {
  const server = await furnishedServer();
  // Everything else in the space is theirs to read, so the session has a mark of its own.
  const input = { agent_id: server.values.agent_id[0], input: 'PERSONAL', confirm: true };
  const { session } = await server.call('create_session', input);
  const given = { session_id: session.id, confirm: true };
  const { queued_message } = await server.call('queue_session_message', { ...given, input: 'PERSONAL' });
  const ask = session.pending_approvals[0].action_request_id;
  const views = ['input', 'output', 'steps', 'step:reply[0]'].map((view) => `${session.run_id}#${view}`);
  const values = {
    ...server.values,
    id: [session.id, `${session.id}#message:1`, session.run_id, ...views, ask, `${ask}#arguments`],
    session_id: [session.run_id, session.id],
    run_id: [session.run_id],
    parent: [session.id, session.run_id, input.agent_id],
    queued_message_id: [queued_message.id],
    artifact_id: (await server.call('list_artifacts', { session_id: session.id })).artifacts.map(({ id }) => id),
  };
  const web = await joined(server, 'builder@example.com', ['builder']);
  const key = await web.key(ROLES.builder);
  const ways = { ...(await interfacesOf(key)), web: ({ name }, input) => web.call(name, input) };
  const rowsOfSession = async () => (await storedRows(server)).filter((row) => row.includes(session.id));
  const before = await rowsOfSession();

  const list = OPERATIONS.find(({ name }) => name === 'list');
  const lists = LIST_TYPES.flatMap((type) => [undefined, ...values.parent].map((parent) => [list, { type, parent }]));
  const naming = OPERATIONS.filter(
    ({ name, input: { shape } }) =>
      name === 'list_sessions' || shape.artifact_id || shape.id || shape.session_id || shape.run_id,
  );
  const calls = naming.flatMap((operation) => argumentsFor(operation, values).map((input) => [operation, input]));
  const answers = await answersTo([...lists, ...calls], ways);
  for (const { send } of gumloopRequests(values).filter(({ title }) => /session|artifact|_pl_run|kill/.test(title)))
    answers.push((await send(key)).text);

  expect(answers.filter((text) => text.includes('PERSONAL'))).toEqual([]);
  expect(await rowsOfSession()).toEqual(before);
  await server.call('share_session', { session_id: session.id });
  expect(await textOf(key.call('fetch', { id: session.id }))).toContain('PERSONAL');
});
