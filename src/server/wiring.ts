import { Agents } from '../agents/agents.ts';
import type { App } from '../apps/app.ts';
import { Apps } from '../apps/apps.ts';
import { AppCaller } from '../apps/caller.ts';
import { Announcer } from '../asks/announcer.ts';
import { Asks } from '../asks/asks.ts';
import { Decider } from '../asks/decide.ts';
import { Notices } from '../asks/notices.ts';
import { Connections } from '../connections/connections.ts';
import { Secrets } from '../connections/secrets.ts';
import { Effects } from '../effects/effects.ts';
import { Engine } from '../engine/engine.ts';
import { definePrograms } from '../engine/programs.ts';
import { Gateway } from '../gateway/gateway.ts';
import { Audit } from '../identity/audit.ts';
import type { Caller } from '../identity/caller.ts';
import { Identity } from '../identity/identity.ts';
import { fitResult, limitFor } from '../mcp/fit.ts';
import { invoke } from '../operations/invoke.ts';
import type { Services } from '../operations/services.ts';
import { Lookups } from '../parameters/lookups.ts';
import { Resolver } from '../parameters/resolver.ts';
import type { StepModule } from '../steps/define.ts';
import * as stepModules from '../steps/index.ts';
import type { Base } from '../store/open.ts';
import { Runs } from '../store/runs/runs.ts';
import { failureNotifyOfRun } from '../triggers/failures.ts';
import { Triggers } from '../triggers/triggers.ts';
import { Upkeep } from '../upkeep/upkeep.ts';
import { Checker } from '../workflows/check.ts';
import { StepKinds } from '../workflows/step-kind.ts';
import { Workflows } from '../workflows/workflows.ts';

/** What a server has beyond the built-in apps and kinds of step. */
export interface Extensions {
  apps?: readonly App[];
  stepKinds?: readonly StepModule[];
}

/**
 * Constructs every service in dependency order. Each receives all the earlier ones, and its constructor's type lists
 * those that it uses.
 */
export function createServices(base: Base, extensions: Extensions = {}): Services {
  const stepKinds: StepModule[] = [...Object.values(stepModules), ...(extensions.stepKinds ?? [])];
  const secrets = Secrets.load(base.settings);
  const audit = new Audit(base);
  const connections = new Connections(base, secrets);
  const identity = new Identity(base, { audit, secrets });
  const apps = new Apps(base, { connections, secrets }, extensions.apps);
  const appCaller = new AppCaller(base, { connections });
  const resolver = new Resolver(new Lookups(appCaller));
  const runs = new Runs(base);
  const asks = new Asks(base, { runs, audit });
  const foundation = { secrets, audit, identity, connections, apps, appCaller, resolver, runs, asks };

  const engine = new Engine(base, foundation);
  const decider = new Decider(base, foundation);
  const notices = new Notices(base, { ...foundation, decider });
  const effects = new Effects(base, foundation);
  const workflows = new Workflows(base, new StepKinds(stepKinds));
  const announcer = new Announcer(base, {
    ...foundation,
    notices,
    failureNotifyOf: (id) => failureNotifyOfRun({ runs, workflows }, id),
  });
  const checker = new Checker({
    ...foundation,
    workflows,
    findAgent: (space, reference) => agents.keyOf(space, reference),
  });
  const interpreter = definePrograms(base, { ...foundation, engine, effects, workflows });
  const execution = { ...foundation, decider, notices, announcer, effects, workflows, checker, engine, interpreter };

  const agents: Agents = new Agents(base, {
    ...execution,
    // A model's parameter tools are the operations themselves.
    invoke: (caller: Caller, name: string, input: unknown) => invoke(services, caller, name, input),
  });
  const all = { ...execution, agents, triggers: new Triggers(base, execution) };
  const services: Services = {
    ...base,
    ...all,
    gateway: new Gateway(base, all),
    upkeep: new Upkeep(base, all),
    fit: (result, reader) => fitResult(result, limitFor(reader)),
  };
  interpreter.defineSteps(stepKinds, services);
  return services;
}
