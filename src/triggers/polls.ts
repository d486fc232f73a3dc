import type { Trigger, TriggerEvent } from '../apps/app.ts';
import { toFault } from '../core/fault.ts';
import type { Json, JsonObject } from '../core/json.ts';
import type { Base } from '../store/open.ts';
import type { WatchRow } from '../store/schema/triggers.ts';
import type { Change } from '../store/store.ts';
import type { Version } from '../workflows/workflows.ts';
import { type AppEvents, pollIntervalMs, type ResolvedTrigger, watchDigestOf } from './app-events.ts';
import type { Deliveries } from './deliveries.ts';
import type { Watches, WatchSpec } from './watches.ts';

type Parts = { appEvents: AppEvents; watches: Watches; deliveries: Deliveries };

/**
 * A cursor is valid only for the destination that issued it. `values` are stored for a metered trigger, to save
 * lookups.
 */
type Position = { destination: string; cursor: Json; values?: JsonObject };

/**
 * Polls app triggers. A poll's runs and its new cursor are stored in one commit, so a crash neither loses nor repeats
 * an event.
 */
export class Polls {
  readonly #base: Base;
  readonly #parts: Parts;

  constructor(base: Base, parts: Parts) {
    this.#base = base;
    this.#parts = parts;
    parts.watches.handle('poll', async (watch, version) => {
      const changes = await this.#next(watch, version).catch((error) => parts.appEvents.failure(watch, version, error));
      await base.store.commit(changes);
    });
  }

  /** The first cursor is read before the publish returns, so no later event is missed. */
  watchSpec(version: Version, resolved: ResolvedTrigger): WatchSpec {
    const begin: WatchSpec['begin'] = async () => {
      const { position } = await this.#poll(resolved, undefined).catch((error) => {
        const fault = toFault(error);
        throw fault.with({
          message: `Nothing was published: the trigger could not find where to start. ${fault.message}`,
        });
      });
      return { progress: position, due_at: this.#base.clock.now() + pollIntervalMs(version) };
    };
    return { kind: 'poll', watched: watchDigestOf(resolved), begin };
  }

  async #next(watch: WatchRow, version: Version): Promise<Change[]> {
    const { appEvents, watches, deliveries } = this.#parts;
    const began = this.#base.clock.now();
    const before = watches.progressOf<Position>(watch);
    const { events, more, position } = await this.#poll(
      await appEvents.resolveTrigger(version, before?.values),
      before,
    );
    const message = `The connection now leads to ${position.destination}, so the trigger starts afresh from what is there now.`;
    return [
      ...watches.advance(watch, { progress: position, due_at: more ? began : began + pollIntervalMs(version) }),
      ...(await appEvents.runsFor(version, `${watch.watched} ${position.destination}`, events)),
      ...(position.destination === before?.destination
        ? []
        : deliveries.add(version, { outcome: 'missed', reason: { code: 'destination_changed', message } })),
    ];
  }

  async #poll(
    { connected, trigger, values }: ResolvedTrigger,
    from: Position | undefined,
  ): Promise<{ events: TriggerEvent[]; more?: boolean; position: Position }> {
    const destination = connected.app.destination(connected.connection.settings);
    const known = from?.destination === destination ? from.cursor : undefined;
    const { events, more, cursor } = await this.#parts.appEvents.call(connected, 'cursor', (context) =>
      (trigger as Required<Trigger>).poll(context, values, known),
    );
    return { events, more, position: { destination, cursor, values: trigger.metered && values } };
  }
}
