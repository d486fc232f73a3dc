import { z } from 'zod';
import { type Action, effectClassOf, isGroup, rowsFieldOf } from '../apps/app.ts';
import { requireAction } from '../apps/apps.ts';
import { isFault } from '../core/fault.ts';
import { labelled } from '../core/form-hints.ts';
import { isObject, type Json, type JsonObject, own } from '../core/json.ts';
import { type Effect, notAcceptedFault } from '../effects/effects.ts';
import { type Frame, Skip, type Variables } from '../engine/frame.ts';
import { replayAction } from '../engine/replay/actions.ts';
import { continuesAfter, firstApproval, notifyOf } from '../workflows/ask.ts';
import { overruledCondition } from '../workflows/check-approval.ts';
import type { AppAction, AskDefinition } from '../workflows/definition.ts';
import { outputShape } from '../workflows/output-shape.ts';
import { approval as approvalSchema, mapping, shorthand } from '../workflows/schema.ts';
import { failureNotifyOf } from '../workflows/workflows.ts';
import { mockedRefusal, wouldAsk } from './asking.ts';
import { defineStep, type RunContext } from './define.ts';

interface ActionBody {
  call: AppAction;
  approval?: AskDefinition;
  idempotent?: boolean;
}

/** Calls an action of an app, after an approval if the step or the connection's policy demands one. */
export const action = defineStep({
  key: 'action',
  alsoMarkedBy: ['app'],
  label: 'Action',
  description: 'Read from or write to one of your connections.',
  icon: 'plug',
  schema: {
    app: z.string(),
    action: z.string(),
    connection: z.string().optional(),
    params: mapping.nullish(),
    approval: labelled(
      shorthand(approvalSchema.optional(), z.boolean(), (wanted: boolean) => (wanted ? {} : undefined)).optional(),
      'Ask a person first',
      { description: 'The run waits until someone accepts the exact arguments.' },
    ),
    idempotent: labelled(z.boolean().optional(), 'Safe to send twice', {
      control: 'checkbox',
      description: 'If its result is lost, it is sent again without asking.',
      advanced: true,
    }),
  },

  read: (step, reader): ActionBody => ({
    call: reader.action(step),
    approval: step.approval && reader.ask(step.approval, ['approval'], { locals: { arguments: null } }),
    idempotent: step.idempotent,
  }),

  async check({ approval }, { use, report, services }) {
    if (!use) return;
    for (const finding of await services.rules.foresee(use)) report(['action'], finding);
    if (!approval?.if) return;
    const { connection } = use.connected;
    const effect = effectClassOf(use.capability as Action, use.values, connection);
    const finding = overruledCondition([{ connection, action: use.name, effect }], 'workflow');
    if (finding) report(['approval', 'if'], finding);
  },

  guardCheck: {
    alwaysAsks: true,
    fixedPart({ approval: ask }, { written: { approval, params, ...rest }, options, wasGuarded, asksSameApprovers }) {
      const canOnlyStopRun = !ask || (!ask.rules.editable && ask.onReject === 'fail' && ask.onExpire === 'fail');
      return {
        ...rest,
        // The approvers are shown the params before each call, so these may change.
        ...(!asksSameApprovers && { params, options }),
        ...(!wasGuarded && !canOnlyStopRun && { approval }),
      };
    },
  },

  summary: ({ call }) => `${call.action} on ${call.connection ?? call.app}`,

  interpretsMock: true,
  enforcesTimeout: true,
  retriesWithSameAnswers: true,

  async run(body, context) {
    const { services, execution, frame } = context;
    const connected = await services.apps.bound(frame.version.space, context.targetKey);
    const effect = effectOf(body, context, connected, await context.variables());
    try {
      return await (frame.mock ? mockEffect(effect, context) : services.effects.perform(execution, effect));
    } catch (error) {
      throw skipIfAllowed(body, error);
    }
  },

  replay: (body, context, replay) =>
    replayAction(replay, context, body.call, body.approval).catch((error) =>
      Promise.reject(skipIfAllowed(body, error)),
    ),
});

function skipIfAllowed({ approval }: ActionBody, error: unknown): unknown {
  return approval && isFault(error) && continuesAfter(approval, error.code) ? new Skip(error.toJSON()) : error;
}

function effectOf(
  { call, approval, idempotent }: ActionBody,
  { step, frame, path }: RunContext,
  connected: Effect['connected'],
  variables: Variables,
): Effect {
  const { version, origin, deadline } = frame;
  const { connections } = version.bindings;
  return {
    path,
    connected,
    name: call.action,
    action: requireAction(connected.app, call.action),
    input: call.params,
    variables,
    origin,
    workflow: version.key,
    language: version.language,
    idempotent,
    timeoutMs: step.timeoutMs,
    deadline: deadline?.time,
    notify: (approval && notifyOf(approval, connections)) ?? calledNotifyOf(frame),
    isBehindGuard: frame.hasGuard,
    approval: approval && ((values) => firstApproval([approval], { ...variables, arguments: values }, connections)),
  };
}

/** The `on_failure.notify` of a called workflow. The outermost workflow's is looked up later, when a notice is sent. */
function calledNotifyOf({ depth, version }: Frame): string[] | undefined {
  return depth > 0 && version.definition.failureNotify.length > 0 ? failureNotifyOf(version) : undefined;
}

/** A read that needs no approval is really performed. Anything else is checked in full and recorded, but not sent. */
async function mockEffect(effect: Effect, { step, frame, execution, services, mocked }: RunContext): Promise<Json> {
  const { effects, resolver } = services;
  const { path, connected, name, action, input, variables } = effect;
  const values = await effects.values(effect);
  const { ask: gate, rules } = await effects.preview(execution, effect, values);
  if (mocked === undefined && !gate && effectClassOf(action, values, connected.connection) === 'read')
    return effects.perform(execution, effect);

  const would_send = {
    app: connected.app.key,
    action: name,
    destination: connected.app.destination(connected.connection.settings),
  };
  const would_ask = gate && wouldAsk(gate);
  execution.record({ path, status: 'begun', input: values, rules, mocked: { would_send, would_ask } });
  const refusal = gate && mockedRefusal(mocked);
  if (refusal) throw notAcceptedFault(`The call of ${name} was not made. It`, refusal);
  const example = mocked ?? own(frame.mock?.examples ?? {}, step.id);
  if (example !== undefined) return example;
  const resolution = await resolver.resolve({ connected, capability: action, input, variables, purpose: 'run' });
  const columns = action.parameters.filter(isGroup).map(({ key }) => values[key]);
  const shape = await outputShape(action, resolution, resolver);
  const rows = values[rowsFieldOf(action)?.key ?? ''];
  if (Array.isArray(rows) && isObject(shape)) return { ...shape, written: rows.length };
  return withColumns(shape, Object.assign({}, action.foreseenFields?.(values), ...columns));
}

/** Puts the values that would have been written into the example row, so that later steps are tried on those. */
function withColumns(shape: Json, columns: JsonObject): Json {
  if (!isObject(shape)) return shape;
  if (Object.keys(columns).every((name) => Object.hasOwn(shape, name))) return { ...shape, ...columns };
  return Object.fromEntries(Object.entries(shape).map(([key, item = null]) => [key, withColumns(item, columns)]));
}
