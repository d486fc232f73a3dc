import { isDeepStrictEqual } from 'node:util';
import { Fault } from '../core/fault.ts';
import type { Json, JsonObject } from '../core/json.ts';
import { LIMITS } from '../core/limits.ts';
import { shorten } from '../core/shorten.ts';
import { lastAnswerOf } from '../effects/effect.ts';
import { defineNote } from '../store/journal/entries.ts';
import { Path } from '../store/journal/path.ts';
import { Records, type RecordsView, type StepRecord } from '../store/journal/records.ts';
import type { CallState, ToolCall, ToolResult } from './messages.ts';

/** Why a turn ended while calls were open. */
export type Interruption = 'superseded' | 'cancelled' | 'failed';

const CAUSES: Record<Interruption, string> = {
  superseded: 'a new message came first. A message is not an approval: call again if this is still wanted',
  cancelled: 'the turn was cancelled',
  failed: 'the turn failed',
};
const OWN_STATES: readonly string[] = ['rejected', 'expired', 'outcome_unknown'] satisfies CallState[];

/** The arguments that the model asked for, kept so that it can be told when a person has changed them. */
export const REQUESTED = defineNote<JsonObject>('requested');

/** The writes that a call has sent: its own, or those of its workflow's steps. */
function writesOf({ path }: ToolCall, records: RecordsView): StepRecord[] {
  return records.within(Path.parse(path)).flatMap(({ step }) => (step?.sends ? step : []));
}

function stoppedResult(call: ToolCall, state: CallState, error: string, records: RecordsView): ToolResult {
  const writes = writesOf(call, records);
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

/** An agent has only its own tools, so a next step that takes an operation or a command is left to its user. */
function wordedForAgent({ message, next = [] }: Fault): string {
  return [message, ...next.map(({ to }) => `To ${to}, ask the user: you have no tool for that.`)].join(' ');
}

/** What the model is told of a call that has ended. */
export function resultOf(call: ToolCall, outcome: Json | Fault, records: RecordsView): ToolResult {
  if (outcome instanceof Fault) {
    const state = OWN_STATES.includes(outcome.code) ? (outcome.code as CallState) : 'failed';
    return stoppedResult(call, state, wordedForAgent(outcome), records);
  }
  const path = Path.parse(call.path);
  const approved = lastAnswerOf(records, path);
  const asked = records.note(path, REQUESTED);
  const isEdited = asked !== undefined && approved && !isDeepStrictEqual(approved.arguments, asked);
  const output = isEdited ? { edited_by: approved.by, ran_with: approved.arguments, output: outcome } : outcome;
  return { kind: 'result', call: call.id, state: 'completed', output: shorten(output, LIMITS.resultCharacters) };
}

/**
 * The result of a call that was open when its turn ended. It says "not run" only where the journal shows that, so
 * without the journal, which retention may have removed, the outcome is unknown.
 */
export function interruptedResult(call: ToolCall, cause: Interruption, records: Records | undefined): ToolResult {
  if (!records) return stoppedResult(call, 'outcome_unknown', 'The record of this call is gone.', new Records());
  const { status, output = null, error } = records.step(Path.parse(call.path)) ?? {};
  if (status === 'completed') return resultOf(call, output, records);
  if (status === 'failed' && error) return resultOf(call, Fault.from(error), records);
  const progress = writesOf(call, records).length > 0 ? 'The call was stopped part-way' : 'The call was not run';
  return stoppedResult(call, cause, `${progress}: ${CAUSES[cause]}.`, records);
}
