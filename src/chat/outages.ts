// Makes up for the time in which a bot was not connected, at a service that does not keep its events meanwhile.
//
// A connected bot notes the time every minute. After a gap it reads the history since then, and hands over each message as
// if it had just come. The time moves on only once that is done, and the inbox recognises a repeat.
import type { Agents } from '../agents/agents.ts';
import type { ChatCall, ChatListener } from '../apps/channel.ts';
import { retryTime, SEND_MS } from '../asks/retrying.ts';
import { isFault } from '../core/fault.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Bot } from './bot.ts';

const MINUTE_MS = 60_000;
/** The service itself repeats the events of a shorter gap. */
const SHORTEST_GAP_MS = 3 * MINUTE_MS;
/** Less than the time for which retention keeps the marks of handled messages. */
const LONGEST_GAP_MS = 24 * 60 * MINUTE_MS;
/** A dead socket is noticed late, and the service has a clock of its own. */
const MARGIN_MS = 2 * MINUTE_MS;

export class Outages {
  readonly #infra: Infrastructure;
  readonly #agents: Agents;

  constructor(infra: Infrastructure, { agents }: { agents: Agents }) {
    this.#infra = infra;
    this.#agents = agents;
  }

  /** Call it when the bot has connected. It goes on until `signal` says that it no longer is, and never rejects. */
  async follow(bot: Bot, listener: ChatListener, signal: AbortSignal): Promise<void> {
    const { store, clock } = this.#infra;
    const { space, key: connection } = bot.connection;
    while (bot.chat.since && !signal.aborted) {
      try {
        await this.#readGap(bot, listener, signal);
        if (signal.aborted) return;
        // Whatever was said while the gap was read has come as an event.
        const heard_until = clock.now();
        const insert = store.db.insertInto('chat_positions').values({ space, connection, heard_until });
        await store.commit([
          insert.onConflict((on) => on.columns(['space', 'connection']).doUpdateSet({ heard_until })),
        ]);
      } catch (error) {
        if (!signal.aborted) listener.onError(error);
      }
      await this.#sleep(clock.now() + MINUTE_MS, signal);
    }
  }

  /** Triggers poll the history themselves, so only an agent has missed anything. */
  async #readGap(
    { chat, connection: { space, key } }: Bot,
    listener: ChatListener,
    signal: AbortSignal,
  ): Promise<void> {
    const { store, clock } = this.#infra;
    const positions = store.db.selectFrom('chat_positions').select('heard_until');
    const row = await positions.where((where) => where.and({ space, connection: key })).executeTakeFirst();
    const began = clock.now();
    if (!row || began - row.heard_until < SHORTEST_GAP_MS || !(await this.#agents.inChat(space, key))) return;
    const call: ChatCall = async (work) => {
      for (;;) {
        signal.throwIfAborted();
        try {
          return await listener.call(SEND_MS, work);
        } catch (fault) {
          const next = isFault(fault) && retryTime(fault, began, clock.now());
          if (!next) throw fault;
          await this.#sleep(next, signal);
        }
      }
    };
    for await (const message of chat.since?.(call, Math.max(row.heard_until - MARGIN_MS, began - LONGEST_GAP_MS)) ?? [])
      await listener.onMessage(message);
  }

  #sleep(until: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        cancel();
        signal.removeEventListener('abort', wake);
        resolve();
      };
      const cancel = this.#infra.clock.at(until, wake);
      signal.addEventListener('abort', wake);
      if (signal.aborted) wake();
    });
  }
}
