// A request's query may hold the sender's credential, which a run must not keep unless its workflow needs it.
import { namesCredential } from '../core/credential-names.ts';
import type { JsonObject } from '../core/json.ts';
import type { Reader } from './reader.ts';

/** The parameters that a source reads by name, or `all` if its language promises it the whole query. */
export type QueryUse = ReadonlySet<string> | 'all';

export function queryUseOf({ reads, waits, language }: Reader): QueryUse {
  const readsWhole = reads.some(
    ([root = 'trigger', part = 'query', name]) => root === 'trigger' && part === 'query' && name === undefined,
  );
  // A wait's output also travels without being named, as that of a loop or a branch.
  if (language < 5 && (readsWhole || waits.size > 0)) return 'all';
  return new Set(reads.flatMap((path) => path.filter((_, index) => path[index - 1] === 'query').map(String)));
}

/** `secret` is that of the URL itself, which a sender may repeat under any name. */
export function queryWithoutSecrets(query: JsonObject, use: QueryUse, secret?: string): JsonObject {
  if (use === 'all') return query;
  const isSecret = (name: string): boolean =>
    namesCredential(name) || /^(key|pwd)$/i.test(name) || (!!secret && String(query[name]).includes(secret));
  const names = Object.keys(query);
  if (!names.some(isSecret)) return query;
  return Object.fromEntries(
    names.filter((name) => use.has(name) || !isSecret(name)).map((name) => [name, query[name]]),
  );
}
