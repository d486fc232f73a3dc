import type { Apps } from '../apps/apps.ts';
import type { AppCaller } from '../apps/caller.ts';
import type { Place } from '../apps/channel.ts';
import type { Connection } from '../connections/connections.ts';
import { isFault } from '../core/fault.ts';
import { digest, newId, parseObjectId } from '../core/ids.ts';
import { type Json, parseJson, stringifyJson } from '../core/json.ts';
import { maskFault } from '../core/mask.ts';
import type { Identity } from '../identity/identity.ts';
import { Conflict } from '../store/database.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Runs } from '../store/runs/runs.ts';
import type { NoticeRow } from '../store/schema/triggers.ts';
import type { Change } from '../store/store.ts';
import type { Ask } from './ask.ts';
import type { Asks } from './asks.ts';
import { findDenial } from './authority.ts';
import type { Contacts } from './contacts.ts';
import type { AskCopies } from './copies.ts';
import type { Decider } from './decide.ts';
import { Delivery } from './delivery.ts';
import { AskLinks } from './links.ts';
import { askMessage, type NoticeMessage, privateAskMessage, remarkOn, withCount } from './notice-text.ts';
import { isOpenToSpace } from './privacy.ts';
import { Repeats } from './repeats.ts';
import { backoffMs } from './retrying.ts';
import { Roster } from './roster.ts';

type Dependencies = {
  asks: Asks;
  apps: Apps;
  appCaller: AppCaller;
  identity: Identity;
  decider: Decider;
  runs: Runs;
  contacts: Contacts;
  copies: AskCopies;
};

export interface Announcement extends Pick<NoticeRow, 'space' | 'about' | 'event'> {
  /** Distinguishes one time that this event happens to `about` from the next, such as a second failure after a retry. */
  occasion?: string;
  /**
   * Announcements with the same event and an equal `cause` are grouped as repeats. One without a `cause` is never
   * grouped.
   */
  cause?: Json;
  /** Absent for a notice that requests an answer. Its text is built from the current ask when it is sent. */
  message?: NoticeMessage;
}

export interface Recipient {
  connection: string;
  /** An email address or a person's id. */
  to?: string;
  place?: Place;
  /** An outsider needs a separate personal link for each ask, so their notices are never grouped as repeats. */
  isOutsider?: boolean;
}

/** A workflow that is run in place of sending a message. */
type WorkflowRecipient = { workflow: string };

/** `token` is the secret of the personal link in the message, if it has one. */
type RenderedNotice = { message: NoticeMessage; ask?: Ask; token?: string };

const NOTICE_TIMER = 'notice';
/** A notice to a workflow has this and the workflow's key as its `connection`. No connection's key has a colon. */
const WORKFLOW_PREFIX = 'workflow:';
const MAX_ATTEMPTS = 30;
/** How far a chat service's clock may be behind ours. */
const CLOCK_SKEW_MS = 600_000;
const PERMANENT_FAULTS = ['connection_deleted', 'link_not_allowed', 'contact_gone'];
const LINK_ADVICE = 'The link is yours alone: whoever has it can answer in your name. Opening it decides nothing.';

/**
 * The outbox. Each message has its own row and its own durable timer, so retrying one recipient does not send it again
 * to the others.
 */
export class Notices {
  readonly links: AskLinks;
  readonly #infra: Infrastructure;
  readonly #deps: Dependencies;
  readonly #repeats: Repeats;
  readonly #delivery: Delivery;
  #runWorkflow!: (key: string, notice: NoticeRow) => Promise<void>;

