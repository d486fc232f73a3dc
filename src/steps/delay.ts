import { z } from 'zod';
import { isoTime, parseDuration } from '../core/clock.ts';
import { readIsoDate } from '../core/dates.ts';
import { Fault } from '../core/fault.ts';
import { labelled } from '../core/form-hints.ts';
import { type Json, quote } from '../core/json.ts';
import { endOfRecordedWait } from '../engine/recorded-wait.ts';
import { hasTemplate } from '../parameters/given.ts';
import { inZone } from '../workflows/expressions/filters/dates.ts';
import { shorthand } from '../workflows/schema.ts';
import { defineStep } from './define.ts';

type Form = 'for' | 'until';

const EXPECTED: Record<Form, string> = {
  for: 'a duration with its unit, such as 30s or 3d',
  until: 'a time such as 2027-03-01T09:00:00Z',
};

/** Pauses the run for a duration, or until a time. A mocked run does not wait. */
export const delay = defineStep({
  key: 'delay',
  label: 'Delay',
  description: 'Pause for a while, or until a time.',
  icon: 'timer',
  schema: {
    delay: shorthand(
      labelled(
        z
          .strictObject({
            for: labelled(z.string().optional(), 'For a while', { control: 'duration' }),
            until: labelled(z.string().optional(), 'Until a time', {
              description: "Such as 2027-03-01T09:00, in the workflow's time zone unless it names one.",
            }),
          })
          .refine((delay) => (delay.for === undefined) !== (delay.until === undefined), 'expected either for or until'),
        undefined,
        { exclusive: ['for', 'until'] },
      ),
      z.union([z.string(), z.number()]),
      (length: string | number) => ({ for: String(length) }),
    ),
  },
  failureKeys: ['on_error'],

  read({ delay }, reader) {
    const form: Form = delay.for === undefined ? 'until' : 'for';
    const text = delay[form] ?? '';
    if (!hasTemplate(text) && endOf(form, text, 0, 'UTC') === undefined) {
      reader.report(['delay'], {
        code: 'invalid_value',
        message: `"${text}" is not a length or point of time.`,
        fix: 'Write a duration such as 30s or 3d, or {until: 2027-03-01T09:00}.',
      });
    }
    return { form, time: reader.value(text, ['delay', form]) };
  },

  versionChange: { isRepeatable: true },

  outputShape: () => ({ until: '' }),

  async run({ form, time }, context) {
    const { execution, path, frame, services } = context;
    let until = context.storedInput as number | undefined;
    if (until === undefined) {
      const value = await context.fill(time);
      const { language, definition } = frame.version;
      until = endOf(form, value, services.clock.now(), language < 5 ? undefined : definition.timezone);
      if (until === undefined)
        throw new Fault('template_error', `The delay came to ${quote(value)}. It needs ${EXPECTED[form]}.`);
      const mocked = frame.mock && { would_wait_until: isoTime(until) };
      execution.record({ path, status: 'waiting', input: until, until, mocked });
    }
    if (form === 'for') until = endOfRecordedWait(execution, path, 'waiting', services.clock.now()) ?? until;
    context.releaseMemory();
    if (!frame.mock) await execution.sleep(until);
    return { until: isoTime(until) };
  },

  async replay(body, context, replay) {
    const request = { [body.form]: await context.fill(body.time) };
    return replay.exchange(context, { kind: 'wait', request }, { runsIfNew: true });
  },
});

/** Undefined if `value` is not what this form of delay takes. Without `zone`, a time must name its own. */
function endOf(form: Form, value: Json, now: number, zone: string | undefined): number | undefined {
  if (form === 'until') {
    const date = readIsoDate(value);
    if (!date || date.hasZone) return date?.time;
    return zone === undefined ? undefined : inZone(date, zone).toMillis();
  }
  const length = parseDuration(value);
  return length === undefined ? undefined : now + length;
}
