import { existsSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runCli, runCliOnTerminal } from '../support/cli.ts';
import { stdioMcp } from '../support/mcp.ts';
import { scratch } from '../support/server.ts';
import { faultOf } from '../support/service.ts';
import { fileWith, withGumloop } from './setup.ts';

const MB = 1024 * 1024;
const TOOL = 'resolve_session_approvals';
const ACCEPT = { session_id: 's1', approval_responses: [{ action_request_id: 'areq_1', action: 'accept' }] };
const ASK = {
  action_request_id: 'areq_1',
  type: 'tool_approval',
  title: 'Send the invoice',
  server_label: 'Gmail',
  tool_name: 'send_email',
  display_fields: [['To', 'a@example.com']],
};
const paused = (asks = [ASK]) => ({ session: { id: 's1', state: 'approval_required', pending_approvals: asks } });
const writesOf = (gumloop) => gumloop.routes().filter((route) => !route.startsWith('GET'));

describe('the body', () => {
  test('payload and payload_file are sent whole, with fields that this client does not know', async () => {
    const gumloop = await withGumloop();
    const body = '{"input":"Hi","incognito":true,"metadata":{"id":9007199254740993}}';
    for (const source of [{ payload: body }, { payload_file: fileWith(body) }]) {
      await gumloop.call('create_session', { agent_id: 'a1', ...source, confirm: true });
      expect(gumloop.requests.at(-1).body.toString()).toBe(body);
    }
    const fault = await faultOf(gumloop.call('create_session', { agent_id: 'a1', incognito: true, confirm: true }));
    expect(fault.message).toContain('takes no "incognito"');
  });

  test('no two sources mix, a payload is checked like flags, and it cannot confirm itself', async () => {
    const gumloop = await withGumloop(undefined, { account: { user_id: 'u1' } });
    const { session_id, approval_responses } = ACCEPT;
    const [answer] = approval_responses;
    const payload = { approval_responses };
    const payload_file = fileWith(JSON.stringify(payload));
    const answers = (list) => ({ session_id, payload: { approval_responses: list } });
    for (const [name, input, message] of [
      [TOOL, { ...ACCEPT, payload }, /cannot be mixed/],
      [TOOL, { ...ACCEPT, payload_file }, /cannot be mixed/],
      [TOOL, { session_id, payload, payload_file }, /cannot be mixed/],
      ['start_flow', { recipient: 'x', payload: { saved_item_id: 'f1' } }, /cannot be mixed/],
      [TOOL, { session_id }, /approval_responses is required/],
      [TOOL, { payload }, /session_id is required/],
      [TOOL, { ...ACCEPT, session_id: '..' }, /expected an id/],
      [TOOL, answers([]), /approval_responses/],
      [TOOL, answers(Array.from({ length: 21 }, (_, n) => ({ ...answer, action_request_id: `a${n}` }))), /20/],
      [TOOL, answers([answer, answer]), /each ask once/],
      [TOOL, answers([{ ...answer, reason: 'x'.repeat(1001) }]), /reason/],
      [TOOL, answers([{ ...answer, response: { arguments: {} } }]), /takes no "arguments"/],
      [TOOL, { session_id, payload: { ...payload, confirm: true }, confirm: undefined }, /needs confirmation/],
      ['send_message', { session_id, input: 'Hi', stream: true }, /streaming is not supported/],
    ]) {
      await expect(gumloop.call(name, { confirm: true, ...input })).rejects.toThrow(message);
    }
    expect(gumloop.requests).toEqual([]);
  });

  test("the account's identity fills what a call leaves out, and never moves a thing to another team", async () => {
    const gumloop = await withGumloop(undefined, { account: { user_id: 'u1', team_id: 't1' } });
    await gumloop.call('list_flows');
    await gumloop.call('list_agents', { team_id: 't2' });
    await gumloop.call('list_teams');
    expect(gumloop.requests.map(({ query, headers }) => [query, headers['x-auth-key']])).toEqual([
      [{ user_id: 'u1', project_id: 't1' }, 'u1'],
      [{ team_id: 't2' }, 'u1'],
      [{ team_id: 't1' }, 'u1'],
    ]);
    await gumloop.call('start_flow', { payload: { saved_item_id: 'f1', user_id: 'u2' }, confirm: true });
    expect(gumloop.lastBody()).toEqual({ saved_item_id: 'f1', user_id: 'u2', project_id: 't1' });
    await gumloop.call('update_agent', { agent_id: 'a1', name: 'New', confirm: true });
    expect(gumloop.lastBody()).toEqual({ name: 'New' });
    await expect((await withGumloop()).call('list_flows')).rejects.toThrow(/needs user_id or project_id/);
  });
});

