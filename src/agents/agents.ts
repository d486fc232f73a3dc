import { LRUCache } from 'lru-cache';
import { Fault } from '../core/fault.ts';
import { findNamed, keyOf, slug } from '../core/ids.ts';
import { parseJson, stringifyJson } from '../core/json.ts';
import type { Engine } from '../engine/engine.ts';
import type { Base } from '../store/open.ts';
import type { Runs } from '../store/runs/runs.ts';
import type { AgentRow } from '../store/schema/agents.ts';
import { type Change, guard } from '../store/store.ts';
import { Source } from '../workflows/source.ts';
import { faultOfStored } from '../workflows/unreadable.ts';
import type { CheckedAgent } from './check.ts';
import { Conversation, type ConversationParts, type Opening } from './conversation.ts';
import { type AgentBindings, type AgentVersion, readAgent } from './definition.ts';
import { SessionFiles } from './files.ts';
import { Queue } from './queue.ts';
import { Sessions } from './sessions.ts';
import type { Task } from './tools.ts';
import { Transcripts } from './transcripts.ts';
import { turnProgram } from './turn.ts';

type Parts = Omit<ConversationParts, 'clock'> & { engine: Engine; runs: Runs };

/** The stored agents and their sessions. It also defines the engine's program for a session's turn. */
export class Agents {
  readonly transcripts: Transcripts;
  readonly files: SessionFiles;
  readonly sessions: Sessions;
  readonly queue: Queue;
  readonly #base: Base;
  readonly #conversationParts: ConversationParts;
  readonly #versions = new LRUCache<string, AgentVersion>({ maxSize: 20_000_000, max: 2_000 });

  constructor(base: Base, parts: Parts) {
    this.#base = base;
    this.transcripts = new Transcripts(base, parts.runs);
    this.files = new SessionFiles(base);
    this.sessions = new Sessions(base, { ...parts, agents: this });
    this.queue = new Queue(base, this.sessions);
    const working = { ...parts, clock: base.clock, agents: this };
    parts.engine.define('turn', turnProgram(working));
    this.#conversationParts = working;
  }

  /** Runs one turn of an agent outside any session, as an `agent` step does. */
  converse(task: Task, opening: Opening): ReturnType<Conversation['run']> {
    return new Conversation(this.#conversationParts, task, opening).run();
  }

  all(space: string): Promise<AgentRow[]> {
    return this.#rows(space).orderBy('key').execute();
  }

  /** By id, key or name. */
  async find(space: string, reference: string): Promise<AgentRow> {
    const found = await this.byKey(space, keyOf(reference, space, 'agent'));
    return found ?? findNamed(await this.all(space), reference, space, 'agent');
  }

  byKey(space: string, key: string): Promise<AgentRow | undefined> {
    return this.#rows(space).where('key', '=', key).executeTakeFirst();
  }

  async keyOf(space: string, reference: string): Promise<string> {
    return (await this.find(space, reference)).key;
  }

  /** The agent that a session or a published workflow is bound to. Another one of the same name is not it. */
  async bound(space: string, key: string): Promise<AgentRow> {
    const agent = await this.byKey(space, key);
    if (agent) return agent;
    throw new Fault('agent_deleted', `The agent "${key}" has been deleted. Use another one.`, { status: 404 });
  }

  live({ space, key, version }: AgentRow): Promise<AgentVersion> {
    return this.version(space, key, version);
  }

  /** Read once, then kept. */
  async version(space: string, key: string, number: number): Promise<AgentVersion> {
    const id = `${space}:${key}@${number}`;
    const kept = this.#versions.get(id);
    if (kept) return kept;
    const row = await this.#base.store.db
      .selectFrom('agent_versions')
      .selectAll()
      .where('space', '=', space)
      .where('agent', '=', key)
      .where('version', '=', number)
      .executeTakeFirst();
    if (!row)
      throw new Fault('not_found', `The agent "${key}" has no version ${number}. fetch with #versions lists them.`);
    const source = new Source(row.source);
    const { definition } = readAgent(source);
    const version: AgentVersion = {
      space,
      key,
      number,
      source: row.source,
      definition,
      fault: faultOfStored(`Version ${number} of the agent "${key}"`, source),
      bindings: parseJson<AgentBindings>(row.bindings),
      savedBy: row.saved_by,
      savedAt: row.created_at,
    };
    this.#versions.set(id, version, { size: row.source.length });
    return version;
  }

  /** A key that no agent has or had, so that old sessions never appear to belong to a new one. */
  async freeKey(space: string, name: string): Promise<string> {
    const stem = slug(name) || 'agent';
    const rows = await this.#base.store.db
      .selectFrom('agent_versions')
      .select('agent')
      .where('space', '=', space)
      .where('agent', 'like', `${stem}%`)
      .where('version', '=', 1)
      .execute();
    const taken = new Set(rows.map(({ agent }) => agent));
    let key = stem;
    for (let count = 2; taken.has(key); count++) key = `${stem}-${count}`;
    return key;
  }

  /** Stores version number `version`. Conflicts when that number is taken, or the agent has been deleted. */
  save(
    { space, key, version }: Pick<AgentRow, 'space' | 'key' | 'version'>,
    { source, definition: { name }, bindings }: CheckedAgent,
    by: string,
  ): Change[] {
    const { db } = this.#base.store;
    const now = this.#base.clock.now();
    const saved = { name, version, updated_at: now };
    return [
      version === 1
        ? db.insertInto('agents').values({ space, key, ...saved, created_by: by, created_at: now })
        : guard(db.updateTable('agents').set(saved).where('space', '=', space).where('key', '=', key)),
      db.insertInto('agent_versions').values({
        space,
        agent: key,
        version,
        saved_by: by,
        created_at: now,
        bindings: stringifyJson(bindings),
        source: source.text,
      }),
    ];
  }

  delete({ space, key }: AgentRow): Change {
    return this.#base.store.db.deleteFrom('agents').where('space', '=', space).where('key', '=', key);
  }

  #rows(space: string) {
    return this.#base.store.db.selectFrom('agents').selectAll().where('space', '=', space);
  }
}
