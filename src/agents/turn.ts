import { addUsage, type Usage } from '../apps/builtin/models/request.ts';
import { Fault } from '../core/fault.ts';
import { parseJson } from '../core/json.ts';
import type { Program } from '../engine/engine.ts';
import { timerIfStopped } from '../engine/programs.ts';
import { Path } from '../store/journal/path.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Change } from '../store/store.ts';
import type { Agents } from './agents.ts';
import { CHAT_INSTRUCTIONS } from './chat.ts';
import type { TranscriptEntry } from './messages.ts';
import { isInChat } from './sessions.ts';

/**
 * The input of a `turn` run. It answers the session's entry at `position`, together with the messages just before it
 * where `messages` is more than 1.
 */
export type TurnInput = { position: number; messages?: number };

/**
 * The attachments to send to the model. Those of a message that got no reply are left out: they may be why it failed,
 * and would then fail every later turn too.
 */
function filesOf(history: readonly TranscriptEntry[]): string[] {
  return history.flatMap((entry, index) =>
    entry.kind === 'user' && history[index + 1]?.kind !== 'user' ? (entry.files ?? []) : [],
  );
}

/** One turn of a session. What it adds to the transcript is committed with its journal, so the two never disagree. */
export function turnProgram(agents: Agents, infra: Infrastructure): Program {
  const { sessions, transcripts, files, queue } = agents;
  return {
    async run(execution, input) {
      const { space, subject, version, session_id } = execution.run;
      const session = await sessions.get(session_id as string);
      if (!session) throw new Fault('not_found', 'The session has been deleted. Start another one.');
      const { id } = session;
      const agent = await agents.version(space, subject, version as number);
      let position = await transcripts.length(id);
      let usage = session.usage === null ? undefined : parseJson<Usage>(session.usage);
      const charge = (added: Usage): Change[] => {
        usage = addUsage(usage, added);
        return [sessions.setUsage(id, usage)];
      };
      const context = { execution, agent, depth: 0, charge };
      const turn = { session: id, input: input as TurnInput, parent: Path.ROOT };
      const { text } = await agents.summaries.within(context, turn, async (earlier) =>
        agents.converse(context, {
          ...earlier,
          parent: Path.ROOT,
          setting: isInChat(id) ? CHAT_INSTRUCTIONS : undefined,
          files: await files.read({ id, space }, filesOf(earlier.history)),
          textStream: (replyId) => transcripts.textStream(id, execution.run.id, replyId),
          storeEntry(entry) {
            const kept = transcripts.append(id, ++position, entry);
            return entry.kind === 'reply' ? [...kept, ...charge(entry.usage), transcripts.dropPartial(id)] : kept;
          },
        }),
      );
      return { text };
    },
    changesFor: (run) => [
      ...sessions.changesForTurn(run),
      ...timerIfStopped(infra, run),
      ...(run.state === 'completed' ? queue.wake(run.session_id as string) : []),
    ],
  };
}
