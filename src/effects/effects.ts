import { isDeepStrictEqual } from 'node:util';
import { type ActionCall, classOf } from '../apps/app.ts';
import type { Apps } from '../apps/apps.ts';
import type { AppCaller } from '../apps/caller.ts';
import { type Answer, type AskDraft, isEasierToSatisfy } from '../asks/ask.ts';
import { editableFields } from '../asks/editing.ts';
import { policyDemand } from '../asks/policy.ts';
import type { Connection } from '../connections/connections.ts';
import { Fault, isFault, toFault } from '../core/fault.ts';
import type { Json, JsonObject } from '../core/json.ts';
import { LIMITS } from '../core/limits.ts';
import type { Resolver } from '../parameters/resolver.ts';
import { defineNote, firstAsk } from '../store/journal/entries.ts';
import type { Base } from '../store/open.ts';
import { askAboutDoubt } from './doubt.ts';
import { type Approval, describe, type Effect, refusal } from './effect.ts';
import { type Execution, noteEntry } from './execution.ts';
import { Slots } from './slots.ts';

export { type Approval, type Effect, refusal };

/** An action may pause its call until a time or a callback. It is then called again, with the state that it left. */
const PAUSED_UNTIL = defineNote<number>('paused_until');
const PAUSE_STATE = defineNote<Json>('pause_state');

const POLICY_REASONS: Partial<Record<Connection['policy'], string>> = {
  agent_writes: "This connection's policy asks before an agent writes.",
  writes: "This connection's policy asks before every write.",
  all: "This connection's policy asks before every call.",
};

/** Every call of an app's action passes through `perform`: from a step, an agent, `test_action` or the gateway. */
export class Effects {
  readonly #apps: Apps;
  readonly #caller: AppCaller;
  readonly #resolver: Resolver;
  readonly #slots: Slots;

  constructor({ settings }: Base, parts: { apps: Apps; appCaller: AppCaller; resolver: Resolver }) {
    this.#apps = parts.apps;
    this.#caller = parts.appCaller;
    this.#resolver = parts.resolver;
    this.#slots = new Slots(settings.get('max_calls_per_connection'));
  }

  /** Gives the action's output or throws its fault, and records either, so that a replay gives the same. */
  async perform(execution: Execution, effect: Effect): Promise<Json> {
    const { path } = effect;
    const known = execution.recall(path);
    if (known?.status === 'completed') return execution.load(known.output);
    if (known?.status === 'failed' && known.error) throw Fault.from(known.error);
    try {
      const output = await this.#settle(execution, effect);
      execution.record({ path, status: 'completed', output, inDoubt: false });
      return output;
    } catch (error) {
      if (isFault(error)) execution.record({ path, status: 'failed', error: error.toJSON() });
      throw error;
    } finally {
      // Not awaited: the result shares a commit with whatever the run does next without waiting.
      void execution.save();
    }
  }

  /** The checked values that the action would be called with. */
  values({ connected, action, input, variables }: Effect): Promise<JsonObject> {
    return this.#resolver.values(connected, action, input, variables);
  }

  /** The ask that must be accepted before the action is called with these values, if any. */
  async gate(effect: Effect, values: JsonObject): Promise<AskDraft | undefined> {
    const { connection } = effect.connected;
    const demand = policyDemand(connection.policy, classOf(effect.action, values, connection), effect.origin);
    const approval = await effect.approval?.(values);
    if (!approval && demand === 'nothing') return undefined;
    const editable = approval?.rules?.editable;
    return {
      ...describe(effect, values),
      type: 'tool_approval',
      title: approval?.title ?? `${effect.action.title} on ${connection.name}`,
      description: approval?.description,
      reason: approval ? 'This call is set to need approval.' : POLICY_REASONS[connection.policy],
      rules: approval?.rules ?? { notify: effect.notify },
      editable_fields: editable ? editableFields(effect.action, editable) : undefined,
      guarded: demand === 'guarded_ask',
      by_policy: demand !== 'nothing',
    };
  }

  async #settle(execution: Execution, original: Effect): Promise<Json> {
    const { path } = original;
    let effect = original;
    const recorded = execution.recall(path)?.input;
    let values = (await (recorded === undefined ? this.values(effect) : execution.load(recorded))) as JsonObject;
    for (;;) {
      const pausedUntil = execution.records.note(path, PAUSED_UNTIL);
      if (pausedUntil !== undefined) effect = await this.#waitOutPause(execution, effect, pausedUntil);
      if (execution.recall(path)?.inDoubt && !mayRepeat(effect)) {
        const answer = await askAboutDoubt(execution, effect, values, await this.gate(effect, values));
        if (answer.values.resolution === 'assume_done') return answer.values.output ?? null;
        effect = await this.#reconnected(effect);
      }
      const asked = execution.records.ask(firstAsk(path));
      const gate = asked ? undefined : await this.gate(effect, values);
      if (asked || gate) ({ effect, values } = await this.#approve(execution, effect, values, gate));
      const output = await this.#send(execution, effect, values);
      if (output !== undefined) return output;
    }
  }

