import { setTimeout as delay } from 'node:timers/promises';
import type { Account, CallerContext } from '../accounts/account.ts';
import { type AccountConfig, keyOf } from '../accounts/config.ts';
import {
  busySeconds,
  http,
  objectIn,
  outcomeUnknown,
  refuseRedirect,
  retryRead,
  type WriteCheck,
} from '../accounts/requests.ts';
import { findOperation } from '../catalogue/index.ts';
import { parseInput } from '../catalogue/input.ts';
import { describeOperation } from '../catalogue/input-schema.ts';
import type { Operation } from '../catalogue/operation.ts';
import type { HttpResponse } from '../connections/http-client.ts';
import { Fault, isFault } from '../core/fault.ts';
import { digest } from '../core/ids.ts';
import { asText, isObject, type Json, type JsonObject, stringifyJson } from '../core/json.ts';
import { mask, maskFault, secretSpellings } from '../core/mask.ts';
import type { HostedOperation } from './hosted-operation.ts';
import { HOSTED } from './hosted-table.ts';
import { type ListQuery, listHosted } from './lists.ts';
import { audit, type GumloopPolicy } from './policy.ts';
import { type GumloopRequest, gumloopRequest } from './request.ts';

const API = 'https://api.gumloop.com/api/v1';
const STREAM_API = 'https://ws.gumloop.com/api/v1';
const POLL_MS = 1_000;
const CODES: Record<number, string> = {
  401: 'unauthenticated',
  403: 'forbidden',
  404: 'not_found',
  429: 'rate_limited',
};

/** An account on hosted Gumloop. Its replies are passed on whole. */
export class GumloopAccount implements Account {
  readonly name: string;
  readonly kind = 'gumloop';
  readonly trustsConfirm: boolean;
  readonly #config: AccountConfig;
  readonly #policy: GumloopPolicy;
  #nextRequestAt = 0;

  constructor(config: AccountConfig, policy: GumloopPolicy) {
    this.name = config.name;
    this.trustsConfirm = policy.trustsConfirm;
    this.#config = config;
    this.#policy = policy;
  }

  operation(name: string): Operation | undefined {
    return name === 'list' || name === 'get_help' ? findOperation(name) : HOSTED.get(name);
  }

  /** The hosted operations that it offers. */
  operations(): HostedOperation[] {
    return [...HOSTED.values()].filter((operation) => operation.class === 'read' || !this.#policy.isReadOnly);
  }

  async call(given: Operation, input: JsonObject, caller: CallerContext): Promise<JsonObject | Buffer> {
    if (given.name === 'get_help') return describeOperation(HOSTED.get(input.topic as string) as Operation);
    if (given.name === 'list') return listHosted(parseInput(given, input) as ListQuery, this);
    const operation = given as HostedOperation;
    const request = await gumloopRequest(operation, input, this.#config);
    if (operation.class !== 'read') await this.#authorizeWrite(operation, request, input, caller);
    const result = await this.#send(operation, request);
    const seconds = operation.waits ? Number(input.wait_seconds ?? 0) : 0;
    return seconds > 0 ? this.#waitForSession(result as JsonObject, input.session_id, seconds) : result;
  }

  async read(name: string, input: JsonObject): Promise<JsonObject> {
    const operation = HOSTED.get(name) as HostedOperation;
    return (await this.#send(operation, await gumloopRequest(operation, input, this.#config))) as JsonObject;
  }

  /** Throws unless the settings allow this write, and the caller has confirmed exactly this request. */
  async #authorizeWrite(
    operation: HostedOperation,
    request: GumloopRequest,
    input: JsonObject,
    caller: CallerContext,
  ): Promise<void> {
    const { name, title, method } = operation;
    const record = (decision: string): void =>
      audit(this.#policy, {
        account: this.name,
        operation: name,
        path: request.path,
        decision,
        via: caller.via,
        direct: caller.presence === 'direct',
      });
    if (this.#policy.isReadOnly || this.#policy.blocksWrites) {
      record('blocked');
      const setting = this.#policy.isReadOnly ? 'GUMLOOP_READ_ONLY' : 'GUMLOOP_ALLOW_DESTRUCTIVE';
      throw new Fault(
        'read_only',
        `${name} writes or spends credits, which ${setting} forbids. Only the user can change that setting.`,
      );
    }
    const what = `${title} on Gumloop (${method} ${request.path}): ${stringifyJson(request.shown)}`;
    const isStale = caller.confirmed !== undefined && caller.confirmed !== digest(what);
    if (input.confirm === true && caller.presence !== 'askable' && !isStale) return record('allowed');
    record('unconfirmed');
    const context =
      operation.scope === 'approve' && caller.presence === 'askable' ? await this.#describeAsks(input, request) : [];
    throw new Fault(
      'confirmation_required',
      'Nothing was sent: this needs confirmation. Show the user the summary, and if they want exactly that, repeat the call with confirm set.',
      { details: { summary: [...context, what].join('\n'), by_person: true, digest: digest(what) } },
    );
  }

  /** An id alone would not tell the person what they are deciding. */
  async #describeAsks({ session_id }: JsonObject, { shown }: GumloopRequest): Promise<string[]> {
    const { session } = await this.read('retrieve_session', { session_id });
    const pending = ((session as JsonObject | undefined)?.pending_approvals ?? []) as JsonObject[];
    return (shown.approval_responses as JsonObject[]).map(({ action, action_request_id: id }) => {
      const { title, server_label, tool_name, display_fields } =
        pending.find((ask) => ask.action_request_id === id) ?? {};
      const parts = [title, server_label, tool_name, display_fields].filter(Boolean).map(asText);
      return `${action === 'accept' ? 'Accept' : 'Reject'} ${id}: ${parts.join(' · ') || 'not pending'}`;
    });
  }

