import type { Operation } from '../catalogue/operation.ts';
import { isFault } from '../core/fault.ts';
import type { JsonObject } from '../core/json.ts';
import type { Caller } from '../identity/caller.ts';

export const LOCAL = 'local';

/** What a client says of itself with each call: its interface, and how near its person is. */
export type CallerContext = Omit<Caller, 'principal' | 'via' | 'hasLeft'> & {
  readonly via: 'mcp' | 'cli';
  /** Aborts when the client cancels the call. */
  readonly signal?: AbortSignal;
};

/** A named place that operations are sent to. */
export interface Account {
  readonly name: string;
  readonly kind: 'countersign' | 'gumloop';
  /** Its settings say that `confirm` is enough, so the person is not asked. */
  readonly trustsConfirm?: boolean;
  operation(name: string): Operation | undefined;
  /** The operations that it has beyond Countersign's own. */
  operations?(): readonly Operation[];
  /** Only a download gives bytes. A write is sent at most once. */
  call(operation: Operation, input: JsonObject, caller: CallerContext): Promise<JsonObject | Buffer>;
}

export interface AccountEntry {
  readonly name: string;
  readonly kind: Account['kind'];
  readonly base_url?: string;
}

/** The accounts that one client reaches. */
export interface Accounts {
  /** False where the client is at the far end of HTTP, so that this machine's files and accounts are not its own. */
  readonly isCallersMachine: boolean;
  readonly defaultName: string;
  entries(): readonly AccountEntry[];
  get(name?: string): Promise<Account>;
}

/** What an account wants confirmed before it acts. */
export interface ConfirmationRequest {
  summary: string;
  digest: string;
  by_person: boolean;
  /** The pages of what it is about. */
  urls?: string[];
  /** The page where the person can confirm this very call, for a client that said they are `absent`. */
  url?: string;
  expires_at?: string;
}

export function confirmationRequestOf(error: unknown): ConfirmationRequest | undefined {
  return isFault(error, 'confirmation_required') ? (error.details as ConfirmationRequest | undefined) : undefined;
}
