import type { Apps } from '../apps/apps.ts';
import type { AppCaller } from '../apps/caller.ts';
import { Fault, isFault } from '../core/fault.ts';
import { digest, newId, parseObjectId } from '../core/ids.ts';
import { type Json, parseJson, stringifyJson } from '../core/json.ts';
import { maskFault } from '../core/mask.ts';
import type { Identity } from '../identity/identity.ts';
import { Conflict } from '../store/database.ts';
import type { Base } from '../store/open.ts';
import type { Runs } from '../store/runs/runs.ts';
import type { NoticeRow } from '../store/schema/triggers.ts';
import type { Change } from '../store/store.ts';
import type { Asks } from './asks.ts';
import { denialOf } from './authority.ts';
import type { Decider } from './decide.ts';
import { AskLinks } from './links.ts';
import { askMessage, type Message, withCount } from './notice-text.ts';
import { Repeats } from './repeats.ts';
import { Roster } from './roster.ts';

type Parts = { asks: Asks; apps: Apps; appCaller: AppCaller; identity: Identity; decider: Decider; runs: Runs };

export interface Announcement extends Pick<NoticeRow, 'space' | 'about' | 'event'> {
  /** Distinguishes one time that this event happens to `about` from the next, such as a second failure after a retry. */
  occasion?: string;
  /** Announcements of one event with an equal `cause` are repeats of each other. Without one it is never a repeat. */
  cause?: Json;
  /** Absent for a notice that asks for an answer, which is worded when it is sent. */
  message?: Message;
}

export interface Recipient {
  connection: string;
  to?: string;
  /** They answer through a personal link, which is for one ask, so no notice can stand for another. */
  isOutsider?: boolean;
}

/** `token` is the secret of the personal link in the message, if it has one. */
type Worded = { message: Message; token?: string };

const NOTICE_TIMER = 'notice';
const SEND_MS = 30_000;
const MOST_ATTEMPTS = 30;
const FIRST_BACKOFF_MS = 10_000;
const LONGEST_BACKOFF_MS = 3_600_000;
const LASTING_FAULTS = ['connection_deleted', 'link_not_allowed'];
const LINK_ADVICE = 'The link is yours alone: whoever has it can answer in your name. Opening it decides nothing.';

/** The outbox: a row and a durable timer for each message, so that one failing recipient repeats no other's. */
export class Notices {
  readonly links: AskLinks;
  readonly #base: Base;
  readonly #parts: Parts;
  readonly #repeats: Repeats;

