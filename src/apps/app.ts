import type { Network } from '../connections/addresses.ts';
import type { Connection, Option } from '../connections/connections.ts';
import type { HttpResponse } from '../connections/http-client.ts';
import type { OAuthProvider } from '../connections/oauth.ts';
import type { Credentials, OutboundRequest } from '../connections/outbound.ts';
import type { Json, JsonObject } from '../core/json.ts';
import type { TimeBudget } from '../core/time-budget.ts';

export type { OAuthProvider, Option };

export type FieldType =
  | 'text'
  | 'html'
  | 'number'
  | 'boolean'
  | 'date'
  | 'text_list'
  | 'dropdown'
  | 'multi_dropdown'
  | 'object'
  | 'reference'
  | 'embedded'
  | 'message'
  | 'error';

/**
 * What an app is given for one lookup, check or call.
 *
 * An app fails by throwing a `Fault`, which means that nothing was changed unless it is `uncertain`. Any other error
 * counts as uncertain. The codes `reconnect_needed`, `rate_limited` (with `details.retry_after_seconds`) and
 * `timed_out` keep those causes apart. Secrets are masked in whatever an app returns or throws.
 */
export interface AppContext {
  readonly connection: Connection;
  readonly timeoutMs: number;
  /** What is left of `timeoutMs`. An app that waits in a queue of its own excludes that wait from it. */
  readonly budget: TimeBudget;
  /** Aborts when the time is up. `send` keeps the time limit by itself. */
  readonly signal: AbortSignal;
  /** Countersign's data folder, which no connection may reach into. */
  readonly home: string;
  /** How far this connection may reach. An app that cannot use `send` must connect through a `GuardedSocket` of it. */
  readonly network: Network;
  /** Sends with the connection's credentials, under the rules for origins and private addresses. */
  send(request: OutboundRequest): Promise<HttpResponse>;
  /**
   * An OAuth connection's access token, refreshed when it is due, for code that cannot go through `send`. A `rejected`
   * token, which the service has just refused, is refreshed too where that is possible.
   */
  accessToken(rejected?: string): Promise<string>;
  /** The rest of the provider's token answer, which may name the account. */
  oauthData(): Promise<JsonObject>;
}

export interface Field {
  key: string;
  label: string;
  /** `object` takes any JSON object or list. `reference` takes any value unchanged. */
  type: FieldType;
  required?: boolean;
  /** Written into the source for a plain field of the `#schema`. For any other it is only shown. */
  default?: Json;
  description?: string;
  /** What a `message` or `error` field shows. */
  text?: string;
  /** The choices of a static dropdown. */
  options?: readonly Option[];
  /** Every choice of a dynamic dropdown, read from the account. `values` holds those of `dependsOn`. */
  lookup?(context: AppContext, values: JsonObject, search?: string): Promise<readonly Option[]>;
  /** `lookup` gives only some choices, and finds others by `search`. */
  searches?: boolean;
  /** Keys of earlier fields. This one appears once those that are required have values. */
  dependsOn?: readonly string[];
  /** A filter: a template that finds nothing fails the step, where it would leave another optional field out. */
  filter?: boolean;
  /** It chooses where the call goes although nothing else about it says so, and `editable: true` must not cover it. */
  destination?: boolean;
  /** Must be written out in the source, as SQL must. */
  noTemplate?: boolean;
  /** How a value inserted into this field's text is escaped, so that it stays a value there. */
  escape?: 'url' | 'json';
  /** Null is passed on as a value. Otherwise it leaves the field out. */
  nullable?: boolean;
  /** For a number: whole numbers only, or decimal text that is passed on with every digit. */
  precision?: 'integer' | 'decimal';
  /** For a number: text that a number would spell differently, such as `007` or `1.50`, is checked and passed on as text. */
  keepsSpelling?: boolean;
  /** For text: a webhook's upload or `{base64}` is taken too, and passed on as a data URL. */
  takesFile?: boolean;
}

