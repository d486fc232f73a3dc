import { digest, newSecret } from '../core/ids.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Audit } from './audit.ts';
import type { Auth } from './auth.ts';
import { OWNER, type Principal } from './caller.ts';
import { Confirmations } from './confirmations.ts';
import { Keys } from './keys.ts';
import { KnownBrowsers } from './known-browsers.ts';
import { SignInLinks } from './links.ts';
import { type Member, Members } from './members.ts';
import { Oauth } from './oauth.ts';
import { Principals } from './principals.ts';
import { SignIns } from './sign-ins.ts';

const OWNER_PREFIX = 'cs_owner_';

interface Secrets {
  derive(purpose: string): string;
  seal(text: string): string;
  open(sealed: string): string;
}

/** The entry point for people, keys and every kind of credential. */
export class Identity {
  /**
   * Authenticates the owner until this process exits. It is written to the data folder, so only someone who can read
   * that folder has it.
   */
  readonly ownerToken = OWNER_PREFIX + newSecret(32);
  readonly principals: Principals;
  readonly keys: Keys;
  readonly members: Members;
  readonly signIns: SignIns;
  readonly links: SignInLinks;
  readonly oauth: Oauth;
  readonly confirmations: Confirmations;
  readonly #ownerHash = digest(this.ownerToken);

  constructor(infra: Infrastructure, { audit, secrets }: { audit: Audit; secrets: Secrets }) {
    let loading: Promise<Auth> | undefined;
    const auth = (): Promise<Auth> => {
      loading ??= import('./auth.ts').then(({ createAuth }) => createAuth(infra, secrets.derive('sign-in')));
      return loading;
    };
    const principals = new Principals(infra);
    this.principals = principals;
    this.keys = new Keys(infra, { audit, principals });
    this.members = new Members(infra, { audit, principals, keys: this.keys });
    this.signIns = new SignIns(infra, auth, new KnownBrowsers(infra, secrets.derive('known-browser')));
    this.links = new SignInLinks(infra, { audit, principals, members: this.members, signIns: this.signIns });
    this.oauth = new Oauth(infra, { auth, principals, keys: this.keys });
    this.confirmations = new Confirmations(infra, secrets);
  }

  start(): Promise<void> {
    return this.members.start();
  }

  /** Lists a space's members, with the ids and addresses that `approvers` may name. */
  people(space: string): Promise<Member[]> {
    return this.members.list(space);
  }

  /**
   * Resolves a bearer token to its principal. `space` applies only to the owner's token, since a key belongs to one
   * space.
   */
  principalOf(token: string, space?: string): Promise<Principal | undefined> {
    const isOwner = token.startsWith(OWNER_PREFIX) && digest(token) === this.#ownerHash;
    return isOwner ? this.principals.ofPerson(OWNER, space) : this.principals.ofKey('token', token);
  }
}
