import { Fault } from '../../core/fault.ts';
import type { JsonObject } from '../../core/json.ts';
import { actionFor, type EffectInput } from '../../engine/programs.ts';
import type { Call } from '../call.ts';

/** How the parameter tools and `test_action` name a step. */
export type StepInput = { app: string; connection: string; action?: string; trigger?: string; input?: JsonObject };

export async function stepOf(
  { app, connection, action, trigger, input = {} }: StepInput,
  { services, principal }: Call,
) {
  if ((action === undefined) === (trigger === undefined)) {
    throw new Fault('invalid_request', 'Pass exactly one of action or trigger.', {
      next: [{ to: 'see both', call: 'fetch', input: { id: app } }],
    });
  }
  const connected = await services.apps.connect(principal, app, connection);
  const effect: EffectInput = {
    kind: action === undefined ? 'trigger' : 'action',
    name: action ?? trigger ?? '',
    input,
  };
  return { connected, effect, input, capability: actionFor(connected.app, effect) };
}