/** Stands for fields that the account decides, such as a table's columns. They are keyed `<key>.<name>`. */
export interface FieldGroup {
  key: string;
  dependsOn: readonly string[];
  /** The fields, each keyed by its bare name. An action gets their values as one object under `key`. */
  expand(context: AppContext, values: JsonObject): Promise<readonly Field[]>;
}

export type Parameter = Field | FieldGroup;

/** What an action and a trigger share. */
export interface Capability {
  title: string;
  description: string;
  parameters: readonly Parameter[];
  /**
   * An example that holds every path an output can have, which lets the checker refuse any other. `null` stands for
   * anything, and a list's first item for all of its items. `fields` are the resolved fields of the step.
   */
  output?: Json | ((fields: readonly Field[]) => Json);
  /** Fields that only describe the output, such as a table's columns. `output` is given these in place of the step's. */
  outputFields?: FieldGroup;
  /** Why Countersign cannot run it, if it cannot. A workflow that uses it is then not published. */
  unsupported?(): Promise<string | undefined>;
}

export type EffectClass = 'read' | 'write';

export interface Action extends Capability {
  /** Unclassed means `write`. */
  class?: EffectClass | ((values: JsonObject, connection: Connection) => EffectClass);
  /** Sending it twice does no more than sending it once, so it may be repeated when its result is lost. */
  idempotent?: boolean;
  /** `values` have been checked and coerced: every dropdown holds an id, and every required field has a value. */
  run(context: AppContext, values: JsonObject, call: ActionCall): Promise<Json>;
  /** For a call that has paused with `state`: whether what it waits for has come. Asked whenever its run is signalled. */
  isCalledBack?(state: Json): Promise<boolean>;
}

export interface ActionCall {
  /** The same for every attempt at this call, and for no other. */
  readonly id: string;
  readonly run: string;
  /** What the run is of, such as `workflow:refunds`. It scopes what an app keeps between calls. */
  readonly subject: string;
  /** For a workflow's step: the language that its version was published in, whose meaning it keeps. */
  readonly language?: number;
  /** The `state` of the pause that this call goes on from. */
  readonly resumed?: Json;
  /** Has the output dropped, and the action called again at `until`, or sooner once it `isCalledBack`. */
  pause(until: number, state: Json): void;
}

export interface TriggerEvent {
  /** Events with the same id start one run between them. */
  id: string;
  data: Json;
}

export interface Trigger extends Capability {
  /** A few recent events, newest first. It moves no cursor. */
  sample(context: AppContext, values: JsonObject): Promise<Json[]>;
  /**
   * The events after `cursor`, oldest first, and the cursor after them; the two are stored together. The first call
   * has no cursor, and gives the present one without events. `more` asks to be called again at once.
   */
  poll?(
    context: AppContext,
    values: JsonObject,
    cursor: Json | undefined,
  ): Promise<{ events: TriggerEvent[]; cursor: Json; more?: boolean }>;
  /** What it would miss with these values until the source makes a choice, if anything. Publishing is refused till then. */
  undecided?(context: AppContext, values: JsonObject): Promise<{ message: string; fix: string } | undefined>;
  /**
   * For a service that allows few calls. It is polled at this interval unless the source sets one, and its parameters
   * are not looked up again for each poll. `reason` tells whoever publishes it.
   */
  metered?: { everyMs: number; reason: string };
  /** For a trigger that the service calls. `state` is what `subscribe` gave, stored until `unsubscribe`. */
  webhook?: {
    subscribe(context: AppContext, values: JsonObject, url: string): Promise<Json>;
    unsubscribe(context: AppContext, values: JsonObject, state: Json): Promise<void>;
    receive(context: AppContext, values: JsonObject, state: Json, delivery: Delivery): Promise<Receipt>;
    /** For a subscription that lapses. It is called on this cron pattern, in UTC, and gives the new state. */
    renew?: { cron: string; run(context: AppContext, values: JsonObject, state: Json): Promise<Json> };
  };
}

