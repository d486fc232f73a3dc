// Works out which ask a call needs. Three things can demand one: the approval of its step or agent, the connection's
// ask policy, and the connection's rules. An `allow` rule lifts only the policy's ask.

import { effectClassOf } from '../apps/app.ts';
import { type Answer, type AskDraft, type AskRules, isEasierToSatisfy } from '../asks/ask.ts';
import { editableFields } from '../asks/editing.ts';
import { requiredApproval } from '../asks/policy.ts';
import { titleOfRequest } from '../asks/tool-preview.ts';
import { type CallFacts, type Judge, NO_VERDICT, type RuledCall, type Verdict } from '../asks/verdict.ts';
import type { Connection } from '../connections/connections.ts';
import { Fault } from '../core/fault.ts';
import type { JsonObject } from '../core/json.ts';
import type { RunRow } from '../store/schema/runs.ts';
import { type Approval, describeCall, type Effect } from './effect.ts';

const POLICY_REASONS: Partial<Record<Connection['policy'], string>> = {
  agent_writes: "This connection's policy asks before an agent writes.",
  writes: "This connection's policy asks before every write.",
  all: "This connection's policy asks before every call.",
};

/** One call with its checked values, and what stands in its way. */
export interface Gate {
  call: RuledCall;
  verdict: Verdict;
  /** What the step or agent wants for these values. */
  approval?: Approval;
  /** The ask of the approval and the policy together, as if there were no rules. */
  usualAsk?: AskDraft;
  /** An ask about the call that demands nothing of its own. */
  plainAsk(): AskDraft;
}

export async function examine(
  judge: Pick<Judge, 'judge'>,
  run: RunRow,
  effect: Effect,
  values: JsonObject,
): Promise<Gate> {
  const { connection } = effect.connected;
  const facts = factsOf(run, effect, values);
  const call: RuledCall = {
    connection,
    facts,
    values,
    secrets: effect.request?.secrets,
    run: run.id,
    step: effect.path.text,
  };
  const verdict = connection.rules || effect.request ? await judge.judge(call) : NO_VERDICT;
  const demand = requiredApproval(connection.policy, facts.class, effect.origin);
  const approval = await effect.approval?.(values);
  const gate: Gate = { call, verdict, approval, plainAsk: () => approvalDraft(effect, call) };
  if (!approval && demand === 'nothing') return gate;
  const unreadable = verdict.outcome === 'none' ? verdict.unreadable : undefined;
  const draft = approvalDraft(effect, call, approval);
  gate.usualAsk = {
    ...draft,
    reason: unreadable ?? draft.reason,
    guarded: demand === 'guarded_ask',
    by_policy: demand !== 'nothing',
    is_allowable: (!approval && verdict.outcome === 'none' && !unreadable) || undefined,
  };
  return gate;
}

/** The first ask about a call, if it needs any. */
export function firstAskOf(gate: Gate): AskDraft | undefined {
  const { verdict, approval, usualAsk } = gate;
  return verdict.outcome === 'allow' && !approval ? undefined : withRuleDemands(gate, usualAsk, []);
}

/**
 * Adds to `ask` what the rules demand and the `accepted` asks have not met. Demands that one ask cannot meet together,
 * such as two different lists of approvers, are left for the next.
 */
export function withRuleDemands(
  gate: Gate,
  ask: AskDraft | undefined,
  accepted: readonly Answer[],
): AskDraft | undefined {
  const { verdict, approval, usualAsk } = gate;
  if (verdict.outcome !== 'ask') return ask;
  const isMet = (demand: AskRules): boolean =>
    accepted.some(({ terms }) => terms?.by_policy && !isEasierToSatisfy(terms.rules, demand));
  const open = verdict.demands.filter((demand) => !isMet(demand));
  const isApprovalOpen = approval && !isMet(approval.rules ?? {});
  if (open.length === 0 && !isApprovalOpen) return ask;
  const base = ask ?? (isApprovalOpen ? usualAsk : undefined) ?? gate.plainAsk();
  // A connection's usual approvers stand in where no rule names any.
  const { approvers: _, ...withoutApprovers } = base.rules ?? {};
  const start =
    base.facts?.origin === 'coding_agent' && open.some(({ approvers }) => approvers) ? withoutApprovers : base.rules;
  const rules = open.reduce((sum, demand) => combined(sum, demand) ?? sum, start ?? {});
  return { ...base, rules, reason: verdict.reason, rule_ids: verdict.rules, guarded: true, by_policy: true };
}

/** Rules that are as strict as both, if there are any that the named approvers could meet. */
function combined(one: AskRules, other: AskRules): AskRules | undefined {
  const approvers = [one.approvers, other.approvers].find(
    (names) => names && [one, other].every((rules) => names.every((name) => rules.approvers?.includes(name) ?? true)),
  );
  if (one.approvers && other.approvers && !approvers) return undefined;
  const quorum = Math.max(one.quorum ?? 1, other.quorum ?? 1);
  const isOtherAlone = !one.approvers && (one.quorum ?? 1) === 1;
  if (approvers && quorum > approvers.length && !isOtherAlone) return undefined;
  const allow_self = one.allow_self === false || other.allow_self === false ? false : undefined;
  return { ...one, approvers, quorum: quorum > 1 ? quorum : one.quorum, allow_self };
}

export function deniedFault({ call }: Gate, { rules, reason }: Extract<Verdict, { outcome: 'deny' }>): Fault {
  return new Fault(
    'denied',
    `The rule "${rules[0]}" of ${call.connection.name} denies this call of ${call.facts.action}, so it was not made. ${reason}`,
    { details: { rule: rules[0], reason } },
  );
}

function factsOf(run: RunRow, effect: Effect, values: JsonObject): CallFacts {
  const { name, action, connected, origin, workflow, agent, request } = effect;
  return {
    ...request?.workplace,
    action: name,
    class: request ? 'write' : effectClassOf(action, values, connected.connection),
    origin,
    caller: run.started_by,
    workflow,
    agent,
    session: request?.session ?? run.session_id ?? run.id,
    destination: 'url' in values ? connected.app.destination(connected.connection.settings) : undefined,
  };
}

function approvalDraft(effect: Effect, { connection, facts, values }: RuledCall, approval?: Approval): AskDraft {
  const { action, name, notify, request } = effect;
  const editable = approval?.rules?.editable;
  const policyReason = request ? 'No rule settles this call.' : POLICY_REASONS[connection.policy];
  return {
    ...describeCall(effect, values),
    type: 'tool_approval',
    title: approval?.title ?? (request ? titleOfRequest(name, values) : `${action.title} on ${connection.name}`),
    is_untitled: (approval?.title === undefined && !request) || undefined,
    description: approval?.description,
    files: approval?.files,
    reason: approval ? 'This call is set to need approval.' : policyReason,
    rules: approval?.rules ?? { notify, ...request?.askRules },
    editable_fields: editable ? editableFields(action, editable) : undefined,
    facts,
    is_own_approval: approval && true,
  };
}
