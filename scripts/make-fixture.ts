// Makes test/fixtures/format-1 through the built product: `node scripts/build.mjs --server && npx tsx scripts/make-fixture.ts`.
// Once format 1 is released this must not be run again: the folder is what later migrations are tested on.
import { execFile } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { packageFile } from '../src/settings/package.ts';
import { scriptedModel } from '../test/support/model.ts';

const WORKFLOW = `name: Refund
trigger: { webhook: { respond: when_finished } }
steps:
  - { id: order, set: { customer: Zoë, amount: 42 } }
  - { id: review, checkpoint: Refund this order? }
output: "{{ steps.order.output }}"
`;
const AGENT = `name: Support
model: { connection: llm, name: scripted }
instructions: Help with refunds.
`;
const QUESTION = {
  title: 'Which order?',
  questions: [{ name: 'order', type: 'text', title: 'Order', required: true }],
};

const home = mkdtempSync(join(tmpdir(), 'countersign-'));
// A fixed key that the test knows. It protects only the scripted model's API key and a webhook's URL.
const env = { COUNTERSIGN_HOME: home, COUNTERSIGN_PORT: '0', COUNTERSIGN_SECRET_KEY: '0'.repeat(64) };

async function cli(...words: string[]): Promise<Record<string, unknown>> {
  const { stdout } = await promisify(execFile)(process.execPath, [packageFile('dist', 'cli.js'), ...words], { env });
  return JSON.parse(stdout);
}

const call = (name: string, input: object) =>
  cli(
    name,
    '--confirm',
    ...Object.entries(input).map(
      ([key, value]) => `--${key.replaceAll('_', '-')}=${typeof value === 'string' ? value : JSON.stringify(value)}`,
    ),
  );

const model = await scriptedModel(() => [['ask_human', QUESTION]], { isTest: false });
try {
  await model.connect({ call });
  await call('create', { type: 'agent', source: AGENT });
  await call('create_session', { agent_id: 'support', input: 'I want a refund.' });
  const { id, revision } = await call('create', { type: 'workflow', source: WORKFLOW });
  const { triggers } = await call('publish', { id, expected: revision });
  await fetch((triggers as [{ url: string }])[0].url, { method: 'POST' });
  await cli('stop');
  const folder = packageFile('test', 'fixtures', 'format-1');
  mkdirSync(folder, { recursive: true });
  copyFileSync(join(home, 'countersign.db'), join(folder, 'countersign.db'));
} finally {
  await Promise.all([cli('stop'), model.stop()]);
  rmSync(home, { recursive: true });
}
