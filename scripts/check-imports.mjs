// Fails when a folder of src/ imports from one that stands below it.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';

const ORDER = [
  'core',
  'settings',
  'workers',
  'store',
  'identity',
  'connections',
  'apps',
  'parameters',
  'asks',
  'effects',
  'workflows',
  'engine',
  'agents',
  'triggers',
  'upkeep',
  'catalogue',
  'operations',
  'steps',
  'accounts',
  'gumloop',
  'client',
  'mcp',
  'http',
  'server',
  'cli',
];

const root = process.argv[2] ?? 'src';
const rank = (file) => ORDER.indexOf(file.split(sep)[0]);
const files = readdirSync(root, { recursive: true }).filter((file) => file.endsWith('.ts'));
const faults = files.flatMap((file) => {
  if (rank(file) < 0) return [`${file}: its folder has no place in the order`];
  return [...readFileSync(join(root, file), 'utf8').matchAll(/(?:from|import)\s*\(?'(\.[^']+)'/g)]
    .map((match) => join(dirname(file), match[1]))
    .filter((target) => rank(target) > rank(file))
    .map((target) => `${file} imports ${target}, which stands below it`);
});
if (files.length === 0) faults.push(`${root} holds no source`);

console.log(faults.join('\n') || `Imports point one way in ${files.length} files.`);
process.exitCode = faults.length > 0 ? 1 : 0;
