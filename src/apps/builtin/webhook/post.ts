import type { HttpResponse } from '../../../connections/http-client.ts';
import { rateLimited } from '../../../connections/responses.ts';
import { Fault } from '../../../core/fault.ts';
import type { JsonObject } from '../../../core/json.ts';
import type { AppContext } from '../../app.ts';

/**
 * The origin of the `url` setting, without its path, which may be a secret. Empty if it is not an http or https URL.
 */
export function originsOf({ url }: JsonObject): string[] {
  const parsed = URL.parse(String(url));
  return parsed?.protocol === 'https:' || parsed?.protocol === 'http:' ? [parsed.origin] : [];
}

export function urlOf({ connection }: AppContext): string {
  const { settings } = connection;
  if (originsOf(settings).length > 0) return String(settings.url);
  throw new Fault(
    'invalid_settings',
    `"${connection.name}" has no http or https url to post to. Have a person set one.`,
  );
}

export function postJson(context: AppContext, body: string, headers?: Record<string, string>): Promise<HttpResponse> {
  return context.send({
    method: 'POST',
    url: urlOf(context),
    headers: { 'content-type': 'application/json', ...headers },
    body,
  });
}

/** Throws unless the response is a success. */
export function requireSuccess(service: string, response: HttpResponse): void {
  const { status, body } = response;
  if (status >= 200 && status < 300) return;
  if (status === 429) throw rateLimited(service, response, 30);
  // Quote only a bare code, such as Slack's channel_is_archived. An error page might contain the secret path.
  const code = /^[a-z_]{1,60}$/.exec(body.toString().trim())?.[0];
  throw new Fault('app_error', `${service} answered ${status}${code ? ` (${code})` : ''}. Check the connection's url.`);
}
