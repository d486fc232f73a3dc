import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { stringify } from 'yaml';
import { peerFile } from './peers.ts';
import { scratch } from './processes.ts';

// biome-ignore lint/suspicious/noExplicitAny: the tour reads a field or two from each of ninety kinds of result.
type Result = Record<string, any>;

/** Calls an operation. `variant` labels calls of the same operation that do different work. */
export type TimedCall = (name: string, input?: object, variant?: string) => Promise<Result>;

export interface Size {
  steps: number;
  tables: number;
  columns: number;
  items: number;
  characters: number;
}

export const SIZES: Record<'small' | 'large', Size> = {
  small: { steps: 3, tables: 3, columns: 5, items: 3, characters: 60 },
  large: { steps: 400, tables: 2_000, columns: 300, items: 5_000, characters: 90_000 },
};

const confirm = true;
const times = <Item>(length: number, item: (index: number) => Item): Item[] =>
  Array.from({ length }, (_, index) => item(index));
const textOf = ({ characters }: Size): string => 'Zürich & <Oslo>, "so". '.repeat(characters).slice(0, characters);

/**
 * Calls every operation with realistic input. `name` must be unique to each tour, and is used to name the objects that
 * it creates.
 */
export async function tour(visit: TimedCall, name: string, size: Size, modelUrl: string): Promise<void> {
  await connections(visit, name, size);
  await workflows(visit, name, size);
  await agents(visit, name, size, modelUrl);
  await addedApps(visit, name, size);
  await people(visit, name);
  await visit('delete_connection', { connection: name, confirm });
}

async function connections(visit: TimedCall, connection: string, size: Size): Promise<void> {
  const folder = scratch();
  const path = join(folder, 'shop.db');
  const columns = times(size.columns, (index) => `c${index} text`);
  const others = times(size.tables, (index) => `create table t${index} (id integer primary key);`);
  new Sqlite(path)
    .exec(`begin; create table orders (id integer primary key, ${columns}); ${others.join('')} commit`)
    .close();
  await visit('get_help', { topic: 'workflows' });
  await visit('get_help', { query: 'send an email after approval' }, 'search');
  await visit('connect_app', { app: 'sqlite' });
  await visit('get_connection_settings', { app: 'sqlite' });
  await visit('create_connection', { app: 'sqlite', name: connection, settings: { path } });
  await visit('update_connection', { connection, shared: true });
  await visit('set_ask_policy', { connection, ask_policy: 'agent_writes' });
  await visit('check_connection', { connection });
  const step = { app: 'sqlite', connection, action: 'insertRow' };
  const input = { table: 'orders', fields: { c0: textOf(size) } };
  await visit('resolve_parameters', { ...step, input });
  await visit('list_parameter_options', { ...step, parameter: 'table', search: 't1' });
  await visit('test_action', { ...step, input, confirm });

  const files = { connection: `${connection}-files` };
  const lines = times(size.items, (index) => `${index};${index},50;13.2.2027\n`);
  writeFileSync(join(folder, 'rows.csv'), `id;total;day\n${lines.join('')}`);
  await visit('create_connection', { app: 'files', name: files.connection, settings: { folder } }, 'files');
  await visit('list_pickable_files', files);
  await visit('pick_file', { ...files, file: 'rows.csv' });
  await visit('test_action', { ...files, app: 'files', action: 'readRows', input: { file: 'rows.csv' } }, 'CSV');
  await visit('unpick_file', { ...files, file: 'rows.csv' });
}

