import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { KEYWORDS } from '../../src/operations/browse/help-words.ts';
import { packageFile } from '../../src/settings/package.ts';
import * as kinds from '../../src/steps/index.ts';
import { httpMcp } from '../support/mcp.ts';
import { serverInProcess } from '../support/server.ts';

const pageOf = (topic) => readFileSync(packageFile('docs', `${topic}.md`), 'utf8');

test("a search in a newcomer's words leads to the page on the subject", async () => {
  const server = await serverInProcess();
  const search = async (query) => (await server.call('get_help', { query })).results;
  const expected = {
    paging: 'repeat',
    pagination: 'repeat',
    cursor: 'repeat',
    lock: 'concurrency',
    mutex: 'concurrency',
    throttle: 'rates',
    'rate limit': 'rates',
    remember: 'state',
    counter: 'state',
    'dedupe a list': 'lists',
    callback: 'wait',
    'send an attachment': 'mail',
    'incoming email': 'mail',
    'read a PDF': 'documents',
    'make an Excel file': 'documents',
    'environment variables': 'vars',
    'error workflow': 'failures',
    upsert: 'bulk',
    RSS: 'feeds',
    quickstart: 'tutorial',
    install: 'tutorial',
    'append a row to a CSV file': 'csv',
    shedule: 'triggers',
    edit_source: 'edit_source',
  };
  const found = {};
  for (const query of Object.keys(expected)) found[query] = (await search(query))[0]?.topic;
  expect(found).toEqual(expected);
  for (const query of ['?!', 'the', 'qqqqzzzz']) expect(await search(query)).toEqual([]);

  // The line that matched is shown, though it stands deep in a long section.
  const [best] = await search('lastRowChanged');
  expect(
    pageOf(best.topic)
      .split(/^## /m)
      .find((text) => text.startsWith(best.section))
      .indexOf('lastRowChanged'),
  ).toBeGreaterThan(3000);
  expect(best.excerpt).toContain('lastRowChanged');
});

test('each list of keywords belongs to a section that exists', () => {
  for (const [topic, sections] of Object.entries(KEYWORDS))
    for (const start of Object.keys(sections)) expect(pageOf(topic), topic).toContain(start ? `\n## ${start}` : '# ');
});

test('a model gets the opening of a page first, and that on workflows names every kind of step', async () => {
  const mcp = await httpMcp(await serverInProcess());
  const { text, omitted } = await mcp.call('get_help', { topic: 'workflows' });
  expect(omitted).toEqual([expect.stringContaining('Mocked runs; Versions')]);
  expect(await mcp.call('get_help', { topic: 'workflows', section: '*' })).toEqual({
    topic: 'workflows',
    text: expect.stringContaining('## Versions'),
  });
  const two = await mcp.call('get_help', { topic: 'workflows', section: 'Versions; mocked runs;' });
  expect(two.text.match(/^## .*/gm)).toEqual(['## Versions', '## Mocked runs']);
  const nested = await mcp.call('get_help', { topic: 'triggers', section: 'Replies; Webhook; webhook' });
  expect(nested.text.match(/^#+ .*/gm)).toEqual(['## Webhook', '### Replies', '### Bodies']);
  for (const [topic, start] of [
    ['asks.md', '# Asks'],
    ['apps.md#the-newrow-trigger', '### The `newRow` trigger'],
    ['workflows.md#failures-retries-and-time-outs', '## Failures, retries'],
  ])
    expect((await mcp.call('get_help', { topic })).text.slice(0, start.length)).toBe(start);
  for (const { key } of Object.values(kinds)) expect(text).toMatch(new RegExp(`^\\| \`?${key}\`? \\|`, 'm'));
});
