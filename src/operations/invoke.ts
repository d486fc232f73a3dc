import { operationNamed } from '../catalogue/index.ts';
import { parseInput } from '../catalogue/input.ts';
import type { ResultOf } from '../catalogue/types.ts';
import { Fault } from '../core/fault.ts';
import { type JsonObject, stringifyJson } from '../core/json.ts';
import type { Caller, CallInterface } from '../identity/caller.ts';
import { type Call, requireScope } from './call.ts';
import { mayGetLink, requireConfirmation, withConfirmationLink } from './confirming.ts';
import { HANDLERS } from './handlers.ts';
import type { Services } from './services.ts';

/**
 * The one place where an operation is entered, and so the one place where permission is checked. The result is fitted
 * for `reader`, which differs from the caller's interface only when a person confirms a client's call in the browser.
 */
export async function invoke<Name extends string, const Input>(
  services: Services,
  caller: Caller,
  name: Name,
  given: Input,
  reader: CallInterface = caller.via,
): Promise<ResultOf<Name, Input>> {
  const operation = operationNamed(name);
  const { principal } = caller;
  if (operation.forPeople && caller.via === 'mcp') {
    throw new Fault(
      'forbidden',
      `${name} is for people, and no MCP tool reaches it. Ask the user to do it in the web app or the CLI.`,
    );
  }
  requireScope(principal, operation.scope, name);
  const input = parseInput(operation, given);
  // An operation without `confirm`, such as an edit, needs a confirmation only when it loosens a guard.
  const isFlagged = input.confirm === true || !operation.confirm;
  const call: Call = {
    services,
    caller,
    principal,
    space: principal.space,
    reader,
    confirm: (request) => requireConfirmation(caller, isFlagged, request),
    invoke: (...inner) => invoke(services, ...inner),
  };
  const handle = (): Promise<JsonObject> => {
    if (operation.confirm === 'flag' || operation.confirm === 'person') {
      const { confirm: _, ...shown } = input;
      const summary = `${operation.title}: ${stringifyJson(shown)}`;
      call.confirm({ summary, byPerson: operation.confirm === 'person' });
    }
    const handler = HANDLERS[name as keyof typeof HANDLERS] as (input: unknown, call: Call) => Promise<JsonObject>;
    return handler(input, call);
  };
  const result = mayGetLink(operation, caller)
    ? withConfirmationLink(call, name, given as JsonObject, handle)
    : handle();
  return services.fit(await result, reader) as ResultOf<Name, Input>;
}
