import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { parseJson, stringifyJson } from '../../src/core/json.ts';
import { startServer } from '../../src/server/server.ts';
import { packageFile } from '../../src/settings/package.ts';
import { readServerFile } from '../../src/settings/server-file.ts';
import { Settings } from '../../src/settings/settings.ts';
import { postJson } from './post.ts';
import { checkResult } from './results.ts';
import { storeEnvironment } from './store.ts';

export const CLI = packageFile('dist', 'cli.js');

/**
 * Data folders are kept in memory where there is room. A flush then costs nothing, and no test can tell, since tests
 * kill processes and cannot cut the power.
 */
const memory = existsSync('/dev/shm') ? statfsSync('/dev/shm') : undefined;
export const HOMES = memory && memory.bavail * memory.bsize > 4 * 2 ** 30 ? '/dev/shm' : tmpdir();

/** A folder that is removed when the test ends. */
export function scratch(parent = tmpdir()) {
  const folder = mkdtempSync(join(parent, 'countersign-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** The environment of a new, empty server. Pass it again to start on the same data. */
export async function freshEnvironment(extra = {}) {
  return {
    PATH: process.env.PATH,
    COUNTERSIGN_HOME: join(scratch(HOMES), 'home'),
    COUNTERSIGN_PORT: '0',
    ...(await storeEnvironment()),
    ...extra,
  };
}

/** Calls operations over REST. A fault is thrown with its code, status and details. */
export function restClient(url, token, headers = {}) {
  const call = async (name, input = {}) => {
    const sent = { authorization: `Bearer ${token}`, ...headers };
    const { status, text } = await postJson(`${url}/api/v1/operations/${name}`, sent, stringifyJson(input));
    const body = parseJson(text);
    if (status >= 300) throw Object.assign(new Error(body.error.message), body.error, { status });
    checkResult(name, input, body);
    return body;
  };
  return {
    url,
    token,
    call,
    /** The same credential as an MCP client without elicitation presents it. */
    relayed: () => restClient(url, token, { 'countersign-via': 'mcp', 'countersign-presence': 'relayed' }),
    async publish(source) {
      const { id, revision } = await call('create', { type: 'workflow', source });
      return { id, ...(await call('publish', { id, expected: revision, confirm: true })) };
    },
    run: (id, input, rest = {}) => call('run_workflow', { id, input, confirm: true, ...rest }),
    answer: (session_id, action_request_id, action = 'accept', rest = {}) =>
      call('resolve_session_approvals', {
        session_id,
        approval_responses: [{ action_request_id, action, ...rest }],
        confirm: true,
      }),
  };
}

/** A server inside the test's process, which can be given a fake clock and apps of the test's own. */
export async function serverInProcess({ environment = undefined, ...options } = {}) {
  environment ??= await freshEnvironment();
  const server = await startServer(new Settings(environment), options);
  onTestFinished(server.stop);
  return {
    ...restClient(server.url, server.services.identity.ownerToken),
    environment,
    services: server.services,
    stop: server.stop,
  };
}

/** The built server in a process of its own, which can be killed. */
export async function serverProcess({ environment = undefined, args = ['serve'] } = {}) {
  environment ??= await freshEnvironment();
  const child = spawn(process.execPath, [CLI, ...args], { env: environment, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (chunk) => {
      output += chunk;
    });
  const exited = once(child, 'exit');
  const kill = async (signal = 'SIGKILL') => {
    child.kill(signal);
    await exited;
  };
  onTestFinished(() => kill());
  for (;;) {
    const file = readServerFile(new Settings(environment));
    if (file?.pid === child.pid)
      return { ...restClient(file.url, file.token), environment, child, kill, output: () => output };
    if (child.exitCode !== null) throw new Error(`The server ended at once: ${output}`);
    await delay(20);
  }
}
