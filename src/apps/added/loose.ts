// Lenient readers for JSON from outside services, such as API descriptions, schemas and error bodies. A value of the
// wrong type gives an empty result instead of an error.
import { isObject, type Json, type JsonObject } from '../../core/json.ts';

export function objectOf(value: Json | undefined): JsonObject {
  return isObject(value) ? value : {};
}

export function listOf(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

export function textOf(value: Json | undefined): string | undefined {
  return typeof value === 'string' && value.trim() ? value.trim() : undefined;
}

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, '')}…` : text;
}

/** Shortens an error's text at a word boundary, because half of a secret would no longer be recognised and masked. */
export function excerpt(text: string): string {
  const trimmed = text.trim();
  const clipped = clip(trimmed, 2_000);
  return clipped === trimmed ? trimmed : clipped.replace(/(?<![\w.~%+/=-])[\w.~%+/=-]*…$/, '…');
}
