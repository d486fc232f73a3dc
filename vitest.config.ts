import { configDefaults, defineConfig } from 'vitest/config';
import { hasPostgres } from './test/support/postgres.ts';

if (!hasPostgres) console.warn('PostgreSQL is not installed: the project "postgres" is skipped.');

// Several servers can share only a Postgres store.
const CLUSTERS = ['test/cluster/*.test.ts', 'test/triggers/cluster.test.ts'];

// What rests on the store runs a second time, on Postgres.
const postgres = {
  name: 'postgres',
  include: [
    ...CLUSTERS,
    'test/{store,engine,asks,triggers,upkeep,connections,adapters}/**/*.test.ts',
    // The other files of these two folders test model providers, terminals and HTTP headers, not queries.
    'test/agents/{approvals,memory,privacy,sessions,source,workflows}.test.ts',
    'test/evaluations/judging.test.ts',
    'test/knowledge/search.test.ts',
    'test/testing/{replay,saved}.test.ts',
    'test/agents/{artifacts,skills}.test.ts',
    'test/rules/{gate,cluster}.test.ts',
    'test/gumloop/{files,organization}.test.ts',
    'test/chat/{agents,asks,channels,copies,questions}.test.ts',
    'test/identity/{approvers,keys,oauth,people,permissions,schema}.test.ts',
  ],
  // These are about SQLite's disk and the process's heap.
  exclude: ['test/upkeep/full-disk.test.ts', 'test/engine/memory.test.ts'],
  globalSetup: 'test/support/postgres-setup.ts',
};

// These replace a module of Node's, or measure the process that they run in.
const ISOLATED = [
  'test/accounts/failures.test.ts',
  'test/engine/memory.test.ts',
  'test/identity/oauth-documents.test.ts',
  'test/workflows/heavy-templates.test.ts',
];
// With Node's default, a worker that holds a whole server's code spends much of its time on collecting garbage.
const execArgv = ['--max-semi-space-size=64'];
const projects = [
  {
    name: 'sqlite',
    include: ['test/**/*.test.ts'],
    exclude: [...configDefaults.exclude, ...ISOLATED, ...CLUSTERS, 'test/web/**'],
    execArgv,
  },
  { name: 'web', include: ['test/web/*.test.ts'], execArgv },
  { name: 'isolated', include: ISOLATED, isolate: true },
  ...(hasPostgres ? [postgres] : []),
];

export default defineConfig({
  test: {
    setupFiles: 'test/support/setup.ts',
    // Loading the server takes longer than most files' tests do, so a worker keeps its modules from one file to the next.
    isolate: false,
    restoreMocks: true,
    unstubEnvs: true,
    testTimeout: 60_000,
    hookTimeout: 90_000,
    expect: { poll: { timeout: 20_000 } },
    // Tests spend much of their time waiting for other processes, so four keep two cores busy.
    maxWorkers: 4,
    projects: projects.map((test) => ({ extends: true, test })),
  },
});
