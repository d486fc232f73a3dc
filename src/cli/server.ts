import { setTimeout as delay } from 'node:timers/promises';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { isProcessAlive, runningServer } from '../accounts/background-server.ts';
import { Fault, isFault } from '../core/fault.ts';
import { packageFile } from '../settings/package.ts';
import { readServerFile } from '../settings/server-file.ts';
import type { Settings } from '../settings/settings.ts';
import { localSettings, print } from './kit.ts';

// Longer than a server gives the writes under way to finish.
const STOP_MS = 45_000;

export function addServerCommands(program: Command): void {
  program
    .command('serve')
    .description('run the server in the foreground')
    .option('--port <number>', 'the port; 0 picks a free one', portOf)
    .option('--host <address>', 'the address to listen on (default: 127.0.0.1)')
    .addOption(new Option('--background').hideHelp())
    .action(serve);
  program.command('status').description("say whether this machine's server runs").action(status);
  program.command('stop').description("stop this machine's server; runs go on at its next start").action(stop);
}

function portOf(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('Give a number up to 65535.');
  return Number(text);
}

async function serve({
  background,
  ...address
}: {
  port?: number;
  host?: string;
  background?: boolean;
}): Promise<void> {
  const { startServer } = await import('../server/server.ts');
  const settings = localSettings();
  // Unlike other commands, a server goes on when its output cannot be written, as to a file on a full disk.
  for (const stream of [process.stdout, process.stderr]) stream.removeAllListeners('error').on('error', () => {});
  try {
    const server = await startServer(settings, { ...address, isBackground: background });
    for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, server.stop);
    if (!background) console.log(welcome(server.services.link(''), settings));
    await server.stopped;
  } catch (error) {
    // When several clients start a server at once, all but one exit here, and that is not an error.
    if (!background || !isFault(error, 'already_running')) throw error;
  }
  process.exit(0);
}

function welcome(url: string, { home, environment }: Settings): string {
  const cli = packageFile('dist', 'cli.js');
  const env = environment.COUNTERSIGN_HOME ? { COUNTERSIGN_HOME: home } : undefined;
  const config = { mcpServers: { countersign: { command: process.execPath, args: [cli, 'mcp'], env } } };
  const word = (text: string): string => (/^[\w./:\\-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
  return `Countersign is at ${url}, with its data in ${home}.

To sign in to the web app, run:
  ${env ? `COUNTERSIGN_HOME=${word(home)} ` : ''}node ${word(cli)} open

To let an agent use it, add this to your MCP client's configuration:
${JSON.stringify(config, null, 2)}

MCP over HTTP is at ${url}/mcp and REST at ${url}/api/v1, each with a key from \`keys create\`.`;
}

async function status(): Promise<void> {
  const settings = localSettings();
  const server = await runningServer(settings);
  const { url = null, pid = null, version } = server ?? {};
  await print(
    { running: server !== undefined, url, pid, version, home: settings.home },
    server
      ? `Countersign ${version} is running at ${url} (process ${pid}), with its data in ${settings.home}.`
      : `No server is running on ${settings.home}. Any command that needs one starts it.`,
  );
}

async function stop(): Promise<void> {
  const settings = localSettings();
  // A pid left by a killed server may be another program's by now, so only a server that answers is signalled.
  const server = await runningServer(settings);
  if (!server) return print({ stopped: false }, 'No server is running.');
  process.kill(server.pid, 'SIGTERM');
  const deadline = Date.now() + STOP_MS;
  while (readServerFile(settings)?.token === server.token && isProcessAlive(server.pid)) {
    if (Date.now() > deadline) {
      throw new Fault('timed_out', `Process ${server.pid} has not ended. It is safe to kill it: no run is lost.`);
    }
    await delay(20);
  }
  await print({ stopped: true, pid: server.pid }, 'The server has stopped.');
}
