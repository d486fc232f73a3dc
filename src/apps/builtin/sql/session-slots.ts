import type { Duplex } from 'node:stream';
import type { Connection } from '../../../connections/connections.ts';
import { FairSlots, type Queue } from '../../../core/fair-slots.ts';
import { LARGE_RESULT_BYTES } from '../../../core/limits.ts';
import type { AppContext } from '../../app.ts';

/** The most sessions that one process opens to one database. It is small, because others share that server's limit. */
export const MAX_SESSIONS = 8;
/** Rows arrive without their column names, so their JSON is several times as large. */
const LARGE_ON_THE_WIRE = LARGE_RESULT_BYTES / 4;

/** A connection's actions use fewer sessions than it may have, which leaves one for its lookups and polls. */
export function sessionQueue({ id }: Connection): Queue {
  return { name: `sessions ${id}`, total: MAX_SESSIONS - 2, reserved: 1 };
}

/**
 * Queues calls in front of a driver's pool. The driver would queue them too, but in order of arrival, and the wait would
 * count against each step's time limit.
 */
export class SessionSlots {
  // Several connections may have the same URL, so none of them can take the last session.
  readonly #slots = new FairSlots({ total: MAX_SESSIONS, reserved: 1 });

  async use<T>({ budget, connection }: AppContext, work: () => Promise<T>): Promise<T> {
    const release = await budget.excluding(this.#slots.take(connection.id));
    try {
      return await work();
    } finally {
      release();
    }
  }
}

/** Stops reading a session's socket once its result proves large, until there is room. Returns a function that ends this. */
export function pauseLargeResult(socket: Duplex, { budget, memory }: AppContext): () => void {
  let received = 0;
  const stop = (): void => void socket.off('data', count);
  const count = (chunk: Buffer): void => {
    received += chunk.length;
    if (!memory || received < LARGE_ON_THE_WIRE) return;
    stop();
    socket.pause();
    void budget.excluding(memory.reserve()).then(() => socket.resume());
  };
  socket.on('data', count);
  return stop;
}
