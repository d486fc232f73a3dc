import {
  type ClientCapabilities,
  type InputRequiredResult,
  inputRequired,
  inputResponse,
  type JSONRPCMessage,
  type ServerContext,
} from '@modelcontextprotocol/server';
import { type Accounts, type CallerContext, confirmationRequestOf } from '../accounts/account.ts';
import type { ResultOf } from '../catalogue/types.ts';
import { type PreparedCall, prepareCall, sendCall } from '../client/call.ts';
import { Fault } from '../core/fault.ts';
import { digest } from '../core/ids.ts';
import { type JsonObject, stringifyJson } from '../core/json.ts';
import type { Consents } from './consents.ts';

export interface McpClientOptions {
  readonly accounts: Accounts;
  readonly consents: Consents;
  /** Identifies the credential, where one server has clients with different ones. */
  readonly credentialId?: string;
  readonly isReadOnly?: boolean;
  /** The model's `confirm` is not enough to decide an ask: the person must answer for themselves. */
  readonly isRelayOff?: boolean;
  /** The client runs unattended, so it is never asked to show a prompt. */
  readonly isPromptOff?: boolean;
}

/** Thrown to end a tool call with a prompt for the person. The client then repeats the call with their answer. */
export class PromptRequired extends Error {
  readonly result: InputRequiredResult;

  constructor(result: InputRequiredResult) {
    super('The person is being asked.');
    this.result = result;
  }
}

const PROMPT_KEY = 'confirmation';

/** The field is required and has no default, so a client that accepts forms without showing them cannot fill it in. */
const FORM = {
  type: 'object' as const,
  properties: { confirm: { type: 'boolean' as const, title: 'Yes, do exactly this' } },
  required: ['confirm'],
};

/**
 * Why there is no confirmation from a person: the client was asked and did not say yes, or it cannot ask and may not
 * relay.
 */
const NO_CONFIRMATION = {
  declined: 'The client gave no confirmation from the user, so nothing was done or decided.',
  direct_decision_required: "Relaying is off, so only the person's own decision counts, and nothing was decided.",
};

/**
 * The MCP client of one request. It sends the client's calls to an account, and gets the person's confirmation for
 * those that need it, in the first of these ways that is available:
 * - The client shows a prompt. The call is sent as `askable`, is refused with a summary, and is sent again as
 *   `prompted` once the person has said yes to that summary.
 * - The model's `confirm` stands for the person (`relayed`), unless relaying is off.
 * - The call is sent as `absent`, and the server replies with a link where the person can confirm it.
 */
export class McpClient {
  readonly options: McpClientOptions;
  readonly #request: ServerContext['mcpReq'];
  readonly #canElicit: boolean;

  constructor(
    options: McpClientOptions,
    request: ServerContext['mcpReq'],
    capabilities: ClientCapabilities | undefined,
  ) {
    this.options = options;
    this.#request = request;
    this.#canElicit = !options.isPromptOff && canShowForms(capabilities);
  }

  /** Calls an operation, prompting the person first if the operation requires that and the client can do it. */
  async call<Name extends string>(name: Name, given: JsonObject): Promise<ResultOf<Name>> {
    return (await this.send(await this.prepare(name, given))) as ResultOf<Name>;
  }

  async prepare(name: string, given: JsonObject): Promise<PreparedCall> {
    const prepared = await prepareCall(this.options.accounts, name, given);
    if (prepared.operation.forPeople) {
      throw new Fault(
        'forbidden',
        `${name} is for people, and no MCP tool reaches it. Ask the user to do it in the web app or the CLI.`,
      );
    }
    if (this.options.isReadOnly && prepared.operation.class !== 'read') {
      throw new Fault(
        'read_only',
        `${name} changes something, and this MCP server is read-only. The user can set it up without that option.`,
      );
    }
    return prepared;
  }

