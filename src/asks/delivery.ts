// Hands one notice to its channel: finds the recipient's addresses, and records the chat messages that show an ask.
import type { AppContext } from '../apps/app.ts';
import type { AppCaller, ConnectedApp } from '../apps/caller.ts';
import { type Channel, type Notice, type Place, POST_CHARACTERS, type Post } from '../apps/channel.ts';
import { errorKind } from '../core/error-codes.ts';
import { Fault, isFault } from '../core/fault.ts';
import { digest } from '../core/ids.ts';
import { shorten } from '../core/shorten.ts';
import type { Infrastructure } from '../store/open.ts';
import type { Change } from '../store/store.ts';
import type { Ask } from './ask.ts';
import { askPost } from './ask-post.ts';
import type { Contacts } from './contacts.ts';
import type { AskCopies } from './copies.ts';
import type { OriginDependencies } from './origin.ts';
import { SEND_MS } from './retrying.ts';
import { Roster } from './roster.ts';

type Dependencies = OriginDependencies & { appCaller: AppCaller; contacts: Contacts; copies: AskCopies };

export interface Outgoing {
  notice: Omit<Notice, 'to'>;
  /** An email address or a person's id. With neither this nor `place`, it goes to the connection's default. */
  recipient?: string;
  place?: Place;
  /** Set if an earlier attempt may have arrived: a time before the first. */
  triedSince?: number;
  /** Set if the notice asks for an answer. `remark` says what the ask itself does not, such as that this is a reminder. */
  request?: { ask: Ask; remark?: string };
}

const TITLE_CHARACTERS = 500;

export class Delivery {
  readonly #infra: Infrastructure;
  readonly #deps: Dependencies;

  constructor(infra: Infrastructure, deps: Dependencies) {
    this.#infra = infra;
    this.#deps = deps;
  }

  /** Returns changes to commit with the notice's new state. */
  send(connected: ConnectedApp, outgoing: Outgoing): Promise<Change[]> {
    const { app } = connected;
    const { channel } = app;
    if (!channel) throw new Fault('wrong_connection', `${app.name} sends no notices. Name another connection.`);
    const changes: Change[] = [];
    const sending = this.#deps.appCaller.call(connected, SEND_MS, async (context) => {
      const { notice, place, request, triedSince } = outgoing;
      const addresses = place ? [place.chat] : await this.#addressesOf(connected, channel, context, outgoing.recipient);
      if (!channel.chat) {
        const sent = addresses.map((to) => channel.send(context, { ...notice, to }));
        return this.#settle(connected, addresses, sent);
      }
      const { chat } = channel;
      const to = place ?? { chat: addresses[0] as string };
      const found = triedSince === undefined ? undefined : await chat.findPost?.(context, to, notice.id, triedSince);
      const message =
        found ?? (await chat.post(context, to, { ...(await this.#postOf(outgoing, connected)), key: notice.id }));
      if (request) changes.push(...this.#deps.copies.add(request.ask, connected, message, !found));
    });
    return sending.then(() => changes);
  }

  async #postOf({ notice, request }: Outgoing, connected: ConnectedApp): Promise<Post> {
    if (!request) {
      const text = shorten(notice.text, POST_CHARACTERS - 2 * TITLE_CHARACTERS);
      return { title: shorten(notice.subject, TITLE_CHARACTERS), text, url: notice.url };
    }
    const post = await askPost(this.#infra, this.#deps, request.ask, connected);
    return { ...post, footer: [request.remark, post.footer].filter(Boolean).join(' ') || undefined };
  }

  /**
   * Another try goes to all of a person's devices. So once one has the notice, it is tried again only for a failure that may
   * pass. A device that has gone is forgotten.
   */
  async #settle(
    { connection }: ConnectedApp,
    addresses: readonly (string | undefined)[],
    sent: Promise<void>[],
  ): Promise<void> {
    const faults = (await Promise.allSettled(sent)).map((result) =>
      result.status === 'rejected' ? result.reason : undefined,
    );
    const gone = addresses.filter((_, index) => isFault(faults[index], 'contact_gone'));
    if (gone.length > 0)
      await this.#infra.store.commit(
        gone.map((address = '') => this.#deps.contacts.remove(connection, digest(address))),
      );
    const passing = faults.find((fault) => fault && (!isFault(fault) || errorKind(fault.code).retry === 'later'));
    if (passing) throw passing;
    if (faults.every(Boolean)) throw faults.find((fault) => !isFault(fault, 'contact_gone')) ?? faults[0];
  }

  async #addressesOf(
    connected: ConnectedApp,
    channel: Channel,
    context: AppContext,
    recipient: string | undefined,
  ): Promise<(string | undefined)[]> {
    const { space, name, settings, ownerId } = connected.connection;
    const preset = channel.defaultAddress?.(settings)?.address;
    if (channel.reaches !== 'contact') return [recipient ?? preset];
    if (recipient === undefined && preset !== undefined) return [preset];
    const person = (await Roster.read(this.#deps.identity, space)).person(recipient ?? ownerId ?? '');
    const linked = await this.#deps.contacts.of(connected, person.personId);
    if (linked.length > 0) return linked.map(({ address }) => address);
    const matched = !person.standing && person.email && (await channel.chat?.directory?.userOf(context, person.email));
    if (matched) return [matched];
    throw new Fault(
      'not_linked',
      `${person.email ?? (person.name || 'The recipient')} has linked no account or device to "${name}". They can do that in their profile.`,
    );
  }
}