async function workflows(visit: TimedCall, name: string, size: Size): Promise<void> {
  const action = (index: number): object => ({
    id: `s${index}`,
    app: 'sqlite',
    action: 'findRows',
    connection: name,
    params: { table: `t${index % size.tables}`, column: 'id', value: '{{ trigger.body.items.size }}' },
  });
  const steps = [
    ...times(size.steps, (index) =>
      index % 2 ? { id: `s${index}`, set: `{{ steps.s${index - 1}.output.rows }}` } : action(index),
    ),
    { id: 'review', checkpoint: 'Refund {{ trigger.body.items.size }} items?' },
  ];
  const source = stringify({ name, trigger: 'webhook', steps, output: '{{ trigger.body }}' });
  await visit('get_source_schema', { type: 'workflow' });
  const { id } = await visit('create', { type: 'workflow', source });
  await visit('publish', { id, expected: 1, confirm });
  await visit('edit_source', { id, expected: 1, ops: [{ find: 'Refund', replace: 'Return' }] });
  await visit('replace_source', { id, expected: 2, source: source.replace('Refund', 'Repay') });
  for (const view of ['', '#source', '#diff', '#versions']) await visit('fetch', { id: id + view }, `workflow${view}`);
  await visit('publish', { id, expected: 3, confirm }, 'again');
  await visit('roll_back', { id, version: 1, confirm });
  await visit('rotate_trigger_url', { id, confirm });

  const input = { items: times(size.items, (n) => ({ n, sku: `SKU-${n}`, price: n / 4 })) };
  await visit('run_workflow', { id, input, mock: {} }, 'mock');
  const run = await visit('run_workflow', { id, input, confirm });
  const answer = ({ pending_approvals: [{ action_request_id }] }: Result, action: string): Promise<Result> =>
    visit(
      'resolve_session_approvals',
      { session_id: run.id, approval_responses: [{ action_request_id, action }], confirm },
      action,
    );
  await visit('retrieve_session', { session_id: run.id }, 'run');
  await visit('fetch', { id: run.pending_approvals[0].action_request_id }, 'ask');
  for (const type of ['app', 'connection', 'workflow', 'run', 'ask', 'agent', 'session', 'operation']) {
    await visit('list', { type }, type);
    await visit('list', { type, search: 'nothing has these words' }, `${type}, search`);
  }
  await visit('list', { type: 'run', parent: 'w1', state: 'failed' }, 'failed runs of a busy workflow');
  await visit('list', { type: 'run', parent: id, state: 'approval_required' }, 'paused runs of a quiet workflow');
  await visit('list', { type: 'ask', parent: run.id }, 'asks of a run');
  await answer(run, 'reject');
  await answer(await visit('retry_run', { id: run.id, confirm }), 'accept');
  for (const view of ['', '#steps', '#output']) await visit('fetch', { id: run.id + view }, `run${view}`);
  await visit('cancel_run', { id: (await visit('run_workflow', { id, input, confirm })).id, confirm });
  await visit('list_deliveries', { id: 'w1' });
  await visit('list_notices');
  await visit('unpublish', { id, confirm });
  await visit('delete_workflow', { id, confirm });
}

async function agents(visit: TimedCall, name: string, size: Size, baseUrl: string): Promise<void> {
  const connection = `${name}-llm`;
  const text = textOf(size);
  await visit('create_connection', { app: 'openai-compatible', name: connection, settings: { baseUrl } }, 'model');
  await visit('list_models');
  await visit('list_teams');
  const source = stringify({
    name,
    model: { connection, name: 'gpt-4o' },
    instructions: text,
    tools: [{ app: 'sqlite', connection: name }],
  });
  const { id: agent_id } = await visit('create', { type: 'agent', source }, 'agent');
  await visit('create_agent', {
    name: `${name} too`,
    model_name: `${connection}/gpt-4o`,
    system_prompt: text,
    confirm,
  });
  await visit('update_agent', { agent_id, description: 'Helps.', confirm });
  await visit('list_agents');
  await visit('retrieve_agent', { agent_id });
  const { versions } = await visit('list_agent_versions', { agent_id });
  await visit('retrieve_agent_version', { agent_id, version_id: versions[0].id });

  const { session } = await visit('create_session', { agent_id, input: text, confirm });
  const on = (operation: string, input: object = {}): Promise<Result> =>
    visit(operation, { session_id: session.id, ...input });
  await on('upload_session_file', {
    file_name: 'a.txt',
    file_content: Buffer.from(text.repeat(20)).toString('base64'),
    confirm,
  });
  await on('send_message', { input: 'pause', confirm });
  const queue = async (): Promise<object> => ({
    queued_message_id: (await on('queue_session_message', { input: text, confirm })).queued_message.id,
    confirm,
  });
  const [first, second] = [await queue(), await queue()];
  await on('update_queued_message', { ...first, input: 'pause' });
  await on('list_queued_messages');
  await on('delete_queued_message', second);
  await on('send_queued_message', first);
  await on('read_session_events', { wait_seconds: 0 });
  await on('retrieve_session');
  await on('rename_session', { name, confirm });
  await visit('list_sessions', { agent_id });
  await on('cancel_session', { confirm });
  await on('delete_session', { confirm });
  await visit('delete_agent', { agent_id, confirm });
  await visit('delete_agent', { agent_id: `${name} too`, confirm });
  await visit('delete_connection', { connection, confirm });
}

