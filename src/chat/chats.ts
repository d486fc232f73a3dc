import type { Agents } from '../agents/agents.ts';
import type { Apps } from '../apps/apps.ts';
import type { AppCaller } from '../apps/caller.ts';
import type { FormAnswer, Press, PressOutcome } from '../apps/channel.ts';
import type { Asks } from '../asks/asks.ts';
import type { Contacts } from '../asks/contacts.ts';
import type { AskCopies } from '../asks/copies.ts';
import type { Decider } from '../asks/decide.ts';
import type { Notices } from '../asks/notices.ts';
import type { Connections } from '../connections/connections.ts';
import { Fault, isFault } from '../core/fault.ts';
import type { Audit } from '../identity/audit.ts';
import type { Identity } from '../identity/identity.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Files } from '../store/values/files.ts';
import type { Triggers } from '../triggers/triggers.ts';
import { type Bot, type BotKey, findBot, Speaker } from './bot.ts';
import { Dialogues, isDialoguePress } from './dialogues.ts';
import { Inbox } from './inbox.ts';
import { Listeners, type Receiver } from './listeners.ts';
import { ChatMembers } from './members.ts';
import { Outages } from './outages.ts';
import { Presses, problemsIn } from './presses.ts';
import { Replies } from './replies.ts';
import { Threads } from './threads.ts';

interface Dependencies {
  agents: Agents;
  apps: Apps;
  appCaller: AppCaller;
  asks: Asks;
  audit: Audit;
  connections: Connections;
  contacts: Contacts;
  copies: AskCopies;
  decider: Decider;
  files: Files;
  identity: Identity;
  notices: Notices;
  triggers: Triggers;
}

/** The entry point for everything that comes from a chat service: presses, forms and messages. */
export class Chats {
  readonly listeners: Listeners;
  readonly members: ChatMembers;
  readonly speaker: Speaker;
  readonly #infra: Infrastructure;
  readonly #apps: Apps;
  readonly #presses: Presses;
  readonly #dialogues: Dialogues;
  readonly #inbox: Inbox;

  constructor(infra: Infrastructure, deps: Dependencies) {
    this.#infra = infra;
    this.#apps = deps.apps;
    this.speaker = new Speaker(infra, deps);
    this.members = new ChatMembers(infra, { ...deps, speaker: this.speaker });
    const shared = { ...deps, speaker: this.speaker, members: this.members };
    this.#presses = new Presses(infra, shared);
    this.#dialogues = new Dialogues(infra, { ...shared, presses: this.#presses });
    this.#inbox = new Inbox(infra, { ...shared, dialogues: this.#dialogues, threads: new Threads(infra, deps) });
    new Replies(infra, shared);
    this.listeners = new Listeners(infra, {
      ...deps,
      outages: new Outages(infra, deps),
      receiverFor: (key) => this.#receiverFor(key),
    });
  }

  /** The connection is read again for each event, since its owner or its policy may have changed. */
  #receiverFor(key: BotKey): Receiver {
    const bot = async (): Promise<Bot> => {
      const found = await findBot(this.#apps, key);
      if (found) return found;
      throw new Fault('connection_deleted', 'This bot is no longer connected.');
    };
    return {
      onMessage: async (message) => this.#inbox.receive(await bot(), message),
      onPress: async (press) => this.#press(await bot(), press).catch((error) => ({ note: this.#explain(error) })),
      onForm: async (press, answers) => this.#submit(await bot(), press, answers),
    };
  }

  async #press(bot: Bot, press: Press): Promise<PressOutcome> {
    if (isDialoguePress(press)) return { note: await this.#dialogues.press(bot, press) };
    const outcome = await this.#presses.press(bot, press);
    if (!outcome.form || bot.chat.hasForms) return outcome;
    await this.#dialogues.begin(bot, press.from.id, outcome.form);
    return { note: press.message.chat === press.from.id ? undefined : 'I have written to you in private.' };
  }

  async #submit(
    bot: Bot,
    press: Press,
    answers: Record<string, FormAnswer>,
  ): Promise<Record<string, string> | undefined> {
    try {
      await this.#presses.submit(bot, press, answers);
      return undefined;
    } catch (error) {
      if (isFault(error, 'invalid_answer')) return problemsIn(error);
      // A form can show a message only at one of its fields.
      return { [Object.keys(answers)[0] ?? '']: this.#explain(error) };
    }
  }

  /** The person is waiting and can press again, so a press is never kept for later. */
  #explain(error: unknown): string {
    if (isFault(error)) return error.message;
    this.#infra.log.error({ err: error }, 'A press in a chat could not be handled');
    return 'That did not work. Press again in a moment.';
  }
}
