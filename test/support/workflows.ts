import { stringify } from 'yaml';
import { probeApp } from './probe-app.ts';
import { serverInProcess } from './server.ts';

/** A step that writes `value` to the probe app. */
export const write = (id, value, rest = {}) => ({ id, app: 'probe', action: 'write', params: { value }, ...rest });

export const source = (steps, rest = {}) =>
  stringify({ name: 'Test', ...rest, steps }, { aliasDuplicateObjects: false, lineWidth: 0 });

/** A server with the probe app, and short ways to publish, run and answer. */
export async function probeServer({ behave = undefined, probe = probeApp(behave), ...options } = {}) {
  const server = await serverInProcess({ apps: [probe.app], ...options });
  return {
    ...server,
    probe,
    writes: probe.writes,
    async start(steps, input = {}, rest = {}) {
      return server.run((await server.publish(source(steps, rest))).id, input);
    },
    /** Answers one of the pending asks listed in `run`, and returns the updated run. */
    async decide(run, action = 'accept', rest = {}, index = 0) {
      await server.answer(run.id, run.pending_approvals[index].action_request_id, action, rest);
      return server.call('fetch', { id: run.id });
    },
    fetch: (id) => server.call('fetch', { id }),
    /** Stops, and starts again on the same data. */
    async restart() {
      await server.stop();
      return probeServer({ ...options, probe, environment: server.environment });
    },
  };
}

export const statuses = (run) => Object.fromEntries(run.steps.map(({ id, status }) => [id, status]));
