/**
 * Turns a model service's error into a fault that names the cause and the next step. The services share no error codes,
 * so some causes can be told only from their words. Only `rate_limited` and `app_error` are worth another attempt.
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
export function refusalOf({ name }: Provider, { status, headers, body }: HttpResponse): Fault {
  const text = body.toString();
  const said = `${name} answered ${status}: ${excerpt(text.replace(/\s+/g, ' '))}`;
  // Gemini answers a wrong key with a 400.
  if (status === 401 || status === 403 || text.includes('API_KEY_INVALID'))
    return new Fault('reconnect_needed', `${said} Have the connection's owner check its apiKey.`);
  if (status === 402 || NO_CREDIT.test(text)) return noCredit(said);
  const waitSeconds = retryAfterSeconds(headers['retry-after']) ?? waitIn(text);
  if (status === 429) return passing('rate_limited', said, waitSeconds);
  if (status === 413 || isOverflow(text)) return overflow(said);
  if (status >= 500 || status === 408) return passing('app_error', said, waitSeconds);
  const next =
    status === 404
      ? "Check the model's name and the connection's baseUrl."
      : 'Change what it objects to, or use another model.';
  return new Fault('model_refused', `${said} ${next}`);
}

/** The fault for a reply that began as a success, and then broke off or reported an error. */
export function brokenReply({ name }: Provider, cause: string): Fault {
  const said = `${name} gave no whole reply: ${excerpt(cause)}`;
  if (NO_CREDIT.test(cause)) return noCredit(said);
  return isOverflow(cause) ? overflow(said) : passing('app_error', said, waitIn(cause));
}

function isOverflow(text: string): boolean {
  return OVERFLOW.some((pattern) => pattern.test(text));
}

function waitIn(text: string): number | undefined {
  const seconds = WAIT.exec(text)?.[1];
  return seconds === undefined ? undefined : Math.ceil(Number(seconds));
}

function passing(code: 'rate_limited' | 'app_error', said: string, seconds: number | undefined): Fault {
  const when = seconds ? `in ${seconds} s` : 'later';
  return new Fault(code, `${said} Try again ${when}.`, { details: { retry_after_seconds: seconds } });
}

function noCredit(said: string): Fault {
  const next = "The account has no credit left, so waiting will not help. Have the connection's owner add some.";
  return new Fault('quota_exceeded', `${said} ${next}`);
}

function overflow(said: string): Fault {
  const next =
    "The conversation is too long for the model's context. Lower the agent's limits.history, send less at once, start a new session, or use a model with a larger context.";
  return new Fault('context_overflow', `${said} ${next}`);
}
