import type { Option } from '../apps/app.ts';
import { asText, isObject, type Json, quote, stringifyJson } from '../core/json.ts';
import { shorten } from '../core/shorten.ts';
import { nearest } from '../core/suggest.ts';
import { ValidationError } from './coerce.ts';

const MAX_LABEL_CHARACTERS = 300;

interface Index {
  byId: Map<string, Option[]>;
  byLabel: Map<string, Option[]>;
}

const indexes = new WeakMap<readonly Option[], Index>();

function optionIndexOf(options: readonly Option[]): Index {
  let index = indexes.get(options);
  if (!index) {
    index = {
      byId: groupBy(options, ({ id }) => asText(id)),
      byLabel: groupBy(options, ({ label }) => normalizeLabel(label)),
    };
    indexes.set(options, index);
  }
  return index;
}

function groupBy(options: readonly Option[], keyOf: (option: Option) => string): Map<string, Option[]> {
  const groups = new Map<string, Option[]>();
  for (const option of options) {
    const key = keyOf(option);
    if (!groups.get(key)?.push(option)) groups.set(key, [option]);
  }
  return groups;
}

function normalizeLabel(label: string): string {
  return label.trim().normalize().toLowerCase();
}

/** An option as it appears in a result. A long label is truncated, but the id never is. */
export function shownOption({ id, label }: Option): Option {
  return { id, label: shorten(label, MAX_LABEL_CHARACTERS) as string };
}

/**
 * Whether `value` has the form `{ id, label }` that a source uses for a chosen option. The label is only for human
 * readers.
 */
export function isOptionForm(value: unknown): value is { id: Json; label?: string } {
  return (
    isObject(value) && value.id !== undefined && Object.keys(value).every((key) => key === 'id' || key === 'label')
  );
}

/**
 * Finds the option that `value` refers to. It matches by id first, treating 42 and "42" as equal, and then by label.
 */
export function matchOption(options: readonly Option[], value: Json): Option | ValidationError {
  const { byId, byLabel } = optionIndexOf(options);
  // An id may itself be an object that looks like the source form.
  const wanted = isOptionForm(value) && !byId.has(stringifyJson(value)) ? value.id : value;
  const text = asText(wanted);
  const sameId = byId.get(text) ?? [];
  const found = sameId.find(({ id }) => typeof id === typeof wanted) ?? sameId[0];
  if (found) return found;

  const labelled = wanted === value ? (byLabel.get(normalizeLabel(text)) ?? []) : [];
  const exact = labelled.filter(({ label }) => label === text);
  const candidates = exact.length > 0 ? exact : labelled;
  if (candidates.length > 1) {
    const shown = candidates.slice(0, 10).map(shownOption);
    return new ValidationError(
      `has several options labelled ${quote(value)}: ${describe(shown)}. Give the id of one.`,
      shown,
    );
  }
  if (candidates[0]) return candidates[0];
  if (options.length === 0)
    return new ValidationError(`has no options in this account, so ${quote(wanted)} is not one.`);
  const sought = isOptionForm(value) && value.label ? value.label : text;
  const near = nearest(sought, byLabel.keys()).flatMap(
    (label) => byLabel.get(label)?.slice(0, 2).map(shownOption) ?? [],
  );
  const lead = near.length < options.length ? 'The nearest are' : 'The options are';
  return new ValidationError(`has no option ${quote(wanted)}. ${lead} ${describe(near)}.`, near);
}

function describe(options: readonly Option[]): string {
  return options.map(({ id, label }) => (id === label ? quote(id) : `${quote(id)} (${label.slice(0, 80)})`)).join(', ');
}