  constructor(base: Base, parts: Parts) {
    this.#base = base;
    this.#parts = parts;
    this.links = new AskLinks(base, parts);
    this.#repeats = new Repeats(base, (id) => this.#firstTimer(id));
    base.dispatch.handle(NOTICE_TIMER, (id) => this.#attempt(id));
  }

  /** Conflicts when this has been announced already. */
  queue({ space, about, event, occasion, cause, message }: Announcement, recipients: readonly Recipient[]): Change[] {
    const { store, clock } = this.#base;
    const now = clock.now();
    return recipients.flatMap(({ connection, to = null, isOutsider }) => {
      const once = digest(stringifyJson([about, event, occasion, connection, to]));
      const series =
        cause === undefined || isOutsider ? once : digest(stringifyJson([space, event, cause, connection, to]));
      const row: NoticeRow = {
        id: newId('ntc'),
        space,
        about,
        event,
        connection,
        recipient: to,
        once,
        series,
        released_at: null,
        count: null,
        state: 'pending',
        attempts: 0,
        next_at: now,
        created_at: now,
        error: null,
        message: message ? stringifyJson(message) : null,
      };
      return [store.db.insertInto('notices').values(row), ...this.#repeats.added(series)];
    });
  }

  /** For a timer's handler, which may be called twice. */
  async post(announcement: Announcement, recipients: readonly Recipient[]): Promise<void> {
    if (recipients.length === 0) return;
    try {
      await this.#base.store.commit(this.queue(announcement, recipients));
    } catch (error) {
      if (!(error instanceof Conflict)) throw error;
    }
  }

  async hasAny(about: string): Promise<boolean> {
    const notices = this.#base.store.db.selectFrom('notices').select('id').where('about', '=', about);
    return (await notices.limit(1).executeTakeFirst()) !== undefined;
  }

  async hasPending(): Promise<boolean> {
    const pending = this.#base.store.db.selectFrom('notices').select('id').where('state', '=', 'pending');
    return (await pending.limit(1).executeTakeFirst()) !== undefined;
  }

  /** Puts a notice in the queue of its connection and of the workflow or agent that it is about. Retries stay there. */
  async #firstTimer(id: string): Promise<Change[]> {
    const { store, clock, dispatch } = this.#base;
    const { asks, runs } = this.#parts;
    const { space, connection, about, event } = await store.db
      .selectFrom('notices')
      .select(['space', 'connection', 'about', 'event'])
      .where('id', '=', id)
      .executeTakeFirstOrThrow();
    let workflow = parseObjectId(about)?.key;
    if (event.startsWith('ask.')) workflow = (await asks.get(about))?.content.subject;
    if (event === 'run.failed') workflow = (await runs.get(about))?.subject;
    return dispatch.at(NOTICE_TIMER, id, clock.now(), { space, connection, workflow: workflow ?? '' });
  }

  async #attempt(id: string): Promise<void> {
    const { store, clock, dispatch, log } = this.#base;
    const notice = await store.db.selectFrom('notices').selectAll().where('id', '=', id).executeTakeFirst();
    if (notice?.state !== 'pending') return;
    const attempts = notice.attempts + 1;
    const update = store.db.updateTable('notices').where('id', '=', id).set({ attempts });
    try {
      const state = await this.#send(notice);
      await store.commit([update.set({ state, next_at: null, error: null })]);
    } catch (fault) {
      if (!isFault(fault)) throw fault;
      const { code, message } = fault;
      const next_at =
        attempts >= MOST_ATTEMPTS || LASTING_FAULTS.includes(code) ? null : clock.now() + backoffMs(attempts, fault);
      await store.commit([
        update.set({
          state: next_at === null ? 'failed' : 'pending',
          next_at,
          error: stringifyJson({ code, message }),
        }),
        ...(next_at === null ? [] : dispatch.at(NOTICE_TIMER, id, next_at)),
      ]);
      const fields = { notice: id, about: notice.about, attempts, code };
      log.warn(fields, `A notice could not be sent${next_at === null ? '' : ', and will be tried again'}`);
    }
  }

  async #send(row: NoticeRow): Promise<'sent' | 'dropped'> {
    const { id, space, event, recipient } = row;
    const { apps, appCaller } = this.#parts;
    const worded = row.message === null ? await this.#wordAsk(row) : { message: parseJson<Message>(row.message) };
    if (!worded) return 'dropped';
    const connected = await apps.bound(space, row.connection);
    const notice = { id, event, to: recipient ?? undefined, ...withCount(worded.message, row.count ?? 1) };
    try {
      await appCaller.call(connected, SEND_MS, async (context) => {
        const { app } = connected;
        if (!app.announce)
          throw new Fault('wrong_connection', `${app.name} sends no notices. Name another connection.`);
        await app.announce(context, notice);
      });
    } catch (error) {
      // A mail server that refuses a message may quote the link in it.
      throw worded.token && isFault(error) ? maskFault(error, [worded.token]) : error;
    }
    return 'sent';
  }

  /** Words an ask as it stands now. Nothing where it has closed, or its recipient may no longer answer it. */
  async #wordAsk({ space, about, event, connection, recipient }: NoticeRow): Promise<Worded | undefined> {
    const { asks, apps, identity } = this.#parts;
    const ask = await asks.get(about);
    if (ask?.state !== 'pending' || (ask.expires_at ?? Infinity) <= this.#base.clock.now()) return undefined;
    const message = askMessage(this.#base, ask, event);
    if (recipient === null) return { message };
    const roster = await Roster.read(identity, space);
    const person = roster.person(recipient);
    if (person.standing !== 'outsider')
      return denialOf(person, 'direct', { ask: ask.content }) ? undefined : { message };
    const { token, url } = await this.links.issue(
      ask,
      recipient,
      (await apps.bound(space, connection)).connection,
      roster,
    );
    return { message: { ...message, text: `${message.text}\n\n${LINK_ADVICE}`, url }, token };
  }
}

function backoffMs(attempts: number, { details }: Fault): number {
  const asked = Math.ceil(Number(details?.retry_after_seconds) * 1000) || 0;
  return Math.min(Math.max(FIRST_BACKOFF_MS * 2 ** (attempts - 1), asked), LONGEST_BACKOFF_MS);
}
