import { z } from 'zod';
import { realKeyOf, toolDescription, toolSchema, withRealKeys } from '../apps/added/tools.ts';
import { effectClassOf } from '../apps/app.ts';
import { requireAction } from '../apps/apps.ts';
import type { Answer, AskDraft } from '../asks/ask.ts';
import { keepInputFiles } from '../asks/file-questions.ts';
import { checkAnswers, questionListSchema } from '../asks/questions.ts';
import { Fault } from '../core/fault.ts';
import { asText, isObject, type Json, type JsonObject, parseJson, stringifyJson } from '../core/json.ts';
import { didYouMean } from '../core/suggest.ts';
import { notAcceptedFault } from '../effects/effects.ts';
import { noteEntry } from '../effects/execution.ts';
import { firstAsk } from '../store/journal/entries.ts';
import type { Path } from '../store/journal/path.ts';
import { approvalOf, notifyOf } from '../workflows/ask.ts';
import { calledTrigger, inputsOf } from '../workflows/trigger.ts';
import { triggerData } from '../workflows/trigger-data.ts';
import { agentTool } from './agent-tool.ts';
import type { ToolBinding } from './definition.ts';
import { isPinned, lockingPins, notingIgnored, withoutPins, withPins } from './pins.ts';
import { checkResult, type ResultField, resultJsonSchema } from './result-fields.ts';
import { PINS, REQUESTED } from './results.ts';
import { type AgentContext, approvalFor, beginOnce, type Tool, type ToolDependencies, unavailable } from './tool.ts';
import { OPEN_INPUT, OWN_TOOLS, questionsSchema, type ToolSchema } from './tool-schemas.ts';

type ActionBinding = Extract<ToolBinding, { action: string }>;

/**
 * An agent's tools by name. A tool whose connection or workflow was deleted stays listed, and fails when it is called.
 */
export async function createTools(deps: ToolDependencies, context: AgentContext): Promise<Map<string, Tool>> {
  if (context.agent.fault) throw context.agent.fault;
  const tools = new Map<string, Tool>();
  const { tools: bindings } = context.agent.bindings;
  for (const binding of bindings) {
    if ('action' in binding) tools.set(binding.name, await actionTool(deps, context, binding));
    else if ('agent' in binding) tools.set(binding.name, await agentTool(deps, context, binding));
    else tools.set(binding.name, await workflowTool(deps, context, binding));
  }
  tools.set('ask_human', askTool(context, 'human_input'));
  tools.set('checkpoint', askTool(context, 'checkpoint'));
  for (const name of ['resolve_parameters', 'list_parameter_options'] as const)
    if (bindings.some((binding) => 'action' in binding)) tools.set(name, lookupTool(deps, context, name));
  const { result } = context;
  if (result) {
    const run = async (input: JsonObject): Promise<Json> => checkAgentResult(result, input);
    tools.set('give_result', { ...OWN_TOOLS.give_result, inputSchema: resultJsonSchema(result), run });
  }
  return tools;
}

/** Unlike a `model` step's, an agent's result has no key for a field that it left out. */
function checkAgentResult(fields: readonly ResultField[], given: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(checkResult(fields, given)).filter(([, value]) => value !== null));
}

async function actionTool(
  { apps, effects }: ToolDependencies,
  context: AgentContext,
  binding: ActionBinding,
): Promise<Tool> {
  const bind = async () => {
    const connected = await apps.bound(context.agent.space, binding.connection);
    return { connected, action: requireAction(connected.app, binding.action) };
  };
  const schema = await bind().then(
    ({ connected: { app, connection }, action }): ToolSchema => ({
      description: toolDescription(`${app.name} (${connection.name}): ${action.description}`),
      inputSchema: toolSchema(action.parameters.filter(({ key }) => !isPinned(binding.params ?? {}, key))),
    }),
    unavailable,
  );
  return {
    ...schema,
    async run(input, path) {
      const { execution } = context;
      const { connected, action } = await bind();
      const general = context.agent.definition.approval;
      const pinned = withPins(action.parameters, withRealKeys(action.parameters, input), binding.params);
      const output = await effects.perform(execution, {
        path,
        connected,
        name: binding.action,
        action,
        input: pinned.input,
        origin: 'agent',
        agent: context.agent.key,
        notify: general && notifyOf(general, context.agent.bindings.connections),
        deadline: context.deadline?.time,
        async approval(values) {
          const isWrite = effectClassOf(action, values, connected.connection) === 'write';
          const approval = await approvalFor(context, binding, values, isWrite);
          if (approval?.rules?.editable && !execution.records.note(path, REQUESTED))
            execution.append(noteEntry(path, REQUESTED, values));
          if (approval?.rules?.editable && binding.params) execution.append(noteEntry(path, PINS, binding.params));
          return approval && lockingPins(approval, action, values, binding.params);
        },
      });
      return notingIgnored(output, pinned.ignored);
    },
  };
}

