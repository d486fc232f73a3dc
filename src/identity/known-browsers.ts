/**
 * Device cookies, as OWASP describes them. A browser in which a person has been signed in keeps a cookie that outlasts the
 * sign-in. It opens nothing. It only has that browser's wrong passwords counted apart from a stranger's.
 */
import { createHmac } from 'node:crypto';
import { digest } from '../core/ids.ts';
import type { Infrastructure } from '../store/open.ts';

const COOKIE_SECONDS = 365 * 24 * 3600;

export class KnownBrowsers {
  readonly #infra: Infrastructure;
  readonly #key: string;

  constructor(infra: Infrastructure, key: string) {
    this.#infra = infra;
    this.#key = key;
  }

  /** Values of `Set-Cookie` for a browser in which this person is signed in. */
  async remember(personId: string): Promise<string[]> {
    const pair = await this.#pairOf('people.id', personId);
    const { pathname, protocol } = new URL(this.#infra.link('/auth'));
    const secure = protocol === 'https:' ? '; Secure' : '';
    return pair ? [`${pair}; Max-Age=${COOKIE_SECONDS}; Path=${pathname}; HttpOnly; SameSite=Lax${secure}`] : [];
  }

  async knows(email: string, cookie = ''): Promise<boolean> {
    const expected = digest((await this.#pairOf('people.email', email)) ?? ';');
    return cookie.split(';').some((pair) => digest(pair.trim()) === expected);
  }

  /** Each person has a cookie of their own. A new password voids it, so whoever knew the old one is a stranger again. */
  async #pairOf(column: 'people.id' | 'people.email', value: string): Promise<string | undefined> {
    const password = await this.#infra.store.db
      .selectFrom('passwords')
      .innerJoin('people', 'people.id', 'passwords.user_id')
      .select(['passwords.id', 'user_id'])
      .where(column, '=', value)
      .executeTakeFirst();
    const sign = (text: string): string => createHmac('sha256', this.#key).update(text).digest('hex');
    return password && `countersign-browser-${sign(password.user_id).slice(0, 12)}=${sign(password.id)}`;
  }
}
