import { parseJson, stringifyJson } from '../core/json.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Change } from '../store/store.ts';

/** A connection or a workflow that the gateway offers. */
export interface Offer {
  type: 'connection' | 'workflow';
  key: string;
  /** A connection's actions are stored by name, so one that its app gains later is not offered unseen. */
  actions: string[];
}

/** The stored offers. Writes are returned as changes for the caller to commit. */
export class Offers {
  readonly #infra: Infrastructure;

  constructor(infra: Infrastructure) {
    this.#infra = infra;
  }

  /** Includes the offers of connections and workflows that have been deleted since. */
  async all(space: string): Promise<Offer[]> {
    const offers = this.#infra.store.db.selectFrom('gateway_offers').selectAll().where('space', '=', space);
    const rows = await offers.orderBy('type').orderBy('key').execute();
    return rows.map(({ type, key, actions }) => ({ type: type as Offer['type'], key, actions: parseJson(actions) }));
  }

  /** Replaces any earlier offer of the same connection or workflow. */
  put(space: string, offer: Offer): Change[] {
    const row = { space, type: offer.type, key: offer.key, actions: stringifyJson(offer.actions) };
    return [this.withdraw(space, offer), this.#infra.store.db.insertInto('gateway_offers').values(row)];
  }

  withdraw(space: string, { type, key }: Pick<Offer, 'type' | 'key'>): Change {
    return this.#infra.store.db.deleteFrom('gateway_offers').where((where) => where.and({ space, type, key }));
  }
}
