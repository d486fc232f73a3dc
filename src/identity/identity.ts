import { digest, newSecret } from '../core/ids.ts';
import type { Base } from '../store/open.ts';
import type { Audit } from './audit.ts';
import type { Auth } from './auth.ts';
import { OWNER, type Principal } from './caller.ts';
import { Confirmations } from './confirmations.ts';
import { Keys } from './keys.ts';
import { Links } from './links.ts';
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

/** Who there is, and how each proves it. */
export class Identity {
  /** Stands for the owner while this process lives. Only those who can read the data folder learn it. */
  readonly ownerToken = OWNER_PREFIX + newSecret(32);
  readonly principals: Principals;
  readonly keys: Keys;
  readonly members: Members;
  readonly signIns: SignIns;
  readonly links: Links;
  readonly oauth: Oauth;
  readonly confirmations: Confirmations;
  readonly #ownerHash = digest(this.ownerToken);

  constructor(base: Base, { audit, secrets }: { audit: Audit; secrets: Secrets }) {
    let loading: Promise<Auth> | undefined;
    const auth = (): Promise<Auth> => {
      loading ??= import('./auth.ts').then(({ makeAuth }) => makeAuth(base, secrets.derive('sign-in')));
      return loading;
    };
    const principals = new Principals(base);
    this.principals = principals;
    this.keys = new Keys(base, { audit, principals });
    this.members = new Members(base, { audit, principals, keys: this.keys });
    this.signIns = new SignIns(base, auth);
    this.links = new Links(base, { audit, principals, members: this.members, signIns: this.signIns });
    this.oauth = new Oauth(base, { auth, principals, keys: this.keys });
    this.confirmations = new Confirmations(base, secrets);
  }

  start(): Promise<void> {
    return this.members.start();
  }

  /** The people of a space, by the ids and addresses that `approvers` may name. */
  people(space: string): Promise<Member[]> {
    return this.members.list(space);
  }

  /** Whom a bearer token stands for. Only the owner's token chooses a space: a key has its own. */
  principalOf(token: string, space?: string): Promise<Principal | undefined> {
    const isOwner = token.startsWith(OWNER_PREFIX) && digest(token) === this.#ownerHash;
    return isOwner ? this.principals.ofPerson(OWNER, space) : this.principals.ofKey('token', token);
  }
}
