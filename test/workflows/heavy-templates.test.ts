import { setImmediate } from 'node:timers/promises';
import { filters, Liquid, Token } from 'liquidjs';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { stringifyJson } from '../../src/core/json.ts';
import { LIMITS } from '../../src/core/limits.ts';
import { fill } from '../../src/parameters/given.ts';
import { CANCELLATION } from '../../src/workflows/expressions/evaluation.ts';
import { Template } from '../../src/workflows/template.ts';
import { probeServer, statuses, write } from '../support/workflows.ts';

const rowsOf = (length) =>
  Array.from({ length }, (_, id) => ({
    id,
    total: String((id * 7919) % 1000),
    name: `Name "${id}"`,
    paid: id % 2 === 0,
  }));
const JOIN = '{% for a in rows %}{% for b in rows %}{% if a.id == b.id %}x{% endif %}{% endfor %}{% endfor %}';
const ENDLESS = '{% for a in (1..1000000000000) %}{% endfor %}';
const heavy = (text, owner, variables = {}) => new Template(text, undefined, owner).fill(variables);

afterEach(() => vi.restoreAllMocks());

/** Each reading of the clock moves it on by `stepMs`, so that time is counted in operations whatever the machine's load. */
function countingClock(stepMs) {
  const clock = { now: 0 };
  vi.spyOn(performance, 'now').mockImplementation(() => {
    clock.now += stepMs;
    return clock.now;
  });
  vi.spyOn(process, 'cpuUsage').mockReturnValue({ user: Number.POSITIVE_INFINITY, system: 0 });
  return clock;
}

test('an ordinary template is synchronous, reads no clock, and gives the very object that it names', () => {
  const now = vi.spyOn(performance, 'now');
  const data = { rows: rowsOf(100_000), few: rowsOf(3) };
  expect(new Template(' {{ rows }} ').fill(data)).toBe(data.rows);
  expect(new Template('{% for row in few %}{{ row.total | plus: 1 }}{% endfor %} {{ rows.size }}').fill(data)).toMatch(
    / 100000$/,
  );
  expect(now).not.toHaveBeenCalled();
});

test('LiquidJS is left as it came', () => {
  heavy('{{ 1 | plus: 1 }}', '');
  expect(Token.prototype.getPosition.call({ input: 'a\nbc', begin: 3 })).toEqual([2, 2]);
  expect(new Liquid().parseAndRenderSync('{{ "a" | plus: 1 }}')).toBe('1');
});

describe('on 100,000 rows', () => {
  const rows = rowsOf(100_000);
  const byTotal = rows.toSorted((one, other) => Number(one.total) - Number(other.total));
  test.each([
    ['map: "id"', () => rows.map(({ id }) => id)],
    ['where: "paid" | size', () => 50_000],
    ['where_exp: "row", "row.id >= 99998" | map: "id"', () => [99_998, 99_999]],
    ['sum: "total"', () => 49_950_000],
    ['sort: "total" | map: "id" | join: ","', () => byTotal.map(({ id }) => id).join(',')],
    ['map: "total" | uniq | size', () => 1000],
    ['json', () => JSON.stringify(rows)],
    [
      'group_by: "paid" | json: 2',
      () =>
        JSON.stringify(
          [true, false].map((name) => ({ name, items: rows.filter(({ paid }) => paid === name) })),
          null,
          2,
        ),
    ],
  ])('%s gives its result', async (filter, expected) => {
    expect(stringifyJson(await heavy(`{{ rows | ${filter} }}`, 'a', { rows })) === stringifyJson(expected())).toBe(
      true,
    );
  });
});

test('one workflow with many heavy templates gets the same share as another with one', async () => {
  countingClock(0.01);
  const rows = rowsOf(240);
  const ended: string[] = [];
  const start = async (owner) => {
    expect(await heavy(JOIN, owner, { rows })).toBe('x'.repeat(240));
    ended.push(owner);
  };
  await Promise.all([...Array.from({ length: 20 }, () => start('busy')), start('other')]);
  expect(ended.indexOf('other')).toBe(0);
});

test('however many start at once, the event loop gets its turn after a few milliseconds of them', async () => {
  const clock = countingClock(0.01);
  const stop = new AbortController();
  for (let count = 0; count < 150; count++) heavy(ENDLESS, 'busy', { [CANCELLATION]: stop });
  expect(clock.now).toBeLessThan(12);
  const before = clock.now;
  await setImmediate();
  expect(clock.now - before).toBeLessThan(3);

  // Those of cancelled runs are dropped without another slice.
  stop.abort();
  const stopped = clock.now;
  for (let count = 0; count < 200; count++) await setImmediate();
  expect(clock.now).toBe(stopped);
});

