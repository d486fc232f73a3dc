// The process in which one piece serves one connection, one call at a time. It ends when its server does.
import fs from 'node:fs';
import { createRequire, syncBuiltinESMExports } from 'node:module';
import { type Json, stringifyJson } from '../../core/json.ts';
import { endGroup } from './end-group.ts';
import { type Piece, serve } from './host.ts';
import { NetworkGuard } from './network.ts';
import type { FromPiece, PieceJob, Start, StoreRequest, ToPiece } from './protocol.ts';

// Results go as JSON text: a structured clone would turn a MongoDB id into a map of bytes.
const send = (message: FromPiece): void => void process.send?.(stringifyJson(message));

const awaited = new Map<number, (value: Json) => void>();
let storeCount = 0;
const store = (request: StoreRequest): Promise<Json> =>
  new Promise((resolve) => {
    awaited.set(++storeCount, resolve);
    send({ request, id: storeCount });
  });

/** Libraries look for optional files with `existsSync` and trust it never to throw, as it does for a forbidden path. */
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
  return piece as Piece;
}

interface Thrown {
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
function denialOf({ permission, resource }: Thrown): string {
  const verb = { FileSystemRead: 'read', FileSystemWrite: 'write' }[permission ?? ''];
  const [attempt, flag] = verb
    ? [`${verb} ${resource}`, `--allow-${verb}`]
    : ['start a program, a thread or native code', '--allow-programs'];
  return `It tried to ${attempt}, which a piece may not do by default. The server's owner can allow that by adding it with ${flag}.`;
}

function textOf(error: Thrown | undefined): string {
  if (error?.code === 'ERR_ACCESS_DENIED' || error?.code === 'ERR_DLOPEN_DISABLED') return denialOf(error);
  // The shared client's message repeats the whole request before it comes to the answer.
  const cause = error?.response?.body || error?.message || error;
  return typeof cause === 'string' ? cause : stringifyJson(cause);
}

/** A database's own error, or that of an API that refuses with status 200, as Slack's does. */
function isRefusal(error: Thrown | undefined): boolean {
  return Boolean(error?.sqlState) || error?.data?.ok === false;
}

let network: NetworkGuard;
let methods: ReturnType<typeof serve> | undefined;

async function answer({ method, request }: PieceJob): Promise<void> {
  const giveUp = (): void => send({ error: 'The result of its request was lost.', traffic: network.traffic(false) });
  network.begin(method === 'run' ? giveUp : undefined);
  try {
    const result = await methods?.[method](request as never);
    send({ result: result as Json, traffic: network.traffic(false) });
  } catch (error) {
    send({ error: textOf(error as Thrown), traffic: network.traffic(isRefusal(error as Thrown)) });
  }
}

process.on('disconnect', () => endGroup(process.pid, process.exit));
// The hosts come in a message, since they are cut from secret settings and anyone can read a command line.
process.once('message', ({ folder, hosts, network: allowed }: Start) => {
  network = new NetworkGuard(hosts, allowed);
  try {
    methods = serve(load(folder), store);
  } catch (error) {
    return send({ error: textOf(error as Thrown).split('\n')[0] ?? '', traffic: { mayHaveWritten: false } });
  }
  process.on('message', (message: ToPiece) => {
    if ('job' in message) return void answer(message.job);
    awaited.get(message.id)?.(message.answer);
    awaited.delete(message.id);
  });
  send({ ready: true });
});
