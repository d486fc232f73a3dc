import { Fault } from '../../core/fault.ts';
import { asText, isObject, type Json, type JsonObject, own } from '../../core/json.ts';
import { mask, secretSpellings } from '../../core/mask.ts';
import { retryAfterSeconds } from '../../core/retry-after.ts';
import { excerpt } from '../added/loose.ts';
import { untilAborted } from '../added/until-aborted.ts';
import type { AppContext, NotTested } from '../app.ts';
import { type Credentials, isCredential, type PieceAuth } from './auth.ts';
import { hostsIn } from './destination.ts';
import { Preparation } from './preparation.ts';
import type { Outcome, PieceCall, PieceProcesses, Target } from './processes.ts';
import type { Asker } from './properties.ts';
import type { Generated, Metadata, Methods, Site, Traffic } from './protocol.ts';
import type { GeneratedTokens } from './tokens.ts';

type Named = Pick<Site, 'kind' | 'name'>;
type Request<Name extends keyof Methods> = Parameters<Methods[Name]>[0];
type Reply<Name extends keyof Methods> = { answer: ReturnType<Methods[Name]>; traffic: Traffic };

interface Parts {
  metadata: Metadata;
  auth: PieceAuth;
  tokens: GeneratedTokens;
  processes: PieceProcesses;
  /** Installs the piece where that is needed, and says how to start its process. */
  launch(): Promise<Pick<Target, 'folder' | 'flags'>>;
}

/** The server's side of one piece: it turns values into what the piece takes, and its failures into faults. */
export class PieceClient {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Calls a method that is not about one action or trigger. */
  async call<Name extends keyof Methods>(
    context: AppContext,
    method: Name,
    request: Request<Name>,
  ): Promise<Reply<Name>> {
    return this.#replyOf(method, await this.#send(context, { method, request }));
  }

  /**
   * Calls an action or trigger with the connection's credentials. A token can end before its time, or have no known
   * lifetime. So after a 401 it is renewed and the call is made once more, unless the call has changed something.
   */
  async callAt<Name extends 'options' | 'props' | 'run' | 'hook'>(
    context: AppContext,
    method: Name,
    request: Request<Name>,
    useStore?: PieceCall['store'],
  ): Promise<Reply<Name>> {
    let hasStored = false;
    const store: PieceCall['store'] = async (use) => {
      hasStored ||= use.action === 'put';
      return (await useStore?.(use)) ?? null;
    };
    const attempt = async (credentials?: Credentials): Promise<Outcome> => {
      const outcome = await this.#send(context, { method, request: this.#withAuth(request, credentials?.auth), store });
      // The caller of an app masks the connection's own secrets, but knows nothing of a generated token.
      return credentials?.generatesToken ? mask(outcome, secretSpellings([credentials.token ?? ''])) : outcome;
    };
    const credentials = await this.#credentials(context);
    const outcome = await attempt(credentials);
    const { status, mayHaveWritten } = outcome.traffic;
    const mayRetry = status === 401 && credentials?.token !== undefined && !mayHaveWritten && !hasStored;
    const renewed = mayRetry ? await this.#credentials(context, credentials.token) : credentials;
    return this.#replyOf(method, renewed?.token === credentials?.token ? outcome : await attempt(renewed));
  }

