import { Context, filters } from 'liquidjs';
import { messageOf } from '../../../core/fault.ts';
import { LIMITS } from '../../../core/limits.ts';
import { type Filter, ResultTooLarge } from '../evaluation.ts';

type LiquidFilter = (this: { context: Context }, value: unknown, ...args: unknown[]) => unknown;

/** One of LiquidJS's own filters, as it is. */
export function liquidFilter(name: string): Filter {
  return function (value, ...args) {
    this.liquidContext ??= newLiquidContext();
    return callLiquidFilter(name, this.liquidContext, value, args);
  };
}

export function newLiquidContext(): Context {
  return new Context({}, undefined, { memoryLimit: LIMITS.templateBytes });
}

export function callLiquidFilter(name: string, context: Context, value: unknown, args: unknown[]): unknown {
  try {
    return (filters[name] as LiquidFilter).call({ context }, value, ...args);
  } catch (error) {
    throw messageOf(error).startsWith('memory alloc') ? new ResultTooLarge() : error;
  }
}

/** A table of filters that are all made the same way. `names` are separated by spaces. */
export function filtersNamed(names: string, make: (name: string) => Filter): Record<string, Filter> {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, make(name)]));
}
