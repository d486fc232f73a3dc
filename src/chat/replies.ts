// Posts what an agent says and asks in the thread of its session.
//
// Each change of a turn's state sets the session's timer. The thread's row says how far the transcript has been posted,
// and is stored after each message. The one that was on its way in a crash is looked for in the thread, where the service
// allows that, and is otherwise repeated.
import type { Agents } from '../agents/agents.ts';
import { chatRefusalOf } from '../agents/chat.ts';
import { textOf } from '../agents/messages.ts';
import { filesNamedIn } from '../agents/opening.ts';
import { CHAT_REPLY_TIMER, type Session } from '../agents/sessions.ts';
import type { Apps } from '../apps/apps.ts';
import type { AppCaller } from '../apps/caller.ts';
import { type Place, POST_CHARACTERS } from '../apps/channel.ts';
import type { Asks } from '../asks/asks.ts';
import type { Notices } from '../asks/notices.ts';
import { retryTime } from '../asks/retrying.ts';
import { type FaultBody, isFault } from '../core/fault.ts';
import { digest } from '../core/ids.ts';
import { parseJson } from '../core/json.ts';
import { shorten } from '../core/shorten.ts';
import type { Infrastructure } from '../store/open.ts';
import type { ChatThreadRow } from '../store/schema/chat.ts';
import type { Files } from '../store/values/files.ts';
import type { OpenFile } from '../store/values/open-file.ts';
import { type Bot, findBot, type Speaker, threadOf } from './bot.ts';

type Dependencies = {
  agents: Agents;
  apps: Apps;
  appCaller: AppCaller;
  asks: Asks;
  files: Files;
  notices: Notices;
  speaker: Speaker;
};
type Conversation = { bot: Bot; place: Place; session: Session; thread: ChatThreadRow };

const UPLOAD_MS = 5 * 60_000;
const MAX_ASKS = 100;

export class Replies {
  readonly #infra: Infrastructure;
  readonly #deps: Dependencies;

