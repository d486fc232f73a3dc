import { type Action, effectClassOf, type Trigger, triggerClassOf } from '../../apps/app.ts';
import type { Published, RolledBack } from '../../catalogue/results/workflows.ts';
import { withNextSteps } from '../../catalogue/wording.ts';
import { mayUse } from '../../connections/connections.ts';
import { Fault } from '../../core/fault.ts';
import { objectId } from '../../core/ids.ts';
import { stringifyJson } from '../../core/json.ts';
import type { WorkflowRow } from '../../store/schema/workflows.ts';
import type { Change } from '../../store/store.ts';
import { reportWarnings } from '../../triggers/warnings.ts';
import type { Checked } from '../../workflows/check.ts';
import { allSteps } from '../../workflows/definition.ts';
import { loosenedGuards } from '../../workflows/guards.ts';
import { LANGUAGE } from '../../workflows/schema.ts';
import { triggerName } from '../../workflows/trigger.ts';
import type { Version } from '../../workflows/workflows.ts';
import type { Call } from '../call.ts';
import { diagnosticsOf, refusal } from '../sources/diagnostics.ts';
import { diffOfSources } from '../sources/diff.ts';
import { requireRevision } from '../sources/editing.ts';
import { describeTests } from '../testing/effect.ts';
import { DEFAULT_RUNS, type TestResults, Trial } from '../testing/trial.ts';
import { triggersOf } from './triggers.ts';

/** A person is waiting for the summary. The runs that there is no time for are said to be unknown. */
const EFFECT_MS = 5_000;
const FAILED_TESTS_SHOWN = 10;

/** One line for each thing that the version can do outside Countersign, for the person who confirms it. */
function writesOf({ uses, definition }: Checked): string[] {
  const steps = new Map(allSteps(definition.steps).map((step) => [step.id, step]));
  const actions = uses.flatMap(({ id, kind, name, capability, values, connected: { app, connection } }) => {
    const step = steps.get(id);
    const effect =
      kind === 'trigger'
        ? triggerClassOf(capability as Trigger, values, connection)
        : effectClassOf(capability as Action, values, connection);
    if (effect === 'read') return [];
    const gate = step?.ask ? `, ${step.ask.if ? 'at times ' : ''}after an approval` : '';
    return [`${id}: ${name} on ${connection.name} (${app.destination(connection.settings)})${gate}`];
  });
  const calls = [...steps.values()].flatMap(({ id, target }) =>
    target ? `${id}: runs the ${target.type} ${target.name}` : [],
  );
  const models = [...steps.values()].flatMap(({ id, model }) =>
    model ? `${id}: sends data to the model ${model.name} on ${model.connection}` : [],
  );
  const handler = definition.failureHandler?.workflow;
  return [...actions, ...calls, ...models, ...(handler ? [`on_failure: runs the workflow ${handler}`] : [])];
}

function triggerSummaryOf({ definition: { triggers } }: Version): string {
  if (triggers.length === 1) return `Its trigger is ${triggers[0].type}.`;
  return `Its triggers are ${triggers.map(({ id, type }) => `${id} (${type})`).join(', ')}.`;
}

/** A workflow that this version calls may have gained a guarded ask since this one was published. */
async function withCalledGuards(version: Version, { services }: Call): Promise<Version> {
  const steps = { ...version.bindings.steps };
  for (const { id } of allSteps(version.definition.steps).filter(({ target }) => target?.type === 'workflow')) {
    const target = steps[id]?.target ?? '';
    if (target === version.key) continue;
    const called = await services.workflows.latest(version.space, target);
    if (called?.hasGuard || called?.fault) steps[id] = { target, guarded: true };
  }
  return { ...version, bindings: { ...version.bindings, steps } };
}

/** What a publish has beyond a rollback. */
interface NewVersion {
  writes: string[];
  stored: Change;
}

/** Confirms, then makes `version` live together with its triggers. Gives its effect in words, if it has a past. */
async function makeLive(
  workflow: WorkflowRow,
  version: Version,
  call: Call,
  { tests, accept }: TestResults,
  added?: NewVersion,
): Promise<string> {
  const writes = added?.writes;
  const failed = tests.filter(({ state }) => state === 'failed').map(({ name }) => name);
  const mayRead = call.principal.scopes.has('read');
  const effect = mayRead ? (await new Trial(version, call).onRuns(DEFAULT_RUNS, EFFECT_MS)).describe() : '';
  const { services, space, caller } = call;
  const { workflows, triggers, audit, store } = services;
  const { key, last_live_version: last } = workflow;
  const before = last === null ? undefined : await withCalledGuards(await workflows.version(space, key, last), call);
  const loosened = before ? loosenedGuards(before, version) : [];
  // The web app draws the difference from the live version by itself.
  const showsDiff = call.reader === 'web' && workflow.live_version !== null;
  const summary = [
    // New results that are being accepted are part of what is confirmed. The effect on runs changes with each new run.
    ...(tests.length > 0 ? [describeTests(tests)] : []),
    ...(added && failed.length > 0 ? ['Accept the new results, which those tests will expect from now on.'] : []),
    `Make version ${version.number} of "${version.definition.name}" live. ${triggerSummaryOf(version)}`,
    ...(loosened.length > 0 ? [`It drops or may loosen the guarded ask of: ${loosened.join(', ')}.`] : []),
    ...(writes?.length ? ['It can write:', ...writes.map((line) => `  ${line}`)] : []),
    ...(before && loosened.length > 0 && !showsDiff ? [diffOfSources(before.source, version.source)] : []),
  ];
  call.confirm({
    summary: summary.join('\n'),
    preface: effect,
    byPerson: writes?.length !== 0 || loosened.length + failed.length > 0,
    loosens: loosened,
    changesTests: failed,
    // The web app sets the effect apart from the rest of the summary.
    details: { urls: [services.link(`/workflows/${key}`)], effect: call.reader === 'web' ? effect : undefined },
  });
  await store.commit([
    ...workflows.setLive(workflow, version.number),
    ...(added ? [added.stored, ...(await accept())] : []),
    ...(await triggers.changesFor(space, key, version, before)),
    audit.entry(caller, added ? 'workflow.published' : 'workflow.rolled_back', objectId(space, 'workflow', key), {
      version: version.number,
      loosened,
      accepted_tests: added && failed.length > 0 ? failed : undefined,
    }),
  ]);
  return [effect, describeTests(tests)].filter(Boolean).join('\n');
}

