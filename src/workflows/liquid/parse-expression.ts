/** Turns an expression that LiquidJS has parsed into our tree, and refuses what Liquid would misread in silence. */
import { Liquid, type Token, TypeGuards, Value } from 'liquidjs';
import { Fault } from '../../core/fault.ts';
import { LIMITS } from '../../core/limits.ts';
import { type Expression, literal, type Operand } from '../expressions/expression.ts';
import { chainDefaults, filterCall } from '../expressions/filters/index.ts';
import type { Comparator } from '../expressions/operators.ts';

/** It only parses. With `templates` set, it has no access to files, and with `locale` it does not load the host's. */
export const liquid = new Liquid({ templates: {}, locale: 'en-US' });

export function unknownOperator(text: string): Fault {
  return new Fault(
    'unknown_operator',
    `${text.slice(0, 200)} has an operator that Liquid lacks, or a side is missing. The operators are ==, !=, <, <=, >, >=, contains, and, or, not; there are no brackets, and arithmetic is done by filters such as "| plus: 1".`,
  );
}

/** With `isOptional`, a missing value before the first filter counts as null. It always does before `default`. */
export function toExpression(value: Value, isOptional: boolean): Expression {
  const { initial, filters } = value;
  const calls = filters.map(({ name, args }) => {
    const operands = args.map((arg): Operand => {
      if (!Array.isArray(arg)) return toOperand(arg, false);
      return { kind: 'list', items: [literal(arg[0]), arg[1] ? toOperand(arg[1], false) : literal(undefined)] };
    });
    return filterCall(name, operands, (text) => toExpression(new Value(text, liquid), false));
  });
  checkOperators(initial.postfix);
  checkNumbers([...initial.postfix, ...filters.flatMap(({ args }) => args)]);
  const input = fromPostfix(initial.postfix, isOptional || calls[0]?.name === 'default');
  return calls.length === 0 ? input : { kind: 'filtered', input, filters: chainDefaults(calls) };
}

/** Liquid has put the operators in the order in which it applies them, which groups `and` and `or` from the right. */
function fromPostfix(tokens: readonly Token[], isOptional: boolean): Expression {
  const stack: Expression[] = [];
  const chains: Expression[][] = [];
  // Liquid applies the `==` of `a == not b` before it has both sides, and takes the absent one as missing.
  const pop = (): Expression => stack.pop() ?? literal(undefined);
  for (const token of tokens) {
    if (!TypeGuards.isOperatorToken(token)) {
      stack.push(toOperand(token, isOptional));
      continue;
    }
    const { operator } = token;
    const right = pop();
    if (operator === 'not') stack.push({ kind: 'not', operand: right });
    else if (operator !== 'and' && operator !== 'or')
      stack.push({ kind: 'comparison', comparator: operator as Comparator, left: pop(), right });
    else if (right.kind === operator) {
      // A long chain stays flat, so that evaluating it needs no deep recursion.
      right.operands.push(pop());
      stack.push(right);
    } else {
      const operands = [right, pop()];
      chains.push(operands);
      stack.push({ kind: operator, operands, shortCircuits: false });
    }
  }
  // Their operands came last to first.
  for (const operands of chains) operands.reverse();
  return stack[0] as Expression;
}

export function toOperand(token: Token, isOptional: boolean, depth = 0): Operand {
  if (depth > LIMITS.jsonDepth)
    throw new Fault('invalid_template', `Brackets are nested more than ${LIMITS.jsonDepth} deep.`);
  const inner = (part: Token): Operand => toOperand(part, false, depth + 1);
  if (TypeGuards.isPropertyAccessToken(token)) {
    const base = token.variable && inner(token.variable);
    const keys = token.props.map(inner);
    return { kind: 'path', base, keys, isOptional, text: token.getText() };
  }
  if (TypeGuards.isRangeToken(token)) return { kind: 'range', from: inner(token.lhs), to: inner(token.rhs) };
  if ('content' in token) return literal(token.content);
  throw unknownOperator(token.getText());
}

/** Liquid passes over what it cannot read, so `total gt 100` would hold for any total. */
function checkOperators(postfix: readonly Token[]): void {
  const tokens = postfix.toSorted((one, other) => one.begin - other.begin);
  // One letter for each token: n for `not`, o for any other operator, and v for a value.
  const shape = tokens
    .map((token) => (TypeGuards.isOperatorToken(token) ? (token.operator === 'not' ? 'n' : 'o') : 'v'))
    .join('');
  const last = tokens.at(-1);
  const rest = last?.input.slice(last.end, last.end + 100) ?? '';
  const written = last?.input.slice(tokens[0]?.begin, last.end) ?? '';
  if (!/^n*v(on*v)*$/.test(shape) || /^\s*[,)]/.test(rest)) throw unknownOperator(written);
  const isJunctionOrEnd = (index: number): boolean => /^(and|or)$/.test(tokens[index]?.getText() ?? 'or');
  const alone = tokens.find(
    (token, index) =>
      (TypeGuards.isQuotedToken(token) || TypeGuards.isNumberToken(token)) &&
      isJunctionOrEnd(index - 1) &&
      isJunctionOrEnd(index + 1),
  );
  if (alone && tokens.length > 1) {
    throw new Fault(
      'invalid_template',
      `In ${written.slice(0, 200)}, ${alone.getText().slice(0, 80)} stands alone and so always holds. Write each comparison in full, or give a fallback with "| default:".`,
    );
  }
}

function checkNumbers(tokens: readonly unknown[]): void {
  const rounded = tokens
    .filter(TypeGuards.isNumberToken)
    .find(({ content }) => Math.abs(content) > Number.MAX_SAFE_INTEGER);
  if (rounded)
    throw new Fault(
      'invalid_template',
      `${rounded.getText().slice(0, 80)} is too large to be exact as a literal. Put it in quotes.`,
    );
}
