import type { Compilable } from 'kysely';
import type { Schema } from './schema.ts';

export interface AgentRow {
  space: string;
  key: string;
  name: string;
  /** Every save is a version, and the last one is live. */
  version: number;
  created_by: string;
  created_at: number;
  updated_at: number;
}

/** Immutable. The row is kept when its agent is deleted, because sessions and runs still refer to it. */
interface AgentVersionRow {
  space: string;
  agent: string;
  version: number;
  saved_by: string;
  created_at: number;
  /** JSON: the objects that the names in `source` resolved to when it was saved. */
  bindings: string;
  source: string;
  /** The version of the language that the templates and conditions in `source` are written in. */
  language: number;
}

export interface SessionRow {
  id: string;
  space: string;
  agent: string;
  name: string | null;
  type: string;
  /** The run of its latest turn. */
  run_id: string | null;
  /**
   * A copy of that run's state, which may lag. Read the run itself while it exists: this copy is for after retention
   * has removed it.
   */
  state: string;
  /** Incremented whenever its turn or its queue changes. Used for optimistic locking. */
  changes: number;
  created_by: string;
  created_at: number;
  updated_at: number;
  /** JSON: the total token usage of its replies. */
  usage: string | null;
  /** JSON: why its latest turn failed. */
  error: string | null;
  /** JSON. */
  metadata: string | null;
  /** Set while everyone in the space may read it. */
  shared_at: number | null;
}

export interface AgentTables {
  agents: AgentRow;
  agent_versions: AgentVersionRow;
  sessions: SessionRow;
  /** Append-only, as JSON: messages, replies and tool results, numbered from 1. */
  session_entries: { session_id: string; position: number; created_at: number; entry: string };
  /**
   * Pieces of a reply that is still streaming. `text` is a JSON string that begins at character `start` of the reply.
   */
  session_chunks: { session_id: string; reply_id: string; start: number; run_id: string; text: string };
  /** `text`, a JSON string, stands for the entries up to `position`. */
  session_summaries: { session_id: string; position: number; text: string };
  /**
   * The turns of `agent` steps that have yet to be added to their session, which may not exist. `charged` is JSON: the
   * tokens of the turn's summaries and called agents.
   */
  open_turns: { run_id: string; path: string; session_id: string; charged: string | null };
  /** `input` is JSON. */
  session_queue: {
    session_id: string;
    id: string;
    created_by: string;
    created_at: number;
    updated_at: number;
    input: string;
    /** JSON: the names of its attachments, if it has any. */
    files: string | null;
  };
  /** `key` is a digest of a message's idempotency key, and `content` is a digest of the message. */
  session_message_keys: { session_id: string; key: string; content: string; queued_id: string | null };
  /** `content` is the stored file's value as JSON. A row from before format 4 has the bytes there, in base64. */
  session_files: { session_id: string; name: string; media_type: string; size: number; content: string };
}

export function agentTables({ table, index }: Schema): Compilable[] {
  return [
    table('agents', ['space', 'key'], {
      space: 'text',
      key: 'text',
      name: 'text',
      version: 'integer',
      created_by: 'text',
      created_at: 'bigint',
      updated_at: 'bigint',
    }),
    table('agent_versions', ['space', 'agent', 'version'], {
      space: 'text',
      agent: 'text',
      version: 'integer',
      saved_by: 'text',
      created_at: 'bigint',
      bindings: 'text',
      source: 'text',
    }),
    table('sessions', ['id'], {
      id: 'text',
      space: 'text',
      agent: 'text',
      name: 'text?',
      type: 'text',
      run_id: 'text?',
      state: 'text',
      changes: 'integer',
      created_by: 'text',
      created_at: 'bigint',
      updated_at: 'bigint',
      usage: 'text?',
      error: 'text?',
      metadata: 'text?',
    }),
    index('sessions_by_time', 'sessions', ['space', 'created_at', 'id']),
    index('sessions_by_agent', 'sessions', ['space', 'agent', 'created_at', 'id']),
    table('session_entries', ['session_id', 'position'], {
      session_id: 'text',
      position: 'integer',
      created_at: 'bigint',
      entry: 'text',
    }),
    table('session_chunks', ['session_id', 'reply_id', 'start'], {
      session_id: 'text',
      reply_id: 'text',
      start: 'integer',
      run_id: 'text',
      text: 'text',
    }),
    table('session_queue', ['session_id', 'id'], {
      session_id: 'text',
      id: 'text',
      created_by: 'text',
      created_at: 'bigint',
      updated_at: 'bigint',
      input: 'text',
    }),
    table('session_files', ['session_id', 'name'], {
      session_id: 'text',
      name: 'text',
      media_type: 'text',
      size: 'integer',
      content: 'text',
    }),
  ];
}
