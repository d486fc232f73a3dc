/**
 * Converts a model service's error to a fault with a cause and a next step. The services have no common error codes, so
 * some causes are recognised by their text. Only `rate_limited` and `app_error` are worth retrying.
 */
import type { HttpResponse } from '../../../connections/http-client.ts';
import { Fault } from '../../../core/fault.ts';
import { retryAfterSeconds } from '../../../core/retry-after.ts';
import { excerpt } from '../../added/loose.ts';
import type { Provider } from './providers.ts';

const OVERFLOW = [
  // OpenAI, and most servers that follow it
  /context[ _-](length|window|size|limit)/i,
  // Anthropic, also through Bedrock
  /(prompt|input) is too long/i,
  // Gemini
  /input token count.{0,30} exceeds/i,
  // Groq, xAI and Kimi
  /reduce the length of the messages|maximum prompt length|exceeded model token limit/i,
];
// Not "quota" or "billing" alone: Gemini writes both of them for a limit that lifts within a minute.
const NO_CREDIT = /insufficient_quota|credit balance is too low/i;
// Gemini gives the wait in a RetryInfo in the body, and OpenAI in the message of an error within a stream.
const WAIT = /(?:"retryDelay":\s*"|try again in )(\d+(?:\.\d+)?)s/i;

/** The fault for a response that is not a success. */
export function modelErrorFault({ name, reasoning }: Provider, { status, headers, body }: HttpResponse): Fault {
  const text = body.toString();
  const summary = `${name} answered ${status}: ${excerpt(text.replace(/\s+/g, ' '))}`;
  // Gemini answers a wrong key with a 400.
  if (status === 401 || status === 403 || text.includes('API_KEY_INVALID'))
    return new Fault('reconnect_needed', `${summary} Have the connection's owner check its apiKey.`);
  if (status === 402 || NO_CREDIT.test(text)) return noCreditFault(summary);
  const waitSeconds = retryAfterSeconds(headers['retry-after']) ?? parseWaitSeconds(text);
  if (status === 429) return transientFault('rate_limited', summary, waitSeconds);
  if (status === 413 || isOverflow(text)) return overflowFault(summary);
  if (status >= 500 || status === 408) return transientFault('app_error', summary, waitSeconds);
  const next =
    status === 404
      ? "Check the model's name and the connection's baseUrl."
      : 'Change what it objects to, or use another model.';
  return new Fault('model_refused', `${summary} ${next}`, {
    details: reasoning?.refusal.test(text) ? { reasoning_refused: true } : undefined,
  });
}

/** The fault for a reply that began as a success, and then broke off or reported an error. */
export function brokenReply({ name }: Provider, cause: string): Fault {
  const summary = `${name} gave no whole reply: ${excerpt(cause)}`;
  if (NO_CREDIT.test(cause)) return noCreditFault(summary);
  return isOverflow(cause) ? overflowFault(summary) : transientFault('app_error', summary, parseWaitSeconds(cause));
}

function isOverflow(text: string): boolean {
  return OVERFLOW.some((pattern) => pattern.test(text));
}

function parseWaitSeconds(text: string): number | undefined {
  const seconds = WAIT.exec(text)?.[1];
  return seconds === undefined ? undefined : Math.ceil(Number(seconds));
}

function transientFault(code: 'rate_limited' | 'app_error', summary: string, seconds: number | undefined): Fault {
  const when = seconds ? `in ${seconds} s` : 'later';
  return new Fault(code, `${summary} Try again ${when}.`, { details: { retry_after_seconds: seconds } });
}

function noCreditFault(summary: string): Fault {
  const next = "The account has no credit left, so waiting will not help. Have the connection's owner add some.";
  return new Fault('quota_exceeded', `${summary} ${next}`);
}

function overflowFault(summary: string): Fault {
  const next =
    "The conversation is too long for the model's context. Lower the agent's limits.history, send less at once, start a new session, or use a model with a larger context.";
  return new Fault('context_overflow', `${summary} ${next}`);
}
