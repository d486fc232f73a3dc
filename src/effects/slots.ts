import { Queues, type Release, type SlotLimits } from '../core/fair-slots.ts';
import type { JsonObject } from '../core/json.ts';
import { laneOf } from '../store/runs/lane.ts';
import type { Effect } from './effect.ts';
import type { Execution } from './execution.ts';

/**
 * Limits the calls that one process has in flight, and shares each limit fairly between workflows. A call first waits in
 * its action's own queue, if it has one, so that calls to one busy file do not use up the slots of their connection.
 */
export class CallSlots {
  readonly #queues = new Queues();
  readonly #perConnection: SlotLimits;

  constructor(callsPerConnection: number) {
    this.#perConnection = { total: callsPerConnection, reserved: Math.floor(callsPerConnection / 10) };
  }

  /** The slots are also given back if the run is dropped while it holds them. */
  async take(
    execution: Execution,
    { action, connected: { connection } }: Effect,
    values: JsonObject,
  ): Promise<Release> {
    const key = laneOf(execution.run);
    const queue = action.queue?.(connection, values);
    const { total, reserved } = this.#perConnection;
    for (;;) {
      const releaseQueue = queue && (await this.#queues.take(queue, key));
      const releaseConnection = await this.#queues.take({ name: connection.id, total, reserved }, key);
      const release = (): void => {
        releaseConnection();
        releaseQueue?.();
      };
      // The run may have been cancelled meanwhile, or the server may be stopping. It must then not keep the slots.
      const yielded = execution.yieldIfNeeded();
      if (!yielded) return execution.hold(release);
      release();
      await yielded;
    }
  }
}
