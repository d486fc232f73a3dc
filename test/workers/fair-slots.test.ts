import { setImmediate as settled } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { FairSlots } from '../../src/core/fair-slots.ts';
import { TimeBudget } from '../../src/core/time-budget.ts';

/** A request is named by its key and a number, such as "a1". */
function slotsOf(limits) {
  const slots = new FairSlots(limits);
  const releases = new Map();
  return {
    slots,
    served: () => [...releases.keys()].join(' '),
    async take(names) {
      for (const name of names.split(' ')) slots.take(name[0]).then((release) => releases.set(name, release));
      await settled();
    },
    async release(names) {
      for (const name of names.split(' ')) {
        releases.get(name)();
        await settled();
      }
    },
  };
}

test('keys take turns, whatever the order of arrival', async () => {
  const { take, release, served, slots } = slotsOf({ total: 1, reserved: 0 });
  await take('a1 a2 a3 a4 b1 b2 c1');
  await release('a1 a1 a2 b1 c1 a3 b2 a4');
  expect(served()).toBe('a1 a2 b1 c1 a3 b2 a4');
  expect(slots.isUnused).toBe(true);
});

test('reserved slots go only to keys that hold none, and a free one to the key that holds the fewest', async () => {
  const { take, release, served } = slotsOf({ total: 6, reserved: 2 });
  await take('a1 a2 a3 a4 a5 b1 b2 c1 d1');
  expect(served()).toBe('a1 a2 a3 a4 b1 c1');
  await release('c1 d1 a1 a2');
  expect(served()).toBe('a1 a2 a3 a4 b1 c1 d1 b2');
});

test('any number of slow keys leave the last slot to a quick one', async () => {
  const { take, served, slots } = slotsOf({ total: 3, reserved: 2 });
  for (const key of 'abcd') slots.markSlow(key, true);
  await take('a1 b1 c1 d1 q1');
  expect(served()).toBe('a1 b1 q1');
});

test('a request that is aborted leaves the queue', async () => {
  const { take, release, served, slots } = slotsOf({ total: 2, reserved: 0, perKey: 1 });
  await take('a1');
  const controller = new AbortController();
  const aborted = slots.take('a', controller.signal);
  controller.abort('cancelled');
  await expect(aborted).rejects.toBe('cancelled');
  await take('a2');
  await release('a1');
  expect(served()).toBe('a1 a2');
});

test('a time budget is not spent while it waits', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  onTestFinished(() => vi.useRealTimers());
  const budget = new TimeBudget(1000);
  const signal = budget.signal();
  await vi.advanceTimersByTimeAsync(400);
  for (const ms of [5000, 9000]) budget.excluding(new Promise((resolve) => setTimeout(resolve, ms)));
  await vi.advanceTimersByTimeAsync(9599);
  expect([budget.leftMs, signal.aborted]).toEqual([1, false]);
  await vi.advanceTimersByTimeAsync(1);
  expect(signal.reason.name).toBe('TimeoutError');
});
