import { decodeText } from '../core/charsets.ts';
import { Fault } from '../core/fault.ts';
import { type Json, readJson } from '../core/json.ts';
import { parseMediaType } from '../core/media-types.ts';
import { retryAfterSeconds } from '../core/retry-after.ts';
import type { HttpResponse } from './http-client.ts';

/** A response's JSON, or undefined if it is not JSON, such as a proxy's error page. */
export function jsonOf({ headers, body }: HttpResponse): Json | undefined {
  const { charset } = parseMediaType(String(headers['content-type'] ?? ''));
  try {
    return readJson(decodeText(body, charset) ?? '', 'The reply');
  } catch {
    return undefined;
  }
}

/** The fault for a 429. `usualSeconds` is the wait to use if the response names none. */
export function rateLimited(service: string, response: HttpResponse, usualSeconds: number): Fault {
  const seconds = retryAfterSeconds(response.headers['retry-after']) || usualSeconds;
  return new Fault('rate_limited', `${service} is limiting requests. Try again in ${seconds} s.`, {
    details: { retry_after_seconds: seconds },
  });
}
