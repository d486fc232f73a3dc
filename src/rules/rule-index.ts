/** Of thousands of rules, most are each about one value. This finds the few that a call may meet, without a look at the rest. */
import { type Equality, memberAt } from '../workflows/conditions/condition.ts';
import type { Rule } from './rule-set.ts';

/** The rules that demand a value of one type at one path, as their positions in the list. */
interface Demands {
  keys: Equality['keys'];
  type: string;
  all: number[];
  byValue: Map<unknown, number[]>;
}

/** The rules for one action. */
export class RuleIndex {
  readonly #rules: readonly Rule[];
  /** For each variable, when the last rule that reads it expires. */
  readonly #readUntil = new Map<string, number>();
  readonly #demands = new Map<string, Demands>();
  readonly #withoutDemand: number[] = [];

  constructor(rules: readonly Rule[]) {
    this.#rules = rules;
    const uses = new Map<string, number>();
    const nameOf = ({ keys, value }: Equality): string => `${keys} ${value}`;
    const usesOf = (equality: Equality): number => uses.get(nameOf(equality)) ?? 0;
    for (const equality of rules.flatMap((rule) => rule.if?.quickTests ?? []))
      uses.set(nameOf(equality), usesOf(equality) + 1);
    for (const [position, { if: condition, reads, expiresAt }] of rules.entries()) {
      for (const name of reads) this.#readUntil.set(name, Math.max(this.#readUntil.get(name) ?? expiresAt, expiresAt));
      const [rarest] = condition?.quickTests.toSorted((one, other) => usesOf(one) - usesOf(other)) ?? [];
      if (rarest) this.#add(rarest, position);
      else this.#withoutDemand.push(position);
    }
  }

  #add({ keys, value }: Equality, position: number): void {
    const type = typeof value;
    const name = JSON.stringify([type, keys]);
    const demands: Demands = this.#demands.get(name) ?? { keys, type, all: [], byValue: new Map() };
    this.#demands.set(name, demands);
    demands.all.push(position);
    if (!demands.byValue.get(value)?.push(position)) demands.byValue.set(value, [position]);
  }

  isRead(variable: string, now: number): boolean {
    return now < (this.#readUntil.get(variable) ?? now);
  }

  /** The rules that have not expired, in their order. Given a call's readings, it leaves out some that are plainly false for all. */
  inForce(now: number, readings?: readonly object[]): Rule[] {
    const rules = readings
      ? this.#positionsFor(readings).map((position) => this.#rules[position] as Rule)
      : this.#rules;
    return rules.filter(({ expiresAt }) => now < expiresAt);
  }

  #positionsFor(readings: readonly object[]): number[] {
    const lists = new Set([this.#withoutDemand]);
    for (const { keys, type, all, byValue } of this.#demands.values())
      for (const variables of readings) {
        const found = memberAt(variables, keys);
        // `==` may convert a value of another type.
        const positions = typeof found === type ? byValue.get(found) : all;
        if (positions) lists.add(positions);
      }
    return [...new Set(([] as number[]).concat(...lists))].sort((one, other) => one - other);
  }
}

const indexes = new WeakMap<readonly Rule[], { named: Set<string>; byAction: Map<string | undefined, RuleIndex> }>();

/** The index is kept for as long as `rules`, which must not change. */
export function indexOf(rules: readonly Rule[], action: string): RuleIndex {
  const known = indexes.get(rules) ?? {
    named: new Set(rules.flatMap(({ actions }) => actions ?? [])),
    byAction: new Map(),
  };
  indexes.set(rules, known);
  // A coding agent can name any action, so all that no rule names share one index.
  const key = known.named.has(action) ? action : undefined;
  const index =
    known.byAction.get(key) ?? new RuleIndex(rules.filter(({ actions }) => actions?.includes(action) ?? true));
  known.byAction.set(key, index);
  return index;
}
