import { Fault } from '../../core/fault.ts';
import type { JsonObject } from '../../core/json.ts';

/** One request to a route. Whatever the route does goes through `invoke`, as the request's caller. */
export interface RouteRequest {
  params: Record<string, string>;
  query: Record<string, string>;
  body: JsonObject;
  /** The header `Idempotency-Key`. */
  idempotencyKey?: string;
  invoke<Result = JsonObject>(name: string, input: object): Promise<Result>;
  link(path: string): string;
}

/** `null` among the events stands for a while in which nothing has happened. */
type RouteReply = { status?: number; body: unknown } | { events: AsyncIterable<JsonObject | null> };

export interface Route {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** Under `/api/v1`. */
  path: string;
  serve(request: RouteRequest): Promise<RouteReply>;
}

/** Sending a request to one of these routes is the confirmation, as it is at Gumloop, and none of them waits. */
export const CONFIRMED = { confirm: true };
export const AT_ONCE = { confirm: true, wait_seconds: 0 };

/** The query's values under `names`. Gumloop's clients send others, such as `team_id`, which the key decides here. */
export function fromQuery({ query }: RouteRequest, ...names: string[]): JsonObject {
  const given = names.filter((name) => query[name]);
  return Object.fromEntries(given.map((name) => [name, name === 'page_size' ? Number(query[name]) : query[name]]));
}

/** Clients write null for a field that they leave out. */
export function withoutNulls(body: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(body).filter(([, value]) => value !== null));
}

export function required(values: JsonObject, name: string): string {
  const value = values[name];
  if (typeof value === 'string' && value) return value;
  throw new Fault('invalid_request', `${name} is required.`, { details: { fields: [name] } });
}
