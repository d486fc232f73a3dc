/** A request for approval is a call that passes the gate like any other, and whose action then does nothing. */
import { approversOf } from '../apps/builtin/coding-agent/index.ts';
import type { ConnectedApp } from '../apps/caller.ts';
import type { Workplace } from '../asks/verdict.ts';
import type { Secrets } from '../connections/secrets.ts';
import type { JsonObject } from '../core/json.ts';
import type { MaskedSecrets } from '../core/secret-masks.ts';
import type { Effect } from '../effects/effects.ts';

export type ApprovalRequest = {
  kind: 'request';
  name: string;
  /** With masks in place of its secrets, which are in `sealed`. */
  input: JsonObject;
  sealed?: string;
  workplace: Workplace;
  session?: string;
  expires_in_ms: number;
};

export function openSecrets(sealed: string | undefined, secrets: Secrets): MaskedSecrets | undefined {
  return sealed === undefined ? undefined : JSON.parse(secrets.open(sealed));
}

export function effectOfRequest(
  request: ApprovalRequest,
  connected: ConnectedApp,
  secrets: Secrets,
): Omit<Effect, 'path'> {
  const { name, input, workplace, session, expires_in_ms } = request;
  return {
    connected,
    name,
    // As a read it is never in doubt, and an allowed request takes one commit.
    action: { title: name, description: '', parameters: [], class: 'read', run: async () => null },
    input,
    origin: 'coding_agent',
    request: {
      workplace,
      session,
      secrets: openSecrets(request.sealed, secrets),
      askRules: { expires_in_ms, approvers: approversOf(connected.connection.settings) },
    },
  };
}
