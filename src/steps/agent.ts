import { z } from 'zod';
import { keepAttachments } from '../agents/attachments.ts';
import { openingMessage } from '../agents/opening.ts';
import { exampleResult, resultFieldsSchema } from '../agents/result-fields.ts';
import { IN_SESSION } from '../agents/step-sessions.ts';
import type { BegunTurn } from '../agents/step-turns.ts';
import { Fault } from '../core/fault.ts';
import { labelled } from '../core/form-hints.ts';
import { asText, type Json } from '../core/json.ts';
import { targetOf } from '../engine/replay/actions.ts';
import type { ParameterInput } from '../parameters/given.ts';
import { attachedFiles } from '../workflows/schema.ts';
import { defineStep, type RunContext } from './define.ts';

type Message = { input: ParameterInput; attachments?: ParameterInput; session?: ParameterInput };

/** Gives an agent one message. It is one turn, and is recorded in the workflow's own journal. */
export const agent = defineStep({
  key: 'agent',
  label: 'Agent',
  description: 'Give an agent a task, and use its reply.',
  icon: 'bot',
  schema: {
    agent: z.strictObject({
      name: labelled(z.string(), 'Agent', { control: 'agent' }),
      input: labelled(z.string(), 'Message', { control: 'lines' }),
      attachments: attachedFiles.optional(),
      session: labelled(z.string().optional(), 'Conversation', {
        description: "Runs with the same value here, such as a customer's id, share one conversation.",
        advanced: true,
      }),
      result: resultFieldsSchema.optional(),
    }),
  },

  read: ({ agent }, reader) => ({
    name: reader.target('agent', agent.name, ['agent']).name,
    input: reader.value(agent.input, ['agent', 'input']),
    attachments: reader.optional(agent.attachments, ['agent', 'attachments']),
    session: reader.optional(agent.session, ['agent', 'session']),
    result: agent.result,
  }),

  outputShape: ({ result, session }) => ({
    text: '',
    result: result ? exampleResult(result) : null,
    ...(session !== undefined && { session_id: '' }),
  }),

  summary: ({ name }) => `Agent ${name}`,

  async run({ result, ...message }, context) {
    const { execution, path, frame, services } = context;
    const { agent: key, version, text: said, files: values, session } = await begin(message, context);
    const { agents } = services;
    const agent = await agents.version(frame.version.space, key, version);
    const running = { execution, agent, result, depth: frame.depth, deadline: frame.deadline };
    const opening = openingMessage(said, values);
    const ended = session
      ? await agents.stepSessions.converse(running, path, session, opening)
      : await agents.converse(running, { parent: path, history: [opening.message], files: opening.files });
    return { text: ended.text, result: ended.result, session_id: session?.id };
  },

  // A turn that has run out of time must still be added to its session.
  hasWorkToFinish: (records, path) => records.note(path, IN_SESSION) === true,

  async mock({ result, ...message }, context) {
    const { session } = await begin(message, context);
    return { text: 'example', result: result ? exampleResult(result) : null, session_id: session?.id };
  },

  // What the agent does in turn may be anything, so its message counts as a write.
  async replay({ name, result, ...message }, context, replay) {
    const request = { action: 'agent', message: await context.fill(message), result };
    return replay.exchange(context, { kind: 'write', target: targetOf(context, name), request });
  },
});

/** Stores the agent's version and the message, since the agent may be edited while the step waits for a person. */
async function begin({ input, attachments, session: sessionKey }: Message, context: RunContext): Promise<BegunTurn> {
  const { execution, path, frame, services, targetKey: key, storedInput } = context;
  if (storedInput !== undefined) return (await execution.load(storedInput)) as BegunTurn;
  const text = asText(await context.fill(input));
  if (!text.trim()) throw new Fault('template_error', "The agent's input is empty. Correct the data or template.");
  const files =
    attachments === undefined ? undefined : await keepAttachments(execution, await context.fill(attachments));
  const { space, key: workflow } = frame.version;
  const session =
    sessionKey === undefined
      ? undefined
      : await services.agents.stepSessions.find(space, workflow, key, keyOf(await context.fill(sessionKey)));
  const begun = { agent: key, version: (await services.agents.bound(space, key)).version, text, files, session };
  execution.record({ path, status: 'begun', input: begun, mocked: frame.mock && { would_run_agent: key } });
  return begun;
}

/** A key that came out empty would put everyone for whom it did into one conversation. */
function keyOf(value: Json): string {
  if (typeof value !== 'object' && asText(value).trim() !== '') return asText(value);
  throw new Fault(
    'template_error',
    "The agent's session must be a text or a number, and not empty. Correct the data or template.",
  );
}
