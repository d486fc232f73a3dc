import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { parseJson, stringifyJson } from '../../src/core/json.ts';
import { startServer } from '../../src/server/server.ts';
import { packageFile } from '../../src/settings/package.ts';
import { readServerFile } from '../../src/settings/server-file.ts';
import { Settings } from '../../src/settings/settings.ts';
import { checkResult } from './results.ts';
import { storeEnvironment } from './store.ts';

export const CLI = packageFile('dist', 'cli.js');

/** A folder that is removed when the test ends. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'countersign-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** The environment of a new, empty server. Pass it again to start on the same data. */
export async function freshEnvironment(extra = {}) {
  return {
    PATH: process.env.PATH,
    COUNTERSIGN_HOME: join(scratch(), 'home'),
    COUNTERSIGN_PORT: '0',
    ...(await storeEnvironment()),
    ...extra,
  };
}

/** Calls operations over REST. A fault is thrown with its code, status and details. */
export function restClient(url, token, headers = {}) {
  const call = async (name, input = {}) => {
    const response = await fetch(`${url}/api/v1/operations/${name}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json', ...headers },
      body: stringifyJson(input),
    });
    const body = parseJson(await response.text());
    if (!response.ok) throw Object.assign(new Error(body.error.message), body.error, { status: response.status });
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
