/**
 * A connection's recorded calls: those that a person decided, and those that a rule allowed or denied. They come from the
 * audit log, which outlives runs. A call that passed with neither is not there.
 */
import type { CallFacts } from '../asks/verdict.ts';
import type { Connection } from '../connections/connections.ts';
import { parseObjectId } from '../core/ids.ts';
import { isObject, type JsonObject } from '../core/json.ts';
import { hasMask } from '../core/secret-masks.ts';
import { fitsIn, shorten } from '../core/shorten.ts';
import type { Audit, ScannedEntry } from '../identity/audit.ts';

export type RecordedOutcome = 'accepted' | 'rejected' | 'allowed' | 'denied';

export interface RecordedCall {
  /** Its ask, or else its run. */
  id: string;
  at: number;
  outcome: RecordedOutcome;
  facts: CallFacts;
  values: JsonObject;
  /** Its step or agent had an approval of its own, which no rule lifts. */
  hasOwnApproval: boolean;
  /** A person accepted it as it stood, and only the ask policy had asked. */
  isPrecedent: boolean;
  by?: string;
  reason?: string;
}

const EVENTS: Record<RecordedOutcome, string> = {
  accepted: 'ask.accepted',
  rejected: 'ask.rejected',
  allowed: 'rule.allowed',
  denied: 'rule.denied',
};
/** For each outcome, so that a flood of allowed calls never crowds out a rejection. */
const MAX_CALLS = 5_000;
const MAX_CHARACTERS = 20_000_000;
const CALL_CHARACTERS = 100_000;

/** The calls since `since`, and the rejected ones of any age, oldest first. */
export async function recordedCalls(
  audit: Audit,
  connection: Connection,
  since: number,
): Promise<{ calls: RecordedCall[]; isPartial: boolean }> {
  const calls: RecordedCall[] = [];
  let isPartial = false;
  for (const [outcome, event] of Object.entries(EVENTS) as [RecordedOutcome, string][]) {
    const filter = { since: outcome === 'rejected' ? 0 : since, containing: `"connection":"${connection.key}"` };
    let [count, characters] = [0, 0];
    const isFull = (): boolean => count >= MAX_CALLS || characters >= MAX_CHARACTERS;
    for await (const batch of audit.scan(connection.space, event, filter)) {
      for (const entry of batch) {
        if (isFull()) break;
        const found = callsOf(entry, outcome, connection);
        calls.push(...found);
        characters += Math.min(entry.characters, CALL_CHARACTERS);
        count += found.length;
      }
      if (isFull()) break;
    }
    isPartial ||= isFull();
  }
  return { calls: calls.sort((one, other) => one.at - other.at), isPartial };
}

function callsOf(
  { subject: id, at, actor, details, characters }: ScannedEntry,
  outcome: RecordedOutcome,
  { key }: Connection,
): RecordedCall[] {
  // An ask with answers is about an unknown outcome, and not about whether the call may be made.
  if (details.connection !== key || !isObject(details.arguments) || details.values) return [];
  const isDecided = outcome === 'accepted' || outcome === 'rejected';
  const isShort = characters <= CALL_CHARACTERS || fitsIn(details.arguments, CALL_CHARACTERS);
  const call: RecordedCall = {
    id,
    at,
    outcome,
    facts: (details.facts as CallFacts | undefined) ?? factsOfEarlierEntry(details),
    values: isShort ? details.arguments : shorten(details.arguments, CALL_CHARACTERS),
    hasOwnApproval: details.own_approval === true,
    isPrecedent:
      outcome === 'accepted' &&
      details.allowable === true &&
      actor.route !== 'relayed' &&
      isShort &&
      !hasMask(details.arguments),
    by: isDecided ? (actor.email ?? actor.name) : undefined,
    reason: details.reason as string | undefined,
  };
  // Whoever edits a call has refused it as it stood.
  const original = isObject(details.edited_from) ? { ...call.values, ...details.edited_from } : undefined;
  return original
    ? [{ ...call, outcome: 'rejected', values: original, isPrecedent: false, reason: 'It was edited.' }, call]
    : [call];
}

/** Decisions from before there were rules name only the action and what was run. */
function factsOfEarlierEntry({ action, of, run }: JsonObject): CallFacts {
  const { type, key } = parseObjectId(String(of)) ?? {};
  const common = { action: String(action), class: 'write', caller: '', session: String(run) } as const;
  if (type === 'workflow') return { ...common, origin: 'workflow', workflow: key };
  return type === 'agent' ? { ...common, origin: 'agent', agent: key } : { ...common, origin: 'gateway' };
}
