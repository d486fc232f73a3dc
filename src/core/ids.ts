import { hash, randomBytes, randomInt } from 'node:crypto';
import { Fault } from './fault.ts';
import { didYouMean, likelyMeant } from './suggest.ts';

export type ObjectType = 'app' | 'connection' | 'workflow' | 'agent';

const PROCESS_SUFFIX = randomBytes(5).toString('hex');
let lastTime = 0;
let counter = 0;

/**
 * Ids sort by the time they were made, which keeps inserts at the end of an index and lets a list page by id.
 * They are not secrets: nothing is granted for knowing one.
 */
export function newId(prefix: string): string {
  const now = Date.now();
  // After the clock has been set back, the counter alone keeps the order. It must not outgrow its four digits.
  if (now > lastTime || counter === 36 ** 4) {
    lastTime = Math.max(now, lastTime + 1);
    counter = randomInt(36 ** 3);
  }
  return `${prefix}_${lastTime.toString(36).padStart(9, '0')}${(counter++).toString(36).padStart(4, '0')}${PROCESS_SUFFIX}`;
}

/** Returns a URL-safe random secret, of 128 bits by default. */
export function newSecret(bytes = 16): string {
  return randomBytes(bytes).toString('base64url');
}

export function digest(text: string): string {
  return hash('sha256', text);
}

export function objectId(space: string, type: ObjectType, key: string): string {
  return `${space}:${type}:${key}`;
}

export function parseObjectId(id: string): { space: string; type: string; key: string } | undefined {
  const [, space, type, key] = /^(\w+):(app|connection|workflow|agent):(.+)$/.exec(id) ?? [];
  return space && type && key ? { space, type, key } : undefined;
}

/** A key made from a name: "Refund request" gives "refund-request". */
export function slug(name: string): string {
  return name
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, '-')
    .slice(0, 60)
    .replace(/^-|-$/g, '');
}

/** Extracts the key from a full id of this space and type. Any other reference is returned unchanged. */
export function keyOf(reference: string, space: string, type: ObjectType): string {
  const id = parseObjectId(reference);
  return id?.space === space && id.type === type ? id.key : reference;
}

/** Nothing of the type has this name. */
export class UnknownName extends Fault {
  /** Whether the message suggests a name that is close to the one given. */
  readonly isNearMiss: boolean;

  constructor(type: ObjectType, reference: string, key: string, names: string[]) {
    super('not_found', `There is no ${type} "${reference}".${didYouMean(key, names)}`, {
      details: { reference: key },
      next: [{ to: 'see them all', call: 'list', input: { type } }],
    });
    this.isNearMiss = likelyMeant(key, names) !== undefined;
  }
}

/** Finds the item that a full id, a key or a name refers to. Throws if there is none, or more than one. */
export function findNamed<T extends { key: string; name: string }>(
  items: readonly T[],
  reference: string,
  space: string,
  type: ObjectType,
): T {
  const key = keyOf(reference, space, type);
  const byKey = items.find((item) => item.key === key);
  if (byKey) return byKey;
  const named = items.filter((item) => item.name.toLowerCase() === key.toLowerCase());
  if (named.length > 1) {
    const candidates = named.map((item) => objectId(space, type, item.key));
    throw new Fault('ambiguous', `Several ${type}s are named "${key}". Use one of ${candidates.join(', ')}.`, {
      details: { candidates },
    });
  }
  if (named[0]) return named[0];
  throw new UnknownName(
    type,
    reference,
    key,
    items.map((item) => item.name),
  );
}
