import {
  keepPreviousData,
  MutationCache,
  QueryCache,
  QueryClient,
  type UseMutationResult,
  type UseQueryResult,
  useInfiniteQuery,
  useMutation,
  useQuery,
} from '@tanstack/react-query';
import type { ListResult, ListType } from '../../../src/catalogue/results/resources.ts';
import type { Arguments, InputOf, OperationName, ResultOf } from '../../../src/catalogue/types.ts';
import { isFault } from '../../../src/core/fault.ts';
import type { Page } from '../../../src/core/page.ts';
import { readPages, send } from './call.ts';

/** Any call can reveal that the sign-in has expired. Reading `whoami` again then redirects to the sign-in page. */
function noticeSignOut(error: Error): void {
  if (isFault(error, 'unauthenticated')) void queryClient.invalidateQueries({ queryKey: ['whoami'] });
}

export const queryClient = new QueryClient({
  queryCache: new QueryCache({ onError: (error, { queryKey }) => queryKey[0] !== 'whoami' && noticeSignOut(error) }),
  mutationCache: new MutationCache({ onError: noticeSignOut }),
  // The server often runs on this machine, so it may be reachable even when the browser reports being offline.
  defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
});

interface ReadOptions<Result = unknown> {
  /** Read again whenever the server says that asks or runs have changed. */
  live?: boolean;
  enabled?: boolean;
  /** The polling interval, for changes that the server does not announce. */
  pollMs?: (result: Result | undefined) => number | false;
}

export function useRead<Name extends OperationName, const Input extends InputOf<Name>>(
  operation: Name,
  input: Arguments<Name, Input>,
  { live, enabled, pollMs }: ReadOptions<NoInfer<ResultOf<Name, Input>>> = {},
): UseQueryResult<ResultOf<Name, Input>> {
  return useQuery({
    queryKey: [operation, input],
    queryFn: () => send<ResultOf<Name, Input>>(operation, input),
    meta: { live },
    enabled,
    refetchInterval: ({ state }) => pollMs?.(state.data) ?? false,
  });
}

/** What `Loaded` needs of a query. */
export interface Loadable<Data> {
  data: Data | undefined;
  error: Error | null;
}

export interface Paged<Item> extends Loadable<Item[]> {
  /** Absent on the last page. */
  loadMore?: () => void;
  /** The items are still those of the previous search, while the new one loads. */
  isStale: boolean;
}

type ItemOf<Result> = Result extends Page<infer Item> ? Item : never;

/** A list that grows a page at a time. It is read again whenever `at` changes. */
export function usePaged<Name extends OperationName, const Input extends InputOf<Name>>(
  operation: Name,
  input: Arguments<Name, Input>,
  { live, pollMs, at }: ReadOptions & { at?: string } = {},
): Paged<ItemOf<ResultOf<Name, Input>>> {
  const query = useInfiniteQuery({
    queryKey: [operation, input, 'paged', at],
    queryFn: ({ pageParam }) => send<Page<ItemOf<ResultOf<Name, Input>>>>(operation, { ...input, cursor: pageParam }),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next_cursor,
    placeholderData: keepPreviousData,
    meta: { live },
    refetchInterval: ({ state }) => pollMs?.(state.data) ?? false,
  });
  return {
    data: query.data?.pages.flatMap((page) => page.items),
    error: query.error,
    loadMore: query.hasNextPage ? () => void query.fetchNextPage() : undefined,
    isStale: query.isPlaceholderData,
  };
}

/** Every item of a short list, for a menu of choices. */
export function useAll<Type extends ListType>(type: Type): UseQueryResult<ItemOf<ListResult<Type>>[]> {
  return useQuery({
    queryKey: ['list', type],
    queryFn: async () =>
      (await readPages<Page<ItemOf<ListResult<Type>>>>('list', { type })).flatMap((page) => page.items),
  });
}

/** A mutation that stays pending until every query on screen has been read again. */
export function useAction<Result, Input = void>(
  act: (input: Input) => Promise<Result>,
  onDone?: (result: Result) => void,
): UseMutationResult<Result, Error, Input> {
  return useMutation({
    mutationFn: act,
    onSuccess: (result) => void onDone?.(result),
    onSettled: () => queryClient.invalidateQueries(),
  });
}
