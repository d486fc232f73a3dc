import { exampleAnswers } from '../asks/questions.ts';
import { Fault } from '../core/fault.ts';
import { asText } from '../core/json.ts';
import type { StepHandler } from '../engine/frame.ts';
import { fill } from '../parameters/given.ts';
import type { Agents } from './agents.ts';
import { Conversation, type ConversationParts } from './conversation.ts';

/** The `agent` step: one turn without a session, in the workflow's own journal. */
export function agentStep(parts: ConversationParts & { agents: Agents }): StepHandler<'agent'> {
  const { agents } = parts;
  return async ({ id, input, result }, { execution, version, variables, mock, depth, deadline }, path) => {
    const key = version.bindings.steps[id]?.target ?? '';
    // Settled once: the agent may be edited while the step waits for a person.
    if (execution.recall(path)?.input === undefined) {
      const text = asText(fill(input, variables));
      if (!text.trim()) throw new Fault('template_error', "The agent's input is empty. Correct the data or template.");
      const begun = { agent: key, version: (await agents.bound(version.space, key)).version, text };
      execution.record({ path, status: 'begun', input: begun, mocked: mock && { would_run_agent: key } });
    }
    if (mock) return { text: 'example', result: result ? exampleAnswers(result) : null };

    const begun = execution.recall(path)?.input as { version: number; text: string };
    const agent = await agents.version(version.space, key, begun.version);
    const history = [{ kind: 'user', id: '', by: '', text: begun.text } as const];
    return new Conversation(parts, { execution, agent, result, depth, deadline }, { parent: path, history }).run();
  };
}
