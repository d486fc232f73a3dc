// What every kind of tool is given, and what they share.
import type { Apps } from '../apps/apps.ts';
import type { Usage } from '../apps/builtin/models/request.ts';
import type { AskDraft } from '../asks/ask.ts';
import type { Awaitable } from '../core/awaitable.ts';
import type { Clock } from '../core/clock.ts';
import { Fault, isFault } from '../core/fault.ts';
import type { Json, JsonObject } from '../core/json.ts';
import { type Approval, type Effects, notAcceptedFault } from '../effects/effects.ts';
import type { Execution } from '../effects/execution.ts';
import type { Frame } from '../engine/frame.ts';
import type { Interpreter } from '../engine/interpreter.ts';
import type { Caller } from '../identity/caller.ts';
import { firstAsk } from '../store/journal/entries.ts';
import type { Path } from '../store/journal/path.ts';
import type { Runs } from '../store/runs/runs.ts';
import type { Change } from '../store/store.ts';
import { firstApproval } from '../workflows/ask.ts';
import type { Workflows } from '../workflows/workflows.ts';
import type { Agents } from './agents.ts';
import { type AgentVersion, type ToolBinding, withAgentRules } from './definition.ts';
import type { ResultField } from './result-fields.ts';
import type { ToolSchema } from './tool-schemas.ts';

export interface ToolDependencies {
  apps: Apps;
  effects: Effects;
  workflows: Workflows;
  interpreter: Interpreter;
  clock: Clock;
  agents: Agents;
  runs: Runs;
  /** Calls an operation. The parameter tools are the same ones that MCP serves. */
  invoke(caller: Caller, name: string, input: unknown): Promise<object>;
}

/** An agent that is executing in a run, either as a session's turn or as a workflow step. */
export interface AgentContext extends Pick<Frame, 'depth' | 'deadline'> {
  execution: Execution;
  agent: AgentVersion;
  /** The fields of the result, if the agent runs as a step with a typed result. */
  result?: readonly ResultField[];
  /** Adds to the usage of the session, if there is one. The changes that it returns are committed with the reply. */
  charge?(usage: Usage): Change[];
}

export interface Tool extends ToolSchema {
  /** After a pause or a crash this is called again with the same `path`, and resumes where it stopped. */
  run(input: JsonObject, path: Path): Promise<Json>;
}

export function unavailable(error: unknown): ToolSchema {
  if (!isFault(error)) throw error;
  return { description: `Unavailable: ${error.message}`, inputSchema: { type: 'object', properties: {} } };
}

/** Returns the tool's own approval rule if it applies. Otherwise returns the agent's, which applies only to writes. */
export function approvalFor(
  { agent }: AgentContext,
  tool: ToolBinding,
  values: JsonObject,
  isWrite: boolean,
): Awaitable<Approval | undefined> {
  const { approval: general, tools } = agent.definition;
  const own = tools[tool.entry]?.approval;
  const variables = { arguments: values, tool: tool.name };
  const asks = [own && withAgentRules(own, general), isWrite ? general : undefined].filter((ask) => ask !== undefined);
  return firstApproval(asks, variables, agent.bindings.connections);
}

/**
 * Begins the call of a workflow or an agent, once any approval has been given, and returns its input. `start` is not called
 * again once it has been asked about or begun, because the version, the input and whether approval is needed could all change
 * during a pause.
 */
export async function beginOnce<Input extends Json>(
  execution: Execution,
  { name }: ToolBinding,
  path: Path,
  notDone: string,
  start: () => Promise<{ input: Input; ask?: AskDraft }>,
): Promise<Input> {
  const known = execution.recall(path);
  // A rejection may be on disk before the result that the model gets for it.
  if (known?.status === 'failed' && known.error) throw Fault.from(known.error);
  // A retry drops an ask that was withdrawn, and it must then be made anew.
  const isNew = !known || (known.status === 'waiting' && !execution.records.ask(firstAsk(path)));
  const { input, ask } = isNew ? await start() : {};
  if (input !== undefined) execution.record({ path, status: ask ? 'waiting' : 'begun', input });
  if (execution.recall(path)?.status === 'waiting') {
    const draft = {
      ...ask,
      reason: 'This call is set to need approval.',
      tool_name: name,
      rules: { ...ask?.rules, editable: undefined },
    };
    const answer = await execution.ask(firstAsk(path), () => draft as AskDraft);
    if (answer.decision !== 'accepted') throw notAcceptedFault(`${notDone}. It`, answer);
    execution.record({ path, status: 'begun' });
  }
  return (await execution.load(execution.recall(path)?.input)) as Input;
}
