import type { Apps } from '../apps/apps.ts';
import { modelConnectionKey } from '../apps/builtin/models/index.ts';
import type { AppCaller } from '../apps/caller.ts';
import { Roster } from '../asks/roster.ts';
import { mayUse } from '../connections/connections.ts';
import { Fault, isFault } from '../core/fault.ts';
import { findNamed } from '../core/ids.ts';
import { isObject, type Json } from '../core/json.ts';
import type { Identity } from '../identity/identity.ts';
import { Lookups } from '../parameters/lookups.ts';
import { Resolver } from '../parameters/resolver.ts';
import { checkCallDepth } from './call-depth.ts';
import { checkEditable, requesterOf, unanswerableAsk } from './check-approvers.ts';
import { type AppUse, type CheckedUse, checkUse } from './check-params.ts';
import { checkAppTrigger, checkTriggerIds } from './check-trigger.ts';
import { compile } from './compile.ts';
import {
  allSteps,
  type Bindings,
  type CallTarget,
  type Definition,
  type ModelTarget,
  type Step,
  type StepBinding,
} from './definition.ts';
import { type FailureHandler, unfitHandlerReason } from './failure-handler.ts';
import { checkGuardInputs } from './guard-inputs.ts';
import { inferShapes } from './infer-shapes.ts';
import type { Reader } from './reader.ts';
import { checkReferences, type Shapes } from './references.ts';
import { type Finding, findingOf, Source, type SourcePath } from './source.ts';
import { checkSecrets } from './source-secrets.ts';
import { triggerName } from './trigger.ts';
import { triggerShape } from './trigger-data.ts';
import { checkVars } from './var-reads.ts';
import type { Version, Workflows } from './workflows.ts';

export interface Checked {
  source: Source;
  definition: Definition;
  bindings: Bindings;
  uses: CheckedUse[];
  shapes: Shapes;
  reads: Reader['reads'];
}

export interface CheckRequest {
  by: { space: string; personId: string };
  text: string;
  /** The workflow's key, if it is already stored. Its saved examples are then used to check references. */
  key?: string;
  /** Set for a publish: look everything up again instead of using the cache, and turn some warnings into errors. */
  fresh?: boolean;
  /** Call no account. What would need one is reported as `unchecked`. */
  isOffline?: boolean;
}

export interface CheckerDependencies {
  apps: Apps;
  appCaller: Pick<AppCaller, 'call'>;
  resolver: Resolver;
  workflows: Workflows;
  identity: Identity;
  /** The key of the agent that a reference names. Throws a fault if there is no such agent. */
  findAgent(space: string, reference: string): Promise<string>;
  /** Says which of its connection's rules a step's call will meet. */
  rules: { foresee(use: CheckedUse): Promise<Finding[]> };
}

const NO_CALLS: CheckerDependencies['appCaller'] = {
  call: () => Promise.reject(new Fault('unavailable', 'This check calls no account.')),
};
const OFFLINE = { appCaller: NO_CALLS, resolver: new Resolver(new Lookups(NO_CALLS)) };

/**
 * Checks a workflow's source against its space and the connected accounts, for a dry run, a save and a publish alike.
 * It also binds the names in the source to keys. Stored versions are only compiled and never checked again, so a rule
 * added here cannot break one.
 */
export class Checker {
  readonly #deps: CheckerDependencies;

  constructor(deps: CheckerDependencies) {
    this.#deps = deps;
  }

