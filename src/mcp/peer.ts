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

export interface PeerOptions {
  readonly accounts: Accounts;
  readonly consents: Consents;
  /** Who the client acts as, where one server has many. */
  readonly who?: string;
  readonly isReadOnly?: boolean;
  /** `confirm` alone never decides an ask. */
  readonly isRelayOff?: boolean;
  /** Nobody attends the client, so it is never asked to prompt. */
  readonly isPromptOff?: boolean;
}

/** Ends a tool call with a question for the person. The client repeats the call with their answer. */
export class Asking extends Error {
  readonly result: InputRequiredResult;

  constructor(result: InputRequiredResult) {
    super('The person is being asked.');
    this.result = result;
  }
}

const QUESTION = 'confirmation';

/** A client that accepts a form unseen has no value for a required field without a default. */
const FORM = {
  type: 'object' as const,
  properties: { confirm: { type: 'boolean' as const, title: 'Yes, do exactly this' } },
  required: ['confirm'],
};

/** Why a client yields no person: it was asked and gave no yes, or it cannot ask and may not relay. */
const ABSENCES = {
  declined: 'The client gave no confirmation from the user, so nothing was done or decided.',
  direct_decision_required: "Relaying is off, so only the person's own decision counts, and nothing was decided.",
};

/** The MCP client during one request, and its way to operations. */
export class Peer {
  readonly options: PeerOptions;
  readonly #request: ServerContext['mcpReq'];
  readonly #canElicit: boolean;

  constructor(options: PeerOptions, request: ServerContext['mcpReq'], capabilities: ClientCapabilities | undefined) {
    this.options = options;
    this.#request = request;
    this.#canElicit = !options.isPromptOff && canShowForms(capabilities);
  }

  /** Calls an operation, having asked the person where the operation wants that and the client can. */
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
    if (this.#canElicit && (isUnrelayable || !prepared.account.trustsConfirm)) return this.#sendAsking(prepared);
    if (isUnrelayable) return this.#sendWithoutPerson(prepared, 'direct_decision_required');
    return this.#sendAs(prepared, { presence: 'relayed' });
  }

  #sendAs(prepared: PreparedCall, caller: Omit<CallerContext, 'via'>): Promise<JsonObject> {
    return sendCall(this.options.accounts, prepared, { via: 'mcp', signal: this.#request.signal, ...caller });
  }

  async #sendAsking(prepared: PreparedCall): Promise<JsonObject> {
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
      throw new Asking(inputRequired({ inputRequests: { [QUESTION]: form }, requestState }));
    }
  }

  /**
   * Sends the call without `confirm`, so that it is checked and not done. The server then answers with a link for the
   * person, or with the result if they have confirmed the call through that link.
   */
  async #sendWithoutPerson(prepared: PreparedCall, code: keyof typeof ABSENCES): Promise<JsonObject> {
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
      throw new Fault(code, `${ABSENCES[code]} ${next}`, { details: { summary, url, urls, expires_at } });
    }
  }

  /**
   * The client's answer to our prompt, with the digest of what it showed. An answer without its ticket counts for
   * nothing, and the client is asked anew.
   */
  async #answerTo(prepared: PreparedCall): Promise<{ shown: string } | 'declined' | undefined> {
    const state = this.#request.requestState<string>();
    const answer = inputResponse(this.#request.inputResponses, QUESTION);
    if (state === undefined || answer.kind !== 'elicit') return undefined;
    const shown = await this.options.consents.redeem(state, this.#digestOf(prepared));
    if (answer.action !== 'accept' || answer.content?.confirm !== true) return 'declined';
    return shown === undefined ? undefined : { shown };
  }

  #digestOf({ account, operation, input, outputFile }: PreparedCall): string {
    return digest(stringifyJson([this.options.who, account.name, operation.name, input, outputFile]));
  }
}

/** An elicitation capability that names no mode means forms. */
export function canShowForms(capabilities: ClientCapabilities | undefined): boolean {
  const modes = capabilities?.elicitation;
  return Boolean(modes && (modes.form || !modes.url));
}

/** Our only request to a client is a prompt. A client that fails to show one has yielded no person, as if it cancelled. */
export function withFailedPromptCancelled(message: JSONRPCMessage): JSONRPCMessage {
  if (!('error' in message) || message.id === undefined) return message;
  return { jsonrpc: '2.0', id: message.id, result: { action: 'cancel' } };
}
