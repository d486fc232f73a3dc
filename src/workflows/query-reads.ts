// A request's query may hold the sender's credential, which a run must not keep unless its workflow needs it.
import { namesCredential } from '../core/credential-names.ts';
import { isFault } from '../core/fault.ts';
import { type JsonObject, own } from '../core/json.ts';
import { isCall } from './call-depth.ts';
import { allSteps } from './definition.ts';
import type { Reader } from './reader.ts';
import type { Version, Workflows } from './workflows.ts';

export interface QueryUse {
  /** Its language promises it the whole query. */
  needsAll: boolean;
  /** The parameters that its templates read straight from a query. */
  names: ReadonlySet<string>;
  /** The query can travel whole, through a variable, code, a step's output or a call, and be read under any path. */
  travels: boolean;
  /** The names that it reads as a member of anything. */
  members: ReadonlySet<string>;
}

type QueryReader = Pick<Version, 'space' | 'definition' | 'bindings'>;

/** As in `a.name`, `a["name"]` and `const { name } = a`. */
const MEMBERS = /\.([\w-]+)|["'`]([\w.-]+)(?=["'`])|\{([^{}]*)\}(?=\s*(?:\)\s*(?:=>|\{)|=))/g;

export function queryUseOf({ reads, texts, scripts, waits, language }: Reader): QueryUse {
  const readsWhole = reads.some(
    ([root = 'trigger', part = 'query', name]) => root === 'trigger' && part === 'query' && name === undefined,
  );
  // A wait's output also travels without being named, as that of a loop or a branch.
  const travels = readsWhole || waits.size > 0 || scripts.some((script) => /\b(trigger|arguments)\b/.test(script));
  return {
    needsAll: travels && language < 5,
    names: new Set(reads.flatMap((path) => path.filter((_, index) => path[index - 1] === 'query').map(String))),
    travels,
    members: new Set([...texts, ...scripts].flatMap(membersIn).filter(mayHoldCredential)),
  };
}

function membersIn(text: string): string[] {
  return [...text.matchAll(MEMBERS)].flatMap(
    ([, dotted, quoted, pattern]) => pattern?.match(/[\w-]+/g) ?? dotted ?? quoted ?? [],
  );
}

function mayHoldCredential(name: string): boolean {
  return namesCredential(name) || /^(key|pwd)$/i.test(name);
}

/** `secret` is that of the URL itself, which a sender may repeat under any name. */
export async function queryWithoutSecrets(
  query: JsonObject,
  version: QueryReader,
  workflows: Pick<Workflows, 'bound'>,
  secret?: string,
): Promise<JsonObject> {
  const { needsAll, names, travels } = version.definition.query;
  const isSecret = (name: string): boolean =>
    !names.has(name) && (mayHoldCredential(name) || (!!secret && String(query[name]).includes(secret)));
  if (needsAll || !Object.keys(query).some(isSecret)) return query;
  const members = travels ? await membersReadBy(version, workflows) : [];
  return Object.fromEntries(Object.entries(query).filter(([name]) => !isSecret(name) || members.includes(name)));
}

/** Those of a version, and of the live versions that it may call at any depth. */
async function membersReadBy(
  { space, definition, bindings }: QueryReader,
  workflows: Pick<Workflows, 'bound'>,
  seen = new Set<string>(),
): Promise<string[]> {
  const members = [...definition.query.members];
  for (const { id } of allSteps(definition.steps).filter(isCall)) {
    const key = own(bindings.steps, id)?.target;
    if (key === undefined || seen.has(key)) continue;
    seen.add(key);
    // The call itself reports a workflow that cannot be called.
    const called = await workflows.bound(space, key).catch((error) => (isFault(error) ? null : Promise.reject(error)));
    if (called) members.push(...(await membersReadBy(called, workflows, seen)));
  }
  return members;
}