  async check({ by, text, key, fresh, isOffline }: CheckRequest): Promise<Checked> {
    const source = await Source.parse(text, { isNew: true });
    const { reader, definition } = compile(source, this.#deps.workflows.stepKinds);
    const steps = allSteps(definition.steps);
    const check = {
      ...this.#deps,
      ...(isOffline && OFFLINE),
      source,
      by,
      notBefore: fresh ? performance.now() : undefined,
    };
    const uses = (await Promise.all(usesOf(definition, steps).map((use) => checkUse(check, use)))).flatMap(
      (use) => use ?? [],
    );
    const bindings: Bindings = {
      steps: Object.fromEntries(uses.map(({ id, binding }) => [id, binding])),
      connections: await this.bindNames(reader, by),
    };
    const useOf = new Map(uses.map((use) => [use.id, use]));
    for (const trigger of definition.triggers) {
      const use = useOf.get(triggerName(trigger));
      if (use && trigger.type === 'app')
        await checkAppTrigger({ ...check, isPublishing: fresh === true }, trigger, use);
    }
    checkSecrets(source);
    checkTriggerIds(source, definition.triggers, steps);
    await this.#checkAsks({ source, definition, uses }, by, fresh === true);
    for (const step of steps) {
      const bound = step.target && (await this.#bindTarget(source, by.space, step.id, step.target, key));
      if (bound) bindings.steps[step.id] = bound.binding;
      const model = step.model && (await this.#bindModel(source, by, step.id, step.model));
      if (model) bindings.steps[step.id] = { target: model };
      await step.kind.check?.(step.body, {
        step,
        space: by.space,
        services: this.#deps,
        use: useOf.get(step.id),
        called: bound?.called,
        report: (path, finding) => source.report([...step.at, ...path], { ...finding, step: step.id }),
      });
    }
    bindings.failureHandler = await this.#bindHandler(source, by.space, definition, key);
    checkVars(reader, await this.#deps.workflows.vars.all(by.space));
    await checkCallDepth(this.#deps.workflows, { space: by.space, key, definition, bindings }, source);
    await checkGuardInputs(this.#deps.workflows, { space: by.space, key, definition, bindings }, source);

    const declared = new Map<string, Json>([
      ...steps.map((step) => [step.id, step.kind.outputShape?.(step.body, step) ?? null] as const),
      ...uses.map(({ id, output }) => [id, output] as const),
    ]);
    const examples = key === undefined ? new Map<string, Json>() : await this.#deps.workflows.examples(by.space, key);
    examples.set(
      'trigger',
      triggerShape(definition.triggers, (name) => examples.get(name) ?? declared.get(name)),
    );
    declared.set(
      'trigger',
      triggerShape(definition.triggers, (name) => declared.get(name)),
    );
    inferShapes(reader, steps, declared);
    const shapes = { declared, examples };
    checkReferences(reader, shapes);
    for (const { at, step } of reader.filteredComparisons)
      source.report(at, {
        code: 'invalid_template',
        message: 'In an if tag, a filter applies to the whole comparison before it, and not to its last value.',
        fix: 'Put the value and its filter in brackets, as in a == (b | downcase).',
        step,
      });
    return { source, definition, bindings, uses, shapes, reads: reader.reads };
  }

  /** Checks the approvers that a source names, and the connections in places such as `notify`. Gives those connections' keys. */
  async bindNames({ source, connections, people }: Reader, by: CheckRequest['by']): Promise<Bindings['connections']> {
    const { apps, identity } = this.#deps;
    const members = people.length > 0 ? await identity.people(by.space) : [];
    for (const { name, at, step } of people.filter(({ name }) => !members.some(({ id }) => id === name))) {
      const fix = `Write one bare email address for each item of the list, or one of ${members
        .slice(0, 10)
        .map(({ id, email }) => email ?? id)
        .join(', ')}.`;
      source.report(at, {
        code: 'unknown_approver',
        message: `"${name}" is neither an email address nor a person's id.`,
        step,
        fix,
      });
    }
    const usable = (await apps.connections(by.space)).filter((connection) => mayUse(connection, by.personId));
    const bound: [string, string][] = [];
    for (const { name, at, step, app: wanted } of connections) {
      await reportingFaults(source, at, step, 'unknown_connection', async () => {
        const connection = findNamed(usable, name, by.space, 'connection');
        const app = await apps.find(by.space, connection.app);
        if (wanted ? app.key === wanted : app.channel) return void bound.push([name, connection.key]);
        const fix = wanted
          ? `Name a connection to ${wanted}.`
          : 'Name a connection to smtp, slack, telegram, slack-webhook or webhook.';
        source.report(at, {
          code: 'wrong_connection',
          message: `"${name}" is a connection to ${app.key}, which does not serve here.`,
          step,
          fix,
        });
      });
    }
    return Object.fromEntries(bound);
  }

  async #checkAsks(
    { source, definition, uses }: Omit<Checked, 'bindings' | 'shapes' | 'reads'>,
    by: CheckRequest['by'],
    isPublishing: boolean,
  ): Promise<void> {
    let roster: Roster | undefined;
    for (const step of allSteps(definition.steps)) {
      // If the step already has an error, such as an unknown approver, a second report would only repeat it.
      if (!step.ask || source.diagnostics.some((each) => each.step === step.id && each.severity === 'error')) continue;
      roster ??= await Roster.read(this.#deps.identity, by.space);
      const { at, rules } = step.ask;
      const use = uses.find(({ id }) => id === step.id);
      const unanswerable = unanswerableAsk(roster, rules, isPublishing, requesterOf(definition, by.personId));
      const uneditable = use && checkEditable(use.capability, use.params, rules);
      if (unanswerable) source.report(at, { ...unanswerable, step: step.id });
      if (uneditable) source.report([...at, 'editable'], { ...uneditable, step: step.id });
    }
  }

  async #bindHandler(
    source: Source,
    space: string,
    { failureHandler: named }: Definition,
    ownKey?: string,
  ): Promise<FailureHandler | undefined> {
    if (!named) return undefined;
    const at = ['on_failure', 'workflow'];
    const bound = await this.#bindTarget(
      source,
      space,
      undefined,
      { type: 'workflow', name: named.workflow, at },
      ownKey,
    );
    if (!bound) return undefined;
    const { binding, called } = bound;
    const message =
      binding.target === ownKey ? 'A workflow cannot handle its own failures.' : called && unfitHandlerReason(called);
    if (message) source.report(at, { code: 'invalid_value', message, fix: 'Name a workflow that can.' });
    return { ...named, workflow: binding.target };
  }

  /** Gives the key of the model's connection, or nothing if there is none, which has then been reported. */
  async #bindModel(
    source: Source,
    { space, personId }: CheckRequest['by'],
    step: string,
    { connection, at }: ModelTarget,
  ): Promise<string | undefined> {
    return reportingFaults(source, at, step, 'unknown_connection', async () =>
      modelConnectionKey(await this.#deps.apps.connections(space), { space, personId }, connection),
    );
  }

  /** Finds the workflow or agent that a step runs. Gives nothing if there is none, which has then been reported. */
  async #bindTarget(
    source: Source,
    space: string,
    step: string | undefined,
    { type, name, at }: CallTarget,
    ownKey?: string,
  ): Promise<{ binding: StepBinding; called?: Version } | undefined> {
    const { workflows, findAgent } = this.#deps;
    const attempt = <T>(find: () => Promise<T>) => reportingFaults(source, at, step, `unknown_${type}`, find);
    if (type === 'agent') return attempt(async () => ({ binding: { target: await findAgent(space, name) } }));
    const workflow = await attempt(() => workflows.find(space, name));
    if (!workflow) return undefined;
    const { key, live_version } = workflow;
    if (key === ownKey) return { binding: { target: key } };
    if (live_version === null) {
      const message = `"${name}" is not published, so its inputs and asks cannot be checked, and calling it would fail.`;
      source.report(at, { severity: 'unchecked', code: 'unchecked', message, step, fix: 'Publish it first.' });
      return { binding: { target: key } };
    }
    const called = await attempt(() => workflows.live(space, key));
    return { binding: { target: key, guarded: called?.hasGuard || undefined }, called };
  }
}

/** Turns a fault of `work` into a diagnostic. `notFoundCode` is the code for something that does not exist. */
async function reportingFaults<T>(
  source: Source,
  at: SourcePath,
  step: string | undefined,
  notFoundCode: string,
  work: () => Promise<T>,
): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    if (!isFault(error)) throw error;
    source.report(at, {
      ...findingOf(error, 'Name one that exists and is ready for use.'),
      code: error.code === 'not_found' ? notFoundCode : error.code,
      step,
    });
    return undefined;
  }
}

function usesOf({ triggers }: Definition, steps: readonly Step[]): AppUse[] {
  const uses = steps.flatMap(({ id, at, action, written }): AppUse[] => {
    if (!action) return [];
    const { app, connection, action: name } = action;
    return [{ id, at, app, connection, kind: 'action', name, params: isObject(written.params) ? written.params : {} }];
  });
  const watched = triggers.flatMap((trigger): AppUse[] => {
    if (trigger.type !== 'app') return [];
    const { at, app, connection, trigger: name, params } = trigger;
    return [{ id: triggerName(trigger), at, app, connection, kind: 'trigger', name, params: params ?? {} }];
  });
  return [...watched, ...uses];
}
