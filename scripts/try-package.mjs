// Installs the package outside the checkout, with the Node that runs this script, and runs the README's example.
// It installs the file of `npm pack`, or with `--git` the checkout's last commit by its git URL.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const checkout = new URL('..', import.meta.url);
const folder = mkdtempSync(join(tmpdir(), 'countersign-package-'));
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(COUNTERSIGN|GUMLOOP)_/.test(name))),
  PATH: [join(folder, 'node_modules', '.bin'), dirname(process.execPath), process.env.PATH].join(delimiter),
  COUNTERSIGN_HOME: join(folder, 'home'),
  COUNTERSIGN_PORT: '0',
};
const run = (command, ...args) =>
  execFileSync(command, args, { cwd: folder, env, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });
const countersign = (...args) => JSON.parse(run('countersign', ...args));
const refunds = () => run('sqlite3', 'shop.db', 'select * from refunds').trim();

async function tryExample() {
  const [, example] = /## An example.*?```sh\n(.*?)```/s.exec(readFileSync(new URL('README.md', checkout), 'utf8'));
  run('bash', '-euc', example);
  assert.equal(refunds(), '');

  // Without a terminal, `inbox` only lists.
  const [ask] = countersign('list', '--type', 'ask').items;
  const answers = JSON.stringify([{ action_request_id: ask.id, action: 'accept' }]);
  countersign(
    'resolve-session-approvals',
    '--session-id',
    ask.session_id,
    '--approval-responses',
    answers,
    '--confirm',
  );
  assert.equal(refunds(), '1042|180.0');

  // Check the parts that are outside the bundle: the manual, the web app, and the libraries that load on first use.
  assert.match(countersign('get-help', '--topic', 'workflows').text, /^# Workflows/);
  const { url } = countersign('status');
  assert.match(await (await fetch(url)).text(), /<script type="module"/);
  const source = 'name: Sum\nsteps: [{id: sum, code: return 1 + 1}]\noutput: "{{ steps.sum.output }}"';
  countersign('create', '--type', 'workflow', '--source', source);
  assert.equal(countersign('run-workflow', '--id', 'sum', '--mock', '{}').output, 2);
}

try {
  const source = process.argv.includes('--git')
    ? `git+${checkout.href}`
    : `./${run('npm', 'pack', '--silent', fileURLToPath(checkout)).trim().split('\n').at(-1)}`;
  writeFileSync(join(folder, 'package.json'), '{"private": true}');
  run('npm', 'install', '--no-audit', '--no-fund', source);
  await tryExample().finally(() => run('countersign', 'stop'));
  console.log(`The README's example ran on Node ${process.version}, installed from ${source}.`);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
