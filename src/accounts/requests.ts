// The rules that requests to every kind of account share: a read may be retried, and a write never is.

import { setTimeout as delay } from 'node:timers/promises';
import { ConnectionFailed, HttpClient, type HttpResponse } from '../connections/http-client.ts';
import { Fault, isFault } from '../core/fault.ts';
import { isObject, type JsonObject, parseJson } from '../core/json.ts';
import { retryAfterSeconds } from '../core/retry-after.ts';
import { LOCAL } from './account.ts';

const MAX_RETRY_WAIT_SECONDS = 10;
const RECONNECT_WAIT_SECONDS = 0.2;

/** The user of this machine sets up its accounts, so they may be at any address. */
export const http = new HttpClient({ favourStartUp: true });

/** Sends a read again after a lost connection, or after the short wait that a fault names. */
export async function retryRead<Result>(send: () => Promise<Result>, retries: number): Promise<Result> {
  for (let left = retries; ; left--) {
    try {
      return await send();
    } catch (error) {
      if (left <= 0 || !isFault(error)) throw error;
      const seconds = error instanceof ConnectionFailed ? RECONNECT_WAIT_SECONDS : error.details?.retry_after_seconds;
      if (typeof seconds !== 'number' || seconds > MAX_RETRY_WAIT_SECONDS) throw error;
      await delay(seconds * 1000);
    }
  }
}

/** How long a server that is busy asks us to wait. */
export function busySeconds({ status, headers }: HttpResponse): number | undefined {
  return status === 429 || status === 503 ? retryAfterSeconds(headers['retry-after']) : undefined;
}

export function objectIn(body: Buffer): JsonObject | undefined {
  try {
    const value = parseJson(body.toString());
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

export function refuseRedirect({ status }: HttpResponse, account: string): void {
  if (status < 300 || status >= 400) return;
  throw new Fault(
    'redirect_refused',
    `The account "${account}" answered with a redirect (${status}), which a key is never sent after. Set its base_url to the final address.`,
    // A 303 points to the result of a request that was carried out.
    { uncertain: status === 303 },
  );
}

/** What shows whether a write took effect: a read to call, or a description of where to look. */
export type WriteCheck = { call: string; input?: JsonObject } | string;

/** The fault for a write that may or may not have happened. */
export function outcomeUnknown(operation: string, account: string, cause: Fault, check: WriteCheck): Fault {
  // The cause's own message is left out, since it may advise trying again.
  const message = `${operation} was sent to the account "${account}", and whether it took effect is unknown (${cause.code}). It was not sent again.`;
  const { details } = cause;
  if (typeof check === 'string') {
    return new Fault('outcome_unknown', `${message} Before you repeat it, check ${check}.`, { details });
  }
  const input = account === LOCAL ? check.input : { ...check.input, account };
  return new Fault('outcome_unknown', message, {
    details,
    next: [{ to: 'check before you repeat it', call: check.call, input }],
  });
}
