/**
 * Every filter of the language. LiquidJS has a few more, which are left out because they would make a replay differ
 * (`sample`), read the host's time zone (`date_to_…`) or change a value in silence (`to_integer`, `jsonify`, `inspect`).
 */
import { toValue } from 'liquidjs';
import { Fault } from '../../../core/fault.ts';
import { didYouMean } from '../../../core/suggest.ts';
import type { Filter, Filters } from '../evaluation.ts';
import type { Expression, FilterCall, Operand } from '../expression.ts';
import { checkDateArguments, DATE_FILTERS } from './dates.ts';
import { filtersNamed, liquidFilter } from './liquid.ts';
import { LIST_FILTERS } from './lists.ts';
import { NUMBER_FILTERS, numberOf } from './numbers.ts';
import { scanning, TEXT_FILTERS } from './texts.ts';

/** `first` and `last`. Given text, Liquid's own can give half of an emoji. */
function endOf(name: string): Filter {
  const inLiquid = liquidFilter(name);
  return function (value) {
    if (typeof value !== 'string' || value === '' || this.isLanguage1) return inLiquid.call(this, value);
    return name === 'first' ? [...value.slice(0, 2)].at(0) : [...value.slice(-2)].at(-1);
  };
}

/** `push` and `unshift`. Liquid's own put the object that stands for `nil` into the list, where it is written as {}. */
function adding(name: string): Filter {
  const inLiquid = liquidFilter(name);
  return function (items, item) {
    return inLiquid.call(this, items, toValue(item));
  };
}

const slice = scanning('slice');

export const FILTERS: Filters = {
  ...filtersNamed('concat pop reverse shift size', liquidFilter),
  ...filtersNamed('push unshift', adding),
  ...filtersNamed('first last', endOf),
  ...NUMBER_FILTERS,
  ...DATE_FILTERS,
  ...LIST_FILTERS,
  ...TEXT_FILTERS,
  // Liquid's version concatenates string arguments, so a start of "1" and a length of "2" would give an end of "12".
  slice(value, ...range) {
    return slice.call(this, value, ...range.map((each) => Number(numberOf(each))));
  },
  // Liquid's version also replaces false, which we treat as a real value.
  default(given, fallback) {
    const value = toValue(given);
    const isEmpty =
      value === null || value === undefined || value === '' || (Array.isArray(value) && value.length === 0);
    return isEmpty ? fallback : value;
  },
  // It changes nothing. As the last filter of an output, it turns off the escaping.
  raw: (value) => value,
};

/**
 * A call of a filter, for either parser. It throws where the call could never work. `parseItemExpression` reads the
 * quoted expression of a filter such as `where_exp`.
 */
export function filterCall(
  name: string,
  args: Operand[],
  parseItemExpression: (text: string) => Expression,
): FilterCall {
  if (!Object.hasOwn(FILTERS, name))
    throw new Fault(
      'unknown_filter',
      `There is no filter "${name.slice(0, 80)}".${didYouMean(name, Object.keys(FILTERS))}`,
    );
  const quoted = args.map((arg) => (arg.kind === 'literal' && typeof arg.value === 'string' ? arg.value : undefined));
  checkDateArguments(name, quoted);
  if (!name.endsWith('_exp')) return { name, args };
  // If the expression could come from a variable, data would be evaluated as code.
  if (quoted[1] === undefined)
    throw new Fault('invalid_template', 'A filter whose name ends in _exp takes its expression in quotes.');
  return { name, args: args.with(1, { kind: 'item_expression', body: parseItemExpression(quoted[1]) }) };
}

/** Lets the fallback of a `default` be missing where another `default` follows, as b is in `a | default: b | default: c`. */
export function chainDefaults(calls: FilterCall[]): FilterCall[] {
  return calls.map((call, index) => {
    const [fallback] = call.args;
    const isChained = call.name === 'default' && calls[index + 1]?.name === 'default';
    return isChained && fallback?.kind === 'path'
      ? { name: call.name, args: [{ ...fallback, isOptional: true }] }
      : call;
  });
}