function refuseFailedTests({ tests }: TestResults, id: string, expected: number): void {
  const failed = tests.filter(({ state }) => state === 'failed');
  if (failed.length === 0) return;
  throw new Fault(
    'tests_failed',
    `Nothing was published. ${describeTests(tests)}\nMend the draft, unless that is meant.`,
    {
      details: { tests: failed.slice(0, FAILED_TESTS_SHOWN) },
      next: [
        { to: 'have a person accept the new results', call: 'publish', input: { id, expected, accept_tests: true } },
      ],
    },
  );
}

export async function publish(
  input: { id: string; expected: number; allow_unchecked?: boolean; accept_tests?: boolean },
  call: Call,
): Promise<Published> {
  const { services, space, principal } = call;
  const { workflows, triggers, checker } = services;
  const workflow = await workflows.find(space, input.id);
  const { key, source: text, live_version: live } = workflow;
  requireRevision(objectId(call.space, 'workflow', workflow.key), workflow.revision, input.expected);
  const checked = await checker.check({ by: principal, text, key, fresh: true });
  const { source, bindings, uses } = checked;
  const errors = source.diagnostics.filter(
    ({ severity }) => severity === 'error' || (severity === 'unchecked' && !input.allow_unchecked),
  );
  if (errors.length > 0) throw refusal('Nothing was published.', errors, source, call.reader);

  const current = live === null ? undefined : await workflows.version(space, key, live);
  const isSame =
    current?.source === text &&
    current.language === LANGUAGE &&
    stringifyJson(current.bindings) === stringifyJson(bindings);
  const version = isSame
    ? current
    : workflows.bind(
        { space, key, number: workflow.last_version + 1, publishedBy: principal.personId },
        text,
        bindings,
      );
  let effect: string | undefined;
  if (!isSame) {
    const tests = await new Trial(version, call).onTests();
    if (!input.accept_tests) refuseFailedTests(tests, input.id, input.expected);
    const stored = workflows.addVersion(workflow, bindings, principal.personId);
    effect = await makeLive(workflow, version, call, tests, { writes: writesOf(checked), stored });
  }
  reportWarnings(source, checked.definition, await triggers.warnings(version));
  const escaped = uses.flatMap((use) => use.escaped.map((field) => `${use.id}.${field}`));
  return {
    effect: effect || undefined,
    version: version.number as number,
    triggers: await triggersOf(version, true, call),
    html_escaped: escaped.length > 0 ? escaped.slice(0, 50) : undefined,
    ...diagnosticsOf(source, call.reader),
  };
}

export async function rollBack(
  { id, version: number }: { id: string; version: number },
  call: Call,
): Promise<RolledBack> {
  const { workflows, apps } = call.services;
  const workflow = await workflows.find(call.space, id);
  const version = await workflows.version(call.space, workflow.key, number);
  if (version.fault) throw version.fault;
  const { steps, connections } = version.bindings;
  const actions = allSteps(version.definition.steps).filter(({ action, model }) => action ?? model);
  const keys = [...version.definition.triggers.map(triggerName), ...actions.map((step) => step.id)].flatMap(
    (step) => steps[step]?.target ?? [],
  );
  for (const key of new Set([...keys, ...Object.values(connections)])) {
    const { connection } = await apps.bound(call.space, key);
    if (mayUse(connection, call.principal.personId)) continue;
    throw new Fault(
      'forbidden',
      `Version ${number} uses a connection that is private to someone else. Have its owner roll back, or share it.`,
    );
  }
  await makeLive(workflow, version, call, await new Trial(version, call).onTests());
  const note = withNextSteps(
    `The draft is still revision ${workflow.revision}, and publishing it would undo this.`,
    [
      {
        to: 'reset the draft to the live version',
        call: 'restore_revision',
        input: { id: objectId(call.space, 'workflow', workflow.key), expected: workflow.revision, revision: 'live' },
      },
    ],
    call.reader,
  );
  return {
    version: number,
    triggers: await triggersOf(version, true, call),
    note: workflow.source === version.source ? undefined : note,
  };
}
