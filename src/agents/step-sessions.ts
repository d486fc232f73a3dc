// The conversations of `agent` steps that have a `session` key.
//
// A step's turn runs in its workflow's journal, like any other of its steps. It sees the conversation as it was when the step
// began, and is added to it once it has ended, well or not. So runs with the same key never wait for each other.
//
// Until then it has a row in `open_turns`. A run that is cancelled, or fails as a whole, never returns to its step. Its turn is
// added by a timer, or by the session's next turn if that comes first.
import { addUsage, type Usage } from '../apps/builtin/models/request.ts';
import { isFault } from '../core/fault.ts';
import { digest } from '../core/ids.ts';
import { type Json, parseJson, stringifyJson } from '../core/json.ts';
import { noteEntry } from '../effects/execution.ts';
import { RUN_STOPPED_TIMER } from '../engine/programs.ts';
import { defineNote } from '../store/journal/entries.ts';
import { Path } from '../store/journal/path.ts';
import type { RecordsView } from '../store/journal/records.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Runs } from '../store/runs/runs.ts';
import { isFinished } from '../store/runs/states.ts';
import { stateOfRun } from '../store/runs/subqueries.ts';
import type { RunRow } from '../store/schema/runs.ts';
import { type Change, retryOnConflict, type Store } from '../store/store.ts';
import type { Agents } from './agents.ts';
import type { ConversationResult } from './conversation.ts';
import { filesNamedIn, type openingMessage } from './opening.ts';
import { STEP_SESSION } from './sessions.ts';
import { type BegunTurn, entriesToAdd, readStepTurn, type StepSession } from './step-turns.ts';
import type { AgentContext } from './tool.ts';

type TurnKey = { run_id: string; path: string };

const NAME_CHARACTERS = 200;

/** The step has begun a turn of a session. */
export const IN_SESSION = defineNote<true>('in-session');

export class StepSessions {
  readonly #store: Store;
  readonly #agents: Agents;
  readonly #runs: Runs;