async function addedApps(visit: TimedCall, connection: string, size: Size): Promise<void> {
  const app = `${connection}-notes`;
  const text = { text: textOf(size) };
  await visit('add_app', { source: `mcp:${process.execPath} ${peerFile('notes.js')}`, name: app });
  const { digest } = await visit('review_app', { app });
  await visit('accept_app_tools', { app, digest, read_only: ['echo'] });
  const { server_id } = (await visit('list_mcp_servers')).servers[0];
  for (const name of [
    'retrieve_mcp_server',
    'list_mcp_server_tools',
    'list_mcp_server_resources',
    'list_mcp_server_prompts',
  ])
    await visit(name, { server_id });
  await visit('read_mcp_server_resource', { server_id, uri: 'note://one' });
  await visit('get_mcp_server_prompt', { server_id, name: 'say', arguments: text });
  await visit('call_mcp_tools', { calls: [{ server_id, tool_name: 'echo', arguments: text }], confirm });
  await visit('remove_app', { app, confirm });

  await visit('set_ask_policy', { connection, ask_policy: 'never' });
  await visit('offer_in_gateway', { connection });
  await visit('get_gateway');
  await visit('list_gateway_tools');
  const tool = `${connection}_insertRow`;
  await visit('get_gateway_fields', { tool, arguments: { table: 'orders' } });
  const { run_id } = await visit('call_gateway_tool', {
    tool,
    arguments: { table: 'orders', fields: { c0: text.text } },
  });
  await visit('read_gateway_tool', { tool: `${connection}_select`, arguments: { sql: 'select * from orders' } });
  await visit('get_gateway_result', { run_id });
  await visit('withdraw_from_gateway', { connection });
}

async function people(visit: TimedCall, name: string): Promise<void> {
  await visit('whoami');
  await visit('update_profile', { name });
  await visit('create_sign_in_link');
  const key = await visit('create_key', { name });
  await visit('list_keys');
  await visit('revoke_key', { id: key.id, confirm });
  const id = `${name}@example.com`;
  const link = new URL((await visit('invite_person', { email: id, roles: ['viewer'] })).url);
  await fetch(new URL('/auth/accept', link), {
    method: 'POST',
    headers: { 'countersign-via': 'web', 'content-type': 'application/json' },
    body: JSON.stringify({ token: new URLSearchParams(link.hash.slice(1)).get('token'), name, password: randomUUID() }),
  });
  await visit('set_roles', { id, roles: ['approver'] });
  await visit('create_reset_link', { id });
  await visit('list_people');
  await visit('remove_person', { id, confirm });
  await visit('create_space', { name });
  await visit('list_audit');
  await visit('export_audit');
  for (const operation of ['read_metrics', 'check_server', 'list_held']) await visit(operation);
}
