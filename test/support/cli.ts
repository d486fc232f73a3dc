import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import { parseJson, stringifyJson } from '../../src/core/json.ts';
import { readServerFile } from '../../src/settings/server-file.ts';
import { Settings } from '../../src/settings/settings.ts';
import { CLI } from './server.ts';

const WITH_STOP = new WeakSet();

async function spawnCli(environment, args, { stdin = '', cwd = undefined } = {}) {
  const child = spawn(process.execPath, [CLI, ...args], { env: environment, cwd });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  child.stdin.on('error', () => {}).end(stdin);
  const [code] = await once(child, 'close');
  return { code, ...output };
}

/** If a client with this environment starts a background server, stops it when the test ends. */
export function stopInBackgroundLater(environment) {
  if (WITH_STOP.has(environment)) return;
  WITH_STOP.add(environment);
  onTestFinished(async () => {
    const server = readServerFile(new Settings(environment));
    // A server inside the test's own process is stopped by whoever started it.
    if (server && server.pid !== process.pid) await spawnCli(environment, ['stop']);
  });
}

/**
 * Runs the built CLI without a terminal. Returns `{code, stdout, stderr}`, with `json` and `error` parsed from the
 * output.
 */
export async function runCli(environment, args, options = {}) {
  stopInBackgroundLater(environment);
  const result = await spawnCli(environment, args, options);
  const lastError = result.stderr.trim().split('\n').at(-1);
  return {
    ...result,
    get json() {
      return parseJson(result.stdout);
    },
    error: lastError.startsWith('{"error"') ? parseJson(lastError).error : undefined,
  };
}

/** Calls operations as commands, with a flag for each argument. A fault is thrown with its code and details. */
export function cliClient(environment) {
  return {
    async call(name, { confirm = false, ...input } = {}) {
      const flags = Object.entries(input).map(
        ([key, value]) => `--${key.replaceAll('_', '-')}=${typeof value === 'string' ? value : stringifyJson(value)}`,
      );
      const result = await runCli(environment, [name, ...flags, ...(confirm ? ['--confirm'] : [])]);
      if (result.code !== 0) throw Object.assign(new Error(result.stderr), result.error, { exitCode: result.code });
      return result.json;
    },
  };
}

/**
 * Runs the built CLI on a pseudo-terminal, through util-linux's `script`. Each of `answers` is
 * `[text to wait for, keys to type]`. Gives `{code, screen}`.
 */
export async function runCliOnTerminal(environment, args, answers = []) {
  stopInBackgroundLater(environment);
  const line = [process.execPath, CLI, ...args].map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(' ');
  const child = spawn('script', ['-qec', `stty cols 200 rows 50; ${line}`, '/dev/null'], { env: environment });
  onTestFinished(() => void child.kill());
  const waiting = [...answers];
  let screen = '';
  let seen = 0;
  child.stdout.setEncoding('utf8').on('data', (text) => {
    screen += text;
    if (waiting.length === 0 || !screen.includes(waiting[0][0], seen)) return;
    seen = screen.length;
    child.stdin.write(waiting.shift()[1]);
  });
  const [code] = await once(child, 'close');
  return { code, screen };
}
