import { expect, test } from 'vitest';
import { Watchers } from '../../src/core/watchers.ts';

const FOR_EVER = 3_600_000;
const untilDone = (read, rest = {}) => ({ read, waitMs: (state) => (state === 'done' ? 0 : FOR_EVER), ...rest });

test('a change during a read is not missed', async () => {
  const watchers = new Watchers();
  const states = ['busy', 'done'];
  const read = async () => {
    if (states.length === 2) watchers.notify('a');
    return states.shift();
  };
  expect(await watchers.watch('a', untilDone(read))).toBe('done');
});

test('a state that the notifier knows spares the read, and reaches only the watches of its id', async () => {
  const watchers = new Watchers();
  const [a, b] = ['a', 'b'].map((id) =>
    watchers.watch(
      id,
      untilDone(async () => `${id} was read`, { firstReadAfterMs: FOR_EVER }),
    ),
  );
  watchers.notify('a', 'done');
  expect(await a).toBe('done');
  watchers.close();
  expect(await b).toBe('b was read');
});

test('when the time is over the state is read once more, and a state with more time goes on waiting', async () => {
  const states = ['paused', 'working', 'still working'];
  const waitMs = (state) => ({ paused: 500, working: 1_000 })[state] ?? 0;
  expect(await new Watchers().watch('a', { read: async () => states.shift(), waitMs })).toBe('still working');
});
