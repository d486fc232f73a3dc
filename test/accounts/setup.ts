import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { prepareCall, sendCall } from '../../src/client/call.ts';
import { MachineAccounts } from '../../src/client/machine-accounts.ts';
import { Settings } from '../../src/settings/settings.ts';
import { recordingServer } from '../clients/setup.ts';
import { freshEnvironment, scratch } from '../support/server.ts';

export const KEY = 'gk-0123456789/secret+key';

/** Calls operations as `countersign mcp` does for a client without elicitation, in this process. */
export function callerOf(environment) {
  const accounts = new MachineAccounts(new Settings(environment));
  return async (name, input = {}) =>
    sendCall(accounts, await prepareCall(accounts, name, input), { via: 'mcp', presence: 'relayed' });
}

/** The default account "work", whose Gumloop is a recording server. `answer` is that server's. */
export async function withGumloop(answer = undefined, { account = {}, settings = {} } = {}) {
  const gumloop = await recordingServer(answer);
  const entry = { name: 'work', kind: 'gumloop', base_url: `${gumloop.url}/api/v1`, api_key: KEY, ...account };
  const environment = await freshEnvironment({
    COUNTERSIGN_ACCOUNTS: JSON.stringify([entry]),
    COUNTERSIGN_ACCOUNT: 'work',
    GUMLOOP_MIN_REQUEST_INTERVAL_MS: '0',
    ...settings,
  });
  return {
    ...gumloop,
    environment,
    call: callerOf(environment),
    routes: () => gumloop.requests.map(({ method, path }) => `${method} ${path.replace('/api/v1', '')}`),
    lastBody: () => JSON.parse(gumloop.requests.at(-1).body),
  };
}

export function fileWith(content, { name = 'file', mode = 0o600 } = {}) {
  const path = join(scratch(), name);
  writeFileSync(path, content);
  chmodSync(path, mode);
  return path;
}
