import { mkdirSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Settings } from '../../src/settings/settings.ts';
import { openMigratedStore } from '../../src/store/open.ts';
import { applyDelta, deltaOf } from '../../src/workflows/delta.ts';
import { cliClient } from '../support/cli.ts';
import { httpMcp } from '../support/mcp.ts';
import { scriptedModel } from '../support/model.ts';
import { freshEnvironment, serverInProcess } from '../support/server.ts';
import { backupOf, restored, rowsOf } from '../upkeep/support.ts';
import { connectShop, refundWorkflow } from '../web/support.ts';

const gate = (title) =>
  `name: Gate\n# ${'A long comment. '.repeat(20)}\nsteps:\n  - id: gate\n    checkpoint: ${title}\n`;
const id = '1:workflow:gate';
const view = (server, name) => server.call('fetch', { id: `${id}#${name}` });
const sourceAt = async (server, name) => (await view(server, `source:${name}`)).source;

test('a delta gives back the very text, whatever has changed', () => {
  const texts = fc.string({ unit: fc.constantFrom('a', 'b', '\n', '\r\n', '😀', '😁', 'line\n'), size: 'medium' });
  const roundTrip = (before, after) => applyDelta(before, JSON.parse(JSON.stringify(deltaOf(before, after))));
  fc.assert(
    fc.property(texts, texts, (before, after) => roundTrip(before, after) === after),
    { seed: 1, numRuns: 1_000 },
  );
  const lines = (word) => Array.from({ length: 1_000 }, (_, index) => `${word} ${index}\n`).join('');
  expect(roundTrip(lines('one'), lines('other'))).toBe(lines('other'));
});

test('a secret in a source is warned of, and once it is taken out no earlier text gives it', async () => {
  const server = await serverInProcess();
  const key = 'q7Lm2Xv9Tz4Kp8Rw3Nb6Yc1D';
  const holding = (value) => `name: Gate\nsteps:\n  - id: one\n    set: { Authorization: "Bearer ${value}" }\n`;
  const { diagnostics } = await server.publish(holding(key));
  expect(diagnostics).toMatchObject([{ severity: 'warning', code: 'secret_in_source', line: 4 }]);
  const edited = await server.call('replace_source', { id, expected: 1, source: holding('{{ trigger.input.key }}') });
  expect(edited.diagnostics).toEqual([]);
  // It still runs, and an export must be exact.
  expect(await sourceAt(server, 'live')).toBe(holding(key));

  await server.call('publish', { id, expected: 2, confirm: true });
  expect([await sourceAt(server, 'r1'), await sourceAt(server, '1')]).toEqual([
    holding('‹secret›'),
    holding('‹secret›'),
  ]);
  const restored = await server.call('restore_revision', { id, expected: 2, revision: 1 });
  expect(JSON.stringify([diagnostics, edited, restored, await view(server, 'diff:1..2')])).not.toContain(key);
  await expect(server.call('publish', { id, expected: 3, confirm: true })).rejects.toThrow('masked');
});

test('every save can be read, compared and restored through each interface, and is in a backup', async () => {
  const server = await serverInProcess();
  const mcp = await httpMcp(server);
  await server.publish(gate('One'));
  await mcp.call('edit_source', { id, expected: 1, ops: [{ find: 'One', replace: 'Two' }] });
  await server.call('publish', { id, expected: 2, confirm: true });
  await server.call('replace_source', { id, expected: 2, source: gate('Three'), dry_run: true });
  await server.call('replace_source', { id, expected: 2, source: gate('Three') });
  expect((await view(server, 'revisions')).items).toMatchObject([
    { revision: 3, saved_by: 'owner', via: 'rest', is_live: false },
    { revision: 2, saved_by: 'owner', via: 'mcp', is_live: true },
    { revision: 1, is_live: false },
  ]);
  expect((await view(mcp, 'diff:r1..draft')).diff).toContain('-    checkpoint: One\n+    checkpoint: Three');
  await expect(sourceAt(server, 'r4')).rejects.toThrow('has no revision 4');

  const restore = (input) => mcp.call('write_operation', { name: 'restore_revision', arguments: { id, ...input } });
  await expect(restore({ expected: 2, revision: 1 })).rejects.toMatchObject({ code: 'stale_revision' });
  expect(await restore({ expected: 3, revision: 2 })).toMatchObject({ revision: 4 });
  expect((await server.call('roll_back', { id, version: 1, confirm: true })).note).toContain('restore_revision');
  const cli = cliClient(server.environment);
  await cli.call('restore_revision', { id, expected: 4, revision: 'live' });
  expect(await server.call('fetch', { id })).toMatchObject({ revision: 5, has_unpublished_changes: false });
  await cli.call('restore_revision', { id, expected: 5, revision: 3 });

  const copy = await serverInProcess({ environment: await restored(await backupOf(server)) });
  const all = await Promise.all([1, 2, 3, 4, 5, 6].map((number) => sourceAt(copy, `r${number}`)));
  expect(all).toEqual(['One', 'Two', 'Three', 'Two', 'One', 'Three'].map(gate));
  await copy.call('unpublish', { id, confirm: true });
  await expect(copy.call('restore_revision', { id, expected: 6, revision: 'live' })).rejects.toThrow('no live version');
  await copy.call('delete_workflow', { id, confirm: true });
  expect(await rowsOf(copy, 'revisions')).toEqual([]);
});