describe('files', () => {
  test('file_path is sent as base64, within the limits, and never through a link', async () => {
    const gumloop = await withGumloop(undefined, { account: { user_id: 'u1' } });
    const file_path = fileWith(Buffer.from([0, 255]), { name: 'scan.pdf' });
    await gumloop.call('upload_file', { file_path, confirm: true });
    expect(gumloop.lastBody()).toEqual({ user_id: 'u1', file_name: 'scan.pdf', file_content: 'AP8=' });
    await gumloop.call('upload_session_file', { session_id: 's1', file_path, file_name: 'b.pdf', confirm: true });
    expect(gumloop.lastBody()).toEqual({ file_name: 'b.pdf', file_content: 'AP8=' });

    const link = join(scratch(), 'link');
    symlinkSync(file_path, link);
    const large = fileWith(Buffer.alloc(3 * MB + 1));
    for (const [name, input, message] of [
      ['upload_file', { file_path: large }, /limit of 3 MB/],
      ['upload_file', { file_path: link }, /not a regular file/],
      ['upload_file', { file_path, file_content: 'AA==' }, /cannot be mixed/],
      ['upload_session_file', { session_id: 's1', file_name: 'a' }, /needs file_content/],
      ['create_skill', { files: [large, large] }, /5 MB together/],
      ['create_skill', { files: [link] }, /not a regular file/],
    ]) {
      await expect(gumloop.call(name, { ...input, confirm: true })).rejects.toThrow(message);
    }
    expect(gumloop.requests).toHaveLength(2);
  });

  test('a download needs a new output_file in a private folder, which a failure does not leave behind', async () => {
    const bytes = Buffer.from([80, 75, 0, 255]);
    const replies = [
      [404, {}],
      [200, Buffer.alloc(64 * MB + 1)],
      [200, bytes],
    ];
    const gumloop = await withGumloop(() => replies.shift());
    const download = (output_file) => gumloop.call('download_file', { file_name: 'a', output_file });
    const shared = join(scratch(), 'shared');
    mkdirSync(shared, { mode: 0o750 });
    await expect(download(undefined)).rejects.toThrow(/Pass output_file/);
    await expect(download(fileWith('mine'))).rejects.toThrow(/nothing is overwritten/);
    await expect(download(join(shared, 'a'))).rejects.toThrow(/only its owner/);
    expect(gumloop.requests).toEqual([]);

    const path = join(scratch(), 'a.zip');
    for (const code of ['not_found', 'too_large']) {
      expect([(await faultOf(download(path))).code, existsSync(path)]).toEqual([code, false]);
    }
    expect(await download(path)).toEqual({ output_file: path, bytes: 4 });
    expect([readFileSync(path), statSync(path).mode & 0o777]).toEqual([bytes, 0o600]);
  });

  test('a signed link is saved, and neither followed nor shown', async () => {
    const gumloop = await withGumloop(() => [200, { download_url: `${gumloop.url}/signed?token=abc` }]);
    const folder = scratch();
    const args = ['download-skill-file', '--skill-id', 'k1', '--output-file', 'link.json'];
    const { stdout } = await runCli(gumloop.environment, args, { cwd: folder });
    expect(stdout).not.toContain('signed');
    expect(readFileSync(join(folder, 'link.json'), 'utf8')).toContain('/signed?token=abc');
    expect(gumloop.routes()).toEqual(['GET /skills/k1/download']);
  });
});

