import type { Network } from '../connections/addresses.ts';
import type { Connection, Option } from '../connections/connections.ts';
import type { HttpResponse } from '../connections/http-client.ts';
import type { OAuthProvider } from '../connections/oauth.ts';
import type { Credentials, OutboundRequest } from '../connections/outbound.ts';
import type { Queue } from '../core/fair-slots.ts';
import { givesInlineFiles } from '../core/files.ts';
import type { Json, JsonObject } from '../core/json.ts';
import type { ResultMemory } from '../core/result-memory.ts';
import type { TimeBudget } from '../core/time-budget.ts';
import type { FileScope } from '../store/values/file-scope.ts';
import type { Channel, ChatMessage } from './channel.ts';
import type { RowPreview } from './shown-row.ts';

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
  | 'file'
  | 'file_list'
  | 'list'
  | 'object'
  | 'reference'
  | 'embedded'
  | 'message'
  | 'error';

/**
 * The context that an app receives for one lookup, check or call.
 *
 * An app reports failure by throwing a `Fault`. That means nothing was changed, unless the fault is marked `uncertain`.
 * Any other error is treated as uncertain. Use the codes `reconnect_needed`, `rate_limited` (with
 * `details.retry_after_seconds`) and `timed_out` where they apply. Secrets are masked in everything that an app returns
 * or throws.
 */
export interface AppContext {
  readonly connection: Connection;
  readonly timeoutMs: number;
  /** What is left of `timeoutMs`. An app that waits in a queue of its own excludes that wait from it. */
  readonly budget: TimeBudget;
  /** Set for an action. An app waits for it before it takes in a large result. `send` does so by itself. */
  readonly memory: ResultMemory | undefined;
  /** Opens the files in an action's values, and stores those that an action or a trigger gives. */
  readonly files: FileScope;
  /** Aborts when the time limit is reached. `send` enforces the limit without it. */
  readonly signal: AbortSignal;
  /** Countersign's data folder. An app must never let a connection access it. */
  readonly home: string;
  /**
   * Which networks this connection may reach. An app that cannot use `send` must connect through a `GuardedSocket` with
   * this value.
   */
  readonly network: Network;
  /**
   * Sends an HTTP request with the connection's credentials, and enforces the rules for origins and private addresses.
   */
  send(request: OutboundRequest): Promise<HttpResponse>;
  /**
   * Returns an OAuth connection's access token, refreshed if it is due, for code that cannot use `send`. Pass a token
   * that the service has just refused as `rejected`, to force a refresh if one is possible.
   */
  accessToken(rejected?: string): Promise<string>;
  /** The other fields of the provider's token response, which may identify the account. */
  oauthData(): Promise<JsonObject>;
}

export interface Field {
  key: string;
  label: string;
  /**
   * `object` takes any JSON object or list. `reference` takes any value unchanged. `file` takes whatever
   * `context.files.open` does, and `file_list` a list of those.
   */
  type: FieldType;
  required?: boolean;
  /**
   * For a plain field that the `#schema` declares, the default is written into the source. For other fields it is only
   * displayed.
   */
  default?: Json;
  description?: string;
  /** What a `message` or `error` field shows. */
  text?: string;
  /** The choices of a static dropdown. */
  options?: readonly Option[];
  /** Reads a dynamic dropdown's options from the account. `values` has the values of the fields in `dependsOn`. */
  lookup?(context: AppContext, values: JsonObject, search?: string): Promise<readonly Option[]>;
  /** True if `lookup` returns only some of the options, and needs `search` to find others. */
  searches?: boolean;
  /** Keys of earlier fields. This field appears once the required ones among them have values. */
  dependsOn?: readonly string[];
  /**
   * The field narrows what the call affects. If its template finds no value the step fails, whereas another optional
   * field would just be omitted.
   */
  filter?: boolean;
  /**
   * Marks a field that selects where the call goes, if its name and type do not show that. `editable: true` never
   * covers it.
   */
  destination?: boolean;
  /** The value must be a literal in the source, not a template. SQL is an example. */
  noTemplate?: boolean;
  /** How to escape values that a template inserts into this field's text, so that they cannot change its structure. */
  escape?: 'url' | 'json';
  /** For a field in which an inserted value could become part of a query, although it is not inserted into text. */
  keepAsData?: KeepAsData;
  /** If true, null is passed to the action. Otherwise null means that the field is omitted. */
  nullable?: boolean;
  /** For a number: whole numbers only, or decimal text that is passed on with every digit. */
  precision?: 'integer' | 'decimal';
  /**
   * For a number: text that would be spelled differently as a number, such as `007` or `1.50`, is validated but passed
   * on as text.
   */
  keepsSpelling?: boolean;
  /** For a file: also takes the URL of one, which the action downloads. */
  takesUrl?: boolean;
  /** For a list: also accepts an object of name → value. */
  takesObject?: boolean;
  /**
   * Makes a list the rows of a bulk write. Each row is checked against these fields and converted, and an ask shows the
   * rows in pages.
   */
  columns?: FieldGroup;
}