test('the time limit counts work, and not waiting', async () => {
  const clock = countingClock(1);
  const rows = rowsOf(120);
  expect(await Promise.all(Array.from({ length: 6 }, () => heavy(JOIN, 'a', { rows })))).toHaveLength(6);
  expect(clock.now).toBeGreaterThan(LIMITS.templateMs);
  await expect(heavy(ENDLESS, 'a')).rejects.toThrow(`it ran for more than ${LIMITS.templateMs} ms`);
});

test('a value with heavy templates inside keeps its shape, and reports its first fault', async () => {
  countingClock(1);
  const [join, gone] = [new Template(JOIN), new Template('{{ gone }}')];
  const data = { rows: rowsOf(60) };
  expect(await fill({ a: [1, join, { b: join }], c: null }, data)).toEqual({
    a: [1, 'x'.repeat(60), { b: 'x'.repeat(60) }],
    c: null,
  });
  await expect(fill([join, gone, new Template('{{ lost }}')], data)).rejects.toThrow('gone has no value');
});

test('a long text is filtered, split and escaped as a short one is', async () => {
  const text = '<a> "é😀"  \n'.repeat(20_001);
  const of = (template, escaping = undefined) => new Template(template).fill({ text }, escaping);
  const html = text.replaceAll('<', '&lt;').replaceAll('>', '&gt;').replaceAll('"', '&#34;');
  expect((await of('{{ text | replace: "<a>", nil | upcase }}')) === text.replaceAll('<a>', '').toUpperCase()).toBe(
    true,
  );
  expect((await of('{{ text | json }}')) === JSON.stringify(text)).toBe(true);
  expect(await of('{{ text | slice: -5, 2 }}')).toBe('😀"');
  expect((await of('{{ text }}', 'html')) === html).toBe(true);
  expect((await of('{{ text | newline_to_br }}', 'html')) === html.replaceAll('\n', '<br />\n')).toBe(true);
  expect((await of('/{{ text }}', 'url')) === `/${encodeURIComponent(text)}`).toBe(true);
  expect((await of('["{{ text }}"]', 'json')) === JSON.stringify([text])).toBe(true);
  await expect(of('{{ text | base64_decode }}')).rejects.toThrow(/invalid base64/);
  expect(await heavy('{{ text | split: " " }}', '', { text: `a${' '.repeat(2e6)}b` })).toEqual(['a', 'b']);
});

test.each(['', ' ', ',', ',,', 'a'])('split at "%s" gives what Liquid gives', (separator) => {
  const context = { memoryLimit: { use() {} } };
  for (const text of ['', ',', ' a\t b\n', 'a,,b,,', ',a😀,', 'aaa'])
    expect(heavy('{{ text | split: separator }}', '', { text, separator })).toEqual(
      filters.split.call({ context }, text, separator),
    );
});

test.each([
  ['{{ many | json }}', /too large/],
  ['{{ many }}.', /too large/],
  ['{{ many | join }}', /too large/],
  ['{{ "" | append: many }}', /too large/],
  ['{% for each in many %}{{ each }}{% endfor %}', /too large/],
  ['{% assign n = 99 %}{% for i in (1..40) %}{% assign n = n | times: n %}{% endfor %}', /more than 5000 digits/],
])('%s is stopped before it has built gigabytes', async (text, message) => {
  const many = Array(5000).fill('x'.repeat(1_000_000));
  await expect(async () => heavy(text, 'a', { many })).rejects.toThrow(message);
});

test('heavy templates and conditions work in every part of a step', async () => {
  const server = await probeServer();
  const slow = (text) => `{% for i in (1..300000) %}{% endfor %}${text}`;
  const isSlow = '(1..200000) | where_exp: "n", "n > 1" | size > 1';
  const run = await server.start(
    [write('a', slow('{{ trigger.input.n }}'), { if: isSlow, approval: { if: isSlow, title: slow('Sure?') } })],
    { n: 7 },
  );
  expect(run.pending_approvals).toMatchObject([{ title: 'Sure?', arguments: { value: '7' } }]);
  expect((await server.decide(run)).state).toBe('completed');
});

test('an ask that its templates make too large fails its step, and asks nobody', async () => {
  const server = await probeServer();
  const options = Array(100).fill('{{ trigger.input.text }}');
  const steps = [
    {
      id: 'a',
      on_error: 'continue',
      human_input: { title: 'Which?', questions: [{ name: 'q', type: 'select', options }] },
    },
    { id: 'b', checkpoint: options.join('') },
  ];
  const run = await server.start(steps, { text: 'x'.repeat(200_000) });
  expect([statuses(run), run.error.code]).toEqual([{ a: 'failed', b: 'failed' }, 'too_large']);
});