export interface Delivery {
  method: string;
  headers: Record<string, string>;
  query: Record<string, string>;
  body: Json;
  rawBody: Uint8Array;
}

export interface Receipt {
  events: TriggerEvent[];
  /** Stored in place of the subscription's state, together with the events. */
  state?: Json;
  /** The answer that the service expects, as to a handshake. */
  reply?: { status: number; headers?: Record<string, string>; body?: Json };
}

export interface Setting {
  key: string;
  label: string;
  /** `path` is made absolute by the client that takes it. */
  type: 'text' | 'number' | 'boolean' | 'path';
  required?: boolean;
  /** Never shown again, and masked wherever it turns up. */
  secret?: boolean;
  default?: Json;
  choices?: readonly string[];
  description?: string;
}

export interface Notice {
  /** The same each time this notice is tried. */
  id: string;
  /** Such as `ask.raised` or `run.failed`. */
  event: string;
  subject: string;
  /** Plain text, which must stay text wherever it is shown. */
  text: string;
  url: string;
  /** The email address that it is for. Without one it goes wherever the connection sends its notices. */
  to?: string;
  data: JsonObject;
}

/** The result of a check that found no error, but did not show that the connection works. */
export interface NotTested {
  /** Full sentences for the user: what was not tried and why, and how they can try it. */
  notTested: string;
}

export interface App {
  key: string;
  name: string;
  description: string;
  settings: readonly Setting[];
  /** It works without settings, so every space has a connection to it under the app's own key. */
  standing?: boolean;
  /** Where this connection's calls go, for a person to read. An ask shows it, and holds only while it is unchanged. */
  destination(settings: JsonObject): string;
  /** What else a list of connections shows of one, to spare its reader a guess. */
  facts?(settings: JsonObject): JsonObject;
  /** The origins that a connection names: see `Reach`. */
  origins?(settings: JsonObject): string[];
  /** For an app that cannot tell which of its settings are addresses: every part of them that may be a host or port. */
  hosts?(settings: JsonObject): string[];
  /** How far the origins that it has without any settings may lead. Default: `private`. Set when an app is added. */
  network?: Network;
  /** What `send` adds to each request. An OAuth connection sends its access token unless this says otherwise. */
  credentials?(settings: JsonObject): Credentials | undefined;
  /** Secrets beyond the settings that are marked so, such as the password inside a URL. */
  secrets?(settings: JsonObject): string[];
  oauth?(settings: JsonObject): OAuthProvider | undefined;
  /**
   * Tries the connection before it is saved, and throws when it does not work. Returning nothing tells the user that
   * it works, so an app that had no harmless way to try its address and credentials returns `NotTested`.
   */
  check(context: AppContext): Promise<NotTested | undefined> | Promise<void>;
  actions: Readonly<Record<string, Action>>;
  triggers?: Readonly<Record<string, Trigger>>;
  /** For an app with `embedded` fields whose picker Countersign draws: the files that the owner may choose from. */
  pickable?(context: AppContext): Promise<readonly Option[]>;
  /** For an app whose files are picked in the service's own picker, which runs in the owner's browser. */
  picker?: {
    /** What the page needs besides the access token. `kind` names the picker. */
    options(settings: JsonObject): JsonObject & { kind: string };
    /** The file with this id, as the account has it. Throws where the account does not reach it. */
    find(context: AppContext, id: Json): Promise<Option>;
  };
  /** Tells people of an ask or a failure. Only connections to an app that has this may stand in `notify`. */
  announce?(context: AppContext, notice: Notice): Promise<void>;
  /** Lets go of pools, threads and processes when the server stops. */
  close?(): Promise<void>;
}

export function isGroup(parameter: Parameter): parameter is FieldGroup {
  return 'expand' in parameter;
}

export function classOf(action: Action, values: JsonObject, connection: Connection): EffectClass {
  return typeof action.class === 'function' ? action.class(values, connection) : (action.class ?? 'write');
}
