import { type Action, rowsFieldOf } from '../apps/app.ts';
import type { ConnectedApp } from '../apps/caller.ts';
import type { Answer, AskDraft, AskRules } from '../asks/ask.ts';
import type { Origin } from '../asks/policy.ts';
import type { Workplace } from '../asks/verdict.ts';
import type { Awaitable } from '../core/awaitable.ts';
import { Fault } from '../core/fault.ts';
import type { JsonObject } from '../core/json.ts';
import type { MaskedSecrets } from '../core/secret-masks.ts';
import type { ParameterInputs } from '../parameters/given.ts';
import type { Path } from '../store/journal/path.ts';
import type { AskRecord, RecordsView } from '../store/journal/records.ts';
import type { Recorded } from '../store/values/packed.ts';

export type Approval = Pick<AskDraft, 'description' | 'files'> & { title?: string; rules?: AskRules };

export interface Effect {
  /** Where in the journal it is recorded. */
  path: Path;
  connected: ConnectedApp;
  /** The action's key. */
  name: string;
  action: Action;
  input: ParameterInputs;
  /** What templates in `input` are filled from. */
  variables?: object;
  origin: Origin;
  /** The key of the workflow whose step this is, or of the agent whose model calls it. */
  workflow?: string;
  agent?: string;
  /** For an agent that runs its own tools. `input` is then taken as it is. */
  request?: { workplace: Workplace; session?: string; askRules: AskRules; secrets?: MaskedSecrets };
  /** For a workflow's step: the language of its version. */
  language?: number;
  /** The approval that the step or agent wants for these values, beyond what the connection's policy demands. */
  approval?(values: JsonObject): Awaitable<Approval | undefined>;
  /** The keys of the connections to notify if the call needs an ask and its own approval does not apply. */
  notify?: string[];
  /**
   * True if its workflow has a guarded ask, which may be what authorised this call. An ask about its unknown outcome is
   * then guarded too.
   */
  isBehindGuard?: boolean;
  idempotent?: boolean;
  /** The call's own time limit, which starts when it has its slot. */
  timeoutMs?: number;
  /** The time at which the `timeout` of the steps around it ends. That one counts waiting too. */
  deadline?: number;
}

/** The fault for an ask that was not accepted. Its code is the decision: `rejected`, `expired` or `withdrawn`. */
export function notAcceptedFault(
  what: string,
  { decision, by, reason }: Pick<Answer, 'decision' | 'by' | 'reason'>,
): Fault {
  const details = { by, reason };
  if (decision === 'expired') return new Fault('expired', `${what} got no answer: its ask expired.`, { details });
  if (decision === 'withdrawn')
    return new Fault('withdrawn', `${what} got no answer: its ask was withdrawn.`, { details });
  return new Fault('rejected', `${what} was rejected by ${by}${reason ? `: ${reason}` : '.'}`, { details });
}

/** The part of an ask that says which call it is about. */
export function describeCall(
  { path, name, action, connected: { app, connection } }: Effect,
  values: JsonObject,
): Omit<AskDraft, 'type' | 'title'> {
  return {
    step: path.text,
    tool_name: name,
    server_label: `${app.name}: ${connection.name}`,
    arguments: values,
    rows_key: rowsFieldOf(action)?.key,
    call: { connection: connection.key, action: name, destination: app.destination(connection.settings) },
  };
}

/** The recorded `Answer` of the effect's last approval, if it needed one. */
export function lastAnswerOf(records: RecordsView, path: Path): Recorded | undefined {
  return lastApprovalOf(records, path)?.answer;
}

export function lastApprovalOf(records: RecordsView, path: Path): AskRecord | undefined {
  let round = 1;
  while (records.ask({ path, purpose: 'approval', round: round + 1 })) round++;
  return records.ask({ path, purpose: 'approval', round });
}
