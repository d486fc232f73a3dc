import { type Clock, isoTime, parseDuration } from '../../core/clock.ts';
import { readIsoDate } from '../../core/dates.ts';
import { Fault } from '../../core/fault.ts';
import { asText, isObject, type Json, type JsonObject, quote } from '../../core/json.ts';
import { LIMITS } from '../../core/limits.ts';
import { fill } from '../../parameters/given.ts';
import type { Path } from '../../store/journal/path.ts';
import { allSteps, type Step } from '../../workflows/definition.ts';
import { triggerData } from '../../workflows/trigger.ts';
import type { Workflows } from '../../workflows/workflows.ts';
import { type Frame, type StepHandlers, Stop } from '../frame.ts';
import type { Interpreter } from '../interpreter.ts';

interface Parts {
  interpreter: Interpreter;
  workflows: Workflows;
  clock: Clock;
}

type FlowKind = 'set' | 'branches' | 'parallel' | 'for_each' | 'delay' | 'call' | 'stop';

/** What a step decided when it began. It is decided once, since the clock and the live versions move on. */
function decided<T extends Json>({ execution }: Frame, path: Path, decide: () => T): T {
  const known = execution.recall(path)?.input;
  if (known !== undefined) return known as T;
  const input = decide();
  execution.record({ path, status: 'begun', input });
  return input;
}

/** Every task has run to its end. Of several that failed, the first in the source speaks, as on any replay. */
function outputsOf<T>(results: PromiseSettledResult<T>[]): T[] {
  const reasons = results.flatMap((result) => (result.status === 'rejected' ? [result.reason] : []));
  if (reasons.length > 0) throw reasons.find((reason) => !(reason instanceof Stop)) ?? reasons[0];
  return results.map((result) => (result as PromiseFulfilledResult<T>).value);
}

export function flowSteps(parts: Parts): Pick<StepHandlers, FlowKind> {
  const { interpreter, clock } = parts;
  return {
    set: (step, frame) => fill(step.value, frame.variables),

    async branches({ arms }, frame, path) {
      const branch = decided(frame, path, () => arms.findIndex((arm) => arm.if?.holds(frame.variables) ?? true));
      const arm = arms[branch];
      return arm ? { branch, output: await interpreter.runSteps(arm.steps, frame) } : { branch: null, output: null };
    },

    async parallel({ arms }, frame, path) {
      decided(frame, path, () => arms.length);
      return outputsOf(await frame.execution.together(arms.map((arm) => () => interpreter.runSteps(arm.steps, frame))));
    },

    for_each: (step, frame, path) => loop(interpreter, step, frame, path),

    async delay(step, frame, path) {
      const { execution, variables, mock } = frame;
      let until = execution.recall(path)?.input as number | undefined;
      if (until === undefined) {
        until = endOfDelay(step, variables, clock.now());
        execution.record({
          path,
          status: 'waiting',
          input: until,
          until,
          mocked: mock && { would_wait_until: isoTime(until) },
        });
      }
      if (!mock) await execution.sleep(until);
      return { until: isoTime(until) };
    },

    call: (step, frame, path) => call(parts, step, frame, path),

    stop({ output, error }, { variables }) {
      if (error !== undefined) throw new Fault('stopped', asText(fill(error, variables)));
      throw new Stop(output === undefined ? undefined : fill(output, variables));
    },
  };
}

async function loop(interpreter: Interpreter, step: Step<'for_each'>, frame: Frame, path: Path): Promise<Json> {
  const { execution, variables } = frame;
  const items = decided(frame, path, () => {
    const value = fill(step.items, variables);
    if (!Array.isArray(value))
      throw new Fault('template_error', `items must be a list, and is ${quote(value)}. Point it at a list.`);
    if (value.length <= LIMITS.loopItems) return value;
    throw new Fault(
      'too_large',
      `A loop takes at most ${LIMITS.loopItems} items, and this has ${value.length}. Split the list.`,
    );
  });
  const results: PromiseSettledResult<Json>[] = [];
  const inside = allSteps(step.steps);
  let next = 0;
  let isEnding = false;
  // Each task has a copy of what the steps above gave, so that an item costs nothing for each of them.
  const task = async (): Promise<void> => {
    const steps = { ...variables.steps };
    for (let index = next++; index < items.length; index = next++) {
      const parent = path.item(index);
      // After a failure no item begins, but one that began before a restart is still seen through.
      if (isEnding && !execution.recall(parent.step(step.steps[0]?.id ?? ''))) continue;
      // Code can read any step, and must not see what an earlier item left behind.
      for (const { id } of inside) delete steps[id];
      const position = {
        index: index + 1,
        index0: index,
        first: index === 0,
        last: index === items.length - 1,
        length: items.length,
      };
      const inner = { ...variables, steps, [step.as]: items[index], loop: position };
      try {
        const last = await interpreter.runSteps(step.steps, { ...frame, parent, variables: inner });
        results[index] = { status: 'fulfilled', value: step.output === undefined ? last : fill(step.output, inner) };
      } catch (reason) {
        results[index] = { status: 'rejected', reason };
        isEnding = true;
      }
    }
  };
  await execution.together(Array.from({ length: Math.min(step.concurrency, items.length) }, () => task));
  return outputsOf(results);
}

function endOfDelay(step: Step<'delay'>, variables: object, now: number): number {
  const value = fill(step.for ?? step.until, variables);
  const length = step.for === undefined ? undefined : parseDuration(value);
  const date = step.until === undefined ? undefined : readIsoDate(value);
  if (length !== undefined) return now + length;
  if (date?.hasZone) return date.time;
  const wanted =
    step.for === undefined
      ? 'a time with its zone, such as 2027-03-01T09:00:00Z'
      : 'a duration with its unit, such as 30s or 3d';
  throw new Fault('template_error', `The delay came to ${quote(value)}. It needs ${wanted}.`);
}

async function call(
  { interpreter, workflows, clock }: Parts,
  step: Step<'call'>,
  frame: Frame,
  path: Path,
): Promise<Json> {
  const { execution, version: caller, origin, mock, hasGuard, depth, deadline } = frame;
  const key = caller.bindings.steps[step.id]?.target ?? '';
  const live = execution.recall(path)?.input === undefined ? await workflows.bound(caller.space, key) : undefined;
  const { version, trigger } = decided(frame, path, (): JsonObject => {
    const input = fill(step.input, frame.variables);
    if (!isObject(input)) throw new Fault('template_error', `input must be an object, and is ${quote(input)}.`);
    return {
      workflow: key,
      version: live?.number,
      trigger: live && triggerData(live.definition.trigger, input, clock.now()),
    };
  });
  const called = await workflows.version(caller.space, key, version as number);
  // The mock's ids and examples are those of the calling workflow. A path still reaches a step in here.
  const inner = mock && {
    outputs: Object.fromEntries(Object.entries(mock.outputs).filter(([name]) => name.includes('/'))),
    examples: {},
  };
  const within = { path, hasGuard, depth, deadline };
  return (
    (await interpreter.runWorkflow({
      execution,
      version: called,
      trigger: trigger ?? null,
      origin,
      mock: inner,
      within,
    })) ?? null
  );
}
