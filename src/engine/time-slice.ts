const TIME_SLICE_MS = 10;

let sliceBegan: number | undefined;

/** Whether steps have had the event loop for long, counted from the first one that began since it last polled for I/O. */
export function isTimeSliceOver(): boolean {
  if (sliceBegan !== undefined) return performance.now() - sliceBegan > TIME_SLICE_MS;
  sliceBegan = performance.now();
  setImmediate(() => {
    sliceBegan = undefined;
  });
  return false;
}
