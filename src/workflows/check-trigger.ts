import type { Trigger } from '../apps/app.ts';
import type { AppCaller } from '../apps/caller.ts';
import { isFault } from '../core/fault.ts';
import { LIMITS } from '../core/limits.ts';
import type { CheckedUse } from './check-params.ts';
import type { Source } from './source.ts';
import type { TriggerOf } from './trigger.ts';

/** The checks of an app's trigger beyond its parameters. They do not apply to versions that are already live. */
export async function checkAppTrigger(
  { appCaller, source, isPublishing }: { appCaller: AppCaller; source: Source; isPublishing: boolean },
  { every }: TriggerOf<'app'>,
  { id: step, at, connected, capability, values, binding }: CheckedUse,
): Promise<void> {
  const { metered, undecided } = capability as Trigger;
  if (metered && every === undefined) {
    binding.everyMs = metered.everyMs;
    const fix = 'To poll more often, set every, as in every: 1m.';
    source.report(at, { severity: 'info', code: 'polled_rarely', message: metered.reason, step, fix });
  }
  if (!undecided) return;
  // If the account cannot be reached, the check of the parameters has already reported that.
  const finding = await appCaller
    .call(connected, LIMITS.lookupMs, (context) => undecided(context, values))
    .catch((error) => (isFault(error) ? undefined : Promise.reject(error)));
  const severity = isPublishing ? 'error' : 'warning';
  if (finding) source.report([...at, 'params'], { severity, code: 'may_miss_events', ...finding, step });
}
