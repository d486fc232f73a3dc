import { callbackValueKey } from '../apps/added/values.ts';
import { Fault } from '../core/fault.ts';
import type { Services } from '../operations/services.ts';
import { isFinished } from '../store/runs/states.ts';
import { parseBody } from '../triggers/body.ts';
import { type Http, readBody, reply } from './context.ts';

const MAX_BODY_BYTES = 1024 * 1024;
const PAGE_HEAD =
  '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Countersign</title>';
// The form has no `action`, so it posts to the URL that was opened, including its query.
const CONFIRM_PAGE = `${PAGE_HEAD}<form method="post"><p>A workflow is waiting for this answer.</p><button>Send it</button></form>`;

/** The callback URLs that resume a paused action. The token in the URL is the only credential. */
export function mountCallbacks(http: Http, { apps, runs, store }: Services): void {
  http.on(['GET', 'POST', 'PUT'], '/callbacks/:run/:token', async (c) => {
    const { run: id, token } = c.req.param();
    const run = apps.added.values.isCallbackToken(id, token) ? await runs.get(id) : undefined;
    if (!run || isFinished(run.state)) throw new Fault('not_found', 'Nothing waits at this address any more.');
    // A GET only shows a button, because mail scanners and chat previews open links and must not answer for the
    // recipient.
    if (c.req.method === 'GET' || c.req.method === 'HEAD') return c.html(CONFIRM_PAGE);
    const { authorization: _, cookie: __, ...headers } = c.req.header();
    const body = await parseBody(await readBody(c, MAX_BODY_BYTES), c.req.header('content-type'));
    const payload = { method: c.req.method, headers, queryParams: c.req.query(), body };
    await store.commit([apps.added.values.putOnce(callbackValueKey(run.space, token), payload), ...runs.signal(id)]);
    return c.req.header('accept')?.includes('text/html')
      ? c.html(`${PAGE_HEAD}<p>Sent.</p>`)
      : reply(c, { run_id: id }, 202);
  });
}
