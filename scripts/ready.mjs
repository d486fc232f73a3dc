// Makes a checkout ready to run: installs when the lock file is newer than the last install, then builds.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  console.error('Installing. Where SQLite has to be compiled, this takes a few minutes.');
  // `npm ci` also builds, through the `prepare` script. `JOBS` lets the compiler use every core.
  execSync('npm ci --include=dev --no-audit --no-fund', {
    stdio: ['ignore', 2, 2],
    env: { JOBS: 'max', ...process.env },
  });
} else await import('./build.mjs');
