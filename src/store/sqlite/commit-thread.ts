import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { Outage } from '../../core/fault.ts';
import { packageFile } from '../../settings/package.ts';
import { Conflict } from '../database.ts';
import type { Batch, Failure } from './commit.worker.ts';
import type { Writes } from './connection.ts';

/** Applies batches on a connection of its own, one at a time, so that the event loop works while the disk does. */
export class CommitThread {
  isReady = false;
  readonly #worker: Worker;

  constructor(path: string) {
    this.#worker = new Worker(packageFile('dist', 'commit.worker.js'), { workerData: path, execArgv: [] });
    this.#worker.once('message', () => {
      this.isReady = true;
    });
    // The batch under way then fails like every lost commit, and later ones are applied without this thread.
    this.#worker.on('error', () => {
      this.isReady = false;
    });
  }

  async apply(writes: Writes): Promise<(Error | undefined)[]> {
    const places = new Map<string, number>();
    const placeOf = (sql: string): number => places.get(sql) ?? places.set(sql, places.size).size - 1;
    const items: unknown[] = [writes.length];
    for (const write of writes) {
      items.push(write.length);
      for (const { sql, guard = false, parameters } of write)
        items.push(placeOf(sql), guard, parameters.length, ...parameters);
    }
    this.#worker.postMessage({ texts: [...places.keys()], items } satisfies Batch);
    const [failures] = await once(this.#worker, 'message');
    return (failures as (Failure | undefined)[]).map((failure) => failure && errorOf(failure));
  }

  async close(): Promise<void> {
    await this.#worker.terminate();
  }
}

function errorOf({ kind, message }: Failure): Error {
  return kind === 'conflict' ? new Conflict() : kind === 'outage' ? new Outage(message) : new Error(message);
}