  async #send(context: AppContext, call: Omit<PieceCall, 'budget'>): Promise<Outcome> {
    const { metadata, auth, processes } = this.#parts;
    const { connection, network, signal, budget } = context;
    const { folder, flags } = await untilAborted(this.#parts.launch(), signal, () => {
      return new Fault(
        'timed_out',
        `${metadata.displayName} is still being installed, so nothing was sent. Try again.`,
      );
    });
    const hosts = hostsIn(auth.settings, connection.settings);
    const id = asText([folder, [...flags], connection.id, hosts, network]);
    const target = { id, name: metadata.displayName, folder, flags, hosts, network };
    return processes.call(target, { ...call, budget });
  }

  #replyOf<Name extends keyof Methods>(method: Name, { result, error, traffic }: Outcome): Reply<Name> {
    if (error === undefined) return { answer: result as ReturnType<Methods[Name]>, traffic };
    throw this.fault(error, traffic, method === 'run' && traffic.mayHaveWritten);
  }

  /** Runs the piece's own `validate`. Many pieces have none, or one that only looks at the form of the settings. */
  async check(context: AppContext): Promise<NotTested | undefined> {
    const { metadata, auth } = this.#parts;
    const notTested = `The ${metadata.displayName} piece does not try its settings when it is connected. Test one of its actions to see whether they work.`;
    const credentials = await auth.of(context);
    if (!credentials) return { notTested };
    const { index, plain } = credentials;
    const { answer, traffic } = await this.call(context, 'validate', { index, auth: plain });
    if (!answer.valid) throw this.fault(asText(answer.error ?? 'It refused these settings.'), traffic);
    // Some pieces say "valid" whatever became of their request.
    if (traffic.status === 401 || traffic.failure) throw this.fault('its test request failed', traffic);
    if (credentials.generatesToken && !traffic.hasSent) {
      const signIn = await this.call(context, 'refresh', { index, auth: plain });
      return signIn.traffic.hasSent ? undefined : { notTested };
    }
    if (traffic.status === undefined) return traffic.hasSent ? undefined : { notTested };
    return {
      notTested: `${metadata.displayName} answered its test request with ${traffic.status}. Test one of its actions.`,
    };
  }

  /** What an action or trigger is run with, apart from its credentials. */
  async site(context: AppContext, named: Named, given: JsonObject): Promise<Site> {
    const preparation = new Preparation(context, (key) => this.asker(named).props(context, key, given));
    const values = await preparation.values(this.#propertiesOf(named), given);
    return { ...named, values, files: preparation.files };
  }

  /** Pieces often catch a failed request and give an empty answer, so the traffic says whether a lookup failed. */
  asker(named: Named): Asker {
    const failed = ({ status, failure }: Traffic): boolean => status !== undefined || failure !== undefined;
    return {
      options: async (context, path, values, search) => {
        const { answer, traffic } = await this.callAt(context, 'options', { ...named, values, path, search });
        const options = Array.isArray(answer.options) ? answer.options : [];
        const wasRefused = answer.disabled && (traffic.mayHaveWritten || /error|fail/i.test(answer.placeholder ?? ''));
        if (options.length > 0 || !(failed(traffic) || wasRefused)) return options;
        throw this.fault(answer.placeholder ?? `It gave no options for ${path.join('.')}.`, traffic);
      },
      props: async (context, key, values) => {
        const { answer, traffic } = await this.callAt(context, 'props', { ...named, values, key });
        if (Object.keys(answer).length > 0 || !failed(traffic)) return answer;
        throw this.fault(`It gave no fields for ${key}.`, traffic);
      },
    };
  }

  fault(said: string, { status, retryAfter, failure }: Traffic, uncertain = false): Fault {
    const { displayName: name } = this.#parts.metadata;
    const cause = excerpt(said);
    if (status === 401) {
      const text = `${name} refused the connection's credentials (${cause}). Have its owner reconnect it.`;
      return new Fault('reconnect_needed', text, { uncertain });
    }
    if (status === 429) {
      const details = { retry_after_seconds: retryAfterSeconds(retryAfter) };
      return new Fault('rate_limited', `${name} is limiting requests. Try again later.`, { uncertain, details });
    }
    if (failure?.code === 'private_address') return new Fault(failure.code, failure.message, { uncertain });
    if (failure) {
      const text = `${name} could not connect: ${failure.message}. Check the connection's address and that the service is up.`;
      return new Fault('unreachable', text, { uncertain });
    }
    const lead = status === undefined ? `${name} failed` : `${name} answered ${status}`;
    return new Fault('app_error', `${lead}: ${cause}`, { uncertain, details: { status } });
  }

  #propertiesOf({ kind, name }: Named): Metadata['actions'][string]['props'] {
    return own(this.#parts.metadata[kind], name)?.props ?? {};
  }

  async #credentials(context: AppContext, rejected?: string): Promise<Credentials | undefined> {
    const credentials = await this.#parts.auth.of(context, rejected);
    if (!credentials?.generatesToken || !isObject(credentials.auth)) return credentials;
    const { index, plain, auth } = credentials;
    const generate = async (): Promise<Generated> =>
      (await this.call(context, 'refresh', { index, auth: plain })).answer;
    const token = await this.#parts.tokens.get(context.connection, generate, rejected);
    return { ...credentials, token, auth: { ...auth, access_token: token } };
  }

  #withAuth(site: Site, auth: Json | undefined): Site {
    const credentials = Object.entries(this.#propertiesOf(site)).filter(([, property]) => isCredential(property));
    // Pieces without a context version may also read their credentials as the value `auth`.
    const legacy = this.#parts.metadata.contextVersion === undefined && { auth };
    return {
      ...site,
      auth,
      values: { ...site.values, ...legacy, ...Object.fromEntries(credentials.map(([key]) => [key, auth])) },
    };
  }
}