  async send(prepared: PreparedCall): Promise<JsonObject> {
    const isUnrelayable = this.options.isRelayOff && prepared.operation.scope === 'approve';
    if (this.#canElicit && (isUnrelayable || !prepared.account.trustsConfirm)) return this.#sendWithPrompt(prepared);
    if (isUnrelayable) return this.#sendWithoutPerson(prepared, 'direct_decision_required');
    return this.#sendAs(prepared, { presence: 'relayed' });
  }

  #sendAs(prepared: PreparedCall, caller: Omit<CallerContext, 'via'>): Promise<JsonObject> {
    return sendCall(this.options.accounts, prepared, { via: 'mcp', signal: this.#request.signal, ...caller });
  }

  async #sendWithPrompt(prepared: PreparedCall): Promise<JsonObject> {
    const answer = await this.#answerTo(prepared);
    if (answer === 'declined') return this.#sendWithoutPerson(prepared, 'declined');
    try {
      if (!answer) return await this.#sendAs(prepared, { presence: 'askable' });
      const input = prepared.operation.confirm ? { ...prepared.input, confirm: true } : prepared.input;
      return await this.#sendAs({ ...prepared, input }, { presence: 'prompted', confirmed: answer.shown });
    } catch (error) {
      const confirmation = confirmationRequestOf(error);
      if (!confirmation?.by_person) throw error;
      const form = inputRequired.elicit({
        message: `${confirmation.summary}\n\nConfirm to do exactly this on the account "${prepared.account.name}".`,
        requestedSchema: FORM,
      });
      const requestState = await this.options.consents.issue(this.#digestOf(prepared), confirmation.digest);
      throw new PromptRequired(inputRequired({ inputRequests: { [PROMPT_KEY]: form }, requestState }));
    }
  }

  /**
   * Sends the call without `confirm`, so that it is checked and not done. The server then answers with a link for the
   * person, or with the result if they have confirmed the call through that link.
   */
  async #sendWithoutPerson(prepared: PreparedCall, code: keyof typeof NO_CONFIRMATION): Promise<JsonObject> {
    const { confirm: _, ...input } = prepared.input;
    try {
      return await this.#sendAs({ ...prepared, input }, { presence: 'absent' });
    } catch (error) {
      const confirmation = confirmationRequestOf(error);
      if (!confirmation) throw error;
      const { summary, url, urls, expires_at } = confirmation;
      const next = url
        ? `If they want it, give them this link, where they can confirm it themselves: ${url} Once they have, repeat this exact call to get its result.`
        : "They can do it in that account's own app, or with the `countersign` command in a terminal.";
      throw new Fault(code, `${NO_CONFIRMATION[code]} ${next}`, { details: { summary, url, urls, expires_at } });
    }
  }

  /**
   * The client's answer to our prompt, with the digest of the summary that it showed. An acceptance without a valid
   * ticket is ignored, so the client is prompted again.
   */
  async #answerTo(prepared: PreparedCall): Promise<{ shown: string } | 'declined' | undefined> {
    const state = this.#request.requestState<string>();
    const answer = inputResponse(this.#request.inputResponses, PROMPT_KEY);
    if (state === undefined || answer.kind !== 'elicit') return undefined;
    const shown = await this.options.consents.redeem(state, this.#digestOf(prepared));
    if (answer.action !== 'accept' || answer.content?.confirm !== true) return 'declined';
    return shown === undefined ? undefined : { shown };
  }

  #digestOf({ account, operation, input, outputFile }: PreparedCall): string {
    return digest(stringifyJson([this.options.credentialId, account.name, operation.name, input, outputFile]));
  }
}

/** In MCP, an elicitation capability that names no mode means that forms are supported. */
export function canShowForms(capabilities: ClientCapabilities | undefined): boolean {
  const modes = capabilities?.elicitation;
  return Boolean(modes && (modes.form || !modes.url));
}

/**
 * Turns a client's error response into a cancellation. The only request that we send to a client is a prompt, and one
 * that could not be shown was not confirmed.
 */
export function withFailedPromptCancelled(message: JSONRPCMessage): JSONRPCMessage {
  if (!('error' in message) || message.id === undefined) return message;
  return { jsonrpc: '2.0', id: message.id, result: { action: 'cancel' } };
}
