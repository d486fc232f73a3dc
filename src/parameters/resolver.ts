import type { Capability } from '../apps/app.ts';
import type { ConnectedApp } from '../apps/caller.ts';
import { Fault } from '../core/fault.ts';
import type { JsonObject } from '../core/json.ts';
import type { ResolveRequest } from './field.ts';
import type { ParameterInputs } from './given.ts';
import type { Lookups } from './lookups.ts';
import { Resolution } from './resolution.ts';

/**
 * Validates and converts parameters. The parameter tools, the checker, `test_action` and running steps all use it, so
 * they always agree.
 */
export class Resolver {
  readonly lookups: Lookups;

  constructor(lookups: Lookups) {
    this.lookups = lookups;
  }

  async resolve(request: ResolveRequest): Promise<Resolution> {
    const began = performance.now();
    const resolution = await new Resolution(this.lookups, request).run();
    // The missing option or field may have been created after the lookup was cached. Try again with fresh lookups
    // before rejecting it.
    if (!resolution.mayBeStale || request.notBefore !== undefined) return resolution;
    return new Resolution(this.lookups, { ...request, notBefore: began }).run();
  }

  /** Returns the values to call an action or trigger with, or throws a fault that lists their problems. */
  async values(
    connected: ConnectedApp,
    capability: Capability,
    input: ParameterInputs,
    variables?: object,
  ): Promise<JsonObject> {
    const resolution = await this.resolve({ connected, capability, input, variables, purpose: 'run' });
    const { missing, invalid } = resolution;
    if (missing.length === 0 && invalid.length === 0) return resolution.nested();
    const faults = [...invalid.map(({ message }) => message), ...missing.map((key) => `${key} is required.`)];
    throw new Fault('invalid_parameters', faults.slice(0, 10).join(' '), {
      next: [{ to: 'see the fields', call: 'resolve_parameters' }],
      details: { missing: missing.slice(0, 50), invalid: invalid.slice(0, 10) },
    });
  }
}