  async #send(operation: HostedOperation, { path, body, contentType }: GumloopRequest): Promise<JsonObject | Buffer> {
    const key = await keyOf(this.#config);
    const { base_url, user_id } = this.#config;
    const { retries, timeoutMs } = this.#policy;
    const url = (base_url ?? (operation.isStreamHost ? STREAM_API : API)) + path;
    const headers = {
      authorization: `Bearer ${key}`,
      ...(user_id && { 'x-auth-key': user_id }),
      ...(contentType && { 'content-type': contentType }),
    };
    const request = { url, method: operation.method, headers, body, timeoutMs };
    const send = async (): Promise<JsonObject | Buffer> => {
      await this.#throttle();
      return this.#resultOf(operation, await http.send(request));
    };
    const isRead = operation.class === 'read';
    try {
      const result = await (isRead ? retryRead(send, retries) : send());
      return Buffer.isBuffer(result) ? result : mask(result, secretSpellings([key]));
    } catch (error) {
      if (!isFault(error)) throw error;
      const fault = maskFault(error, secretSpellings([key]));
      if (isRead || !fault.uncertain) throw fault;
      throw outcomeUnknown(operation.name, this.name, fault, checkFor(operation));
    }
  }

  async #throttle(): Promise<void> {
    const now = performance.now();
    const waitMs = Math.max(this.#nextRequestAt - now, 0);
    this.#nextRequestAt = now + waitMs + this.#policy.intervalMs;
    if (waitMs > 0) await delay(waitMs);
  }

  #resultOf(operation: HostedOperation, reply: HttpResponse): JsonObject | Buffer {
    refuseRedirect(reply, this.name);
    const { status } = reply;
    if (status < 300 && operation.isDownload) return reply.body;
    const body = reply.body.length === 0 ? {} : objectIn(reply.body);
    if (status < 300 && body) return body;
    if (status < 300) {
      throw new Fault(
        'unexpected_reply',
        `The reply of the account "${this.name}" is not a JSON object. Check its base_url.`,
        { uncertain: true },
      );
    }
    // Most routes nest their error, and some give only its code.
    const error = isObject(body?.error) ? body.error : { ...body, code: body?.error };
    const code = typeof error.code === 'string' && /^\w{1,80}$/.test(error.code) ? error.code : undefined;
    const seconds = busySeconds(reply);
    const next = status === 401 ? "Check the account's key and user_id." : seconds ? `Try again in ${seconds} s.` : '';
    const reason = asText(error.message ?? error.code ?? 'no reason given').slice(0, 1_000);
    const fault = {
      code: code ?? CODES[status] ?? `http_${status}`,
      message: `Gumloop answered ${status}: ${reason} ${next}`.trim(),
      details: { status, reply: body, retry_after_seconds: seconds },
    };
    throw Fault.from(fault, status >= 500 ? 502 : status).with({ uncertain: status >= 500 || status === 408 });
  }

  /** Polls while the session is running. The call itself has succeeded, so a failed poll only ends the wait. */
  async #waitForSession(result: JsonObject, id: Json | undefined, seconds: number): Promise<JsonObject> {
    const deadline = performance.now() + seconds * 1000;
    const poll = async (session_id: Json | undefined): Promise<Json | undefined> =>
      (await this.read('retrieve_session', { session_id }).catch(() => undefined))?.session;
    // The reply to a queued message holds no session.
    let session = result.session ?? (await poll(id));
    while (
      isObject(session) &&
      ['processing', 'queued'].includes(asText(session.state)) &&
      performance.now() < deadline
    ) {
      await delay(Math.min(POLL_MS, deadline - performance.now()));
      const later = await poll(session.id);
      if (!later) break;
      session = later;
    }
    return { ...result, session };
  }
}

function checkFor({ check }: HostedOperation): WriteCheck {
  if (check === undefined) return "the account's credit use on Gumloop";
  // A few have a description in place of an operation's name.
  return check.includes(' ') ? `with ${check}` : { call: check };
}
