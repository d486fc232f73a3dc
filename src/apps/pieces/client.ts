import { Fault } from '../../core/fault.ts';
import { asText, isObject, type Json, type JsonObject, own } from '../../core/json.ts';
import { mask, secretSpellings } from '../../core/mask.ts';
import { retryAfterSeconds } from '../../core/retry-after.ts';
import { excerpt } from '../added/loose.ts';
import { untilAborted } from '../added/until-aborted.ts';
import type { AppContext, NotTested } from '../app.ts';
import { isCredential, type PieceAuth, type PieceCredentials } from './auth.ts';
import { hostsIn } from './destination.ts';
import { InputPreparer } from './preparation.ts';
import type { PieceCall, PieceOutcome, PieceProcesses, PieceProcessSpec } from './processes.ts';
import type { PropertyLoader } from './properties.ts';
import type { CapabilityInput, GeneratedToken, PieceMetadata, PieceMethods, Traffic } from './protocol.ts';
import type { GeneratedTokens } from './tokens.ts';

type CapabilityName = Pick<CapabilityInput, 'kind' | 'name'>;
type Request<Name extends keyof PieceMethods> = Parameters<PieceMethods[Name]>[0];
type Reply<Name extends keyof PieceMethods> = { answer: ReturnType<PieceMethods[Name]>; traffic: Traffic };

interface Dependencies {
  metadata: PieceMetadata;
  auth: PieceAuth;
  tokens: GeneratedTokens;
  processes: PieceProcesses;
  /** Installs the piece if necessary, and returns what is needed to start its process. */
  launch(): Promise<Pick<PieceProcessSpec, 'folder' | 'flags'>>;
}

/**
 * Calls one piece from the server. It converts values to the form that the piece expects, and its failures to faults.
 */
export class PieceClient {
  readonly #deps: Dependencies;

  constructor(deps: Dependencies) {
    this.#deps = deps;
  }

  /** Calls a method that is not about one action or trigger. */
  async call<Name extends keyof PieceMethods>(
    context: AppContext,
    method: Name,
    request: Request<Name>,
  ): Promise<Reply<Name>> {
    return this.#replyOf(method, await this.#send(context, { method, request }));
  }

  /**
   * Calls an action or trigger with the connection's credentials. A token may expire early or have no known lifetime,
   * so after a 401 we renew it and try once more, unless the first attempt may have changed something.
   */
  async callCapability<Name extends 'options' | 'props' | 'run' | 'hook'>(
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
    const attempt = async (credentials?: PieceCredentials): Promise<PieceOutcome> => {
      const outcome = await this.#send(context, { method, request: this.#withAuth(request, credentials?.auth), store });
      // `AppCaller` masks the connection's own secrets, but does not know about a generated token.
      return credentials?.generatesToken ? mask(outcome, secretSpellings([credentials.token ?? ''])) : outcome;
    };
    const credentials = await this.#credentials(context);
    const outcome = await attempt(credentials);
    const { status, mayHaveWritten } = outcome.traffic;
    const mayRetry = status === 401 && credentials?.token !== undefined && !mayHaveWritten && !hasStored;
    const renewed = mayRetry ? await this.#credentials(context, credentials.token) : credentials;
    return this.#replyOf(method, renewed?.token === credentials?.token ? outcome : await attempt(renewed));
  }

