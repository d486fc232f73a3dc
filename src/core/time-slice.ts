import { setTimeout as delay, setImmediate as nextTick } from 'node:timers/promises';

const TIME_SLICE_MS = 10;

let sliceBegan: number | undefined;

/** Whether long work has had the event loop for long, counted from the first check since the loop last polled for I/O. */
export function isTimeSliceOver(): boolean {
  if (sliceBegan !== undefined) return performance.now() - sliceBegan > TIME_SLICE_MS;
  sliceBegan = performance.now();
  setImmediate(() => {
    sliceBegan = undefined;
  });
  return false;
}

let lastLongSlice: Promise<void> = Promise.resolve();

/**
 * Await this before work that is long and cannot be split, such as parsing megabytes of JSON. Such jobs then run one at a
 * time with a gap before each, so that a small request waits for one of them at most.
 */
export function waitForLongSlice(): Promise<void> {
  // The gap begins at the next tick, by when the job before has done its work.
  lastLongSlice = lastLongSlice.then(() => nextTick()).then(() => delay(TIME_SLICE_MS / 2));
  return lastLongSlice;
}
