import type * as Result from '../../catalogue/results/index.ts';
import { Fault, isFault } from '../../core/fault.ts';
import type { Json, JsonObject } from '../../core/json.ts';
import { asText, isObject } from '../../core/json.ts';
import { shorten } from '../../core/shorten.ts';
import { didYouMean } from '../../core/suggest.ts';
import type { NewRun } from '../../engine/engine.ts';
import type { Mock } from '../../engine/frame.ts';
import type { WorkflowInput } from '../../engine/programs.ts';
import type { LoadedRun } from '../../engine/waiters.ts';
import { allSteps } from '../../workflows/definition.ts';
import { variablesOutsideRun } from '../../workflows/outside-run.ts';
import { fillReply } from '../../workflows/reply.ts';
import { chosenTrigger, triggerName } from '../../workflows/trigger.ts';
import type { Call } from '../call.ts';
import { type Draft, draftOf, refuseErrors } from '../testing/draft.ts';
import { type Abridge, abridgerOf } from './abridged.ts';
import { type Start, startData } from './start.ts';

const REPLY_CHARACTERS = 2_000;

export interface PlannedRun {
  newRun: NewRun;
  title: string;
  /** That of a published version. A draft is always in the current one. */
  language?: number;
  /** For a mocked run: gives the fields that show what its webhook would reply. */
  replyTo?(run: LoadedRun): Promise<Partial<Result.Run>>;
  abridge?: Abridge;
  note?: string;
}

/** A run of a workflow's draft in which nothing is written. */
export async function mockedRun(id: string, start: Start, outputs: JsonObject, call: Call): Promise<PlannedRun> {
  const { services, space } = call;
  const draft = await draftOf(id, call);
  refuseErrors(draft, call);
  const { definition } = draft.checked;
  const ids = allSteps(definition.steps).map((step) => step.id);
  const stray = Object.keys(outputs).find((name) => !ids.includes(name.replace(/([[/].*|#error)$/, '')));
  if (stray !== undefined)
    throw new Fault('invalid_request', `mock names "${stray}", which is not a step.${didYouMean(stray, ids)}`);
  const examples = await services.workflows.examples(space, draft.workflow.key);
  const chosen = chosenTrigger(definition, start.trigger);
  const sample = chosen.type === 'app' ? (examples.get(triggerName(chosen)) as JsonObject | undefined) : undefined;
  const lacksEvent = chosen.type === 'app' && (start.input ?? sample) === undefined;
  const declared = draft.checked.uses.find((use) => use.id === triggerName(chosen))?.output;
  const input = start.input ?? sample ?? (isObject(declared) ? declared : undefined);
  const trigger = startData(definition, chosen, { ...start, input }, services.clock.now());
  const newRun = await newMockedRun(draft, trigger, { outputs }, call);
  const { compiledReply: reply } = chosen;
  const waits = chosen.type === 'webhook' && chosen.respond === 'when_finished';
  const replyTo = async ({ run, records }: LoadedRun): Promise<Partial<Result.Run>> => {
    if (!reply || (waits && run.state !== 'completed')) return {};
    const output = waits ? ((await services.runs.data.outputOf(run, records)) ?? null) : undefined;
    try {
      const filled = await fillReply(reply, {
        ...variablesOutsideRun(definition, trigger, services.clock.now()),
        output,
      });
      return { reply: { ...filled, body: filled.body && shorten(filled.body, REPLY_CHARACTERS) } };
    } catch (error) {
      if (!isFault(error)) throw error;
      return { note: `The webhook's reply cannot be made, so its sender would get an error. ${error.message}` };
    }
  };
  const note = lacksEvent ? "The trigger's event is made up. Pass a real one as input." : undefined;
  return { newRun, title: definition.name, replyTo, abridge: abridgerOf(draft.checked), note };
}

export async function newMockedRun(
  { version }: Draft,
  trigger: Json,
  given: Partial<Mock>,
  { services, principal }: Call,
): Promise<NewRun> {
  const { space, key, source, bindings } = version;
  const examples = Object.fromEntries(await services.workflows.examples(space, key));
  const input: WorkflowInput = { trigger, mock: { outputs: {}, ...given, examples, source, bindings } };
  return {
    space,
    program: 'workflow',
    subject: key,
    version: null,
    cause: 'mock',
    started_by: principal.personId,
    input,
  };
}

/**
 * Explains a mocked run that failed for lack of a value which only the real app would have given. That is not a mistake
 * in the workflow, and adding a fallback for it would hide real ones.
 */
export function mockNote({ error, steps }: Result.Run, outputs: JsonObject): string | undefined {
  const path = error?.code === 'missing_value' ? asText(error.details?.path ?? '') : '';
  const id = /^steps\.([\w-]+)\.output/.exec(path)?.[1];
  const isMocked = steps.some((step) => step.would_send && step.id.split('/').at(-1) === id);
  if (id === undefined || !isMocked || id in outputs) return undefined;
  return `${id} was not sent, and its example output lacks that value. Give the reply that you expect as mock.${id}.`;
}
