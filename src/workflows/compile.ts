import { isObject } from '../core/json.ts';
import { readConcurrency } from './concurrency.ts';
import type { Definition } from './definition.ts';
import { queryUseOf } from './query-reads.ts';
import { Reader } from './reader.ts';
import { workflowSchema } from './schema.ts';
import type { Source } from './source.ts';
import type { StepKinds } from './step-kind.ts';
import { readSteps } from './step-reader.ts';
import { BY_HAND, readTriggers } from './trigger.ts';
import { varUseOf } from './var-reads.ts';

export interface Compiled {
  reader: Reader;
  /** Parts with errors are left out of it, so it may be run only if the source has no errors. */
  definition: Definition;
}

/** Compiles a workflow without looking anything up. Errors are reported on `source`, not thrown. */
export function compile(source: Source, kinds: StepKinds, language?: number): Compiled {
  const reader = new Reader(source, language);
  const written = isObject(source.value) ? source.value : {};
  const top = source.value === undefined ? undefined : source.shape(workflowSchema, source.value, []);
  const triggers = readTriggers(reader, written.trigger);
  const concurrency = top?.concurrency && readConcurrency(reader, top.concurrency);
  const steps = readSteps(reader, kinds, Array.isArray(written.steps) ? written.steps : [], ['steps']);
  const output = reader.optional(written.output, ['output']);
  reader.notify(top?.on_failure?.notify, ['on_failure', 'notify']);
  const { workflow: handler, each } = top?.on_failure ?? {};
  reader.hasTrigger = triggers !== undefined;
  return {
    reader,
    definition: {
      // A draft keeps its name while it has an error elsewhere, such as no steps yet.
      name: top?.name ?? workflowSchema.shape.name.safeParse(written.name).data ?? '',
      description: top?.description ?? workflowSchema.shape.description.safeParse(written.description).data,
      timezone: top?.timezone ?? 'UTC',
      triggers: triggers ?? BY_HAND,
      concurrency,
      steps,
      output,
      failureNotify: top?.on_failure?.notify ?? [],
      failureHandler: handler === undefined ? undefined : { workflow: handler, each },
      vars: varUseOf(reader, steps),
      query: queryUseOf(reader),
      writtenSettings: [written.trigger, written.concurrency, written.timezone, written.output],
      readsClock: reader.readsClock,
    },
  };
}
