import type { EffectClass } from '../apps/app.ts';
import { type Apps, requireAction } from '../apps/apps.ts';
import { modelConnectionKey } from '../apps/builtin/models/index.ts';
import { checkAnswers } from '../asks/questions.ts';
import { Roster } from '../asks/roster.ts';
import { Fault, isFault } from '../core/fault.ts';
import { digest } from '../core/ids.ts';
import { type JsonObject, own } from '../core/json.ts';
import { didYouMean } from '../core/suggest.ts';
import type { Identity } from '../identity/identity.ts';
import type { Resolver } from '../parameters/resolver.ts';
import type { Checker } from '../workflows/check.ts';
import { overruledCondition } from '../workflows/check-approval.ts';
import { unanswerableAsk } from '../workflows/check-approvers.ts';
import type { Reader } from '../workflows/reader.ts';
import { findingOf, Source, type SourcePath } from '../workflows/source.ts';
import { checkSecrets } from '../workflows/source-secrets.ts';
import { calledTrigger, inputsOf } from '../workflows/trigger.ts';
import type { Workflows } from '../workflows/workflows.ts';
import { bindChat, type ChatLookup } from './chat.ts';
import {
  type AgentBindings,
  type AgentDefinition,
  MAX_TOOLS,
  readAgent,
  type ToolBinding,
  type ToolEntry,
} from './definition.ts';
import { asksOf, OWN_ASKS } from './guards.ts';
import { bindPins, flatPins } from './pins.ts';
import type { Skills } from './skills/skills.ts';
import { OWN_TOOLS } from './tool-schemas.ts';

export interface CheckedAgent {
  source: Source;
  definition: AgentDefinition;
  bindings: AgentBindings;
}

interface Dependencies {
  apps: Apps;
  workflows: Workflows;
  checker: Checker;
  identity: Identity;
  resolver: Resolver;
  agents: ChatLookup & { skills: Skills; keyOf(space: string, reference: string): Promise<string> };
}

type Author = { space: string; personId: string };

/** Checks an agent against the connections that its author may use, and binds its names. `key` is set if it is stored. */
export async function checkAgent(deps: Dependencies, by: Author, text: string, key?: string): Promise<CheckedAgent> {
  const source = await Source.parse(text, { isNew: true });
  const { reader, definition } = readAgent(source);
  checkSecrets(source);
  const { model } = definition;
  const bindings: AgentBindings = {
    model:
      (model &&
        (await attempt(source, ['model'], async () =>
          modelConnectionKey(await deps.apps.connections(by.space), by, model.connection),
        ))) ??
      '',
    tools: [],
    connections: await deps.checker.bindNames(reader, by),
  };
  for (const [index, entry] of definition.chat?.entries() ?? []) {
    const bound = await attempt(source, ['chat', index], () => bindChat(deps, by, entry, key));
    if (bound) bindings.chat = [...(bindings.chat ?? []), bound];
  }
  for (const [index, name] of definition.skills?.entries() ?? []) {
    const skill = await attempt(source, ['skills', index], () => deps.agents.skills.find(by.space, name));
    if (skill) bindings.skills = [...new Set([...(bindings.skills ?? []), skill.id])];
  }
  // An agent's own tool may have the name of one that was added later, and keeps it.
  const taken = new Set<string>(
    Object.keys(OWN_TOOLS).filter((name) => !['read_file', 'make_file', 'load_skill'].includes(name)),
  );
  for (const [index, entry] of definition.tools.entries()) {
    for (const tool of (await attempt(source, entry.at, () => bindTools(deps, by, source, entry, index))) ?? []) {
      if (taken.has(tool.name)) {
        const message = `There is already a tool named ${tool.name}.`;
        source.report(entry.at, {
          code: 'duplicate_tool',
          message,
          fix: 'List each action, workflow and agent once, or give its entries names.',
        });
      }
      if (OWN_ASKS.includes(tool.name))
        source.report([...entry.at, 'name'], {
          code: 'invalid_value',
          message: `A tool cannot be named ${tool.name}.`,
          fix: 'Choose another name.',
        });
      if ('agent' in tool && tool.agent === key)
        source.report(entry.at, {
          code: 'invalid_value',
          message: 'An agent cannot be its own tool.',
          fix: 'Remove this entry.',
        });
      taken.add(tool.name);
      bindings.tools.push(tool);
    }
  }
  if (bindings.tools.length > MAX_TOOLS) {
    source.report(['tools'], {
      code: 'too_many_tools',
      message: `An agent has at most ${MAX_TOOLS} tools, and this has ${bindings.tools.length}.`,
      fix: 'Name under actions only those that it needs.',
    });
  }
  await checkReferences(deps, by.space, reader, bindings.tools);
  await checkApprovalConditions(deps, by.space, { source, definition, bindings });
  const roster = await Roster.read(deps.identity, by.space);
  const reported = new Set<string>();
  for (const [name, ask] of asksOf({ definition, bindings })) {
    const finding = ask && unanswerableAsk(roster, ask.rules, true);
    if (!finding || reported.has(finding.message)) continue;
    reported.add(finding.message);
    const tool = bindings.tools.find((each) => each.name === name);
    source.report(tool ? ['tools', tool.entry] : [name], finding);
  }
  return { source, definition, bindings };
}

async function attempt<T>(source: Source, at: SourcePath, work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    if (!isFault(error)) throw error;
    source.report(
      at,
      findingOf(error, at.at(-1) === 'params' ? 'Correct the params.' : 'Name one that is ready for use.'),
    );
    return undefined;
  }
}