  constructor(infra: Infrastructure, deps: Dependencies) {
    this.#infra = infra;
    this.#deps = deps;
    this.links = new AskLinks(infra, deps);
    this.#delivery = new Delivery(infra, deps);
    this.#repeats = new Repeats(infra, (id) => this.#firstTimer(id));
    infra.dispatch.handle(NOTICE_TIMER, (id) => this.#attempt(id));
  }

  /** Called once, by the part that can start runs, which is made later than this one. */
  deliverToWorkflows(run: (key: string, notice: NoticeRow) => Promise<void>): void {
    this.#runWorkflow = run;
  }

  /** Conflicts when this has been announced already. */
  queue(
    { space, about, event, occasion, cause, message }: Announcement,
    recipients: readonly (Recipient | WorkflowRecipient)[],
  ): Change[] {
    const { store, clock } = this.#infra;
    const now = clock.now();
    return recipients.flatMap((recipient) => {
      const addressed: Recipient =
        'workflow' in recipient ? { connection: WORKFLOW_PREFIX + recipient.workflow } : recipient;
      const { connection, to = null, place, isOutsider } = addressed;
      const once = digest(stringifyJson([about, event, occasion, connection, place ?? to]));
      const series =
        cause === undefined || isOutsider ? once : digest(stringifyJson([space, event, cause, connection, to]));
      const row: NoticeRow = {
        id: newId('ntc'),
        space,
        about,
        event,
        connection,
        recipient: to,
        place: place ? stringifyJson(place) : null,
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

  /** Like `queue`, but commits, and ignores a duplicate. Use it in a timer's handler, which may be called twice. */
  post(announcement: Announcement, recipients: readonly Recipient[]): Promise<void> {
    return this.commitOnce(this.queue(announcement, recipients));
  }

  /** As `post`, for changes that `queue` gave. */
  async commitOnce(queued: readonly Change[]): Promise<void> {
    if (queued.length === 0) return;
    try {
      await this.#infra.store.commit(queued);
    } catch (error) {
      if (!(error instanceof Conflict)) throw error;
    }
  }

  /** The changes that try again at once whatever has failed to reach a person through a connection. */
  async retryFor({ space, key, ownerId }: Connection, personId: string): Promise<Change[]> {
    const { store, clock, dispatch } = this.#infra;
    const failing = await store.db
      .selectFrom('notices')
      .select(['id', 'recipient'])
      .where((where) => where.and({ state: 'pending', space, connection: key }))
      .where('attempts', '>', 0)
      .execute();
    const theirs = failing.filter(({ recipient }) => (recipient ?? ownerId) === personId);
    return theirs.flatMap(({ id }) => dispatch.at(NOTICE_TIMER, id, clock.now()));
  }

  async countAbout(about: string): Promise<number> {
    return (await this.#infra.store.db.selectFrom('notices').select('id').where('about', '=', about).execute()).length;
  }

  /** What a released notice is about, after up to `limit` - 1 of the repeats that it stands for, oldest first. */
  async subjectsOf({ id, about }: NoticeRow, limit: number): Promise<string[]> {
    const counted = this.#infra.store.db.selectFrom('notices').select('about').where('series', '=', id);
    const rows = await counted
      .orderBy('id')
      .limit(limit - 1)
      .execute();
    return [...rows.map((row) => row.about), about];
  }

  async hasPending(): Promise<boolean> {
    const pending = this.#infra.store.db.selectFrom('notices').select('id').where('state', '=', 'pending');
    return (await pending.limit(1).executeTakeFirst()) !== undefined;
  }

  /** Puts a notice in the queue of its connection and of the workflow or agent that it is about. Retries stay there. */
  async #firstTimer(id: string): Promise<Change[]> {
    const { store, clock, dispatch } = this.#infra;
    const { asks, runs } = this.#deps;
    const { space, connection, about, event } = await store.db
      .selectFrom('notices')
      .select(['space', 'connection', 'about', 'event'])
      .where('id', '=', id)
      .executeTakeFirstOrThrow();
    let workflow = parseObjectId(about)?.key;
    if (event.startsWith('ask.')) workflow = (await asks.get(about))?.content.subject;
    if (event.startsWith('run.')) workflow = (await runs.get(about))?.subject;
    return dispatch.at(NOTICE_TIMER, id, clock.now(), { space, connection, workflow: workflow ?? '' });
  }

  async #attempt(id: string): Promise<void> {
    const { store, clock, dispatch, log } = this.#infra;
    const notice = await store.db.selectFrom('notices').selectAll().where('id', '=', id).executeTakeFirst();
    if (notice?.state !== 'pending') return;
    const attempts = notice.attempts + 1;
    const update = store.db.updateTable('notices').where('id', '=', id).set({ attempts });
    try {
      const changes = await this.#send(notice);
      await store.commit([
        update.set({ state: changes ? 'sent' : 'dropped', next_at: null, error: null }),
        ...(changes ?? []),
      ]);
    } catch (fault) {
      if (!isFault(fault)) throw fault;
      const { code, message } = fault;
      const next_at =
        attempts >= MAX_ATTEMPTS || PERMANENT_FAULTS.includes(code) ? null : clock.now() + backoffMs(attempts, fault);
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

  /** Returns the changes to commit once the notice is sent, or `undefined` if it is no longer worth sending. */
  async #send(row: NoticeRow): Promise<Change[] | undefined> {
    const { store } = this.#infra;
    const { id, space, event, recipient, place } = row;
    if (row.connection.startsWith(WORKFLOW_PREFIX)) {
      await this.#runWorkflow(row.connection.slice(WORKFLOW_PREFIX.length), row);
      return [];
    }
    const rendered = await this.#render(row);
    if (!rendered) return undefined;
    const { message, ask, token } = rendered;
    const count = row.count ?? 1;
    try {
      const connected = await this.#deps.apps.bound(space, row.connection);
      // The first attempt is counted beforehand, so that the one after a crash knows to look for its message.
      if (row.attempts === 0 && connected.app.channel?.chat?.findPost)
        await store.commit([store.db.updateTable('notices').set({ attempts: 1 }).where('id', '=', id)]);
      return await this.#delivery.send(connected, {
        triedSince: row.attempts > 0 ? row.created_at - CLOCK_SKEW_MS : undefined,
        notice: { id, event, ...withCount(message, count) },
        recipient: recipient ?? undefined,
        place: place === null ? undefined : parseJson<Place>(place),
        request: ask && { ask, remark: remarkOn(event, count) },
      });
    } catch (error) {
      // A mail server that refuses a message may quote the link in it.
      throw token && isFault(error) ? maskFault(error, [token]) : error;
    }
  }

  async #render(row: NoticeRow): Promise<RenderedNotice | undefined> {
    const rendered: RenderedNotice | undefined =
      row.message === null ? await this.#renderAskNotice(row) : { message: parseJson<NoticeMessage>(row.message) };
    // A person is told only of what they may read, and a place is the session's own thread. Anyone may read the rest.
    if (!rendered || !row.event.startsWith('ask.') || row.recipient !== null || row.place !== null) return rendered;
    const ask = rendered.ask ?? (await this.#deps.asks.get(row.about));
    if (!ask) return undefined;
    if (ask.content.rules.notify?.includes(row.connection) || (await isOpenToSpace(this.#infra, ask.id)))
      return rendered;
    return { message: privateAskMessage(this.#infra, ask, row.event) };
  }

  /**
   * Builds the message from the ask's current state. Returns `undefined` if the ask has closed, or the recipient may no
   * longer answer it.
   */
  async #renderAskNotice({
    space,
    about,
    event,
    connection,
    recipient,
  }: NoticeRow): Promise<RenderedNotice | undefined> {
    const { asks, apps, identity } = this.#deps;
    const ask = await asks.get(about);
    if (ask?.state !== 'pending' || (ask.expires_at ?? Infinity) <= this.#infra.clock.now()) return undefined;
    const message = askMessage(this.#infra, ask, event);
    if (recipient === null) return { message, ask };
    const roster = await Roster.read(identity, space);
    const person = roster.person(recipient);
    if (person.standing !== 'outsider')
      return findDenial(person, 'direct', { ask: ask.content }) ? undefined : { message, ask };
    const { token, url } = await this.links.issue(ask, recipient, await apps.bound(space, connection), roster);
    return { message: { ...message, text: `${message.text}\n\n${LINK_ADVICE}`, url }, token };
  }
}
