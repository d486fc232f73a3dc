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
