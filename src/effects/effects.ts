// Performs effects, and makes sure that a write is never repeated by accident. An effect goes through these statuses in
// the journal:
// - `waiting`: it needs approval or a turn under its connection's rate, or the action has paused until a time or a callback.
// - `begun`: it is being sent. For a write, this is on disk before sending starts, with `inDoubt` set.
// - `completed` or `failed`: its result is recorded, and a replay returns that without calling the app.
//
// If a replay finds a write still in doubt, it may or may not have happened. We resend it only if it is idempotent or a
// person says so. The trade-off is one commit before each write, and a question to a person after a badly timed crash.

import { type ActionCall, type AppContext, effectClassOf } from '../apps/app.ts';
import type { Apps } from '../apps/apps.ts';
import type { AppCaller } from '../apps/caller.ts';
import type { AskDraft } from '../asks/ask.ts';
import { type ShownRow, shownRowOf } from '../asks/shown-row.ts';
import type { Judge } from '../asks/verdict.ts';
import type { Connections } from '../connections/connections.ts';
import type { RateLimiter } from '../connections/rate-limiter.ts';
import type { Clock } from '../core/clock.ts';
import { Fault, isFault, Outage, toFault } from '../core/fault.ts';
import type { Json, JsonObject } from '../core/json.ts';
import { LIMITS } from '../core/limits.ts';
import type { Resolver } from '../parameters/resolver.ts';
import { defineNote, type StepChange } from '../store/journal/entries.ts';
import type { Infrastructure } from '../store/open.ts';
import { type ApprovalServices, type Cleared, clear, OUTDATED_ROUND, refuseDenied } from './approvals.ts';
import { askAboutDoubt } from './doubt.ts';
import { type Approval, type Effect, notAcceptedFault } from './effect.ts';
import { type Execution, noteEntry } from './execution.ts';
import { examine, firstAskOf } from './gate.ts';
import { withResultMemory } from './result-memory.ts';
import { ROWS_WRITTEN, Sending } from './sending.ts';
import { CallSlots } from './slots.ts';
import { TURN_AT, takeTurn } from './turns.ts';
import type { WaitUrls } from './wait-urls.ts';

export { type Approval, type Effect, notAcceptedFault };

/** An action may pause its call until a time or a callback. It is then called again, with the state that it left. */
const PAUSED_UNTIL = defineNote<number>('paused_until');
export const PAUSE_STATE = defineNote<Json>('pause_state');

/** A write that is cut off is in doubt, so it gets this long even if that takes it past a deadline. */
const LEAST_WRITE_MS = 5_000;

/** A call that has taken longer than this to get its turn looks at its connection again before it is sent. */
const FRESH_MS = 50;

/** Every call of an app's action passes through `perform`: from a step, an agent, `test_action` or the gateway. */
export class Effects {
  readonly #apps: Apps;
  readonly #caller: AppCaller;
  readonly #resolver: Resolver;
  readonly #clock: Clock;
  readonly #slots: CallSlots;
  readonly #waitUrls: WaitUrls;
  readonly #rates: RateLimiter;
  readonly #judge: Judge;
  readonly #approvals: ApprovalServices;

