/** `connection` is a connection's key. */
type OfConnection = { space: string; connection: string };

/** A chat account or a device that a member has linked to one connection. */
export interface ContactRow extends OfConnection {
  /** A digest of `address`. */
  id: string;
  person_id: string;
  /** What the channel sends to: a user's id, or a browser's push subscription. */
  address: string;
  label: string;
  /** Where the connection led when it was linked. The same address could be someone else's anywhere else. */
  destination: string;
}

/** A chat message that shows an ask. The row is deleted once the message shows how the ask ended. */
export interface AskCopyRow extends OfConnection {
  id: string;
  ask_id: string;
  /** JSON: a `MessageId`. */
  message: string;
  /** The ask's `changes` when the message was last written. */
  shown: number;
}

/** A message that a bot has received. The row stays for a while after it is handled, so that a repeat is recognised. */
export interface ChatMessageRow extends OfConnection {
  /** A digest of the connection and of the service's id for the message. */
  id: string;
  /** A digest of the connection and the place. */
  thread: string;
  /** Sorts in the order of arrival. */
  position: string;
  /** JSON: a `ChatMessage`. Null once it has been handled. */
  message: string | null;
  received_at: number;
}

/** A place in a chat where an agent's session goes on. */
export interface ChatThreadRow extends OfConnection {
  thread: string;
  session_id: string;
  /** JSON: a `Place`. */
  place: string;
  /** 1 once someone who is no member has written in it. */
  has_guest: number;
  /** The transcript has been posted up to this entry, and the next one up to `parts_sent`. */
  position: number;
  parts_sent: number;
  /** The turn and the state that the thread was last told of. */
  told: string | null;
  /** The key of the latest post that was begun. Unless its part counts as sent, it may or may not have arrived. */
  posting?: string | null;
}

export interface ChatTables {
  contacts: ContactRow;
  /** The connections through which a member wants to be told of asks. */
  channel_choices: OfConnection & { person_id: string };
  /** The codes of `link_chat`, by their digest. */
  link_codes: OfConnection & { digest: string; person_id: string; expires_at: number };
  ask_copies: AskCopyRow;
  chat_messages: ChatMessageRow;
  chat_threads: ChatThreadRow;
  /** The form that a chat user is filling in message by message. `dialogue` is JSON. */
  chat_dialogues: OfConnection & { address: string; dialogue: string };
  /** The time up to which a bot has been handed all that was said to it. */
  chat_positions: OfConnection & { heard_until: number };
}

/** The tables whose rows end with their connection. */
export const CHAT_TABLES = [
  'contacts',
  'channel_choices',
  'link_codes',
  'ask_copies',
  'chat_messages',
  'chat_threads',
  'chat_dialogues',
  'chat_positions',
] as const satisfies (keyof ChatTables)[];
