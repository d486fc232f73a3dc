/** Applies rules to one call. It reads no store, so real calls, trials and suggestions all go through it. */
import { setImmediate as nextTick } from 'node:timers/promises';
import { type CallFacts, type Charge, NO_VERDICT, type Verdict } from '../asks/verdict.ts';
import { isoTime } from '../core/clock.ts';
import { isFault } from '../core/fault.ts';
import { digest } from '../core/ids.ts';
import { isObject, type JsonObject, sortedKeys, stringifyJson } from '../core/json.ts';
import { readNumber } from '../core/numbers.ts';
import type { MaskedSecrets } from '../core/secret-masks.ts';
import { isTimeSliceOver } from '../core/time-slice.ts';
import { unmask } from './masking.ts';
import { type Reading, type Readings, readingsOf } from './readings.ts';
import { indexOf, type RuleIndex } from './rule-index.ts';
import { type Rule, UNIT } from './rule-set.ts';

export interface Subject {
  facts: CallFacts;
  values: JsonObject;
  /** What the masks in `values` and `real_paths` stand for. A recorded call no longer has them. */
  secrets?: MaskedSecrets;
  now: number;
  /** The email address of the person with this id, or else the id. */
  nameOf(person: string): Promise<string>;
}

/** The variables that are worked out from a command or a path. */
const DERIVED = ['arguments', 'program', 'paths', 'outside_project'];
/** The quick test of all rules does not give way to other work, so it is for calls with few readings. */
const MAX_QUICK_READINGS = 50;

/** An allowance still has to find room in its budgets. */
export async function applyRules(all: readonly Rule[], subject: Subject): Promise<Verdict> {
  // A trial reads thousands of calls, to which no rule may apply.
  if (isTimeSliceOver()) await nextTick();
  const { secrets, now } = subject;
  const values = secrets ? unmask(subject.values, secrets) : subject.values;
  const facts = secrets ? { ...subject.facts, real_paths: unmask(subject.facts.real_paths, secrets) } : subject.facts;
  const index = indexOf(all, facts.action);
  const isRead = (name: string): boolean => index.isRead(name, now);
  const isCodingAgent = facts.origin === 'coding_agent';
  const readings = readingsOf(values, facts, isCodingAgent || ['arguments.command', 'program'].some(isRead));
  const common = Object.assign({}, facts, {
    caller: isRead('caller') ? await subject.nameOf(facts.caller) : null,
    now: isRead('now') ? isoTime(now) : null,
    keys: isRead('keys') ? keysOf(values).join(' ') : null,
    // A rule for one exact call is made from its ask, which has only the masks.
    fingerprint: isRead('fingerprint') ? fingerprintOf(facts, subject.values) : null,
  });
  const call = new ReadCall(readings, common);

  const possible = call.mayMeet(index, now);
  const restriction = await restrictionOf(possible, call, secrets !== undefined);
  if (restriction) return restriction;
  const { unreadable } = readings;
  if (unreadable && isCodingAgent)
    return { outcome: 'none', unreadable: `${unreadable.reason} No rule can allow that.` };

  const allowing = possible.filter(({ outcome }) => outcome === 'allow');
  const used = await rulesAllowing(allowing, call);
  // A budget also restricts, so no other spelling of a call gets round it. A coding agent's call asks in any case.
  const payments = new Map<Rule, number>();
  for (const rule of used || !isCodingAgent ? allowing.filter(({ budget }) => budget) : []) {
    if (call.isUncertain(rule)) return askForBudget(rule.id, unreadable?.reason);
    if ((await call.meets(rule)) !== true) continue;
    if (!used) return askForBudget(rule.id, 'It allows only a part of this call, or another spelling of it.');
    payments.set(rule, await call.timesMet(rule));
  }
  return used ? allowanceOf(used, payments, { arguments: values, ...common }) : NO_VERDICT;
}

/** The variables of each reading of one call. */
class ReadCall {
  readonly parts: object[];
  readonly unreadable: Readings['unreadable'];
  readonly #tidied: object[];
  readonly #suspected: object[];
  readonly #unknown: object;
  readonly #all: object[];

  constructor({ parts, tidied, suspected, unknown, unreadable }: Readings, common: object) {
    const variablesOf = (reading: Reading): object => Object.assign({}, common, reading);
    this.parts = parts.map(variablesOf);
    this.unreadable = unreadable;
    this.#tidied = tidied.map(variablesOf);
    this.#suspected = suspected.map(variablesOf);
    this.#unknown = variablesOf(unknown);
    this.#all = [...this.parts, ...this.#tidied, ...this.#suspected];
  }

  isUncertain({ reads }: Rule): boolean {
    const keys = this.unreadable?.keys.map((key) => `arguments.${key}`);
    return keys !== undefined && [...DERIVED, ...keys].some((name) => reads.has(name));
  }

