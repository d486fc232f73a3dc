import { Script } from 'node:vm';
import { z } from 'zod';
import { messageOf } from '../core/fault.ts';

import { labelled } from '../core/form-hints.ts';

import { LIMITS } from '../core/limits.ts';
import { withResultMemory } from '../effects/result-memory.ts';
import { runCode } from '../engine/sandbox/sandbox.ts';
import { laneOf } from '../store/runs/lane.ts';
import { n8nVariableIn, PORTING } from '../workflows/n8n.ts';
import { anyValue, shorthand } from '../workflows/schema.ts';
import { defineStep } from './define.ts';

const MAX_TIMEOUT_MS = 60_000;
/** Earlier code may test for a global, or rely on `toLocaleString` knowing no locale. */
const FIRST_LANGUAGE_WITH_GLOBALS = 4;

/** Runs the body of a JavaScript function in a sandbox, and gives what it returns. */
export const code = defineStep({
  key: 'code',
  label: 'Code',
  description: 'Work something out in JavaScript.',
  icon: 'code',
  schema: {
    code: shorthand(
      z.strictObject({
        source: labelled(z.string(), 'JavaScript', {
          control: 'code',
          literal: true,
          description: 'The body of a function that reads input, trigger and steps, and returns a value.',
        }),
        input: labelled(anyValue.optional(), 'Input', { control: 'map' }),
      }),
      z.string(),
      (source: string) => ({ source }),
    ),
  },

  read: ({ code }, reader) => ({
    source: reader.script(code.source),
    input: reader.optional(code.input, ['code', 'input']),
  }),

  check({ source }, { step, report }) {
    if ((step.timeoutMs ?? 0) > MAX_TIMEOUT_MS) {
      report(['timeout'], {
        code: 'invalid_value',
        message: `Code runs for at most ${MAX_TIMEOUT_MS / 1000} s, so it would be stopped before this timeout.`,
        fix: `Write ${MAX_TIMEOUT_MS / 1000}s or less, and split longer work over several steps.`,
      });
    }
    if (/\{\{\s*(trigger|steps)\./.test(source)) {
      report(['code'], {
        severity: 'warning',
        code: 'template_in_code',
        message: 'Code takes no templates, so this {{ … }} stays as it is written.',
        fix: 'Read trigger and steps as JavaScript variables, or pass data under input.',
      });
    }
    const variable = n8nVariableIn(source);
    if (variable) {
      report(['code'], {
        severity: 'warning',
        code: 'n8n_variable',
        message: `${variable} is n8n's, and does not exist here.`,
        fix: 'Read input, trigger or steps.',
        next: PORTING,
      });
    }
    if (/(?<![\w$.])vars\./.test(source) && !/\bvars\s*[=,}]/.test(source)) {
      report(['code'], {
        severity: 'warning',
        code: 'unknown_reference',
        message: 'Code has no variable named vars.',
        fix: 'Pass the var under input, as in input: {limit: "{{ vars.limit }}"}, and read input.limit.',
      });
    }
    try {
      // This only parses the code. It runs nowhere but in the sandbox.
      new Script(`(async function (input, trigger, steps) {\n${source}\n})`);
    } catch (error) {
      report(['code'], {
        code: 'invalid_code',
        message: `The code does not parse: ${messageOf(error)}.`,
        fix: 'Correct the JavaScript. It is the body of a function, and takes no templates: pass data under input.',
      });
    }
  },

  versionChange: {
    isRepeatable: true,
    otherReads: ({ source }) => stepsReadBy(source),
  },

  enforcesTimeout: true,

  async run({ source, input }, context) {
    const { step, execution, frame } = context;
    const { trigger, steps } = frame.variables;
    const { language, definition } = frame.version;
    const request = {
      source,
      input: await context.fill(input),
      trigger,
      steps,
      reader: execution,
      globals: language >= FIRST_LANGUAGE_WITH_GLOBALS ? { timezone: definition.timezone } : undefined,
      timeoutMs: Math.min(step.timeoutMs ?? LIMITS.codeMs, MAX_TIMEOUT_MS),
      key: laneOf(execution.run),
      signal: execution.signal,
    };
    try {
      return await withResultMemory(execution, (memory) => runCode(Object.assign(request, { memory })));
    } catch (error) {
      // A run that has been cancelled stops here, and does not record the abort as a failure.
      await execution.yieldIfNeeded();
      throw error;
    }
  },

  async replay(body, context, replay) {
    const { source } = body;
    const reads = [...stepsReadBy(source), ...(/\btrigger\b/.test(source) ? [['trigger']] : [])];
    const read: string[] = [];
    for (const path of reads) read.push(await replay.digestOf(context, path));
    const given = [source, await context.fill(body.input), read, context.frame.version.definition.timezone];
    return replay.computation(context, given);
  },
});

/** Code that uses `steps` in any other way than `steps.ID` may read them all. */
function stepsReadBy(source: string): string[][] {
  return Array.from(source.matchAll(/\b(?:steps|arguments)\b(?:\.(\w+))?/g), ([, id]) =>
    id ? ['steps', id] : ['steps'],
  );
}
