import { expect, test } from 'vitest';
import { Documents } from '../../src/store/knowledge/documents.ts';
import { agentSource, calling, sessionsOf } from '../agents/setup.ts';
import { joined } from '../identity/support.ts';
import { inline, PNG, pdf } from '../support/documents.ts';
import { scriptedModel } from '../support/model.ts';
import { freshEnvironment, serverInProcess } from '../support/server.ts';
import { faultOf, service } from '../support/service.ts';
import { backupOf, restored, rowsOf } from '../upkeep/support.ts';
import { knowledgeOf, withKnowledge } from './setup.ts';

test('questions find their passages in several languages, and bad input is refused with its cause', async () => {
  const { server, add, addFile, search, found } = await withKnowledge();
  const cases = {
    en: ['Damaged parcels are refunded in full.', 'How do I get a refund for "damage"? (NOT* NEAR: a & !b)'],
    de: ['Rücksendungen sind kostenlos.', 'Was kostet eine RUCKSENDUNG?'],
    ru: ['Доставка занимает три дня.', 'Сколько ждать доставку?'],
    zh: ['退货必须在三十天内完成。', '我可以退货吗？'],
    ja: ['パスワードは設定画面で変更できます。', 'パスワードを変更するには'],
    ko: ['배송은 이틀이 걸립니다.', '배송이 얼마나 걸리나요'],
  };
  for (const [name, [text]] of Object.entries(cases)) await add(name, text);
  for (const [name, [, question]] of Object.entries(cases)) expect((await found(question))[0], question).toBe(name);
  expect([await found('?!'), await found('zebra')]).toEqual([[], []]);

  await addFile(inline('Guide.pdf', pdf([['Welcome'], ['The warranty lasts two years.']])));
  expect(await search('warranty')).toMatchObject([{ page: 2, citation: '[Guide.pdf, p. 2 §2]' }]);
  const first = await server.call('list_documents', { connection: 'docs', page_size: 4 });
  const rest = await server.call('list_documents', { connection: 'docs', cursor: first.next_cursor });
  expect([...first.items, ...rest.items].map(({ name }) => name)).toEqual(['Guide.pdf', ...Object.keys(cases).sort()]);

  expect((await faultOf(addFile(inline('Guide.png', PNG)))).code).toBe('no_text');
  expect((await faultOf(add(undefined, 'Text'))).message).toContain('Give the document a name');
  expect((await faultOf(add('en', undefined))).message).toContain('either a file or a text');
});

test('a search sees the whole of one version of a document, and nothing of a deleted one', async () => {
  const { server, add, search, remove } = await withKnowledge();
  const version = (mark) => Array.from({ length: 400 }, (_, index) => `# Part ${index}\nprice ${mark}`).join('\n');
  await add('prices', version('old'));
  let isAdding = true;
  const adding = add('prices', version('new')).finally(() => {
    isAdding = false;
  });
  const texts = async () => (await search('price', { limit: 50 })).map(({ text }) => text);
  while (isAdding) expect([Array(50).fill('price old'), Array(50).fill('price new')]).toContainEqual(await texts());
  await adding;
  expect([await search('old'), (await rowsOf(server, 'knowledge_passages')).length]).toEqual([[], 400]);

  expect([(await remove('prices')).data, (await remove('prices')).data]).toEqual([
    { deleted: true },
    { deleted: false },
  ]);
  expect([await search('price'), await rowsOf(server, 'knowledge_passages')]).toEqual([[], []]);
  expect(await rowsOf(server, 'knowledge_totals')).toMatchObject([{ passages: 0 }]);
});

test("the sweep takes a deleted connection's documents, and one that a stopped server left half added", async () => {
  const { server, add } = await withKnowledge();
  const { store, knowledge, apps } = server.services;
  await add('a', 'Some text');
  const [{ space }] = await rowsOf(server, 'knowledge_documents');
  await server.call('create_connection', { app: 'knowledge', name: 'other' });
  const other = (await apps.connections(space)).find(({ name }) => name === 'other');
  await knowledge.documents.begin(other, { name: 'half', size: 1, passages: 1, embedding_model: null });
  await server.call('delete_connection', { connection: 'docs', confirm: true });
  const leftAfter = async (ms) => {
    for await (const changes of new Documents({ store, clock: { now: () => Date.now() + ms } }).sweep())
      await store.commit(changes);
    return (await rowsOf(server, 'knowledge_documents')).map(({ name }) => name);
  };
  expect([await leftAfter(0), await leftAfter(7_200_000), await rowsOf(server, 'knowledge_passages')]).toEqual([
    ['half'],
    [],
    [],
  ]);
});

