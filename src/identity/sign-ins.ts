import { isoTime } from '../core/clock.ts';
import { Fault, Outage } from '../core/fault.ts';
import { newId } from '../core/ids.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Change } from '../store/store.ts';
import type { Auth } from './auth.ts';
import type { KnownBrowsers } from './known-browsers.ts';
import { RateLimit } from './rate-limit.ts';

const PASSWORD_LENGTH = { min: 10, max: 128 } as const;
const GUESSES = { attempts: 10, seconds: 15 * 60 };

/** Values of `Set-Cookie`. */
export type Cookies = string[];

/** Passwords, and the sign-ins that browsers hold as cookies. */
export class SignIns {
  readonly browsers: KnownBrowsers;
  readonly #infra: Infrastructure;
  readonly #auth: () => Promise<Auth>;
  readonly #guesses: RateLimit;
  /** All of a person's known browsers share one count, so that collecting cookies buys no further guesses. */
  readonly #knownGuesses: RateLimit;

  constructor(infra: Infrastructure, auth: () => Promise<Auth>, browsers: KnownBrowsers) {
    this.browsers = browsers;
    this.#infra = infra;
    this.#auth = auth;
    this.#guesses = new RateLimit(infra, 'password', GUESSES);
    this.#knownGuesses = new RateLimit(infra, 'known-password', GUESSES);
  }

  async find(cookie: string): Promise<{ id: string; personId: string } | undefined> {
    const auth = await this.#auth();
    // better-auth wraps the store's errors in its own.
    const found = await auth.api.getSession({ headers: new Headers({ cookie }) }).catch((error: Error) => {
      throw error.cause instanceof Outage ? error.cause : error;
    });
    return found ? { id: found.session.id, personId: found.user.id } : undefined;
  }

  /** Starts a browser sign-in. The caller must already have authenticated the person. */
  async begin(personId: string): Promise<Cookies> {
    const { store } = this.#infra;
    await store.commit([store.db.deleteFrom('sign_ins').where('expires_at', '<', isoTime(Date.now()))]);
    const auth = await this.#auth();
    const { headers } = await auth.api.signInAs({ body: { id: personId }, returnHeaders: true });
    return [...headers.getSetCookie(), ...(await this.browsers.remember(personId))];
  }

  async end(cookie: string): Promise<Cookies> {
    const { store } = this.#infra;
    const signIn = await this.find(cookie);
    // better-auth reports success even when it could not delete the sign-in.
    if (signIn) await store.commit([store.db.deleteFrom('sign_ins').where('id', '=', signIn.id)]);
    const auth = await this.#auth();
    const { headers } = await auth.api.signOut({ headers: new Headers({ cookie }), returnHeaders: true });
    return headers.getSetCookie();
  }

  /**
   * Returns the id of the person with this email and password. An unknown email fails with the same message and takes
   * as long as a wrong password, so accounts cannot be discovered. `isKnown` is for a browser in which they are
   * signed in, or have been.
   */
  verify(email: string, password: string, isKnown: boolean): Promise<string> {
    return (isKnown ? this.#knownGuesses : this.#guesses).countFailure(email, async () => {
      const stored = await this.#infra.store.db
        .selectFrom('passwords')
        .innerJoin('people', 'people.id', 'passwords.user_id')
        .select(['user_id', 'password'])
        .where('email', '=', email)
        .executeTakeFirst();
      const { password: hasher } = await (await this.#auth()).$context;
      if (!stored) await hasher.hash(password);
      else if (await hasher.verify({ hash: stored.password, password })) return stored.user_id;
      throw new Fault(
        'wrong_password',
        'The email or the password is wrong. Try again, or ask an admin for a link to set a new password.',
      );
    });
  }

  async hasPassword(personId: string): Promise<boolean> {
    const { db } = this.#infra.store;
    return Boolean(await db.selectFrom('passwords').select('id').where('user_id', '=', personId).executeTakeFirst());
  }

  /** Returns the changes that set a password, lift a lock-out, and end all of the person's sign-ins except `keep`. */
  async setPassword(
    { id: personId, email }: { id: string; email?: string },
    password: string,
    keep = '',
  ): Promise<Change[]> {
    const { min, max } = PASSWORD_LENGTH;
    if (password.length < min || password.length > max) {
      throw new Fault('invalid_request', `A password has ${min} to ${max} characters. Choose another.`, {
        details: { fields: ['password'] },
      });
    }
    const { db } = this.#infra.store;
    const { password: hasher } = await (await this.#auth()).$context;
    const now = isoTime(this.#infra.clock.now());
    return [
      db.deleteFrom('passwords').where('user_id', '=', personId),
      db.insertInto('passwords').values({
        id: newId('pwd'),
        user_id: personId,
        account_id: personId,
        provider_id: 'credential',
        password: await hasher.hash(password),
        created_at: now,
        updated_at: now,
      }),
      db.deleteFrom('sign_ins').where('user_id', '=', personId).where('id', '!=', keep),
      db.deleteFrom('sign_in_links').where('kind', '=', 'reset').where('target', '=', personId),
      ...(email ? [this.#guesses.reset(email), this.#knownGuesses.reset(email)] : []),
    ];
  }
}
