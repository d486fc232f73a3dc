import { Fault, type FaultBody, isFault } from '../core/fault.ts';
import { isObject, type JsonObject } from '../core/json.ts';
import { mask, maskFault, secretSpellings } from '../core/mask.ts';
import type { CallerContext } from './account.ts';
import { type AccountConfig, keyOf } from './config.ts';
import { busySeconds, exchange, objectIn, type Reply, refuseRedirect } from './exchange.ts';
import { faultOfServer, type Place } from './server-account.ts';

// Well over the longest wait that an operation takes.
const TIMEOUT_MS = 120_000;

/** Another Countersign server, called over its REST API with a key. */
export class RemoteServer implements Place {
  readonly #config: AccountConfig;
  readonly #url: string;

  constructor(config: AccountConfig) {
    this.#config = config;
    this.#url = (config.base_url ?? '').replace(/\/(api\/v1|mcp)$/, '');
  }

  async send(name: string, body: string, { via, presence, confirmed, signal }: CallerContext): Promise<JsonObject> {
    const key = await keyOf(this.#config);
    const headers = {
      'content-type': 'application/json',
      authorization: `Bearer ${key}`,
      'countersign-via': via,
      'countersign-presence': presence,
      ...(confirmed && { 'countersign-confirmed': confirmed }),
    };
    const url = `${this.#url}/api/v1/operations/${name}`;
    const reply = await exchange({ url, method: 'POST', headers, body, timeoutMs: TIMEOUT_MS, signal });
    // Whatever stands at another machine's address may echo the key.
    const secrets = secretSpellings([key]);
    try {
      return mask(this.#resultOf(reply), secrets);
    } catch (error) {
      throw isFault(error) ? maskFault(error, secrets) : error;
    }
  }

  #resultOf(reply: Reply): JsonObject {
    const { name } = this.#config;
    refuseRedirect(reply, name);
    const { status, headers } = reply;
    const body = headers['content-type']?.includes('json') ? objectIn(reply.body) : undefined;
    if (body && status < 300) return body;
    const error = body?.error;
    const fault =
      isObject(error) && typeof error.code === 'string' && typeof error.message === 'string'
        ? faultOfServer(error as FaultBody, status)
        : new Fault(
            status === 429 ? 'rate_limited' : 'unexpected_reply',
            `The account "${name}" answered ${status}, and not as Countersign does. Check its base_url and any proxy before it.`,
            { status: status === 429 ? 429 : 502, uncertain: status >= 500 || status < 300 },
          );
    const retry_after_seconds = busySeconds(reply);
    if (retry_after_seconds === undefined) throw fault;
    throw new Fault(fault.code, fault.message, { ...fault, details: { ...fault.details, retry_after_seconds } });
  }
}
