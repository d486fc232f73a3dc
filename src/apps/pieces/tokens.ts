import type { Connection } from '../../connections/connections.ts';
import { type Clock, isFromFuture } from '../../core/clock.ts';
import type { GeneratedToken } from './protocol.ts';

type Cached = { token: string; createdAt: number; renewAt: number };

const RENEW_EARLY_SECONDS = 15 * 60;

/**
 * Caches the tokens of pieces that exchange their settings for one (`CustomAuth.refresh`), because their services limit
 * sign-ins. Tokens stay in memory only, since a new one can always be generated.
 */
export class GeneratedTokens {
  readonly #clock: Clock;
  /** A changed connection is a new object, so it never gets the token of its earlier settings. */
  readonly #cache = new WeakMap<Connection, Promise<Cached>>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Calls that need a new token at the same time share one. `rejected` is a token that the service has just refused. */
  async get(connection: Connection, generate: () => Promise<GeneratedToken>, rejected?: string): Promise<string> {
    const known = this.#cache.get(connection);
    if (known) {
      const { token, createdAt, renewAt } = await known;
      const now = this.#clock.now();
      if (token !== rejected && now < renewAt && !isFromFuture(createdAt, now)) return token;
      if (this.#cache.get(connection) !== known) return this.get(connection, generate, rejected);
    }
    const next = generate().then(({ access_token, expires_in: seconds }) => {
      const usable = seconds > 0 ? seconds - Math.min(RENEW_EARLY_SECONDS, seconds / 2) : Number.POSITIVE_INFINITY;
      const createdAt = this.#clock.now();
      return { token: access_token, createdAt, renewAt: createdAt + usable * 1000 };
    });
    this.#cache.set(connection, next);
    next.catch(() => this.#cache.delete(connection));
    return (await next).token;
  }
}
