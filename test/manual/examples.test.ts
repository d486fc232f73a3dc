import { cpSync, existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../src/settings/package.ts';
import { anchorOf } from '../../web/src/help/anchors.ts';
import { judging } from '../evaluations/setup.ts';
import { newSpace } from '../identity/support.ts';
import { airtableStandIn } from '../support/airtable.ts';
import { hasDovecot, startDovecot } from '../support/dovecot.ts';
import { withGoogle } from '../support/google-apps/index.ts';
import { scriptedModel } from '../support/model.ts';
import { findProgram } from '../support/programs.ts';
import { scratch, serverInProcess } from '../support/server.ts';
import { service } from '../support/service.ts';
import { slackWorkspace } from '../support/slack.ts';
import { smtpServer } from '../support/smtp.ts';
import { exampleOf, filesIn, follow, read } from './pages.ts';

const PAGES = ['README.md', 'CONTRIBUTING.md', 'CHANGELOG.md', ...filesIn('docs', '.md')];
const TOPICS = filesIn('docs', '.md').map((file) => basename(file, '.md'));
/** These are for looking things up, or have no task that a command could do. */
const WITHOUT_EXAMPLE = ['architecture', 'glossary', 'index', 'performance'];
const hasTools = hasDovecot && findProgram('sqlite3') && findProgram('curl');

const FEED =
  '<rss version="2.0"><channel><title>News</title><item><guid>1</guid><title>Hello</title></item></channel></rss>';

function answerAsApi({ path, query }) {
  if (path === '/feed.xml') return { body: FEED };
  return { body: query.has('cursor') ? { data: ['c'], next: null } : { data: ['a', 'b'], next: 'c' } };
}

function answerAsModel(request) {
  const fields = request.tools.give_result?.properties;
  if (fields?.supplier) return [['give_result', { supplier: 'Acme', due: null, lines: [{ sku: 'A1', quantity: 2 }] }]];
  if (!request.last.startsWith('Refund order 2')) return judging(request);
  return [['shop_insertRow', { table: 'refunds', fields: { order_id: 2, cause: 'late' } }]];
}

const once = (start) => {
  let started;
  return () => (started ??= start());
};

/** The services behind the connections that the examples name. Each starts when it is first needed. */
function outsideWorld() {
  const [mail, api, model] = [smtpServer, () => service(answerAsApi), () => scriptedModel(answerAsModel)].map(once);
  const inbox = once(async () => {
    const dovecot = await startDovecot();
    onTestFinished(dovecot.stop);
    await dovecot.asOwner((client) => client.mailboxCreate('Done'));
    return dovecot;
  });
  const http = async () => ['http', { baseUrl: (await api()).url }];
  const connections = {
    shop: (folder) => ['sqlite', { path: join(folder, 'shop.db') }],
    mail: async () => ['smtp', (await mail()).settings],
    inbox: async () => ['imap', (await inbox()).settings],
    llm: async () => ['openai-compatible', (await model()).settings()],
    chat: async () => ['slack', (await slackWorkspace()).settings],
    sales: async () => ['airtable', (await airtableStandIn()).settings],
    api: http,
    crm: http,
    archive: () => ['files', { saveFolder: scratch() }],
    scans: () => ['files', { readFolder: scratch(), saveFolder: scratch() }],
    policies: () => ['knowledge', {}],
    github: () => ['webhook', { secret: 'a secret that both sides know' }],
    coding: () => ['coding-agent', {}],
  };
  const connect = async (client, folder, names = Object.keys(connections)) => {
    for (const name of names) {
      const [app, settings] = await connections[name](folder);
      await client.call('create_connection', { app, name, settings });
    }
  };
  return { mail, connect };
}

const shopIn = (folder) => new Sqlite(join(folder, 'shop.db')).exec(read('examples/shop.sql'));

async function shopServer(names = ['shop', 'mail']) {
  const [server, world, folder] = [await serverInProcess(), outsideWorld(), scratch()];
  const shop = shopIn(folder);
  await world.connect(server, folder, names === 'all' ? undefined : names);
  return { server, shop, mail: await world.mail() };
}

async function serverWithLanguage3(source) {
  const server = await serverInProcess();
  await server.publish(source);
  const { store } = server.services;
  await store.commit([store.db.updateTable('versions').set({ language: 3 })]);
  await server.stop();
  return serverInProcess({ environment: server.environment });
}

test.skipIf(!hasTools)(
  'the tutorial, and the example that opens each page, do what they say',
  { timeout: 600_000 },
  async () => {
    const [server, world] = [await serverInProcess(), outsideWorld()];
    const topics = process.env.PAGES?.split(',') ?? TOPICS.filter((topic) => !WITHOUT_EXAMPLE.includes(topic));
    const failures = [];
    for (const topic of topics) {
      let example = exampleOf(topic);
      expect(example, topic).toContain('```sh');
      // Each page has a space and a folder to itself, as the tutorial leaves them. Two pages need the first space.
      const folder = scratch();
      cpSync(packageFile('examples'), folder, { recursive: true });
      let client = ['tutorial', 'deployment'].includes(topic) ? server : await newSpace(server, topic);
      let environment = { ...server.environment, COUNTERSIGN_SPACE: (await client.call('whoami')).space.id };
      if (client !== server) {
        shopIn(folder).close();
        const code = example.match(/^```.*?^```/gms).join('\n');
        const named = ['mail', 'inbox', 'llm', 'chat', 'sales', 'api'].filter((name) =>
          new RegExp(`(connection:? |notify: \\[)${name}\\b`).test(code),
        );
        const isAboutAgent = /(--agent-id|--rubric) support/.test(code) && !code.includes('name: Support');
        const needs = isAboutAgent ? ['llm'] : topic === 'import-export' ? ['mail'] : named;
        await world.connect(client, folder, ['shop', ...needs]);
        if (isAboutAgent) example = /^```yaml.*?^```\n/ms.exec(exampleOf('agents'))[0] + example;
      }
      if (topic === 'accounts') environment.KEY = (await client.call('create_key', { name: 'laptop' })).key;
      if (topic === 'google') {
        // The emulator's addresses are built into an app of another key, on a server of its own.
        client = (await withGoogle('mail')).server;
        [environment, example] = [client.environment, example.replaceAll(': gmail', ': mail')];
      }
      if (topic === 'languages') {
        const [block, source] = /^```yaml\n(.*?)^```/ms.exec(example);
        client = await serverWithLanguage3(source);
        [environment, example] = [client.environment, example.replace(block, '')];
      }
      await follow(example, { client, folder, environment }).catch((error) =>
        failures.push(`${topic}: ${error.message}`),
      );
    }
    expect(failures).toEqual([]);
  },
);

test.skipIf(!hasDovecot)(
  'every whole source and set of rules in the manual and in examples/ is saved without an error or an unchecked part',
  async () => {
    const { server } = await shopServer('all');
    await server.call('set_vars', { vars: { review_above: 500, accountant: 'books@example.com' } });
    const sources = [
      ...PAGES.filter((page) => page !== 'docs/google.md').flatMap((page) =>
        [...read(page).matchAll(/^```yaml\n(name:.*?)^```/gms)].map(([, text]) => text),
      ),
      ...filesIn('examples', '.yaml').map(read),
    ];
    expect(sources.length).toBeGreaterThan(15);
    for (const source of sources) {
      const type = /^model:/m.test(source) ? 'agent' : 'workflow';
      const { diagnostics } = await server.call('create', { type, source });
      const faults = diagnostics.filter(({ severity }) => severity === 'error' || severity === 'unchecked');
      expect(faults, source).toEqual([]);
    }
    const [, rules] = /^```yaml rules.yaml\n(.*?)^```/ms.exec(read('docs/coding-agents.md'));
    expect(await server.call('set_rules', { connection: 'coding', rules, confirm: true })).toMatchObject({ rules: 3 });
  },
);

test('the refund example runs from its webhook to its row and its email', async () => {
  const { server, shop, mail } = await shopServer();
  const { triggers } = await server.publish(read('examples/refund-request.yaml'));
  const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{"order": 2}' };
  const { run_id } = await (await fetch(triggers[0].url, request)).json();
  const { session } = await server.call('retrieve_session', { session_id: run_id, wait_seconds: 20 });
  const [{ action_request_id }] = session.pending_approvals;
  await server.answer(run_id, action_request_id, 'accept', { response: { values: { cause: 'late' } } });
  expect(shop.prepare('select * from refunds').all()).toEqual([{ id: 1, order_id: 2, amount: 35.5, cause: 'late' }]);
  expect(mail.messages).toMatchObject([{ recipients: ['two@example.com'], subject: 'Your refund' }]);
});

test('a mocked run of the refund example shows what would be asked and written, and writes nothing', async () => {
  const { server, shop, mail } = await shopServer();
  const source = read('examples/refund-request.yaml').replace(
    'editable:',
    'description: "{{ arguments.fields.cause }}"\n      editable:',
  );
  const { id } = await server.call('create', { type: 'workflow', source });
  const { steps } = await server.call('run_workflow', {
    id,
    input: { order: 3 },
    mock: { details: { cause: 'late' } },
  });
  expect(steps.find((step) => step.id === 'refund')).toMatchObject({
    would_ask: { description: 'late', approvers: ['finance@example.com'] },
    output: { row: { id: 1, order_id: 3, amount: 820, cause: 'late' } },
  });
  expect([shop.prepare('select * from refunds').all(), mail.messages]).toEqual([[], []]);
});

test('every link between pages leads to a file, and to a heading in it', () => {
  const anchorsOf = (file) => [...read(file).matchAll(/^#+ (.*)/gm)].map(([, heading]) => anchorOf(heading));
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\(([\w./-]*)(?:#([\w-]+))?\)/g)].flatMap(([link, path, anchor]) => {
      const file = path ? join(dirname(page), path) : page;
      return existsSync(packageFile(file)) && (!anchor || anchorsOf(file).includes(anchor)) ? [] : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test('the index leads to every page', () => {
  const index = read('docs/index.md');
  expect(TOPICS.filter((topic) => topic !== 'index' && !index.includes(`(${topic}.md)`))).toEqual([]);
});
