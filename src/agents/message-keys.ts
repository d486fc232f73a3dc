import { Fault } from '../core/fault.ts';
import { digest } from '../core/ids.ts';
import { stringifyJson } from '../core/json.ts';
import type { Change, Store } from '../store/store.ts';
import type { NewMessage } from './sessions.ts';

/**
 * The idempotency key of one message, which lets a client repeat a request whose reply it lost. Sending and queuing
 * share their keys, since by then the session may be busy with that very message and the client may choose to queue it.
 * A message without a key is never taken for a repeat.
 */
export class MessageKey {
  readonly #store: Store;
  readonly #row: { session_id: string; key: string; content: string } | undefined;

  constructor(store: Store, session_id: string, key: string | undefined, { by, text, files = [] }: NewMessage) {
    this.#store = store;
    // Two people in a shared session may well choose the same key.
    this.#row = key
      ? { session_id, key: digest(`${by}:${key}`), content: digest(stringifyJson([text, files])) }
      : undefined;
  }

  /** If this message was accepted before, says whether it was queued, and under which id. */
  async earlier(): Promise<{ queued_id: string | null } | undefined> {
    if (!this.#row) return undefined;
    const { session_id, key, content } = this.#row;
    const keys = this.#store.db.selectFrom('session_message_keys').selectAll();
    const found = await keys.where('session_id', '=', session_id).where('key', '=', key).executeTakeFirst();
    if (!found || found.content === content) return found;
    throw new Fault(
      'conflict',
      'The idempotency_key was used for another message, so nothing was sent. Use a new key for a new message.',
    );
  }

  /** These changes must be in the same commit that sends or queues the message. */
  remember(queued_id: string | null = null): Change[] {
    return this.#row ? [this.#store.db.insertInto('session_message_keys').values({ ...this.#row, queued_id })] : [];
  }
}
