import type { JsonObject } from './json.ts';

/**
 * What to do about an error, where the way to do it depends on the reader's interface. `to` completes the sentence
 * "To …", as in "see the runs that exist". Advice that is the same for everyone belongs in the message instead.
 */
export type NextStep = { to: string } & (
  | { call: string; input?: JsonObject }
  /** A page of the manual, such as `templates`, or the name of an operation for its schema. */
  | { read: string }
  /** What follows `countersign` in a command that is no operation, such as `stop`. */
  | { command: string }
);
