import { type Account, type AccountEntry, type Accounts, LOCAL } from '../accounts/account.ts';
import { type AccountConfig, readAccountConfigs } from '../accounts/config.ts';
import { LocalServer } from '../accounts/local-server.ts';
import { RemoteServer } from '../accounts/remote-server.ts';
import { ServerAccount } from '../accounts/server-account.ts';
import { Fault } from '../core/fault.ts';
import { gumloopPolicy } from '../gumloop/policy.ts';
import type { Settings } from '../settings/settings.ts';

/** The accounts set up on this machine. A mistake in the others' settings does not keep `local` from working. */
export class MachineAccounts implements Accounts {
  readonly isCallersMachine = true;
  readonly defaultName: string;
  readonly #settings: Settings;
  readonly #created = new Map<string, Promise<Account>>();
  #configs: AccountConfig[] | undefined;

  constructor(settings: Settings, defaultName?: string) {
    this.#settings = settings;
    this.defaultName = defaultName ?? settings.get('account') ?? settings.get('GUMLOOP_DEFAULT_ACCOUNT') ?? LOCAL;
    this.#created.set(LOCAL, Promise.resolve(new ServerAccount(LOCAL, new LocalServer(settings))));
  }

  entries(): AccountEntry[] {
    const others = this.#others().map(({ name, kind, base_url }) => ({ name, kind, base_url }));
    return [{ name: LOCAL, kind: 'countersign' }, ...others];
  }

  async get(name = this.defaultName): Promise<Account> {
    const account = this.#created.get(name) ?? this.#create(this.#configOf(name));
    this.#created.set(name, account);
    return account;
  }

  #others(): AccountConfig[] {
    this.#configs ??= readAccountConfigs(this.#settings);
    return this.#configs;
  }

  #configOf(name: string): AccountConfig {
    const config = this.#others().find((other) => other.name === name);
    if (config) return config;
    if (name === 'gumloop') {
      throw new Fault('no_credentials', 'No Gumloop account is set up. Set GUMLOOP_API_KEY and GUMLOOP_USER_ID.');
    }
    const names = this.entries().map((entry) => entry.name);
    throw new Fault('not_found', `There is no account "${name.slice(0, 80)}". The accounts are ${names.join(', ')}.`);
  }

  async #create(config: AccountConfig): Promise<Account> {
    if (config.kind === 'gumloop') {
      const { GumloopAccount } = await import('../gumloop/account.ts');
      return new GumloopAccount(config, gumloopPolicy(this.#settings));
    }
    return new ServerAccount(config.name, new RemoteServer(config));
  }
}