describe('guards', () => {
  test('the audit log has each decision about a write, and no body', async () => {
    const GUMLOOP_AUDIT_LOG = join(scratch(), 'audit.jsonl');
    const input = { session_id: 's1', input: 'private words' };
    const open = await withGumloop(undefined, { settings: { GUMLOOP_AUDIT_LOG } });
    await open.call('list_teams');
    await faultOf(open.call('send_message', input));
    await open.call('send_message', { ...input, confirm: true });
    for (const [setting, value] of [
      ['GUMLOOP_READ_ONLY', '1'],
      ['GUMLOOP_ALLOW_DESTRUCTIVE', '0'],
    ]) {
      const closed = await withGumloop(undefined, { settings: { GUMLOOP_AUDIT_LOG, [setting]: value } });
      await expect(closed.call('send_message', { ...input, confirm: true })).rejects.toThrow(setting);
      await closed.call('list_teams');
      expect(closed.routes()).toEqual(['GET /teams']);
    }
    const entry = { account: 'work', operation: 'send_message', path: '/sessions/s1/messages', via: 'mcp' };
    expect(readFileSync(GUMLOOP_AUDIT_LOG, 'utf8').trim().split('\n').map(JSON.parse)).toEqual(
      ['unconfirmed', 'allowed', 'blocked', 'blocked'].map((decision) => ({
        ...entry,
        time: expect.any(String),
        decision,
        direct: false,
      })),
    );
    expect(statSync(GUMLOOP_AUDIT_LOG).mode & 0o777).toBe(0o600);
  });

  test('a guard that cannot work stops the write, and leaves the other tools listed', async () => {
    for (const settings of [{ GUMLOOP_AUDIT_LOG: scratch() }, { GUMLOOP_READ_ONLY: 'ture' }]) {
      const gumloop = await withGumloop(undefined, { settings });
      const mcp = await stdioMcp(gumloop.environment);
      expect(await mcp.tools()).toHaveLength(18);
      await expect(mcp.call(TOOL, { ...ACCEPT, confirm: true })).rejects.toThrow(Object.keys(settings)[0]);
      expect(gumloop.requests).toEqual([]);
    }
  });

  test.each([
    ['GUMLOOP_READ_ONLY', { GUMLOOP_READ_ONLY: '1' }, []],
    ['--read-only', {}, ['--read-only']],
  ])('%s hides and refuses what writes or spends', async (_, settings, args) => {
    const gumloop = await withGumloop(undefined, { settings });
    const mcp = await stdioMcp(gumloop.environment, { args: ['--tools', 'all', ...args] });
    const names = (await mcp.tools()).map(({ name }) => name);
    expect(['list_flows', 'start_flow', 'route_model'].filter((name) => names.includes(name))).toEqual(['list_flows']);
    const call = { name: 'search_brain', arguments: { query: 'q' }, confirm: true };
    await expect(mcp.call('write_operation', call)).rejects.toMatchObject({ code: 'read_only' });
    await expect(mcp.call('read_operation', call)).rejects.toThrow();
    expect(gumloop.requests).toEqual([]);
  });

  test('a client that can elicit has its person asked, who sees what the ask is about', async () => {
    const reply = { ...paused([]), results: [{ outcome: 'accepted' }], stream_cursor: 's1:7' };
    const gumloop = await withGumloop(({ method }) => [200, method === 'GET' ? paused() : reply]);
    const answers = ['decline', 'accept'];
    const mcp = await stdioMcp(gumloop.environment, { elicit: () => answers.shift() });
    await expect(mcp.call(TOOL, { ...ACCEPT, confirm: true })).rejects.toMatchObject({ code: 'declined' });
    expect(writesOf(gumloop)).toEqual([]);
    expect(await mcp.call(TOOL, ACCEPT)).toEqual(reply);
    expect(writesOf(gumloop)).toEqual(['POST /sessions/s1/approvals']);
    expect(mcp.questions[1]).toMatch(/Accept areq_1: Send the invoice · Gmail · send_email.*a@example.com.*"work"/s);
  });

  test('a file that changes while the person reads is asked about again', async () => {
    const gumloop = await withGumloop();
    const file = fileWith('one');
    const elicit = () => {
      writeFileSync(file, 'two');
      return mcp.questions.length === 1 ? 'accept' : 'decline';
    };
    const mcp = await stdioMcp(gumloop.environment, { elicit });
    const fault = await faultOf(mcp.call('write_operation', { name: 'create_skill', arguments: { files: [file] } }));
    expect([fault.code, mcp.questions.length, gumloop.requests]).toEqual(['declined', 2, []]);
  });

  test('GUMLOOP_CONFIRM=model takes confirm without asking, except where relaying is off', async () => {
    const gumloop = await withGumloop(undefined, { settings: { GUMLOOP_CONFIRM: 'model' } });
    const unrelayed = await stdioMcp(gumloop.environment, { args: ['--no-relay'] });
    expect((await faultOf(unrelayed.call(TOOL, { ...ACCEPT, confirm: true }))).code).toBe('direct_decision_required');
    const mcp = await stdioMcp(gumloop.environment, { elicit: () => 'accept' });
    expect((await faultOf(mcp.call(TOOL, ACCEPT))).code).toBe('confirmation_required');
    await mcp.call(TOOL, { ...ACCEPT, confirm: true });
    expect([mcp.questions, gumloop.routes()]).toEqual([[], ['POST /sessions/s1/approvals']]);
  });

  test('on the command line only --confirm or the person confirms, and cookies are not shown', async () => {
    const gumloop = await withGumloop();
    const payload = fileWith('{"cookies":[{"name":"sid","value":"cookie-secret"}]}');
    const args = ['import-browser-profile-cookies', '--profile-id', 'p1', '--payload-file', payload];
    const refused = await runCli(gumloop.environment, [...args, '--yes', '--agent']);
    expect([refused.code, refused.error.code]).toEqual([2, 'confirmation_required']);
    const declined = await runCliOnTerminal(gumloop.environment, args, [['Go ahead?', '\r']]);
    expect([declined.code, gumloop.requests]).toEqual([2, []]);
    expect(refused.stderr + declined.screen).not.toContain('cookie-secret');
    expect((await runCliOnTerminal(gumloop.environment, args, [['Go ahead?', 'y\r']])).code).toBe(0);
    expect(gumloop.lastBody().cookies[0].value).toBe('cookie-secret');
  });
});