/** What one template gave, and where. `path` begins with the field's key. */
export interface Insertion {
  value: Json;
  path: readonly (string | number)[];
}

/** Gives the value in a form that stays data, or throws `invalid_parameters`. `earlier` has the fields before this one. */
export type KeepAsData = (insertion: Insertion, earlier: JsonObject) => Json;

/** The key of the field that lets the rows of a bulk write have names that are no columns, with the value `ignore`. */
export const UNKNOWN_COLUMNS = 'unknown_columns';

/** A placeholder for fields that depend on the account, such as a table's columns. Their keys are `<key>.<name>`. */
export interface FieldGroup {
  key: string;
  dependsOn: readonly string[];
  /**
   * Returns the fields, with keys that lack the group's prefix. An action receives their values as one object under
   * `key`.
   */
  expand(context: AppContext, values: JsonObject): Promise<readonly Field[]>;
}

export type Parameter = Field | FieldGroup;

/** What an action and a trigger share. */
export interface Capability {
  title: string;
  description: string;
  parameters: readonly Parameter[];
  /**
   * An example output that contains every possible path, so that the checker can reject references to any other. `null`
   * matches anything, and a list's first item describes all of its items. `fields` are the step's resolved fields.
   */
  output?: Json | ((fields: readonly Field[]) => Json);
  /**
   * Fields that only describe the output, such as a table's columns. If set, `output` receives these instead of the
   * step's fields.
   */
  outputFields?: FieldGroup;
  /** Returns a reason if Countersign cannot run this capability, at all or through this connection. A workflow that uses it then cannot be published. */
  unsupported?(connection: Connection): Promise<string | undefined>;
}

export type EffectClass = 'read' | 'write';

export interface Action extends Capability {
  /** Defaults to `write`. */
  class?: EffectClass | ((values: JsonObject, connection: Connection) => EffectClass);
  /**
   * True if sending the call twice has the same effect as sending it once. It is then retried when its result is lost.
   */
  idempotent?: boolean;
  /**
   * For an action that needs something scarce, such as a file or a database session. A call waits in this queue before
   * it is recorded as begun and before its time limit starts, and workflows share the queue's slots fairly.
   */
  queue?(connection: Connection, values: JsonObject): Queue;
  /**
   * For an action that updates or deletes a row: reads that row for an ask to show. `run` must then read it in the same
   * way, and pass it to `requireAsShown` before it writes.
   */
  preview?(
    context: AppContext,
    values: JsonObject,
    call: Pick<ActionCall, 'language'>,
  ): Promise<RowPreview | undefined>;
  /** The fields of its result, or of the row in it, that follow from `values`. A mocked run puts them in its example. */
  foreseenFields?(values: JsonObject): JsonObject;
  /** `values` have been checked and coerced: every dropdown holds an id, and every required field has a value. */
  run(context: AppContext, values: JsonObject, call: ActionCall): Promise<Json>;
  /**
   * For a call that paused with `state`: whether the callback that it waits for has arrived. Checked whenever its run
   * is woken.
   */
  isCalledBack?(state: Json): Promise<boolean>;
}

