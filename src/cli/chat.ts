import { createInterface } from 'node:readline';
import type { Command } from 'commander';
import type { PendingAsk, SessionEvents } from '../catalogue/results/index.ts';
import { Fault } from '../core/fault.ts';
import { stringifyJson } from '../core/json.ts';
import { shorten } from '../core/shorten.ts';
import { answerAsk } from './answer.ts';
import { call, isInteractive, ON_STDERR, prompts } from './kit.ts';
import { printable } from './output.ts';

const ARGUMENT_CHARACTERS = 200;

/** One session on the terminal. Replies go to stdout, and all else to stderr. */
class Chat {
  readonly #id: string;
  readonly #toolNames = new Map<string, string>();
  #cursor: string;

  constructor(id: string, cursor: string) {
    this.#id = id;
    this.#cursor = cursor;
  }

  async send(input: string): Promise<void> {
    await call('send_message', { session_id: this.#id, input, wait_seconds: 0 }, { isDirect: isInteractive() });
    const { state, error = '' } = await this.followTurn();
    if (state !== 'failed') return;
    if (!isInteractive()) throw new Fault('turn_failed', error);
    note(error);
  }

  /** Shows the agent's turn and prompts for its asks, until the turn ends or the person leaves the asks for later. */
  async followTurn(): Promise<SessionEvents> {
    const postponed = new Set<string>();
    for (;;) {
      const last = await this.#streamEvents();
      if (last.state !== 'approval_required') return last;
      const { session } = await call('retrieve_session', { session_id: this.#id });
      const asks = session.pending_approvals;
      if (!isInteractive()) {
        const urls = asks.flatMap(({ url }) => url ?? []);
        throw new Fault('approval_required', `The agent waits for a person: ${urls.join(' ')}`, {
          details: { session_id: this.#id, urls },
        });
      }
      const ask = asks.find(({ action_request_id }) => !postponed.has(action_request_id));
      if (ask && !(await this.#answer(ask))) postponed.add(ask.action_request_id);
      if (ask || asks.length === 0) continue;
      note('The agent waits. `countersign inbox` has its asks, and a new message withdraws them.');
      return last;
    }
  }

  /** Returns whether the ask was answered. An ask that is for someone else, or has closed meanwhile, does not end the chat. */
  async #answer(ask: PendingAsk): Promise<boolean> {
    try {
      return (await answerAsk(this.#id, ask)) !== undefined;
    } catch (error) {
      if (!(error instanceof Fault) || error.status >= 500) throw error;
      note(error.message);
      return false;
    }
  }

  async #streamEvents(): Promise<SessionEvents> {
    const cancel = (): void => {
      call('cancel_session', { session_id: this.#id }, { isDirect: true }).catch((error) => note(error.message));
    };
    if (isInteractive()) process.once('SIGINT', cancel);
    try {
      for (;;) {
        const read = await call('read_session_events', { session_id: this.#id, cursor: this.#cursor });
        this.#cursor = read.stream_cursor;
        for (const event of read.events) this.#show(event);
        if (!read.more) return read;
      }
    } finally {
      process.off('SIGINT', cancel);
    }
  }

  #show(event: SessionEvents['events'][number]): void {
    if (event.type === 'text-delta') process.stdout.write(printable(event.delta));
    if (event.type === 'text-end') process.stdout.write(event.abandoned ? ' [broken off]\n' : '\n');
    if (event.type === 'tool-result') note(`← ${this.#toolNames.get(event.id) ?? 'call'}: ${event.state}`);
    if (event.type !== 'tool-call') return;
    this.#toolNames.set(event.id, event.name);
    note(`→ ${event.name} ${stringifyJson(shorten(event.arguments, ARGUMENT_CHARACTERS))}`);
  }
}

function note(text: string): void {
  console.error(printable(text));
}

async function* typedLines(): AsyncGenerator<string> {
  const { input } = await prompts();
  try {
    for (;;) yield await input({ message: 'You:' }, ON_STDERR);
  } catch (error) {
    if ((error as Error).name !== 'ExitPromptError') throw error;
  }
}

async function open(agent_id: string, session_id: string | undefined): Promise<Chat> {
  const { agent } = await call('retrieve_agent', { agent_id });
  const { session } = await (session_id === undefined
    ? call('create_session', { agent_id })
    : call('retrieve_session', { session_id }));
  if (session.agent_id !== agent.id)
    throw new Fault('invalid_request', `${session.id} is a session of ${session.agent_id}. Name that agent.`);
  note(
    `${agent.name}, session ${session.id}.${isInteractive() ? ' Ctrl-C stops a turn, or at the prompt leaves.' : ''}`,
  );
  const { stream_cursor } = await call('read_session_events', { session_id: session.id });
  return new Chat(session.id, stream_cursor);
}

export function addChatCommands(program: Command): void {
  program
    .command('chat')
    .description('talk to an agent and answer its asks; piped lines are sent as messages, with --confirm')
    .argument('<agent>', "the agent's id or name")
    .option('--session <id>', 'go on with this session')
    .action(async (agent: string, { session }: { session?: string }) => {
      const chat = await open(agent, session);
      await chat.followTurn();
      for await (const line of isInteractive() ? typedLines() : createInterface({ input: process.stdin }))
        if (line.trim()) await chat.send(line);
    });
}
