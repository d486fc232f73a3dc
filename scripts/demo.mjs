// The main job on a real SQLite file: an MCP client builds and publishes a workflow, and you approve its run.
// Without a terminal, pass `--answer accept` or `--answer reject`.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { confirm } from '@inquirer/prompts';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import Sqlite from 'better-sqlite3';
import { stringify } from 'yaml';

const CLI = fileURLToPath(new URL('../dist/cli.js', import.meta.url));
const { answer } = parseArgs({ options: { answer: { type: 'string' } } }).values;
if (![undefined, 'accept', 'reject'].includes(answer)) {
  console.error('--answer is accept or reject.');
  process.exit(2);
}

const folder = mkdtempSync(join(tmpdir(), 'countersign-demo-'));
// Pass none of the user's settings, so that the demo cannot touch their data.
const env = { PATH: process.env.PATH, COUNTERSIGN_HOME: join(folder, 'home'), COUNTERSIGN_PORT: '0' };
const countersign = (...args) => execFileSync(process.execPath, [CLI, ...args], { env, stdio: 'pipe' });
const client = new Client({ name: 'countersign-demo', version: '1' });
const shop = new Sqlite(join(folder, 'shop.db'));

process.once('SIGINT', () => process.exit(130));
process.once('exit', () => {
  shop.close();
  countersign('stop');
  rmSync(folder, { recursive: true, force: true });
});

/** Calls a tool, and prints the call and the part of its result that `pick` selects. */
async function call(name, input, pick = (result) => result) {
  const { source, ...rest } = input;
  console.log(`→ ${name} ${JSON.stringify(rest)}${source ? `\n${source.trimEnd().replace(/^/gm, '    ')}` : ''}`);
  const { isError, content, structuredContent } = await client.callTool({ name, arguments: input });
  if (isError) throw new Error(content[0].text);
  console.log(`← ${JSON.stringify(pick(structuredContent))}\n`);
  return structuredContent;
}

async function build() {
  console.log('\n2. The agent finds the tables and their columns, and guesses nothing.\n');
  await call('list', { type: 'connection' }, ({ items }) => items.map(({ id, app }) => ({ id, app })));
  const step = { app: 'sqlite', action: 'insertRow', connection: 'shop' };
  await call('resolve_parameters', step, ({ missing, data }) => ({ missing, tables: data[0].preview }));
  await call('resolve_parameters', { ...step, input: { table: 'refunds' } }, ({ missing }) => ({ missing }));
  const fields = { order_id: '{{ trigger.input.order }}', amount: '{{ trigger.input.amount }}' };
  const { params } = await call(
    'resolve_parameters',
    { ...step, input: { table: 'refunds', fields } },
    ({ complete, params }) => ({ complete, params }),
  );

  console.log('3. It writes the workflow and publishes it.\n');
  const source = stringify({
    name: 'Refund',
    trigger: { manual: { inputs: ['order', 'amount'].map((name) => ({ name, type: 'number', required: true })) } },
    steps: [{ id: 'refund', ...step, approval: true, params }],
  });
  const { id, revision } = await call('create', { type: 'workflow', source });
  await call('publish', { id, expected: revision, confirm: true }, ({ version }) => ({ version }));
  return id;
}

async function main() {
  console.log(
    `1. A shop database is at ${shop.name}. You connect it:\n\n$ countersign connect sqlite --name shop --set path=shop.db`,
  );
  shop.exec(`
    create table orders (id integer primary key, total real not null);
    create table refunds (id integer primary key, order_id integer not null, amount real not null);
    insert into orders values (1042, 180);`);
  countersign('connect', 'sqlite', '--name', 'shop', '--set', `path=${shop.name}`);
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [CLI, 'mcp'], env }));
  const id = await build();

  console.log('4. A run pauses before it writes.\n');
  const run = await call('run_workflow', { id, input: { order: 1042, amount: 180 }, confirm: true }, (each) => ({
    state: each.state,
    pending_approvals: each.pending_approvals.map(({ title, arguments: shown }) => ({ title, arguments: shown })),
  }));
  const refunds = () => JSON.stringify(shop.prepare('select * from refunds').all());
  console.log(`The table refunds holds ${refunds()}\n`);
  if (!answer && !process.stdin.isTTY) {
    console.log('There is no terminal to ask on. To give the answer, run: npm run demo -- --answer accept');
    return;
  }

  const isAccepted = answer ? answer === 'accept' : await confirm({ message: 'Write this refund?', default: false });
  console.log('5. The agent passes your answer on.\n');
  const response = {
    action_request_id: run.pending_approvals[0].action_request_id,
    action: isAccepted ? 'accept' : 'reject',
  };
  await call(
    'resolve_session_approvals',
    { session_id: run.id, approval_responses: [response], confirm: true },
    ({ results, session }) => ({ outcome: results[0].outcome, state: session.state }),
  );
  console.log(`The table refunds holds ${refunds()}`);
}

try {
  await main();
} catch (error) {
  // Ctrl-C at the prompt.
  if (error.name !== 'ExitPromptError') throw error;
} finally {
  await client.close();
}
