// Keeps each bot connected to its service, from exactly one process.
//
// A connection that has a bot has a repeating timer. A repeating timer stays with one process and passes to another when
// that one dies, so it serves as a lease. Each firing renews the listener, and one that is not renewed stops by itself.
// Two processes may overlap for a moment. That is harmless, since an event can be handed over twice.
import { setTimeout as delay } from 'node:timers/promises';
import type { Apps } from '../apps/apps.ts';
import { type AppCaller, accessOf } from '../apps/caller.ts';
import type { ChatListener } from '../apps/channel.ts';
import { CONNECTIONS_CHANGED, type Connection } from '../connections/connections.ts';
import type { Fault } from '../core/fault.ts';
import { stringifyJson } from '../core/json.ts';
import { maskFault } from '../core/mask.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Change } from '../store/store.ts';
import type { TimerOutcome } from '../store/timers/timers.ts';
import { type Bot, type BotKey, findBot } from './bot.ts';
import type { Outages } from './outages.ts';

export type Receiver = Pick<ChatListener, 'onMessage' | 'onPress' | 'onForm'>;
type Dependencies = { apps: Apps; appCaller: AppCaller; outages: Outages; receiverFor(key: BotKey): Receiver };
type Listening = { key: BotKey; terms: string; stopping: AbortController; ended: Promise<void>; cancelLapse?(): void };

const TIMER = 'chat-listener';
const RENEW_MS = 3_000;
const LEASE_MS = 5 * RENEW_MS;
const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 60_000;

function idOf({ space, key }: BotKey): string {
  return `${space}:${key}`;
}

/** What a running listener has been started with. */
function termsOf({ settings, network }: Connection): string {
  return stringifyJson([settings, network]);
}

export class Listeners {
  readonly #infra: Infrastructure;
  readonly #deps: Dependencies;
  readonly #running = new Map<string, Listening>();
  #isStopped = false;

  constructor(infra: Infrastructure, deps: Dependencies) {
    this.#infra = infra;
    this.#deps = deps;
    infra.dispatch.handle(TIMER, (id) => this.#renew(id), 'fire');
    // A failed read is made up for by the next renewal.
    infra.dispatch.subscribe(CONNECTIONS_CHANGED, (space) => void this.#stopOutdated(space).catch(() => {}));
  }

  get isListening(): boolean {
    return this.#running.size > 0;
  }

  /** Include these changes in the commit that gives a connection a bot, or changes its settings. */
  start(key: BotKey): Change[] {
    return this.#infra.dispatch.at(TIMER, idOf(key), this.#infra.clock.now());
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    await Promise.all([...this.#running.values()].map((listening) => this.#end(listening)));
  }

  async #renew(id: string): Promise<TimerOutcome> {
    const { clock } = this.#infra;
    const [space = '', key = ''] = id.split(':');
    const bot = await findBot(this.#deps.apps, { space, key });
    const running = this.#running.get(id);
    if (running && (!bot || running.terms !== termsOf(bot.connection))) await this.#end(running);
    if (!bot?.chat.botOf(bot.connection.settings)) return;
    if (!this.#isStopped) {
      const listening = this.#running.get(id) ?? this.#begin(bot);
      listening.cancelLapse?.();
      listening.cancelLapse = clock.at(clock.now() + LEASE_MS, () => void this.#end(listening));
    }
    return { repeatAt: clock.now() + RENEW_MS };
  }

  async #stopOutdated(space: string): Promise<void> {
    for (const listening of [...this.#running.values()].filter(({ key }) => key.space === space)) {
      const bot = await findBot(this.#deps.apps, listening.key);
      if (!bot || termsOf(bot.connection) !== listening.terms) await this.#end(listening);
    }
  }

  #begin(bot: Bot): Listening {
    const { space, key } = bot.connection;
    const stopping = new AbortController();
    const listening = {
      key: { space, key },
      terms: termsOf(bot.connection),
      stopping,
      ended: this.#listen(bot, stopping.signal),
    };
    this.#running.set(idOf(listening.key), listening);
    return listening;
  }

  #end(listening: Listening): Promise<void> {
    const id = idOf(listening.key);
    if (this.#running.get(id) === listening) this.#running.delete(id);
    listening.cancelLapse?.();
    listening.stopping.abort();
    return listening.ended;
  }

  async #listen(bot: Bot, signal: AbortSignal): Promise<void> {
    const { app, connection, chat } = bot;
    // A connection's rate is for what it sends. Waiting for events must not use it up.
    const connected = { app, connection: { ...connection, rate: undefined } };
    const { reach, secrets } = accessOf(connected);
    let failures = 0;
    let attempt: { ended: AbortController; following?: Promise<void> };
    const warn = (error: unknown, message: string): Fault => {
      const fault = maskFault(error, secrets);
      this.#infra.log.warn({ connection: connection.id, code: fault.code, cause: fault.message }, message);
      return fault;
    };
    const listener: ChatListener = {
      ...this.#deps.receiverFor(connection),
      connection,
      network: reach.network,
      signal,
      call: (timeoutMs, work) => this.#deps.appCaller.call(connected, timeoutMs, work),
      onOpen: () => {
        failures = 0;
        attempt.following ??= this.#deps.outages.follow(bot, listener, attempt.ended.signal);
      },
      onError: (error) => void warn(error, 'An event of a chat could not be answered'),
    };
    while (!signal.aborted) {
      let askedMs = 0;
      attempt = { ended: new AbortController() };
      try {
        await chat.listen(listener);
      } catch (error) {
        if (signal.aborted) return;
        const { details } = warn(error, 'A bot is not receiving, and will connect again');
        askedMs = Number(details?.retry_after_seconds) * 1000 || 0;
      } finally {
        attempt.ended.abort();
        await attempt.following;
      }
      const waitMs = Math.max(Math.min(FIRST_RETRY_MS * 2 ** failures++, MAX_RETRY_MS), askedMs);
      await delay(waitMs, undefined, { signal }).catch(() => {});
    }
  }
}
