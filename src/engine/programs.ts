import type { Action, App } from '../apps/app.ts';
import { type Apps, requireAction, requireTrigger } from '../apps/apps.ts';
import type { Origin } from '../asks/policy.ts';
import type { Secrets } from '../connections/secrets.ts';
import { Fault, isFault } from '../core/fault.ts';
import { digest } from '../core/ids.ts';
import type { Json, JsonObject } from '../core/json.ts';
import type { Effects } from '../effects/effects.ts';
import type { Execution } from '../effects/execution.ts';
import type { WaitUrls } from '../effects/wait-urls.ts';
import { Path } from '../store/journal/path.ts';
import type { Infrastructure } from '../store/open.ts';
import type { RunRow } from '../store/schema/runs.ts';
import type { Change } from '../store/store.ts';
import { type Recorded, sizeOf } from '../store/values/packed.ts';
import { fillKey } from '../workflows/concurrency.ts';
import type { Bindings } from '../workflows/definition.ts';
import { variablesOutsideRun } from '../workflows/outside-run.ts';
import type { Version, Workflows } from '../workflows/workflows.ts';
import { type ApprovalRequest, effectOfRequest } from './approval-request.ts';
import type { Engine, NewRun } from './engine.ts';
import type { Mock } from './frame.ts';
import { Interpreter } from './interpreter.ts';
import type { KeyRequest } from './keys.ts';

/** The kind of timer that fires, with the run's id, when a workflow's run fails and has not been mocked. */
export const RUN_FAILED_TIMER = 'run-failed';

/** The kind of timer that fires, with the run's id, when a run that can have steps fails or is cancelled. */
export const RUN_STOPPED_TIMER = 'run-stopped';

export function timerIfStopped({ dispatch, clock }: Pick<Infrastructure, 'dispatch' | 'clock'>, run: RunRow): Change[] {
  const isStopped = run.state === 'failed' || run.state === 'cancelled';
  return isStopped && run.version !== null ? dispatch.at(RUN_STOPPED_TIMER, run.id, clock.now()) : [];
}

/** The cause of a run that handles another's failure. */
export const FAILURE_CAUSE = 'failure';

/** The input of a `workflow` run. A mocked run carries its draft, which may be edited while it runs. */
export type WorkflowInput = {
  trigger: Json;
  /** For a run that handles a failure: what set off the failed run, if that was not a trigger or a person. */
  origin?: Origin;
  mock?: Mock & { source: string; bindings: Bindings };
};

/** The input of an `effect` run: one call of an action, or one sample of a trigger. Its subject is the connection. */
export type EffectInput = { kind: 'action' | 'trigger'; name: string; input: JsonObject };

/** The path of an `effect` run's one step. */
export const EFFECT_PATH = Path.ROOT.step('call');

/** A run of a published version. `by` is left out for a trigger, which acts for whoever published it. */
export async function workflowRun(
  version: Version,
  cause: string,
  trigger: Json,
  now: number,
  by = version.publishedBy,
): Promise<NewRun> {
  return {
    space: version.space,
    program: 'workflow',
    subject: version.key,
    version: version.number,
    cause,
    started_by: by,
    input: { trigger },
    concurrency: version.definition.concurrency && (await keyRequestOf(version, trigger, now)),
  };
}

/** Gives nothing if the key cannot be filled in. The run is stored all the same, and fails with the cause when it begins. */
export async function keyRequestOf(version: Version, trigger: Json, now: number): Promise<KeyRequest | undefined> {
  const { space, key: workflow, definition } = version;
  if (!definition.concurrency) return undefined;
  const { limit, skipsWhenBusy } = definition.concurrency;
  try {
    const key = await fillKey(definition.concurrency, variablesOutsideRun(definition, trigger, now));
    return { concurrency_key: digest(`${space} ${workflow} ${key}`), key_limit: limit, skipsWhenBusy };
  } catch (error) {
    if (isFault(error)) return undefined;
    throw error;
  }
}

/** Throws why a run of a workflow with `concurrency` has no key. A mocked run needs none, but shows that cause too. */
async function requireKey(
  execution: Execution,
  { definition }: Version,
  trigger: Recorded,
  now: number,
): Promise<void> {
  const { concurrency_key, cause } = execution.run;
  if (!definition.concurrency || concurrency_key !== null) return;
  await fillKey(definition.concurrency, variablesOutsideRun(definition, await execution.load(trigger), now));
  if (cause !== 'mock')
    throw new Fault('template_error', 'The concurrency key could not be filled in in time. Retry the run.');
}

/** A trigger's sample is a call like any other, and so is under the connection's ask policy. */
export function actionFor(app: App, { kind, name }: Omit<EffectInput, 'input'>): Action {
  if (kind === 'action') return requireAction(app, name);
  const trigger = requireTrigger(app, name);
  return { class: 'read', ...trigger, run: (context, values) => trigger.sample(context, values) };
}

/** `inherited` is what a run that handles a failure has in its input. */
export function originOfRun(cause: string, inherited: Origin | undefined, otherwise: Origin = 'workflow'): Origin {
  return inherited ?? (cause === 'gateway' ? 'gateway' : otherwise);
}

interface Dependencies {
  engine: Engine;
  apps: Apps;
  effects: Effects;
  secrets: Secrets;
  waitUrls: WaitUrls;
  workflows: Workflows;
}

/** Registers the engine's programs for workflows and for single effects. */
export function definePrograms({ clock, dispatch }: Infrastructure, deps: Dependencies): Interpreter {
  const { engine, apps, effects, workflows } = deps;
  const interpreter = new Interpreter(clock, workflows, deps.waitUrls);

  engine.define('workflow', {
    async run(execution, input) {
      const { space, subject: key, version: number, cause, started_by } = execution.run;
      const trigger = (await execution.member(input, 'trigger')) ?? null;
      const mock = cause === 'mock' ? ((await execution.load(input, [['mock']])) as WorkflowInput).mock : undefined;
      const version = mock
        ? workflows.bind({ space, key, number, publishedBy: started_by }, mock.source, mock.bindings)
        : await workflows.version(space, key, number as number);
      if (version.definition.concurrency) await requireKey(execution, version, trigger, clock.now());
      const inherited = cause === FAILURE_CAUSE ? ((await execution.member(input, 'origin')) as Origin) : undefined;
      return interpreter.runWorkflow({ execution, version, trigger, origin: originOfRun(cause, inherited), mock });
    },
    changesFor: (run) => [
      ...(run.state === 'failed' && run.version !== null ? dispatch.at(RUN_FAILED_TIMER, run.id, clock.now()) : []),
      ...timerIfStopped({ dispatch, clock }, run),
    ],
  });

  engine.define('effect', {
    async run(execution, input) {
      const { space, subject, cause } = execution.run;
      // No release is needed: the run consists of this one call, and releases its memory when it ends.
      await execution.reserve(EFFECT_PATH, sizeOf(input));
      const call = (await execution.load(input)) as EffectInput | ApprovalRequest;
      const connected = await apps.bound(space, subject);
      if (call.kind === 'request')
        return effects.perform(execution, { path: EFFECT_PATH, ...effectOfRequest(call, connected, deps.secrets) });
      const action = actionFor(connected.app, call);
      return effects.perform(execution, {
        path: EFFECT_PATH,
        connected,
        name: call.name,
        action,
        input: call.input,
        origin: originOfRun(cause, undefined, 'test'),
      });
    },
  });
  return interpreter;
}
