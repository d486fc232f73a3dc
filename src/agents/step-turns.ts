// The turn of an `agent` step as entries of a transcript: what its journal has, and what of that its session still lacks.
import type { FileValue } from '../core/files.ts';
import { digest } from '../core/ids.ts';
import { type Json, quote, stringifyJson } from '../core/json.ts';
import { Path } from '../store/journal/path.ts';
import type { RunRow } from '../store/schema/runs.ts';
import { callsOf, type ModelReply, type ToolResult, type TranscriptEntry, type UserMessage } from './messages.ts';
import { REPLY } from './replies.ts';
import { type Interruption, interruptedResult, RESULT, type RecordedTurn } from './results.ts';

/** `position` is the length of the conversation when the step began. */
export type StepSession = { id: string; name: string; position: number };

/** What an `agent` step records as its input. */
export type BegunTurn = { agent: string; version: number; text: string; files?: FileValue[]; session?: StepSession };

export interface StepTurn {
  message: UserMessage;
  rounds: { reply: ModelReply; results: ToolResult[] }[];
}

/** The same parts give the same id, by which a transcript shows what it already has. */
function messageId(...parts: Json[]): string {
  return `msg_${digest(stringifyJson(parts)).slice(0, 26)}`;
}

/** The turn as far as it has got. A call that is still open is told as ended by `cause`. */
export async function readStepTurn(
  run: RunRow,
  recorded: RecordedTurn,
  path: Path,
  { text, version, files }: BegunTurn,
  cause: Interruption,
): Promise<StepTurn> {
  const { records } = recorded;
  // A retry on another version may begin the step afresh, which is another turn.
  const id = messageId(run.id, path.text, records.step(path)?.startedAt ?? 0);
  const given = files?.length ? files : undefined;
  const turn: StepTurn = { message: { kind: 'user', id, text, by: run.started_by, version, given }, rounds: [] };
  for (;;) {
    const reply = records.note(path.step('reply').item(turn.rounds.length), REPLY);
    if (!reply) return turn;
    const results = callsOf(reply).map(
      (call) => records.note(Path.parse(call.path), RESULT) ?? interruptedResult(call, cause, recorded),
    );
    turn.rounds.push({ reply, results: await Promise.all(results) });
  }
}

/**
 * The entries that bring a transcript up to date with a turn. `added` is all that it has gained since the turn began, which
 * has the first part of a turn that failed and was retried.
 */
export async function entriesToAdd(
  { message, rounds }: StepTurn,
  added: AsyncIterable<{ entry: TranscriptEntry }>,
): Promise<TranscriptEntry[]> {
  /** The results that follow each message and reply, by its id. */
  const told = new Map<string, Map<string, string>>();
  let last = '';
  for await (const { entry } of added) {
    if (entry.kind === 'result') told.get(last)?.set(entry.call, entry.state);
    else {
      last = entry.id;
      told.set(last, new Map());
    }
  }
  const known = rounds.filter(({ reply }) => told.has(reply.id));
  const fresh = rounds.slice(known.length).flatMap(({ reply, results }) => [reply, ...results]);
  if (known.length === 0 && !told.has(message.id)) return [message, ...fresh];

  // A call has only one result, so one that was told as stopped and has since ended is put right in words.
  const corrections = known.flatMap(({ reply, results }) =>
    results.flatMap(({ call, state }) =>
      told.get(reply.id)?.get(call) === state ? [] : ` Its call ${call} has since ended as ${state}.`,
    ),
  );
  const isCorrected = corrections.length === 0 || told.has(messageId(message.id, corrections));
  const isAdjacent = last === (known.at(-1)?.reply ?? message).id;
  if (isCorrected && (isAdjacent || fresh.length === 0)) return fresh;
  const id = messageId(message.id, isCorrected ? known.length : corrections);
  const text = `[The turn for the earlier message ${quote(message.text)} was tried again, and goes on here.${corrections.join('')}]`;
  return [{ ...message, id, text, given: undefined }, ...fresh];
}
