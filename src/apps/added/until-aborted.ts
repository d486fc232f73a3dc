/**
 * Rejects when `signal` aborts, without cancelling `work`. For example, an install continues and a later call finds it
 * done.
 */
export function untilAborted<T>(
  work: Promise<T>,
  signal: AbortSignal,
  errorOf = (): unknown => signal.reason,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => reject(errorOf());
    if (signal.aborted) giveUp();
    signal.addEventListener('abort', giveUp);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', giveUp));
  });
}
