// The process in which one piece serves one connection, one call at a time. It ends when its server does.
import fs from 'node:fs';
import { createRequire, syncBuiltinESMExports } from 'node:module';
import { type Json, stringifyJson } from '../../core/json.ts';
import { LARGE_RESULT_BYTES } from '../../core/limits.ts';
import { killProcessGroup } from './end-group.ts';
import { createMethodHandlers, type Piece } from './host.ts';
import { keepMysqlNumbersExact } from './mysql-numbers.ts';
import { NetworkGuard } from './network.ts';
import type { FromPiece, PieceJob, StartMessage, StoreRequest, ToPiece } from './protocol.ts';

// Results are sent as JSON text, because a structured clone would turn a MongoDB id into a map of bytes.
const send = (message: FromPiece): void => void process.send?.(stringifyJson(message));

const pendingRequests = new Map<number, (value: Json) => void>();
let requestCount = 0;
const askServer = (message: { request: StoreRequest } | { resultBytes: number }): Promise<Json> =>
  new Promise((resolve) => {
    pendingRequests.set(++requestCount, resolve);
    send({ id: requestCount, ...message });
  });
const store = (request: StoreRequest): Promise<Json> => askServer({ request });

/**
 * Libraries probe for optional files with `existsSync` and assume that it never throws. Under the permission model it
 * throws for a forbidden path, so we return false instead.
 */
function hideForbiddenFiles(): void {
  const { existsSync } = fs;
  fs.existsSync = (path) => {
    try {
      return existsSync(path);
    } catch {
      return false;
    }
  };
  syncBuiltinESMExports();
}

function load(folder: string): Piece {
  hideForbiddenFiles();
  const exported: Partial<Piece>[] = Object.values(createRequire(import.meta.url)(folder));
  const piece = exported.find((each) => typeof each?.metadata === 'function');
  if (!piece) throw new Error('The package exports no piece.');
  if (piece.metadata?.().displayName === 'MySQL') keepMysqlNumbersExact();
  return piece as Piece;
}

interface PieceError {
  message?: unknown;
  code?: unknown;
  /** What Node's permission model denied, and the path that it was about. */
  permission?: string;
  resource?: string;
  sqlState?: unknown;
  data?: { ok?: unknown };
  response?: { body?: unknown };
}

/** Node says only "Access to this API has been restricted", which names neither the cause nor the next step. */
function describePermissionError({ permission, resource }: PieceError): string {
  const verb = { FileSystemRead: 'read', FileSystemWrite: 'write' }[permission ?? ''];
  const [attempt, flag] = verb
    ? [`${verb} ${resource}`, `--allow-${verb}`]
    : ['start a program, a thread or native code', '--allow-programs'];
  return `It tried to ${attempt}, which a piece may not do by default. The server's owner can allow that by adding it with ${flag}.`;
}

function errorMessageOf(error: PieceError | undefined): string {
  if (error?.code === 'ERR_ACCESS_DENIED' || error?.code === 'ERR_DLOPEN_DISABLED')
    return describePermissionError(error);
  // Prefer the response body. The message of the pieces' shared HTTP client starts with a dump of the whole request.
  const cause = error?.response?.body || error?.message || error;
  return typeof cause === 'string' ? cause : stringifyJson(cause);
}

/**
 * Whether the error shows that the service rejected the request: a database's own error, or an API's error with status
 * 200, as Slack sends.
 */
function isRefusal(error: PieceError | undefined): boolean {
  return Boolean(error?.sqlState) || error?.data?.ok === false;
}

let network: NetworkGuard;
let methods: ReturnType<typeof createMethodHandlers> | undefined;

async function answer({ method, request }: PieceJob): Promise<void> {
  const giveUp = (): void => send({ error: 'The result of its request was lost.', traffic: network.traffic(false) });
  network.begin(method === 'run' ? giveUp : undefined);
  try {
    const result = await methods?.[method](request as never);
    const text = stringifyJson({ result: result as Json, traffic: network.traffic(false) } satisfies FromPiece);
    if (text.length >= LARGE_RESULT_BYTES) await askServer({ resultBytes: text.length });
    process.send?.(text);
  } catch (error) {
    send({ error: errorMessageOf(error as PieceError), traffic: network.traffic(isRefusal(error as PieceError)) });
  }
}

process.on('disconnect', () => killProcessGroup(process.pid, process.exit));
// The hosts arrive in a message rather than on the command line, because they are derived from secret settings and any
// user can read a command line.
process.once('message', ({ folder, hosts, network: allowed }: StartMessage) => {
  network = new NetworkGuard(hosts, allowed);
  try {
    methods = createMethodHandlers(load(folder), store);
  } catch (error) {
    return send({
      error: errorMessageOf(error as PieceError).split('\n')[0] ?? '',
      traffic: { mayHaveWritten: false },
    });
  }
  process.on('message', (message: ToPiece) => {
    if ('job' in message) return void answer(message.job);
    pendingRequests.get(message.id)?.(message.answer);
    pendingRequests.delete(message.id);
  });
  send({ ready: true });
});
