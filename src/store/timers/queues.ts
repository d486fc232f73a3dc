// Which timers may fire at the same time.
//
// A timer whose handler only uses the store is in the store's queue, which has slots of its own. A timer whose handler
// calls an outside service is in the queue of its connection and workflow, and needs two slots: one of its connection's,
// which are shared fairly between workflows, and one of the process's, which are shared fairly between connections.
//
// The trade-off: one connection never gets all the slots, even when nothing else needs them.
import { FairSlots, type Release } from '../../core/fair-slots.ts';

/** The connection through which a timer's handler calls out, and the workflow that it does so for. */
export interface OutsideCall {
  space: string;
  connection: string;
  workflow: string;
}

export const STORE_QUEUE = '';

const STORE_SLOTS = { total: 200, reserved: 0 };
const PROCESS_SLOTS = { total: 400, reserved: 200 };
const CONNECTION_SLOTS = { total: 32, reserved: 8 };
const SLOW_CALL_MS = 5_000;

/** The name of a queue is stored with each timer. */
export function queueOf({ space, connection, workflow }: OutsideCall): string {
  return `${space}:${connection} ${workflow}`;
}

export function callOfQueue(queue: string): OutsideCall {
  const [, space = '', connection = '', workflow = ''] = /^(.*?):(.*?) (.*)$/s.exec(queue) ?? [];
  return { space, connection, workflow };
}

export class QueueSlots {
  readonly #store = new FairSlots(STORE_SLOTS);
  readonly #process = new FairSlots(PROCESS_SLOTS);
  readonly #byConnection = new Map<string, FairSlots>();

  /** Waits until one more timer of `queue` may fire. */
  async take(queue: string, signal: AbortSignal): Promise<Release> {
    if (queue === STORE_QUEUE) return this.#store.take(queue, signal);
    const connection = queue.slice(0, queue.indexOf(' '));
    const slots = this.#byConnection.get(connection) ?? new FairSlots(CONNECTION_SLOTS);
    this.#byConnection.set(connection, slots);
    const releaseConnection = await slots.take(queue, signal);
    const releaseProcess = await this.#process.take(connection, signal);
    const began = performance.now();
    return () => {
      const isSlow = performance.now() - began > SLOW_CALL_MS;
      this.#process.markSlow(connection, isSlow);
      slots.markSlow(queue, isSlow);
      releaseProcess();
      releaseConnection();
      if (slots.isUnused) this.#byConnection.delete(connection);
    };
  }
}