  constructor({ store, dispatch }: Infrastructure, agents: Agents, runs: Runs) {
    this.#store = store;
    this.#agents = agents;
    this.#runs = runs;
    dispatch.handle(RUN_STOPPED_TIMER, (id) => this.#addStopped('run_id', id));
  }

  /** A key belongs to one workflow and one agent, so that no other workflow can read the conversation by guessing it. */
  async find(space: string, workflow: string, agent: string, key: string): Promise<StepSession> {
    const id = `${STEP_SESSION}${digest(stringifyJson([space, workflow, agent, key])).slice(0, 32)}`;
    const name = `${workflow}: ${key.replace(/[\p{Cc}\p{Cs}]/gu, ' ')}`.slice(0, NAME_CHARACTERS).toWellFormed();
    await this.#addStopped('session_id', id);
    return { id, name, position: await this.#agents.transcripts.length(id) };
  }

  async converse(
    running: AgentContext,
    parent: Path,
    session: StepSession,
    { message, files }: ReturnType<typeof openingMessage>,
  ): Promise<ConversationResult> {
    const { execution, agent } = running;
    const context: AgentContext = { ...running, charge: await this.#open(running, parent, session) };
    const held = this.#runs.files.of({ id: session.id, space: agent.space });
    const turn = { session: session.id, input: { position: session.position, messages: 0 }, parent };
    const add = async (hasSucceeded: boolean): Promise<void> => {
      await execution.save();
      await retryOnConflict(async () =>
        this.#store.commit(await this.#ending(execution.run, execution.records, parent, hasSucceeded)),
      );
    };
    let ended: ConversationResult;
    try {
      ended = await this.#agents.summaries.within(context, turn, async (earlier) => {
        // The run needs the files of earlier turns, which only the session holds.
        const noted = await filesNamedIn(earlier.summary ?? '', this.#runs.files, held);
        const shared = held.share([earlier.history as Json, noted], execution.run.id);
        if (shared.length > 0) await this.#store.commit(shared);
        return this.#agents.converse(context, { ...earlier, parent, history: [...earlier.history, message], files });
      });
    } catch (error) {
      if (isFault(error)) await add(false);
      throw error;
    }
    await add(true);
    return ended;
  }

  /** Marks the turn as open. Returns the function that keeps its charges until it has a session to charge. */
  async #open({ execution }: AgentContext, path: Path, session: StepSession): Promise<AgentContext['charge']> {
    const { db } = this.#store;
    const key = { run_id: execution.run.id, path: path.text };
    const row = await this.#row(key);
    if (row?.session_id !== session.id) {
      const insert = db.insertInto('open_turns').values({ ...key, session_id: session.id });
      const upsert = insert.onConflict((on) => on.columns(['run_id', 'path']).doUpdateSet({ session_id: session.id }));
      execution.append(noteEntry(path, IN_SESSION, true), [upsert]);
    }
    let charged = usageIn(row?.charged);
    return (usage) => {
      charged = addUsage(charged, usage);
      const update = db.updateTable('open_turns').set({ charged: stringifyJson(charged) });
      return [update.where((where) => where.and(key))];
    };
  }

  /** Adds the open turns, of one run or one session, whose runs have ended. */
  async #addStopped(column: 'run_id' | 'session_id', id: string): Promise<void> {
    const turns = await this.#store.db
      .selectFrom('open_turns')
      .select(({ ref }) => ['run_id', 'path', stateOfRun(ref('open_turns.run_id')).as('state')])
      .where(column, '=', id)
      .orderBy('run_id')
      .orderBy('path')
      .execute();
    for (const { run_id, path } of turns.filter(({ state }) => state !== null && isFinished(state))) {
      await retryOnConflict(async () => {
        const run = await this.#runs.get(run_id);
        if (!run || !isFinished(run.state) || !(await this.#row({ run_id, path }))) return;
        const changes = await this.#ending(run, await this.#runs.journals.read(run), Path.parse(path), false);
        // If the run is retried meanwhile, its turn is open again.
        await this.#store.commit([this.#runs.unchanged(run), ...changes]);
      });
    }
  }

  /** The changes that close a turn, and add to its session whatever that lacks of it. They conflict if it has grown meanwhile. */
  async #ending(run: RunRow, records: RecordsView, path: Path, hasSucceeded: boolean): Promise<Change[]> {
    const { sessions, transcripts, summaries, artifacts } = this.#agents;
    const runs = this.#runs;
    const key = { run_id: run.id, path: path.text };
    const closing = this.#store.db.deleteFrom('open_turns').where((where) => where.and(key));
    const step = records.step(path);
    const begun = (await runs.data.load(step?.input)) as BegunTurn | null;
    if (!step || !begun?.session) return [closing];

    const { id, name, position } = begun.session;
    const stored = await sessions.get(id);
    const agent = { space: run.space, key: begun.agent };
    const created = stored ? undefined : sessions.create(agent, { id, name, type: 'workflow', by: run.started_by });
    const session = stored ?? (created?.session as NonNullable<typeof stored>);
    const length = await transcripts.length(id);
    const cause = run.state === 'cancelled' ? 'cancelled' : 'failed';
    const turn = await readStepTurn(run, { id: run.id, records, runs }, path, begun, cause);
    // A session that is younger than the step has taken the place of a deleted one, and counts its entries afresh.
    const since = session.created_at < step.startedAt ? position : 0;
    const entries = await entriesToAdd(turn, transcripts.walk(id, 'after', since));

    let usage = usageIn(session.usage);
    for (const entry of entries) if (entry.kind === 'reply') usage = addUsage(usage, entry.usage);
    const charged = usageIn((await this.#row(key))?.charged);
    if (charged) usage = addUsage(usage, charged);
    return [
      // A summary that was stored just as an earlier session with this id was deleted must not pass to this one.
      ...(created ? [created.change, summaries.delete(id)] : []),
      ...sessions.update(session, { usage: usage && stringifyJson(usage) }),
      ...entries.flatMap((entry, index) => transcripts.append(id, length + index + 1, entry)),
      ...runs.files.of(run).share(entries as Json, id),
      ...artifacts.addFrom(id, entries),
      // A turn that has failed may yet be retried, so it is not evaluated.
      ...(hasSucceeded && entries.length > 0 ? sessions.turnEnded(`${id} ${length + entries.length}`) : []),
      closing,
    ];
  }

  #row(key: TurnKey) {
    const turns = this.#store.db.selectFrom('open_turns').select(['session_id', 'charged']);
    return turns.where((where) => where.and(key)).executeTakeFirst();
  }
}

function usageIn(text: string | null | undefined): Usage | undefined {
  return text ? parseJson<Usage>(text) : undefined;
}
