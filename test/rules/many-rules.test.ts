import { expect, test, vi } from 'vitest';
import { indexOf } from '../../src/rules/rule-index.ts';
import { appliesTo, readRules } from '../../src/rules/rule-set.ts';
import { Condition } from '../../src/workflows/conditions/condition.ts';
import { Source } from '../../src/workflows/source.ts';
import { verdictsOf } from './support.ts';

test('a condition that is plainly false is false when it is evaluated', async () => {
  const literals = ['"a"', '"1"', '"true"', '1', '1.0', 'true', 'null', 'empty'];
  const values = ['a', 'A', '1', '1.0', '', 1, 2, true, false, null, undefined, [], ['a'], { size: 1 }, { b: 'a' }];
  const forms = ['#', '# and y > 1', 'y > 1 and #', '# or y == 2', 'not (#)', '(y > 1 or y < 0) and #'];
  let plain = 0;
  for (const form of forms)
    for (const part of literals.flatMap((literal) => ['x', 'x.b', 'x.size'].map((path) => `${path} == ${literal}`))) {
      const condition = new Condition(form.replace('#', part));
      for (const variables of values.flatMap((x) => [{ x, y: 2 }, { x, y: 'no number' }, { x }])) {
        if (!condition.isPlainlyFalse(variables)) continue;
        plain++;
        expect(await condition.holds(variables), `${condition.text} ${JSON.stringify(variables)}`).toBe(false);
      }
    }
  expect(plain).toBeGreaterThan(200);
});

test('rules about other values are not evaluated', async () => {
  const ruleOf = (n) => `- {id: r${n}, if: 'arguments.to.id == ${n}', then: ${n % 2 ? 'deny' : 'allow'}}`;
  const verdictOf = verdictsOf(Array.from({ length: 200 }, (_, n) => ruleOf(n)).join('\n'));
  const evaluate = vi.spyOn(Condition.prototype, 'evaluate');
  expect(await verdictOf('pay', { to: { id: 150 } }, 'workflow')).toMatchObject({ outcome: 'allow', rules: ['r150'] });
  expect(evaluate).toHaveBeenCalledTimes(1);
  expect(await verdictOf('pay', { to: { id: '151' } }, 'workflow')).toMatchObject({ outcome: 'deny', rules: ['r151'] });
  evaluate.mockRestore();
});

test('the index keeps the order of the rules, and leaves out only what is expired, for another action or plainly false', () => {
  const tests = ['"a"', '"1"', '1', 'true'].flatMap((value) => [`arguments.x == ${value}`, `arguments.y == ${value}`]);
  const conditions = [undefined, ...tests, ...tests.flatMap((one) => tests.map((other) => `${one} and ${other}`))];
  const extras = [{}, { action: 'pay' }, { action: 'other' }, { expires_at: '1999-01-01' }];
  const written = conditions.flatMap((condition) => extras.map((extra) => ({ if: condition, ...extra })));
  const text = written.map((rule, n) => `- {id: r${n}, then: deny, ${JSON.stringify(rule).slice(1)}`).join('\n');
  const rules = readRules(new Source(text));
  expect(rules).toHaveLength(written.length);
  const values = ['a', 'b', '1', 1, 2, true, false, null, undefined, ['a']];
  const calls = values.flatMap((x) => values.map((y) => ({ arguments: { x, y } })));
  const now = Date.parse('2000-01-01');
  for (const action of ['unnamed', 'pay', 'also unnamed'])
    for (const readings of calls.flatMap((call, n) => [[call], [call, calls[(n * 7) % calls.length]]])) {
      const mayHold = (list) => list.filter((rule) => !readings.every((each) => rule.if?.isPlainlyFalse(each)));
      const ids = (list) => mayHold(list).map(({ id }) => id);
      const applying = rules.filter((rule) => appliesTo(rule, action, now));
      expect(ids(indexOf(rules, action).inForce(now, readings))).toEqual(ids(applying));
    }
});
