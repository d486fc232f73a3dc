import type { Origin } from '../asks/policy.ts';
import { type Clock, isoTime } from '../core/clock.ts';
import { Fault, isFault } from '../core/fault.ts';
import { asText, type Json } from '../core/json.ts';
import { LIMITS } from '../core/limits.ts';
import { type Execution, noteEntry } from '../effects/execution.ts';
import { fill } from '../parameters/given.ts';
import { Path } from '../store/journal/path.ts';
import type { PathRecord, StepRecord } from '../store/journal/records.ts';
import { childrenOf, type Step } from '../workflows/definition.ts';
import type { StepKind } from '../workflows/schema.ts';
import type { Version } from '../workflows/workflows.ts';
import {
  type Frame,
  type Mock,
  mockedFailure,
  mockedFor,
  Skip,
  type StepHandler,
  type StepHandlers,
  type StepResult,
  Stop,
} from './frame.ts';
import { backoffMs, holdsFinalFault, reopening } from './retry.ts';
import { DEADLINE, TimeLimited, timedOut } from './time-limit.ts';

export interface Invocation {
  execution: Execution;
  version: Version;
  /** What its templates read as `trigger`. */
  trigger: Json;
  origin: Origin;
  mock?: Mock;
  /** For a workflow that runs inside a step or a tool call: that one's path, and what bounds it. */
  within?: { path: Path; hasGuard?: boolean } & Pick<Frame, 'depth' | 'deadline'>;
}

const SKIPPED: StepResult = { status: 'skipped', output: null, error: null };

