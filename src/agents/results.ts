import { isDeepStrictEqual } from 'node:util';
import type { Answer } from '../asks/ask.ts';
import { Fault } from '../core/fault.ts';
import type { Json, JsonObject } from '../core/json.ts';
import { LIMITS } from '../core/limits.ts';
import { shorten } from '../core/shorten.ts';
import { lastAnswerOf, lastApprovalOf } from '../effects/effect.ts';
import { defineNote } from '../store/journal/entries.ts';
import { Path } from '../store/journal/path.ts';
import type { RecordsView, StepRecord } from '../store/journal/records.ts';
import type { Runs } from '../store/runs/runs.ts';
import type { CallState, ToolCall, ToolResult } from './messages.ts';
import { withoutPins } from './pins.ts';

/** Why a turn ended while some of its tool calls had no result. */
export type Interruption = 'superseded' | 'cancelled' | 'failed';

const CAUSES: Record<Interruption, string> = {
  superseded: 'a new message came first. A message is not an approval: call again if this is still wanted',
  cancelled: 'the turn was cancelled',
  failed: 'the turn failed',
};
const OWN_STATES: readonly string[] = ['rejected', 'expired', 'outcome_unknown'] satisfies CallState[];

/** What the model was told of a call. A replay takes it from the journal. */
export const RESULT = defineNote<ToolResult>('result');

/** The arguments that the model asked for, kept so that it can be told when a person has changed them. */
export const REQUESTED = defineNote<JsonObject>('requested');

/** The call's pins, which the model must not learn from being told of such a change. */
export const PINS = defineNote<JsonObject>('pins');

/** A turn's run, with all that it has recorded on disk. */
export interface RecordedTurn {
  id: string;
  records: RecordsView;
  runs: Runs;
}

/** The writes that a call has sent: its own, or those of its workflow's steps. */
async function writesOf(call: ToolCall, { id, records, runs }: RecordedTurn): Promise<StepRecord[]> {
  const path = Path.parse(call.path);
  const steps: StepRecord[] = [];
  await runs.journals.visitSteps(id, records, (step) => {
    if (step.path.text === path.text || step.path.isInside(path)) steps.push(step);
  });
  return steps.filter(({ sends }) => sends);
}

function stoppedResult(call: ToolCall, state: CallState, error: string, writes: readonly StepRecord[]): ToolResult {
  const done = writes
    .filter(({ status }) => status === 'completed')
    .map(({ path }) => path.relativeTo(Path.parse(call.path)));
  const isUnknown = writes.some(({ inDoubt }) => inDoubt);
  const output: JsonObject = {
    status: isUnknown ? 'outcome_unknown' : state,
    error,
    writes_already_done: done.length > 0 ? done : undefined,
    note: isUnknown ? 'A write was sent and may have gone through. Check before you repeat it.' : undefined,
  };
  return {
    kind: 'result',
    call: call.id,
    state: output.status as CallState,
    output: shorten(output, LIMITS.resultCharacters),
  };
}

/** The only operations that an agent has as tools. Their input differs from the operations', so none is suggested. */
const LOOKUP_TOOLS = ['resolve_parameters', 'list_parameter_options'];

/** The message with its next steps. One that the agent cannot take itself is left to its user. */
function wordedForAgent({ message, next = [] }: Fault): string {
  const steps = next.map((step) =>
    'call' in step && LOOKUP_TOOLS.includes(step.call)
      ? `To ${step.to}, call your tool ${step.call}.`
      : `To ${step.to}, ask the user: you have no tool for that.`,
  );
  return [message, ...steps].join(' ');
}

/** The result of a call that has ended. */
export async function resultOf(call: ToolCall, outcome: Json | Fault, turn: RecordedTurn): Promise<ToolResult> {
  return Object.assign(await toldOf(call, outcome, turn), { decided: await decisionOn(call, turn) });
}

async function decisionOn(call: ToolCall, { records, runs: { data } }: RecordedTurn): Promise<ToolResult['decided']> {
  const last = lastApprovalOf(records, Path.parse(call.path));
  if (last?.answer === undefined) return undefined;
  const read = async (key: keyof Answer): Promise<Json> => data.load(await data.member(last.answer, key));
  const [by, decision] = [await read('by'), await read('decision')];
  const isDecided = decision === 'accepted' || decision === 'rejected';
  return isDecided && typeof by === 'string' ? { ask: last.id, by, decision } : undefined;
}

/** What the model is told of a call that has ended. */
async function toldOf(call: ToolCall, outcome: Json | Fault, turn: RecordedTurn): Promise<ToolResult> {
  if (outcome instanceof Fault) {
    const state = OWN_STATES.includes(outcome.code) ? (outcome.code as CallState) : 'failed';
    return stoppedResult(call, state, wordedForAgent(outcome), await writesOf(call, turn));
  }
  const path = Path.parse(call.path);
  const asked = turn.records.note(path, REQUESTED);
  const approved = asked && ((await turn.runs.data.load(lastAnswerOf(turn.records, path))) as Answer | null);
  const isEdited = approved && !isDeepStrictEqual(approved.arguments, asked);
  const output = isEdited
    ? {
        edited_by: approved.by,
        ran_with: withoutPins(approved.arguments ?? {}, turn.records.note(path, PINS) ?? {}),
        output: outcome,
      }
    : outcome;
  return { kind: 'result', call: call.id, state: 'completed', output: shorten(output, LIMITS.resultCharacters) };
}

/**
 * The result of a call that was open when its turn ended. It says "not run" only where the journal shows that, so
 * without the journal, which retention may have removed, the outcome is unknown.
 */
export async function interruptedResult(
  call: ToolCall,
  cause: Interruption,
  turn: RecordedTurn | undefined,
): Promise<ToolResult> {
  if (!turn) return stoppedResult(call, 'outcome_unknown', 'The record of this call is gone.', []);
  const { status, output, error } = turn.records.step(Path.parse(call.path)) ?? {};
  if (status === 'completed') return resultOf(call, await turn.runs.data.load(output), turn);
  if (status === 'failed' && error) return resultOf(call, Fault.from(error), turn);
  const writes = await writesOf(call, turn);
  const progress = writes.length > 0 ? 'The call was stopped part-way' : 'The call was not run';
  return stoppedResult(call, cause, `${progress}: ${CAUSES[cause]}.`, writes);
}
