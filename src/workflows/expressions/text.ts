/** How a value becomes text: a list or an object as its JSON, and null as nothing. */
import { toValue } from 'liquidjs';
import { asText, stringifyJson } from '../../core/json.ts';
import { jsonSize } from '../../core/json-size.ts';
import { LIMITS } from '../../core/limits.ts';
import { type Evaluation, ResultTooLarge } from './evaluation.ts';
import type { Sliced } from './slices.ts';

/** A part of up to this size is written in one go, which takes well under a slice. */
const WHOLE_PART_BYTES = 32_768;

/** Whether `textOf` writes it as JSON. */
export function isStructured(value: unknown): value is object {
  const plain = toValue(value);
  return typeof plain === 'object' && plain !== null && !(plain instanceof String);
}

export function textOf(value: unknown): string {
  if (typeof value === 'string' || value instanceof String) return String(value);
  if (isStructured(value) && jsonSize(value, LIMITS.templateBytes) > LIMITS.templateBytes) throw new ResultTooLarge();
  return asText(toValue(value) ?? '');
}

/** Gives what `stringifyJson` gives, but writes a large value part by part and counts each part as it goes. */
export function* writeJson(value: unknown, evaluation: Evaluation, indent = 0, margin = ''): Sliced<string> {
  if (evaluation.pacer.shouldPause()) yield;
  if (!isStructured(value) || jsonSize(value, WHOLE_PART_BYTES) <= WHOLE_PART_BYTES) {
    const text = stringifyJson(value, indent);
    const indented = margin === '' ? text : text.replaceAll('\n', `\n${margin}`);
    evaluation.allocate(indented.length);
    return indented;
  }
  // JSON.stringify also indents by at most ten spaces.
  const inner = indent >= 1 ? margin + ' '.repeat(Math.min(indent, 10)) : '';
  const newline = inner === '' ? '' : `\n${inner}`;
  const isList = Array.isArray(value);
  let text = '';
  for (const key of isList ? value.keys() : Object.keys(value)) {
    const part = (value as Record<string | number, unknown>)[key];
    if (part === undefined && !isList) continue;
    const label = isList ? '' : `${JSON.stringify(key)}:${newline && ' '}`;
    text += `${text && ','}${newline}${label}${yield* writeJson(part, evaluation, indent, inner)}`;
  }
  const end = newline && `\n${margin}`;
  return isList ? `[${text}${end}]` : `{${text}${end}}`;
}

/** What Liquid writes where nothing has turned the value into text first, as after `| raw`: a list's items run together. */
export function textInLiquid(given: unknown): string {
  const value = toValue(given);
  return Array.isArray(value) ? value.map(textInLiquid).join('') : String(value ?? '');
}
