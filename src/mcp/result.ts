import type { CallToolResult } from '@modelcontextprotocol/server';
import type { FaultBody } from '../core/fault.ts';
import { isObject, type Json, type JsonObject, stringifyJson } from '../core/json.ts';
import { LIMITS } from '../core/limits.ts';
import { shorten } from '../core/shorten.ts';
import { fitResult } from './fit.ts';

/** Room for the key and the braces around an error. */
const ERROR_FRAME_CHARACTERS = 600;

/**
 * A result as structured content and as the same JSON in text. `wayToWhole` tells the model how to get the rest of a
 * result that has no cursor or view of its own for that.
 */
export function toolResult(result: object, wayToWhole: string): CallToolResult {
  const shown = fitResult(result as JsonObject, LIMITS.resultCharacters, wayToWhole);
  const text = stringifyJson(shown);
  const structuredContent = /\d{16}/.test(text) ? withBigintsAsText(shown) : shown;
  return { content: [{ type: 'text', text }], structuredContent: structuredContent as Record<string, unknown> };
}

/**
 * An error has no structured content, because a client would validate that against the schema of a successful result.
 */
export function toolError(fault: FaultBody): CallToolResult {
  const error = shorten(
    JSON.parse(stringifyJson(withBigintsAsText(fault))),
    LIMITS.resultCharacters - ERROR_FRAME_CHARACTERS,
  );
  return { isError: true, content: [{ type: 'text', text: stringifyJson({ error }) }] };
}

/**
 * Most clients would round an integer beyond 2^53 when they parse structured content, so there it becomes a string of
 * digits.
 */
function withBigintsAsText(value: Json | undefined): Json | undefined {
  if (typeof value === 'bigint') return String(value);
  if (Array.isArray(value)) return value.map(withBigintsAsText) as Json[];
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withBigintsAsText(item)]));
}
