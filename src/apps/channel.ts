// How an app reaches people. Mail, a webhook, push and each chat service implement `Channel`, and nothing outside their
// folders names one of them. A service in which people can also write back and press buttons adds `Chat`.
import type { Network } from '../connections/addresses.ts';
import type { Connection } from '../connections/connections.ts';
import type { FileValue } from '../core/files.ts';
import type { JsonObject } from '../core/json.ts';
import type { OpenFile } from '../store/values/open-file.ts';
import type { AppContext } from './app.ts';

export interface Notice {
  /** The same each time this notice is tried. */
  id: string;
  /** Such as `ask.raised` or `run.failed`. */
  event: string;
  subject: string;
  /** For an ask: the subject without any of its arguments. */
  plainSubject?: string;
  /** Plain text, which must stay text wherever it is shown. */
  text: string;
  url: string;
  /** The address to send to. Absent only for a channel that has a single destination. */
  to?: string;
  data: JsonObject;
}

interface Addressing {
  /**
   * How it finds one person: by their email address, or by a contact that they have linked, such as a chat account or a
   * device. Absent if all of its notices go to one destination.
   */
  reaches?: 'email' | 'contact';
  /** Where a notice that names nobody goes. `isGuess` says that nobody has chosen this address for notices. */
  defaultAddress?(settings: JsonObject): { address: string; isGuess?: boolean } | undefined;
}

export type Channel = Addressing &
  ({ chat?: undefined; send(context: AppContext, notice: Notice): Promise<void> } | { chat: Chat });

/** A conversation, or one thread of it. The id of a user is also that of the bot's private conversation with them. */
export type Place = { chat: string; thread?: string };
export type MessageId = { chat: string; id: string };

export interface Button {
  label: string;
  /** What a press gives back. At most 64 bytes. */
  value: string;
  style?: 'primary' | 'danger';
}

/** What the bot says. No part of it may be read as markup or as a mention. */
export interface Post {
  /** Not shown. `Chat.findPost` knows the message by it. */
  key?: string;
  title?: string;
  text?: string;
  /** Shown in a box, in a font of fixed width. */
  code?: string;
  footer?: string;
  /** A page of the web app. */
  url?: string;
  /** Rows of buttons. */
  buttons?: Button[][];
  /** Has the reader's client begin a reply to it. Used only where a chat has no forms. */
  wantsReply?: boolean;
}

/** The characters of a post's text parts together, which every chat service must take. */
export const POST_CHARACTERS = 4_000;

/** It has no characters that look alike. Sixteen of them hold 79 bits. */
export const LINK_CODE_LETTERS = 'abcdefghjkmnpqrstuvwxyz23456789';
/** Finds the codes that link a chat account to a member. They are secrets, and must reach no workflow or model. */
export const LINK_CODES = new RegExp(`\\blink-[${LINK_CODE_LETTERS}]{16}\\b`, 'gi');

export type ChatUser = { id: string; name?: string };
/** `source` is whatever the app needs to download it. */
export type ChatFile = { source: string; filename: string; content_type?: string; size?: number };

export type ChatMessage = {
  id: string;
  /** Where an answer to it belongs. */
  place: Place;
  /** The name of a group or a channel. */
  chatName?: string;
  from: ChatUser;
  text: string;
  files: ChatFile[];
  /** In milliseconds. */
  at: number;
  /** It is in a private conversation with the bot. */
  isPrivate: boolean;
  /**
   * `bot` if it is private, or names or answers the bot. `thread` if it only continues a thread, and so is for the bot if
   * that thread is one of the bot's.
   */
  addressee?: 'bot' | 'thread';
  /** The id of the message that it answers. */
  replyTo?: string;
};

export interface Press {
  from: ChatUser;
  value: string;
  message: MessageId;
}

export interface FormField {
  name: string;
  label: string;
  hint?: string;
  isRequired: boolean;
  choices?: string[];
  takesSeveral?: boolean;
  initial?: FormAnswer;
}

/** Typed text, or the positions of the chosen `choices`. */
export type FormAnswer = string | number[];

export interface ChatForm {
  /** The same for as long as the form is open. It comes back with the answers, as the press that opened it. */
  press: Omit<Press, 'from'>;
  title: string;
  submit: string;
  fields: FormField[];
}

/** `note` is for the one who pressed, and for nobody else. */
export type PressOutcome = { note?: string; form?: ChatForm };

/**
 * What `Chat.listen` is given. An event is on disk once its function here resolves, and only then may it be acknowledged
 * to the service. Handing over an event twice does no harm.
 */
export interface ChatListener {
  readonly connection: Connection;
  readonly network: Network;
  readonly signal: AbortSignal;
  /** Gives a context for requests to the service. */
  call<T>(timeoutMs: number, work: (context: AppContext) => Promise<T>): Promise<T>;
  /** Says that the service has accepted the connection. */
  onOpen(): void;
  /** For a failure that concerns one event, and after which listening goes on. */
  onError(error: unknown): void;
  onMessage(message: ChatMessage): Promise<void>;
  onPress(press: Press): Promise<PressOutcome>;
  /** Resolves to a message for each field that is refused. The form then stays open. */
  onForm(press: Press, answers: Record<string, FormAnswer>): Promise<Record<string, string> | undefined>;
}

/** Makes a request to the service, and waits out its rate limits. */
export type ChatCall = <T>(work: (context: AppContext) => Promise<T>) => Promise<T>;

export interface Chat {
  /** Without forms, questions are asked one message at a time. */
  hasForms: boolean;
  /** The bot cannot list its conversations, so the connection remembers those in which a member has written. */
  remembersChats?: boolean;
  /** Names the stream of events that these settings read, which has room for one reader. Undefined if they can only send. */
  botOf(settings: JsonObject): string | undefined;
  /** Receives events until the signal aborts or the service disconnects. It is then called again. */
  listen(listener: ChatListener): Promise<void>;
  /** For a service that drops the events of a bot that is away: what others have said since then, in order for each chat. */
  since?(call: ChatCall, time: number): AsyncIterable<ChatMessage>;
  post(context: AppContext, place: Place, post: Post): Promise<MessageId>;
  /** For a service that lets a bot read its own messages: the post with this key, if it has arrived since that time. */
  findPost?(context: AppContext, place: Place, key: string, since: number): Promise<MessageId | undefined>;
  /** Replaces all of a message, its buttons included. */
  update(context: AppContext, message: MessageId, post: Post): Promise<void>;
  upload(context: AppContext, place: Place, file: OpenFile): Promise<unknown>;
  /** Stores the file through `context.files`. */
  download(context: AppContext, file: ChatFile): Promise<FileValue>;
  /** Tells a person how to send a link code to the bot. `url` opens the conversation. */
  howToLink(context: AppContext, code: string): Promise<{ instructions: string; url?: string }>;
  /** For a service that vouches for email addresses. It does not for a guest, or for an address that is not verified. */
  directory?: {
    nameOf(context: AppContext, user: string): Promise<string | undefined>;
    emailOf(context: AppContext, user: string): Promise<string | undefined>;
    userOf(context: AppContext, email: string): Promise<string | undefined>;
  };
}
