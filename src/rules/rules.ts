import { sql } from 'kysely';
import { LRUCache } from 'lru-cache';
import type { Allowance, Judge, RuledCall, Verdict } from '../asks/verdict.ts';
import type { Connection } from '../connections/connections.ts';
import { Fault } from '../core/fault.ts';
import { fitsIn } from '../core/shorten.ts';
import type { Audit } from '../identity/audit.ts';
import type { Identity } from '../identity/identity.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Change } from '../store/store.ts';
import type { CheckedUse } from '../workflows/check-params.ts';
import { type Finding, Source } from '../workflows/source.ts';
import { applyRules, askForBudget, fingerprintOf, type Subject } from './apply.ts';
import { Budgets, type Payer } from './budgets.ts';
import { foresee } from './foresight.ts';
import { type Rule, readRules } from './rule-set.ts';

/** A call that nobody looked at is not worth more of the audit log. Its run has the arguments whole. */
const LOGGED_CHARACTERS = 20_000;
const CACHED_CHARACTERS = 8_000_000;

/** Applies each connection's stored rules to its real calls. */
export class Rules implements Judge {
  readonly budgets: Budgets;
  readonly #infra: Infrastructure;
  readonly #deps: { audit: Audit; identity: Identity };
  /** A change to any connection of a space renews all its objects, so compiled rules are also kept by their text. */
  readonly #byConnection = new WeakMap<Connection, Promise<Rule[]>>();
  readonly #byText = new LRUCache<string, Promise<Rule[]>>({
    maxSize: CACHED_CHARACTERS,
    sizeCalculation: (_, text) => text.length + 1,
    memoMethod: compileStored,
  });

  constructor(infra: Infrastructure, deps: { audit: Audit; identity: Identity }) {
    this.#infra = infra;
    this.#deps = deps;
    this.budgets = new Budgets(infra);
  }

  of(connection: Connection): Promise<Rule[]> {
    const rules = this.#byConnection.get(connection) ?? this.#byText.memo(connection.rules ?? '');
    this.#byConnection.set(connection, rules);
    return rules;
  }

  /** What `applyRules` needs beside a call. */
  context(space: string): Pick<Subject, 'now' | 'nameOf'> {
    let people: ReturnType<Identity['people']> | undefined;
    const nameOf = async (person: string): Promise<string> => {
      people ??= this.#deps.identity.people(space);
      return (await people).find(({ id }) => id === person)?.email?.toLowerCase() ?? person;
    };
    return { now: this.#infra.clock.now(), nameOf };
  }

  async foresee(use: CheckedUse): Promise<Finding[]> {
    const { connection } = use.connected;
    return connection.rules ? foresee(await this.of(connection), use, this.#infra.clock.now()) : [];
  }

  async judge(call: RuledCall): Promise<Verdict> {
    const { connection, facts, values, secrets } = call;
    const verdict = await applyRules(await this.of(connection), {
      facts,
      values,
      secrets,
      ...this.context(connection.space),
    });
    for (const charge of verdict.outcome === 'allow' ? verdict.charges : [])
      if (!(await this.budgets.hasRoom(payerOf(call), charge))) return askForBudget(charge.rule);
    return verdict;
  }

  record(call: RuledCall, verdict: Parameters<Judge['record']>[1]): Change[] {
    const { connection, facts, values, run, step } = call;
    const details = {
      connection: connection.key,
      rules: verdict.rules,
      step,
      facts,
      arguments: fitsIn(values, LOGGED_CHARACTERS) ? values : undefined,
    };
    const { audit } = this.#deps;
    if (verdict.outcome === 'deny') return [audit.serverEntry(connection.space, 'rule.denied', run, details)];
    const { charges } = verdict;
    if (charges.length === 0) return [audit.serverEntry(connection.space, 'rule.allowed', run, details)];
    const payer = payerOf(call);
    const ifPaid = sql<{
      id: string;
    }>`(select cast(${run} as text) as id where ${this.budgets.isPaid(payer, charges)})`;
    return [
      ...this.budgets.charge(payer, charges),
      audit.entriesFor(ifPaid, connection.space, 'rule.allowed', details),
    ];
  }

  async isPaid(call: RuledCall, { charges }: Allowance): Promise<boolean> {
    return charges.length === 0 || this.budgets.holds(this.budgets.isPaid(payerOf(call), charges));
  }
}

/** A step that runs afresh on another version keeps its path, and must pay again for other values. */
function payerOf({ connection, facts, values, run, step }: RuledCall): Payer {
  return { connection: connection.id, call: `${run}/${step}/${fingerprintOf(facts, values)}` };
}

/** Rules that cannot be read in full stop every call, since the unread one could be a `deny`. */
async function compileStored(text: string): Promise<Rule[]> {
  const source = await Source.parse(text);
  const rules = readRules(source);
  const [error] = source.diagnostics;
  if (!error) return rules;
  throw new Fault(
    'denied',
    `The connection's rules cannot be read at line ${error.line}: ${error.message} Have its owner save them again.`,
  );
}
