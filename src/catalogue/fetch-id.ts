import type { FetchResult, FetchType, ViewName, ViewResult } from './results/resources.ts';

declare const result: unique symbol;

/** An id for `fetch` that tells the compiler which result it leads to. At run time it is a plain string. */
export type FetchId<Result> = string & { readonly [result]: Result };

/** Builds the id for `fetch`. `fetchId('run', id, 'step', 'save')` is `${id}#step:save`, typed as that view. */
export function fetchId<Type extends FetchType>(type: Type, id: string): FetchId<FetchResult<Type>>;
export function fetchId<Type extends FetchType, View extends ViewName<Type>>(
  type: Type,
  id: string,
  view: View,
  detail?: string | number,
): FetchId<ViewResult<Type, View>>;
export function fetchId(_type: FetchType, id: string, view?: string, detail?: string | number): string {
  if (view === undefined) return id;
  return detail === undefined ? `${id}#${view}` : `${id}#${view}:${detail}`;
}
