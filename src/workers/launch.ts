/** The two ways to run one of our `*.worker.ts` files. Neither passes on the server's environment, which holds secrets. */
import { fork } from 'node:child_process';
import { Worker } from 'node:worker_threads';
import { packageFile } from '../settings/package.ts';
import type { FromWorker, ThreadData, ToWorker } from './protocol.ts';

export interface WorkerEvents {
  message(message: FromWorker): void;
  /** May be called more than once. `cause` is a few words, such as "exit code 3". */
  exit(cause: string): void;
}

/** A running thread or process. It must not keep the server's process alive. */
export interface WorkerHandle {
  send(message: ToWorker): void;
  /** Ends it at once, whatever it is doing. */
  kill(): void;
  /** Ends an idle worker in a way that lets it close its files. Default: `kill`. */
  stop?(): void;
}

export type Launch = (events: WorkerEvents) => WorkerHandle;

export const OUT_OF_MEMORY = 'out of memory';

/** What Node and SQLite need to find their libraries, the time zone and a folder for temporary files. */
const INHERITED_VARIABLES = ['LD_LIBRARY_PATH', 'SystemRoot', 'TZ', 'SQLITE_TMPDIR', 'TMPDIR', 'TMP', 'TEMP'];

/** For JavaScript and WebAssembly. `script` is the built file's name, such as `code.worker.js`. */
export function inThread(script: string, { heapMb }: { heapMb: number }): Launch {
  return (events) => {
    const messageCount = new Int32Array(new SharedArrayBuffer(4));
    const worker = new Worker(packageFile('dist', script), {
      env: {},
      execArgv: [],
      resourceLimits: { maxOldGenerationSizeMb: heapMb },
      workerData: { messageCount } satisfies ThreadData,
    });
    worker.on('message', events.message);
    worker.on('error', ({ code, message }: NodeJS.ErrnoException) =>
      events.exit(code === 'ERR_WORKER_OUT_OF_MEMORY' ? OUT_OF_MEMORY : message),
    );
    worker.on('exit', (code) => events.exit(`exit code ${code}`));
    worker.unref();
    return {
      send(message) {
        worker.postMessage(message);
        Atomics.add(messageCount, 0, 1);
        Atomics.notify(messageCount, 0);
      },
      kill: () => void worker.terminate(),
    };
  };
}

/** For work that can block in native code, such as an SQLite query or a read from disk. A thread cannot be stopped there. */
export function inProcess(script: string, { heapMb }: { heapMb: number }): Launch {
  return (events) => {
    const child = fork(packageFile('dist', script), {
      env: Object.fromEntries(INHERITED_VARIABLES.map((name) => [name, process.env[name]])),
      execArgv: [`--max-old-space-size=${heapMb}`],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    });
    child.on('message', events.message);
    child.on('error', (error) => events.exit(error.message));
    child.on('exit', (code, signal) => events.exit(signal ?? `exit code ${code}`));
    child.unref();
    child.channel?.unref();
    return {
      send: (message) => void child.send(message),
      kill: () => void child.kill('SIGKILL'),
      stop: () => void (child.connected && child.disconnect()),
    };
  };
}