test("a workflow adds and searches, and the connection's rules and privacy hold for everyone", async () => {
  const { server, add, remove, found } = await withKnowledge();
  const { id } = await server.publish(`name: Learn
steps:
  - { id: add, app: knowledge, action: addDocument, params: { name: note, text: "{{ trigger.input.text }}" } }
  - { id: find, app: knowledge, action: search, params: { query: office } }
output: "{{ steps.find.output.hits[0].text }}"`);
  expect((await server.run(id, { text: 'The office opens at nine.' })).output).toBe('The office opens at nine.');

  const member = await joined(server, 'builder@example.com', ['builder']);
  expect((await member.call('search_knowledge', { query: 'office' })).hits).toEqual([]);
  expect((await faultOf(knowledgeOf(member).search('office'))).code).toBe('not_found');

  const rules =
    '- { id: secret, action: search, if: arguments.query contains "pay", then: deny }\n- { id: keep, action: deleteDocument, then: ask }';
  await server.call('set_rules', { connection: 'docs', rules, confirm: true });
  await add('pay', 'The pay is good.');
  expect([(await remove('note')).status, await found('office')]).toEqual(['approval_required', ['note']]);
  expect((await faultOf(found('pay'))).code).toBe('denied');
  await (await scriptedModel(calling(['docs_search', { query: 'pay' }]))).connect(server);
  await server.call('create', { type: 'agent', source: agentSource('knowledge: [docs]') });
  expect((await sessionsOf(server).start()).messages.at(-1).content).toContain('denies this call');
  const wrong = await faultOf(server.call('create', { type: 'agent', source: agentSource('knowledge: [llm]') }));
  expect(JSON.stringify(wrong.details)).toContain('not to knowledge');
});

test.each(['openai-compatible', 'google'])('embeddings of %s find a passage that shares no word', async (app) => {
  const vectorOf = (text) => [/car|vehicle/.test(text) ? 0.9 : 0, /lunch/.test(text) ? 0.9 : 0, -0.01];
  const model = await service(({ method, text }) => {
    if (method === 'GET') return { body: { data: [] } };
    const { input, requests } = JSON.parse(text);
    if (requests)
      return { body: { embeddings: requests.map(({ content }) => ({ values: vectorOf(content.parts[0].text) })) } };
    return { body: { data: input.map((each, index) => ({ index, embedding: vectorOf(each) })).reverse() } };
  });
  const server = await serverInProcess();
  await server.call('create_connection', {
    app,
    name: 'llm',
    settings: { baseUrl: model.url, apiKey: 'a-key-for-tests' },
  });
  const docs = { app: 'knowledge', name: 'docs', settings: { embeddingConnection: 'llm', embeddingModel: 'small' } };
  const member = await joined(server, 'builder@example.com', ['builder']);
  expect((await faultOf(member.call('create_connection', docs))).message).toContain('that the owner may use');
  await server.call('create_connection', docs);
  const { add, search } = knowledgeOf(server);
  await add('staff', '# Food\nlunch is free\n# Travel\nEach manager gets a car');
  expect((await search('vehicle'))[0].heading).toBe('Travel');

  model.interfere = () => ({ status: 500, body: {} });
  expect((await faultOf(add('staff', 'Nothing'))).code).toBe('app_error');
  model.interfere = undefined;
  expect((await search('lunch'))[0].heading).toBe('Food');
  expect(await rowsOf(server, 'knowledge_documents')).toHaveLength(1);

  const embedWith = (embeddingConnection, embeddingModel) =>
    server.call('update_connection', { connection: 'docs', settings: { embeddingConnection, embeddingModel } });
  const models = async () =>
    (await server.call('list_documents', { connection: 'docs' })).items.map((each) => each.embedding_model);
  await embedWith(null, null);
  await add('long', `${Array.from({ length: 70 }, (_, n) => `# Part ${n}\nFiller\n`).join('')}# Fleet\nA car`);
  expect(await search('vehicle')).toEqual([]);
  await embedWith('llm', 'large');
  await expect.poll(models, { timeout: 10_000 }).toEqual(['large', 'large']);
  expect((await search('vehicle')).slice(0, 2).map(({ heading }) => heading)).toEqual(['Travel', 'Fleet']);

  const { store } = server.services;
  await store.commit([store.db.updateTable('knowledge_documents').set({ embedding_model: null })]);
  await search('vehicle');
  await expect.poll(models, { timeout: 10_000 }).toEqual(['large', 'large']);
});

// The source is always SQLite, so in the Postgres project this is the move from one to the other.
test('a restored backup gives the same hits', async () => {
  const source = await withKnowledge({ environment: await freshEnvironment({ COUNTERSIGN_DATABASE_URL: '' }) });
  await source.add('a', '# One\nRefunds take a week.\n# Two\n退货 and refunds are free of charge.');
  const { search } = knowledgeOf(await serverInProcess({ environment: await restored(await backupOf(source.server)) }));
  const hits = await source.search('退货 refund');
  expect([hits.length, await search('退货 refund')]).toEqual([2, hits]);
});
