import { fork } from 'node:child_process';
import { tmpdir } from 'node:os';
import type { Connection } from '../../connections/connections.ts';
import type { Queue } from '../../core/fair-slots.ts';
import { Fault } from '../../core/fault.ts';
import { type Json, parseJson } from '../../core/json.ts';
import { LIMITS, megabytes } from '../../core/limits.ts';
import type { ResultMemory } from '../../core/result-memory.ts';
import type { TimeBudget } from '../../core/time-budget.ts';
import { packageFile } from '../../settings/package.ts';
import type { Infrastructure } from '../../store/open.ts';
import type { WorkerEvents, WorkerHandle } from '../../workers/launch.ts';
import { WorkerFault, WorkerPool } from '../../workers/pool.ts';
import type { FromWorker } from '../../workers/protocol.ts';
import { killProcessGroup } from './end-group.ts';
import type { FromPiece, PieceMethods, StartMessage, StoreRequest, Traffic } from './protocol.ts';

const HEAP_MB = 512;
// A library that fails to load its native code usually hides the reason behind an error of its own.
const LOAD_ADVICE =
  "Try another version. If it needs native code, the server's owner can add it with --allow-programs.";

/**
 * How to start a piece's process. Only calls with the same `id` share a process, so it never sees two connections'
 * credentials.
 */
export interface PieceProcessSpec extends StartMessage {
  id: string;
  /** The piece's name in error messages. */
  name: string;
  /** Node's flags for its process. */
  flags: readonly string[];
}

export interface PieceCall {
  method: keyof PieceMethods;
  request: object;
  budget: TimeBudget;
  memory?: ResultMemory;
  store?(request: StoreRequest): Promise<Json>;
}

export type PieceOutcome = { result?: Json; error?: string; traffic: Traffic };

/** A connection's actions use one process fewer than it may have, which leaves one for its lookups and triggers. */
export function processQueue({ id }: Connection): Queue {
  return { name: `piece ${id}`, total: 5, reserved: 1 };
}

/** Runs pieces in child processes. A process serves one call at a time, so a crash or a hang fails that call alone. */
export class PieceProcesses {
  readonly #infra: Infrastructure;
  readonly #pool = new WorkerPool<Pick<PieceCall, 'method' | 'request'>, PieceOutcome>({
    subject: 'The piece',
    slots: { total: 24, reserved: 12, perKey: 6 },
  });

  constructor(infra: Infrastructure) {
    this.#infra = infra;
  }

  /** Returns what the piece returned or threw. It throws only if the piece did neither. */
  async call(target: PieceProcessSpec, { method, request, budget, memory, store }: PieceCall): Promise<PieceOutcome> {
    try {
      return await this.#pool.run(
        { method, request },
        {
          key: target.id,
          timeLimit: budget,
          memory,
          launch: (events) => this.#launch(target, events),
          onRequest: async (use: StoreRequest) => (await store?.(use)) ?? null,
        },
      );
    } catch (error) {
      if (!(error instanceof WorkerFault)) throw error;
      const { exitCause } = error;
      const message =
        exitCause === undefined
          ? `${target.name} did not answer in time. Check that its service is up, or allow it more time.`
          : `${target.name} crashed (${exitCause}). Check its input, or add another version of it.`;
      throw error.with({ message });
    }
  }

  close(): void {
    this.#pool.terminate();
  }

  #launch({ name, flags, folder, hosts, network }: PieceProcessSpec, events: WorkerEvents): WorkerHandle {
    const { NODE_EXTRA_CA_CERTS, SystemRoot } = this.#infra.settings.environment;
    const child = fork(packageFile('dist', 'piece.worker.js'), {
      cwd: tmpdir(),
      // Pass almost no environment, because pieces would pick up ambient credentials such as AWS's.
      env: { TZ: 'UTC', NODE_EXTRA_CA_CERTS, SystemRoot },
      execArgv: [`--max-old-space-size=${HEAP_MB}`, ...flags],
      // Discard its output, which may contain whole requests with their secrets.
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
      // Its own process group keeps a terminal's Ctrl-C from reaching it, so the server can let calls in flight finish.
      detached: true,
    });
    let isLoaded = false;
    child.on('message', (text) => {
      // A piece's libraries may send messages of their own.
      if (typeof text !== 'string' || !text.startsWith('{')) return;
      const message = readMessage(text, name, isLoaded);
      isLoaded ||= 'ready' in message;
      events.message(message);
    });
    child.on('error', (error) => events.exit(error.message));
    child.on('exit', (code, signal) => events.exit(signal ?? `exit code ${code}`));
    child.unref();
    child.channel?.unref();
    // A piece reads plain JSON, which would round an integer beyond 2^53. As text it keeps every digit.
    const send = (value: object): void =>
      void child.send(JSON.parse(JSON.stringify(value, bigIntegerAsText)), () => {});
    send({ folder, hosts, network } satisfies StartMessage);
    return { send, kill: () => void (child.pid && killProcessGroup(child.pid, () => child.kill('SIGKILL'))) };
  }
}

/** Turns what a piece's process sent into a message for the pool. */
function readMessage(text: string, name: string, isLoaded: boolean): FromWorker {
  if (text.length > LIMITS.outputBytes) {
    const fault = new Fault('too_large', `${name} gave over ${megabytes(LIMITS.outputBytes)}. Ask it for less.`);
    return { fault: fault.toJSON(), uncertain: isLoaded, retire: true };
  }
  const message = parseJson<FromPiece>(text);
  if (!('traffic' in message)) return message;
  if (isLoaded || !('error' in message)) return { result: message, retire: message.traffic.isSevered };
  const cause = message.error.replace(/\.?$/, '.');
  const fault = new Fault('app_error', `${name} could not be loaded: ${cause} ${LOAD_ADVICE}`);
  return { fault: fault.toJSON(), uncertain: false };
}

function bigIntegerAsText(_key: string, value: unknown): unknown {
  return typeof value === 'bigint' ? String(value) : value;
}