  /** Calls the action once. Gives nothing where the call has paused, or has left a write in doubt. */
  async #send(execution: Execution, effect: Effect, values: JsonObject): Promise<Json | undefined> {
    const { path, action, connected, timeoutMs = LIMITS.effectMs } = effect;
    const { run } = execution;
    const release = await this.#slotFor(execution, effect);
    try {
      const isWrite = classOf(action, values, connected.connection) === 'write';
      const sends = (execution.recall(path)?.sends ?? 0) + 1;
      execution.record({ path, status: 'begun', input: values, ...(isWrite && { inDoubt: true, sends }) });
      if (isWrite) await execution.save();
      let pause: { until: number; state: Json } | undefined;
      const call: ActionCall = {
        id: `${run.id}/${path}`,
        run: run.id,
        subject: `${run.program}:${run.subject}`,
        language: effect.language,
        resumed: execution.records.note(path, PAUSE_STATE),
        pause: (until, state) => {
          pause = { until, state };
        },
      };
      try {
        const output = await this.#caller.call(connected, timeoutMs, (context) => action.run(context, values, call));
        if (!pause) return output ?? null;
        execution.record({ path, status: 'waiting', inDoubt: false });
        execution.append(noteEntry(path, PAUSED_UNTIL, pause.until));
        execution.append(noteEntry(path, PAUSE_STATE, pause.state));
      } catch (error) {
        const fault = toFault(error);
        const inDoubt = isWrite && fault.uncertain;
        execution.record({ path, status: 'begun', inDoubt, error: fault.toJSON() });
        if (!inDoubt || mayRepeat(effect)) throw fault;
      }
      return undefined;
    } finally {
      release();
    }
  }

  async #waitOutPause(execution: Execution, effect: Effect, until: number): Promise<Effect> {
    const state = execution.records.note(effect.path, PAUSE_STATE) ?? null;
    await execution.sleep(until, async () => (await effect.action.isCalledBack?.(state)) ?? false);
    execution.append(noteEntry(effect.path, PAUSED_UNTIL, undefined));
    return this.#reconnected(effect);
  }

  /** After a wait, the connection's settings and policy are read again. */
  async #reconnected(effect: Effect): Promise<Effect> {
    const { space, key } = effect.connected.connection;
    return { ...effect, connected: await this.#apps.bound(space, key) };
  }

  /** Taken before a write is recorded as begun, so that a crash puts in doubt only what may really have been sent. */
  async #slotFor(execution: Execution, { connected }: Effect): Promise<() => void> {
    for (;;) {
      const release = await this.#slots.take(connected.connection.id);
      const yielded = execution.yieldIfNeeded();
      if (!yielded) return execution.hold(release);
      release();
      await yielded;
    }
  }

  /** Gives the values that were accepted. An edit that makes the call need other or more people is put to those too. */
  async #approve(
    execution: Execution,
    original: Effect,
    asked: JsonObject,
    firstGate?: AskDraft,
  ): Promise<{ effect: Effect; values: JsonObject }> {
    const { path } = original;
    if (firstGate) execution.record({ path, status: 'waiting', input: asked });
    let [gate, values] = [firstGate, asked];
    for (let round = 1; ; round++) {
      const answer = await execution.ask({ path, purpose: 'approval', round }, () => gate as AskDraft);
      const effect = await this.#accepted(original, answer);
      const accepted = answer.arguments ?? values;
      if (!execution.records.ask({ path, purpose: 'approval', round: round + 1 })) {
        gate = await this.#gateAfterEdit(effect, values, accepted);
        if (!gate) return { effect, values: accepted };
      }
      values = accepted;
    }
  }

  /** The wait may have been long: what was shown is what runs, and only where it was shown to go. */
  async #accepted(asked: Effect, answer: Answer): Promise<Effect> {
    if (answer.decision !== 'accepted') throw refusal(`The call of ${asked.name} was not made. It`, answer);
    const effect = await this.#reconnected(asked);
    const { app, connection } = effect.connected;
    const destination = app.destination(connection.settings);
    if (destination === answer.destination) return effect;
    throw new Fault(
      'destination_changed',
      `The call was approved for ${answer.destination}, but the connection now leads to ${destination}. Nothing was sent. Start a new run.`,
    );
  }

  /** The ask that edited values need, where the one that was answered was easier to satisfy. */
  async #gateAfterEdit(effect: Effect, before: JsonObject, after: JsonObject): Promise<AskDraft | undefined> {
    const needed = isDeepStrictEqual(before, after) ? undefined : await this.gate(effect, after);
    if (!needed) return undefined;
    const passed = await this.gate(effect, before);
    const isStricter =
      isEasierToSatisfy(passed?.rules ?? {}, needed.rules ?? {}) ||
      (needed.guarded && !passed?.guarded) ||
      (needed.by_policy && !passed?.by_policy);
    return isStricter
      ? { ...needed, reason: 'An approver changed the arguments, which now need this approval.' }
      : undefined;
  }
}

function mayRepeat({ idempotent, action }: Effect): boolean {
  return idempotent ?? action.idempotent ?? false;
}
