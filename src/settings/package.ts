import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const load = createRequire(import.meta.url);
// Resolving the package by its own name works both from the source and from any file of the bundle.
const root = dirname(load.resolve('countersign/package.json'));

export const VERSION: string = load('countersign/package.json').version;

/** A file that ships with the product, such as `packageFile('dist', 'code.worker.js')`. */
export function packageFile(...parts: string[]): string {
  return join(root, ...parts);
}
