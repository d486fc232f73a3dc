import type { EffectClass } from '../apps/app.ts';
import { type Origin, requiredApproval } from '../asks/policy.ts';
import type { Connection } from '../connections/connections.ts';
import type { Finding } from './source.ts';

/**
 * Warns about an `approval.if` on calls for which the connection's policy demands an ask anyway. An approval can only add
 * to the policy, so a person is asked even when the condition is false, which the author is unlikely to expect.
 */
export function overruledCondition(
  calls: readonly { connection: Connection; action: string; effect: EffectClass }[],
  origin: Origin,
): Finding | undefined {
  const asked = calls.filter(
    ({ connection, effect }) => requiredApproval(connection.policy, effect, origin) !== 'nothing',
  );
  const [first] = asked;
  if (!first) return undefined;
  const { key, name, policy } = first.connection;
  const actions = asked.filter(({ connection }) => connection.key === key).map(({ action }) => action);
  const named = actions.slice(0, 5).join(', ') + (actions.length > 5 ? ' and others' : '');
  const looser = origin === 'agent' ? 'never' : 'agent_writes';
  return {
    severity: 'warning',
    code: 'condition_overruled',
    message: `The ask policy of ${name} is ${policy}, so a person is asked about ${named} even where this condition does not hold. The condition only decides where this approval's own rules apply.`,
    fix: `To let the other calls through, have a person set that policy to ${looser}.`,
  };
}
