// The conversations of `agent` steps that have a `session` key.
//
// A step's turn runs in its workflow's journal, like any other of its steps. It sees the conversation as it was when the step
// began, and is added to it whole once it has ended. So runs with the same key never wait for each other or mix their turns.
import { addUsage, type Usage } from '../apps/builtin/models/request.ts';
import { digest, newId } from '../core/ids.ts';
import { type Json, parseJson, stringifyJson } from '../core/json.ts';
import { noteEntry } from '../effects/execution.ts';
import { defineNote } from '../store/journal/entries.ts';
import type { Path } from '../store/journal/path.ts';
import { retryOnConflict, type Store } from '../store/store.ts';
import type { Files } from '../store/values/files.ts';
import type { Agents } from './agents.ts';
import type { ConversationResult } from './conversation.ts';
import { MessageKey } from './message-keys.ts';
import type { TranscriptEntry, UserMessage } from './messages.ts';
import { filesNamedIn, type openingMessage } from './opening.ts';
import { STEP_SESSION } from './sessions.ts';
import type { AgentContext } from './tool.ts';

/** `position` is the length of the conversation when the step began. */
export type StepSession = { id: string; name: string; position: number };

const NAME_CHARACTERS = 200;

/** The tokens of a turn's summaries and called agents. They wait in the journal until the turn is added to its session. */
const CHARGED = defineNote<Usage>('charged');

export class StepSessions {
  readonly #store: Store;
  readonly #agents: Agents;
  readonly #files: Files;

  constructor(store: Store, agents: Agents, files: Files) {
    this.#store = store;
    this.#agents = agents;
    this.#files = files;
  }

  /** A key belongs to one workflow and one agent, so that no other workflow can read the conversation by guessing it. */
  async find(space: string, workflow: string, agent: string, key: string): Promise<StepSession> {
    const id = `${STEP_SESSION}${digest(stringifyJson([space, workflow, agent, key])).slice(0, 32)}`;
    const name = `${workflow}: ${key.replace(/[\p{Cc}\p{Cs}]/gu, ' ')}`.slice(0, NAME_CHARACTERS).toWellFormed();
    return { id, name, position: await this.#agents.transcripts.length(id) };
  }

  async converse(
    running: AgentContext,
    parent: Path,
    session: StepSession,
    { message, files }: ReturnType<typeof openingMessage>,
  ): Promise<ConversationResult> {
    const { execution, agent } = running;
    const context: AgentContext = {
      ...running,
      charge(usage) {
        execution.append(noteEntry(parent, CHARGED, addUsage(execution.records.note(parent, CHARGED), usage)));
        return [];
      },
    };
    const held = this.#files.of({ id: session.id, space: agent.space });
    const turn = { session: session.id, input: { position: session.position, messages: 0 }, parent };
    const ended = await this.#agents.summaries.within(context, turn, async (earlier) => {
      // The run needs the files of earlier turns, which only the session holds.
      const noted = await filesNamedIn(earlier.summary ?? '', this.#files, held);
      const shared = held.share([earlier.history as Json, noted], execution.run.id);
      if (shared.length > 0) await this.#store.commit(shared);
      return this.#agents.converse(context, { ...earlier, parent, history: [...earlier.history, message], files });
    });
    const given = [...files.values()].flatMap(({ file }) => file ?? []);
    const said: UserMessage = {
      kind: 'user',
      id: newId('msg'),
      text: message.text,
      by: execution.run.started_by,
      version: agent.number,
      given: given.length > 0 ? given : undefined,
    };
    await execution.save();
    await this.#append(context, parent, session, [said, ...ended.entries]);
    return ended;
  }

  /** The step may be replayed after this, so the turn is stored under a key. */
  #append(
    { execution, agent }: AgentContext,
    path: Path,
    { id, name }: StepSession,
    entries: TranscriptEntry[],
  ): Promise<void> {
    const { sessions, transcripts } = this.#agents;
    const by = execution.run.started_by;
    const key = new MessageKey(this.#store, id, `${execution.run.id} ${path.text}`, { by, text: '' });
    return retryOnConflict(async () => {
      if (await key.earlier()) return;
      const stored = await sessions.get(id);
      const created = stored ? undefined : sessions.create(agent, { id, name, type: 'workflow', by });
      const session = stored ?? (created?.session as NonNullable<typeof stored>);
      const length = await transcripts.length(id);
      let usage = session.usage === null ? undefined : parseJson<Usage>(session.usage);
      for (const entry of entries) if (entry.kind === 'reply') usage = addUsage(usage, entry.usage);
      const charged = execution.records.note(path, CHARGED);
      if (charged) usage = addUsage(usage, charged);
      await this.#store.commit([
        // A summary that was stored just as an earlier session with this id was deleted must not pass to this one.
        ...(created ? [created.change, this.#agents.summaries.delete(id)] : []),
        ...sessions.update(session, { usage: usage && stringifyJson(usage) }),
        ...entries.flatMap((entry, index) => transcripts.append(id, length + index + 1, entry)),
        ...execution.files.share(entries as Json, id),
        ...this.#agents.artifacts.addFrom(id, entries),
        ...sessions.turnEnded(`${id} ${length + entries.length}`),
        ...key.remember(),
      ]);
    });
  }
}