  async #send(context: AppContext, call: Omit<PieceCall, 'budget'>): Promise<PieceOutcome> {
    const { metadata, auth, processes } = this.#deps;
    const { connection, network, signal, budget, memory } = context;
    const { folder, flags } = await untilAborted(this.#deps.launch(), signal, () => {
      return new Fault(
        'timed_out',
        `${metadata.displayName} is still being installed, so nothing was sent. Try again.`,
      );
    });
    const hosts = hostsIn(auth.settings, connection.settings);
    const id = asText([folder, [...flags], connection.id, hosts, network]);
    const target = { id, name: metadata.displayName, folder, flags, hosts, network };
    return processes.call(target, { ...call, budget, memory });
  }

  #replyOf<Name extends keyof PieceMethods>(method: Name, { result, error, traffic }: PieceOutcome): Reply<Name> {
    if (error === undefined) return { answer: result as ReturnType<PieceMethods[Name]>, traffic };
    throw this.fault(error, traffic, method === 'run' && traffic.mayHaveWritten);
  }

  /** Runs the piece's own `validate`. Many pieces have none, or one that only checks the format of the settings. */
  async check(context: AppContext): Promise<NotTested | undefined> {
    const { metadata, auth } = this.#deps;
    const notTested = `The ${metadata.displayName} piece does not try its settings when it is connected. Test one of its actions to see whether they work.`;
    const credentials = await auth.of(context);
    if (!credentials) return { notTested };
    const { index, plain } = credentials;
    const { answer, traffic } = await this.call(context, 'validate', { index, auth: plain });
    if (!answer.valid) throw this.fault(asText(answer.error ?? 'It refused these settings.'), traffic);
    // Some pieces report "valid" even if their test request failed.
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

  /** Prepares the input of an action or trigger, except for its credentials. */
  async prepareInput(context: AppContext, named: CapabilityName, given: JsonObject): Promise<CapabilityInput> {
    const preparation = new InputPreparer(context, (key) => this.propertyLoader(named).props(context, key, given));
    const values = await preparation.values(this.#propertiesOf(named), given);
    return { ...named, values, files: preparation.files };
  }

  /**
   * Pieces often catch a failed request and return an empty result, so we detect a failed lookup from the observed
   * traffic.
   */
  propertyLoader(named: CapabilityName): PropertyLoader {
    const failed = ({ status, failure }: Traffic): boolean => status !== undefined || failure !== undefined;
    return {
      options: async (context, path, values, search) => {
        const { answer, traffic } = await this.callCapability(context, 'options', { ...named, values, path, search });
        const options = Array.isArray(answer.options) ? answer.options : [];
        const wasRefused = answer.disabled && (traffic.mayHaveWritten || /error|fail/i.test(answer.placeholder ?? ''));
        if (options.length > 0 || !(failed(traffic) || wasRefused)) return options;
        throw this.fault(answer.placeholder ?? `It gave no options for ${path.join('.')}.`, traffic);
      },
      props: async (context, key, values) => {
        const { answer, traffic } = await this.callCapability(context, 'props', { ...named, values, key });
        if (Object.keys(answer).length > 0 || !failed(traffic)) return answer;
        throw this.fault(`It gave no fields for ${key}.`, traffic);
      },
    };
  }

  fault(errorText: string, { status, retryAfter, failure }: Traffic, uncertain = false): Fault {
    const { displayName: name } = this.#deps.metadata;
    const cause = excerpt(errorText);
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

  #propertiesOf({ kind, name }: CapabilityName): PieceMetadata['actions'][string]['props'] {
    return own(this.#deps.metadata[kind], name)?.props ?? {};
  }

  async #credentials(context: AppContext, rejected?: string): Promise<PieceCredentials | undefined> {
    const credentials = await this.#deps.auth.of(context, rejected);
    if (!credentials?.generatesToken || !isObject(credentials.auth)) return credentials;
    const { index, plain, auth } = credentials;
    const generate = async (): Promise<GeneratedToken> =>
      (await this.call(context, 'refresh', { index, auth: plain })).answer;
    const token = await this.#deps.tokens.get(context.connection, generate, rejected);
    return { ...credentials, token, auth: { ...auth, access_token: token } };
  }

  #withAuth(site: CapabilityInput, auth: Json | undefined): CapabilityInput {
    const credentials = Object.entries(this.#propertiesOf(site)).filter(([, property]) => isCredential(property));
    // Pieces without a context version may also read their credentials as the value `auth`.
    const legacy = this.#deps.metadata.contextVersion === undefined && { auth };
    return {
      ...site,
      auth,
      values: { ...site.values, ...legacy, ...Object.fromEntries(credentials.map(([key]) => [key, auth])) },
    };
  }
}
