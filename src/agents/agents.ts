import { Fault } from '../core/fault.ts';
import type { Engine } from '../engine/engine.ts';
import type { Infrastructure } from '../store/open.ts';
import type { AgentRow } from '../store/schema/agents.ts';
import { type Change, guard } from '../store/store.ts';
import { LANGUAGE } from '../workflows/schema.ts';
import { Source } from '../workflows/source.ts';
import { faultOfStored } from '../workflows/unreadable.ts';
import { type StoredVersion, VersionStore } from '../workflows/version-store.ts';
import { Artifacts } from './artifacts.ts';
import type { CheckedAgent } from './check.ts';
import { Conversation, type ConversationDependencies, type ConversationOptions } from './conversation.ts';
import { type AgentBindings, type AgentVersion, type ChatBinding, readAgent } from './definition.ts';
import { SessionFiles } from './files.ts';
import { MessageQueue } from './queue.ts';
import { Sessions } from './sessions.ts';
import { Skills } from './skills/skills.ts';
import { StepSessions } from './step-sessions.ts';
import { Summaries } from './summaries.ts';
import type { AgentContext } from './tool.ts';
import { Transcripts } from './transcripts.ts';
import { turnProgram } from './turn.ts';

type Dependencies = Omit<ConversationDependencies, 'clock' | 'agents'> & { engine: Engine };

/** The stored agents and their sessions. It also defines the engine's program for a session's turn. */
export class Agents extends VersionStore<'agent', AgentVersion> {
  readonly transcripts: Transcripts;
  readonly files: SessionFiles;
  readonly skills: Skills;
  readonly artifacts: Artifacts;
  readonly sessions: Sessions;
  readonly queue: MessageQueue;
  readonly summaries: Summaries;
  readonly stepSessions: StepSessions;
  readonly #infra: Infrastructure;
  readonly #conversationDeps: ConversationDependencies;

  constructor(infra: Infrastructure, deps: Dependencies) {
    super(infra, 'agent');
    this.#infra = infra;
    this.transcripts = new Transcripts(infra, deps.runs);
    this.files = new SessionFiles(infra, deps.runs.files);
    this.skills = new Skills(infra, deps.runs.files);
    this.artifacts = new Artifacts(infra);
    this.sessions = new Sessions(infra, { ...deps, agents: this });
    this.queue = new MessageQueue(infra, this.sessions);
    const working = { ...deps, clock: infra.clock, agents: this };
    this.summaries = new Summaries(infra.store, { ...working, transcripts: this.transcripts });
    this.stepSessions = new StepSessions(infra, this, deps.runs);
    deps.engine.define('turn', turnProgram(this, infra));
    this.#conversationDeps = working;
  }

  /** Runs one turn of an agent. */
  converse(context: AgentContext, options: ConversationOptions): ReturnType<Conversation['run']> {
    return new Conversation(this.#conversationDeps, context, options).run();
  }

  all(space: string): Promise<AgentRow[]> {
    return this.#infra.store.db.selectFrom('agents').selectAll().where('space', '=', space).orderBy('key').execute();
  }

  async keyOf(space: string, reference: string): Promise<string> {
    return (await this.find(space, reference)).key;
  }

  /** The agent that a session or a published workflow is bound to. Another one of the same name is not it. */
  async bound(space: string, key: string): Promise<AgentRow> {
    const agent = await this.byKey(space, key);
    if (agent) return agent;
    throw new Fault('agent_deleted', `The agent "${key}" has been deleted. Use another one.`);
  }

  live({ space, key, version }: AgentRow): Promise<AgentVersion> {
    return this.version(space, key, version);
  }

  /** The agent that speaks through the connection with this key, and who may talk to it there. */
  async inChat(
    space: string,
    connection: string,
  ): Promise<{ agent: AgentVersion; from: ChatBinding['from'] } | undefined> {
    for (const row of await this.all(space)) {
      const agent = await this.live(row);
      const entry = agent.bindings.chat?.find((each) => each.connection === connection);
      if (entry) return { agent, from: entry.from };
    }
    return undefined;
  }

  protected compile(stored: StoredVersion<AgentBindings>): AgentVersion {
    const { space, key, number, language, bindings, author, createdAt } = stored;
    const source = new Source(stored.source);
    const { definition } = readAgent(source, language);
    const fault = faultOfStored(`Version ${number} of the agent "${key}"`, source, language);
    return {
      space,
      key,
      number,
      source: stored.source,
      definition,
      fault,
      bindings,
      savedBy: author,
      savedAt: createdAt,
    };
  }

  /** Stores version number `version`. Conflicts when that number is taken, or the agent has been deleted. */
  save(
    { space, key, version }: Pick<AgentRow, 'space' | 'key' | 'version'>,
    { source, definition: { name }, bindings }: CheckedAgent,
    by: string,
  ): Change[] {
    const { db } = this.#infra.store;
    const now = this.#infra.clock.now();
    const saved = { name, version, updated_at: now };
    return [
      version === 1
        ? db.insertInto('agents').values({ space, key, ...saved, created_by: by, created_at: now })
        : guard(db.updateTable('agents').set(saved).where('space', '=', space).where('key', '=', key)),
      this.insertVersion({
        space,
        key,
        number: version,
        revision: version,
        source: source.text,
        language: LANGUAGE,
        bindings,
        author: by,
      }),
    ];
  }

  delete({ space, key }: AgentRow): Change {
    return this.#infra.store.db.deleteFrom('agents').where('space', '=', space).where('key', '=', key);
  }
}