async function workflowTool(
  { workflows, interpreter, clock }: ToolDependencies,
  context: AgentContext,
  binding: Extract<ToolBinding, { workflow: string }>,
): Promise<Tool> {
  const { execution, agent, depth, deadline } = context;
  const schema = await workflows.bound(agent.space, binding.workflow).then(({ definition }): ToolSchema => {
    const inputs = inputsOf(calledTrigger(definition));
    return {
      description: toolDescription(`Run the workflow "${definition.name}". ${definition.description ?? ''}`.trim()),
      inputSchema: inputs
        ? questionsSchema(inputs.filter(({ name }) => !isPinned(binding.params ?? {}, name)))
        : OPEN_INPUT,
    };
  }, unavailable);

  const start = async (
    offered: JsonObject,
    path: Path,
  ): Promise<{ input: { version: number; trigger: Json }; ask?: AskDraft }> => {
    const { number, definition } = await workflows.bound(agent.space, binding.workflow);
    const inputs = inputsOf(calledTrigger(definition));
    const { input: given } = withPins([], unwrapped(offered, inputs), binding.params);
    const values = inputs ? checkAnswers(inputs, given, 'The input') : given;
    const approval = await approvalFor(context, binding, values, true);
    const trigger = await keepInputFiles(
      inputs,
      triggerData(calledTrigger(definition), values, clock.now()),
      execution.files,
    );
    return {
      input: { version: number as number, trigger },
      ask: approval && {
        ...approval,
        type: 'tool_approval',
        title: approval.title ?? `Run the workflow "${definition.name}"`,
        step: path.text,
        server_label: `Workflow: ${definition.name}, version ${number}`,
        arguments: values,
      },
    };
  };
  return {
    ...schema,
    async run(input, path) {
      const begun = await beginOnce(execution, binding, path, 'The workflow was not run', () => start(input, path));
      const version = await workflows.version(agent.space, binding.workflow, begun.version);
      const within = { path, depth, deadline };
      const output = await interpreter.runWorkflow({
        execution,
        version,
        trigger: begun.trigger,
        origin: 'agent',
        within,
      });
      const given = unwrapped(input, inputsOf(calledTrigger(version.definition)));
      return notingIgnored(output ?? { completed: true }, withPins([], given, binding.params).ignored);
    },
  };
}

/** A workflow that declares no inputs is offered with the one parameter `input`. */
function unwrapped(offered: JsonObject, inputs: object | undefined): JsonObject {
  return !inputs && isObject(offered.input) && Object.keys(offered).length === 1 ? offered.input : offered;
}

/** Asks a person a question or a checkpoint, using the agent's rules for asks. */
export async function askPerson(
  { execution, agent }: AgentContext,
  path: Path,
  draft: Omit<AskDraft, 'step'>,
): Promise<Answer> {
  const { asks } = agent.definition;
  const rules = asks && (await approvalOf(asks, {}, agent.bindings.connections)).rules;
  return execution.ask(firstAsk(path), () => {
    execution.record({ path, status: 'waiting' });
    return { ...draft, step: path.text, rules };
  });
}

const checkpointInput = z.object({ title: z.string().trim().min(1), description: z.string().optional() });
const questionsInput = checkpointInput.extend({ questions: questionListSchema });

function askTool(context: AgentContext, type: 'human_input' | 'checkpoint'): Tool {
  return {
    ...(type === 'checkpoint' ? OWN_TOOLS.checkpoint : OWN_TOOLS.ask_human),
    async run(input, path) {
      const { data, error } = (type === 'checkpoint' ? checkpointInput : questionsInput).safeParse(input);
      if (error) throw new Fault('invalid_request', `Nobody was asked. ${z.prettifyError(error)}`);
      const answer = await askPerson(context, path, { ...data, type });
      if (answer.decision !== 'accepted') throw notAcceptedFault('It', answer);
      return answer;
    },
  };
}

function lookupTool(
  { apps, invoke }: ToolDependencies,
  { agent }: AgentContext,
  name: 'resolve_parameters' | 'list_parameter_options',
): Tool {
  const actions = agent.bindings.tools.filter((binding) => 'action' in binding);
  return {
    ...OWN_TOOLS[name],
    async run({ tool, input, parameter, search, cursor }) {
      const binding = actions.find((each) => each.name === tool);
      if (!binding) {
        const names = actions.map((each) => each.name);
        throw new Fault('not_found', `tool must name one of your actions.${didYouMean(asText(tool), names)}`);
      }
      const { app, connection } = await apps.bound(agent.space, binding.connection);
      const { parameters } = requireAction(app, binding.action);
      const { params: pins = {} } = binding;
      const key = parameter && realKeyOf(parameters)(asText(parameter));
      if (key && isPinned(pins, asText(key))) throw new Fault('invalid_request', `${key} is fixed, so leave it out.`);
      const given =
        isObject(input) || !input
          ? withPins(parameters, withRealKeys(parameters, (input || {}) as JsonObject), binding.params).input
          : input;
      // Access to the connection was checked when the agent was saved, so the lookup runs as the connection's owner.
      const personId = connection.ownerId ?? agent.savedBy;
      const principal = {
        space: agent.space,
        personId,
        name: agent.definition.name,
        scopes: new Set(['read'] as const),
      };
      const found = await invoke({ principal, via: 'mcp', presence: 'relayed' }, name, {
        app: app.key,
        connection: connection.key,
        action: binding.action,
        input: given,
        search,
        cursor,
        ...(name === 'list_parameter_options' && { parameter: key }),
      });
      // `params` are for writing a workflow's source, and repeat `input`. The tool has the description already.
      const shown = parseJson<JsonObject>(stringifyJson({ ...found, params: undefined, description: undefined }));
      if (name === 'list_parameter_options' || !binding.params) return shown;
      const open = (items: Json | undefined): Json =>
        (items as { key: string }[]).filter(({ key }) => !isPinned(pins, key));
      return {
        ...shown,
        data: open(shown.data),
        invalid: open(shown.invalid),
        input: withoutPins(shown.input as JsonObject, pins),
      };
    },
  };
}
