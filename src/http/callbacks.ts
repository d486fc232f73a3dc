import { callbackName } from '../apps/added/values.ts';
import { Fault } from '../core/fault.ts';
import type { Services } from '../operations/services.ts';
import { isFinished } from '../store/runs/states.ts';
import { bodyOf } from '../triggers/body.ts';
import { type Http, readBody, reply } from './context.ts';

const BODY_BYTES = 1024 * 1024;
const PAGE =
  '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Countersign</title>';
// The form has no action, so it posts to the address that was opened, query and all.
const QUESTION = `${PAGE}<form method="post"><p>A workflow is waiting for this answer.</p><button>Send it</button></form>`;

/** The addresses at which an action that has paused is called back. An address is its own credential. */
export function mountCallbacks(http: Http, { apps, runs, store }: Services): void {
  http.on(['GET', 'POST', 'PUT'], '/callbacks/:run/:token', async (c) => {
    const { run: id, token } = c.req.param();
    const run = apps.added.values.isCallbackToken(id, token) ? await runs.get(id) : undefined;
    if (!run || isFinished(run.state)) throw new Fault('not_found', 'Nothing waits at this address any more.');
    // Mail scanners and chat previews open links, and must not answer for the person whom they were sent to.
    if (c.req.method === 'GET' || c.req.method === 'HEAD') return c.html(QUESTION);
    const { authorization: _, cookie: __, ...headers } = c.req.header();
    const body = await bodyOf(await readBody(c, BODY_BYTES), c.req.header('content-type'));
    const payload = { method: c.req.method, headers, queryParams: c.req.query(), body };
    await store.commit([apps.added.values.putOnce(callbackName(run.space, token), payload), ...runs.signal(id)]);
    return c.req.header('accept')?.includes('text/html')
      ? c.html(`${PAGE}<p>Sent.</p>`)
      : reply(c, { run_id: id }, 202);
  });
}
