import { FairSlots } from '../../../core/fair-slots.ts';
import type { AppContext } from '../../app.ts';

/** The most sessions that one process opens to one database. It is small, because others share that server's limit. */
export const MAX_SESSIONS = 5;

/**
 * Queues calls in front of a driver's pool. The driver would queue them too, but in order of arrival, and the wait would
 * count against each step's time limit.
 */
export class SessionSlots {
  readonly #slots = new FairSlots({ total: MAX_SESSIONS, reserved: 0 });

  async use<T>({ budget, connection }: AppContext, work: () => Promise<T>): Promise<T> {
    const release = await budget.excluding(this.#slots.take(connection.name));
    try {
      return await work();
    } finally {
      release();
    }
  }
}