test('a revision comes back as it was although it now has an error, and so does that of an agent', async () => {
  const server = await serverInProcess();
  await connectShop(server);
  const { id } = await server.call('create', { type: 'workflow', source: refundWorkflow() });
  await server.call('replace_source', { id, expected: 1, source: gate('Other') });
  await server.call('delete_connection', { connection: 'shop', confirm: true });
  const { diagnostics } = await server.call('restore_revision', { id, expected: 2, revision: 1 });
  expect(diagnostics[0].severity).toBe('error');
  expect((await server.call('fetch', { id: `${id}#source` })).source).toBe(refundWorkflow());

  await (await scriptedModel(() => 'Hello')).connect(server);
  const source = 'name: Help\nmodel: { connection: llm, name: scripted }\ninstructions: One\n';
  const agent = await server.call('create', { type: 'agent', source });
  await server.call('edit_source', { id: agent.id, expected: 1, ops: [{ find: 'One', replace: 'Two' }] });
  await server.call('restore_revision', { id: agent.id, expected: 2, revision: 1 });
  expect((await server.call('fetch', { id: `${agent.id}#source:r3` })).source).toBe(source);
  expect((await server.call('fetch', { id: `${agent.id}#revisions` })).items).toHaveLength(3);
});

test('text that a database cannot store as it is does not shift later revisions', async () => {
  const server = await serverInProcess();
  await server.call('create', { type: 'workflow', source: `# \ud83d\n${gate('One')}` });
  await server.call('edit_source', { id, expected: 1, ops: [{ find: 'One', replace: 'Two # \ude00' }] });
  await server.call('edit_source', { id, expected: 2, ops: [{ find: '\n  - id', replace: '\n\n  - id' }] });
  expect(await sourceAt(server, 'r3')).toBe(await sourceAt(server, 'draft'));
});

test('small changes at both ends of a large source take little room, and each can be read', async () => {
  const server = await serverInProcess();
  const { workflows, store } = server.services;
  const filler = Array.from({ length: 5_000 }, (_, line) => `# ${line} ${'x'.repeat(30)}\n`).join('');
  const textOf = (revision) => `# ${revision}\n${filler}${gate(`Number ${revision}`)}`;
  await server.call('create', { type: 'workflow', source: textOf(1) });
  for (let revision = 2; revision <= 120; revision++) {
    const draft = { source: textOf(revision), name: 'Gate', description: null };
    const workflow = await workflows.find('1', 'gate');
    await store.commit(workflows.saveDraft(workflow, draft, { personId: 'owner', via: 'rest' }));
  }
  const stored = (await rowsOf(server, 'revisions')).reduce((sum, { content }) => sum + content.length, 0);
  expect(stored).toBeLessThan(2.1 * filler.length);
  for (const revision of [1, 2, 99, 100, 101, 120])
    expect(await workflows.revisions.source('1', 'gate', revision)).toBe(textOf(revision));
  const first = await view(server, 'revisions');
  const second = await server.call('fetch', { id: `${id}#revisions`, cursor: first.next_cursor });
  expect(second.items[0].revision).toBe(120 - first.items.length);
});

test('a draft of format 4 and its published texts become its first revisions', async () => {
  const environment = await freshEnvironment();
  const settings = new Settings(environment);
  mkdirSync(settings.home);
  const old = await openMigratedStore(settings, 4);
  const version = { space: '1', revision: 2, language: 4, published_by: 'owner', created_at: 5, bindings: '{}' };
  const draft = { name: 'Gate', revision: 7, last_version: 2, created_at: 1, updated_at: 9, source: gate('Draft') };
  await old.commit([
    old.db.insertInto('workflows').values({ space: '1', key: 'gate', ...draft }),
    old.db.insertInto('versions').values([
      { ...version, workflow: 'gate', version: 1, source: gate('Published') },
      { ...version, workflow: 'gate', version: 2, source: gate('Published') },
      { ...version, workflow: 'deleted', version: 1, source: gate('Deleted') },
    ]),
  ]);
  await old.close();
  const server = await serverInProcess({ environment });
  await server.call('edit_source', { id, expected: 7, ops: [{ find: 'Draft', replace: 'Edited' }] });
  expect((await rowsOf(server, 'revisions')).map(({ revision }) => revision).sort()).toEqual([2, 7, 8]);
  const all = await Promise.all(['r2', 'r7', 'r8'].map((name) => sourceAt(server, name)));
  expect(all).toEqual(['Published', 'Draft', 'Edited'].map(gate));
  await expect(sourceAt(server, 'r5')).rejects.toMatchObject({ code: 'not_found' });
});
