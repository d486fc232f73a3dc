import type { HttpBindings } from '@hono/node-server';
import type { Context, Hono } from 'hono';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { Fault, toFault } from '../core/fault.ts';
import { type Json, readJson, stringifyJson } from '../core/json.ts';
import { LIMITS, megabytes } from '../core/limits.ts';
import type { Log } from '../core/log.ts';
import { parseMediaType, requireText } from '../core/media-types.ts';
import type { Caller } from '../identity/caller.ts';

/** `caller` is set for routes under `/api/v1` and `/mcp`, which all require a credential. */
type HttpEnvironment = { Bindings: HttpBindings & { trustedProxies: number }; Variables: { caller: Caller } };
export type Http = Hono<HttpEnvironment>;
export type HttpContext = Context<HttpEnvironment>;

/** Sends a JSON response. Unlike `c.json`, it keeps integers beyond 2^53 exact. */
export function reply(c: HttpContext, value: unknown, status = 200): Response {
  return c.body(stringifyJson(value), status as ContentfulStatusCode, { 'content-type': 'application/json' });
}

/** Converts an error to the fault that the caller will see, and logs it if it was unexpected. */
export function reportedFault(error: unknown, { log }: { log: Log }): Fault {
  const fault = toFault(error);
  if (fault.code === 'internal_error') log.error({ err: error }, 'A request failed unexpectedly');
  return fault;
}

/** Reads the request's body, and rejects as soon as it is known to exceed the limit. */
export function readBody(c: HttpContext, limit: number = LIMITS.requestBytes): Promise<Buffer> {
  const { incoming } = c.env;
  return new Promise((resolve, reject) => {
    const refuse = (): void =>
      reject(new Fault('too_large', `The request is over the limit of ${megabytes(limit)}. Send less at a time.`));
    if (Number(incoming.headers['content-length']) > limit) return refuse();
    const chunks: Buffer[] = [];
    let size = 0;
    incoming.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size <= limit) chunks.push(chunk);
      else refuse();
    });
    incoming.on('end', () => resolve(Buffer.concat(chunks)));
    incoming.on('error', () =>
      reject(new Fault('invalid_request', 'The request ended before its body did. Send it again.')),
    );
  });
}

/** The request's body in its declared charset, or else in UTF-8. */
export async function readText(c: HttpContext, limit?: number): Promise<string> {
  const { charset } = parseMediaType(headerOf(c, 'content-type'));
  return requireText(await readBody(c, limit), charset, 'The request body');
}

/** An empty body is read as `{}`. */
export async function readJsonBody(c: HttpContext, limit?: number): Promise<Json> {
  const text = await readText(c, limit);
  return text ? readJson(text, 'The request body') : {};
}

/** Reads a header from Node's request, which is faster than `c.req.header` because that builds a `Headers` object. */
export function headerOf(c: HttpContext, name: string): string | undefined {
  const value = c.env.incoming.headers[name];
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/**
 * The client's IP address. Each trusted proxy appends one address to X-Forwarded-For. Earlier entries come from the
 * client and could be forged.
 */
export function clientAddressOf(c: HttpContext): string {
  const forwarded = headerOf(c, 'x-forwarded-for')?.split(',') ?? [];
  const hops = [...forwarded, c.env.incoming.socket.remoteAddress ?? ''];
  return (hops.at(-1 - c.env.trustedProxies) ?? hops[0] ?? '').trim();
}
