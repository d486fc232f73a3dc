import { useState } from 'react';
import { isEditableField } from '../../../src/asks/ask-forms.ts';
import { formArguments } from '../../../src/asks/row-change.ts';
import type { Ask } from '../../../src/catalogue/results/index.ts';
import { type Json, type JsonObject, own, stringifyJson } from '../../../src/core/json.ts';
import { shorten } from '../../../src/core/shorten.ts';
import { type Entries, isIdentical, useEntries } from '../forms/entries.ts';
import type { FormField, Member } from '../forms/field.ts';
import { type Line, linesOf } from '../ui/value.tsx';

const HINT_CHARACTERS = 300;

export interface ArgumentEdits {
  members: Member[];
  entries: Entries;
  /** The arguments that are only shown. */
  locked: Line[];
  /** The arguments that were changed, each one whole. What was not touched keeps its exact value. */
  edits: JsonObject | undefined;
}

function keyOf({ path }: Line): string {
  return stringifyJson(path);
}

function fieldFor(label: string, value: Json): FormField {
  if (typeof value === 'string') return { label, type: 'text', format: 'lines', takesEmpty: true };
  if (typeof value === 'boolean') return { label, type: 'boolean' };
  if (value === null) return { label, type: 'any' };
  return typeof value === 'object' ? { label, type: 'json', hint: 'Written as JSON.' } : { label, type: 'number' };
}

/** An unsent edit outlasts someone else's. Where both changed an argument, its field also shows the other value. */
export function useArgumentEdits({ arguments: whole = {}, rows, editable, editable_fields }: Ask): ArgumentEdits {
  const all = editable ? linesOf(formArguments(whole, rows?.argument, rows?.count)) : [];
  const lines = all.filter(({ label, value }) => isEditableField(label, value, editable_fields));
  const base = Object.fromEntries(lines.map((line) => [keyOf(line), line.value]));
  const [first] = useState(base);
  const entries = useEntries(base);
  const changed = lines.filter((line) => entries.changed.includes(keyOf(line)));
  const members = lines.map((line): Member => {
    const key = keyOf(line);
    const field = { ...fieldFor(line.label, line.value), key, required: true };
    if (!changed.includes(line) || isIdentical(own(first, key), line.value)) return field;
    const theirs = stringifyJson(shorten(line.value, HINT_CHARACTERS));
    return { ...field, hint: `Someone else has changed this to ${theirs}. Yours would replace that.` };
  });
  const edits = new Map<string, Json>();
  for (const line of changed) {
    const entered = own(entries.values, keyOf(line));
    const value = entered === undefined ? '' : entered;
    const [key, name] = line.path;
    edits.set(key, name === undefined ? value : { ...((edits.get(key) ?? whole[key]) as JsonObject), [name]: value });
  }
  return {
    members,
    entries,
    locked: all.filter((line) => !lines.includes(line)),
    edits: edits.size > 0 ? Object.fromEntries(edits) : undefined,
  };
}
