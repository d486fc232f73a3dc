/** A result that is usually there at once, and is a promise only when it has to be waited for. */
export type Awaitable<T> = T | Promise<T>;

/** As `Promise.then`, but it calls `next` at once if `value` is not a promise. */
export function andThen<T, Next>(value: Awaitable<T>, next: (value: T) => Awaitable<Next>): Awaitable<Next> {
  return value instanceof Promise ? value.then(next) : next(value);
}
