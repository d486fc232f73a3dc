import { appOfState, CALLBACK_PATH } from '../connections/attempts.ts';
import type { Services } from '../operations/services.ts';
import type { Http } from './context.ts';

/**
 * The OAuth redirect endpoint. The provider's redirect is not authenticated, so it stores nothing. It forwards to a
 * page of the web app, which calls `finish_sign_in`.
 */
export function mountConnect(http: Http, { link }: Services): void {
  http.get(CALLBACK_PATH, (c) => {
    const { search, searchParams } = new URL(c.req.url);
    const app = appOfState(searchParams.get('state') ?? '');
    c.header('cache-control', 'no-store');
    return c.redirect(link(app ? `/connect/${encodeURIComponent(app)}${search}` : '/'), 303);
  });
}
