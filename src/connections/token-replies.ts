// Reads what a provider's token endpoint answers. Few providers follow RFC 6749 to the letter: Slack's token type is
// "bot", Twitch's scope is a list, and GitHub refuses with status 200. So only the access token itself is required.
import { Fault } from '../core/fault.ts';
import { asText, isObject, type Json, type JsonObject } from '../core/json.ts';
import type { HttpResponse } from './http-client.ts';
import { jsonOf, rateLimited } from './responses.ts';

/** `data` is the rest of the provider's answer, which may name the account or hold further tokens. */
export type Tokens = { access: string; refresh?: string; lifetimeMs?: number; data: JsonObject };

/** The standard's word for a code or refresh token that is no longer good, and those of Slack, GitHub, HubSpot and Twitch. */
const GRANT_IS_GONE = /^(invalid_grant|(invalid|bad)[_ ](refresh[_ ]token|code|verification_code))$/i;
/** A lifetime beyond this, about 30 years, is a provider's way to say that a token does not expire. */
const MAX_SECONDS = 1e9;

/** Throws `invalid_grant` where the grant is gone, `app_error` for any other refusal, and other codes for an outage. */
export function tokensIn(response: HttpResponse): Tokens {
  const { status } = response;
  if (status === 429) throw rateLimited('The sign-in provider', response, 30);
  const body = jsonOf(response) ?? formIn(response) ?? (status === 401 ? {} : undefined);
  if (status >= 500 || !isObject(body)) {
    throw new Fault('unavailable', `The sign-in provider answered ${status}, and gave no token. Try again shortly.`);
  }
  // When Slack is asked for a user's scopes alone, it gives the user's token under `authed_user`.
  const holder = !body.access_token && isObject(body.authed_user) ? body.authed_user : body;
  const access = nonEmptyText(holder.access_token);
  if (status >= 300 || body.error || access === undefined) throw refusalIn(body, status);
  // Nobody is identified here, so an ID token is of no use.
  const { access_token, refresh_token, expires_in, id_token, ...data } = body;
  if (Array.isArray(data.scope)) data.scope = data.scope.join(' ');
  const seconds = Number(holder.expires_in);
  const lifetimeMs = seconds > 0 && seconds < MAX_SECONDS ? seconds * 1000 : undefined;
  return { access, refresh: nonEmptyText(holder.refresh_token), lifetimeMs, data };
}

/** Providers from before the standard answer with a URL-encoded form, often labelled as plain text. */
function formIn({ body }: HttpResponse): JsonObject | undefined {
  const fields = new URLSearchParams(body.toString().trim());
  return fields.has('access_token') || fields.has('error') ? Object.fromEntries(fields) : undefined;
}

function nonEmptyText(value: Json | undefined): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

function refusalIn(body: JsonObject, status: number): Fault {
  const said = [body.error || nonEmptyText(body.status), body.error_description ?? body.message].flatMap((part) =>
    part ? asText(part) : [],
  );
  const cause = said.join(': ').slice(0, 300) || `status ${status}, without an access_token`;
  if (said.some((part) => GRANT_IS_GONE.test(part)))
    return new Fault('invalid_grant', `The provider refused the sign-in (${cause}).`);
  return new Fault(
    'app_error',
    `The provider gave no token (${cause}). Check the connection's client id and secret, and how the provider wants them sent.`,
  );
}
