// What a connection's rules are asked about a call, and what they answer. `rules/` has the rules themselves.
import type { EffectClass } from '../apps/app.ts';
import type { Connection } from '../connections/connections.ts';
import type { JsonObject } from '../core/json.ts';
import type { MaskedSecrets } from '../core/secret-masks.ts';
import type { Change } from '../store/store.ts';
import type { AskRules } from './ask.ts';
import type { Origin } from './policy.ts';

/** Where an agent that runs its own tools says that it works. Countersign cannot check any of it. */
export type Workplace = { client?: string; folder?: string; project?: string; real_paths?: string[] };

/** All that rules can know of a call, beside its arguments. It is kept with the call's ask and in the audit log. */
export type CallFacts = Workplace & {
  action: string;
  class: EffectClass;
  origin: Origin;
  /** The id of the person for whom the run acts. */
  caller: string;
  workflow?: string;
  agent?: string;
  /** The id of the session, or else of the run. A coding agent names its own. */
  session: string;
  /** For a call with a `url`: where its connection leads, which may be the URL that a path lies under. */
  destination?: string;
};

export interface RuledCall {
  connection: Connection;
  facts: CallFacts;
  values: JsonObject;
  /** For the rules alone: what the masks in a coding agent's call stand for. */
  secrets?: MaskedSecrets;
  run: string;
  step: string;
}

/** What a call takes from one rule's budget. Amounts are whole millionths, so that sums are exact. */
export interface Charge {
  rule: string;
  /** Names the budget's account, which starts afresh if the rule comes to sum something else. */
  account: string;
  amount: number;
  max: number;
  perMs: number;
}

export type Verdict =
  // The ask policy decides. `unreadable` says why no rule could allow this call.
  | { outcome: 'none'; unreadable?: string }
  | { outcome: 'deny'; rules: string[]; reason: string }
  // An ask must meet each of `demands`, which may take several asks.
  | { outcome: 'ask'; rules: string[]; reason: string; demands: AskRules[] }
  // `until` is when the first of the rules expires.
  | { outcome: 'allow'; rules: string[]; charges: Charge[]; until: number };

export type Allowance = Extract<Verdict, { outcome: 'allow' }>;

export const NO_VERDICT: Verdict = { outcome: 'none' };

export interface Judge {
  judge(call: RuledCall): Promise<Verdict>;
  /**
   * The changes that log an allowed or denied call, and spend its budgets. They never conflict: if a budget has run out
   * meanwhile they do nothing, which `isPaid` tells once they are on disk.
   */
  record(call: RuledCall, verdict: Exclude<Verdict, { outcome: 'none' | 'ask' }>): Change[];
  isPaid(call: RuledCall, allowance: Allowance): Promise<boolean>;
}
