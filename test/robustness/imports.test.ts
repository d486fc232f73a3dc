import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { packageFile } from '../../src/settings/package.ts';
import { scratch } from '../support/server.ts';

function check(files) {
  const root = scratch();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  const script = packageFile('scripts', 'check-imports.mjs');
  return spawnSync(process.execPath, [script, root], { encoding: 'utf8', env: {} });
}

const chain = { 'core/a.ts': "import {\n  b,\n} from './b.ts';\n", 'core/b.ts': "export * from './c.ts';\n" };

test.each(["import { a } from './a.ts';", "import { type A } from './a.ts';", "import './a.ts';"])(
  'the import check names a circle that is closed by: %s',
  (line) => {
    expect(check({ ...chain, 'core/c.ts': line })).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('core/a.ts -> core/b.ts -> core/c.ts -> core/a.ts'),
    });
  },
);

test('the import check allows a circle through a type or a lazy import, but no import from a later folder', () => {
  const lazy = "import type { A } from './a.ts';\nexport const load = () => import('./a.ts');\n";
  expect(check({ ...chain, 'core/c.ts': lazy }).status).toBe(0);
  expect(check({ 'core/a.ts': "import type { B } from '../cli/b.ts';", 'cli/b.ts': '' }).status).toBe(1);
});
