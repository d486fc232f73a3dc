import { invoke } from '../operations/invoke.ts';
import type { Services } from '../operations/services.ts';
import { VERSION } from '../settings/package.ts';
import { type Http, reply } from './context.ts';
import { apiCaller } from './credentials.ts';

export function mountUpkeep(http: Http, services: Services): void {
  // An orchestrator's probe has no credential, so readiness is reported on this public path, without details.
  http.get('/healthz', async (c) => {
    const isHealthy = c.req.query('ready') === undefined || (await services.upkeep.isReady());
    return reply(c, { status: isHealthy ? 'ok' : 'unavailable', version: VERSION }, isHealthy ? 200 : 503);
  });
  http.get('/metrics', async (c) => {
    const caller = await apiCaller(c, services.identity);
    const { text } = await invoke(services, caller, 'read_metrics', {});
    return c.body(text, 200, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' });
  });
}
