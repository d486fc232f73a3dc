import { findOperation } from '../catalogue/index.ts';
import type { Operation } from '../catalogue/operation.ts';
import { Fault, type FaultBody, isFault } from '../core/fault.ts';
import { type JsonObject, stringifyJson } from '../core/json.ts';
import { LIMITS, megabytes } from '../core/limits.ts';
import type { Account, CallerContext } from './account.ts';
import { outcomeUnknown, retryRead } from './exchange.ts';

/** The way to a Countersign server. */
export interface Place {
  /** Has it invoke an operation once. `input` is JSON. */
  send(name: string, input: string, caller: CallerContext): Promise<JsonObject>;
}

const READ_RETRIES = 2;

/** A Countersign server, on this machine or another. */
export class ServerAccount implements Account {
  readonly name: string;
  readonly kind = 'countersign';
  readonly operation = findOperation;
  readonly #place: Place;

  constructor(name: string, place: Place) {
    this.name = name;
    this.#place = place;
  }

  async call(operation: Operation, input: JsonObject, caller: CallerContext): Promise<JsonObject> {
    const text = stringifyJson(input);
    // A server that refuses a body drops the connection, which would pass for an unknown outcome.
    if (Buffer.byteLength(text) > LIMITS.requestBytes) {
      throw new Fault('too_large', `The arguments are over the limit of ${megabytes(LIMITS.requestBytes)}. Send less.`);
    }
    const send = (): Promise<JsonObject> => this.#place.send(operation.name, text, caller);
    if (operation.class === 'read') return retryRead(send, READ_RETRIES);
    return send().catch((error) => {
      const isLost = isFault(error) && error.uncertain;
      throw isLost ? outcomeUnknown(operation.name, this.name, error, checkFor(operation, input)) : error;
    });
  }
}

/** The fault that a server answered with. */
export function faultOfServer({ code, message, details }: FaultBody, status: number): Fault {
  // A 502 or 504 is the server's own account of an app's failure. With a 500, or a store lost during a commit, it
  // does not know what became of the call either.
  const isLost = status === 500 || (code === 'unavailable' && details?.retry_after_seconds !== undefined);
  return new Fault(code, message, { details, status, uncertain: isLost });
}

function checkFor({ name }: Operation, { id, session_id, agent_id, type }: JsonObject): string {
  const call = (tool: string, input: JsonObject): string => `${tool}(${stringifyJson(input)})`;
  if (name === 'run_workflow') return call('list', { type: 'run', parent: id });
  if (name === 'test_action') return `a read in the app, and ${call('list', { type: 'ask' })}`;
  if (name === 'create') return call('list', { type });
  if (agent_id) return call('list', { type: 'session', parent: agent_id });
  if (session_id) return call('retrieve_session', { session_id });
  return id ? call('fetch', { id }) : 'list or fetch on what it changes';
}