  /** Leaves out only rules for which `meets` gives false. */
  mayMeet(index: RuleIndex, now: number): Rule[] {
    if (this.#all.length > MAX_QUICK_READINGS) return index.inForce(now);
    return index
      .inForce(now, this.unreadable ? undefined : this.#all)
      .filter((rule) => this.isUncertain(rule) || !this.#all.every((variables) => rule.if?.isPlainlyFalse(variables)));
  }

  /** Whether the rule holds for any reading, or else why that cannot be told. */
  async meets(rule: Rule): Promise<boolean | string> {
    let failure = this.isUncertain(rule) ? this.unreadable?.reason : undefined;
    for (const variables of this.parts) {
      const result = await resultOf(rule, variables);
      if (result === true) return true;
      if (result) failure ??= result;
    }
    for (const variables of this.#tidied) if ((await resultOf(rule, variables)) === true) return true;
    for (const variables of this.#suspected)
      if ((await resultOf(rule, variables)) === true)
        return (await resultOf(rule, this.#unknown)) !== true || (failure ?? false);
    return failure ?? false;
  }

  /** A rule about commands counts each of them, so that joining them saves nothing. */
  async timesMet(rule: Rule): Promise<number> {
    if (!rule.reads.has('program') && !rule.reads.has('arguments.command')) return 1;
    let times = 0;
    for (const variables of this.parts) if ((await resultOf(rule, variables)) === true) times++;
    return Math.max(times, 1);
  }
}

async function restrictionOf(
  rules: readonly Rule[],
  call: ReadCall,
  hasSecrets: boolean,
): Promise<Verdict | undefined> {
  const asking: { rule: Rule; reason: string }[] = [];
  for (const rule of rules.filter(({ outcome }) => outcome !== 'allow')) {
    const result = await call.meets(rule);
    if (result === true && rule.outcome === 'deny')
      return { outcome: 'deny', rules: [rule.id], reason: rule.reason ?? 'Do not try another way to the same end.' };
    if (result === true) asking.push({ rule, reason: rule.reason ?? `The rule "${rule.id}" asks about this call.` });
    else if (result) {
      // The error of a condition may quote what it has read.
      const cause = hasSecrets && result !== call.unreadable?.reason ? 'Its condition fails on this call.' : result;
      asking.push({ rule, reason: `The rule "${rule.id}" cannot be applied. ${cause}` });
    }
  }
  if (asking.length === 0) return undefined;
  const reasons = asking.slice(0, 3).map(({ reason }) => reason);
  return {
    outcome: 'ask',
    rules: asking.map(({ rule }) => rule.id),
    reason: reasons.join(' '),
    demands: asking.map(({ rule }) => rule.demand),
  };
}

/** The first rule that allows each part, if every part has one. */
async function rulesAllowing(allowing: readonly Rule[], call: ReadCall): Promise<Rule[] | undefined> {
  const certain = allowing.filter((rule) => !call.isUncertain(rule));
  const used: Rule[] = [];
  for (const [index, variables] of call.parts.entries()) {
    for (const rule of certain) {
      const result = resultOf(rule, variables);
      if ((result instanceof Promise ? await result : result) !== true) continue;
      used.push(rule);
      break;
    }
    if (used.length === index) return undefined;
  }
  return used;
}

/** Whether the rule holds, or why that cannot be told. It gives a promise only if it is heavy or must give way. */
function resultOf(rule: Rule, variables: object): boolean | string | Promise<boolean | string> {
  if (isTimeSliceOver()) return nextTick().then(() => resultOf(rule, variables));
  try {
    const result = rule.if?.evaluate(variables) ?? true;
    return result instanceof Promise ? result.catch(causeOf) : result;
  } catch (error) {
    return causeOf(error);
  }
}

function causeOf(error: unknown): string {
  if (isFault(error)) return error.message;
  throw error;
}

/** `payments` has each rule whose budget the call meets, and how many calls it counts as there. */
async function allowanceOf(used: Rule[], payments: Map<Rule, number>, variables: object): Promise<Verdict> {
  const rules = [...new Set([...used, ...payments.keys()])];
  const charges: Charge[] = [];
  for (const [{ id, budget }, times] of payments) {
    if (!budget) continue;
    const { sum, ...limits } = budget;
    const fill = async (): Promise<unknown> => sum?.fill(variables);
    const amount = sum ? Number(readNumber(await fill().catch(causeOf))) : times;
    if (!(amount >= 0)) return askForBudget(id, 'What it sums is negative, or no number.');
    // Rounding to 15 digits takes off the error of the product, so that only a true fraction of a millionth rounds up.
    const charge = { rule: id, ...limits, amount: Math.ceil(Number((amount * UNIT).toPrecision(15))) };
    if (charge.amount > charge.max) return askForBudget(id);
    if (charge.amount > 0) charges.push(charge);
  }
  return {
    outcome: 'allow',
    rules: rules.map(({ id }) => id),
    charges,
    until: Math.min(...rules.map(({ expiresAt }) => expiresAt)),
  };
}

export function askForBudget(rule: string, cause = 'This call would pass it.'): Verdict {
  return { outcome: 'ask', rules: [rule], reason: `The rule "${rule}" has a budget. ${cause}`, demands: [{}] };
}

/** The names of the arguments in order, with `NAME.KEY` for each entry of an object. */
export function keysOf(values: JsonObject): string[] {
  return Object.entries(values)
    .flatMap(([key, value]) => (isObject(value) ? Object.keys(value).map((name) => `${key}.${name}`) : key))
    .sort();
}

/** The same for two calls only if they do the same. A coding agent describes each command anew, which changes nothing. */
export function fingerprintOf({ action, folder, origin }: CallFacts, values: JsonObject): string {
  const isDescribed = origin === 'coding_agent' && typeof values.command === 'string';
  const compared = isDescribed ? { ...values, description: null } : values;
  return digest(stringifyJson([action, folder ?? null, sortedKeys(compared)])).slice(0, 32);
}
