import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { errorsPage, SETTINGS_TABLES } from '../../scripts/reference-tables.ts';

// After a change to the error codes or the settings, `npx vitest run test/manual/tables -u` rewrites these pages.

test('docs/errors.md is what the table of codes generates', async () => {
  await expect(errorsPage()).toMatchFileSnapshot('../../docs/errors.md');
});

test.each(Object.entries(SETTINGS_TABLES))("the settings in docs/%s are the schema's", async (name, table) => {
  const parts = readFileSync(`docs/${name}`, 'utf8').split(/^\| Setting \|.*(?:\n\|.*)*/m);
  expect(parts).toHaveLength(2);
  await expect(parts.join(table)).toMatchFileSnapshot(`../../docs/${name}`);
});
