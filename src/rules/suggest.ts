/**
 * Proposes `allow` rules for what people have always accepted. Each candidate is compiled and run like a real rule, and is
 * kept only if, together with the saved rules and the candidates before it, it lets no rejected call through.
 */
import { stringify } from 'yaml';
import type { App } from '../apps/app.ts';
import { slug } from '../core/ids.ts';
import { type Json, own, stringifyJson } from '../core/json.ts';
import { readNumber } from '../core/numbers.ts';
import { Source } from '../workflows/source.ts';
import { applyRules } from './apply.ts';
import { equalTo, type Pattern, patternsOf } from './candidates.ts';
import type { RecordedCall } from './history.ts';
import { type Rule, readRules, type WrittenRule } from './rule-set.ts';
import type { TrialContext } from './trial.ts';

export interface Suggestion {
  id: string;
  source: string;
  /** How many accepted calls it is made from. */
  accepted: number;
  example: RecordedCall;
  rule: Rule;
}

/** A call, and the ways that are left to cover one part of it. */
type Case = { call: RecordedCall; patterns: Pattern[] };

const MIN_CALLS = 5;
const MAX_SUGGESTIONS = 100;
const MAX_CHOICES = 6;
const DAY_MS = 86_400_000;
/** Numbers that name a thing keep growing, so no bound on them would last. */
const IDENTIFIER = /(\bid|_id|[a-z]Id|number|\bvalue)"?\]?$/;

export async function suggestRules(
  app: App,
  saved: readonly Rule[],
  calls: readonly RecordedCall[],
  context: TrialContext,
): Promise<Suggestion[]> {
  const outcomeOf = async (rules: readonly Rule[], { facts, values }: RecordedCall): Promise<string> =>
    (await applyRules(rules, { facts, values, ...context })).outcome;
  let cases: Case[] = [];
  for (const call of calls.filter(({ isPrecedent }) => isPrecedent)) {
    if ((await outcomeOf(saved, call)) !== 'none') continue;
    cases.push(...patternsOf(call, own(app.actions, call.facts.action)).map((patterns) => ({ call, patterns })));
  }
  // A rule that restricts may be removed later, so no suggestion leans on one.
  let allowing = saved.filter(({ outcome }) => outcome === 'allow');
  const rejected: RecordedCall[] = [];
  for (const call of calls)
    if (call.outcome === 'rejected' && (await outcomeOf(allowing, call)) !== 'allow') rejected.push(call);
  const isSafe = async (rule: Rule): Promise<boolean> => {
    // Budgets are left out, since one that a rejected call would have passed may be raised.
    const rules = [...allowing, rule].map((each) => ({ ...each, budget: undefined }));
    for (const call of rejected)
      if (rule.actions?.includes(call.facts.action) && (await outcomeOf(rules, call)) === 'allow') return false;
    return true;
  };

  const suggestions: Suggestion[] = [];
  const ids = new Set(saved.map(({ id }) => id));
  while (cases.length > 0) {
    const narrower: Case[] = [];
    for (const group of groupsOf(cases)) {
      const suggestion = suggestions.length < MAX_SUGGESTIONS ? suggestionFor(group, ids) : undefined;
      if (suggestion && (await isSafe(suggestion.rule))) {
        suggestions.push(suggestion);
        allowing = [...allowing, suggestion.rule];
        ids.add(suggestion.id);
      } else narrower.push(...group.map(({ call, patterns }) => ({ call, patterns: patterns.slice(1) })));
    }
    cases = narrower;
  }
  return suggestions.sort((one, other) => other.accepted - one.accepted);
}

/** The cases that share their widest pattern, where there are enough of them. The largest group comes first. */
function groupsOf(cases: readonly Case[]): Case[][] {
  const groups = new Map<string, Case[]>();
  for (const each of cases.filter(({ patterns }) => patterns.length > 0)) {
    const key = stringifyJson([each.call.facts.action, each.patterns[0]?.conditions ?? []]);
    if (!groups.get(key)?.push(each)) groups.set(key, [each]);
  }
  const countOf = (group: readonly Case[]): number => new Set(group.map(({ call }) => call)).size;
  return [...groups.values()]
    .filter((group) => countOf(group) >= MIN_CALLS)
    .sort((one, other) => other.length - one.length);
}

function suggestionFor(group: readonly Case[], taken: ReadonlySet<string>): Suggestion | undefined {
  const { call, patterns } = group.at(-1) as Case;
  const { name, conditions, data } = patterns[0] as Pattern;
  const bounds = [...data.keys()].flatMap((path) =>
    boundsOf(
      path,
      group.map((each) => each.patterns[0]?.data.get(path) ?? null),
    ),
  );
  const stem = slug(`allow ${call.facts.action} ${name}`).slice(0, 56);
  let id = stem;
  for (let count = 2; taken.has(id); count++) id = `${stem}-${count}`;
  const written: WrittenRule = {
    id,
    action: call.facts.action,
    if: [...conditions, ...bounds].join(' and '),
    // biome-ignore lint/suspicious/noThenProperty: it is the key that users write
    then: 'allow',
    budget: call.facts.origin === 'coding_agent' ? undefined : { max: 2 * busiestDayOf(group), per: '1d' },
  };
  const source = new Source(stringify([written], { lineWidth: 110 }));
  const [rule] = readRules(source);
  const accepted = new Set(group.map((each) => each.call)).size;
  return rule && source.diagnostics.length === 0
    ? { id, source: source.text, accepted, example: call, rule }
    : undefined;
}

/** An amount stays within what was accepted, a value that has only a few choices among those, and a list within its length. */
function boundsOf(path: string, seen: readonly Json[]): string[] {
  if (seen.every(Array.isArray)) return [`(${path} | size) <= ${Math.max(...seen.map((list) => list.length))}`];
  const numbers = seen.map((value) => Number(readNumber(value)));
  const choices = [...new Set(seen)];
  const isPlain = choices.every(
    (value) => value === null || (typeof value !== 'object' && String(value).length <= 100),
  );
  if (isPlain && choices.length === 1) return [equalTo(path, choices[0] ?? null)];
  if (numbers.every(Number.isFinite))
    return IDENTIFIER.test(path) ? [] : [`${path} >= ${Math.min(0, ...numbers)}`, `${path} <= ${Math.max(...numbers)}`];
  const isChoice = isPlain && choices.length <= MAX_CHOICES && choices.length * 3 <= seen.length;
  return isChoice ? [`${path} in [${choices.map((value) => stringifyJson(value)).join(', ')}]`] : [];
}

function busiestDayOf(group: readonly Case[]): number {
  let [most, first] = [0, 0];
  for (const [index, { call }] of group.entries()) {
    while ((group[first] as Case).call.at <= call.at - DAY_MS) first++;
    most = Math.max(most, index - first + 1);
  }
  return most;
}