export interface ActionCall {
  /** Unique to this call, and the same for each of its attempts. */
  readonly id: string;
  readonly run: string;
  /** What is being run, such as `workflow:refunds`. The state that an app keeps between calls is scoped by it. */
  readonly subject: string;
  /**
   * For a workflow's step: the language version that the workflow was published in. The action must keep that version's
   * behaviour.
   */
  readonly language?: number;
  /** The output goes straight to a caller of the gateway, who cannot read a stored file. */
  readonly isForOutsider?: boolean;
  /** If the call is resuming, the `state` that it passed to `pause`. */
  readonly resumed?: Json;
  /**
   * Discards this call's output, and calls the action again at `until`, or earlier once `isCalledBack` returns true.
   */
  pause(until: number, state: Json): void;
  /** If an approver was shown the action's `preview`: the digest of what it found. */
  readonly shownRow?: string;
  /** For an action that writes its rows in batches: how many of them earlier attempts have written. */
  readonly rowsWritten?: number;
  /** What earlier attempts got for each of those rows. It is null for a row whose result was lost. */
  rowResults?(): Json[];
  /**
   * Await this before each batch. It is stored, so that a retry or a person goes on from the right row. `previous` has a
   * result for each row of the batch before it.
   */
  beginBatch?(batch: Batch, previous?: Json[]): Promise<void>;
}

/** The rows of a bulk write from `done` up to before `end`, counted from 0. Those before `done` have been written. */
export type Batch = { done: number; end: number; total: number };

export interface TriggerEvent {
  /** Used for deduplication: events with the same id start only one run. */
  id: string;
  data: Json;
}

export interface Trigger extends Capability {
  /** What its sample and its polls count as under an ask policy. Defaults to `read`. */
  class?: Action['class'];
  /** Returns a few recent events, newest first, without moving the cursor. */
  sample(context: AppContext, values: JsonObject): Promise<Json[]>;
  /**
   * Returns the events after `cursor`, oldest first, and the new cursor. Both are stored in one commit. The first call
   * has no cursor, and returns the current position with no events. Set `more` to be called again immediately.
   * `missed` says why events may have been lost, for the delivery log.
   */
  poll?(
    context: AppContext,
    values: JsonObject,
    cursor: Json | undefined,
  ): Promise<{ events: TriggerEvent[]; cursor: Json; more?: boolean; missed?: string }>;
  /**
   * Returns a problem if the trigger would miss events with these values unless the author makes a choice. Publishing
   * is refused until then.
   */
  undecided?(context: AppContext, values: JsonObject): Promise<{ message: string; fix: string } | undefined>;
  /**
   * For a service with a tight quota. The trigger is polled every `everyMs` unless the source sets an interval, and its
   * parameters are not looked up again for each poll. `reason` is shown to the publisher.
   */
  metered?: { everyMs: number; reason: string };
  /**
   * For a chat that keeps no history to poll: whether a message that the bot has received starts a run. `isMember` says
   * that a member of the space wrote it.
   */
  hears?(values: JsonObject, message: ChatMessage, isMember: boolean): boolean;
  /** For a polled trigger of a chat: whether a message that the bot has received is a reason to poll now. */
  isNudgedBy?(values: JsonObject, message: ChatMessage): boolean;
  /**
   * For a trigger that receives webhooks from the service. `state` is the result of `subscribe`, and is stored until
   * `unsubscribe`.
   */
  webhook?: {
    subscribe(context: AppContext, values: JsonObject, url: string): Promise<Json>;
    unsubscribe(context: AppContext, values: JsonObject, state: Json): Promise<void>;
    receive(context: AppContext, values: JsonObject, state: Json, delivery: WebhookRequest): Promise<WebhookResult>;
    /** For a subscription that expires. `run` is called on this cron schedule, in UTC, and returns the new state. */
    renew?: { cron: string; run(context: AppContext, values: JsonObject, state: Json): Promise<Json> };
  };
}

export interface WebhookRequest {
  method: string;
  headers: Record<string, string>;
  query: Record<string, string>;
  body: Json;
  rawBody: Uint8Array;
}

export interface WebhookResult {
  events: TriggerEvent[];
  /** Replaces the subscription's state, in the same commit as the events. */
  state?: Json;
  /** The HTTP response that the service expects, for example to a handshake. */
  reply?: { status: number; headers?: Record<string, string>; body?: Json };
}

