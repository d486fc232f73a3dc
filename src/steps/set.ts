import { isObject, type Json } from '../core/json.ts';
import { hasTemplate } from '../parameters/given.ts';
import { anyValue } from '../workflows/schema.ts';
import { defineStep } from './define.ts';

/** Gives a value, with its templates filled in. */
export const set = defineStep({
  key: 'set',
  label: 'Set',
  icon: 'braces',
  schema: { set: anyValue },
  failureKeys: ['on_error'],
  read: (step, reader) => reader.value(step.set, ['set']),
  outputShape: (_, step) => shapeOf(step.written.set),
  guardCheck: { isHarmlessToAdd: true },
  run: (value, context) => context.fill(value),
});

function shapeOf(value: Json | undefined): Json {
  if (isObject(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, shapeOf(item)]));
  return Array.isArray(value) ? [null] : hasTemplate(value) ? null : (value ?? null);
}
