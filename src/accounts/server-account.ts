import { findOperation } from '../catalogue/index.ts';
import type { Operation } from '../catalogue/operation.ts';
import { Fault, type FaultBody, isFault } from '../core/fault.ts';
import { isObject, type JsonObject, stringifyJson } from '../core/json.ts';
import { LIMITS, megabytes } from '../core/limits.ts';
import { mask, maskFault, secretSpellings } from '../core/mask.ts';
import type { Account, Voice } from './account.ts';
import { exchange, objectIn, outcomeUnknown, type Reply, refuseRedirect, retryRead } from './exchange.ts';

/** Where a Countersign server is. */
export interface Place {
  find(): Promise<{ url: string; token: string }>;
  /** For a server whose address and token change when it restarts: the next `find` looks afresh. */
  forget?(): void;
  readonly timeoutMs?: number;
  /** The space to act in. A key is bound to its own. */
  readonly space?: string;
}

const READ_RETRIES = 2;

/** A Countersign server, on this machine or another, called over its REST API. */
export class ServerAccount implements Account {
  readonly name: string;
  readonly kind = 'countersign';
  readonly operation = findOperation;
  readonly #place: Place;
  /** Whatever stands at another machine's address may echo the key. This machine's own server does not. */
  #secrets: readonly string[] = [];

  constructor(name: string, place: Place) {
    this.name = name;
    this.#place = place;
  }

  async call(operation: Operation, input: JsonObject, voice: Voice): Promise<JsonObject> {
    const body = stringifyJson(input);
    // A server that refuses a body drops the connection, which would pass for an unknown outcome.
    if (Buffer.byteLength(body) > LIMITS.requestBytes) {
      throw new Fault('too_large', `The arguments are over the limit of ${megabytes(LIMITS.requestBytes)}. Send less.`);
    }
    const isRead = operation.class === 'read';
    const send = (): Promise<Reply> => this.#post(operation.name, body, voice);
    try {
      return mask(this.#resultOf(await (isRead ? retryRead(send, READ_RETRIES) : send())), this.#secrets);
    } catch (error) {
      if (!isFault(error)) throw error;
      const fault = maskFault(error, this.#secrets);
      if (isRead || !fault.uncertain) throw fault;
      throw outcomeUnknown(operation.name, this.name, fault, checkFor(operation, input));
    }
  }

  /** A request that a restarted server never took in, for its new address or token, is sent once more. */
  async #post(name: string, body: string, voice: Voice, isLastTry = !this.#place.forget): Promise<Reply> {
    const { space, timeoutMs } = this.#place;
    const { url, token } = await this.#place.find();
    if (!this.#place.forget) this.#secrets = secretSpellings([token]);
    const headers: Record<string, string> = {
      'content-type': 'application/json',
      authorization: `Bearer ${token}`,
      'countersign-via': voice.via,
      'countersign-presence': voice.presence,
    };
    if (space) headers['countersign-space'] = space;
    if (voice.confirmed) headers['countersign-confirmed'] = voice.confirmed;
    try {
      const reply = await exchange({
        url: `${url}/api/v1/operations/${name}`,
        method: 'POST',
        headers,
        body,
        timeoutMs,
        signal: voice.departure,
      });
      if (isLastTry || reply.status !== 401) return reply;
      this.#place.forget?.();
    } catch (error) {
      this.#place.forget?.();
      if (isLastTry || !isFault(error) || error.uncertain) throw error;
    }
    return this.#post(name, body, voice, true);
  }

  #resultOf(reply: Reply): JsonObject {
    refuseRedirect(reply, this.name);
    const { status, headers } = reply;
    const body = headers['content-type']?.includes('json') ? objectIn(reply.body) : undefined;
    if (body && status < 300) return body;
    if (!isObject(body?.error) || typeof body.error.code !== 'string' || typeof body.error.message !== 'string') {
      throw new Fault(
        status === 429 ? 'rate_limited' : 'unexpected_reply',
        `The account "${this.name}" answered ${status}, and not as Countersign does. Check its base_url and any proxy before it.`,
        { status: status === 429 ? 429 : 502, uncertain: status >= 500 || status < 300 },
      );
    }
    const { code, message, details } = body.error as FaultBody;
    // A 502 or 504 is the server's own account of an app's failure. With a 500, or a store lost during a commit, it
    // does not know what became of the call either.
    const isLost = status === 500 || (code === 'unavailable' && details?.retry_after_seconds !== undefined);
    throw new Fault(code, message, { details, status, uncertain: isLost });
  }
}

function checkFor({ name }: Operation, { id, session_id, agent_id, type }: JsonObject): string {
  const call = (tool: string, input: JsonObject): string => `${tool}(${stringifyJson(input)})`;
  if (name === 'run_workflow') return call('list', { type: 'run', parent: id });
  if (name === 'test_action') return call('list', { type: 'run' });
  if (name === 'create') return call('list', { type });
  if (agent_id) return call('list', { type: 'session', parent: agent_id });
  if (session_id) return call('retrieve_session', { session_id });
  return id ? call('fetch', { id }) : 'list or fetch on what it changes';
}
