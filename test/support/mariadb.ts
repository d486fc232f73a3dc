import { execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { createConnection } from 'mysql2/promise';
import { freePort } from './postgres.ts';
import { findProgram } from './programs.ts';

const MARIADBD = findProgram('mariadbd');
export const hasMariaDb = MARIADBD !== undefined;

/** A real MariaDB of its own, on a free loopback port. `flags` go to the server. */
export async function startMariaDb(flags = []) {
  const folder = mkdtempSync(join(tmpdir(), 'countersign-mariadb-'));
  // A server that starts deletes the temporary tables that it finds, so each has its own folder for them.
  const options = { env: { PATH: process.env.PATH, HOME: folder, TMPDIR: folder }, stdio: 'ignore' } as const;
  const common = [
    '--no-defaults',
    `--datadir=${folder}/data`,
    `--user=${userInfo().username}`,
    '--innodb-log-file-size=16M',
  ];
  execFileSync(
    findProgram('mariadb-install-db'),
    [...common, '--skip-test-db', '--auth-root-authentication-method=normal'],
    options,
  );
  const port = await freePort();
  const listening = [`--socket=${folder}/socket`, `--port=${port}`, '--bind-address=127.0.0.1', '--skip-name-resolve'];
  const settings = [
    '--innodb-flush-log-at-trx-commit=0',
    '--character-set-server=utf8mb4',
    '--max-recursive-iterations=200000',
  ];
  const child = spawn(MARIADBD, [...common, ...listening, ...settings, ...flags], options);

  /** A session of the administrator's. */
  const connect = (database = undefined) =>
    createConnection({ socketPath: `${folder}/socket`, user: 'root', database, multipleStatements: true });
  const query = async (sql, database = undefined) => {
    const connection = await connect(database);
    return connection
      .query(sql)
      .then(([rows]) => rows)
      .finally(() => connection.end());
  };
  while (!(await query('select 1').catch(() => undefined))) {
    if (child.exitCode !== null) throw new Error('MariaDB did not start.');
    await delay(50);
  }
  return {
    port,
    connect,
    query,
    /** A new, empty database, and the URL of a user who has rights to it alone. */
    async createDatabase() {
      const name = `test${randomBytes(6).toString('hex')}`;
      await query(
        `create database ${name}; create user ${name} identified by 'open/sesame'; grant all on ${name}.* to ${name}`,
      );
      return { name, url: `mysql://${name}:open%2Fsesame@127.0.0.1:${port}/${name}` };
    },
    async stop() {
      child.kill('SIGKILL');
      await once(child, 'exit');
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
