import { Fault } from '../../../core/fault.ts';
import type { AppContext, AppSetting } from '../../app.ts';

/** The one setting of a connection to a database server. It is secret, because the URL holds the password. */
export function urlSetting(description: string): AppSetting {
  return { key: 'url', label: 'Database URL', type: 'text', required: true, secret: true, description };
}

/** The pools of an app whose connections are URLs of database servers. Each is opened on first use. */
export class Databases<Database extends { close(): Promise<void> }> {
  readonly #open = new Map<string, Promise<Database>>();
  readonly #make: (context: AppContext) => Promise<Database>;
  readonly #fileParameters: readonly string[];

  /** `fileParameters` are the parameters of a URL that name a certificate or key on this machine. */
  constructor(fileParameters: readonly string[], make: (context: AppContext) => Promise<Database>) {
    this.#fileParameters = fileParameters;
    this.#make = make;
  }

  async of(context: AppContext): Promise<Database> {
    // Sessions that were opened under a wider permission must not serve a narrower one.
    const key = `${context.network} ${context.connection.settings.url}`;
    let database = this.#open.get(key);
    if (!database) {
      this.#requireOwnerForFiles(context);
      database = this.#make(context);
      this.#open.set(key, database);
      database.catch(() => this.#open.delete(key));
    }
    return database;
  }

  async close(): Promise<void> {
    const closing = [...this.#open.values()].map(async (database) => (await database).close());
    this.#open.clear();
    await Promise.allSettled(closing);
  }

  /** Only connections made by the server's owner have the `link_local` network, so that is how we recognise them. */
  #requireOwnerForFiles({ connection, network }: AppContext): void {
    const parameters = [...(URL.parse(String(connection.settings.url))?.searchParams ?? [])];
    const [name] = parameters.find(([key, value]) => this.#fileParameters.includes(key) && value !== 'system') ?? [];
    if (name === undefined || network === 'link_local') return;
    throw new Fault(
      'invalid_settings',
      `${name} names a file on the server, which only the server's owner may do. Have them make the connection and share it.`,
    );
  }
}