export interface AppSetting {
  key: string;
  label: string;
  /** The client that collects a `path` makes it absolute. */
  type: 'text' | 'number' | 'boolean' | 'path';
  required?: boolean;
  /** Never shown again, and masked wherever it turns up. */
  secret?: boolean;
  default?: Json;
  choices?: readonly string[];
  /** It has no bearing on the picked files, so they are kept when it changes the connection's destination. */
  keepsPicks?: boolean;
  /** It is part of the destination, but has no bearing on who receives the secrets, so they are kept when it changes. */
  keepsSecrets?: boolean;
  /** Its text may have several lines, as a certificate has. */
  multiline?: boolean;
  description?: string;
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
  settings: readonly AppSetting[];
  /** True if the app works without settings. Every space then gets a standing connection to it, under the app's key. */
  standing?: boolean;
  /**
   * Describes where this connection's calls go, for a person to read. An ask shows it, and its approval is valid only
   * while it stays the same.
   */
  destination(settings: JsonObject): string;
  /** Extra details to show when connections are listed, so that the reader does not have to guess them. */
  facts?(settings: JsonObject): JsonObject;
  /** The origins that the connection's settings refer to. See `Reach`. */
  origins?(settings: JsonObject): string[];
  /**
   * For an app that cannot tell which settings are addresses: every part of the settings that might be a host or a
   * port.
   */
  hosts?(settings: JsonObject): string[];
  /**
   * Which networks the app's own origins (those that need no settings) may reach. Set when the app is added. Defaults
   * to `private`.
   */
  network?: Network;
  /** The credentials that `send` adds to each request. By default, an OAuth connection sends its access token. */
  credentials?(settings: JsonObject): Credentials | undefined;
  /** Secrets to mask in addition to the settings marked `secret`, such as the password inside a URL. */
  secrets?(settings: JsonObject): string[];
  oauth?(settings: JsonObject): OAuthProvider | undefined;
  /**
   * Apps with the same value can sign in through one OAuth client, so a new connection may copy `clientId` and
   * `clientSecret` from another. Only for apps whose provider is fixed, since no setting may then send the secret elsewhere.
   */
  clientFamily?: string;
  /**
   * Tests the connection before it is saved, and throws if it does not work. Returning nothing tells the user that it
   * works, so return `NotTested` if there is no harmless way to test the address and credentials.
   */
  check(context: AppContext): Promise<NotTested | undefined> | Promise<void>;
  actions: Readonly<Record<string, Action>>;
  triggers?: Readonly<Record<string, Trigger>>;
  /** For an app whose `embedded` fields use Countersign's own picker: the files that the owner may choose from. */
  pickable?(context: AppContext): Promise<readonly Option[]>;
  /** For an app whose files are picked in the service's own picker, which runs in the owner's browser. */
  picker?: {
    /** What the page needs besides the access token. `kind` names the picker. */
    options(settings: JsonObject): JsonObject & { kind: string };
    /** Looks up a file by id. Throws if the account has no access to it. */
    find(context: AppContext, id: Json): Promise<Option>;
  };
  /** How it tells people of an ask or a failure. `notify` accepts only connections to apps that have one. */
  channel?: Channel;
  /** Releases pools, threads and processes when the server stops. */
  close?(): Promise<void>;
}

export function isGroup(parameter: Parameter): parameter is FieldGroup {
  return 'expand' in parameter;
}

/** The field that holds the rows of a bulk write. */
export function rowsFieldOf({ parameters }: Capability): Field | undefined {
  return parameters.find((parameter): parameter is Field => !isGroup(parameter) && parameter.columns !== undefined);
}

/** Whether an action that can give bytes either way should give them inline, and not as stored files. */
export function wantsInlineFiles({ language, isForOutsider = false }: ActionCall): boolean {
  return isForOutsider || givesInlineFiles(language);
}

export function triggerClassOf(trigger: Trigger, values: JsonObject, connection: Connection): EffectClass {
  return effectClassOf({ class: trigger.class ?? 'read' }, values, connection);
}

export function effectClassOf(action: Pick<Action, 'class'>, values: JsonObject, connection: Connection): EffectClass {
  return typeof action.class === 'function' ? action.class(values, connection) : (action.class ?? 'write');
}
