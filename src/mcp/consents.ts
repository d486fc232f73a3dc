import { createRequestStateCodec } from '@modelcontextprotocol/server';
import { newSecret } from '../core/ids.ts';

export const CONSENT_SECONDS = 600;

interface Ticket {
  id: string;
  /** A digest of the caller and of the exact call. */
  call: string;
  /** A digest of the summary that the person was shown. */
  shown: string;
}

/** Marks a ticket as used, and returns whether this was its first use. */
export type MarkUsed = (id: string) => Promise<boolean>;

/**
 * Issues and redeems consent tickets. A confirmation prompt goes to the client with a signed ticket, and the answer
 * comes back with it. The ticket makes that answer valid once, and only for the call that it was issued for.
 */
export class Consents {
  readonly #codec: ReturnType<typeof createRequestStateCodec<Ticket>>;
  readonly #markUsed: MarkUsed;

  constructor(key: string = newSecret(32), markUsed: MarkUsed = markUsedInMemory()) {
    this.#codec = createRequestStateCodec<Ticket>({ key, ttlSeconds: CONSENT_SECONDS });
    this.#markUsed = markUsed;
  }

  issue(call: string, shown: string): Promise<string> {
    return this.#codec.mint({ id: newSecret(), call, shown });
  }

  /** Returns the digest of what the person was shown, if the ticket is genuine, unexpired, unused and for this call. */
  async redeem(state: string, call: string): Promise<string | undefined> {
    // The codec needs a context only to bind a state to its request, which we do not ask it to do.
    const ticket = await this.#codec.verify(state, undefined as never).catch(() => undefined);
    return ticket?.call === call && (await this.#markUsed(ticket.id)) ? ticket.shown : undefined;
  }
}

function markUsedInMemory(): MarkUsed {
  const spent = new Set<string>();
  return async (id) => {
    if (spent.has(id)) return false;
    spent.add(id);
    setTimeout(() => spent.delete(id), 2 * CONSENT_SECONDS * 1000).unref();
    return true;
  };
}