  constructor(
    { settings, clock }: Infrastructure,
    deps: {
      apps: Apps;
      appCaller: AppCaller;
      resolver: Resolver;
      waitUrls: WaitUrls;
      connections: Connections;
      rules: Judge;
    },
  ) {
    this.#apps = deps.apps;
    this.#caller = deps.appCaller;
    this.#resolver = deps.resolver;
    this.#clock = clock;
    this.#waitUrls = deps.waitUrls;
    this.#rates = deps.connections.rates;
    this.#slots = new CallSlots(settings.get('max_calls_per_connection'));
    this.#judge = deps.rules;
    this.#approvals = {
      judge: deps.rules,
      reload: (effect) => this.#reloadConnection(effect),
      readRow: (execution, effect, values) => this.#readRow(execution, effect, values),
    };
  }

  /** Returns the action's output or throws its fault. Either is recorded, so a replay has the same result. */
  async perform(execution: Execution, effect: Effect): Promise<Json> {
    const { path } = effect;
    const known = execution.recall(path);
    if (known?.status === 'completed') return execution.load(known.output);
    if (known?.status === 'failed' && known.error) throw Fault.from(known.error);
    try {
      const output = await this.#performOnce(execution, effect);
      execution.record({ path, status: 'completed', output, inDoubt: false });
      return output;
    } catch (error) {
      if (isFault(error)) execution.record({ path, status: 'failed', error: error.toJSON() });
      throw error;
    } finally {
      // Not awaited, so that the result can share a commit with the run's next steps.
      void execution.save();
    }
  }

  /** The checked values that the action would be called with. */
  async values({ connected, action, input, variables, request }: Effect): Promise<JsonObject> {
    return request ? (input as JsonObject) : this.#resolver.values(connected, action, input, variables);
  }

  /** For a mocked run: the first ask that the call would need, and the rules that it would meet. Throws if it is denied. */
  async preview(
    execution: Execution,
    effect: Effect,
    values: JsonObject,
  ): Promise<{ ask?: AskDraft; rules?: string[] }> {
    const gate = await examine(this.#judge, execution.run, effect, values);
    refuseDenied(this.#judge, execution, effect, gate);
    return { ask: firstAskOf(gate), rules: 'rules' in gate.verdict ? gate.verdict.rules : undefined };
  }

  async #performOnce(execution: Execution, original: Effect): Promise<Json> {
    const { path } = original;
    let effect = original;
    const began = performance.now();
    const recorded = execution.recall(path)?.input;
    let values = (await (recorded === undefined ? this.values(effect) : execution.load(recorded))) as JsonObject;
    for (;;) {
      const pausedUntil = execution.records.note(path, PAUSED_UNTIL);
      if (pausedUntil !== undefined) effect = await this.#waitOutPause(execution, effect, pausedUntil);
      if (execution.records.note(path, TURN_AT) !== undefined) effect = await this.#waitForTurn(execution, effect);
      if (execution.recall(path)?.inDoubt && !mayRepeat(effect)) {
        const answer = await askAboutDoubt(
          execution,
          effect,
          values,
          await examine(this.#judge, execution.run, effect, values),
        );
        const isDone = answer.values.resolution === 'assume_done';
        const batch = execution.records.note(path, ROWS_WRITTEN);
        if (isDone && (!batch || batch.end - batch.done === batch.total)) return answer.values.output ?? null;
        if (isDone && batch) execution.append(noteEntry(path, ROWS_WRITTEN, { ...batch, done: batch.end }));
        // The doubt is settled, so a wait that follows must not raise it again.
        if (batch) execution.record({ path, status: 'waiting', inDoubt: false });
        effect = await this.#reloadConnection(effect);
      }
      const cleared = await clear(this.#approvals, execution, effect, values);
      ({ values } = cleared.call);
      const output = await this.#send(execution, cleared, began);
      if (output !== undefined) return output;
      effect = await this.#reloadConnection(cleared.effect);
    }
  }

  /**
   * Calls the action once. Returns `undefined` if it has to wait, if its row, its rules or their budgets have changed, or
   * if the outcome of a write is unknown.
   */
  async #send(execution: Execution, cleared: Cleared, began: number): Promise<Json | undefined> {
    const { effect, round, shownRow, allowance } = cleared;
    const { values } = cleared.call;
    const { path, action, connected } = effect;
    const { run } = execution;
    // Taken before a write is recorded as begun, so that a crash puts in doubt only what may really have been sent.
    const release = await this.#slots.take(execution, effect, values);
    try {
      const { rate } = connected.connection;
      const turn = rate && (await takeTurn(execution, effect, rate, { rates: this.#rates, clock: this.#clock }));
      if (rate && !turn) {
        execution.record({ path, status: 'waiting', input: values });
        return undefined;
      }
      if (performance.now() - began > FRESH_MS && (await this.#isOutdated(cleared))) {
        turn?.();
        return undefined;
      }
      const isWrite = effectClassOf(action, values, connected.connection) === 'write';
      const timeoutMs = this.#timeLimitOf(effect, execution, isWrite);
      const { sends = 0, inDoubt: wasInDoubt = false } = execution.recall(path) ?? {};
      const sending = new Sending(execution, effect, isWrite, this.#rates, turn);
      const begun: StepChange = isWrite
        ? { path, status: 'begun', input: values, inDoubt: true, sends: sends + 1 }
        : { path, status: 'begun', input: values };
      if (allowance) begun.rules = allowance.rules;
      execution.record(begun, allowance && this.#judge.record(cleared.call, allowance));
      if (isWrite || allowance?.charges.length) await execution.save();
      if (allowance && !(await this.#judge.isPaid(cleared.call, allowance))) {
        // Other calls have used up the budget since this one was examined.
        execution.record({ path, status: 'waiting', inDoubt: wasInDoubt, rules: null });
        turn?.();
        return undefined;
      }
      let pause: { until: number; state: Json } | undefined;
      const call: ActionCall = {
        id: `${run.id}/${path}`,
        run: run.id,
        subject: `${run.program}:${run.subject}`,
        language: effect.language,
        isForOutsider: run.program === 'effect' && effect.origin === 'gateway',
        resumed: execution.records.note(path, PAUSE_STATE),
        pause: (until, state) => {
          pause = { until, state };
        },
        shownRow,
        rowsWritten: execution.records.note(path, ROWS_WRITTEN)?.done,
        rowResults: () => sending.rowResults(),
        beginBatch: (batch, previous) => sending.beginBatch(batch, previous),
      };
      try {
        const output = await this.#waitUrls.send(execution, values, (sent) =>
          withResultMemory(execution, (memory) =>
            this.#caller.call(
              connected,
              timeoutMs,
              (context) => action.run(context, sent, call),
              memory,
              execution.files,
              sending,
            ),
          ),
        );
        if (!pause) return output ?? null;
        execution.record({ path, status: 'waiting', inDoubt: false });
        execution.append(noteEntry(path, PAUSED_UNTIL, pause.until));
        execution.append(noteEntry(path, PAUSE_STATE, pause.state));
      } catch (error) {
        // The run is woken again once the store is back, and then finds a write in doubt as it would after a crash.
        if (error instanceof Outage) throw error;
        const fault = toFault(error);
        const inDoubt = isWrite && fault.uncertain;
        if (fault.code === 'row_changed' && round && !inDoubt) {
          execution.record({ path, status: 'waiting', inDoubt });
          execution.append(noteEntry(path, OUTDATED_ROUND, round));
          return undefined;
        }
        execution.record({ path, status: 'begun', inDoubt, error: fault.toJSON() });
        if (!inDoubt || mayRepeat(effect)) throw fault;
      }
      return undefined;
    } finally {
      release();
    }
  }

  /** Whether the connection's policy or rules are no longer those under which the call was cleared. */
  async #isOutdated({ effect, allowance }: Cleared): Promise<boolean> {
    const { connection: then } = effect.connected;
    const { connection: now } = (await this.#reloadConnection(effect)).connected;
    return (
      now.rules !== then.rules || now.policy !== then.policy || this.#clock.now() >= (allowance?.until ?? Infinity)
    );
  }

  async #waitOutPause(execution: Execution, effect: Effect, until: number): Promise<Effect> {
    const state = execution.records.note(effect.path, PAUSE_STATE) ?? null;
    execution.releaseMemory(effect.path);
    await execution.sleep(until, async () => (await effect.action.isCalledBack?.(state)) ?? false);
    execution.append(noteEntry(effect.path, PAUSED_UNTIL, undefined));
    return this.#reloadConnection(effect);
  }

  async #waitForTurn(execution: Execution, effect: Effect): Promise<Effect> {
    execution.releaseMemory(effect.path);
    await execution.sleep(execution.records.note(effect.path, TURN_AT) ?? 0);
    return this.#reloadConnection(effect);
  }

  /** After a wait, the connection's settings, policy and rules are read again. */
  async #reloadConnection(effect: Effect): Promise<Effect> {
    const { space, key } = effect.connected.connection;
    return { ...effect, connected: await this.#apps.bound(space, key) };
  }

  /** The call's own time limit, shortened to what is left of the deadline around it. */
  #timeLimitOf(
    { timeoutMs = LIMITS.effectMs, deadline, path }: Effect,
    execution: Execution,
    isWrite: boolean,
  ): number {
    if (deadline === undefined) return timeoutMs;
    const leftMs = deadline - this.#clock.now();
    if (leftMs > 0) return Math.min(timeoutMs, isWrite ? Math.max(leftMs, LEAST_WRITE_MS) : leftMs);
    // A write in doubt that is sent again gets its full time, even after the deadline.
    if (execution.recall(path)?.inDoubt) return timeoutMs;
    throw new Fault(
      'timed_out',
      'The timeout around this call ran out before its turn came. Nothing was sent. Allow it more time.',
    );
  }

  /** Reads the row that the call would change, for its ask to show. */
  async #readRow(execution: Execution, effect: Effect, values: JsonObject): Promise<ShownRow | undefined> {
    const { connected, action, language, timeoutMs = LIMITS.effectMs } = effect;
    const { preview } = action;
    if (!preview) return undefined;
    // What the call returns has its secrets masked. The digest must be that of the real row, so it goes round that.
    let shown: ShownRow | undefined;
    const read = async (context: AppContext, sent: JsonObject): Promise<JsonObject> => {
      const found = await preview(context, sent, { language });
      shown = found && shownRowOf(found, connected.connection.policy);
      return shown?.values ?? {};
    };
    const release = await this.#slots.take(execution, effect, values);
    try {
      const masked = await this.#waitUrls.send(execution, values, (sent) =>
        this.#caller.call(connected, timeoutMs, (context) => read(context, sent), undefined, execution.files, 'lookup'),
      );
      return shown && { ...shown, values: masked };
    } finally {
      release();
    }
  }
}

function mayRepeat({ idempotent, action }: Effect): boolean {
  return idempotent ?? action.idempotent ?? false;
}