  constructor(infra: Infrastructure, deps: Dependencies) {
    this.#infra = infra;
    this.#deps = deps;
    infra.dispatch.handle(CHAT_REPLY_TIMER, (id) => this.#catchUp(id));
  }

  async #catchUp(id: string): Promise<void> {
    const { store, clock, dispatch } = this.#infra;
    // The state is read before the transcript, so that no ask is posted ahead of the reply that led to it.
    const session = await this.#deps.agents.sessions.get(id);
    const thread = await store.db
      .selectFrom('chat_threads')
      .selectAll()
      .where('session_id', '=', id)
      .executeTakeFirst();
    const bot = thread && (await findBot(this.#deps.apps, { space: thread.space, key: thread.connection }));
    if (!session || !thread || !bot || chatRefusalOf(bot.connection)) return;
    const conversation = { bot, place: parseJson<Place>(thread.place), session, thread };
    // The connection now leads to another service, where the same place could be anyone's.
    if (threadOf(bot, conversation.place) !== thread.thread) return;
    try {
      await this.#postReplies(conversation);
      await this.#postState(conversation);
    } catch (fault) {
      if (!isFault(fault)) throw fault;
      const next = retryTime(fault, session.updated_at, clock.now());
      if (next) await store.commit(dispatch.at(CHAT_REPLY_TIMER, id, next));
    }
  }

  async #postReplies(conversation: Conversation): Promise<void> {
    const { session, thread } = conversation;
    let sent = thread.parts_sent;
    for await (const { entry, position } of this.#deps.agents.transcripts.walk(session.id, 'after', thread.position)) {
      const parts = entry.kind === 'reply' && !entry.isStopped ? await this.#partsOf(session, textOf(entry)) : [];
      for (const part of parts.slice(sent)) {
        await this.#post(conversation, part, `${position} ${sent}`);
        const isLast = ++sent === parts.length;
        await this.#save(session, isLast ? { position, parts_sent: 0 } : { position: position - 1, parts_sent: sent });
      }
      sent = 0;
    }
  }

  /** A reply sends the files whose ids it has, if its session has them. */
  async #partsOf(session: Session, reply: string): Promise<(string | OpenFile)[]> {
    const held = this.#deps.files.of(session);
    const files: OpenFile[] = [];
    let text = reply;
    for (const file of await filesNamedIn(reply, this.#deps.files, held)) {
      files.push(await held.open(file));
      text = text.replaceAll(file.id, () => file.filename);
    }
    return [...piecesOf(text.trim()), ...files];
  }

  /** What the service refuses for good is left out, so that it does not hold back the rest. */
  async #post(conversation: Conversation, part: string | OpenFile, name: string): Promise<void> {
    const { bot, place, session } = conversation;
    const { speaker, appCaller } = this.#deps;
    try {
      if (typeof part === 'string') await this.#postOnce(conversation, part, digest(`${session.id} ${name}`));
      else await appCaller.call(bot, UPLOAD_MS, (context) => bot.chat.upload(context, place, part));
    } catch (fault) {
      if (!isFault(fault) || retryTime(fault, session.updated_at, this.#infra.clock.now())) throw fault;
      this.#infra.log.warn({ session: session.id, code: fault.code }, "A part of an agent's reply could not be posted");
      if (typeof part !== 'string')
        await speaker.remark(bot, place, `${part.filename} could not be sent. ${fault.message}`);
    }
  }

  async #postOnce({ bot, place, session, thread }: Conversation, text: string, key: string): Promise<void> {
    const { speaker } = this.#deps;
    const { findPost } = bot.chat;
    if (findPost && thread.posting !== key) await this.#save(session, { posting: key });
    else if (findPost && (await speaker.call(bot, (context) => findPost(context, place, key, 0)))) return;
    await speaker.post(bot, place, { key, text });
  }

  /** A guest is shown neither the arguments of an ask nor the cause of a failure. */
  async #postState(conversation: Conversation): Promise<void> {
    const { bot, place, session, thread } = conversation;
    const { id, space, state, run_id, error } = session;
    const asks = state === 'approval_required' ? (await this.#deps.asks.pending(id, MAX_ASKS)).asks : [];
    if (!thread.has_guest)
      for (const ask of asks)
        await this.#deps.notices.post({ space, about: ask.id, event: 'ask.raised' }, [
          { connection: bot.connection.key, place },
        ]);
    const cause =
      thread.has_guest || !error ? '' : ` ${shorten(parseJson<FaultBody>(error).message, POST_CHARACTERS / 2)}`;
    const waiting =
      thread.has_guest && asks.length > 0 ? 'A person has to look at this first. I will answer here.' : undefined;
    const text = state === 'failed' ? `I could not finish that.${cause}` : waiting;
    const told = `${run_id} ${state}`;
    if (!text || told === thread.told) return;
    await this.#post(conversation, text, told);
    await this.#save(session, { told });
  }

  #save({ id }: Session, progress: Partial<ChatThreadRow>): Promise<void> {
    const { store } = this.#infra;
    return store.commit([store.db.updateTable('chat_threads').set(progress).where('session_id', '=', id)]);
  }
}

/** Splits a text into messages, at the end of a line or a word where there is one in the second half. */
function piecesOf(text: string): string[] {
  const pieces: string[] = [];
  for (let rest = text; rest !== ''; ) {
    const head = rest.slice(0, POST_CHARACTERS).replace(/[\ud800-\udbff]$/, '');
    const breaks = rest.length > POST_CHARACTERS ? [head.lastIndexOf('\n'), head.lastIndexOf(' ')] : [];
    const end = breaks.find((at) => at > POST_CHARACTERS / 2) ?? Math.max(head.length, 1);
    pieces.push(rest.slice(0, end));
    rest = rest.slice(end).replace(/^ |^\s*\n/, '');
  }
  return pieces.filter((piece) => piece.trim() !== '');
}