async function bindTools(
  { apps, workflows, agents, resolver }: Dependencies,
  by: Author,
  source: Source,
  tool: ToolEntry,
  entry: number,
): Promise<ToolBinding[]> {
  const pinsAt = [...tool.at, 'params'];
  if (!('app' in tool) && tool.approval?.rules.editable) {
    const message = 'The input of a workflow or an agent cannot be edited in an approval.';
    source.report([...tool.at, 'approval'], { code: 'invalid_value', message, fix: 'Remove editable.' });
  }
  if ('agent' in tool) {
    const key = await agents.keyOf(by.space, tool.agent);
    return [{ name: tool.name ?? toolName(`agent_${key}`), entry, agent: key }];
  }
  const written = tool.params as JsonObject | undefined;
  if ('workflow' in tool) {
    const { key, definition } = await workflows.live(by.space, tool.workflow);
    const inputs = inputsOf(calledTrigger(definition));
    const pin = async (given: JsonObject): Promise<JsonObject> => {
      const pins = flatPins(
        (inputs?.map(({ name }) => name) ?? Object.keys(given)).map((name) => ({ key: name })),
        given,
        `"${definition.name}"`,
      );
      const pinned = inputs?.filter(({ name }) => Object.hasOwn(pins, name));
      // The check leaves out an input that is pinned to nothing, which the model could then fill in.
      return { ...pins, ...(pinned && checkAnswers(pinned, pins, 'params')) };
    };
    const params = written && (await attempt(source, pinsAt, () => pin(written)));
    return [{ name: tool.name ?? toolName(`workflow_${key}`), entry, workflow: key, params }];
  }
  const connected = await apps.connect(by, tool.app, tool.connection);
  const { app, connection } = connected;
  const actions = tool.actions ?? Object.keys(app.actions);
  if (actions.length === 0) throw new Fault('no_actions', `${app.key} has no actions to give an agent.`);
  const bindings: ToolBinding[] = [];
  for (const [index, action] of actions.entries()) {
    const found = await attempt(source, [...tool.at, 'actions', index], async () => requireAction(app, action));
    const params =
      found && written && (await attempt(source, pinsAt, () => bindPins(resolver, connected, found, written, action)));
    const name = tool.name && actions.length === 1 ? tool.name : toolName(`${tool.name ?? connection.name}_${action}`);
    bindings.push({ name, entry, connection: connection.key, action, params });
  }
  return bindings;
}

async function checkApprovalConditions(
  { apps }: Dependencies,
  space: string,
  { source, definition, bindings }: CheckedAgent,
): Promise<void> {
  const calls = await Promise.all(
    bindings.tools
      .filter((tool) => 'action' in tool)
      .map(async ({ entry, connection: key, action }) => {
        const { app, connection } = await apps.bound(space, key);
        // Where the class depends on the arguments, the model may choose those that make it a write.
        const effect: EffectClass = own(app.actions, action)?.class === 'read' ? 'read' : 'write';
        return { entry, connection, action, effect };
      }),
  );
  const check = (at: SourcePath, covered: typeof calls): void => {
    const finding = overruledCondition(covered, 'agent');
    if (finding) source.report([...at, 'approval', 'if'], finding);
  };
  for (const [index, { at, approval }] of definition.tools.entries()) {
    const ofEntry = calls.filter(({ entry }) => entry === index);
    if (approval?.if) check(at, ofEntry);
  }
  const writes = calls.filter(({ effect }) => effect === 'write');
  if (definition.approval?.if) check([], writes);
}

/** A tool name that every provider accepts. If the name had to be changed, a digest is added to keep it unique. */
function toolName(wanted: string): string {
  const name = wanted.replaceAll(' ', '_').replace(/^(?=[\d-])/, '_');
  if (/^[\w-]{1,64}$/.test(name)) return name;
  return `${name.replace(/[^\w-]/g, '_').slice(0, 57)}_${digest(wanted).slice(0, 6)}`;
}

/**
 * The names of all arguments that `tools` take. Undefined if one of them accepts arbitrary arguments, or cannot be
 * read.
 */
async function argumentNames(
  { apps, workflows }: Dependencies,
  space: string,
  tools: readonly ToolBinding[],
): Promise<string[] | undefined> {
  const names = new Set<string>();
  for (const tool of tools) {
    const taken =
      'agent' in tool
        ? ['task', 'files']
        : 'action' in tool
          ? own((await apps.bound(space, tool.connection)).app.actions, tool.action)?.parameters.map(({ key }) => key)
          : inputsOf(calledTrigger((await workflows.live(space, tool.workflow)).definition))?.map(({ name }) => name);
    if (!taken) return undefined;
    for (const name of taken) names.add(name);
  }
  return names.size > 0 ? [...names] : undefined;
}

/**
 * Reports references to arguments that no tool has. A condition on one would never hold, and so would never ask for
 * approval.
 */
async function checkReferences(
  deps: Dependencies,
  space: string,
  { source, references }: Reader,
  tools: readonly ToolBinding[],
): Promise<void> {
  for (const { segments, locals = {}, at } of references) {
    const [root, name] = segments;
    const covered = at[0] === 'tools' ? tools.filter(({ entry }) => entry === at[1]) : tools;
    const isArgument = root === 'arguments' && Object.hasOwn(locals, root);
    const [given, known] = isArgument ? [name, await argumentNames(deps, space, covered)] : [root, Object.keys(locals)];
    if (typeof given !== 'string' || !known || known.includes(given)) continue;
    const message = isArgument ? `No tool here takes an argument "${given}".` : `Nothing is named "${given}" here.`;
    source.report(at, { code: 'unknown_reference', message, fix: didYouMean(given, known).trim() || 'Write it out.' });
  }
}