describe('sessions', () => {
  /** Endless agents, each with endless sessions, where on each page `pausedEach` wait. */
  const crowd =
    (pausedEach) =>
    ({ path, query }) => {
      const [, kind, id] = path.replace('/api/v1', '').split('/');
      if (kind === 'sessions') return [200, paused([{ ...ASK, action_request_id: `areq_${id}` }])];
      const [start, size] = [Number(query.cursor ?? 0), Number(query.page_size)];
      const numbers = Array.from({ length: size }, (_, index) => start + index);
      const next_cursor = String(start + size);
      if (!id) return [200, { agents: numbers.map((n) => ({ id: `a${n}` })), next_cursor }];
      const stateOf = (n) => (n - start < pausedEach ? 'approval_required' : 'completed');
      return [200, { sessions: numbers.map((n) => ({ id: `${id}s${n}`, state: stateOf(n) })), next_cursor }];
    };

  test('the scan for paused sessions is bounded, and says what it left out', async () => {
    const gumloop = await withGumloop(crowd(3));
    const { items, next_cursor, omitted } = await gumloop.call('list', { type: 'ask' });
    expect(gumloop.requests).toHaveLength(1 + 10 + 20);
    expect(gumloop.requests.filter(({ query }) => query.state)).toEqual([]);
    expect(items).toHaveLength(20);
    expect(items[0]).toEqual({
      ...ASK,
      id: 'areq_a0s0',
      action_request_id: 'areq_a0s0',
      session_id: 'a0s0',
      agent_id: 'a0',
    });
    expect(omitted.join(' ')).toMatch(/50 newest sessions of a0.*a9s2 is paused too/);
    expect((await gumloop.call('list', { type: 'ask', cursor: next_cursor })).items[0].agent_id).toBe('a10');
    const deeper = await gumloop.call('list', { type: 'ask', parent: 'a3', cursor: '50' });
    expect([deeper.items.map((ask) => ask.session_id), deeper.next_cursor]).toEqual([
      ['a3s50', 'a3s51', 'a3s52'],
      '100',
    ]);
  });

  test('inbox lists the asks, and on a terminal answers their questions', async () => {
    const options = ['S', 'L'].map((value) => ({ value, label: `Size ${value}` }));
    const questions = [{ name: 'size', type: 'toggle_group', prompt: 'Which size?', required: true, options }];
    const { session } = paused([{ action_request_id: 'areq_1', type: 'human_input', questions }]);
    const reply = { agents: [{ id: 'a1' }], sessions: [session], results: [{ outcome: 'accepted' }] };
    const gumloop = await withGumloop(() => [200, reply]);
    expect((await runCli(gumloop.environment, ['inbox'])).json.items).toMatchObject([
      { id: 'areq_1', session_id: 's1' },
    ]);
    const { screen } = await runCliOnTerminal(
      gumloop.environment,
      ['inbox'],
      [
        ['Your decision', '\x1b[B\r'],
        ['Which size?', '\x1b[B\r'],
      ],
    );
    expect(screen).toContain('It is accepted.');
    expect(gumloop.lastBody()).toEqual({
      approval_responses: [{ ...ACCEPT.approval_responses[0], response: { values: { size: 'L' } } }],
    });
  });

  test.each([
    ['send_message', { session: { id: 's1', state: 'processing' } }],
    ['queue_session_message', { queued_message: { id: 'q1' }, queue: [] }],
  ])('with wait_seconds, %s follows the session until it pauses', async (name, reply) => {
    const gumloop = await withGumloop(({ method }) => [200, method === 'GET' ? paused() : reply]);
    const input = { session_id: 's1', input: 'Hi', confirm: true };
    expect(await gumloop.call(name, input)).toEqual(reply);
    expect(await gumloop.call(name, { ...input, wait_seconds: 30 })).toEqual({ ...reply, ...paused() });
    expect(JSON.parse(gumloop.requests[1].body)).toEqual({ input: 'Hi' });
  });

  test('a long reply is cut to the budget around its asks, and output_file gives it whole', async () => {
    const messages = Array.from({ length: 300 }, (_, n) => ({ id: `m${n}`, content: 'word '.repeat(200) }));
    const reply = { session: { messages, ...paused().session } };
    const mcp = await stdioMcp((await withGumloop(() => [200, reply])).environment);
    const result = await mcp.call('retrieve_session', { session_id: 's1' });
    expect(JSON.stringify(result).length).toBeLessThanOrEqual(20_000);
    expect(result.session).toMatchObject(paused().session);
    expect(result.omitted[0]).toContain('output_file');
    const output_file = join(scratch(), 'session.json');
    await mcp.call('read_operation', { name: 'retrieve_session', arguments: { session_id: 's1', output_file } });
    expect(JSON.parse(readFileSync(output_file, 'utf8'))).toEqual(reply);
  });

  test('list and get_help answer for the account', async () => {
    const reply = {
      agents: [{ id: 'a1', name: 'A' }],
      sessions: [{ id: 's1' }],
      saved_items: [{ saved_item_id: 'f1' }],
    };
    const { call } = await withGumloop(() => [200, reply], { account: { user_id: 'u1' } });
    const ids = async (input) => (await call('list', input)).items.map(({ id }) => id);
    expect(await ids({ type: 'agent' })).toEqual(['a1']);
    expect(await ids({ type: 'session', parent: 'a1' })).toEqual(['s1']);
    expect(await ids({ type: 'workflow' })).toEqual(['f1']);
    expect(await ids({ type: 'operation', search: 'cookies' })).toEqual(['import_browser_profile_cookies']);
    await expect(ids({ type: 'connection' })).rejects.toThrow(/pass account "local"/);
    expect((await call('get_help', { topic: 'kill_flow' })).input_schema.required).toEqual(['run_id']);
  });
});
