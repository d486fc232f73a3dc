import type { Agents } from '../agents/agents.ts';
import { callsOf } from '../agents/messages.ts';
import { hasOpenTurn, type Session, STEP_SESSION } from '../agents/sessions.ts';
import type { TurnInput } from '../agents/turn.ts';
import type { Runs } from '../store/runs/runs.ts';
import type { Store } from '../store/store.ts';

/** A session as it stood when one of its turns had ended. `position` is the last entry that it had then. */
export interface FinishedTurn {
  session: Session;
  id: string;
  version: number;
  position: number;
  ending: string;
  endedAt: number;
}

type Dependencies = { store: Store; agents: Agents; runs: Runs };

/** The session's latest turn, unless it has none or that is still open. */
export async function latestTurn(deps: Dependencies, sessionId: string): Promise<FinishedTurn | undefined> {
  const { agents, runs } = deps;
  if (sessionId.startsWith(STEP_SESSION)) return stepTurn(deps, sessionId, await agents.transcripts.length(sessionId));
  const before = await agents.sessions.get(sessionId);
  if (!before?.run_id || hasOpenTurn(before)) return undefined;
  const position = await agents.transcripts.length(sessionId);
  const session = await agents.sessions.get(sessionId);
  // A turn that began between the two reads would have put its message inside `position`.
  if (session?.run_id !== before.run_id) return undefined;
  const run = await runs.get(before.run_id);
  const { version, finished_at } = run ?? (await inferredRun(deps, session, position));
  const turn = { id: before.run_id, version: version as number, endedAt: finished_at as number };
  return { ...turn, session, position, ending: session.state };
}

/** A turn of an `agent` step has no run. It is added to its session once it has ended, and so is known by where it ends. */
async function stepTurn(deps: Dependencies, sessionId: string, position: number): Promise<FinishedTurn | undefined> {
  const { sessions, transcripts } = deps.agents;
  const session = await sessions.get(sessionId);
  if (!session || position === 0 || position > (await transcripts.length(sessionId))) return undefined;
  const { version, finished_at: endedAt } = await inferredRun(deps, session, position);
  const ending = (await hasAnswer(deps, sessionId, position)) ? 'completed' : 'failed or cancelled';
  return { session, id: String(position), version, position, ending, endedAt };
}

/** Whether the entries up to `position` end as a turn that has succeeded does. */
async function hasAnswer({ agents }: Dependencies, sessionId: string, position: number): Promise<boolean> {
  const completed = new Set<string>();
  for await (const { entry } of agents.transcripts.walk(sessionId, 'before', position + 1)) {
    if (entry.kind === 'user') break;
    if (entry.kind === 'reply') {
      const calls = callsOf(entry);
      return calls.length === 0 || calls.some(({ id, name }) => name === 'give_result' && completed.has(id));
    }
    if (entry.state === 'completed') completed.add(entry.call);
  }
  return false;
}

/** Once retention has removed a turn's run, its version is the one that was live when its message came. */
async function inferredRun({ store, agents }: Dependencies, session: Session, position: number) {
  let sentAt = session.created_at;
  let finished_at: number | undefined;
  for await (const { entry, created_at } of agents.transcripts.walk(session.id, 'before', position + 1)) {
    finished_at ??= created_at;
    sentAt = created_at;
    if (entry.kind !== 'user') continue;
    if (entry.version) return { version: entry.version, finished_at };
    break;
  }
  const live = await store.db
    .selectFrom('agent_versions')
    .select('version')
    .where((where) => where.and({ space: session.space, agent: session.agent }))
    .where('created_at', '<=', sentAt)
    .orderBy('version', 'desc')
    .limit(1)
    .executeTakeFirst();
  return { version: live?.version ?? 1, finished_at: finished_at ?? sentAt };
}

/** The turn that `TURN_ENDED_TIMER` names, although the next may have begun. One that a message cut short does not count. */
export async function endedTurn(deps: Dependencies, timerId: string): Promise<FinishedTurn | undefined> {
  const { agents, runs } = deps;
  const [id = '', end] = timerId.split(' ');
  if (end) return stepTurn(deps, id, Number(end));
  const run = await runs.get(id);
  if (!run) return undefined;
  const latest = await latestTurn(deps, run.session_id as string);
  if (latest?.id === run.id) return latest;
  const session = await agents.sessions.get(run.session_id as string);
  // Anyone may choose a deleted session's id for a new one.
  const isSame = session?.space === run.space && session.agent === run.subject && session.created_at <= run.created_at;
  if (!isSame || run.state === 'cancelled') return undefined;
  let { position } = (await runs.data.load((await runs.journals.read(run)).input)) as TurnInput;
  for await (const { entry } of agents.transcripts.walk(session.id, 'after', position)) {
    if (entry.kind === 'user') break;
    position++;
  }
  const turn = { id: run.id, version: run.version as number, endedAt: run.finished_at as number };
  return { ...turn, session, position, ending: run.state };
}