/** Walks a workflow's steps. It does what all kinds share: conditions, replay, retries and what a failure means. */
export class Interpreter {
  readonly #clock: Clock;
  readonly #handlers: Partial<StepHandlers> = {};

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  define(handlers: Partial<StepHandlers>): void {
    Object.assign(this.#handlers, handlers);
  }

  /** A called workflow runs in its caller's journal, so its asks are the outermost run's. */
  async runWorkflow({ execution, version, trigger, origin, mock, within }: Invocation): Promise<Json | undefined> {
    if (version.fault) throw version.fault;
    const { name, timezone, steps, output } = version.definition;
    const depth = within ? within.depth + 1 : 0;
    if (depth > LIMITS.callDepth) {
      throw new Fault(
        'too_deep',
        `Workflows and agents call each other more than ${LIMITS.callDepth} deep. Look for a cycle, or use for_each.`,
      );
    }
    const variables = { trigger, steps: {}, run: { id: execution.run.id }, workflow: { name, timezone } };
    const frame: Frame = {
      execution,
      version,
      parent: within?.path ?? Path.ROOT,
      variables,
      origin,
      mock,
      hasGuard: version.hasGuard || within?.hasGuard === true,
      depth,
      deadline: within?.deadline,
    };
    try {
      await this.runSteps(steps, frame);
    } catch (error) {
      if (error instanceof Stop) return error.output;
      throw error;
    }
    this.#setClock(frame);
    return output === undefined ? undefined : fill(output, variables);
  }

  /** Gives the output of the last step that was not skipped. */
  async runSteps(steps: readonly Step[], frame: Frame): Promise<Json> {
    let output: Json = null;
    for (const step of steps) {
      const yielded = frame.execution.yieldIfNeeded();
      if (yielded) await yielded;
      const result = await this.#runStep(step, frame, frame.parent.step(step.id));
      frame.variables.steps[step.id] = result;
      if (result.status !== 'skipped') output = result.output;
    }
    return output;
  }

  #setClock({ version, variables }: Frame): void {
    if (version.definition.readsClock) variables.now = isoTime(this.#clock.now());
  }

  async #runStep(step: Step, frame: Frame, path: Path): Promise<StepResult> {
    const { execution } = frame;
    const known = execution.recall(path);
    recallInside(step, frame);
    if (known && isSettled(known)) {
      if (known.stops) throw new Stop(known.stops === 'bare' ? undefined : known.output);
      if (known.status === 'failed' && !known.handled && known.error) throw Fault.from(known.error);
      return resultOf(known);
    }
    try {
      this.#setClock(frame);
      if (!known && step.if?.holds(frame.variables) === false) {
        execution.record({ path, status: 'skipped' });
        return SKIPPED;
      }
      const output = await (step.retry ? this.#withRetries(step, frame, path) : this.#attempt(step, frame, path));
      if (execution.recall(path)?.status !== 'completed') execution.record({ path, status: 'completed', output });
      return { status: 'completed', output, error: null };
    } catch (error) {
      if (error instanceof Skip) {
        execution.record({ path, status: 'skipped', error: error.error });
        return { ...SKIPPED, error: error.error };
      }
      // A step around a stop ends with it, and says so, since a replay must come to the same stop.
      if (error instanceof Stop)
        execution.record({
          path,
          status: 'completed',
          output: error.output ?? null,
          stops: error.output === undefined ? 'bare' : 'with_output',
        });
      if (!isFault(error)) throw error;
      execution.withdrawAsks(recordsInside(step, frame, path));
      const fault = named(error, path);
      const handled = step.continuesOnError && !isOwnStop(fault, frame);
      execution.record({ path, status: 'failed', error: fault.toJSON(), handled });
      if (!handled) throw fault;
      recallInside(step, frame);
      return { status: 'failed', output: null, error: fault.toJSON() };
    }
  }

  #attempt(step: Step, frame: Frame, path: Path): Json | Promise<Json> {
    const { execution, mock, deadline } = frame;
    const failure = mock && mockedFailure(mock, step, path);
    if (failure !== undefined) throw new Fault('app_error', asText(failure));
    const pretended = mock && step.kind !== 'action' && !('ask' in step) ? mockedFor(mock, step, path) : undefined;
    if (pretended !== undefined) return pretended;
    if (deadline && this.#clock.now() >= deadline.time && !outlastsDeadline(step, execution.recall(path)))
      throw timedOut(deadline);
    const handler = this.#handlers[step.kind] as StepHandler<StepKind>;
    if (step.timeoutMs === undefined || step.kind === 'action' || step.kind === 'code')
      return handler(step, frame, path);
    let time = execution.records.note(path, DEADLINE);
    if (time === undefined) {
      time = this.#clock.now() + step.timeoutMs;
      execution.append(noteEntry(path, DEADLINE, time));
    }
    if (deadline && deadline.time < time) return handler(step, frame, path);
    const own = { time, step: path };
    return handler(step, { ...frame, deadline: own, execution: new TimeLimited(execution, own, this.#clock) }, path);
  }

  async #withRetries(step: Step, frame: Frame, path: Path): Promise<Json> {
    const { execution } = frame;
    for (;;) {
      const { attempt = 1, until = 0 } = execution.recall(path) ?? {};
      if (!frame.mock) await execution.sleep(until);
      try {
        return await this.#attempt(step, frame, path);
      } catch (error) {
        const waitMs = isFault(error) ? backoffMs(step.retry, attempt, error) : undefined;
        if (waitMs === undefined) throw error;
        // The next attempt of an action goes on under the approval that it has.
        const inside = step.kind === 'action' ? [] : recordsInside(step, frame, path);
        if (holdsFinalFault(inside)) throw error;
        for (const entry of reopening(inside)) execution.append(entry);
        if (step.timeoutMs !== undefined) execution.append(noteEntry(path, DEADLINE, undefined));
        execution.record({
          path,
          status: 'retrying',
          error: (error as Fault).toJSON(),
          attempt: attempt + 1,
          until: this.#clock.now() + waitMs,
        });
      }
    }
  }
}

/**
 * A write in doubt is put to a person even when the time is up, since it may have happened. So a group or a call that has
 * begun is entered too, and it is the steps inside that time out.
 */
function outlastsDeadline(step: Step, record: StepRecord | undefined): boolean {
  return record !== undefined && (record.inDoubt === true || step.kind === 'call' || childrenOf(step).length > 0);
}

function isSettled({ status, handled }: StepRecord): boolean {
  // An effect records its own failure, and the step's `on_error` or `retry` may not have had its say yet.
  return status === 'completed' || status === 'skipped' || (status === 'failed' && typeof handled === 'boolean');
}

function resultOf({ status, output = null, error = null }: StepRecord): StepResult {
  return { status: status as StepResult['status'], output, error: status === 'completed' ? null : error };
}

/** The innermost step's name goes into a fault once. */
function named(fault: Fault, path: Path): Fault {
  if (fault.details?.step !== undefined) return fault;
  return new Fault(fault.code, `Step ${path}: ${fault.message}`, { details: { ...fault.details, step: path.text } });
}

/** A `stop` with an error ends its own workflow whatever is around it. To a caller it is a failure like any other. */
function isOwnStop({ code, details }: Fault, { parent }: Frame): boolean {
  if (code !== 'stopped') return false;
  // A step lies directly under another step only where that one has called its workflow.
  for (
    let path = Path.parse(String(details?.step));
    path.parent && path.parent.text !== parent.text;
    path = path.parent
  )
    if (!path.isItem && !path.parent.isItem) return false;
  return true;
}

/** Later steps may read those inside a branch. Any that has not run, as in a branch not taken, reads as skipped. */
function recallInside(step: Step, frame: Frame): void {
  if (step.kind !== 'branches' && step.kind !== 'parallel') return;
  for (const child of childrenOf(step)) {
    const known = frame.execution.recall(frame.parent.step(child.id));
    frame.variables.steps[child.id] = known && isSettled(known) ? resultOf(known) : SKIPPED;
    recallInside(child, frame);
  }
}

/**
 * The step's own asks, and the records of everything inside it. The steps of its branches have paths beside its own,
 * so those are found by their ids.
 */
function recordsInside(step: Step, { execution, parent }: Frame, path: Path): PathRecord[] {
  const inBranches = (outer: Step): Path[] =>
    (outer.kind === 'for_each' ? [] : childrenOf(outer)).flatMap((child) => [
      parent.step(child.id),
      ...inBranches(child),
    ]);
  return execution.records
    .within(path, ...inBranches(step))
    .map((record) => (record.path.text === path.text ? { path, asks: record.asks } : record));
}
